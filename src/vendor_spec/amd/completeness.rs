//! Whether all of a card's partitions are in sight. A sum over some of them would look right, and be wrong.

use crate::backend::kernel;
use crate::model::{DeviceReport, Finding, Host, Missing, Reading, findings, keys};

/// The device IDs of cards that can be partitioned, each with its CUs.
const COMPUTE_UNITS: [(u32, u64); 7] =
    [(0x74a0, 228), (0x74a1, 304), (0x74a2, 80), (0x74a5, 304), (0x74a9, 304), (0x75a0, 256), (0x75a3, 256)];

findings! {
    static CAUSES;
    PARTITION_MISSING = ("partition-missing", Warning, "driver");
}

pub fn add_up(card: &DeviceReport) -> Reading<()> {
    if may_be_denied(card) {
        return Err(Missing::other("this process may be denied some of the card's partitions"));
    }
    shortfall(card).map_or(Ok(()), |shortfall| Err(Missing::other(shortfall)))
}

pub fn partition_missing(host: &Host, card: &DeviceReport) -> Option<Finding> {
    let found = PARTITION_MISSING.says(shortfall(card).filter(|_| !may_be_denied(card))?);
    Some(found.remedy_on_linux(
        host,
        "dmesg says why; an old kernel has room for 64 DRM devices, of which a management VGA takes one",
    ))
}

fn may_be_denied(card: &DeviceReport) -> bool {
    card.facts.get(kernel::KFD_HIDDEN_NODES) > Some(0)
}

fn shortfall(card: &DeviceReport) -> Option<String> {
    let found = card.subdevices.iter().filter(|part| part.facts.has(&kernel::KFD_NODE)).count() as u64;
    let expected = expected_count(card)?;
    (found < expected).then(|| format!("KFD has only {found} of the card's {expected} partitions"))
}

/// Partitions are equal, so one of them tells how many make up the card. Each of these signs can be absent.
fn expected_count(card: &DeviceReport) -> Option<u64> {
    let part = &card.subdevices.iter().find(|part| part.facts.has(&kernel::KFD_NODE))?.facts;
    let by_mode = match card.facts.text(kernel::CURRENT_COMPUTE_PARTITION) {
        Some("DPX") => Some(2),
        Some("TPX") => Some(3),
        Some("QPX") => Some(4),
        _ => None,
    };
    let by_units = || {
        let (_, all) = COMPUTE_UNITS.iter().find(|(id, _)| Some(*id) == card.facts.get(keys::DEVICE_ID))?;
        all.checked_div(part.get(keys::COMPUTE_UNITS)?)
    };
    let by_memory = || card.facts.get(kernel::MEM_INFO_VRAM_TOTAL)?.checked_div(part.get(kernel::KFD_SIZE_IN_BYTES)?);
    let by_numbers = card.subdevices.iter().filter_map(DeviceReport::subindex).max().map(|last| u64::from(last) + 1);
    by_mode.or_else(by_units).or_else(by_memory).max(by_numbers)
}
