//! Findings that explain why CUDA or NVML cannot use a GPU, mostly from their error codes in `cuda.h` and `nvml.h`.

use crate::backend::{kernel, nvml};
use crate::model::{Access, BackendReport, DeviceNode, DeviceReport, Finding, Host, Snapshot, Status, findings};
use crate::vendor_spec::commands::as_admin;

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
    is_excluded.then(|| EXCLUDED.says("the nvidia driver is configured to exclude it (NVreg_ExcludedGpus)"))
}

/// Returns a fault if confidential computing is on and the GPU is not in the ready state. The mode is checked first,
/// because a GPU also reports "not ready" when confidential computing is off.
pub fn confidential_not_ready(host: &Host, device: &DeviceReport) -> Option<Finding> {
    let is_on = [nvml::CONFIDENTIAL_FEATURE, nvml::CONFIDENTIAL_MULTI_GPU_MODE]
        .iter()
        .any(|&key| device.facts.get(key) > Some(0));
    (is_on && device.facts.get(nvml::CONFIDENTIAL_READY) == Some(0)).then(|| {
        CONFIDENTIAL_NOT_READY
            .says("confidential computing is on, and the GPUs are not in the ready state")
            .remedy(format!("attest the GPUs, then run {}", as_admin(host, "nvidia-smi conf-compute -srs 1")))
    })
}

fn fabric_not_ready(host: &Host) -> Finding {
    let found = FABRIC_NOT_READY.says("CUDA says that the system is not ready, as when the NVSwitch fabric is down");
    let remedy = "run sudo systemctl start nvidia-fabricmanager; the fabric manager's version must match the driver's";
    found.remedy_on_linux(host, remedy)
}

/// Returns whether NVML failed to open a GPU because the GPU is lost, needs a reset or returns an unknown error.
pub fn has_lost_a_gpu(nvml: &BackendReport) -> bool {
    nvml::failed_to_open_a_gpu(nvml) && matches!(nvml.code, Some(GPU_IS_LOST | RESET_REQUIRED | UNKNOWN_ERROR))
}

pub fn cuda_error(snapshot: &Snapshot, device: &DeviceReport, cuda: &BackendReport) -> Option<Finding> {
    let host = &snapshot.host;
    Some(match cuda.code {
        Some(DRIVER_MISMATCH | COMPAT_NOT_SUPPORTED) => version_mismatch(host, device, cuda),
        Some(SYSTEM_NOT_READY) => {
            confidential_not_ready(host, device).unwrap_or_else(|| fabric_not_ready(host)).because(&cuda.message)
        }
        // One lost GPU prevents CUDA from starting on all GPUs, so the error says nothing about this device.
        Some(UNKNOWN_ERROR) if snapshot.report(nvml::BACKEND).is_some_and(has_lost_a_gpu) => return None,
        Some(UNKNOWN_ERROR) if device.is_seen_by(nvml::BACKEND) && has_uvm_module(host) => uvm_failed(host, cuda),
        _ => return None,
    })
}

pub fn nvml_error(snapshot: &Snapshot, device: &DeviceReport, report: &BackendReport) -> Option<Finding> {
    if report.code == Some(NVML_VERSION_MISMATCH) {
        return Some(version_mismatch(&snapshot.host, device, report));
    }
    (report.status == Status::Failed && !device.is_seen_by(nvml::BACKEND) && nvml::failed_to_open_a_gpu(report))
        .then(|| device_failed(&snapshot.host, device).because(&report.message))
}

pub fn device_failed(host: &Host, device: &DeviceReport) -> Finding {
    let address = device.address().map_or("this address".into(), |address| address.to_string());
    DEVICE_FAILED
        .says(format!("the driver cannot open the GPU at {address}"))
        .remedy_on_linux(host, "run sudo dmesg | grep Xid; a GPU that has fallen off the bus needs a reboot")
        .remedy_on_windows(host, "restart Windows; look for nvlddmkm errors in Event Viewer")
}

fn version_mismatch(host: &Host, device: &DeviceReport, report: &BackendReport) -> Finding {
    let module = device.facts.text(kernel::DRIVER_VERSION).unwrap_or("of an unknown version");
    let version = report.library_version.as_deref().unwrap_or("of another version");
    let library = report.library.as_deref().unwrap_or("the library");
    let remedy = if library.contains("/compat/") {
        "remove the compat directory from the library path; it does not work with this kernel module or GPU"
    } else if host.container {
        "remove the driver's libraries from the image to use the host's; if they are the host's, reboot the host"
    } else {
        "reboot if the driver was just upgraded; otherwise install libraries that match the kernel module's version"
    };
    let summary = format!("the kernel module is {module}, but {library} is {version}");
    let summary = if host.is_windows() { format!("{library} does not match the driver's version") } else { summary };
    let found = VERSION_MISMATCH.says(summary).because(&report.message).remedy(remedy);
    found.remedy_on_windows(host, "restart Windows if the driver was just upgraded; otherwise reinstall the driver")
}

/// Returns whether CUDA uses the `nvidia_uvm` kernel module on this host. WSL uses the Windows driver instead of that
/// module, and a Jetson uses nvgpu.
fn has_uvm_module(host: &Host) -> bool {
    host.is_linux() && !host.wsl && !host.tegra
}

fn uvm_failed(host: &Host, cuda: &BackendReport) -> Finding {
    let found =
        UVM_FAILED.says("NVML sees it but CUDA cannot start, which points to nvidia_uvm").because(&cuda.message);
    match host.access(DeviceNode::NVIDIA_UVM) {
        Some(Access::Missing) => found
            .because(["/dev/nvidia-uvm is missing"])
            .remedy("load nvidia_uvm and create its device node on the host: sudo nvidia-modprobe -u -c 0"),
        Some(Access::Denied | Access::Blocked | Access::Other(_)) => found
            .because(["this process may not open /dev/nvidia-uvm"])
            .remedy("give the process access to /dev/nvidia-uvm"),
        Some(Access::Ok) | None => found.remedy(
            "reload the module, with no GPU program running: sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm",
        ),
    }
}
