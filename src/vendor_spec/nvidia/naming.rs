//! How `pick` names NVIDIA GPUs in `CUDA_VISIBLE_DEVICES`.

use super::visibility::{ORDER, VISIBILITY_VARIABLE, digits};
use super::{mig, refusals};
use crate::backend::{cuda, kernel, nvml};
use crate::model::{DeviceReport, Key, Snapshot, Vendor, keys};
use crate::vendor_spec::spec::{Assignments, joined};

/// By index in PCI order wherever that is certain, because launchers such as DeepSpeed's accept only numbers, and
/// otherwise by UUID. A Jetson's GPU goes by CUDA's own index.
pub fn assignments_for(snapshot: &Snapshot, rows: &[&DeviceReport]) -> Option<Assignments> {
    let mask = snapshot.host.variable(VISIBILITY_VARIABLE);
    let by = |key: Key<u32>| joined(rows.iter().map(|row| row.facts.get(key).map(|index| index.to_string())));
    if snapshot.host.tegra
        && mask.is_none()
        && rows.iter().all(|row| row.address().is_none())
        && let Some(indices) = by(cuda::INDEX)
    {
        return Some(vec![(VISIBILITY_VARIABLE, indices)]);
    }
    // The user who wrote UUIDs may start the command where the indices differ, as in a container.
    let has_uuids = mask.is_some_and(|mask| digits(mask.split(',').next().unwrap_or(mask)).is_some());
    match by(nvml::INDEX).filter(|_| !has_uuids && are_indices_certain(snapshot)) {
        Some(indices) => Some(vec![(VISIBILITY_VARIABLE, indices), (ORDER, "PCI_BUS_ID".into())]),
        None => Some(vec![(VISIBILITY_VARIABLE, joined(rows.iter().map(|row| row.facts.get(keys::UUID)))?)]),
    }
}

/// Whether CUDA in PCI order numbers the GPUs as NVML does, which PyTorch, vLLM and DeepSpeed also assume.
///
/// CUDA skips a GPU that it cannot open, MIG changes what it counts, and an MPS client counts within its server's GPUs.
fn are_indices_certain(snapshot: &Snapshot) -> bool {
    let is_counted_alike = |(position, card): (u32, &DeviceReport)| {
        card.facts.get(nvml::INDEX) == Some(position)
            && (card.is_seen_by(cuda::BACKEND) || card.is_hidden())
            && card.subdevices.is_empty()
            && !mig::is_on(card)
            && card.facts.get(cuda::MPS_ENABLED).is_none_or(|is_client| is_client == 0)
            && refusals::lost(snapshot, card).is_none()
    };
    let has_fallen_off =
        |card: &DeviceReport| card.vendor() == Vendor::Nvidia && card.facts.get(kernel::RESPONDS) == Some(false);
    (0..).zip(snapshot.gpus_of(Vendor::Nvidia)).all(is_counted_alike)
        && !snapshot.unreachable.iter().any(has_fallen_off)
}
