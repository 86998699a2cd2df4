//! Decides which devices `check`, `doctor`, `pick`, `arch` and `can-run` take into account. For example, a GPU that is
//! assigned to another job must not make `doctor` fail. All five commands classify devices with [`Standing`].
//!
//! The classification uses only what the kernel reports, so it is the same whether or not gpuq has started a runtime.
//! The one exception is a lost GPU, which only the vendor's management library (such as NVML) may be able to detect.

use super::access::{NODE_BLOCKED, NODE_MISSING, NOT_PASSED, has_own_node, obstacle};
use crate::model::{DeviceReport, Finding, Severity, Snapshot, findings, keys};
use crate::{catalogue, vendor_spec};

findings! {
    static CAUSES;
    NOT_ALLOCATED = ("not-allocated", Note, "node");
    INTEGRATED_UNUSED = ("integrated-unused", Note, "library") reads [keys::INTEGRATED];
    SECONDARY_UNUSED = ("secondary-unused", Note, "driver");
}

/// The class of a device, which determines whether commands such as `gpuq check` take the device into account. By
/// default, they consider only [`Primary`](Self::Primary) and [`Broken`](Self::Broken) GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// An accessible GPU that is intended for compute work. A visibility variable may still hide it.
    Primary,
    /// A GPU that should be accessible and is not: it has no driver or the wrong one, access is denied, or it is lost.
    Broken,
    /// A GPU that is intended for someone else: it is not passed into this container, the job's cgroup blocks it, or it
    /// is reserved for a virtual machine.
    Withheld,
    /// An integrated GPU in a machine that also has a discrete GPU, or an older NVIDIA model that is bound to nouveau
    /// in a machine that also has a working NVIDIA GPU.
    Secondary,
    /// An NPU, or a CPU that OpenCL or Vulkan lists.
    NotAGpu,
}

impl Standing {
    /// Classifies one device or subdevice. The snapshot must contain all of the machine's GPUs, because the class
    /// depends on the others. For example, an integrated GPU is `Primary` if it is the only GPU.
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
        // If no cause is found, use the key `reason` from the snapshot. A newer gpuq may have saved the snapshot, and
        // may detect causes that this version cannot.
        let saved = || device.facts.text(keys::REASON).unwrap_or("it is inaccessible").into();
        Some(obstacle_of(snapshot, device).map_or_else(saved, |finding| finding.summary))
    }
}

/// Returns the problem that makes the device inaccessible. A problem with a GPU also applies to its subdevices.
pub fn obstacle_of(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    obstacle(&snapshot.host, snapshot.parent_gpu(device)).or_else(|| obstacle(&snapshot.host, device))
}

/// Returns a finding if the vendor's management library, such as NVML, shows that the GPU has stopped responding or
/// needs a reset.
pub fn loss(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    vendor_spec::of(device.vendor())?.checks.loss.iter().find_map(|check| check(snapshot, snapshot.parent_gpu(device)))
}

/// Whether the device is an integrated GPU. If the survey did not request the key `integrated`, the answer is derived
/// from the kernel's facts.
pub fn is_integrated(snapshot: &Snapshot, device: &DeviceReport) -> bool {
    let gpu = snapshot.parent_gpu(device);
    let derived = || catalogue::derive(keys::INTEGRATED, &gpu.facts, &snapshot.host);
    gpu.facts.get(keys::INTEGRATED).or_else(derived) == Some(true)
}

fn discrete_gpus(snapshot: &Snapshot) -> impl Iterator<Item = &DeviceReport> {
    snapshot.cards().filter(|gpu| gpu.is_gpu() && !is_integrated(snapshot, gpu))
}

/// Returns the GPU that programs should use instead of `device`, such as the discrete GPU if `device` is integrated.
/// The result may be a broken GPU, so that an integrated GPU is never silently used in place of a broken discrete one.
fn preferred_gpu<'a>(snapshot: &'a Snapshot, device: &DeviceReport) -> Option<&'a DeviceReport> {
    if is_integrated(snapshot, device) {
        return discrete_gpus(snapshot).find(|gpu| !is_withheld_on_purpose(snapshot, gpu));
    }
    let vendor = vendor_spec::of(device.vendor())?;
    snapshot.gpus_of(device.vendor()).find(|other| (vendor.driver.is_left_for_display)(device, other))
}

