//! Determines which AMD GPUs the visibility variables hide, and how to set the variables to select GPUs.
//!
//! There are two layers. ROCr, the runtime below HIP, applies `ROCR_VISIBLE_DEVICES` first. The indices in
//! `HIP_VISIBLE_DEVICES` then refer to the GPUs that remain.

mod syntax;
mod windows;

use syntax::Uuids;

use super::{hip_version, major_minor};
use crate::backend::{hip, kernel, opencl};
use crate::model::{Access, DeviceReport, Facts, Host, Snapshot, Status, Variable, Vendor, keys};
use crate::vendor_spec::spec::{Assignments, joined, opened};

pub const ROCR: Variable = Variable("ROCR_VISIBLE_DEVICES");
pub const HIP: Variable = Variable("HIP_VISIBLE_DEVICES");
/// HIP reads this variable if `HIP_VISIBLE_DEVICES` is not set.
pub const CUDA: Variable = Variable("CUDA_VISIBLE_DEVICES");
/// AMD's OpenCL driver reads this variable instead of the two that HIP reads. HIP ignores this variable.
pub const ORDINAL: Variable = Variable("GPU_DEVICE_ORDINAL");

const FIRST_HIP_TO_READ_UUIDS: (u32, u32) = (6, 2);
const AMD_OPENCL_PLATFORM: &str = "AMD Accelerated Parallel Processing";

/// A GPU node of KFD, the kernel's compute driver. A node is a whole GPU or a partition.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Node<'a> {
    gpu_index: u32,
    unique_id: Option<&'a str>,
    chip: Option<u64>,
}

impl<'a> Node<'a> {
    fn of(facts: &'a Facts) -> Option<Node<'a>> {
        Some(Node {
            gpu_index: facts.get(kernel::KFD_GPU_INDEX)?,
            unique_id: facts.text(kernel::KFD_UNIQUE_ID).filter(|id| !id.trim_matches('0').is_empty()),
            chip: facts.get(kernel::KFD_GFX_TARGET_VERSION),
        })
    }
}

/// Returns the nodes that are visible under `ROCR_VISIBLE_DEVICES`, in the order in which ROCr lists them.
fn after_rocr<'a>(devices: impl Iterator<Item = &'a Facts>, host: &Host) -> Vec<Node<'a>> {
    let mut nodes: Vec<Node> = devices.filter_map(Node::of).collect();
    nodes.sort_unstable();
    nodes.dedup();
    let Some(value) = host.variable(ROCR) else { return nodes };
    syntax::parse_rocr(value, &unique_ids(&nodes)).into_iter().map(|position| nodes[position]).collect()
}

/// Returns the KFD nodes that remain visible after `value` is applied to `nodes`, in the order of its entries. `value`
/// is the value of HIP's or OpenCL's visibility variable, or `None` if the variable is not set.
fn after_runtime<'a>(value: Option<&str>, nodes: &[Node<'a>], uuids: Uuids) -> Vec<Node<'a>> {
    let Some(value) = value else { return nodes.into() };
    syntax::parse_hip(value, &unique_ids(nodes), uuids).into_iter().map(|position| nodes[position]).collect()
}

fn unique_ids<'a>(nodes: &[Node<'a>]) -> Vec<Option<&'a str>> {
    nodes.iter().map(|node| node.unique_id).collect()
}

fn hip_variable(host: &Host) -> Variable {
    if host.variable(HIP).is_some_and(syntax::is_set_for_hip) { HIP } else { CUDA }
}

/// Returns the KFD GPU index of each device that HIP before 6.2 is expected to list, in HIP's order.
pub fn order_of_old_hip<'a>(devices: impl Iterator<Item = &'a Facts>, host: &Host) -> Vec<u32> {
    let nodes = after_runtime(host.variable(hip_variable(host)), &after_rocr(devices, host), Uuids::Rejected);
    nodes.iter().map(|node| node.gpu_index).collect()
}

fn has_no_visibility_variable(host: &Host) -> bool {
    [ROCR, HIP, CUDA].iter().all(|&variable| host.variable(variable).is_none())
}

