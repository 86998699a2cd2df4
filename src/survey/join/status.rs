//! Decides each backend's final status, using the GPUs that other backends found. For example, CUDA's "no device" error
//! is a failure only if the machine has an NVIDIA GPU that CUDA should report.

use crate::backend::protocol::FailureKind;
use crate::diagnosis::Standing;
use crate::model::{DeviceReport, Role, Snapshot, Status};
use crate::survey::job::ProbeReport;
use crate::vendor_spec;

pub fn settle(snapshot: &mut Snapshot, reports: &[ProbeReport]) {
    for report in reports.iter().filter(|report| matches!(report.outcome.status, Status::Ok | Status::Failed)) {
        let backend = report.backend();
        let unlisted = unlisted_gpus(snapshot, report);
        let has_failed = report.outcome.status == Status::Failed;
        // In a container, a management library counts GPUs that it is not allowed to open, so its error is expected.
        let is_excused =
            backend.role() == Role::Management && snapshot.unreachable.iter().any(|gpu| backend.covers(gpu.vendor()));
        let status = match report.failure {
            Some(FailureKind::Implausible) => Status::Failed,
            // A driver's ICD file is often left behind when the driver is uninstalled, so this is not a failure.
            Some(FailureKind::Unloadable) if backend.role() == Role::Fallback => Status::NotInstalled,
            _ if !unlisted.is_empty() => Status::Failed,
            _ if report.devices.is_empty() => Status::NoDevices,
            _ if has_failed && !is_excused => Status::Failed,
            _ => Status::Ok,
        };
        let Some(settled) = snapshot.backends.iter_mut().find(|settled| **settled == report.outcome) else { continue };
        settled.status = status;
        // Name the unlisted GPUs, unless the backend failed before it listed any device.
        let failed_at_once = has_failed && report.devices.is_empty();
        if !unlisted.is_empty() && !failed_at_once {
            let cause = settled.message.as_ref().map_or(String::new(), |cause| format!("{cause}; "));
            settled.message = Some(format!("{cause}it does not list {}", unlisted.join(", ")));
        }
    }
}

/// Returns the addresses of the GPUs that the backend should report but does not. A backend should report its vendor's
/// accessible GPUs, except those that are hidden, unsupported or [`Standing::Secondary`] (such as an integrated GPU
/// next to a discrete one).
fn unlisted_gpus(snapshot: &Snapshot, report: &ProbeReport) -> Vec<String> {
    let backend = report.backend();
    let Some(vendor) = backend.vendor().filter(|_| !snapshot.lists_gpu_without_address(backend)) else {
        return Vec::new();
    };
    let has_good_reason = |gpu: &DeviceReport| {
        backend.role() == Role::Native
            && vendor_spec::of(vendor).is_some_and(|vendor| {
                (vendor.runtime.unsupported_family)(gpu).is_some()
                    || (vendor.runtime.may_omit)(snapshot, gpu, &report.outcome)
            })
    };
    snapshot
        .gpus_of(vendor)
        .filter(|gpu| gpu.is_gpu() && !gpu.is_seen_by(backend) && !gpu.is_hidden() && !has_good_reason(gpu))
        .filter(|gpu| Standing::of(snapshot, gpu) != Standing::Secondary)
        .map(|gpu| gpu.address().map_or_else(|| format!("GPU {}", gpu.label()), |address| address.to_string()))
        .collect()
}
