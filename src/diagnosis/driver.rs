//! Explains why a GPU is not bound to the Linux kernel driver that its runtime needs.

use super::unbuilt_module;
use crate::backend::kernel;
use crate::model::{DeviceReport, Finding, Host, findings};
use crate::vendor_spec::{self, VendorSpec};

/// Kernel drivers that only provide a GPU's SR-IOV virtual functions to virtual machines.
const HOST_DRIVERS: [&str; 3] = ["gim", "gim-api", "pci-pf-stub"];

findings! {
    static CAUSES;
    BAR_UNASSIGNED = ("bar-unassigned", Fault, "pci") reads [kernel::UNASSIGNED_BARS];
    NO_DRIVER = ("no-driver", Fault, "driver")
        reads [kernel::DRIVER, kernel::MODULE_LOADED, kernel::MODULE_MUST_BE_SIGNED, kernel::SECURE_BOOT];
    WRONG_DRIVER = ("wrong-driver", Fault, "driver") reads [kernel::DRIVER];
    PASSTHROUGH = ("passthrough", Note, "driver") reads [kernel::DRIVER];
    VIRTUALISATION_HOST = ("virtualisation-host", Note, "driver") reads [kernel::VIRTUAL_FUNCTIONS];
    CHIP_UNSUPPORTED = ("chip-unsupported", Fault, "library");
}

pub fn obstacle(host: &Host, device: &DeviceReport) -> Option<Finding> {
    let bound = device.facts.reading(kernel::DRIVER)?.ok();
    let vendor = vendor_spec::of(device.vendor())?;
    let expected = (vendor.driver.names)(device);
    let (preferred, wanted) = (expected.first()?, expected.join(" or "));
    let runtime = vendor.runtime.backend.title();
    let install = || match (vendor.driver.install_instructions)(host, device) {
        Some(instructions) => format!("install {wanted} ({instructions})"),
        None => format!("install {wanted}"),
    };
    let Some(driver) = bound.as_deref() else {
        let cause = bar_unassigned(device).or_else(|| vendor.checks.module.iter().find_map(|check| check(device)));
        return cause.or_else(|| Some(no_driver(host, device, &wanted, preferred, &install())));
    };
    if expected.contains(&driver) {
        vendor.checks.exclusion.iter().find_map(|check| check(device))
    } else if driver.contains("vfio") || ["pci-stub", "pciback"].contains(&driver) {
        Some(PASSTHROUGH.says(format!("reserved for a virtual machine: bound to {driver}")))
    } else if HOST_DRIVERS.contains(&driver) || device.facts.has(&kernel::VIRTUAL_FUNCTIONS) {
        Some(virtualization_host(device).because([format!("it is bound to {driver}")]))
    } else {
        let found = WRONG_DRIVER
            .says(format!("bound to {driver}, but {runtime} needs the {wanted} driver"))
            .remedy(format!("{} if it supports this GPU, blacklist {driver}, and reboot", install()));
        chip_unsupported(device, vendor)
            .or_else(|| unbuilt_module::explain(host, device, &wanted, &found))
            .or_else(|| Some(with_signing(found, device)))
    }
}

fn no_driver(host: &Host, device: &DeviceReport, wanted: &str, preferred: &str, install: &str) -> Finding {
    let found = NO_DRIVER.says(format!("no kernel driver is bound; it needs {wanted}"));
    // Check that the loaded module is the one that this GPU needs, because Intel has two kernel drivers (i915 and xe).
    if device.facts.text(kernel::MODULE_LOADED) == Some(wanted) {
        let remedy = format!("dmesg shows why {wanted} did not bind to this GPU; the driver may be too old for it");
        return found.because([format!("{wanted} is loaded")]).remedy(remedy);
    }
    if let Some(found) = unbuilt_module::explain(host, device, wanted, &found) {
        return found;
    }
    let install = match unbuilt_module::is_installed(host, device) {
        true => format!("load {wanted} (sudo modprobe {preferred})"),
        false => format!("{install} and load it (sudo modprobe {preferred})"),
    };
    let remedy = format!("{install}; if it is loaded, dmesg shows why it did not bind to this GPU");
    with_signing(found.remedy(remedy), device)
}

/// Adds a hint about module signing to the finding, if the kernel may load only signed modules. This is only a hint,
/// because gpuq cannot distinguish a rejected module from one that is not installed.
fn with_signing(found: Finding, device: &DeviceReport) -> Finding {
    let evidence = match (device.facts.get(kernel::SECURE_BOOT), device.facts.get(kernel::MODULE_MUST_BE_SIGNED)) {
        (Some(true), Some(true)) => "Secure Boot is on, and the kernel loads only signed modules",
        (Some(true), None) => "Secure Boot is on, so the kernel probably loads only signed modules",
        (None, Some(true)) => "the kernel loads only signed modules, as it does under Secure Boot",
        (Some(false), Some(true)) => "the kernel loads only signed modules",
        (_, Some(false)) | (Some(false) | None, None) => return found,
    };
    let signing = "a module that DKMS built must be signed with an enrolled key (mokutil --import)";
    let remedy = found.remedy.iter().map(String::as_str).chain([signing]).collect::<Vec<_>>().join("; ");
    found.because([evidence]).remedy(remedy)
}

pub fn bar_unassigned(device: &DeviceReport) -> Option<Finding> {
    let numbers: Vec<String> =
        device.facts.get(kernel::UNASSIGNED_BARS)?.iter().map(|bar| format!("BAR {bar}")).collect();
    let found = BAR_UNASSIGNED
        .says(format!("the system assigned no address to {}, so no driver can use the GPU", numbers.join(" and ")));
    Some(found.remedy("turn on Above 4G Decoding in the firmware setup, or boot with pci=realloc; give a virtual machine a larger 64-bit MMIO window"))
}

pub fn virtualization_host(device: &DeviceReport) -> Finding {
    let count = device.facts.get(kernel::VIRTUAL_FUNCTIONS).map(|functions| functions.len());
    VIRTUALISATION_HOST
        .says("this host shares the GPU among virtual machines")
        .because(count.map(|count| format!("enabled SR-IOV virtual functions: {count}")))
}

pub fn chip_unsupported(device: &DeviceReport, vendor: &VendorSpec) -> Option<Finding> {
    let (family, runtime) = ((vendor.runtime.unsupported_family)(device)?, vendor.runtime.backend);
    let found = CHIP_UNSUPPORTED.says(format!("{} does not support {family}", runtime.title()));
    Some(found.remedy("an older or third-party OpenCL driver may support this GPU; gpuq uses any that is installed"))
}
