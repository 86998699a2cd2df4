//! Which devices count for a verdict. `check`, `doctor`, `pick`, `arch` and `can-run` all decide by [`Standing`].
//!
//! A standing follows from what the kernel reports, so a survey that starts no runtime classifies devices as a full one
//! does. The one exception is a GPU that only its management library reports as lost.

use super::access::{NODE_BLOCKED, NODE_MISSING, NOT_PASSED, has_own_node, obstacle};
use crate::model::{DeviceReport, Finding, Severity, Snapshot, findings, keys};
use crate::{catalogue, vendor_spec};

findings! {
    static CAUSES;
    NOT_ALLOCATED = ("not-allocated", Note, "node");
    INTEGRATED_UNUSED = ("integrated-unused", Note, "library") reads [keys::INTEGRATED];
    SECONDARY_UNUSED = ("secondary-unused", Note, "driver");
}

/// What a device means for a verdict on its machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// An accessible GPU that the machine is meant to compute on. A visibility variable may still hide it.
    Primary,
    /// A GPU that should be accessible and is not: it has no driver or the wrong one, access is denied, or it is lost.
    Broken,
    /// A GPU that is meant for someone else: it is not passed into this container, the job's cgroup blocks it, or it is
    /// reserved for a virtual machine.
    Withheld,
    /// An integrated GPU beside a discrete one, or an older model on nouveau beside a working NVIDIA GPU.
    Secondary,
    /// An NPU, or a processor that OpenCL or Vulkan lists.
    NotAGpu,
}

impl Standing {
    /// Classifies one device or subdevice. The snapshot must be whole, because the other GPUs affect the answer.
    pub fn of(snapshot: &Snapshot, device: &DeviceReport) -> Standing {
        if !device.is_gpu() {
            Standing::NotAGpu
        } else if preferred_gpu(snapshot, device).is_some() {
            Standing::Secondary
        } else if is_withheld(snapshot, device) {
            Standing::Withheld
        } else if !device.is_reachable() || loss(snapshot, device).is_some() {
            Standing::Broken
        } else {
            Standing::Primary
        }
    }

    /// Returns why the device is inaccessible or lost, or `None` if it is neither.
    pub(crate) fn why_unavailable(snapshot: &Snapshot, device: &DeviceReport) -> Option<String> {
        if device.is_reachable() {
            return loss(snapshot, device).map(|finding| finding.summary);
        }
        // A newer gpuq may have saved a cause that this one does not know.
        let saved = || device.facts.text(keys::REASON).unwrap_or("it is inaccessible").into();
        Some(obstacle_of(snapshot, device).map_or_else(saved, |finding| finding.summary))
    }
}

/// Returns what makes the device inaccessible. An obstacle to a GPU also applies to its subdevices.
pub fn obstacle_of(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    obstacle(&snapshot.host, snapshot.parent_gpu(device)).or_else(|| obstacle(&snapshot.host, device))
}

/// Returns the management library's evidence that an accessible GPU is lost.
pub fn loss(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    vendor_spec::of(device.vendor())?.checks.loss.iter().find_map(|check| check(snapshot, snapshot.parent_gpu(device)))
}

/// A survey that did not ask for `integrated` still has the kernel's facts that it follows from.
pub fn is_integrated(snapshot: &Snapshot, device: &DeviceReport) -> bool {
    let card = snapshot.parent_gpu(device);
    let derived = || catalogue::derive(keys::INTEGRATED, &card.facts, &snapshot.host);
    card.facts.get(keys::INTEGRATED).or_else(derived) == Some(true)
}

fn discrete_gpus(snapshot: &Snapshot) -> impl Iterator<Item = &DeviceReport> {
    snapshot.cards().filter(|card| card.is_gpu() && !is_integrated(snapshot, card))
}

/// Returns the GPU beside which this one is secondary. A broken GPU qualifies, so an integrated one never replaces it.
fn preferred_gpu<'a>(snapshot: &'a Snapshot, device: &DeviceReport) -> Option<&'a DeviceReport> {
    if is_integrated(snapshot, device) {
        return discrete_gpus(snapshot).find(|card| !is_withheld_on_purpose(snapshot, card));
    }
    let vendor = vendor_spec::of(device.vendor())?;
    snapshot.gpus_of(device.vendor()).find(|other| (vendor.driver.is_left_for_display)(device, other))
}

