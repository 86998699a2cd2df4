//! A device's facts, in the order of their keys.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::backend::Backend;
use super::key::{Key, KeyInfo};
use super::key_type::KeyType;
use super::missing::{Missing, Reading};
use super::value::Value;

/// A value of any type, or the reason for its absence.
pub type Fact = Reading<Value>;

pub type Entry = (&'static KeyInfo, Fact);

#[derive(Clone, Debug, Default)]
pub struct Facts {
    known: BTreeMap<&'static KeyInfo, Fact>,
    /// The facts of a like card with the same keys, in their order. `known` then has only what differs from those.
    /// The cards of a large fleet would not fit in memory otherwise.
    shared: Option<Arc<[Entry]>>,
    /// The keys of a later gpuq, which belong to the snapshot that has them.
    unrecognized: BTreeMap<KeyInfo, Fact>,
    /// The keys that the survey asked for, unless it asked for all. A snapshot saves them once, in its scope.
    pub asked: Option<Arc<[&'static KeyInfo]>>,
    /// The keys that were derived when an older snapshot was read. These are not saved.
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

    /// As `get`, without a copy.
    pub fn text(&self, key: Key<String>) -> Option<&str> {
        self.value(&key)?.as_str()
    }

    /// The items of a list; none when it is unknown.
    pub fn items<T: KeyType>(&self, key: Key<Vec<T>>) -> Vec<T> {
        self.value(&key).map_or(&[][..], Value::items).iter().filter_map(T::from_value).collect()
    }

    /// As `get`, with the reason for an absence. `None` is for a key that the device does not have.
    pub fn reading<T: KeyType>(&self, key: Key<T>) -> Option<Reading<T>> {
        let typed = |value: &Value| {
            let malformed = || Missing::other(format!("the snapshot has {value} for {}, which cannot be", key.name()));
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

    /// For code that treats every key alike.
    pub fn insert(&mut self, key: &'static KeyInfo, fact: Fact) {
        self.own().insert(key, fact);
    }

    /// Inserts a value that the snapshot did not have, and that is not to be saved with it.
    pub fn insert_derived(&mut self, key: &'static KeyInfo, value: Value) {
        self.insert(key, Ok(value));
        self.derived.push(key);
    }

    pub fn is_derived(&self, key: &KeyInfo) -> bool {
        self.derived.contains(&key)
    }

    /// Inserts the fact unless the key already has a value or a reason.
    pub fn fill(&mut self, key: &'static KeyInfo, fact: impl FnOnce() -> Fact) {
        self.own().entry(key).or_insert_with(fact);
    }

    pub fn extend(&mut self, other: &Facts) {
        self.own().extend(other.known().map(|(key, fact)| (key, fact.clone())));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&KeyInfo, &Fact)> {
        self.known().map(|(key, fact)| (key as &KeyInfo, fact)).chain(&self.unrecognized)
    }

    /// Without the keys of a later gpuq, which no probe reports.
    pub fn known(&self) -> impl Iterator<Item = (&'static KeyInfo, &Fact)> {
        let mut own = self.known.iter().map(|(key, fact)| (*key, fact)).peekable();
        let mut shared = self.shared.as_deref().unwrap_or_default().iter();
        std::iter::from_fn(move || match shared.next() {
            Some((key, fact)) => own.next_if(|(own, _)| std::ptr::eq(*own, *key)).or(Some((*key, fact))),
            None => own.next(),
        })
    }

    /// A change is to this device alone.
    fn own(&mut self) -> &mut BTreeMap<&'static KeyInfo, Fact> {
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

    /// The same facts in less memory, if one of `models` is of a like card. Otherwise this becomes such a model.
    pub fn shared_with(mut self, models: &mut Vec<Weak<[Entry]>>) -> Facts {
        const MAX_MODELS: usize = 32;
        let known = std::mem::take(self.own());
        let is_like = |model: &Arc<[Entry]>| {
            let pairs = || model.iter().zip(&known);
            model.len() == known.len()
                && pairs().all(|((theirs, _), (ours, _))| std::ptr::eq(*theirs, *ours))
                && pairs().filter(|((_, theirs), (_, ours))| theirs != *ours).count() <= known.len() / 4
        };
        let Some(model) = models.iter().filter_map(Weak::upgrade).find(is_like) else {
            let model: Arc<[Entry]> = known.into_iter().collect();
            models.insert(0, Arc::downgrade(&model));
            models.truncate(MAX_MODELS);
            return Facts { shared: Some(model), ..self };
        };
        let differing = known.into_iter().zip(model.iter()).filter(|((_, ours), (_, theirs))| ours != theirs);
        Facts { known: differing.map(|(ours, _)| ours).collect(), shared: Some(model.clone()), ..self }
    }
}
