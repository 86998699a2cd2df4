//! Builds the value of `CUDA_VISIBLE_DEVICES` that selects the NVIDIA GPUs which `pick` chose.

use super::visibility::{ORDER, VISIBILITY_VARIABLE, digits};
use super::{mig, refusals};
use crate::backend::{cuda, kernel, nvml};
use crate::model::{DeviceReport, Key, Snapshot, Vendor, keys};
use crate::vendor_spec::spec::{Assignments, joined};

/// Returns the environment variables that make CUDA open exactly these GPUs.
///
/// Indices in PCI order are preferred, because launchers such as DeepSpeed's accept only numbers. UUIDs are used if
/// CUDA may number the GPUs differently than NVML does. A Jetson's GPU is named by its CUDA index.
pub fn assignments_for(snapshot: &Snapshot, gpus: &[&DeviceReport]) -> Option<Assignments> {
    let value = snapshot.host.variable(VISIBILITY_VARIABLE);
    let by = |key: Key<u32>| joined(gpus.iter().map(|gpu| gpu.facts.get(key).map(|index| index.to_string())));
    if snapshot.host.tegra
        && value.is_none()
        && gpus.iter().all(|gpu| gpu.address().is_none())
        && let Some(indices) = by(cuda::INDEX)
    {
        return Some(vec![(VISIBILITY_VARIABLE, indices)]);
    }
    // If the variable already has UUIDs, keep using them: the command may run where indices differ, as in a container.
    let has_uuids = value.is_some_and(|value| digits(value.split(',').next().unwrap_or(value)).is_some());
    match by(nvml::INDEX).filter(|_| !has_uuids && are_indices_certain(snapshot)) {
        Some(indices) => Some(vec![(VISIBILITY_VARIABLE, indices), (ORDER, "PCI_BUS_ID".into())]),
        None => Some(vec![(VISIBILITY_VARIABLE, joined(gpus.iter().map(|gpu| gpu.facts.get(keys::UUID)))?)]),
    }
}

/// Returns whether CUDA in PCI order numbers the GPUs as NVML does, which PyTorch, vLLM and DeepSpeed also assume.
///
/// The numbers can differ because CUDA skips a GPU that it cannot open, MIG changes which devices CUDA counts, and an
/// MPS client counts only the GPUs of its MPS server.
fn are_indices_certain(snapshot: &Snapshot) -> bool {
    let has_same_index = |(position, gpu): (u32, &DeviceReport)| {
        gpu.facts.get(nvml::INDEX) == Some(position)
            && (gpu.is_seen_by(cuda::BACKEND) || gpu.is_hidden())
            && gpu.subdevices.is_empty()
            && !mig::is_on(gpu)
            && gpu.facts.get(cuda::MPS_ENABLED).is_none_or(|is_client| is_client == 0)
            && refusals::lost(snapshot, gpu).is_none()
    };
    let has_fallen_off =
        |gpu: &DeviceReport| gpu.vendor() == Vendor::Nvidia && gpu.facts.get(kernel::RESPONDS) == Some(false);
    (0..).zip(snapshot.gpus_of(Vendor::Nvidia)).all(has_same_index) && !snapshot.unreachable.iter().any(has_fallen_off)
}