fn is_withheld(snapshot: &Snapshot, device: &DeviceReport) -> bool {
    let is_closed = || obstacle_of(snapshot, device).is_some_and(|found| is_closed_by_scheduler(snapshot, &found));
    !device.is_reachable()
        && (is_withheld_on_purpose(snapshot, device) || (is_closed() && !has_own_node(&snapshot.host, device)))
}

/// Whether the GPU is inaccessible by design, for example because it is assigned to another container, job or virtual
/// machine. If a container or job blocks every GPU, gpuq assumes a configuration mistake and the result is `false`.
pub fn is_withheld_on_purpose(snapshot: &Snapshot, device: &DeviceReport) -> bool {
    !device.is_reachable()
        && obstacle_of(snapshot, device)
            .is_some_and(|found| found.severity() == Severity::Note || as_withheld(snapshot, device, &found).is_some())
}

fn is_closed_by_scheduler(snapshot: &Snapshot, finding: &Finding) -> bool {
    finding.kind == NODE_BLOCKED || (finding.kind == NODE_MISSING && snapshot.host.container)
}

/// Returns a note that the GPU is not assigned to this job or container, to replace `found`, the finding that explains
/// why the GPU is inaccessible. Returns `None` if the process was given no other GPU, or if `found` has another cause.
fn as_withheld(snapshot: &Snapshot, device: &DeviceReport, found: &Finding) -> Option<Finding> {
    // An accessible integrated GPU shows that GPUs were assigned to this process only in a container, which sees only
    // the devices passed into it. A job's cgroup often leaves an integrated GPU open to every job.
    let was_given = |gpu: &&DeviceReport| {
        gpu.is_gpu() && (!is_integrated(snapshot, gpu) || (found.kind == NODE_MISSING && snapshot.host.container))
    };
    snapshot.gpus.iter().filter(|gpu| gpu.is_reachable()).find(was_given)?;
    // A GPU without a driver has no device node that would show who may use it. Assume that such a GPU is not assigned
    // to this process if the container or job also blocks a working GPU of the same vendor.
    let is_blocked_for_job = |gpu: &DeviceReport| {
        let found = obstacle(&snapshot.host, gpu).filter(|_| gpu.vendor() == device.vendor());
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
        && snapshot.unreachable.iter().any(is_blocked_for_job)
    {
        NOT_ALLOCATED.says("not allocated to this job or container")
    } else {
        return None;
    };
    let evidence = found.evidence.first().filter(|_| found.kind == NODE_BLOCKED);
    Some(note.because([evidence.unwrap_or(&found.summary)]))
}

/// Downgrades a fault or warning to a note if this process is not expected to compute on the device, so that `doctor`
/// does not fail because of it. Examples are another job's GPU, and an integrated GPU next to a discrete one.
pub fn downgrade(snapshot: &Snapshot, device: &DeviceReport, finding: Finding) -> Finding {
    if finding.severity() == Severity::Note {
        return finding;
    }
    let other = || preferred_gpu(snapshot, device).map(DeviceReport::label).unwrap_or_default();
    let (kind, evidence) = match Standing::of(snapshot, device) {
        Standing::Primary | Standing::Broken => return finding,
        Standing::Withheld => return as_withheld(snapshot, device, &finding).unwrap_or(finding),
        Standing::NotAGpu => (INTEGRATED_UNUSED, "it is not a GPU".into()),
        Standing::Secondary if is_integrated(snapshot, device) => {
            (INTEGRATED_UNUSED, format!("it is integrated, and GPU {} is discrete", other()))
        }
        Standing::Secondary => {
            (SECONDARY_UNUSED, format!("it is an older model than GPU {}, and is left for a display", other()))
        }
    };
    let is_fixable = finding.kind != super::driver::CHIP_UNSUPPORTED;
    let remedy = finding.remedy.filter(|_| is_fixable).map(|remedy| format!("to use it too, {remedy}"));
    Finding { kind, remedy, ..finding }.because([evidence])
}
