//! The storage for a device's facts, sorted by key. A fact is a key's value, or the reason why the value is missing.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::backend::Backend;
use super::key::{Key, KeyInfo};
use super::key_type::KeyType;
use super::missing::{Missing, Reading};
use super::value::Value;

/// An untyped value, or the reason why the value is missing.
pub type Fact = Reading<Value>;

pub type Entry = (&'static KeyInfo, Fact);

#[derive(Clone, Debug, Default)]
pub struct Facts {
    known: BTreeMap<&'static KeyInfo, Fact>,
    /// The facts of a similar GPU with the same keys, sorted by key. If this is set, `known` holds only the facts in
    /// which this GPU differs from that one. Without this sharing, the snapshots of a large cluster would not fit in
    /// memory.
    shared: Option<Arc<[Entry]>>,
    /// The facts whose keys only a newer gpuq recognizes. These keys are owned, because no static table declares them.
    unrecognized: BTreeMap<KeyInfo, Fact>,
    /// The keys that the survey requested, or `None` if it requested all keys. In JSON, this list is saved once for the
    /// whole snapshot (see `Scope`), and not for each device.
    pub asked: Option<Arc<[&'static KeyInfo]>>,
    /// The keys that an older snapshot lacked, and whose values were computed while loading it. They are omitted if the
    /// snapshot is saved again.
    derived: Vec<&'static KeyInfo>,
}

impl PartialEq for Facts {
    fn eq(&self, other: &Facts) -> bool {
        self.iter().eq(other.iter()) && self.asked == other.asked
    }
}

impl Facts {
    pub fn get<T: KeyType>(&self, key: Key<T>) -> Option<T> {
        T::from_value(self.value(&key)?)
    }

    /// Returns the value of a text key without copying it.
    pub fn text(&self, key: Key<String>) -> Option<&str> {
        self.value(&key)?.as_str()
    }

    /// Returns the items of a list key, or an empty vector if the value is missing.
    pub fn items<T: KeyType>(&self, key: Key<Vec<T>>) -> Vec<T> {
        self.value(&key).map_or(&[][..], Value::items).iter().filter_map(T::from_value).collect()
    }

    /// Returns the key's typed value, or the reason why it is missing. Returns `None` if the device does not have the
    /// key.
    pub fn reading<T: KeyType>(&self, key: Key<T>) -> Option<Reading<T>> {
        let typed = |value: &Value| {
            let malformed = || Missing::other(format!("the snapshot has the invalid value {value} for {}", key.name()));
            T::from_value(value).ok_or_else(malformed)
        };
        Some(self.fact(&key)?.as_ref().map_err(Clone::clone).and_then(typed))
    }

    pub fn has(&self, key: &KeyInfo) -> bool {
        self.value(key).is_some()
    }

    pub fn fact(&self, key: &KeyInfo) -> Option<&Fact> {
        if key.is_unrecognized() {
            return self.unrecognized.get(key);
        }
        self.known.get(key).or_else(|| {
            let shared = self.shared.as_deref()?;
            Some(&shared[shared.binary_search_by(|(own, _)| (*own).cmp(key)).ok()?].1)
        })
    }

    pub fn value(&self, key: &KeyInfo) -> Option<&Value> {
        self.fact(key)?.as_ref().ok()
    }

    pub fn has_any_from(&self, backend: Backend) -> bool {
        self.known().any(|(key, _)| key.backend() == Some(backend))
    }

    pub fn set<T: KeyType>(&mut self, key: Key<T>, value: T) {
        self.put(key, Ok(value));
    }

    pub fn put<T: KeyType>(&mut self, key: Key<T>, reading: Reading<T>) {
        self.insert(key.info(), reading.map(T::into_value));
    }

    /// Inserts an untyped fact. This is for code that handles all keys in the same way.
    pub fn insert(&mut self, key: &'static KeyInfo, fact: Fact) {
        self.unshare().insert(key, fact);
    }

    /// Inserts a value that was derived while reading an older snapshot. The value is omitted when the snapshot is
    /// saved.
    pub fn insert_derived(&mut self, key: &'static KeyInfo, value: Value) {
        self.insert(key, Ok(value));
        self.derived.push(key);
    }

    pub fn is_derived(&self, key: &KeyInfo) -> bool {
        self.derived.contains(&key)
    }

    /// Inserts the fact, unless the key already has a value or a reason why its value is missing.
    pub fn fill(&mut self, key: &'static KeyInfo, fact: impl FnOnce() -> Fact) {
        self.unshare().entry(key).or_insert_with(fact);
    }

    pub fn extend(&mut self, other: &Facts) {
        self.unshare().extend(other.known().map(|(key, fact)| (key, fact.clone())));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&KeyInfo, &Fact)> {
        self.known().map(|(key, fact)| (key as &KeyInfo, fact)).chain(&self.unrecognized)
    }

    /// Returns the facts whose keys this version of gpuq recognizes, in key order.
    pub fn known(&self) -> impl Iterator<Item = (&'static KeyInfo, &Fact)> {
        let mut own = self.known.iter().map(|(key, fact)| (*key, fact)).peekable();
        let mut shared = self.shared.as_deref().unwrap_or_default().iter();
        std::iter::from_fn(move || match shared.next() {
            Some((key, fact)) => own.next_if(|(own, _)| std::ptr::eq(*own, *key)).or(Some((*key, fact))),
            None => own.next(),
        })
    }

    /// Copies any shared facts into this device's own map and returns the map, so that a change affects only this
    /// device.
    fn unshare(&mut self) -> &mut BTreeMap<&'static KeyInfo, Fact> {
        for (key, fact) in self.shared.take().as_deref().unwrap_or_default() {
            self.known.entry(key).or_insert_with(|| fact.clone());
        }
        &mut self.known
    }

    pub fn unrecognized_keys(&self) -> impl Iterator<Item = &KeyInfo> {
        self.unrecognized.keys()
    }

    pub fn values(&self) -> impl Iterator<Item = (&KeyInfo, &Value)> {
        self.iter().filter_map(|(key, fact)| Some((key, fact.as_ref().ok()?)))
    }

    pub fn new(known: Vec<Entry>, unrecognized: Vec<(KeyInfo, Fact)>) -> Facts {
        Facts {
            known: known.into_iter().collect(),
            unrecognized: unrecognized.into_iter().collect(),
            ..Facts::default()
        }
    }

    /// Reduces memory use by storing only the differences from one of `baselines`, which are the facts of GPUs that
    /// were loaded earlier. A baseline is used if it has the same keys and at most a quarter of its values differ. If
    /// there is no such baseline, these facts are added as a new one.
    pub fn shared_with(mut self, baselines: &mut Vec<Weak<[Entry]>>) -> Facts {
        const MAX_BASELINES: usize = 32;
        let known = std::mem::take(self.unshare());
        let is_similar = |baseline: &Arc<[Entry]>| {
            let pairs = || baseline.iter().zip(&known);
            baseline.len() == known.len()
                && pairs().all(|((theirs, _), (ours, _))| std::ptr::eq(*theirs, *ours))
                && pairs().filter(|((_, theirs), (_, ours))| theirs != *ours).count() <= known.len() / 4
        };
        let Some(baseline) = baselines.iter().filter_map(Weak::upgrade).find(is_similar) else {
            let baseline: Arc<[Entry]> = known.into_iter().collect();
            baselines.insert(0, Arc::downgrade(&baseline));
            baselines.truncate(MAX_BASELINES);
            return Facts { shared: Some(baseline), ..self };
        };
        let differing = known.into_iter().zip(baseline.iter()).filter(|((_, ours), (_, theirs))| ours != theirs);
        Facts { known: differing.map(|(ours, _)| ours).collect(), shared: Some(baseline.clone()), ..self }
    }
}
