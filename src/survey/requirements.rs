//! What a survey is to find out, and which keys that takes.

use std::collections::BTreeMap;

use crate::backend::spec::BackendSpec;
use crate::model::{Backend, KeyInfo, Role, Scope, Vendor, keys};
use crate::{catalogue, diagnosis};

/// The most that a survey may do to read a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    /// Use only the kernel and the libraries that report health, and wake no sleeping GPU.
    Passive,
    /// Start any runtime that may report the key.
    #[default]
    Any,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Requirements {
    /// Whether it needs the whole snapshot, beside its keys.
    pub everything: bool,
    /// Naming a key can load a fallback, or start an active probe.
    pub keys: BTreeMap<&'static KeyInfo, Cost>,
    /// The cost limit for listing the GPUs, and for the keys that [`Survey::and`](super::Survey::and) adds.
    pub cost: Cost,
    /// The backends that were named. With none, the plan chooses.
    pub backends: Vec<Backend>,
    /// Only these vendors' cards matter. With none, all do.
    pub vendors: Vec<Vendor>,
    pub active: bool,
    pub subdevices: bool,
    /// Whether GPUs will be picked. Among several GPUs, that needs Vulkan's numbering too.
    pub picks: bool,
}

impl Requirements {
    /// Adds the keys, and the common keys that they are derived from. A key that is added twice keeps the lower limit.
    pub fn add(&mut self, keys: &[&KeyInfo], cost: Cost) {
        for key in keys.iter().filter_map(|key| catalogue::find(key.name())) {
            for key in catalogue::inputs_of(key).into_iter().filter(|input| input.is_common()).chain([key]) {
                self.keys.entry(key).and_modify(|limit| *limit = cost.min(*limit)).or_insert(cost);
            }
        }
    }

    /// Returns the keys that were requested by name.
    pub fn named(&self) -> impl Iterator<Item = &'static KeyInfo> {
        self.keys.keys().copied()
    }

    pub fn asks(&self, key: &KeyInfo) -> bool {
        self.everything || self.keys.contains_key(key)
    }

    /// Returns what a snapshot records of the question.
    pub fn scope(&self) -> Scope {
        let names = || self.named().map(|key| key.name().into()).collect();
        let backends = self.backends.iter().map(|backend| backend.name().into()).collect();
        Scope { keys: (!self.everything).then(names), backends, active: self.active, ..Scope::default() }
    }

    pub fn concerns(&self, vendor: Vendor) -> bool {
        self.vendors.is_empty() || self.vendors.contains(&vendor)
    }

    /// The asked keys with those behind them. `None` is every key.
    pub fn needed_keys(&self) -> Option<Vec<&'static KeyInfo>> {
        // A crash in any call can be a reason.
        if self.asks(&keys::REASON) {
            return None;
        }
        let mut needed: Vec<_> = self.named().flat_map(catalogue::inputs_of).chain(self.named()).collect();
        // An answer that says which GPUs the runtimes open can say why they do not open the others.
        if self.named().any(|key| key.row.needs_runtimes) {
            needed.extend(diagnosis::keys_of_causes());
        } else if self.cost == Cost::Passive {
            // The inventory alone can say why a card is out of reach.
            let is_of_inventory = |key: &&KeyInfo| key.backend().is_some_and(|own| own.role() == Role::Inventory);
            needed.extend(diagnosis::keys_of_causes().into_iter().filter(is_of_inventory));
        }
        Some(needed)
    }

    /// Returns the keys for which a slow runtime may be started.
    pub fn unlimited_keys(&self) -> impl Iterator<Item = &'static KeyInfo> {
        self.named().filter(|key| self.keys[key] == Cost::Any)
    }

    /// Only a key that is named is worth the wait between two samples.
    pub fn needs_samples(&self) -> bool {
        let mut with_inputs = self.named().flat_map(|key| catalogue::inputs_of(key).into_iter().chain([key]));
        with_inputs.any(|key| key.row.is_sampled)
    }

    /// Whether it needs any of the source's keys that take a context or run work.
    pub fn is_active_for(&self, spec: &BackendSpec) -> bool {
        let gives_peers = |key: &KeyInfo| spec.peers.is_some_and(|peers| peers.info() == key);
        let is_named = |key: &KeyInfo| {
            self.keys.contains_key(key) || (gives_peers(key) && self.keys.contains_key(keys::PEERS.info()))
        };
        // A context that is refused makes a GPU unusable.
        let is_needed = |key: &KeyInfo| {
            let needs_causes = self.named().any(|key| key.row.needs_runtimes);
            self.everything || (needs_causes && diagnosis::keys_of_causes().contains(&key))
        };
        spec.keys().any(|key| key.is_active() && (is_named(key) || (self.active && is_needed(key))))
    }
}
