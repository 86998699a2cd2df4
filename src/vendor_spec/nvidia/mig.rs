//! MIG. CUDA may list only one slice in a process, and once it lists any, no whole card. Each of those that it leaves
//! out opens when the mask names it alone.

use super::visibility;
use crate::backend::{self, cuda, nvml};
use crate::model::{BackendReport, DeviceReport, Finding, NO_DEVICE, Snapshot, Status, Vendor, findings, keys};

findings! {
    static CAUSES;
    MIG_EMPTY = ("mig-empty", Fault, "init") reads [nvml::MIG_MODE];
    MIG_NOT_CHOSEN = ("mig-not-chosen", Note, "init") reads [nvml::MIG_MODE];
}

pub fn is_on(card: &DeviceReport) -> bool {
    card.facts.get(nvml::MIG_MODE).is_some_and(|mode| mode != 0)
}

fn is_slice(device: &DeviceReport) -> bool {
    device.subindex().is_some()
}

fn has_no_slice(device: &DeviceReport) -> bool {
    is_on(device) && !is_slice(device) && device.subdevices.is_empty()
}

/// Whether CUDA lists a slice in the place of this device, which NVML shows to be there.
pub fn is_crowded_out(snapshot: &Snapshot, device: &DeviceReport) -> bool {
    let mut slices = snapshot.gpus_of(Vendor::Nvidia).flat_map(DeviceReport::subdevices);
    !device.is_seen_by(cuda::BACKEND)
        && device.is_seen_by(nvml::BACKEND)
        && slices.any(|slice| slice.is_seen_by(cuda::BACKEND))
}

pub fn opens_when_named(snapshot: &Snapshot, device: &DeviceReport) -> bool {
    let Some(card) = snapshot.gpus.iter().find(|card| card.index() == device.index()) else { return false };
    let has_ended_well =
        snapshot.report(cuda::BACKEND).is_some_and(|report| matches!(report.status, Status::Ok | Status::Failed));
    has_ended_well
        && is_crowded_out(snapshot, device)
        && !has_no_slice(device)
        && device.leaves().iter().any(|leaf| visibility::surely_allows(snapshot, card, leaf))
}

pub fn why_unlisted(snapshot: &Snapshot, device: &DeviceReport, cuda: &BackendReport) -> Option<Finding> {
    let finding = match cuda.code {
        None | Some(NO_DEVICE) if has_no_slice(device) => MIG_EMPTY
            .says("MIG is on, and the card has no slice")
            .remedy("create slices with nvidia-smi mig -cgi PROFILE -C, or turn MIG off with nvidia-smi -mig 0"),
        None if is_slice(device) || is_on(device) => MIG_NOT_CHOSEN
            .says("CUDA opens another MIG slice in this process")
            .remedy("name the slice's UUID in CUDA_VISIBLE_DEVICES"),
        None if is_crowded_out(snapshot, device) => MIG_NOT_CHOSEN
            .says("CUDA opens a MIG slice in this process, and then no whole card")
            .remedy("name the card's UUID in CUDA_VISIBLE_DEVICES"),
        _ => return None,
    };
    Some(finding)
}

/// A card in MIG mode offers its freest slice. Slices go together only where CUDA has listed them together.
pub fn candidates(rows: Vec<&DeviceReport>, wanted: usize) -> Vec<&DeviceReport> {
    // What is usable, and listed by no runtime, opens when it is named.
    let cuda_can_open = |row: &&DeviceReport| {
        row.is_usable() && (row.is_seen_by(cuda::BACKEND) || backend::runtimes_of(row).is_empty())
    };
    let leaves = rows.into_iter().filter_map(|row| {
        let leaves = row.leaves().iter().filter(cuda_can_open);
        let leaves = leaves.filter(|leaf| wanted == 1 || !is_slice(leaf) || leaf.is_seen_by(cuda::BACKEND));
        // Of equals this takes the last, and so in reverse the first.
        leaves.rev().max_by_key(|leaf| leaf.facts.get(keys::MEMORY_FREE))
    });
    if wanted == 1 {
        return leaves.collect();
    }
    let (slices, whole): (Vec<_>, Vec<_>) = leaves.partition(|leaf| is_slice(leaf));
    if whole.len() >= wanted.min(slices.len()) { whole } else { slices }
}
