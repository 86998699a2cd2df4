//! Handles ties in a fleet. If no value has a majority, no host is an outlier, so every host is reported with its own
//! value.

use foldhash::HashMap;

use super::difference::{Change, ComparedItem};
use super::profile::{Profile, Subject};

/// Finds the compared items for which no value has a majority, and sets `is_split` on their changes. The hosts that
/// have the most common value had no change for such an item, so one is added for each of them.
///
/// `changes[i]` holds the changes of `profiles[i]` against `majority`, the profile of the most common values.
pub fn mark_ties(majority: &Profile, profiles: &[Profile], changes: &mut [Vec<Change>]) {
    let mut dissenters: HashMap<ComparedItem, usize> = HashMap::default();
    for change in changes.iter().flatten() {
        *dissenters.entry(change.item.clone()).or_default() += 1;
    }
    let mut tied: HashMap<ComparedItem, Vec<usize>> = HashMap::default();
    for (item, against) in dissenters {
        let agreeing = (0..profiles.len()).filter(|&host| agrees(majority, &profiles[host], &item));
        let agreeing: Vec<usize> = agreeing.take(against + 1).collect();
        if agreeing.len() <= against {
            tied.insert(item, agreeing);
        }
    }
    if tied.is_empty() {
        return;
    }
    for change in changes.iter_mut().flatten().filter(|change| tied.contains_key(&change.item)) {
        (change.expected, change.is_split) = (None, true);
    }
    for (item, hosts) in tied {
        for host in hosts {
            let change = Change::at(item.clone(), majority, &profiles[host]);
            changes[host].push(Change { expected: None, is_split: true, ..change });
        }
    }
    for own in changes {
        own.sort_by(|a, b| a.item.cmp(&b.item));
    }
}

fn agrees(majority: &Profile, profile: &Profile, (slot, subject): &ComparedItem) -> bool {
    let has_device = |profile: &Profile| slot.is_some_and(|slot| profile.devices.contains_key(&slot));
    has_device(majority) == has_device(profile)
        && (*subject == Subject::Card || majority.value(*slot, subject) == profile.value(*slot, subject))
}
