//! Parses `CUDA_VISIBLE_DEVICES` as driver 580 does, and determines which devices it hides. The value is a list of
//! either indices or UUID prefixes, and CUDA stops at the first invalid entry.

use std::collections::HashSet;

use crate::backend::{cuda, nvml};
use crate::model::{DeviceReport, Snapshot, Variable, Vendor, keys};

pub const VISIBILITY_VARIABLE: Variable = Variable("CUDA_VISIBLE_DEVICES");
pub const ORDER: Variable = Variable("CUDA_DEVICE_ORDER");
const UUID_DIGITS: usize = 32;

#[derive(PartialEq)]
enum Entry {
    Index(usize),
    /// The hex digits of a UUID, without dashes: the full UUID if the device is known, and otherwise the typed prefix.
    Uuid(String),
}

/// Returns the hex digits of a UUID entry, in lowercase. CUDA accepts both `GPU-` and `MIG-` for any device, skips
/// dashes, and ignores any text after a complete UUID.
pub fn digits(entry: &str) -> Option<String> {
    // Old drivers name a MIG slice by its GPU's UUID and two numbers, as in MIG-GPU-…/1/0.
    let old_slice_name = entry.strip_prefix("MIG-GPU-").filter(|rest| rest.contains('/'));
    let rest = old_slice_name.or(entry.strip_prefix("GPU-")).or(entry.strip_prefix("MIG-"))?;
    let digits: String = rest.chars().filter(|&c| c != '-').take(UUID_DIGITS).collect();
    (!digits.is_empty() && digits.chars().all(|c| c.is_ascii_hexdigit())).then(|| digits.to_lowercase())
}

/// Parses an index entry like C's `atoi`, except that at least one digit is required.
fn index(entry: &str) -> Option<usize> {
    let entry = entry.trim_ascii_start();
    let unsigned = entry.strip_prefix(['+', '-']).unwrap_or(entry);
    let number = unsigned.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    (number == 0 || !entry.starts_with('-')).then_some(number)
}

fn uuid_digits(device: &DeviceReport) -> Option<String> {
    digits(device.facts.text(keys::UUID)?)
}

/// Returns whether the device's UUID may start with these digits. An unknown UUID matches every prefix.
fn uuid_may_start_with(device: &DeviceReport, start: &str) -> bool {
    uuid_digits(device).is_none_or(|digits| digits.starts_with(start))
}

/// Returns the entries that CUDA accepts. If the list contains a duplicate, CUDA accepts none.
fn entries(value: &str, snapshot: &Snapshot) -> Vec<Entry> {
    let gpus = snapshot.gpus_of(Vendor::Nvidia);
    let by_index = |entry| index(entry).filter(|&index| index < gpus.clone().count()).map(Entry::Index);
    let by_uuid = |entry| {
        let start = digits(entry)?;
        let devices = gpus.clone().flat_map(DeviceReport::with_subdevices);
        let matches: Vec<_> = devices.filter(|device| uuid_may_start_with(device, &start)).map(uuid_digits).collect();
        match &matches[..] {
            [Some(whole)] => Some(Entry::Uuid(whole.clone())),
            _ => matches.contains(&None).then_some(Entry::Uuid(start)),
        }
    };
    // The first entry decides whether all entries must be UUIDs or indices.
    let has_uuids = value.starts_with("GPU-") || value.starts_with("MIG-");
    let entries: Vec<_> =
        value.split(',').map_while(|entry| if has_uuids { by_uuid(entry) } else { by_index(entry) }).collect();
    let has_repeats = (1..entries.len()).any(|position| entries[..position].contains(&entries[position]));
    if has_repeats && !value.contains('/') { Vec::new() } else { entries }
}

/// Returns whether `CUDA_VISIBLE_DEVICES` hides `leaf`, a device that CUDA does not list. `leaf` is either `gpu` itself
/// or one of its MIG slices.
///
/// CUDA has its own device order, so gpuq cannot always determine which GPU an index names. With indices, the GPU
/// counts as hidden in two cases: CUDA lists as many other devices as the variable has entries, or CUDA was not
/// queried, is known to count in PCI bus order, and no index is this GPU's position on the bus.
pub fn hides(snapshot: &Snapshot, gpu: &DeviceReport, leaf: &DeviceReport) -> bool {
    let Some(value) = snapshot.host.variable(VISIBILITY_VARIABLE) else { return false };
    let entries = entries(value, snapshot);
    let has_listed_all = snapshot.report(cuda::BACKEND).map_or(0, |report| report.device_count()) >= entries.len();
    let position =
        position_on_bus(snapshot, gpu).filter(|_| !snapshot.was_asked(cuda::BACKEND) && counts_in_bus_order(snapshot));
    entries.iter().all(|entry| match entry {
        Entry::Index(index) => has_listed_all || position.is_some_and(|position| position != *index),
        Entry::Uuid(start) => !uuid_may_start_with(leaf, start) && !uuid_may_start_with(gpu, start),
    })
}

fn position_on_bus(snapshot: &Snapshot, gpu: &DeviceReport) -> Option<usize> {
    snapshot.gpus_of(Vendor::Nvidia).position(|other| other.index() == gpu.index())
}

/// Returns whether CUDA's indices are known to follow the PCI bus order. By default, CUDA puts the fastest GPU first
/// and sorts equal GPUs by bus. MIG changes which devices CUDA counts.
fn counts_in_bus_order(snapshot: &Snapshot) -> bool {
    let gpus = snapshot.gpus_of(Vendor::Nvidia);
    let models: HashSet<_> =
        gpus.clone().map(|gpu| (gpu.facts.get(keys::DEVICE_ID), gpu.facts.text(nvml::NAME))).collect();
    let is_whole = |gpu: &DeviceReport| gpu.is_seen_by(nvml::BACKEND) && gpu.facts.get(nvml::MIG_MODE) != Some(1);
    gpus.clone().all(is_whole) && (models.len() == 1 || snapshot.host.variable(ORDER) == Some("PCI_BUS_ID"))
}

/// Returns whether `CUDA_VISIBLE_DEVICES` is unset or is certain to include the device. In case of doubt the result is
/// false, so that a job is never directed to a GPU that was not assigned to it.
pub fn certainly_allows(snapshot: &Snapshot, gpu: &DeviceReport, leaf: &DeviceReport) -> bool {
    let Some(value) = snapshot.host.variable(VISIBILITY_VARIABLE) else { return true };
    let (entries, gpus) = (entries(value, snapshot), snapshot.gpus_of(Vendor::Nvidia));
    let position = position_on_bus(snapshot, gpu);
    let is_in_bus_order = snapshot.host.variable(ORDER) == Some("PCI_BUS_ID");
    entries.iter().any(|entry| match entry {
        Entry::Index(index) => entries.len() == gpus.clone().count() || (is_in_bus_order && position == Some(*index)),
        Entry::Uuid(whole) => uuid_digits(leaf).as_ref() == Some(whole),
    })
}
