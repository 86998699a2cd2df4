//! What a survey would have met on the machine that a saved snapshot is of. The plan itself decides, so the two agree.

use super::job::ProbeReport;
use super::plan;
use super::requirements::Requirements;
use crate::catalogue;
use crate::model::{Backend, DeviceReport, Facts, Host, KeyInfo, Snapshot};

/// The backends that the question would have started.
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

/// The snapshot without what the other backends told.
fn as_reported_by(asked: &[Backend], snapshot: &Snapshot) -> Snapshot {
    let is_told = |device: &DeviceReport| asked.iter().any(|&backend| device.facts.has_any_from(backend));
    let mut known = snapshot.clone();
    known.backends.retain(|report| asked.iter().any(|backend| backend.name() == report.name));
    known.gpus.retain(is_told);
    for card in &mut known.gpus {
        card.subdevices.retain(is_told);
        // A card and its parts lend each other their values.
        let derived: Vec<&KeyInfo> =
            card.with_subdevices().flat_map(|device| derivable(asked, &device.facts, &snapshot.host)).collect();
        card.update_all(|device| {
            device.facts = only(&device.facts, |key| match key.backend() {
                Some(backend) => asked.contains(&backend),
                None => derived.contains(&key) || catalogue::inputs_of(key).is_empty(),
            });
        });
    }
    known
}

/// The keys that follow from what these backends told.
fn derivable(asked: &[Backend], facts: &Facts, host: &Host) -> Vec<&'static KeyInfo> {
    let told = only(facts, |key| key.backend().is_some_and(|backend| asked.contains(&backend)));
    catalogue::derive_all(&told, host).into_iter().filter(|(_, fact)| fact.is_ok()).map(|(key, _)| key).collect()
}

fn only(facts: &Facts, is_kept: impl Fn(&KeyInfo) -> bool) -> Facts {
    let kept = facts.known().filter(|(key, _)| is_kept(key));
    Facts::new(kept.map(|(key, fact)| (key, fact.clone())).collect(), Vec::new())
}
