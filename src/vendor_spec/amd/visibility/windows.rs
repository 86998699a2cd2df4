//! HIP's mask on Windows, as CLR's `parseRequestedDeviceList` reads it. There is no ROCr under it, and it is a set that
//! reorders nothing.

use crate::backend::hip;
use crate::model::{BackendReport, DeviceReport, NO_DEVICE, Snapshot, Status, Variable, Vendor};
use crate::vendor_spec::spec::{Assignments, joined};

/// The entries before the first mistake, each once. One that names a UUID has no index.
fn entries(mask: &str, cards: usize) -> Vec<Option<usize>> {
    let read = |entry: &str| match entry.parse::<usize>() {
        _ if entry.starts_with("GPU-") => Some(None),
        Ok(index) if index < cards && !entry.starts_with('+') => Some(Some(index)),
        _ => None,
    };
    let mut entries = Vec::new();
    for entry in mask.trim_matches('"').split(',').filter(|entry| !entry.is_empty()).map_while(read) {
        entries.extend((entry.is_none() || !entries.contains(&entry)).then_some(entry));
    }
    entries
}

/// Nothing tells which card an index means, so a card is hidden only once HIP has listed all that it was given.
pub fn hides(snapshot: &Snapshot, variable: Variable) -> bool {
    let has_answered = |report: &&BackendReport| {
        report.library.is_some() && report.code.map_or(report.call.is_none(), |code| code == NO_DEVICE)
    };
    let listed = snapshot.report(hip::BACKEND).filter(has_answered).map(BackendReport::device_count);
    let given = snapshot.host.variable(variable).map(|mask| entries(mask, snapshot.gpus_of(Vendor::Amd).count()).len());
    given.is_some() && listed == given
}

/// `own` is HIP's own variable, which overrules `in_force`. The mask also counts the cards that HIP then drops, so with
/// such a card there is no telling which index is whose.
pub fn assignments_for(
    snapshot: &Snapshot,
    rows: &[&DeviceReport],
    own: Variable,
    in_force: Variable,
) -> Option<Assignments> {
    let listed = snapshot
        .report(hip::BACKEND)
        .filter(|report| report.status == Status::Ok || report.call.is_none())?
        .device_count();
    if snapshot.gpus_of(Vendor::Amd).any(|gpu| !gpu.is_seen_by(hip::BACKEND) && !gpu.is_hidden()) {
        // If all that HIP lists was chosen, every index can be named, because HIP will drop the others again.
        let every = (0..snapshot.gpus_of(Vendor::Amd).count()).map(|index| Some(index.to_string()));
        let value = snapshot.host.variable(in_force).map(Into::into).or_else(|| joined(every))?;
        return (rows.len() == listed).then(|| vec![(own, value)]);
    }
    let mut indices: Vec<usize> = match snapshot.host.variable(in_force) {
        Some(mask) => entries(mask, usize::MAX).into_iter().take(listed).collect::<Option<_>>()?,
        None => (0..listed).collect(),
    };
    indices.sort_unstable();
    let entry = |row: &&DeviceReport| Some(indices.get(row.facts.get(hip::INDEX)? as usize)?.to_string());
    Some(vec![(own, joined(rows.iter().map(entry))?)])
}
