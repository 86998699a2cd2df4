//! Adds the reservations that are stored on this machine to the devices of a snapshot.

use crate::model::{DeviceReport, Reading, Reservation, Snapshot, keys};
use crate::os::Claim;

/// Separates a GPU's ID from the number of one of its subdevices.
const SUBDEVICE: char = '+';

/// Returns the text that identifies a device in a reservation. It is the same in every container, and does not depend on
/// which backends were queried.
pub fn id_of(snapshot: &Snapshot, device: &DeviceReport) -> String {
    let gpu = gpu_id(snapshot.parent_gpu(device));
    subdevice_id(device).map_or(gpu.clone(), |subdevice| format!("{gpu}{SUBDEVICE}{subdevice}"))
}

fn gpu_id(gpu: &DeviceReport) -> String {
    gpu.address().map_or_else(|| format!("gpu{}", gpu.index()), |address| address.to_string())
}

/// A MIG slice is identified by its UUID, because a container numbers the slices that it was given from 0.
fn subdevice_id(device: &DeviceReport) -> Option<String> {
    let subindex = device.subindex()?;
    let uuid = device.facts.text(keys::UUID).filter(|uuid| uuid.starts_with("MIG-"));
    Some(uuid.map_or(subindex.to_string(), |uuid| uuid.replace(|c: char| !c.is_ascii_alphanumeric(), "-")))
}

/// Sets the keys `reserved` and `reservations`. A reservation of a GPU applies to all of its subdevices, and a
/// reservation of a subdevice also applies to its GPU. `user_name` looks up a user ID.
pub fn mark(snapshot: &mut Snapshot, claims: &Reading<Vec<Claim>>, user_name: fn(u32) -> Option<String>) {
    for gpu in snapshot.all_gpus_mut() {
        let id = gpu_id(gpu);
        gpu.update_all(|device| {
            let own = subdevice_id(device);
            let applies = |claim: &&Claim| match claim.gpu.split_once(SUBDEVICE) {
                Some((gpu, subdevice)) => gpu == id && own.as_ref().is_none_or(|own| own == subdevice),
                None => claim.gpu == id,
            };
            let describe = |claim: &Claim| Reservation {
                pid: claim.pid,
                user: Some(user_name(claim.uid).unwrap_or(claim.uid.to_string())),
                name: claim.name.clone(),
                exclusive: claim.is_exclusive,
                inherited: claim.is_inherited,
            };
            let found = claims.as_ref().map(|claims| Vec::from_iter(claims.iter().filter(applies).map(describe)));
            device.facts.put(keys::RESERVED, found.as_ref().map(|found| !found.is_empty()).map_err(|&why| why.clone()));
            device.facts.put(keys::RESERVATIONS, found.map_err(Clone::clone));
        });
    }
}
