//! [`Requirements`] describes what a survey must find out, and determines which keys the probes must read for that.

use std::collections::BTreeMap;

use crate::backend::kernel;
use crate::backend::spec::BackendSpec;
use crate::model::{Backend, KeyInfo, Role, Scope, Vendor, keys};
use crate::{catalogue, diagnosis};

/// A limit on which libraries a survey may start to read a key.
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
    /// Whether the full snapshot is needed, in addition to `keys`.
    pub everything: bool,
    /// The keys that were requested by name, each with its cost limit. Requesting a key by name can load OpenCL or
    /// Vulkan, or create a context on the GPU, even where a full snapshot would not.
    pub keys: BTreeMap<&'static KeyInfo, Cost>,
    /// The cost limit for listing the GPUs, and for the keys that [`Survey::and`](super::Survey::and) adds.
    pub cost: Cost,
    /// The backends that the user named. If the list is empty, the plan chooses the backends.
    pub backends: Vec<Backend>,
    /// The vendors whose GPUs matter. An empty list means all vendors.
    pub vendors: Vec<Vendor>,
    pub active: bool,
    pub subdevices: bool,
    /// Whether the snapshot is for `pick`, which also needs Vulkan's device indices if there are several GPUs.
    pub picks: bool,
}

impl Requirements {
    /// Adds the keys, and any vendor-independent keys that they are derived from. A key that is added twice keeps the
    /// lower cost limit.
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

    /// Returns the summary of these requirements that is saved in a snapshot.
    pub fn scope(&self) -> Scope {
        let names = || self.named().map(|key| key.name().into()).collect();
        let backends = self.backends.iter().map(|backend| backend.name().into()).collect();
        Scope { keys: (!self.everything).then(names), backends, active: self.active, ..Scope::default() }
    }

    pub fn concerns(&self, vendor: Vendor) -> bool {
        self.vendors.is_empty() || self.vendors.contains(&vendor)
    }

    /// Returns the requested keys and the keys that they are derived from. `None` means that every key is needed.
    pub fn needed_keys(&self) -> Option<Vec<&'static KeyInfo>> {
        // The key `reason` needs every key to be read, because a crash in any call can be why a GPU is unusable.
        if self.asks(&keys::REASON) {
            return None;
        }
        let mut needed: Vec<_> = self.named().flat_map(catalogue::inputs_of).chain(self.named()).collect();
        // A survey that reports which GPUs are usable must also be able to explain why the others are not.
        if self.named().any(|key| key.row.needs_runtimes) {
            needed.extend(diagnosis::keys_of_causes());
        } else if self.cost == Cost::Passive {
            // The kernel's keys are enough to explain why a GPU is inaccessible.
            let is_inventory_key = |key: &&KeyInfo| key.backend().is_some_and(|own| own.role() == Role::Inventory);
            // A stale node explains only the failure of a runtime, which a passive survey does not start.
            let is_needed = |key: &&KeyInfo| is_inventory_key(key) && *key != kernel::STALE_NODES.info();
            needed.extend(diagnosis::keys_of_causes().into_iter().filter(is_needed));
        }
        Some(needed)
    }

    /// Returns the keys for which a slow runtime may be started.
    pub fn unlimited_keys(&self) -> impl Iterator<Item = &'static KeyInfo> {
        self.named().filter(|key| self.keys[key] == Cost::Any)
    }

    /// Whether a key that is measured between two samples is needed. Such a key causes a delay, so it is read only if
    /// it, or a key derived from it, was requested by name.
    pub fn needs_samples(&self) -> bool {
        let mut with_inputs = self.named().flat_map(|key| catalogue::inputs_of(key).into_iter().chain([key]));
        with_inputs.any(|key| key.row.is_sampled)
    }

    /// Whether any of this backend's active keys is needed. An active key needs a context or runs work on the GPU.
    pub fn is_active_for(&self, spec: &BackendSpec) -> bool {
        let gives_peers = |key: &KeyInfo| spec.peers.is_some_and(|peers| peers.info() == key);
        let is_named = |key: &KeyInfo| {
            self.keys.contains_key(key) || (gives_peers(key) && self.keys.contains_key(keys::PEERS.info()))
        };
        // With `--active`, deciding whether a GPU is usable also needs active keys, because a GPU that fails to create
        // a context is unusable.
        let is_needed = |key: &KeyInfo| {
            let needs_causes = self.named().any(|key| key.row.needs_runtimes);
            self.everything || (needs_causes && diagnosis::keys_of_causes().contains(&key))
        };
        spec.keys().any(|key| key.is_active() && (is_named(key) || (self.active && is_needed(key))))
    }
}
