//! GPUs that have several PCI functions, and GPUs with missing subdevices.

use crate::support::{Machine, examine_under};

const FUNCTION: &str = "function_of=0000:13:00.0";

#[test]
fn sr_iov_functions_belong_to_their_gpu_on_a_host_and_are_gpus_in_a_guest() {
    for model in ["b580", "h200"] {
        let machine = Machine::new(&format!("{model} {model},{FUNCTION} {model},{FUNCTION},driver=vfio-pci {model}"));
        machine
            .run("-a -q pci.address,kernel.virtual_functions")
            .exits(0)
            .prints("0000:13:00.0|0000:23:00.0,0000:33:00.0\n0000:43:00.0|\n");
        machine.remove("sys/bus/pci/devices/0000:23:00.0/physfn");
        machine.run("-a -c").prints("3\n");
    }
}

#[test]
fn a_virtual_functions_device_node_makes_its_gpu_accessible() {
    let machine = Machine::new(&format!("b580 b580,{FUNCTION}"));
    machine.remove("dev/dri/renderD128");
    machine.run("-b kernel -c").exits(0).prints("1\n");
}

#[test]
fn functions_that_a_runtime_lists_are_subdevices_and_add_nothing_to_their_gpu() {
    let machine = Machine::new(&format!("h200 h200,{FUNCTION} h200,{FUNCTION}")).mock("cuda").env("MOCK_CARDS", "3");
    machine.run("-q seen_by,compute.units").exits(0).prints("cuda:0|132\n");
    machine.run("-s -q subindex,seen_by").exits(0).prints("0|cuda:1\n1|cuda:2\n");
    machine.under("MOCK_FIRST_cuda=1 MOCK_CARDS=2").run("-q usable,compute.units").exits(0).prints("true|\n");
}

#[test]
fn a_function_that_kfd_drives_on_the_host_is_a_gpu() {
    let machine = Machine::new(&format!("mi300x,driver=gim mi300x,{FUNCTION},device=0x74b5"));
    machine.run("-b kernel -q pci.address,compute.units").exits(0).prints("0000:23:00.0|304\n");
}

#[test]
fn a_sum_needs_every_partition() {
    // The second model's device ID is not in gpuq's tables, so the number of partitions is inferred from its memory.
    for model in ["mi300x", "mi300x,device=0x74ff"] {
        let machine = Machine::new(&format!("{model},partitions=8 {model},partitions=8,missing=1"));
        machine.run("-q compute.units").exits(0).prints("304\n\n");
        machine.run("-q memory.total:GiB").exits(0).prints("192\n192\n");
        examine_under(&machine, "-b kernel", &["partition-missing", "not-asked"], 0)
            .shows(&["GPU 1: KFD has only 7 of the GPU's 8 partitions"]);
    }
    let no_tree = Machine::new("mi300x,partitions=4,missing=1");
    no_tree.remove("sys/bus/pci/devices");
    no_tree.run("-q compute.units,memory.total").prints("|\n");
}

#[test]
fn the_pcie_link_is_read_above_a_switch_on_the_card_but_not_above_a_chipset_switch() {
    for (model, vendor, devices, width) in [
        ("rx6900xt", "0x1022", ["0x1470", "0x1471"], 4),
        ("mi210", "0x1022", ["0x14c7", "0x14c8"], 4),
        ("rx6900xt", "0x1022", ["0x43f4", "0x43f5"], 16),
        ("rx6900xt", "0x1022", ["0x57ad", "0x57a3"], 16),
        ("b580", "0x1022", ["0x1470", "0x1471"], 16),
        ("h200", "0x10de", ["0x05b1", "0x05b1"], 16),
    ] {
        let machine = Machine::new(&format!("{model},via=0000:00:01.1+0000:11:00.0+0000:12:00.0"));
        let upper = "sys/devices/pci0000:00/0000:00:01.1/0000:11:00.0";
        for (bridge, device) in [upper, &format!("{upper}/0000:12:00.0")].into_iter().zip(devices) {
            machine.write(&format!("{bridge}/vendor"), vendor);
            machine.write(&format!("{bridge}/device"), device);
            machine.write(&format!("{bridge}/class"), "0x060400");
        }
        machine.write(&format!("{upper}/current_link_width"), "4");
        machine.run("-q pci.width").prints(&format!("{width}\n"));
    }
}
