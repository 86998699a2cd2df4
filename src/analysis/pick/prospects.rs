//! Determines whether waiting can help a request that `pick` cannot meet now.

use crate::model::{DeviceReport, Missing, Severity, Snapshot, keys};
use crate::vendor_spec;

/// Returns the snapshot as it would be if every program on the GPUs had ended.
pub fn when_idle(snapshot: &Snapshot) -> Snapshot {
    // A refusal that is only a note, such as another process in the exclusive compute mode, ends with that process.
    let is_occupied = |device: &&DeviceReport| {
        let mut checks = vendor_spec::of(device.vendor()).into_iter().flat_map(|vendor| vendor.checks.refusal);
        checks.find_map(|check| check(snapshot, device)).is_some_and(|found| found.severity() == Severity::Note)
    };
    let devices = snapshot.gpus.iter().flat_map(DeviceReport::with_subdevices);
    let occupied: Vec<String> = devices.filter(is_occupied).map(DeviceReport::label).collect();

    let mut idle = snapshot.clone();
    for gpu in &mut idle.gpus {
        gpu.update_all(|device| {
            // The total can include memory that the driver reserves, which never becomes free.
            let (free, used) = (device.facts.get(keys::MEMORY_FREE), device.facts.get(keys::MEMORY_USED));
            let available = free.zip(used).map(|(free, used)| free.saturating_add(used));
            if let Some(bytes) = available.or(device.facts.get(keys::MEMORY_TOTAL)).filter(|_| free.is_some()) {
                device.facts.set(keys::MEMORY_FREE, bytes);
            }
            if occupied.contains(&device.label()) {
                device.facts.set(keys::USABLE, true);
                device.facts.put(keys::REASON, Err(Missing::not_applicable()));
            }
            if let Some(generation) = device.facts.get(keys::PCI_MAX_GEN) {
                device.facts.set(keys::PCI_GEN, generation);
            }
            // A nested command must not wait for the commands that share a GPU with its parent, because they could be
            // waiting for that parent in the same way.
            let mut lasting = device.facts.items(keys::RESERVATIONS);
            let is_shared =
                lasting.iter().all(|one| !(one.inherited && one.exclusive)) && lasting.iter().any(|one| one.inherited);
            lasting.retain(|one| one.inherited || (is_shared && !one.exclusive));
            device.facts.set(keys::RESERVED, !lasting.is_empty());
            device.facts.set(keys::RESERVATIONS, lasting);
        });
    }
    idle
}
