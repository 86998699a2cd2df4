//! Every key and rule, gathered from the sources and the vendors. Every format, the plan and `diff` go by it.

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
    let of_backends = backend::ALL.iter().flat_map(|spec| spec.tables.iter().copied());
    let of_vendors = vendor_spec::all().map(|vendor| vendor.keys);
    let mut tables: Vec<&[KeyInfo]> = of_backends.chain(of_vendors).chain([keys::COMMON]).collect();
    tables.sort_by_key(|table| table.first());
    tables.into_iter().flatten().collect()
});

static BY_NAME: LazyLock<HashMap<&str, &KeyInfo>> = LazyLock::new(|| all().map(|key| (key.name(), key)).collect());

/// Each derived key's rules, in the order that they are tried.
static RULES: LazyLock<BTreeMap<&KeyInfo, Vec<&dyn Rule>>> = LazyLock::new(|| {
    let of_backends = backend::ALL.iter().flat_map(|spec| spec.rules.iter().copied());
    let mut rules: BTreeMap<_, Vec<&dyn Rule>> = BTreeMap::new();
    let of_vendors = vendor_spec::all().flat_map(|vendor| vendor.rules.concat());
    for rule in of_backends.chain(of_vendors).chain(vendor_spec::SHARED_MEMORY_RULES.iter().copied()) {
        rules.entry(rule.output()).or_default().push(rule);
    }
    for rules in rules.values_mut() {
        let rank = |rule: &dyn Rule| rule.inputs()[0].backend().map(backend::rank);
        rules.sort_by_cached_key(|&rule| (rule.is_last_resort(), rank(rule), !rule.overrules()));
    }
    rules
});

/// Every key that this gpuq knows, in the order of a report.
pub fn all() -> impl Iterator<Item = &'static KeyInfo> + Clone {
    KEYS.iter().copied()
}

/// The key of exactly this name.
pub fn find(name: &str) -> Option<&'static KeyInfo> {
    BY_NAME.get(name).copied()
}

/// Facts by their keys' names. A name that this gpuq does not know is kept as a later one's.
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

/// The keys behind a derived key, in the order that they are tried. Any other key has none.
pub fn inputs_of(key: &KeyInfo) -> Vec<&'static KeyInfo> {
    let mut inputs = Vec::new();
    for input in rules_of(key).iter().flat_map(|rule| rule.inputs()).chain(inputs_in_join(key)) {
        if !inputs.contains(&input) {
            inputs.push(input);
        }
    }
    inputs
}

/// The key that each of its rules starts from, in the order that they are tried.
pub fn first_inputs_of(key: &KeyInfo) -> impl Iterator<Item = &'static KeyInfo> {
    rules_of(key).iter().map(|rule| rule.inputs()[0]).chain(inputs_in_join(key))
}

/// The inputs of the keys that no rule gives, since the join makes them from a whole card.
fn inputs_in_join(key: &KeyInfo) -> Vec<&'static KeyInfo> {
    if [keys::HEALTH.info(), keys::HEALTH_REASON.info(), keys::HEALTH_CHECKED.info()].contains(&key) {
        vendor_spec::all().flat_map(|vendor| vendor.health.keys()).collect()
    } else if key == keys::NIC_NEAREST.info() {
        vec![backend::kernel::BRIDGES.info(), keys::NUMA_NODE.info(), keys::PCI_ADDRESS.info()]
    } else {
        architectures::KEYS.iter().find(|(own, _)| *own == key).map_or(Vec::new(), |(_, inputs)| inputs.to_vec())
    }
}

/// Gives a device of an older snapshot each common key that it lacks and that follows from what was saved.
pub fn derive_absent_keys(device: &mut DeviceReport, host: &Host) {
    // A split GPU has the vendor keys of one subdevice, which do not give the whole GPU's share of anything.
    let holds_for_the_whole =
        |key: &KeyInfo| device.subdevices.is_empty() || matches!(key.row.split, Some(Split::Shared | Split::Inherited));
    let absent = keys::COMMON.iter().filter(|key| key.row.split.is_some() && device.facts.fact(key).is_none());
    let absent: Vec<_> = absent.collect();
    let mut with_table = Facts::default();
    if architectures::KEYS.iter().any(|(key, _)| absent.contains(key)) {
        with_table = device.facts.clone();
        architectures::describe(&mut with_table);
    }
    let derive = |key: &'static KeyInfo| {
        let by_rule = || first_answer(key, &device.facts, host).filter(|_| holds_for_the_whole(key))?.ok();
        Some((key, with_table.value(key).cloned().or_else(by_rule)?))
    };
    for (key, value) in absent.into_iter().filter_map(derive).collect::<Vec<_>>() {
        device.facts.insert_derived(key, value);
    }
}

/// The first rule's value, else the first one's reason. `None` when no rule has anything to say.
fn first_answer(key: &KeyInfo, facts: &Facts, host: &Host) -> Option<Fact> {
    let mut first_reason = None;
    for rule in rules_of(key).iter().filter(|rule| !rule.is_last_resort()) {
        let Some(fact) = rule.apply(facts, host) else { continue };
        if fact.is_ok() || rule.overrules() {
            return Some(fact);
        }
        first_reason.get_or_insert(fact);
    }
    first_reason
}

/// Every key that follows from these facts.
pub fn derive_all(facts: &Facts, host: &Host) -> Vec<(&'static KeyInfo, Fact)> {
    RULES.keys().filter_map(|&key| Some((key, first_answer(key, facts, host)?))).collect()
}

pub fn derive<T: KeyType>(key: Key<T>, facts: &Facts, host: &Host) -> Option<T> {
    T::from_value(&first_answer(&key, facts, host)?.ok()?)
}

pub fn last_resort<T: KeyType>(key: Key<T>, facts: &Facts, host: &Host) -> Option<T> {
    let mut rules = rules_of(&key).iter().filter(|rule| rule.is_last_resort());
    rules.find_map(|rule| T::from_value(&rule.apply(facts, host)?.ok()?))
}

impl KeyInfo {
    /// Where its value comes from, in the order that they are tried: other keys, a call or a file.
    pub(crate) fn sources(&self) -> Vec<&'static str> {
        inputs_of(self).into_iter().map(KeyInfo::name).chain(self.origin()).collect()
    }
}

impl DeviceReport {
    /// Those of the backends' own keys that say just what this common key does, so that one line can stand for them
    /// all.
    pub(crate) fn restatements(&self, key: &KeyInfo) -> Vec<&'static KeyInfo> {
        let restated = rules_of(key).iter().filter_map(|rule| rule.restatement(&self.facts));
        restated.filter(|(_, value)| self.facts.value(key) == Some(value)).map(|(input, _)| input).collect()
    }
}