fn leaves(snapshot: &Snapshot) -> impl Iterator<Item = &DeviceReport> {
    snapshot.gpus.iter().flat_map(DeviceReport::leaves)
}

/// Returns each GPU or partition with its KFD index, or with HIP's index on a system that has no KFD.
pub fn numbering(snapshot: &Snapshot) -> Vec<(u32, &DeviceReport)> {
    let index = |leaf: &DeviceReport| leaf.facts.get(kernel::KFD_GPU_INDEX).or(leaf.facts.get(hip::INDEX));
    leaves(snapshot).filter(|leaf| leaf.is_reachable()).filter_map(|leaf| Some((index(leaf)?, leaf))).collect()
}

pub fn hidden_by(snapshot: &Snapshot, leaf: &DeviceReport) -> Option<Variable> {
    if snapshot.host.is_windows() {
        return Some(hip_variable(&snapshot.host)).filter(|&variable| windows::hides(snapshot, variable));
    }
    let (host, node) = (&snapshot.host, Node::of(&leaf.facts)?);
    let lacks_hip = matches!(snapshot.status(hip::BACKEND), Status::NotInstalled | Status::Skipped);
    if lacks_hip && leaf.is_seen_by(opencl::BACKEND) {
        return None;
    }
    let nodes = after_rocr(leaves(snapshot).map(|leaf| &leaf.facts), host);
    if !nodes.contains(&node) {
        return Some(ROCR);
    }
    if lacks_hip && has_amd_opencl(snapshot) {
        return (!after_runtime(host.variable(ORDINAL), &nodes, Uuids::Accepted).contains(&node)).then_some(ORDINAL);
    }
    let variable = hip_variable(host);
    let value = host.variable(variable)?;
    let uuids = hip_uuid_support(snapshot);
    let counted = counted_by_hip(snapshot, value, nodes, uuids);
    (counted.contains(&node) && !after_runtime(Some(value), &counted, uuids).contains(&node)).then_some(variable)
}

fn has_amd_opencl(snapshot: &Snapshot) -> bool {
    let mut platforms = snapshot.reports(opencl::BACKEND).flat_map(|report| &report.drivers);
    platforms.any(|platform| platform.name.as_deref() == Some(AMD_OPENCL_PLATFORM))
}

/// Returns whether HIP accepts UUIDs in its visibility variable. A HIP of unknown version is assumed to be recent.
fn hip_uuid_support(snapshot: &Snapshot) -> Uuids {
    let release = snapshot.report(hip::BACKEND).and_then(hip_version).and_then(major_minor);
    if release.is_some_and(|release| release < FIRST_HIP_TO_READ_UUIDS) { Uuids::Rejected } else { Uuids::Accepted }
}

/// Returns the nodes that the indices in HIP's visibility variable refer to.
///
/// ROCr drops the chips that it does not support after it applies `ROCR_VISIBLE_DEVICES`, so HIP's indices skip those
/// chips. Nothing reports which chips were dropped. This function therefore tries each set of chips, smallest first,
/// until removing the set gives exactly the devices that HIP lists. If no set does, all of `nodes` are returned.
fn counted_by_hip<'a>(snapshot: &Snapshot, value: &str, nodes: Vec<Node<'a>>, uuids: Uuids) -> Vec<Node<'a>> {
    /// The limit on the search over all subsets of chips. No real machine has this many different chips.
    const MAX_CHIPS: usize = 8;
    let in_hip = |leaf: &&DeviceReport| leaf.is_seen_by(hip::BACKEND);
    let listed: Vec<Node> = leaves(snapshot).filter(in_hip).filter_map(|leaf| Node::of(&leaf.facts)).collect();
    let mut suspects: Vec<Option<u64>> = nodes.iter().map(|node| node.chip).collect();
    suspects.retain(|&chip| listed.iter().all(|node| node.chip != chip));
    suspects.sort_unstable();
    suspects.dedup();
    // If HIP lists no device, it may have failed for any reason, so nothing can be inferred.
    if listed.is_empty() || suspects.len() > MAX_CHIPS {
        return nodes;
    }
    let without = |bits: u32| -> Vec<Node> {
        let is_dropped =
            |node: &Node| (0..).zip(&suspects).any(|(bit, &chip)| bits >> bit & 1 == 1 && node.chip == chip);
        nodes.iter().copied().filter(|node| !is_dropped(node)).collect()
    };
    let explains = |counted: &Vec<Node>| {
        let visible = after_runtime(Some(value), counted, uuids);
        visible.len() == listed.len() && visible.iter().all(|node| listed.contains(node))
    };
    let mut choices: Vec<u32> = (0..1 << suspects.len()).collect();
    choices.sort_by_key(|bits| bits.count_ones());
    choices.into_iter().map(without).find(explains).unwrap_or(nodes)
}

