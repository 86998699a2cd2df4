//! `HIP_VISIBLE_DEVICES` on Windows, as `parseRequestedDeviceList` in AMD's CLR parses it. Windows has no ROCr layer,
//! and the variable only filters the GPUs without reordering them.

use super::HIP;
use crate::backend::hip;
use crate::model::{BackendReport, DeviceReport, NO_DEVICE, Snapshot, Status, Variable, Vendor};
use crate::vendor_spec::spec::{Assignments, joined};

/// Returns the indices before the first invalid entry, without duplicates. A UUID entry is returned as `None`.
fn entries(value: &str, gpu_count: usize) -> Vec<Option<usize>> {
    let read = |entry: &str| match entry.parse::<usize>() {
        _ if entry.starts_with("GPU-") => Some(None),
        Ok(index) if index < gpu_count && !entry.starts_with('+') => Some(Some(index)),
        _ => None,
    };
    let mut entries = Vec::new();
    for entry in value.trim_matches('"').split(',').filter(|entry| !entry.is_empty()).map_while(read) {
        entries.extend((entry.is_none() || !entries.contains(&entry)).then_some(entry));
    }
    entries
}

/// Returns whether the variable is the reason why HIP does not list some GPUs. gpuq cannot detect which GPU an index
/// refers to, so the result is true only if HIP lists exactly as many GPUs as the variable has valid entries.
pub fn hides(snapshot: &Snapshot, variable: Variable) -> bool {
    let has_answered = |report: &&BackendReport| {
        report.library.is_some() && report.code.map_or(report.call.is_none(), |code| code == NO_DEVICE)
    };
    let listed = snapshot.report(hip::BACKEND).filter(has_answered).map(BackendReport::device_count);
    let given =
        snapshot.host.variable(variable).map(|value| entries(value, snapshot.gpus_of(Vendor::Amd).count()).len());
    given.is_some() && listed == given
}

/// Returns the value of `HIP_VISIBLE_DEVICES` that selects these GPUs. `active_variable` is the variable that HIP reads
/// now, which the new value overrides.
///
/// The variable's indices also count the GPUs that HIP does not list, such as unsupported chips. If there is such a
/// GPU, gpuq cannot map indices to GPUs, and the result is `None` unless `gpus` are all the GPUs that HIP lists.
pub fn assignments_for(snapshot: &Snapshot, gpus: &[&DeviceReport], active_variable: Variable) -> Option<Assignments> {
    let report = snapshot.report(hip::BACKEND).filter(|report| report.status == Status::Ok || report.call.is_none())?;
    let listed = report.device_count();
    if snapshot.gpus_of(Vendor::Amd).any(|gpu| !gpu.is_seen_by(hip::BACKEND) && !gpu.is_hidden()) {
        // If `gpus` are all the GPUs that HIP lists, it is safe to name every index, because HIP will still omit the
        // GPUs that it omits now.
        let every = (0..snapshot.gpus_of(Vendor::Amd).count()).map(|index| Some(index.to_string()));
        let value = snapshot.host.variable(active_variable).map(Into::into).or_else(|| joined(every))?;
        return (gpus.len() == listed).then(|| vec![(HIP, value)]);
    }
    let mut indices: Vec<usize> = match snapshot.host.variable(active_variable) {
        Some(value) => entries(value, usize::MAX).into_iter().take(listed).collect::<Option<_>>()?,
        None => (0..listed).collect(),
    };
    indices.sort_unstable();
    let entry = |gpu: &&DeviceReport| Some(indices.get(gpu.facts.get(hip::INDEX)? as usize)?.to_string());
    Some(vec![(HIP, joined(gpus.iter().map(entry))?)])
}
