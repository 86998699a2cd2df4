//! Giving a card and its subdevices their common keys.

use super::placement::{Card, Part};
use crate::backend::protocol::DeviceId;
use crate::model::{
    Backend, DeviceReport, Fact, Facts, Host, KeyInfo, Missing, Reading, Role, RuntimeIndex, Split, Value, keys,
};
use crate::vendor_spec::Subdevices;
use crate::{catalogue, vendor_spec};

/// The common keys that rules derive.
fn derived() -> impl Iterator<Item = (&'static KeyInfo, Split)> {
    keys::COMMON.iter().filter_map(|key| Some((key, key.row.split?)))
}

pub fn complete(card: Card, host: &Host) -> DeviceReport {
    let has_functions = card.has_listed_functions();
    let Card { address, whole, parts, .. } = card;
    let mut seen_by = whole.seen_by.clone();
    let mut subdevices = Vec::new();
    for (subindex, part) in parts {
        // A runtime's device for the whole card already stands for that runtime's subdevices.
        let lists_the_card = |backend: &Backend| has_functions && whole.seen_by.iter().any(|(own, _)| own == backend);
        let is_its_own =
            |(backend, DeviceId(_, subindex)): &&(Backend, DeviceId)| subindex.is_none() && !lists_the_card(backend);
        seen_by.extend(part.seen_by.iter().filter(is_its_own));
        let own = part.seen_by.clone();
        let mut subdevice = device(part, own, host);
        subdevice.facts.set(keys::SUBINDEX, subindex);
        subdevices.push(subdevice);
    }
    let mut card = DeviceReport { subdevices, ..device(whole, seen_by, host) };
    if let Some(address) = address {
        card.facts.set(keys::PCI_ADDRESS, address);
    }

    let vendor = card.with_subdevices().find_map(|device| vendor_spec::subdevices(device.vendor()));
    if !card.subdevices.is_empty() {
        let add_up = match vendor {
            _ if has_functions => Err(Missing::other("SR-IOV functions need not cover the card")),
            Some(vendor) => (vendor.check_complete)(&card, host),
            None => Ok(()),
        };
        combine(&mut card, vendor, &add_up);
        share_vendor_keys(&mut card);
    } else if let Some(Err(doubt)) = vendor.map(|vendor| (vendor.check_whole)(&card, host)) {
        // The driver sums the cache over the parts too.
        for (key, _) in derived().filter(|&(key, split)| split == Split::Sum || key == keys::MEMORY_CACHE.info()) {
            card.facts.insert(key, Err(doubt.clone()));
        }
    }
    card.update_all(|device| {
        for (key, _) in derived() {
            device
                .facts
                .fill(key, || Err(if host.is_windows() { Missing::not_on_windows() } else { Missing::not_reported() }));
        }
    });
    card
}

/// The part's facts, with those that follow from them alone.
fn device(part: Part, mut seen_by: Vec<(Backend, DeviceId)>, host: &Host) -> DeviceReport {
    let mut facts = part.facts;
    // A fallback that was loaded only for its own keys is the source of no other.
    let is_only_for_keys =
        |backend: Backend| backend.role() == Role::Fallback && part.seen_by.iter().all(|(seen, _)| *seen != backend);
    let is_input = |key: &KeyInfo| !key.backend().is_some_and(is_only_for_keys);
    let derived = if facts.known().all(|(key, _)| is_input(key)) {
        catalogue::derive_all(&facts, host)
    } else {
        let inputs = facts.known().filter(|(key, _)| is_input(key)).map(|(key, fact)| (key, fact.clone()));
        catalogue::derive_all(&Facts::new(inputs.collect(), Vec::new()), host)
    };
    for (key, fact) in derived {
        facts.insert(key, fact);
    }

    seen_by.sort_by_key(|&(backend, id)| (backend.0.report_position, id));
    let index = |(backend, DeviceId(index, subindex)): (Backend, _)| RuntimeIndex {
        backend: backend.name().into(),
        index,
        subindex,
    };
    facts.set(keys::SEEN_BY, seen_by.into_iter().map(index).collect());
    DeviceReport { facts, subdevices: Vec::new() }
}

/// Makes a split card's common keys describe the whole card, and hands down what holds for its subdevices too.
fn combine(card: &mut DeviceReport, vendor: Option<&Subdevices>, add_up: &Reading<()>) {
    for (key, split) in derived() {
        if !card.facts.has(key) {
            let of_subdevices: Vec<Option<&Fact>> = card.subdevices.iter().map(|part| part.facts.fact(key)).collect();
            let combined = match split {
                Split::Shared | Split::Inherited => agreed(&of_subdevices),
                // The card's own reason says more than that the sum is unknown too.
                Split::Sum => sum(&of_subdevices, add_up).filter(|sum| sum.is_ok() || card.facts.fact(key).is_none()),
                Split::Own if key == keys::UUID.info() => {
                    vendor.and_then(|vendor| (vendor.gpu_uuid)(card)).map(|uuid| Ok(Value::Text(uuid)))
                }
                Split::Own => {
                    let is_any_known = of_subdevices.iter().flatten().any(|fact| fact.is_ok());
                    is_any_known.then(|| Err(Missing::other("each subdevice has its own")))
                }
            };
            if let Some(fact) = combined {
                card.facts.insert(key, fact);
            }
        }
        for subdevice in &mut card.subdevices {
            match (split, card.facts.fact(key)) {
                (Split::Sum | Split::Own, _) | (_, None) => {}
                (Split::Inherited, _) if subdevice.facts.has(key) => {}
                (Split::Shared | Split::Inherited, Some(value @ Ok(_))) => subdevice.facts.insert(key, value.clone()),
                (Split::Shared | Split::Inherited, Some(reason)) => subdevice.facts.fill(key, || reason.clone()),
            }
        }
    }
}

/// The value of all who know one, else the first reason.
fn agreed(facts: &[Option<&Fact>]) -> Option<Fact> {
    let mut facts = facts.iter().flatten().copied();
    let mut values = facts.clone().flatten();
    match values.next() {
        Some(first) if values.all(|value| value == first) => Some(Ok(first.clone())),
        Some(_) => Some(Err(Missing::other("its subdevices differ"))),
        None => facts.next().cloned(),
    }
}

fn sum(facts: &[Option<&Fact>], add_up: &Reading<()>) -> Option<Fact> {
    if let Err(doubt) = add_up {
        return Some(Err(doubt.clone()));
    }
    if facts.iter().all(Option::is_none) {
        return None;
    }
    let total: Option<i128> = facts.iter().map(|&fact| fact?.as_ref().ok()?.as_int()).sum();
    Some(total.map(Value::Int).ok_or_else(|| Missing::other("it is not known for every subdevice")))
}

/// Shows on the card each vendor key that all its subdevices have alike, unless that backend has a word of its own on
/// the whole card.
fn share_vendor_keys(card: &mut DeviceReport) {
    for (key, fact) in card.subdevices[0].facts.known().filter(|(key, _)| !key.is_common() && !key.row.is_numbering) {
        if card.subdevices.iter().all(|subdevice| subdevice.facts.fact(key) == Some(fact)) {
            card.facts.fill(key, || fact.clone());
        }
    }
}