/// Returns the GPU, or those of its partitions, that a program with a bundled HIP would open on a machine without HIP.
/// These are the accessible KFD nodes that no visibility variable hides.
pub fn open_without_hip<'a>(snapshot: &Snapshot, gpu: &'a DeviceReport) -> Vec<&'a DeviceReport> {
    // Check /dev/kfd separately, because a GPU also counts as accessible if only Vulkan can open it.
    let has_kfd = snapshot.host.access("/dev/kfd").is_none_or(|access| *access == Access::Ok);
    let lacks_hip = *snapshot.status(hip::BACKEND) == Status::NotInstalled;
    let is_open = |leaf: &&DeviceReport| leaf.facts.has(&kernel::KFD_NODE) && leaf.is_reachable() && !leaf.is_hidden();
    gpu.leaves().iter().filter(|_| lacks_hip && has_kfd).filter(is_open).collect()
}

/// Returns the environment variables that make HIP open exactly these GPUs.
///
/// `ROCR_VISIBLE_DEVICES` selects the GPUs. The other variables filter that selection again, so they are set to keep
/// all of it, such as `0,1` for two GPUs. `HIP_VISIBLE_DEVICES` is always set, because Ray rejects
/// `ROCR_VISIBLE_DEVICES` without it. If `CUDA_VISIBLE_DEVICES` is already set, it gets the same value or an empty one,
/// because vLLM rejects any other value.
pub fn assignments_for(snapshot: &Snapshot, gpus: &[&DeviceReport]) -> Option<Assignments> {
    if snapshot.host.is_windows() {
        return windows::assignments_for(snapshot, gpus, hip_variable(&snapshot.host));
    }
    let mut devices = opened(gpus, hip::BACKEND);
    devices.extend(gpus.iter().flat_map(|gpu| open_without_hip(snapshot, gpu)));
    let mut assignments = vec![(ROCR, joined(devices.iter().map(|device| rocr_entry(snapshot, device)))?)];
    let all_indices = joined((0..devices.len()).map(|index| Some(index.to_string())))?;
    assignments.push((HIP, all_indices.clone()));
    if let Some(present) = snapshot.host.variable(CUDA) {
        // CUDA reads this variable too. Set it to empty if the new indices would expose NVIDIA GPUs that are hidden
        // now.
        let would_reveal = snapshot.gpus_of(Vendor::Nvidia).next().is_some()
            && !all_indices.split(',').all(|index| present.split(',').any(|entry| entry == index));
        assignments.push((CUDA, if would_reveal { String::new() } else { all_indices.clone() }));
    }
    if snapshot.host.variable(ORDINAL).is_some() {
        assignments.push((ORDINAL, all_indices));
    }
    Some(assignments)
}

/// Returns the device's entry for `ROCR_VISIBLE_DEVICES`: its UUID if that is unique, and otherwise its index.
/// Partitions share the UUID of their GPU, and some GPUs have no UUID.
fn rocr_entry(snapshot: &Snapshot, device: &DeviceReport) -> Option<String> {
    if let (Some(uuid), None) = (device.facts.text(keys::UUID), device.subindex())
        && snapshot.gpus.iter().filter(|gpu| gpu.facts.text(keys::UUID) == Some(uuid)).count() == 1
    {
        return Some(uuid.into());
    }
    let hip_index = device.facts.get(hip::INDEX).filter(|_| has_no_visibility_variable(&snapshot.host));
    device.facts.get(kernel::KFD_GPU_INDEX).or(hip_index).map(|index| index.to_string())
}