fn is_withheld(snapshot: &Snapshot, device: &DeviceReport) -> bool {
    let is_closed = || obstacle_of(snapshot, device).is_some_and(|found| is_closed_by_scheduler(snapshot, &found));
    !device.is_reachable()
        && (is_withheld_on_purpose(snapshot, device) || (is_closed() && !has_own_node(&snapshot.host, device)))
}

/// Whether the GPU is withheld, and that is no mistake. A container or a job that has no GPU at all is a mistake.
pub fn is_withheld_on_purpose(snapshot: &Snapshot, device: &DeviceReport) -> bool {
    !device.is_reachable()
        && obstacle_of(snapshot, device)
            .is_some_and(|found| found.severity() == Severity::Note || as_withheld(snapshot, device, &found).is_some())
}

fn is_closed_by_scheduler(snapshot: &Snapshot, finding: &Finding) -> bool {
    finding.kind == NODE_BLOCKED || (finding.kind == NODE_MISSING && snapshot.host.container)
}

/// Returns the note that replaces an obstacle, if the process was given other GPUs instead of this one.
fn as_withheld(snapshot: &Snapshot, device: &DeviceReport, found: &Finding) -> Option<Finding> {
    // A container gets only what it was given. A job's cgroup often leaves an integrated GPU open to every job.
    let was_given = |card: &&DeviceReport| {
        card.is_gpu() && (!is_integrated(snapshot, card) || (found.kind == NODE_MISSING && snapshot.host.container))
    };
    snapshot.gpus.iter().filter(|card| card.is_reachable()).find(was_given)?;
    // A GPU with no driver has no node that could show whose it is. It is the host's if a working one is withheld too.
    let is_kept_out = |card: &DeviceReport| {
        let found = obstacle(&snapshot.host, card).filter(|_| card.vendor() == device.vendor());
        found.is_some_and(|found| {
            (found.kind == NOT_PASSED && snapshot.host.container) || is_closed_by_scheduler(snapshot, &found)
        })
    };
    let note = if found.kind == NODE_BLOCKED {
        NOT_ALLOCATED.says("not allocated to this job: a device cgroup blocks it")
    } else if is_closed_by_scheduler(snapshot, found) {
        NOT_PASSED.says("not passed into this container")
    } else if found.step() != "node"
        && found.severity() == Severity::Fault
        && snapshot.unreachable.iter().any(is_kept_out)
    {
        NOT_ALLOCATED.says("not allocated to this job or container")
    } else {
        return None;
    };
    Some(note.because(
        found.evidence.first().cloned().filter(|_| found.kind == NODE_BLOCKED).or(Some(found.summary.clone())),
    ))
}

/// Lowers a finding to a note if the device does not count for a verdict.
pub fn excuse(snapshot: &Snapshot, device: &DeviceReport, finding: Finding) -> Finding {
    if finding.severity() == Severity::Note {
        return finding;
    }
    let (kind, evidence) = match Standing::of(snapshot, device) {
        Standing::Primary | Standing::Broken => return finding,
        Standing::Withheld => return as_withheld(snapshot, device, &finding).unwrap_or(finding),
        Standing::NotAGpu => (INTEGRATED_UNUSED, "it is not a GPU".into()),
        Standing::Secondary => {
            let other = preferred_gpu(snapshot, device).map(DeviceReport::label).unwrap_or_default();
            match is_integrated(snapshot, device) {
                true => (INTEGRATED_UNUSED, format!("it is integrated, and GPU {other} is discrete")),
                false => {
                    (SECONDARY_UNUSED, format!("it is an older model than GPU {other}, and is left for a display"))
                }
            }
        }
    };
    let is_fixable = finding.kind != super::driver::CHIP_UNSUPPORTED;
    let remedy = finding.remedy.filter(|_| is_fixable).map(|remedy| format!("to use it too, {remedy}"));
    Finding { kind, remedy, ..finding }.because([evidence])
}
