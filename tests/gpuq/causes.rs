//! Causes that look alike until the kernel's evidence tells them apart.

use crate::support::{Machine, examine};

const SECURE_BOOT: &str = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
const BLANK: &str = "0x0 0x0 0x0\n";
const BAR_32: &str = "0xf0000000 0xf0ffffff 0x40200\n";
const BAR_64: &str = "0x4000000000 0x400fffffff 0x14220c\n0x0 0x0 0x0\n";

fn with_module(cards: &str, words: &str, version: &str) -> Machine {
    let machine = Machine::new(cards).mock("cuda").mock("nvml").env("MOCK_CARDS", "0");
    machine.write("proc/driver/nvidia/version", format!("NVRM version: NVIDIA UNIX {words}  {version}  Release Build"));
    machine.write("sys/module/nvidia/version", version);
    machine
}

#[test]
fn secure_boot_is_named_where_it_can_be_the_cause() {
    for cards in ["h200,driver=none", "h200,driver=nouveau"] {
        let machine = Machine::new(cards);
        machine.write(SECURE_BOOT, [6, 0, 0, 0, 0]);
        machine.run("doctor").exits(1).lacks(&["Secure Boot", "signed"]);
        machine.write(SECURE_BOOT, [6, 0, 0, 0, 1]);
        machine.write("sys/kernel/security/lockdown", "[none] integrity confidentiality");
        machine.run("doctor").exits(1).lacks(&["Secure Boot", "signed"]);
        machine.write("sys/kernel/security/lockdown", "none [integrity] confidentiality");
        machine.run("doctor").exits(1).shows(&["Secure Boot is on", "mokutil"]);
    }
    let loaded = Machine::new("mi210,driver=none");
    loaded.write(SECURE_BOOT, [6, 0, 0, 0, 1]);
    loaded.write("sys/module/amdgpu/taint", "");
    examine(&loaded, &["no-driver"], 1).shows(&["amdgpu is loaded"]).lacks(&["Secure Boot", "install"]);
}

#[test]
fn a_bar_with_no_address_is_not_a_missing_driver() {
    for (card, resource, named) in [
        ("h200", [BAR_32, BLANK, BLANK].concat(), Some("BAR 1 no")),
        ("h200", [BAR_64, BLANK].concat(), Some("BAR 2 no")),
        ("h200", [BAR_32, BAR_64, "0x0 0x1ffffff 0x2014220c\n"].concat(), Some("BAR 3 no")),
        ("mi210", [BLANK, BLANK, BLANK].concat(), Some("BAR 0 and BAR 2 no")),
        ("h200", [BAR_32, BAR_64, BAR_64, BLANK].concat(), None),
        ("h200", [BAR_64, BAR_64, BAR_64].concat(), None),
        ("uhd770", [BAR_64, BLANK, BLANK].concat(), None),
        ("b580", [BAR_64, BLANK, BLANK].concat(), Some("BAR 2 no")),
        ("b580", [BAR_64, BAR_64, BLANK, BLANK].concat(), None),
    ] {
        let machine = Machine::new(&format!("{card},driver=none"));
        machine.write("sys/bus/pci/devices/0000:13:00.0/resource", resource);
        match named {
            Some(named) => examine(&machine, &["bar-unassigned"], 1).shows(&[named, "Above 4G"]).lacks(&["install"]),
            None => examine(&machine, &["no-driver"], 1),
        };
    }
    let bound = with_module("h200", "Open Kernel Module for x86_64", "580.178.04");
    bound.write("sys/bus/pci/devices/0000:13:00.0/resource", [BAR_32, BLANK].concat());
    examine(&bound, &["bar-unassigned"], 1);
}

