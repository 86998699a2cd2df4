//! The common key `peers`: from each runtime's own indices to those of the rows.

use crate::backend;
use crate::model::{DeviceReport, Missing, Reading, Role, RuntimeIndex, keys};

pub fn mark(cards: &mut [DeviceReport]) {
    let members: Vec<(u32, Vec<RuntimeIndex>)> = cards.iter().map(|card| (card.index(), card.seen_by())).collect();
    for card in cards {
        let of_card = peers_of(card, card.with_subdevices(), &members);
        for subdevice in &mut card.subdevices {
            // A runtime that lists a subdevice under its card tells only of the card's peers.
            let is_listed_under_card = subdevice.seen_by().iter().any(is_runtimes_subdevice);
            let peers =
                if is_listed_under_card { of_card.clone() } else { peers_of(subdevice, [&*subdevice], &members) };
            subdevice.facts.put(keys::PEERS, peers);
        }
        card.facts.put(keys::PEERS, of_card);
    }
}

fn is_runtimes_subdevice(seen: &RuntimeIndex) -> bool {
    seen.subindex.is_some() && backend::named(&seen.backend).is_some_and(|spec| spec.backend.computes())
}

/// The other cards whose every device can be accessed by each of `devices` that the runtime lists.
///
/// `members` has each card's index, and the runtimes' devices that make it up.
fn peers_of<'a>(
    row: &DeviceReport,
    devices: impl IntoIterator<Item = &'a DeviceReport>,
    members: &[(u32, Vec<RuntimeIndex>)],
) -> Reading<Vec<u32>> {
    let unlisted = || Missing::other("no runtime that answered lists it");
    let runtime = backend::of_vendor(row.vendor(), Role::Native).ok_or_else(unlisted)?;
    let key = runtime.peers.ok_or_else(unlisted)?;
    let accessible: Vec<Vec<u32>> =
        devices.into_iter().filter_map(|device| device.facts.reading(key)).collect::<Reading<_>>()?;
    if accessible.is_empty() {
        return Err(unlisted());
    }
    let mut peers = Vec::new();
    for (index, seen_by) in members.iter().filter(|(index, _)| *index != row.index()) {
        let mut theirs = seen_by.iter().filter(|seen| seen.is_of(runtime.backend)).peekable();
        if theirs.peek().is_some() && theirs.all(|seen| accessible.iter().all(|ours| ours.contains(&seen.index))) {
            peers.push(*index);
        }
    }
    Ok(peers)
}
