//! Computes `GGML_VK_VISIBLE_DEVICES`. Without this variable, llama.cpp and ollama can use Vulkan to open the GPUs that
//! `pick` did not choose.
//!
//! The variable holds indices into Vulkan's device list, which may include CPUs and may list one GPU under several
//! drivers.

use crate::backend::vulkan;
use crate::model::{DeviceReport, Snapshot, Variable};

pub const VARIABLE: Variable = Variable("GGML_VK_VISIBLE_DEVICES");

fn index(snapshot: &Snapshot, device: &DeviceReport) -> Option<u32> {
    device.facts.get(vulkan::INDEX).or_else(|| snapshot.parent_gpu(device).facts.get(vulkan::INDEX))
}

/// Returns the indices in the variable's current value, or `None` if it is not set. A value such as `-1` gives an empty
/// list, which disables Vulkan but does not stop `pick` from choosing any GPU.
fn listed(snapshot: &Snapshot) -> Option<Vec<u32>> {
    let entries = snapshot.host.variable(VARIABLE)?.split([',', ' ']).filter(|entry| !entry.is_empty());
    Some(entries.map_while(|entry| entry.parse().ok()).collect())
}

/// Returns whether the variable's current value allows the GPU to be chosen.
pub fn allows(snapshot: &Snapshot, device: &DeviceReport) -> bool {
    let (Some(listed), Some(index)) = (listed(snapshot), index(snapshot, device)) else { return true };
    listed.is_empty() || listed.contains(&index)
}

/// Returns the variable and its new value. Returns `None` if the current value disables Vulkan, or if the variable is
/// not needed because Vulkan lists no GPU, or lists only one GPU and that GPU was chosen.
pub fn assignment(snapshot: &Snapshot, chosen: &[&DeviceReport]) -> Option<(Variable, String)> {
    let mut indices: Vec<u32> = Vec::new();
    for index in chosen.iter().filter_map(|device| index(snapshot, device)) {
        indices.extend(Some(index).filter(|index| !indices.contains(index)));
    }
    let gpus = snapshot.cards().filter(|gpu| gpu.is_gpu() && gpu.facts.has(&vulkan::INDEX)).count();
    let is_turned_off = listed(snapshot).is_some_and(|listed| listed.is_empty());
    let value = indices.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    (!is_turned_off && gpus > indices.len().min(1)).then_some((VARIABLE, value))
}
