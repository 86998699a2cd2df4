//! Prepares the probes' reports before their devices are matched to physical GPUs.

use crate::backend::{self, protocol::DeviceId, vulkan};
use crate::model::{Facts, Key, KeyInfo, Missing, Role, Status};
use crate::survey::job::{ProbeReport, Purpose};

/// Returns one report for each library. If a backend ran a second, active probe (which creates a context), its results
/// are merged into the first probe's report. The devices of OpenCL and Vulkan are numbered consecutively across their
/// drivers.
///
/// The kernel and the management libraries come first, because they report the partitions and MIG slices to which the
/// runtimes' devices are then matched.
pub fn one_for_each_library(probes: &[&ProbeReport]) -> Vec<ProbeReport> {
    let (active, mut passive): (Vec<&ProbeReport>, Vec<_>) = probes.iter().partition(|probe| probe.job.request.active);
    passive.sort_by_key(|probe| backend::rank(probe.backend()));
    let mut reports: Vec<ProbeReport> = Vec::new();
    for probe in passive {
        let earlier = || reports.iter().filter(|report| report.backend() == probe.backend());
        // Skip a library file that was already reported, because one driver can be installed under two names.
        if probe.real_library.is_some() && earlier().any(|report| report.real_library == probe.real_library) {
            continue;
        }
        let mut report = probe.clone();
        let active = active.iter().find(|active| active.backend() == probe.backend());
        if let Some(active) = active {
            merge_active(&mut report, active);
        }
        if let Some(fallback) = &probe.job.spec.fallback {
            let first = earlier().map(|report| report.outcome.device_count() as u32).sum();
            renumber(&mut report, fallback.index, first);
            let all: Vec<Facts> = report.devices.values().cloned().collect();
            let omits_cpus = probe.job.purpose == Purpose::DevicesExceptCpus;
            let is_omitted =
                |facts: &Facts| vulkan::is_duplicate(facts, &all) || omits_cpus && (fallback.is_cpu)(facts);
            report.devices.retain(|_, facts| !is_omitted(facts));
        }
        explain_gaps(&mut report, active.is_some());
        reports.push(report);
    }
    reports
}

fn merge_active(report: &mut ProbeReport, active: &ProbeReport) {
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

/// Records why the probe did not read a key: the key needs `--active`, or the probe crashed or timed out.
fn explain_gaps(report: &mut ProbeReport, had_active_probe: bool) {
    let (outcome, spec) = (&report.outcome, report.job.spec);
    let was_interrupted = matches!(outcome.status, Status::Crashed | Status::TimedOut) && !had_active_probe;
    let has_error = outcome.message.is_some() && (was_interrupted || had_active_probe);
    let reason = if has_error { outcome.as_reason() } else { Missing::needs_active() };
    // If the kernel backend crashed or timed out, do not blame its missing keys on that failure. Most of them apply to
    // only some GPUs, so they may be missing anyway.
    let lacks_passive_keys = was_interrupted && spec.backend.role() != Role::Inventory;
    let is_gap = |key: &&KeyInfo| key.is_active() || (lacks_passive_keys && !key.row.is_numbering && !key.row.is_slow);
    let gaps: Vec<_> = spec.keys().filter(is_gap).collect();
    for (DeviceId(_, subindex), facts) in &mut report.devices {
        // The keys that need `--active` do not apply to subdevices, because they are read only from whole devices.
        for key in gaps.iter().filter(|key| !key.is_active() || subindex.is_none()) {
            facts.fill(key, || Err(reason.clone()));
        }
    }
}
