//! Tests that `doctor` uses the kernel's data to distinguish problems that have the same symptoms.

use crate::support::{Machine, examine};

const SECURE_BOOT: &str = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
const BLANK: &str = "0x0 0x0 0x0\n";
const BAR_32: &str = "0xf0000000 0xf0ffffff 0x40200\n";
const BAR_64: &str = "0x4000000000 0x400fffffff 0x14220c\n0x0 0x0 0x0\n";

fn with_module(gpus: &str, module_kind: &str, version: &str) -> Machine {
    let machine = Machine::new(gpus).mock("cuda").mock("nvml").env("MOCK_CARDS", "0");
    machine.write(
        "proc/driver/nvidia/version",
        format!("NVRM version: NVIDIA UNIX {module_kind}  {version}  Release Build"),
    );
    machine.write("sys/module/nvidia/version", version);
    machine
}

#[test]
fn secure_boot_is_named_where_it_can_be_the_cause() {
    for gpus in ["h200,driver=none", "h200,driver=nouveau"] {
        let machine = Machine::new(gpus);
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
    for (gpu, resource, expected) in [
        ("h200", [BAR_32, BLANK, BLANK].concat(), Some("no address to BAR 1,")),
        ("h200", [BAR_64, BLANK].concat(), Some("no address to BAR 2,")),
        ("h200", [BAR_32, BAR_64, "0x0 0x1ffffff 0x2014220c\n"].concat(), Some("no address to BAR 3,")),
        ("mi210", [BLANK, BLANK, BLANK].concat(), Some("no address to BAR 0 and BAR 2,")),
        ("h200", [BAR_32, BAR_64, BAR_64, BLANK].concat(), None),
        ("h200", [BAR_64, BAR_64, BAR_64].concat(), None),
        ("uhd770", [BAR_64, BLANK, BLANK].concat(), None),
        ("b580", [BAR_64, BLANK, BLANK].concat(), Some("no address to BAR 2,")),
        ("b580", [BAR_64, BAR_64, BLANK, BLANK].concat(), None),
    ] {
        let machine = Machine::new(&format!("{gpu},driver=none"));
        machine.write("sys/bus/pci/devices/0000:13:00.0/resource", resource);
        match expected {
            Some(expected) => {
                examine(&machine, &["bar-unassigned"], 1).shows(&[expected, "Above 4G"]).lacks(&["install"])
            }
            None => examine(&machine, &["no-driver"], 1),
        };
    }
    let bound = with_module("h200", "Open Kernel Module for x86_64", "580.178.04");
    bound.write("sys/bus/pci/devices/0000:13:00.0/resource", [BAR_32, BLANK].concat());
    examine(&bound, &["bar-unassigned"], 1);
}

#[test]
fn an_nvidia_kernel_module_that_does_not_support_the_chip_is_reported() {
    let (open, closed) = ("Open Kernel Module for x86_64", "x86_64 Kernel Module");
    for (gpu, module, version, message) in [
        ("device=0x2b85", closed, "580.178.04", "needs the open one"),
        ("device=0x2342", closed, "580.178.04", "needs the open one"),
        ("device=0x1db4,driver=none", open, "580.178.04", "supports only Turing and later chips"),
        ("device=0x1b80,driver=none", open, "590.48.01", "branch 580"),
        ("device=0x102d,driver=none", closed, "535.1.1", "branch 470"),
    ] {
        examine(&with_module(&format!("h200,{gpu}"), module, version), &["wrong-module"], 1).shows(&[message]);
    }
    for (gpu, module) in [("device=0x2b85", open), ("device=0x2684", closed), ("device=0x1db4", closed)] {
        with_module(&format!("h200,{gpu}"), module, "580.178.04").run("doctor").exits(1).lacks(&["wrong-module"]);
    }
}

#[test]
fn a_host_that_shares_its_gpus_among_virtual_machines_has_no_fault() {
    let function = "function_of=0000:13:00.0,driver=vfio-pci";
    for gpus in
        [format!("mi300x,driver=gim mi300x,{function}"), "mi300x,driver=gim".into(), format!("b580 b580,{function}")]
    {
        examine(&Machine::new(&gpus), &["virtualisation-host"], 0).lacks(&["blacklist", "remedy"]);
    }
    let vgpu_host = Machine::new("h200").mock("nvml").env("MOCK_VIRTUAL", "3");
    examine(&vgpu_host, &["virtualisation-host"], 0);
    examine(&vgpu_host.mock("cuda").faults("cuInit=100"), &["virtualisation-host"], 0);
    examine(&vgpu_host.env("MOCK_VIRTUAL", "1"), &["library-missing"], 1);
}

#[test]
fn a_chip_that_no_release_supports_gets_no_advice_to_install_one() {
    for gpu in ["uhd770,device=0x0412,pci=0000:00:02.0", "rx6900xt,gfx=70001", "rx6900xt,device=0x6779,driver=radeon"] {
        examine(&Machine::new(gpu), &["chip-unsupported"], 1).lacks(&["libze", "ROCm", "blacklist"]);
    }
    let broadwell = Machine::new("uhd770,device=0x1616").mock("opencl");
    examine(&broadwell.under("MOCK_VENDOR=0x8086 MOCK_EXTENSIONS=cl_khr_pci_bus_info"), &["opencl-only"], 0)
        .shows(&["Level Zero does not support Intel's chips before Skylake"]);
}

#[test]
fn an_unreadable_sysfs_is_not_mistaken_for_an_empty_one() {
    let machine = Machine::new("");
    machine.remove("sys/bus/pci");
    examine(&machine, &["no-gpu", "bus-unreadable"], 1)
        .shows(&["sysfs could not be read", "/sys/bus/pci/devices: No such"]);
    machine.write("sys/bus/platform/devices/serial/uevent", "");
    examine(&machine, &["no-gpu"], 1);
}

#[test]
fn an_idle_link_gets_no_advice_to_reseat_the_card() {
    examine(&Machine::new("mi210,width=1,speed=2.5").mock("hip"), &["narrow-link"], 0)
        .shows(&["check again under load"])
        .lacks(&["reseat"]);
    examine(&Machine::new("apu,width=1").mock("hip"), &[], 0);
    examine(&Machine::new("h200,width=1").mock("cuda").env("MOCK_UNIFIED", "1"), &[], 0);
}

#[test]
fn a_chip_that_hip_lists_on_another_gpu_is_not_reported_as_unsupported() {
    examine(&Machine::new("mi210 mi210").mock("hip"), &["runtime-failed"], 1).lacks(&["ROCm release"]);
}

#[test]
fn a_visibility_variable_that_aborts_the_runtime_is_reported_along_with_the_crash() {
    let machine = Machine::new("mi210").mock("hip").faults("hipGetDeviceCount=abort");
    let mistyped = machine.env("ROCR_VISIBLE_DEVICES", ",0");
    examine(&mistyped, &["masks-hide-all", "runtime-crashed"], 1);
}
