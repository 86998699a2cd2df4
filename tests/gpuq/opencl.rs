//! What each vendor's OpenCL driver means by its answers.

use crate::support::{LIBRARIES, Machine, fetched, mock};

const GLOBAL_MEMORY: &str = "MOCK_0x101f";
const GLOBAL_CACHE: &str = "MOCK_0x101e";
const UNIFIED_MEMORY: &str = "MOCK_0x1035";

/// AMD's driver, which lists one GPU at 13:00.0.
fn amds_driver(cards: &str) -> Machine {
    let machine = Machine::new(cards).opencl(&[mock("opencl")]);
    machine
        .under("MOCK_VENDOR=0x1002 MOCK_EXTENSIONS=cl_amd_device_attribute_query")
        .env("MOCK_PLATFORM", "AMD Accelerated Parallel Processing")
}

const PLACES: &str = "-b opencl -q pci.address,seen_by";

#[test]
fn an_address_with_no_domain_joins_the_one_card_that_it_can_be() {
    amds_driver("mi210,pci=0003:13:00.0").run(PLACES).exits(0).prints("0003:13:00.0|opencl:0\n");
    amds_driver("b580 mi210,pci=0003:13:00.0")
        .run("-w vendor=amd -q pci.address,seen_by")
        .prints("0003:13:00.0|opencl:0\n");
    // Hyper-V puts each card at the start of a domain of its own.
    amds_driver("mi210,pci=0002:00:00.0").env("MOCK_PCI", "00:00.0").run(PLACES).prints("0002:00:00.0|opencl:0\n");
    let partitioned = amds_driver("mi300x,partitions=2,pci=0001:13:00.0").env("MOCK_PCI", "13:00.1");
    partitioned.run("-s -w usable=true -q pci.address,subindex").prints("0001:13:00.0|1\n");
}

#[test]
fn an_address_that_two_cards_have_joins_neither() {
    let machine = amds_driver("mi210 mi210,pci=0001:13:00.0");
    machine.run("-q pci.address,seen_by").prints("0000:13:00.0|\n0001:13:00.0|\n|opencl:0\n");
    machine.remove("dev/dri/renderD128");
    machine.run(PLACES).exits(0).prints("0001:13:00.0|opencl:0\n");
}

#[test]
fn amds_driver_has_a_mask_of_its_own() {
    let machine = amds_driver("mi210 mi210");
    machine
        .under("GPU_DEVICE_ORDINAL=0 HIP_VISIBLE_DEVICES=1")
        .run("-q usable,hidden_by")
        .prints("true|\nfalse|GPU_DEVICE_ORDINAL\n");
    machine.mock("hip").env("GPU_DEVICE_ORDINAL", "0").run("-q hidden_by").prints("\n\n");
}

#[test]
fn amds_driver_gives_its_l1_cache_and_its_preferred_group_size() {
    let machine = amds_driver("").env(GLOBAL_CACHE, "16384").under("MOCK_0x1004=256 MOCK_0x4031=1024");
    machine.run("-q memory.cache,compute.max_group_size,pci.address").exits(0).prints("|1024|\n");
}

#[test]
fn intels_driver_gives_a_share_of_a_cards_memory() {
    let machine = Machine::new("").mock("opencl").env(GLOBAL_MEMORY, "19").env(GLOBAL_CACHE, "1024");
    let keys = "-q memory.total,memory.cache";
    machine.run(keys).exits(0).prints("19|1024\n");
    let intel = machine.env("MOCK_VENDOR", "0x8086");
    intel.env(UNIFIED_MEMORY, "0").run(keys).prints("|\n").says(&["usable share", "placeholder"]);
    intel.env(UNIFIED_MEMORY, "1").run(keys).exits(0).prints("19|\n");
}

#[test]
fn eus_that_do_not_fill_their_cores_give_no_count() {
    let machine = Machine::new("").mock("opencl");
    let intel = machine.under("MOCK_VENDOR=0x8086 MOCK_EXTENSIONS=cl_intel_device_attribute_query MOCK_0x4254=8");
    intel.env("MOCK_0x1002", "24").run("-q compute.units").exits(0).prints("3\n");
    intel.env("MOCK_0x1002", "23").run("-q compute.units").prints("\n").says(&["23 EUs"]);
}

#[track_caller]
fn raises_no_alarm(machine: &Machine) {
    for arguments in ["", "doctor", "--json"] {
        let run = machine.run(arguments).exits(1).lacks(&["host memory"]);
        assert!(!run.err.contains("host memory"), "{run}");
    }
    machine.run("").says(&["opencl: no devices"]);
}

#[test]
fn a_driver_with_no_gpu_is_not_out_of_memory() {
    let machine = Machine::new("").opencl(&[mock("opencl")]);
    raises_no_alarm(&machine.faults("clIcdGetPlatformIDsKHR=-6"));
    machine.faults("clGetDeviceIDs=-6").run("").says(&["out of host memory"]);
}

#[test]
#[ignore = "needs tests/run"]
fn intels_driver_with_no_gpu_with_bookworm() {
    let driver = fetched(&format!("bookworm/{LIBRARIES}/intel-opencl/libigdrcl.so"));
    raises_no_alarm(&Machine::new("").bookworm().opencl(&[driver]));
}
