//! How one profile differs from another, in as few lines as tell it all.

use std::collections::BTreeSet;

use super::profile::{Profile, Slot, Subject, limit};
use crate::backend::{cuda, hip};
use crate::catalogue;
use crate::model::{Facts, Health, KeyInfo, Nature, Value, grouped, keys};

/// One thing in which two snapshots differ.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Difference {
    /// The labels of the GPUs that differ in just this way. It is empty where the difference is the host's.
    pub gpus: Vec<String>,
    /// What differs.
    pub subject: Subject,
    /// What the first snapshot has, or the majority.
    pub expected: Option<Value>,
    /// What the second snapshot has, or the odd one.
    pub found: Option<Value>,
    /// Whether a fleet has no majority on this. Nothing is then expected, and every side is told with what it has.
    pub is_split: bool,
}

/// What is compared: a subject of the host, or of the device in a slot.
pub type ComparedItem = (Option<Slot>, Subject);

/// A difference at one place.
pub struct Change {
    pub place: ComparedItem,
    pub gpu: Option<String>,
    pub expected: Option<Value>,
    pub found: Option<Value>,
    pub is_split: bool,
}

impl Change {
    pub fn at((slot, subject): ComparedItem, expected: &Profile, found: &Profile) -> Change {
        let device = slot.and_then(|slot| found.devices.get(&slot).or(expected.devices.get(&slot)));
        let [expected, found] = [expected, found].map(|profile| profile.value(slot, &subject));
        Change {
            gpu: device.map(|device| device.label.clone()),
            place: (slot, subject),
            expected,
            found,
            is_split: false,
        }
    }
}

/// In the order of the changes, with each told once for all the GPUs that have it.
pub fn differences(changes: Vec<Change>) -> Vec<Difference> {
    let keyed = changes.into_iter().map(|Change { place: (_, subject), gpu, expected, found, is_split }| {
        (Difference { gpus: Vec::new(), subject, expected, found, is_split }, gpu)
    });
    grouped(keyed)
        .into_iter()
        .map(|(one, gpus)| Difference { gpus: gpus.into_iter().flatten().collect(), ..one })
        .collect()
}

/// On one host, what identifies a card counts too, since a change there is a swapped card.
/// With `named` keys, only they and the presence of each GPU are compared.
pub fn changes(expected: &Profile, found: &Profile, is_one_host: bool, named: &[KeyInfo]) -> Vec<Change> {
    let mut places: Vec<ComparedItem> = Vec::new();
    for subject in expected.host.keys().chain(found.host.keys()).collect::<BTreeSet<_>>() {
        if named.is_empty() && expected.host.get(subject) != found.host.get(subject) {
            places.push((None, subject.clone()));
        }
    }

    // With a card gone, every index and list of peers after it shifts.
    let has_same_slots = expected.devices.keys().eq(found.devices.keys());
    let is_compared = |key: &KeyInfo| match key.nature() {
        Nature::Static => true,
        Nature::Identifying => is_one_host && (has_same_slots || [&*keys::UUID, &keys::SERIAL].contains(&key)),
        Nature::Volatile => false,
    };
    for &slot @ (card, subindex) in expected.devices.keys().chain(found.devices.keys()).collect::<BTreeSet<_>>() {
        let is_card_gone = || expected.devices.contains_key(&(card, None)) != found.devices.contains_key(&(card, None));
        match (expected.devices.get(&slot), found.devices.get(&slot)) {
            (Some(ours), Some(theirs)) if !named.is_empty() => {
                let differing = named.iter().filter(|key| ours.facts.value(key) != theirs.facts.value(key));
                places.extend(differing.map(|key| (Some(slot), Subject::Key(key.clone()))));
            }
            (Some(ours), Some(theirs)) => {
                let keys = differing_keys(ours.facts, theirs.facts, is_compared);
                places.extend(keys.into_iter().map(|key| (Some(slot), Subject::Key(key.clone()))));
                let limits = differing_limits(ours.facts, theirs.facts);
                places.extend(limits.into_iter().map(|key| (Some(slot), Subject::Limit(key.clone()))));
            }
            // A subdevice of a missing card is no news.
            _ if subindex.is_some() && is_card_gone() => {}
            _ => places.push((Some(slot), Subject::Card)),
        }
    }
    places.into_iter().map(|place| Change::at(place, expected, found)).collect()
}

/// Where CUDA describes one GPU and HIP the other.
fn differing_limits(ours: &Facts, theirs: &Facts) -> Vec<&'static KeyInfo> {
    let is_pair = |nvidia: &Facts, amd: &Facts| nvidia.has(&cuda::INDEX) && amd.has(&hip::INDEX);
    if !is_pair(ours, theirs) && !is_pair(theirs, ours) {
        return Vec::new();
    }
    let differs =
        |key: &&KeyInfo| limit(ours, key).zip(limit(theirs, key)).is_some_and(|(ours, theirs)| ours != theirs);
    cuda::SPEC.keys().filter(differs).collect()
}

/// A vendor key counts only where both sides know it, and no differing common key already tells of it.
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
    // The usual device has the keys of a whole fleet, so only its common ones are walked.
    let lost = keys::COMMON
        .iter()
        .filter(|&key| counts_if_unknown(key) && is_compared(key) && ours.has(key) && !theirs.has(key));
    let mut keys: BTreeSet<&KeyInfo> = changed.map(|(key, _)| key).chain(lost).collect();
    // Every survey gives such a key a value or a reason, so a side that has neither is from an older gpuq.
    keys.retain(|key| key.row.split.is_none() || (ours.fact(key).is_some() && theirs.fact(key).is_some()));
    // A warning comes and goes with the heat, and a card's health is unknown while it sleeps. A fault stays.
    let healths = [ours, theirs].map(|facts| facts.get(keys::HEALTH));
    if healths.contains(&None) || !healths.contains(&Some(Health::Fault)) {
        keys.remove(keys::HEALTH.info());
    }

    let told: BTreeSet<&KeyInfo> = keys
        .iter()
        .filter(|key| key.is_common())
        .flat_map(|key| catalogue::inputs_of(key))
        .filter(|input| !input.is_common())
        .collect();
    // What a runtime would have told of a card that it does not open is no further news.
    if keys.contains(keys::USABLE.info()) {
        let is_the_news = |key| [keys::USABLE.info(), keys::HIDDEN_BY.info()].contains(&key);
        keys.retain(|&key| is_the_news(key) || (ours.has(key) && theirs.has(key)));
    }
    // The other derived keys, such as SYCL's, only repeat their sources.
    let is_a_repeat = |key: &KeyInfo| !key.is_common() && !key.is_unrecognized() && key.backend().is_none();
    keys.retain(|key| !told.contains(key) && !is_a_repeat(key));
    keys
}
