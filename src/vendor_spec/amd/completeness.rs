//! Checks whether gpuq has found all the partitions of an AMD GPU. If some are missing, totals over the partitions
//! would look plausible but be wrong.

use crate::backend::kernel;
use crate::model::{DeviceReport, Finding, Missing, Reading, Snapshot, findings, keys};

/// The device ID of each GPU model that can be partitioned, with its total number of compute units.
const COMPUTE_UNITS: [(u32, u64); 7] =
    [(0x74a0, 228), (0x74a1, 304), (0x74a2, 80), (0x74a5, 304), (0x74a9, 304), (0x75a0, 256), (0x75a3, 256)];

findings! {
    static CAUSES;
    PARTITION_MISSING = ("partition-missing", Warning, "driver");
}

pub fn check_complete(gpu: &DeviceReport) -> Reading<()> {
    if may_be_denied(gpu) {
        return Err(Missing::other("some of the GPU's partitions may be inaccessible to this process"));
    }
    shortfall(gpu).map_or(Ok(()), |shortfall| Err(Missing::other(shortfall)))
}

pub fn partition_missing(snapshot: &Snapshot, gpu: &DeviceReport) -> Option<Finding> {
    let found = PARTITION_MISSING.says(shortfall(gpu).filter(|_| !may_be_denied(gpu))?);
    let remedy = "run sudo dmesg to see why; old kernels allow only 64 DRM devices, and a management VGA uses one";
    Some(found.remedy_on_linux(&snapshot.host, remedy))
}

fn may_be_denied(gpu: &DeviceReport) -> bool {
    gpu.facts.get(kernel::KFD_HIDDEN_NODES) > Some(0)
}

fn shortfall(gpu: &DeviceReport) -> Option<String> {
    let found = gpu.subdevices.iter().filter(|partition| partition.facts.has(&kernel::KFD_NODE)).count() as u64;
    let expected = expected_count(gpu)?;
    (found < expected).then(|| format!("KFD has only {found} of the GPU's {expected} partitions"))
}

/// Returns how many partitions the GPU should have. The count comes from the partition mode or, because partitions are
/// equal in size, from one partition's share of the compute units or memory. Any of these may be unavailable.
fn expected_count(gpu: &DeviceReport) -> Option<u64> {
    let partition = &gpu.subdevices.iter().find(|partition| partition.facts.has(&kernel::KFD_NODE))?.facts;
    let by_mode = match gpu.facts.text(kernel::CURRENT_COMPUTE_PARTITION) {
        Some("DPX") => Some(2),
        Some("TPX") => Some(3),
        Some("QPX") => Some(4),
        _ => None,
    };
    let by_units = || {
        let (_, all) = COMPUTE_UNITS.iter().find(|(id, _)| Some(*id) == gpu.facts.get(keys::DEVICE_ID))?;
        all.checked_div(partition.get(keys::COMPUTE_UNITS)?)
    };
    let by_memory =
        || gpu.facts.get(kernel::MEM_INFO_VRAM_TOTAL)?.checked_div(partition.get(kernel::KFD_SIZE_IN_BYTES)?);
    let by_numbers = gpu.subdevices.iter().filter_map(DeviceReport::subindex).max().map(|last| u64::from(last) + 1);
    by_mode.or_else(by_units).or_else(by_memory).max(by_numbers)
}
