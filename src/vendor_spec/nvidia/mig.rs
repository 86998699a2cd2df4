//! Multi-Instance GPU (MIG), which splits an NVIDIA GPU into slices.
//!
//! CUDA may list only one slice per process, and lists no whole GPU once it lists a slice. CUDA can still open each
//! omitted device if `CUDA_VISIBLE_DEVICES` names only that device.

use super::{nvidia_smi, visibility};
use crate::backend::{self, cuda, nvml};
use crate::model::{BackendReport, DeviceReport, Finding, NO_DEVICE, Snapshot, Status, Vendor, findings, keys};
use crate::vendor_spec::commands::gpu_argument;

findings! {
    static CAUSES;
    MIG_EMPTY = ("mig-empty", Fault, "init") reads [nvml::MIG_MODE];
    MIG_NOT_CHOSEN = ("mig-not-chosen", Note, "init") reads [nvml::MIG_MODE];
}

pub fn is_on(gpu: &DeviceReport) -> bool {
    gpu.facts.get(nvml::MIG_MODE).is_some_and(|mode| mode != 0)
}

fn is_slice(device: &DeviceReport) -> bool {
    device.subindex().is_some()
}

fn has_no_slice(device: &DeviceReport) -> bool {
    is_on(device) && !is_slice(device) && device.subdevices.is_empty()
}

/// Returns whether NVML lists this device, but CUDA omits it and lists a MIG slice instead.
pub fn is_displaced_by_slice(snapshot: &Snapshot, device: &DeviceReport) -> bool {
    let mut slices = snapshot.gpus_of(Vendor::Nvidia).flat_map(DeviceReport::subdevices);
    !device.is_seen_by(cuda::BACKEND)
        && device.is_seen_by(nvml::BACKEND)
        && slices.any(|slice| slice.is_seen_by(cuda::BACKEND))
}

/// Returns whether CUDA omits the device because of MIG, but would open it if `CUDA_VISIBLE_DEVICES` named it.
pub fn opens_when_named(snapshot: &Snapshot, device: &DeviceReport) -> bool {
    let Some(gpu) = snapshot.gpus.iter().find(|gpu| gpu.index() == device.index()) else { return false };
    let has_finished =
        snapshot.report(cuda::BACKEND).is_some_and(|report| matches!(report.status, Status::Ok | Status::Failed));
    has_finished
        && is_displaced_by_slice(snapshot, device)
        && !has_no_slice(device)
        && device.leaves().iter().any(|leaf| visibility::certainly_allows(snapshot, gpu, leaf))
}

pub fn why_unlisted(snapshot: &Snapshot, device: &DeviceReport, cuda: &BackendReport) -> Option<Finding> {
    let command = |arguments| nvidia_smi(&snapshot.host, arguments, &gpu_argument(device));
    Some(match cuda.code {
        None | Some(NO_DEVICE) if has_no_slice(device) => {
            let (create, turn_off) = (command("mig -cgi PROFILE -C"), command("-mig 0"));
            let found = MIG_EMPTY.says("MIG is on, and the GPU has no slice");
            found.remedy(format!("create slices with {create}, or turn MIG off with {turn_off}"))
        }
        None if is_slice(device) || is_on(device) => MIG_NOT_CHOSEN
            .says("CUDA opens another MIG slice in this process")
            .remedy("set CUDA_VISIBLE_DEVICES to the slice's UUID, which nvidia-smi -L shows"),
        None if is_displaced_by_slice(snapshot, device) => MIG_NOT_CHOSEN
            .says("CUDA opens a MIG slice in this process, and therefore no whole GPU")
            .remedy("set CUDA_VISIBLE_DEVICES to the GPU's UUID, which nvidia-smi -L shows"),
        _ => return None,
    })
}

/// Returns the devices from which `pick` may choose `wanted` devices, at most one for each GPU. For a GPU in MIG mode,
/// that device is the slice with the most free memory.
///
/// If `wanted` is more than 1, one process must be able to open all the chosen devices. The result then has either only
/// whole GPUs, or only slices that CUDA listed in a single process. Slices are returned if there are too few whole GPUs
/// and more slices than whole GPUs.
pub fn candidates(gpus: Vec<&DeviceReport>, wanted: usize) -> Vec<&DeviceReport> {
    // CUDA can also open a device that is marked usable although no runtime lists it. CUDA omitted such a device only
    // because of MIG, and opens it if `CUDA_VISIBLE_DEVICES` names it.
    let cuda_can_open = |gpu: &&DeviceReport| {
        gpu.is_usable() && (gpu.is_seen_by(cuda::BACKEND) || backend::runtimes_of(gpu).is_empty())
    };
    let leaves = gpus.into_iter().filter_map(|gpu| {
        let leaves = gpu.leaves().iter().filter(cuda_can_open);
        let leaves = leaves.filter(|leaf| wanted == 1 || !is_slice(leaf) || leaf.is_seen_by(cuda::BACKEND));
        // `max_by_key` returns the last of equal elements, so reverse the order to prefer the first.
        leaves.rev().max_by_key(|leaf| {
            (std::cmp::Reverse(leaf.foreign_reservations().len()), leaf.facts.get(keys::MEMORY_FREE))
        })
    });
    if wanted == 1 {
        return leaves.collect();
    }
    let (slices, whole): (Vec<_>, Vec<_>) = leaves.partition(|leaf| is_slice(leaf));
    if whole.len() >= wanted.min(slices.len()) { whole } else { slices }
}
