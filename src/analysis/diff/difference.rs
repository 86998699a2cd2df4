//! Computes the differences between two hosts or GPUs, each given as a [`Profile`]. A difference that only repeats
//! another one is omitted.

use std::collections::BTreeSet;

use super::profile::{Profile, Slot, Subject, limit};
use crate::backend::{cuda, hip};
use crate::catalogue;
use crate::model::{Facts, Health, KeyInfo, Nature, Value, grouped, keys, test_keys};

/// One difference between two snapshots or GPUs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Difference {
    /// The indices, such as `1` or `1.0`, of the GPUs that have exactly this difference. The list is empty for a
    /// difference in the host.
    pub gpus: Vec<String>,
    /// The key or other property that differs.
    pub subject: Subject,
    /// The value in the first snapshot, or the majority's value in a fleet.
    pub expected: Option<Value>,
    /// The value in the second snapshot, or the outlier's value in a fleet.
    pub found: Option<Value>,
    /// Whether no value has a majority in the fleet. In that case `expected` is `None`, and each group of hosts is
    /// reported with its own value.
    pub is_split: bool,
}

/// One item to compare: a property ([`Subject`]) of the device at a [`Slot`], or of the host if the slot is `None`.
pub type ComparedItem = (Option<Slot>, Subject);

/// A difference in one item, before equal differences on several GPUs are merged.
pub struct Change {
    pub item: ComparedItem,
    pub gpu: Option<String>,
    pub expected: Option<Value>,
    pub found: Option<Value>,
    pub is_split: bool,
}

impl Change {
    pub fn at((slot, subject): ComparedItem, expected: &Profile, found: &Profile) -> Change {
        let device = slot.and_then(|slot| found.devices.get(&slot).or(expected.devices.get(&slot)));
        let gpu = device.map(|device| device.label.clone());
        let [expected, found] = [expected, found].map(|profile| profile.value(slot, &subject));
        Change { item: (slot, subject), gpu, expected, found, is_split: false }
    }
}

/// Merges the changes that are equal on several GPUs into one [`Difference`] each, preserving their order.
pub fn differences(changes: Vec<Change>) -> Vec<Difference> {
    let keyed = changes.into_iter().map(|Change { item: (_, subject), gpu, expected, found, is_split }| {
        (Difference { gpus: Vec::new(), subject, expected, found, is_split }, gpu)
    });
    let merged = grouped(keyed).into_iter();
    merged.map(|(difference, gpus)| Difference { gpus: gpus.into_iter().flatten().collect(), ..difference }).collect()
}

/// Returns the changes from `expected` to `found`.
///
/// On the same host, identifying keys such as the UUID are compared too, because a change means that a card was
/// replaced. If `named` is not empty, only those keys and the presence of each GPU are compared.
pub fn changes(expected: &Profile, found: &Profile, is_same_host: bool, named: &[KeyInfo]) -> Vec<Change> {
    let mut items: Vec<ComparedItem> = Vec::new();
    for subject in expected.host.keys().chain(found.host.keys()).collect::<BTreeSet<_>>() {
        if named.is_empty() && expected.host.get(subject) != found.host.get(subject) {
            items.push((None, subject.clone()));
        }
    }

    // A missing GPU shifts the other GPUs' indices and peer lists. So if the two sides have different devices, the only
    // identifying keys that are compared are the UUID and the serial number.
    let has_same_slots = expected.devices.keys().eq(found.devices.keys());
    let is_compared = |key: &KeyInfo| match key.nature() {
        Nature::Static => true,
        Nature::Identifying => is_same_host && (has_same_slots || [&*keys::UUID, &keys::SERIAL].contains(&key)),
        Nature::Volatile => false,
    };
    for &slot @ (position, subindex) in expected.devices.keys().chain(found.devices.keys()).collect::<BTreeSet<_>>() {
        let is_gpu_missing =
            || expected.devices.contains_key(&(position, None)) != found.devices.contains_key(&(position, None));
        match (expected.devices.get(&slot), found.devices.get(&slot)) {
            (Some(ours), Some(theirs)) if !named.is_empty() => {
                let differing = named.iter().filter(|key| ours.facts.value(key) != theirs.facts.value(key));
                items.extend(differing.map(|key| (Some(slot), Subject::Key(key.clone()))));
            }
            (Some(ours), Some(theirs)) => {
                let keys = differing_keys(ours.facts, theirs.facts, is_compared);
                items.extend(keys.into_iter().map(|key| (Some(slot), Subject::Key(key.clone()))));
                let limits = differing_limits(ours.facts, theirs.facts);
                items.extend(limits.into_iter().map(|key| (Some(slot), Subject::Limit(key.clone()))));
            }
            // The subdevices of a missing GPU are not reported separately.
            _ if subindex.is_some() && is_gpu_missing() => {}
            _ => items.push((Some(slot), Subject::Card)),
        }
    }
    items.into_iter().map(|item| Change::at(item, expected, found)).collect()
}

