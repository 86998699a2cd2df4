//! Findings for Intel GPUs: a BAR that is too small, and a missing Level Zero driver.

use crate::backend::{kernel, level_zero};
use crate::model::{BackendReport, DeviceReport, Finding, Host, findings};
use crate::vendor_spec::packages;

/// The size of a GPU's memory BAR when Resizable BAR is off.
const SMALL_BAR_BYTES: u64 = 256 << 20;

findings! {
    static CAUSES;
    SMALL_BAR = ("small-bar", Fault, "pci") reads [kernel::LARGEST_BAR];
    SMALL_BAR_WARNING = ("small-bar", Warning, "pci");
    INTEL_DRIVER_MISSING = ("intel-driver-missing", Fault, "library");
}

const RESIZE_BAR: &str = "turn on Resizable BAR and Above 4G Decoding in the BIOS or UEFI setup";

/// Returns the size of a discrete GPU's BAR, if Resizable BAR is off.
fn small_bar_size(device: &DeviceReport) -> Option<u64> {
    // Skip integrated GPUs, whose BAR is always small. An integrated GPU is normally on bus 0, but a VM can put it on
    // another bus, so check the device ID too.
    let is_discrete = device.address()?.bus != 0 && kernel::is_discrete_intel_gpu(device.facts.get(kernel::DEVICE)?);
    device.facts.get(kernel::LARGEST_BAR).filter(|&size| is_discrete && size <= SMALL_BAR_BYTES && !device.is_hidden())
}

pub fn small_bar(device: &DeviceReport) -> Option<Finding> {
    let mib = small_bar_size(device)? >> 20;
    Some(SMALL_BAR.says(format!("its BAR is only {mib} MiB, and Level Zero does not list it")).remedy(RESIZE_BAR))
}

/// Returns a finding for a GPU that Level Zero lists although Resizable BAR is off. This happens with the i915 driver,
/// and Level Zero may then offer only as much memory as fits in the BAR.
pub fn small_bar_of_listed(device: &DeviceReport) -> Option<Finding> {
    let size = small_bar_size(device).filter(|_| device.is_seen_by(level_zero::BACKEND))?;
    let (kind, effect) = match device.facts.items(level_zero::MEMORY_TOTAL_SIZE).into_iter().max() {
        Some(offered) if offered <= size => (SMALL_BAR, "and Level Zero offers no memory beyond that"),
        _ => (SMALL_BAR_WARNING, "which slows transfers down"),
    };
    Some(kind.says(format!("its BAR is only {} MiB, {effect}", size >> 20)).remedy(RESIZE_BAR))
}

pub fn driver_missing(host: &Host, report: &BackendReport) -> Option<Finding> {
    let driver = report.rejected.iter().find(|rejected| level_zero::GPU_DRIVER.includes(&rejected.library))?;
    let found = INTEL_DRIVER_MISSING
        .says(format!("the Level Zero loader is installed, but Intel's driver {} cannot be loaded", driver.library))
        .because([&driver.error])
        .because(&report.message)
        .because(report.library_evidence());
    let remedy = format!("install Intel's compute runtime ({})", packages::LEVEL_ZERO.instructions(host));
    Some(found.remedy_on_linux(host, remedy))
}
