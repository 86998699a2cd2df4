//! Handles a process that was given only one MIG slice, partition or tile of a GPU, and so can use only that
//! subdevice's memory and compute units.

use crate::backend::{self, kernel};
use crate::model::{DeviceReport, keys};

/// Makes the GPU's memory and compute keys describe its subdevice, if the process was given only one.
pub fn describe(gpu: &mut DeviceReport) {
    let mut given = gpu.subdevices.iter().filter(|subdevice| subdevice.is_reachable() && !subdevice.is_hidden());
    let (Some(subdevice), None) = (given.next(), given.next()) else { return };
    // A runtime can list a GPU in addition to its SR-IOV functions. The process can then use both, so keep the GPU's
    // values.
    if gpu.facts.has(&kernel::VIRTUAL_FUNCTIONS)
        && gpu.seen_by() != subdevice.seen_by()
        && !backend::runtimes_of(gpu).is_empty()
    {
        return;
    }
    let facts = keys::COMMON.iter().filter(|key| key.is_capacity());
    let facts: Vec<_> = facts.filter_map(|key| Some((key, subdevice.facts.fact(key)?.clone()))).collect();
    for (key, fact) in facts {
        gpu.facts.insert(key, fact);
    }
}
