//! The catalog of all keys, and of the rules that derive one key from others, such as `memory.total` from a CUDA or
//! NVML key. The backends and the vendor modules declare the keys and rules. The output formats, survey planning and
//! `diff` look them up here.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use foldhash::HashMap;

use crate::backend;
use crate::model::rule::Rule;
use crate::model::{DeviceReport, Fact, Facts, Host, Key, KeyInfo, KeyType, Split, keys};
use crate::vendor_spec::{self, architectures};

static KEYS: LazyLock<Vec<&KeyInfo>> = LazyLock::new(|| {
    let from_backends = backend::ALL.iter().flat_map(|spec| spec.tables.iter().copied());
    let from_vendors = vendor_spec::all().map(|vendor| vendor.keys);
    let mut tables: Vec<&[KeyInfo]> =
        from_backends.chain(from_vendors).chain([keys::COMMON, crate::model::test_keys::KEYS]).collect();
    tables.sort_by_key(|table| table.first());
    tables.into_iter().flatten().collect()
});

static BY_NAME: LazyLock<HashMap<&str, &KeyInfo>> = LazyLock::new(|| all().map(|key| (key.name(), key)).collect());

/// The rules for each derived key, in the order in which they are tried: the rules of the cheapest backend first, and
/// the rules for which [`Rule::is_fallback`] is true last, whatever their backend.
static RULES: LazyLock<BTreeMap<&KeyInfo, Vec<&dyn Rule>>> = LazyLock::new(|| {
    let from_backends = backend::ALL.iter().flat_map(|spec| spec.rules.iter().copied());
    let mut rules: BTreeMap<_, Vec<&dyn Rule>> = BTreeMap::new();
    let from_vendors = vendor_spec::all().flat_map(|vendor| vendor.rules.concat());
    for rule in from_backends.chain(from_vendors).chain(vendor_spec::SHARED_MEMORY_RULES.iter().copied()) {
        rules.entry(rule.output()).or_default().push(rule);
    }
    for rules in rules.values_mut() {
        let rank = |rule: &dyn Rule| rule.inputs()[0].backend().map(backend::rank);
        rules.sort_by_cached_key(|&rule| (rule.is_fallback(), rank(rule), !rule.overrules()));
    }
    rules
});

/// Returns an iterator over all keys that this version of gpuq recognizes, in report order.
pub fn all() -> impl Iterator<Item = &'static KeyInfo> + Clone {
    KEYS.iter().copied()
}

/// Returns the key with exactly this name, if there is one.
pub fn find(name: &str) -> Option<&'static KeyInfo> {
    BY_NAME.get(name).copied()
}

/// Builds a device's [`Facts`] from pairs of a key name and a value. A name that is not in the catalog is kept with its
/// value, on the assumption that a newer gpuq wrote it.
#[derive(Default)]
pub struct NamedFacts {
    known: Vec<(&'static KeyInfo, Fact)>,
    unrecognized: Vec<(KeyInfo, Fact)>,
}

impl NamedFacts {
    pub fn push(&mut self, name: &str, fact: Fact) {
        match find(name) {
            Some(key) => self.known.push((key, fact)),
            None => self.unrecognized.push((KeyInfo::unrecognized(name), fact)),
        }
    }

    pub fn into_facts(self) -> Facts {
        Facts::new(self.known, self.unrecognized)
    }
}

fn rules_of(key: &KeyInfo) -> &'static [&'static dyn Rule] {
    RULES.get(key).map_or(&[], Vec::as_slice)
}

/// Returns all keys from which `key` is derived: the inputs of each of its rules, in rule order, and then those from
/// `inputs_in_join`. The list is empty for a key that is not derived.
pub fn inputs_of(key: &KeyInfo) -> Vec<&'static KeyInfo> {
    let mut inputs = Vec::new();
    for input in rules_of(key).iter().flat_map(|rule| rule.inputs()).chain(inputs_in_join(key)) {
        if !inputs.contains(&input) {
            inputs.push(input);
        }
    }
    inputs
}

/// Returns the first input of each rule that derives `key`, in the order in which the rules are tried. For a key such
/// as `health`, which is computed by code other than a rule, the keys which that code reads come last.
pub fn first_inputs_of(key: &KeyInfo) -> impl Iterator<Item = &'static KeyInfo> {
    rules_of(key).iter().map(|rule| rule.inputs()[0]).chain(inputs_in_join(key))
}

