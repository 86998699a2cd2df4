//! Tidying the probes' reports before their devices are placed.

use crate::backend::{self, protocol::DeviceId, vulkan};
use crate::model::{Facts, Key, Missing, Role, Status};
use crate::survey::job::{ProbeReport, Purpose};

/// Folds each active probe into its passive one, and numbers a fallback's devices across its drivers.
///
/// The cheap sources come first, since they know the partitions and slices that the others' devices may be.
pub fn one_for_each_library(probes: &[&ProbeReport]) -> Vec<ProbeReport> {
    let (active, mut passive): (Vec<&ProbeReport>, Vec<_>) = probes.iter().partition(|probe| probe.job.request.active);
    passive.sort_by_key(|probe| backend::rank(probe.backend()));
    let mut reports: Vec<ProbeReport> = Vec::new();
    for probe in passive {
        let earlier = || reports.iter().filter(|report| report.backend() == probe.backend());
        // One driver can be installed under two names.
        if probe.real_library.is_some() && earlier().any(|report| report.real_library == probe.real_library) {
            continue;
        }
        let mut report = probe.clone();
        let active = active.iter().find(|active| active.backend() == probe.backend());
        if let Some(active) = active {
            absorb(&mut report, active);
        }
        if let Some(fallback) = &probe.job.spec.fallback {
            let first = earlier().map(|report| report.outcome.device_count() as u32).sum();
            renumber(&mut report, fallback.index, first);
            let all: Vec<Facts> = report.devices.values().cloned().collect();
            let omits_cpus = probe.job.purpose == Purpose::RowsButCpus;
            report
                .devices
                .retain(|_, facts| !(vulkan::is_a_second_view(facts, &all) || omits_cpus && (fallback.is_cpu)(facts)));
        }
        explain_gaps(&mut report, active.is_some());
        reports.push(report);
    }
    reports
}

fn absorb(report: &mut ProbeReport, active: &ProbeReport) {
    for (id, facts) in &mut report.devices {
        if let Some(more) = active.devices.get(id) {
            facts.extend(more);
        }
    }
    let (own, ended) = (&mut report.outcome, &active.outcome);
    if ended.status.is_partial() {
        own.status = ended.status.clone();
        own.message = ended.message.clone();
        own.call = ended.call.clone();
        own.code = ended.code;
    }
}

fn renumber(report: &mut ProbeReport, index_key: Key<u32>, first: u32) {
    for index in report.outcome.drivers.iter_mut().flat_map(|driver| &mut driver.devices) {
        *index = index.saturating_add(first);
    }
    for (DeviceId(index, subindex), mut facts) in std::mem::take(&mut report.devices) {
        let index = index.saturating_add(first);
        facts.set(index_key, index);
        report.devices.insert(DeviceId(index, subindex), facts);
    }
}

/// Gives a reason to each key that the probe was not asked for, or did not live to read.
fn explain_gaps(report: &mut ProbeReport, had_active_probe: bool) {
    let (outcome, spec) = (&report.outcome, report.job.spec);
    let was_cut_short = matches!(outcome.status, Status::Crashed | Status::TimedOut) && !had_active_probe;
    let reason = match &outcome.message {
        Some(_) if was_cut_short || had_active_probe => outcome.as_reason(),
        Some(_) | None => Missing::needs_active(),
    };
    // Most of the inventory's keys apply to only some cards, so an absent one may be no gap.
    let lacks_passive_keys = was_cut_short && spec.backend.role() != Role::Inventory;
    let gaps: Vec<_> = spec
        .keys()
        .filter(|key| key.is_active() || (lacks_passive_keys && !key.row.is_numbering && !key.row.is_slow))
        .collect();
    for (DeviceId(_, subindex), facts) in &mut report.devices {
        // An active probe asks only about whole devices.
        for key in gaps.iter().filter(|key| !key.is_active() || subindex.is_none()) {
            facts.fill(key, || Err(reason.clone()));
        }
    }
}
