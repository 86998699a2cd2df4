//! What CUDA's and NVML's error codes mean for a card. The codes are those of `cuda.h` and `nvml.h`.

use crate::backend::{kernel, nvml};
use crate::model::{Access, BackendReport, DeviceNode, DeviceReport, Finding, Host, Snapshot, Status, findings};

const SYSTEM_NOT_READY: i64 = 802;
const DRIVER_MISMATCH: i64 = 803;
const COMPAT_NOT_SUPPORTED: i64 = 804;
pub const UNKNOWN_ERROR: i64 = 999;
pub const GPU_IS_LOST: i64 = 15;
pub const RESET_REQUIRED: i64 = 16;
const NVML_VERSION_MISMATCH: i64 = 18;

findings! {
    static CAUSES;
    EXCLUDED = ("excluded", Note, "driver") reads [kernel::NVIDIA_EXCLUDED];
    VERSION_MISMATCH = ("version-mismatch", Fault, "init") reads [kernel::DRIVER_VERSION];
    FABRIC_NOT_READY = ("fabric-not-ready", Fault, "init");
    UVM_FAILED = ("uvm-failed", Fault, "init");
    DEVICE_FAILED = ("device-failed", Fault, "init");
    CONFIDENTIAL_NOT_READY = ("confidential-not-ready", Fault, "init")
        reads [nvml::CONFIDENTIAL_FEATURE, nvml::CONFIDENTIAL_MULTI_GPU_MODE, nvml::CONFIDENTIAL_READY];
}

pub fn excluded(device: &DeviceReport) -> Option<Finding> {
    let is_excluded = device.facts.text(kernel::NVIDIA_EXCLUDED) == Some("Yes");
    is_excluded.then(|| EXCLUDED.says("the nvidia driver is told to exclude it (NVreg_ExcludedGpus)"))
}

/// A card reads as not ready wherever the feature is off.
pub fn confidential_not_ready(device: &DeviceReport) -> Option<Finding> {
    let is_on = [nvml::CONFIDENTIAL_FEATURE, nvml::CONFIDENTIAL_MULTI_GPU_MODE]
        .iter()
        .any(|&key| device.facts.get(key) > Some(0));
    (is_on && device.facts.get(nvml::CONFIDENTIAL_READY) == Some(0)).then(|| {
        CONFIDENTIAL_NOT_READY
            .says("confidential computing is on, and the GPUs have not been set ready")
            .remedy("attest the GPUs, and then set them ready as root: nvidia-smi conf-compute -srs 1")
    })
}

fn fabric_not_ready(host: &Host) -> Finding {
    FABRIC_NOT_READY
        .says("CUDA says that the system is not ready, as when the NVSwitch fabric is down")
        .remedy_on_linux(
            host,
            "start the fabric manager, of the driver's own version: systemctl start nvidia-fabricmanager",
        )
}

/// Whether NVML could not open a card, and not for want of permission.
pub fn has_lost_a_gpu(nvml: &BackendReport) -> bool {
    nvml::failed_to_open_a_gpu(nvml) && matches!(nvml.code, Some(GPU_IS_LOST | RESET_REQUIRED | UNKNOWN_ERROR))
}

pub fn of_cuda(snapshot: &Snapshot, device: &DeviceReport, cuda: &BackendReport) -> Option<Finding> {
    let host = &snapshot.host;
    let finding = match cuda.code {
        Some(DRIVER_MISMATCH | COMPAT_NOT_SUPPORTED) => version_mismatch(host, device, cuda),
        Some(SYSTEM_NOT_READY) => {
            confidential_not_ready(device).unwrap_or_else(|| fabric_not_ready(host)).because(&cuda.message)
        }
        // One lost card keeps CUDA from starting on any.
        Some(UNKNOWN_ERROR) if snapshot.report(nvml::BACKEND).is_some_and(has_lost_a_gpu) => return None,
        Some(UNKNOWN_ERROR) if device.is_seen_by(nvml::BACKEND) && has_uvm_module(host) => uvm_failed(host, cuda),
        _ => return None,
    };
    Some(finding)
}

pub fn of_nvml(host: &Host, device: &DeviceReport, report: &BackendReport) -> Option<Finding> {
    if report.code == Some(NVML_VERSION_MISMATCH) {
        return Some(version_mismatch(host, device, report));
    }
    if report.status != Status::Failed || device.is_seen_by(nvml::BACKEND) || !nvml::failed_to_open_a_gpu(report) {
        return None;
    }
    Some(device_failed(host, device).because(&report.message))
}

pub fn device_failed(host: &Host, device: &DeviceReport) -> Finding {
    let address = device.address().map_or("this address".into(), |address| address.to_string());
    DEVICE_FAILED
        .says(format!("the driver cannot open the card at {address}"))
        .remedy_on_linux(host, "look for an Xid message in dmesg; a GPU that has fallen off the bus needs a reboot")
        .remedy_on_windows(host, "restart Windows; Event Viewer has what nvlddmkm logged")
}

fn version_mismatch(host: &Host, device: &DeviceReport, report: &BackendReport) -> Finding {
    let module = device.facts.text(kernel::DRIVER_VERSION).unwrap_or("of an unknown version");
    let version = report.library_version.as_deref().unwrap_or("of another version");
    let library = report.library.as_deref().unwrap_or("the library");
    let remedy = if library.contains("/compat/") {
        "take the compat folder out of the library path; it does not work with this module or card"
    } else if host.container {
        "remove the driver's libraries from the image, so that the host's are used; if they are the host's, reboot it"
    } else {
        "reboot if the driver was just upgraded; otherwise install the libraries of the module's version"
    };
    let summary = format!("the kernel module is {module}, but {library} is {version}");
    let summary = if host.is_windows() { format!("{library} is not of the driver's version") } else { summary };
    let found = VERSION_MISMATCH.says(summary).because(&report.message).remedy(remedy);
    found.remedy_on_windows(host, "restart Windows if the driver was just upgraded; otherwise install it anew")
}

/// Under WSL, Windows' own driver does that work, and on a Jetson, nvgpu.
fn has_uvm_module(host: &Host) -> bool {
    host.is_linux() && !host.wsl && !host.tegra
}

fn uvm_failed(host: &Host, cuda: &BackendReport) -> Finding {
    let found =
        UVM_FAILED.says("NVML sees it but CUDA cannot start, which points to nvidia_uvm").because(&cuda.message);
    match host.access(DeviceNode::NVIDIA_UVM) {
        Some(Access::Missing) => found
            .because(["/dev/nvidia-uvm is missing"])
            .remedy("load nvidia_uvm and create its node, as root on the host: nvidia-modprobe -u -c 0"),
        Some(Access::Denied | Access::Blocked | Access::Other(_)) => {
            found.because(["this process may not open /dev/nvidia-uvm"]).remedy("give it access to /dev/nvidia-uvm")
        }
        Some(Access::Ok) | None => found.remedy(
            "reload the module, with no GPU program running: sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm",
        ),
    }
}
