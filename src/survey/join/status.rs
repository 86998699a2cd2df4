//! Whether a runtime's silence is a failure, which depends on what GPUs the machine has.

use crate::backend::protocol::FailureKind;
use crate::diagnosis::Standing;
use crate::model::{DeviceReport, Role, Snapshot, Status};
use crate::survey::job::ProbeReport;
use crate::vendor_spec;

pub fn settle(snapshot: &mut Snapshot, reports: &[ProbeReport]) {
    for report in reports.iter().filter(|report| matches!(report.outcome.status, Status::Ok | Status::Failed)) {
        let backend = report.backend();
        let unlisted = unlisted_cards(snapshot, report);
        let has_failed = report.outcome.status == Status::Failed;
        // In a container, a management library counts the cards that it then may not open.
        let is_excused =
            backend.role() == Role::Management && snapshot.unreachable.iter().any(|card| backend.covers(card.vendor()));
        let status = match report.failure {
            Some(FailureKind::Implausible) => Status::Failed,
            // A driver's entry is often left behind when the driver is removed.
            Some(FailureKind::Unloadable) if backend.role() == Role::Fallback => Status::NotInstalled,
            _ if !unlisted.is_empty() => Status::Failed,
            _ if report.devices.is_empty() => Status::NoDevices,
            _ if has_failed && !is_excused => Status::Failed,
            _ => Status::Ok,
        };
        let Some(settled) = snapshot.backends.iter_mut().find(|settled| **settled == report.outcome) else { continue };
        settled.status = status;
        // It goes without saying that a backend which failed at once lists no card.
        let failed_at_once = has_failed && report.devices.is_empty();
        if !unlisted.is_empty() && !failed_at_once {
            let omission = format!("it does not list {}", unlisted.join(", "));
            settled.message = Some(match &settled.message {
                Some(cause) => format!("{cause}; {omission}"),
                None => omission,
            });
        }
    }
}

/// The addresses of the backend's own GPUs that are accessible, visible and not secondary, and that it does not list.
fn unlisted_cards(snapshot: &Snapshot, report: &ProbeReport) -> Vec<String> {
    let backend = report.backend();
    let Some(vendor) = backend.vendor().filter(|_| !snapshot.lists_gpu_without_address(backend)) else {
        return Vec::new();
    };
    let has_good_reason = |card: &DeviceReport| {
        backend.role() == Role::Native
            && vendor_spec::of(vendor).is_some_and(|vendor| {
                (vendor.runtime.unsupported_family)(card).is_some()
                    || (vendor.runtime.may_omit)(snapshot, card, &report.outcome)
            })
    };
    snapshot
        .gpus_of(vendor)
        .filter(|card| card.is_gpu() && !card.is_seen_by(backend) && !card.is_hidden() && !has_good_reason(card))
        .filter(|card| Standing::of(snapshot, card) != Standing::Secondary)
        .map(|card| card.address().map_or_else(|| format!("GPU {}", card.label()), |address| address.to_string()))
        .collect()
}
