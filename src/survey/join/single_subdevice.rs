//! A process that was given one MIG slice, partition or tile can use only that subdevice's memory and compute units.

use crate::backend::{self, kernel};
use crate::model::{DeviceReport, keys};

/// Makes the GPU's memory and compute keys describe its subdevice, if the process was given only one.
pub fn describe(card: &mut DeviceReport) {
    let mut given = card.subdevices.iter().filter(|subdevice| subdevice.is_reachable() && !subdevice.is_hidden());
    let (Some(subdevice), None) = (given.next(), given.next()) else { return };
    // A runtime can list a GPU beside its SR-IOV functions, and then the process has both.
    if card.facts.has(&kernel::VIRTUAL_FUNCTIONS)
        && card.seen_by() != subdevice.seen_by()
        && !backend::runtimes_of(card).is_empty()
    {
        return;
    }
    let facts = keys::COMMON.iter().filter(|key| key.is_capacity());
    let facts: Vec<_> = facts.filter_map(|key| Some((key, subdevice.facts.fact(key)?.clone()))).collect();
    for (key, fact) in facts {
        card.facts.insert(key, fact);
    }
}