#[test]
fn each_of_nvidias_modules_has_chips_that_it_cannot_drive() {
    let (open, closed) = ("Open Kernel Module for x86_64", "x86_64 Kernel Module");
    for (card, module, version, said) in [
        ("device=0x2b85", closed, "580.178.04", "needs the open one"),
        ("device=0x2342", closed, "580.178.04", "needs the open one"),
        ("device=0x1db4,driver=none", open, "580.178.04", "no chip before Turing"),
        ("device=0x1b80,driver=none", open, "590.48.01", "branch 580"),
        ("device=0x102d,driver=none", closed, "535.1.1", "branch 470"),
    ] {
        examine(&with_module(&format!("h200,{card}"), module, version), &["wrong-module"], 1).shows(&[said]);
    }
    for (card, module) in [("device=0x2b85", open), ("device=0x2684", closed), ("device=0x1db4", closed)] {
        with_module(&format!("h200,{card}"), module, "580.178.04").run("doctor").exits(1).lacks(&["wrong-module"]);
    }
}

#[test]
fn a_host_that_shares_its_cards_out_has_no_fault() {
    let function = "function_of=0000:13:00.0,driver=vfio-pci";
    for cards in
        [format!("mi300x,driver=gim mi300x,{function}"), "mi300x,driver=gim".into(), format!("b580 b580,{function}")]
    {
        examine(&Machine::new(&cards), &["virtualisation-host"], 0).lacks(&["blacklist", "remedy"]);
    }
    let of_vgpus = Machine::new("h200").mock("nvml").env("MOCK_VIRTUAL", "3");
    examine(&of_vgpus, &["virtualisation-host"], 0);
    examine(&of_vgpus.mock("cuda").faults("cuInit=100"), &["virtualisation-host"], 0);
    examine(&of_vgpus.env("MOCK_VIRTUAL", "1"), &["library-missing"], 1);
}

#[test]
fn a_chip_that_no_release_supports_gets_no_advice_to_install_one() {
    for card in ["uhd770,device=0x0412,pci=0000:00:02.0", "rx6900xt,gfx=70001", "rx6900xt,device=0x6779,driver=radeon"]
    {
        examine(&Machine::new(card), &["chip-unsupported"], 1).lacks(&["libze", "ROCm", "blacklist"]);
    }
    let broadwell = Machine::new("uhd770,device=0x1616").mock("opencl");
    examine(&broadwell.under("MOCK_VENDOR=0x8086 MOCK_EXTENSIONS=cl_khr_pci_bus_info"), &["opencl-only"], 0)
        .shows(&["Level Zero does not support Intel's chips before Skylake"]);
}

#[test]
fn an_unreadable_sysfs_is_not_taken_for_an_empty_one() {
    let machine = Machine::new("");
    machine.remove("sys/bus/pci");
    examine(&machine, &["no-gpu", "bus-unreadable"], 1)
        .shows(&["sysfs could not be read", "/sys/bus/pci/devices: No such"]);
    machine.write("sys/bus/platform/devices/serial/uevent", "");
    examine(&machine, &["no-gpu"], 1);
}

#[test]
fn an_idle_link_is_not_blamed_on_the_seating() {
    examine(&Machine::new("mi210,width=1,speed=2.5").mock("hip"), &["narrow-link"], 0)
        .shows(&["look again under load"])
        .lacks(&["reseat"]);
    examine(&Machine::new("apu,width=1").mock("hip"), &[], 0);
    examine(&Machine::new("h200,width=1").mock("cuda").env("MOCK_UNIFIED", "1"), &[], 0);
}

#[test]
fn a_chip_that_hip_lists_on_another_card_is_not_called_unsupported() {
    examine(&Machine::new("mi210 mi210").mock("hip"), &["runtime-failed"], 1).lacks(&["ROCm release"]);
}

#[test]
fn a_mask_that_aborts_the_runtime_is_named_beside_the_crash() {
    let machine = Machine::new("mi210").mock("hip").faults("hipGetDeviceCount=abort");
    let mistyped = machine.env("ROCR_VISIBLE_DEVICES", ",0");
    examine(&mistyped, &["masks-hide-all", "runtime-crashed"], 1);
}
