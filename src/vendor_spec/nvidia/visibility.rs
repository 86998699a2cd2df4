//! `CUDA_VISIBLE_DEVICES`, as driver 580 reads it: indices, or else the starts of UUIDs, up to the first bad entry.

use std::collections::HashSet;

use crate::backend::{cuda, nvml};
use crate::model::{DeviceReport, Snapshot, Variable, Vendor, keys};

pub const VISIBILITY_VARIABLE: Variable = Variable("CUDA_VISIBLE_DEVICES");
pub const ORDER: Variable = Variable("CUDA_DEVICE_ORDER");
const UUID_DIGITS: usize = 32;

#[derive(PartialEq)]
enum Entry {
    Index(usize),
    /// Bare hex digits: all of them where the device is known, else those that were typed.
    Uuid(String),
}

/// CUDA takes either prefix for any device, skips dashes, and ignores what follows a whole UUID.
pub fn digits(entry: &str) -> Option<String> {
    // Old drivers name a slice by its card and two numbers, as in MIG-GPU-…/1/0.
    let of_slice = entry.strip_prefix("MIG-GPU-").filter(|rest| rest.contains('/'));
    let rest = of_slice.or(entry.strip_prefix("GPU-")).or(entry.strip_prefix("MIG-"))?;
    let digits: String = rest.chars().filter(|&c| c != '-').take(UUID_DIGITS).collect();
    (!digits.is_empty() && digits.chars().all(|c| c.is_ascii_hexdigit())).then(|| digits.to_lowercase())
}

/// As C's `atoi` reads it, but that there must be a digit.
fn index(entry: &str) -> Option<usize> {
    let entry = entry.trim_ascii_start();
    let unsigned = entry.strip_prefix(['+', '-']).unwrap_or(entry);
    let number = unsigned.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    (number == 0 || !entry.starts_with('-')).then_some(number)
}

fn digits_of(device: &DeviceReport) -> Option<String> {
    digits(device.facts.text(keys::UUID)?)
}

/// A device whose UUID is unknown could be any.
fn may_have(device: &DeviceReport, start: &str) -> bool {
    digits_of(device).is_none_or(|digits| digits.starts_with(start))
}

/// The entries that CUDA takes. It takes none if one is repeated.
fn entries(mask: &str, snapshot: &Snapshot) -> Vec<Entry> {
    let cards = snapshot.gpus_of(Vendor::Nvidia);
    let by_index = |entry| index(entry).filter(|&index| index < cards.clone().count()).map(Entry::Index);
    let by_uuid = |entry| {
        let start = digits(entry)?;
        let devices = cards.clone().flat_map(DeviceReport::with_subdevices);
        let matches: Vec<_> = devices.filter(|device| may_have(device, &start)).map(digits_of).collect();
        match &matches[..] {
            [Some(whole)] => Some(Entry::Uuid(whole.clone())),
            _ => matches.contains(&None).then_some(Entry::Uuid(start)),
        }
    };
    // The first entry decides which kind all must be.
    let has_uuids = mask.starts_with("GPU-") || mask.starts_with("MIG-");
    let entries: Vec<_> =
        mask.split(',').map_while(|entry| if has_uuids { by_uuid(entry) } else { by_index(entry) }).collect();
    let has_repeats = (1..entries.len()).any(|later| entries[..later].contains(&entries[later]));
    if has_repeats && !mask.contains('/') { Vec::new() } else { entries }
}

/// CUDA's order is its own, so an index tells which card it means only once CUDA has listed all that it was given,
/// or where that order is known to be the bus's.
pub fn hides(snapshot: &Snapshot, card: &DeviceReport, leaf: &DeviceReport) -> bool {
    let Some(mask) = snapshot.host.variable(VISIBILITY_VARIABLE) else { return false };
    let entries = entries(mask, snapshot);
    let has_listed_all = snapshot.report(cuda::BACKEND).map_or(0, |report| report.device_count()) >= entries.len();
    let position =
        position_on_bus(snapshot, card).filter(|_| !snapshot.was_asked(cuda::BACKEND) && counts_in_bus_order(snapshot));
    entries.iter().all(|entry| match entry {
        Entry::Index(index) => has_listed_all || position.is_some_and(|position| position != *index),
        Entry::Uuid(start) => !may_have(leaf, start) && !may_have(card, start),
    })
}

fn position_on_bus(snapshot: &Snapshot, card: &DeviceReport) -> Option<usize> {
    snapshot.gpus_of(Vendor::Nvidia).position(|other| other.index() == card.index())
}

/// CUDA puts the fastest card first, and equal ones in the order of the bus. MIG changes what it counts.
fn counts_in_bus_order(snapshot: &Snapshot) -> bool {
    let cards = snapshot.gpus_of(Vendor::Nvidia);
    let models: HashSet<_> =
        cards.clone().map(|card| (card.facts.get(keys::DEVICE_ID), card.facts.text(nvml::NAME))).collect();
    let is_whole = |card: &DeviceReport| card.is_seen_by(nvml::BACKEND) && card.facts.get(nvml::MIG_MODE) != Some(1);
    cards.clone().all(is_whole) && (models.len() == 1 || snapshot.host.variable(ORDER) == Some("PCI_BUS_ID"))
}

/// Whether the mask, if there is one, is known to name the device. A job must not be led to a GPU that it was not given.
pub fn surely_allows(snapshot: &Snapshot, card: &DeviceReport, leaf: &DeviceReport) -> bool {
    let Some(mask) = snapshot.host.variable(VISIBILITY_VARIABLE) else { return true };
    let (entries, cards) = (entries(mask, snapshot), snapshot.gpus_of(Vendor::Nvidia));
    let position = position_on_bus(snapshot, card);
    let is_in_bus_order = snapshot.host.variable(ORDER) == Some("PCI_BUS_ID");
    entries.iter().any(|entry| match entry {
        Entry::Index(index) => entries.len() == cards.clone().count() || (is_in_bus_order && position == Some(*index)),
        Entry::Uuid(whole) => digits_of(leaf).as_ref() == Some(whole),
    })
}