/// Returns the keys that are needed to compute `key`, if it is computed without a rule while the backends' results are
/// merged (in `survey::join`). Examples are `health` and `nic.nearest`. Returns an empty list for any other key.
fn inputs_in_join(key: &KeyInfo) -> Vec<&'static KeyInfo> {
    if [keys::HEALTH.info(), keys::HEALTH_REASON.info(), keys::HEALTH_CHECKED.info()].contains(&key) {
        vendor_spec::all().flat_map(|vendor| vendor.health.keys()).collect()
    } else if key == keys::NIC_NEAREST.info() {
        vec![backend::kernel::BRIDGES.info(), keys::NUMA_NODE.info(), keys::PCI_ADDRESS.info()]
    } else {
        architectures::KEYS.iter().find(|(own, _)| *own == key).map_or(Vec::new(), |(_, inputs)| inputs.to_vec())
    }
}

/// Adds the vendor-independent keys that a device lacks because an older gpuq saved the snapshot. A key is added only
/// if its value can be derived from the values that were saved.
pub fn derive_absent_keys(device: &mut DeviceReport, host: &Host) {
    // On a GPU with subdevices, a backend's key can describe just one subdevice. Such a key can give a value that is
    // the same for the whole GPU, such as `arch`, but not a total, such as `memory.total`.
    let is_valid_for_whole_gpu =
        |key: &KeyInfo| device.subdevices.is_empty() || matches!(key.row.split, Some(Split::Shared | Split::Inherited));
    let absent = keys::COMMON.iter().filter(|key| key.row.split.is_some() && device.facts.fact(key).is_none());
    let absent: Vec<_> = absent.collect();
    let mut with_architecture = Facts::default();
    if architectures::KEYS.iter().any(|(key, _)| absent.contains(key)) {
        with_architecture = device.facts.clone();
        architectures::describe(&mut with_architecture);
    }
    let derive = |key: &'static KeyInfo| {
        let by_rule = || apply_rules(key, &device.facts, host).filter(|_| is_valid_for_whole_gpu(key))?.ok();
        Some((key, with_architecture.value(key).cloned().or_else(by_rule)?))
    };
    for (key, value) in absent.into_iter().filter_map(derive).collect::<Vec<_>>() {
        device.facts.insert_derived(key, value);
    }
}

/// Tries the key's rules in order, except those for which [`Rule::is_fallback`] is true, and returns the first value.
/// If no rule gives a value, returns the first reason for the missing value, or `None` if no rule applies.
///
/// If a rule that is marked `overrules` gives a reason, that reason is returned and the later rules are not tried.
fn apply_rules(key: &KeyInfo, facts: &Facts, host: &Host) -> Option<Fact> {
    let mut first_reason = None;
    for rule in rules_of(key).iter().filter(|rule| !rule.is_fallback()) {
        let Some(fact) = rule.apply(facts, host) else { continue };
        if fact.is_ok() || rule.overrules() {
            return Some(fact);
        }
        first_reason.get_or_insert(fact);
    }
    first_reason
}

/// Returns each key that some rule can derive from `facts`, with its value or the reason why the value is missing.
pub fn derive_all(facts: &Facts, host: &Host) -> Vec<(&'static KeyInfo, Fact)> {
    RULES.keys().filter_map(|&key| Some((key, apply_rules(key, facts, host)?))).collect()
}

pub fn derive<T: KeyType>(key: Key<T>, facts: &Facts, host: &Host) -> Option<T> {
    T::from_value(&apply_rules(&key, facts, host)?.ok()?)
}

pub fn fallback_rule<T: KeyType>(key: Key<T>, facts: &Facts, host: &Host) -> Option<T> {
    let mut rules = rules_of(&key).iter().filter(|rule| rule.is_fallback());
    rules.find_map(|rule| T::from_value(&rule.apply(facts, host)?.ok()?))
}

impl KeyInfo {
    /// Returns the names of everything that the key's value can come from: the input keys of each rule, in rule order,
    /// and then the API call or file, if there is one.
    pub(crate) fn sources(&self) -> Vec<&'static str> {
        inputs_of(self).into_iter().map(KeyInfo::name).chain(self.origin()).collect()
    }
}

impl DeviceReport {
    /// Returns the backends' own keys that have the same meaning and value as the vendor-independent `key`, such as
    /// `cuda.warpSize` for `compute.subgroup_sizes`. A report shows all of these keys on one line.
    pub(crate) fn restatements(&self, key: &KeyInfo) -> Vec<&'static KeyInfo> {
        let restated = rules_of(key).iter().filter_map(|rule| rule.restatement(&self.facts));
        restated.filter(|(_, value)| self.facts.value(key) == Some(value)).map(|(input, _)| input).collect()
    }
}
