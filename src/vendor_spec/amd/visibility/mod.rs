//! What AMD's two layers of masks leave. ROCr's applies first, and HIP's then counts within what that leaves.

mod syntax;
mod windows;

use syntax::Uuids;

use crate::backend::{hip, kernel, opencl};
use crate::model::{Access, DeviceReport, Facts, Host, Snapshot, Status, Variable, Vendor, keys};
use crate::vendor_spec::spec::{Assignments, joined, opened};

pub const ROCR: Variable = Variable("ROCR_VISIBLE_DEVICES");
pub const HIP: Variable = Variable("HIP_VISIBLE_DEVICES");
/// HIP reads this one when its own is not set.
pub const CUDA: Variable = Variable("CUDA_VISIBLE_DEVICES");
/// AMD's OpenCL driver reads this one in place of HIP's two. HIP ignores it.
pub const ORDINAL: Variable = Variable("GPU_DEVICE_ORDINAL");

const FIRST_HIP_TO_READ_UUIDS: (u32, u32) = (6, 2);
const AMDS_OPENCL_PLATFORM: &str = "AMD Accelerated Parallel Processing";

/// One of KFD's GPUs, which is a card or a partition.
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

/// What ROCr's mask leaves, in its order.
fn after_rocr<'a>(devices: impl Iterator<Item = &'a Facts>, host: &Host) -> Vec<Node<'a>> {
    let mut nodes: Vec<Node> = devices.filter_map(Node::of).collect();
    nodes.sort_unstable();
    nodes.dedup();
    let Some(mask) = host.variable(ROCR) else { return nodes };
    syntax::of_rocr(mask, &unique_ids(&nodes)).into_iter().map(|position| nodes[position]).collect()
}

/// What the mask of a runtime above ROCr leaves, in its order.
fn after_runtime<'a>(mask: Option<&str>, nodes: &[Node<'a>], uuids: Uuids) -> Vec<Node<'a>> {
    let Some(mask) = mask else { return nodes.into() };
    syntax::of_hip(mask, &unique_ids(nodes), uuids).into_iter().map(|position| nodes[position]).collect()
}

fn unique_ids<'a>(nodes: &[Node<'a>]) -> Vec<Option<&'a str>> {
    nodes.iter().map(|node| node.unique_id).collect()
}

fn hip_variable(host: &Host) -> Variable {
    if host.variable(HIP).is_some_and(syntax::is_set_for_hip) { HIP } else { CUDA }
}

/// KFD's index of each GPU that a HIP before 6.2 should list, in its order.
pub fn order_of_old_hip<'a>(devices: impl Iterator<Item = &'a Facts>, host: &Host) -> Vec<u32> {
    let nodes = after_runtime(host.variable(hip_variable(host)), &after_rocr(devices, host), Uuids::AreMistakes);
    nodes.iter().map(|node| node.gpu_index).collect()
}

fn is_unmasked(host: &Host) -> bool {
    [ROCR, HIP, CUDA].iter().all(|&mask| host.variable(mask).is_none())
}

fn leaves(snapshot: &Snapshot) -> impl Iterator<Item = &DeviceReport> {
    snapshot.gpus.iter().flat_map(DeviceReport::leaves)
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
    if lacks_hip && has_amds_opencl(snapshot) {
        return (!after_runtime(host.variable(ORDINAL), &nodes, Uuids::AreRead).contains(&node)).then_some(ORDINAL);
    }
    let variable = hip_variable(host);
    let mask = host.variable(variable)?;
    let uuids = uuids_to_hip(snapshot);
    let counted = counted_by_hip(snapshot, mask, nodes, uuids);
    (counted.contains(&node) && !after_runtime(Some(mask), &counted, uuids).contains(&node)).then_some(variable)
}

fn has_amds_opencl(snapshot: &Snapshot) -> bool {
    let mut platforms = snapshot.reports(opencl::BACKEND).flat_map(|report| &report.drivers);
    platforms.any(|platform| platform.name.as_deref() == Some(AMDS_OPENCL_PLATFORM))
}

/// A HIP of unknown version is taken for a recent one.
fn uuids_to_hip(snapshot: &Snapshot) -> Uuids {
    let release = || {
        let report = snapshot.report(hip::BACKEND)?;
        let version = report.drivers.first().and_then(|driver| driver.version.as_ref());
        let mut numbers = version.or(report.library_version.as_ref())?.split('.').map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next()??))
    };
    if release().is_some_and(|release| release < FIRST_HIP_TO_READ_UUIDS) { Uuids::AreMistakes } else { Uuids::AreRead }
}

