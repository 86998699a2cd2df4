//! Where no value has a majority, no host is the odd one. Each is then told with the value that it has.

use foldhash::HashMap;

use super::difference::{Change, ComparedItem};
use super::profile::{Profile, Subject};

/// `changes` has each profile's changes against `usual`, which holds the commonest values.
pub fn settle(usual: &Profile, profiles: &[Profile], changes: &mut [Vec<Change>]) {
    let mut dissenters: HashMap<ComparedItem, usize> = HashMap::default();
    for change in changes.iter().flatten() {
        *dissenters.entry(change.place.clone()).or_default() += 1;
    }
    let mut tied: HashMap<ComparedItem, Vec<usize>> = HashMap::default();
    for (place, against) in dissenters {
        let agreeing = (0..profiles.len()).filter(|&host| agrees(usual, &profiles[host], &place));
        let agreeing: Vec<usize> = agreeing.take(against + 1).collect();
        if agreeing.len() <= against {
            tied.insert(place, agreeing);
        }
    }
    if tied.is_empty() {
        return;
    }
    for change in changes.iter_mut().flatten().filter(|change| tied.contains_key(&change.place)) {
        (change.expected, change.is_split) = (None, true);
    }
    for (place, hosts) in tied {
        for host in hosts {
            let change = Change::at(place.clone(), usual, &profiles[host]);
            changes[host].push(Change { expected: None, is_split: true, ..change });
        }
    }
    for own in changes {
        own.sort_by(|a, b| a.place.cmp(&b.place));
    }
}

fn agrees(usual: &Profile, profile: &Profile, (slot, subject): &ComparedItem) -> bool {
    let has_device = |profile: &Profile| slot.is_some_and(|slot| profile.devices.contains_key(&slot));
    match subject {
        Subject::Card => has_device(usual) == has_device(profile),
        _ => has_device(usual) == has_device(profile) && usual.value(*slot, subject) == profile.value(*slot, subject),
    }
}
