//! `GGML_VK_VISIBLE_DEVICES`. Without it, llama.cpp and ollama reach through Vulkan the GPUs that `pick` did not choose.
//!
//! Its numbers are positions in Vulkan's own list, which may include processors, and one GPU under several drivers.

use crate::backend::vulkan;
use crate::model::{DeviceReport, Snapshot, Variable};

pub const VARIABLE: Variable = Variable("GGML_VK_VISIBLE_DEVICES");

fn index(snapshot: &Snapshot, row: &DeviceReport) -> Option<u32> {
    row.facts.get(vulkan::INDEX).or_else(|| snapshot.parent_gpu(row).facts.get(vulkan::INDEX))
}

/// Returns the indices that the variable lists now. A value such as `-1` lists none, and only turns Vulkan off.
fn listed(snapshot: &Snapshot) -> Option<Vec<u32>> {
    let entries = snapshot.host.variable(VARIABLE)?.split([',', ' ']).filter(|entry| !entry.is_empty());
    Some(entries.map_while(|entry| entry.parse().ok()).collect())
}

/// Whether choosing the GPU stays inside the variable's present value.
pub fn allows(snapshot: &Snapshot, row: &DeviceReport) -> bool {
    let (Some(listed), Some(index)) = (listed(snapshot), index(snapshot, row)) else { return true };
    listed.is_empty() || listed.contains(&index)
}

/// Returns the variable and its value, if Vulkan lists several GPUs or one that was not chosen.
pub fn assignment(snapshot: &Snapshot, chosen: &[&DeviceReport]) -> Option<(Variable, String)> {
    let mut indices: Vec<u32> = Vec::new();
    for index in chosen.iter().filter_map(|row| index(snapshot, row)) {
        indices.extend(Some(index).filter(|index| !indices.contains(index)));
    }
    let gpus = snapshot.cards().filter(|card| card.is_gpu() && card.facts.has(&vulkan::INDEX)).count();
    let is_turned_off = listed(snapshot).is_some_and(|listed| listed.is_empty());
    let value = indices.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    (!is_turned_off && gpus > indices.len().min(1)).then_some((VARIABLE, value))
}
