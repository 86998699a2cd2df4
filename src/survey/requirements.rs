//! What a survey is to find out, and which keys that takes.

use std::collections::BTreeSet;

use crate::backend::spec::BackendSpec;
use crate::model::{Backend, KeyInfo, Role, Scope, Vendor, keys};
use crate::{catalogue, diagnosis};

#[derive(Clone, Debug, Default)]
pub struct Requirements {
    /// Whether it needs the whole snapshot, beside its keys.
    pub everything: bool,
    /// Naming a key can load a fallback, or start an active probe.
    pub keys: Vec<&'static KeyInfo>,
    /// Those of the keys for whose sake no sleeping card is woken, and no runtime started that can be done without.
    pub glanced: Vec<&'static KeyInfo>,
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
    pub fn asks(&self, key: &KeyInfo) -> bool {
        self.everything || self.keys.contains(&key)
    }

    /// Returns what a snapshot records of the question.
    pub fn scope(&self) -> Scope {
        let names = || BTreeSet::from_iter(&self.keys).into_iter().map(|key| key.name().into()).collect();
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
        let mut needed: Vec<_> = self.keys.iter().flat_map(|&key| catalogue::inputs_of(key)).collect();
        needed.extend(&self.keys);
        // An answer that says which GPUs the runtimes open can say why they do not open the others.
        if self.keys.iter().any(|key| key.row.needs_runtimes) {
            needed.extend(diagnosis::keys_of_causes());
        } else if self.is_a_glance() {
            // The inventory alone can say why a card is out of reach.
            let is_of_inventory = |key: &&KeyInfo| key.backend().is_some_and(|own| own.role() == Role::Inventory);
            needed.extend(diagnosis::keys_of_causes().into_iter().filter(is_of_inventory));
        }
        Some(needed)
    }

    pub fn is_a_glance(&self) -> bool {
        !self.glanced.is_empty()
    }

    /// The keys that are worth any backend that could tell them.
    pub fn pressing_keys(&self) -> impl Iterator<Item = &'static KeyInfo> {
        self.keys.iter().copied().filter(|key| !self.glanced.contains(key))
    }

    /// Only a key that is named is worth the wait between two samples.
    pub fn needs_samples(&self) -> bool {
        let mut with_inputs = self.keys.iter().flat_map(|&key| catalogue::inputs_of(key).into_iter().chain([key]));
        with_inputs.any(|key| key.row.is_sampled)
    }

    /// Whether it needs any of the source's keys that take a context or run work.
    pub fn is_active_for(&self, spec: &BackendSpec) -> bool {
        let gives_peers = |key: &KeyInfo| spec.peers.is_some_and(|peers| peers.info() == key);
        let is_named =
            |key: &KeyInfo| self.keys.contains(&key) || (gives_peers(key) && self.keys.contains(&&*keys::PEERS));
        // A context that is refused makes a GPU unusable.
        let is_needed = |key: &KeyInfo| {
            let needs_causes = self.keys.iter().any(|key| key.row.needs_runtimes);
            self.everything || (needs_causes && diagnosis::keys_of_causes().contains(&key))
        };
        spec.keys().any(|key| key.is_active() && (is_named(key) || (self.active && is_needed(key))))
    }
}