/// ROCr drops a chip that it does not know after its own mask, and so HIP's does not count it. Nothing says which chips
/// those are, so this drops the fewest that explain what HIP lists.
fn counted_by_hip<'a>(snapshot: &Snapshot, mask: &str, nodes: Vec<Node<'a>>, uuids: Uuids) -> Vec<Node<'a>> {
    /// This bounds the search. No real machine has so many kinds of chip.
    const MAX_CHIPS: usize = 8;
    let in_hip = |leaf: &&DeviceReport| leaf.is_seen_by(hip::BACKEND);
    let listed: Vec<Node> = leaves(snapshot).filter(in_hip).filter_map(|leaf| Node::of(&leaf.facts)).collect();
    let mut suspects: Vec<Option<u64>> = nodes.iter().map(|node| node.chip).collect();
    suspects.retain(|&chip| listed.iter().all(|node| node.chip != chip));
    suspects.sort_unstable();
    suspects.dedup();
    // A HIP that lists nothing may have failed for any reason.
    if listed.is_empty() || suspects.len() > MAX_CHIPS {
        return nodes;
    }
    let without = |bits: u32| -> Vec<Node> {
        let is_dropped =
            |node: &Node| (0..).zip(&suspects).any(|(bit, &chip)| bits >> bit & 1 == 1 && node.chip == chip);
        nodes.iter().copied().filter(|node| !is_dropped(node)).collect()
    };
    let explains = |counted: &Vec<Node>| {
        let left = after_runtime(Some(mask), counted, uuids);
        left.len() == listed.len() && left.iter().all(|node| listed.contains(node))
    };
    let mut choices: Vec<u32> = (0..1 << suspects.len()).collect();
    choices.sort_by_key(|bits| bits.count_ones());
    choices.into_iter().map(without).find(explains).unwrap_or(nodes)
}

/// What a program's own HIP would open of the row, where the machine has none: KFD's nodes that no mask hides.
pub fn open_without_hip<'a>(snapshot: &Snapshot, row: &'a DeviceReport) -> Vec<&'a DeviceReport> {
    // Vulkan brings a card within reach without KFD's node.
    let has_kfd = snapshot.host.access("/dev/kfd").is_none_or(|access| *access == Access::Ok);
    let lacks_hip = *snapshot.status(hip::BACKEND) == Status::NotInstalled;
    let is_open = |leaf: &&DeviceReport| leaf.facts.has(&kernel::KFD_NODE) && leaf.is_reachable() && !leaf.is_hidden();
    row.leaves().iter().filter(|_| lacks_hip && has_kfd).filter(is_open).collect()
}

/// ROCr's variable names the GPUs. The others would stack on it, and so are made to leave them all.
///
/// HIP's variable is always set, because Ray refuses ROCr's alone. vLLM refuses a CUDA variable that differs from HIP's,
/// unless it is empty.
pub fn assignments_for(snapshot: &Snapshot, rows: &[&DeviceReport]) -> Option<Assignments> {
    if snapshot.host.is_windows() {
        return windows::assignments_for(snapshot, rows, HIP, hip_variable(&snapshot.host));
    }
    let mut devices = opened(rows, hip::BACKEND);
    devices.extend(rows.iter().flat_map(|row| open_without_hip(snapshot, row)));
    let mut assignments = vec![(ROCR, joined(devices.iter().map(|device| rocr_entry(snapshot, device)))?)];
    let all_that_is_left = joined((0..devices.len()).map(|index| Some(index.to_string())))?;
    assignments.push((HIP, all_that_is_left.clone()));
    if let Some(present) = snapshot.host.variable(CUDA) {
        // The same numbers must not give the command NVIDIA GPUs that the variable hides now.
        let would_reveal = snapshot.gpus_of(Vendor::Nvidia).next().is_some()
            && !all_that_is_left.split(',').all(|index| present.split(',').any(|entry| entry == index));
        assignments.push((CUDA, if would_reveal { String::new() } else { all_that_is_left.clone() }));
    }
    if snapshot.host.variable(ORDINAL).is_some() {
        assignments.push((ORDINAL, all_that_is_left));
    }
    Some(assignments)
}

/// By UUID where that will do. Partitions share their card's, and some cards have none.
fn rocr_entry(snapshot: &Snapshot, device: &DeviceReport) -> Option<String> {
    if let (Some(uuid), None) = (device.facts.text(keys::UUID), device.subindex())
        && snapshot.gpus.iter().filter(|row| row.facts.text(keys::UUID) == Some(uuid)).count() == 1
    {
        return Some(uuid.into());
    }
    let of_hip = device.facts.get(hip::INDEX).filter(|_| is_unmasked(&snapshot.host));
    device.facts.get(kernel::KFD_GPU_INDEX).or(of_hip).map(|index| index.to_string())
}
