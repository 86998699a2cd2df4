//! Checks whether a saved snapshot has everything that a survey's requirements need.

use super::replay;
use super::requirements::Requirements;
use crate::backend;
use crate::model::{Backend, BackendReport, DeviceReport, KeyInfo, MissingKind, Role, Snapshot, Status};

/// Returns a description of something that the requirements need and the snapshot was saved without.
pub fn shortfall(requirements: &Requirements, snapshot: &Snapshot) -> Option<String> {
    omitted_vendor(requirements, snapshot)
        .map(|vendor| format!("its {vendor} GPUs"))
        .or_else(|| skipped_backend(requirements, snapshot).map(|backend| format!("asking {}", backend.title())))
        .or_else(|| unasked_key(requirements, snapshot))
}

/// Whether the user passed `--active` and needs a key that requires it, but the snapshot was saved without that key.
pub fn lacks_active_keys(requirements: &Requirements, snapshot: &Snapshot) -> bool {
    let specs = backend::ALL.iter().filter(|spec| requirements.active && requirements.is_active_for(spec));
    let mut keys = specs.flat_map(|spec| spec.keys()).filter(|key| key.is_active());
    keys.any(|key| devices(snapshot).any(|device| is_marked_unasked(device, key)))
}

fn devices(snapshot: &Snapshot) -> impl Iterator<Item = &DeviceReport> {
    snapshot.gpus.iter().flat_map(DeviceReport::with_subdevices)
}

fn is_marked_unasked(device: &DeviceReport, key: &KeyInfo) -> bool {
    matches!(device.fact(key), Some(Err(reason)) if reason.kind() == MissingKind::NotAsked)
}

fn omitted_vendor<'a>(requirements: &Requirements, snapshot: &'a Snapshot) -> Option<&'a String> {
    let is_wanted = |name: &&String| {
        let is_covered = |backend: &Backend| backend.vendor().is_none_or(|vendor| vendor.name() == *name);
        (requirements.backends.is_empty() || requirements.backends.iter().any(is_covered))
            && (requirements.vendors.is_empty() || requirements.vendors.iter().any(|vendor| vendor.name() == *name))
    };
    snapshot.scope.as_ref()?.omitted_vendors.iter().find(is_wanted)
}

fn skipped_backend(requirements: &Requirements, snapshot: &Snapshot) -> Option<Backend> {
    let is_skipped = |report: &BackendReport| report.status == Status::Skipped;
    let is_named = |backend: Backend| {
        requirements.backends.contains(&backend) || requirements.named().any(|key| key.backend() == Some(backend))
    };
    let would_answer_for = |backend: Backend, gpu: &DeviceReport| match backend.role() {
        Role::Fallback => {
            is_named(backend)
                || (backend == backend::first_fallback().backend && backend::native_runtime(gpu.vendor()).is_none())
        }
        _ => backend.covers(gpu.vendor()) && requirements.concerns(gpu.vendor()),
    };
    let skipped = Backend::all().filter(|&backend| snapshot.report(backend).is_some_and(is_skipped));
    let relevant: Vec<_> =
        skipped.filter(|&backend| snapshot.gpus.iter().any(|gpu| would_answer_for(backend, gpu))).collect();
    // Work out which backends a live survey would start only if a relevant backend was skipped. That work is slow for
    // many hosts, and a full snapshot never needs it.
    let asked = if relevant.is_empty() { Vec::new() } else { replay::backends_asked(requirements, snapshot) };
    relevant.into_iter().find(|backend| asked.contains(backend))
}

fn unasked_key(requirements: &Requirements, snapshot: &Snapshot) -> Option<String> {
    devices(snapshot).find_map(|device| {
        let asked = device.facts.asked.as_ref()?;
        let is_listed = |key: &KeyInfo| key.backend().is_some_and(|backend| device.facts.has_any_from(backend));
        let is_absent = |key: &KeyInfo| is_listed(key) && key.applies_to(device.vendor()) && device.fact(key).is_none();
        let is_lacking = |key: &&KeyInfo| !asked.contains(key) && (is_marked_unasked(device, key) || is_absent(key));
        match requirements.everything {
            true => Some("most keys".into()),
            false => requirements.named().find(is_lacking).map(|key| format!("the key {}", key.name())),
        }
    })
}