/// Returns the CUDA keys of the limits that differ between an NVIDIA GPU (from CUDA) and an AMD GPU (from HIP). The
/// list is empty for any other pair.
fn differing_limits(ours: &Facts, theirs: &Facts) -> Vec<&'static KeyInfo> {
    let is_pair = |nvidia: &Facts, amd: &Facts| nvidia.has(&cuda::INDEX) && amd.has(&hip::INDEX);
    if !is_pair(ours, theirs) && !is_pair(theirs, ours) {
        return Vec::new();
    }
    let differs =
        |key: &&KeyInfo| limit(ours, key).zip(limit(theirs, key)).is_some_and(|(ours, theirs)| ours != theirs);
    cuda::SPEC.keys().filter(differs).collect()
}

/// Returns the keys that differ between two devices. A backend's own key, such as `cuda.warpSize`, is included only if
/// both devices have a value for it, and it is not an input of a vendor-independent key that also differs.
fn differing_keys<'a>(
    ours: &'a Facts,
    theirs: &'a Facts,
    is_compared: impl Fn(&KeyInfo) -> bool,
) -> BTreeSet<&'a KeyInfo> {
    // Peers can be unknown merely because the snapshot was taken without `--active`.
    let counts_if_unknown = |key: &KeyInfo| key.is_common() && key != keys::PEERS.info();
    let changed = theirs.values().filter(|&(key, value)| {
        is_compared(key) && ours.value(key).map_or(counts_if_unknown(key), |other| other != value)
    });
    // Find the keys that have a value only in `ours`. Only vendor-independent keys are reported in that case. It is
    // faster to iterate over those than over `ours`, which in a fleet comparison has the keys of all hosts.
    let lost = keys::COMMON
        .iter()
        .filter(|&key| counts_if_unknown(key) && is_compared(key) && ours.has(key) && !theirs.has(key));
    let mut keys: BTreeSet<&KeyInfo> = changed.map(|(key, _)| key).chain(lost).collect();
    // gpuq saves each derived vendor-independent key with either a value or the reason why it is missing. A device with
    // neither was saved by an older gpuq that did not have the key, which is not a difference.
    keys.retain(|key| key.row.split.is_none() || (ours.fact(key).is_some() && theirs.fact(key).is_some()));
    // Health is compared only if it is known on both sides and one has a fault. Warnings vary with temperature, and the
    // health of a suspended GPU is unknown, but a fault persists.
    let healths = [ours, theirs].map(|facts| facts.get(keys::HEALTH));
    if healths.contains(&None) || !healths.contains(&Some(Health::Fault)) {
        keys.remove(keys::HEALTH.info());
    }

    let inputs = keys.iter().filter(|key| key.is_common()).flat_map(|key| catalogue::inputs_of(key));
    let explained: BTreeSet<&KeyInfo> = inputs.filter(|input| !input.is_common()).collect();
    // If `usable` differs, one GPU lacks the keys that its runtime would report, so keys that only one side has are
    // omitted.
    if keys.contains(keys::USABLE.info()) {
        let is_always_reported = |key| [keys::USABLE.info(), keys::HIDDEN_BY.info()].contains(&key);
        keys.retain(|&key| is_always_reported(key) || (ours.has(key) && theirs.has(key)));
    }
    // A key that is neither vendor-independent nor read by a backend, such as a SYCL key, is computed from other keys,
    // so it would only repeat their differences.
    let is_redundant = |key: &KeyInfo| !key.is_common() && !key.is_unrecognized() && key.backend().is_none();
    keys.retain(|key| !explained.contains(key) && !is_redundant(key));
    // A test that was skipped on one side is not a difference between the machines, but a failed test is.
    let results = [ours, theirs].map(|facts| facts.text(test_keys::RESULT));
    if results[0] != results[1] && results.contains(&Some(test_keys::FAIL)) {
        keys.insert(test_keys::RESULT.info());
    }
    keys
}
