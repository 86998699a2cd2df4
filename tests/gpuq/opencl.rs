//! How gpuq interprets the values that each vendor's OpenCL driver reports.

use crate::support::{LIBRARIES, Machine, fetched, mock};

const GLOBAL_MEMORY: &str = "MOCK_0x101f";
const GLOBAL_CACHE: &str = "MOCK_0x101e";
const UNIFIED_MEMORY: &str = "MOCK_0x1035";

/// Returns a machine with a mock of AMD's OpenCL driver, which lists one GPU at 13:00.0.
fn amds_driver(gpus: &str) -> Machine {
    let machine = Machine::new(gpus).opencl(&[mock("opencl")]);
    machine
        .under("MOCK_VENDOR=0x1002 MOCK_EXTENSIONS=cl_amd_device_attribute_query")
        .env("MOCK_PLATFORM", "AMD Accelerated Parallel Processing")
}

const ADDRESS_QUERY: &str = "-b opencl -q pci.address,seen_by";

#[test]
fn an_address_without_a_domain_is_matched_to_the_only_gpu_that_fits() {
    amds_driver("mi210,pci=0003:13:00.0").run(ADDRESS_QUERY).exits(0).prints("0003:13:00.0|opencl:0\n");
    amds_driver("b580 mi210,pci=0003:13:00.0")
        .run("-w vendor=amd -q pci.address,seen_by")
        .prints("0003:13:00.0|opencl:0\n");
    // Hyper-V puts each GPU at 00:00.0 in a separate PCI domain.
    amds_driver("mi210,pci=0002:00:00.0")
        .env("MOCK_PCI", "00:00.0")
        .run(ADDRESS_QUERY)
        .prints("0002:00:00.0|opencl:0\n");
    let partitioned = amds_driver("mi300x,partitions=2,pci=0001:13:00.0").env("MOCK_PCI", "13:00.1");
    partitioned.run("-s -w usable=true -q pci.address,subindex").prints("0001:13:00.0|1\n");
}

#[test]
fn an_address_that_fits_two_gpus_is_matched_to_neither() {
    let machine = amds_driver("mi210 mi210,pci=0001:13:00.0");
    machine.run("-q pci.address,seen_by").prints("0000:13:00.0|\n0001:13:00.0|\n|opencl:0\n");
    machine.remove("dev/dri/renderD128");
    machine.run(ADDRESS_QUERY).exits(0).prints("0001:13:00.0|opencl:0\n");
}

#[test]
fn amds_driver_has_its_own_visibility_variable() {
    let machine = amds_driver("mi210 mi210");
    machine
        .under("GPU_DEVICE_ORDINAL=0 HIP_VISIBLE_DEVICES=1")
        .run("-q usable,hidden_by")
        .prints("true|\nfalse|GPU_DEVICE_ORDINAL\n");
    machine.mock("hip").env("GPU_DEVICE_ORDINAL", "0").run("-q hidden_by").prints("\n\n");
}

#[test]
fn amds_l1_cache_size_and_preferred_group_size_are_not_used() {
    let machine = amds_driver("").env(GLOBAL_CACHE, "16384").under("MOCK_0x1004=256 MOCK_0x4031=1024");
    machine.run("-q memory.cache,compute.max_group_size,pci.address").exits(0).prints("|1024|\n");
}

#[test]
fn intels_driver_reports_only_the_usable_memory_of_a_discrete_gpu() {
    let machine = Machine::new("").mock("opencl").env(GLOBAL_MEMORY, "19").env(GLOBAL_CACHE, "1024");
    let keys = "-q memory.total,memory.cache";
    machine.run(keys).exits(0).prints("19|1024\n");
    let intel = machine.env("MOCK_VENDOR", "0x8086");
    intel.env(UNIFIED_MEMORY, "0").run(keys).prints("|\n").says(&["only the usable memory", "placeholder"]);
    intel.env(UNIFIED_MEMORY, "1").run(keys).exits(0).prints("19|\n");
}

#[test]
fn the_core_count_is_unknown_if_the_eus_are_spread_unevenly() {
    let machine = Machine::new("").mock("opencl");
    let intel = machine.under("MOCK_VENDOR=0x8086 MOCK_EXTENSIONS=cl_intel_device_attribute_query MOCK_0x4254=8");
    intel.env("MOCK_0x1002", "24").run("-q compute.units").exits(0).prints("3\n");
    intel.env("MOCK_0x1002", "23").run("-q compute.units").prints("\n").says(&["23 EUs"]);
}

#[track_caller]
fn assert_no_memory_error(machine: &Machine) {
    for arguments in ["", "doctor", "--json"] {
        let run = machine.run(arguments).exits(1).lacks(&["host memory"]);
        assert!(!run.err.contains("host memory"), "{run}");
    }
    machine.run("").says(&["opencl: no devices"]);
}

#[test]
fn a_driver_with_no_gpu_is_not_out_of_memory() {
    let machine = Machine::new("").opencl(&[mock("opencl")]);
    assert_no_memory_error(&machine.faults("clIcdGetPlatformIDsKHR=-6"));
    machine.faults("clGetDeviceIDs=-6").run("").says(&["out of host memory"]);
}

#[test]
#[ignore = "needs tests/run"]
fn intels_driver_with_no_gpu_is_not_out_of_memory_with_bookworm() {
    let driver = fetched(&format!("bookworm/{LIBRARIES}/intel-opencl/libigdrcl.so"));
    assert_no_memory_error(&Machine::new("").bookworm().opencl(&[driver]));
}
