//! Determines which backends a survey would have started on the machine where a saved snapshot was taken. The `plan`
//! module of a live survey makes the choices, with the saved values in place of the probes' reports.

use super::job::ProbeReport;
use super::plan;
use super::requirements::Requirements;
use crate::catalogue;
use crate::model::{Backend, DeviceReport, Facts, Host, KeyInfo, Snapshot};

/// Returns the backends that a survey with these requirements would have started.
pub fn backends_asked(requirements: &Requirements, snapshot: &Snapshot) -> Vec<Backend> {
    let mut probes: Vec<ProbeReport> = Vec::new();
    loop {
        let asked: Vec<Backend> = probes.iter().map(ProbeReport::backend).collect();
        let known = as_reported_by(&asked, snapshot);
        let jobs = plan::next(&plan::State {
            requirements,
            host: &snapshot.host,
            probes: &probes.iter().collect::<Vec<_>>(),
            known: &|| &known,
            installed_drivers: &|_, _| Vec::new(),
        });
        if jobs.is_empty() {
            return asked;
        }
        probes.extend(jobs.into_iter().map(ProbeReport::new));
    }
}

/// Returns a copy of the snapshot that has only what the backends in `asked` reported.
fn as_reported_by(asked: &[Backend], snapshot: &Snapshot) -> Snapshot {
    let is_reported = |device: &DeviceReport| asked.iter().any(|&backend| device.facts.has_any_from(backend));
    let mut known = snapshot.clone();
    known.backends.retain(|report| asked.iter().any(|backend| backend.name() == report.name));
    known.gpus.retain(is_reported);
    for gpu in &mut known.gpus {
        gpu.subdevices.retain(is_reported);
        // A GPU and its subdevices share values, so keep a key if it can be derived for any one of them.
        let derived: Vec<&KeyInfo> =
            gpu.with_subdevices().flat_map(|device| derivable(asked, &device.facts, &snapshot.host)).collect();
        gpu.update_all(|device| {
            device.facts = filter_facts(&device.facts, |key| match key.backend() {
                Some(backend) => asked.contains(&backend),
                None => derived.contains(&key) || catalogue::inputs_of(key).is_empty(),
            });
        });
    }
    known
}

/// Returns the vendor-independent keys that can be derived from what the backends in `asked` reported.
fn derivable(asked: &[Backend], facts: &Facts, host: &Host) -> Vec<&'static KeyInfo> {
    let reported = filter_facts(facts, |key| key.backend().is_some_and(|backend| asked.contains(&backend)));
    catalogue::derive_all(&reported, host).into_iter().filter(|(_, fact)| fact.is_ok()).map(|(key, _)| key).collect()
}

fn filter_facts(facts: &Facts, is_kept: impl Fn(&KeyInfo) -> bool) -> Facts {
    let kept = facts.known().filter(|(key, _)| is_kept(key));
    Facts::new(kept.map(|(key, fact)| (key, fact.clone())).collect(), Vec::new())
}
