//! Builds a typical host ([`Profile`]) from the most common value of each key, to compare each host of a fleet with.

use std::collections::{BTreeMap, BTreeSet};

use super::profile::{Device, Profile, Slot, Subject};
use crate::catalogue::NamedFacts;
use crate::model::{Facts, KeyInfo, Nature, Value, grouped, most_common};

pub struct Majority {
    host: BTreeMap<Subject, Value>,
    devices: BTreeMap<Slot, MajorityDevice>,
}

struct MajorityDevice {
    label: String,
    description: String,
    facts: Facts,
}

impl Majority {
    /// Finds the most common value of each key that is constant during normal operation, and of each key in `named`
    /// even if it varies, as a temperature does.
    pub fn of(profiles: &[Profile], named: &[KeyInfo]) -> Majority {
        let subjects: BTreeSet<&Subject> = profiles.iter().flat_map(|profile| profile.host.keys()).collect();
        let majority_value = |subject: &Subject| {
            let value = most_common(profiles.iter().map(|profile| profile.host.get(subject)))?.0?;
            Some((subject.clone(), value.clone()))
        };
        let mut by_slot: BTreeMap<Slot, Vec<&Device>> = BTreeMap::new();
        for (&slot, device) in profiles.iter().flat_map(|profile| &profile.devices) {
            by_slot.entry(slot).or_default().push(device);
        }
        by_slot.retain(|_, devices| devices.len() * 2 >= profiles.len());
        Majority {
            host: subjects.into_iter().filter_map(majority_value).collect(),
            devices: by_slot.into_iter().map(|(slot, devices)| (slot, majority_device(&devices, named))).collect(),
        }
    }

    pub fn profile(&self) -> Profile<'_> {
        let devices = self.devices.iter().map(|(&slot, MajorityDevice { label, description, facts })| {
            (slot, Device { label: label.clone(), description: description.clone(), facts })
        });
        Profile { host: self.host.clone(), devices: devices.collect() }
    }
}

fn majority_device(devices: &[&Device], named: &[KeyInfo]) -> MajorityDevice {
    let values = devices.iter().flat_map(|device| device.facts.values());
    let mut facts = NamedFacts::default();
    for (key, values) in grouped(values.filter(|(key, _)| key.nature() == Nature::Static || named.contains(key))) {
        let unknown = devices.len() - values.len();
        let Some((value, votes)) = most_common(values.into_iter()) else { continue };
        // If more devices lack the key than share its most common value, the typical device lacks it too. This rule
        // applies only to vendor-independent and `named` keys, because other keys are compared only where known.
        if votes >= unknown || !(key.is_common() || named.contains(key)) {
            facts.push(key.name(), Ok(value.clone()));
        } else if let Some(reason) = devices.iter().find_map(|device| device.facts.fact(key)?.as_ref().err()) {
            facts.push(key.name(), Err(reason.clone()));
        }
    }
    let most_common_text =
        |text: fn(&Device) -> String| most_common(devices.iter().map(|device| text(device))).unwrap_or_default().0;
    let label = most_common_text(|device| device.label.clone());
    let description = most_common_text(|device| device.description.clone());
    MajorityDevice { label, description, facts: facts.into_facts() }
}
