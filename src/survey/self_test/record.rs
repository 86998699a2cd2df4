//! Stores the results of `gpuq test` in the `test.` keys of a snapshot.

use super::observer::StepReport;
use crate::backend::test_protocol::{Figure, Problem, ProblemKind, Step};
use crate::model::test_keys::{self as test, FAIL, PASS, RESULTS, SKIPPED, UNKNOWN};
use crate::model::{DeviceReport, Facts, Key, Missing, Snapshot};

const OK: &str = "ok";
const FAILED: &str = "failed";
const PEER_ADVICE: &str = "check whether PCIe ACS or the IOMMU redirects the traffic between the GPUs";

pub fn facts_of<'a>(snapshot: &'a mut Snapshot, label: &str) -> &'a mut Facts {
    let gpu = snapshot.all_gpus_mut().find(|gpu| gpu.with_subdevices().any(|device| device.label() == label));
    let gpu = gpu.expect("the plan was made from this snapshot");
    match gpu.subdevices.iter().position(|subdevice| subdevice.label() == label) {
        Some(position) => &mut gpu.subdevices[position].facts,
        None => &mut gpu.facts,
    }
}

fn rank(result: Option<&str>) -> Option<usize> {
    RESULTS.iter().position(|known| Some(*known) == result)
}

/// Sets the result and its reason, unless the device already has a result that is at least as bad.
pub fn worsen(facts: &mut Facts, result: &str, reason: Option<String>) {
    if rank(Some(result)) > rank(facts.text(test::RESULT)) {
        facts.set(test::RESULT, result.into());
        reason.into_iter().for_each(|reason| facts.set(test::REASON, reason));
    }
}

fn stop(facts: &mut Facts, key: Key<String>, problem: &Problem, subject: &str) {
    let (is_failure, message) = (problem.is_failure(), &problem.message);
    match is_failure {
        true => facts.set(key, FAILED.into()),
        false if facts.text(key) == Some(FAILED) => {}
        false => facts.put(key, Err(Missing::other(message.as_str()))),
    }
    worsen(facts, if is_failure { FAIL } else { UNKNOWN }, Some(format!("{subject}: {message}")));
}

/// Stores a measured value. If the key has a value, the lower one is kept.
fn measure(facts: &mut Facts, &(figure, value): &(Figure, u64)) {
    let key = match figure {
        Figure::VerifiedBytes => test::MEMORY_VERIFIED,
        Figure::Bandwidth => test::BANDWIDTH,
        Figure::ToGpu => test::TO_GPU,
        Figure::FromGpu => test::FROM_GPU,
        Figure::PeerBandwidth => test::PEER_BANDWIDTH,
    };
    facts.set(key, facts.get(key).map_or(value, |earlier| earlier.min(value)));
}

/// Stores the reports of the test of one device.
pub fn single(facts: &mut Facts, reports: &[StepReport]) {
    for StepReport { step, figures, outcome } in reports {
        let key = match step {
            Step::Compute => test::COMPUTE,
            Step::Memory => test::MEMORY,
            Step::Transfer | Step::Pair(_) => test::TRANSFER,
        };
        figures.iter().for_each(|figure| measure(facts, figure));
        match outcome {
            Some(Ok(true)) => facts.set(key, OK.into()),
            Some(Err(problem)) => stop(facts, key, problem, key.name().trim_start_matches("test.")),
            Some(Ok(false)) | None => {}
        }
    }
    if [test::COMPUTE, test::MEMORY, test::TRANSFER].iter().all(|&key| facts.text(key) == Some(OK)) {
        worsen(facts, PASS, None);
        facts.fill(test::BANDWIDTH.info(), || {
            Err(Missing::other("so little memory was tested that it fits in a cache"))
        });
    } else {
        worsen(facts, UNKNOWN, Some("the test ended early".into()));
    }
}

/// Stores the report of one pair, in which the device `near` accessed the memory of `far`.
pub fn pair(snapshot: &mut Snapshot, near: &str, far: &str, report: &StepReport) {
    match &report.outcome {
        Some(Ok(true)) => {
            let facts = facts_of(snapshot, near);
            report.figures.iter().for_each(|figure| measure(facts, figure));
            facts.set(test::PEERS_VERIFIED, [facts.items(test::PEERS_VERIFIED), vec![far.into()]].concat());
            facts.fill(test::PEERS.info(), || Ok(crate::model::Value::Text(OK.into())));
        }
        Some(Err(problem)) => {
            let is_typical = matches!(problem.kind, ProblemKind::WrongData | ProblemKind::Hang);
            let advice = if is_typical { format!("; {PEER_ADVICE}") } else { String::new() };
            let problem = Problem { message: format!("{}{advice}", problem.message), ..*problem };
            for label in [near, far] {
                stop(
                    facts_of(snapshot, label),
                    test::PEERS,
                    &problem,
                    &format!("peer access from GPU {near} to GPU {far}"),
                );
            }
        }
        Some(Ok(false)) | None => {}
    }
}

/// Gives a GPU whose subdevices were tested the worst of their results, and the lowest of their bandwidths. A subdevice
/// that is not hidden and was not selected counts as skipped.
pub fn summarize(gpu: &mut DeviceReport) {
    if !gpu.subdevices.iter().any(|subdevice| subdevice.facts.has(&test::RESULT)) {
        return;
    }
    let are_all_hidden = gpu.subdevices.iter().all(DeviceReport::is_hidden);
    for subdevice in gpu.subdevices.iter().filter(|subdevice| are_all_hidden || !subdevice.is_hidden()) {
        let result = subdevice.facts.text(test::RESULT).unwrap_or(SKIPPED);
        let reason = subdevice.facts.text(test::REASON).unwrap_or("it was not selected");
        worsen(&mut gpu.facts, result, (result != PASS).then(|| format!("subdevice {}: {reason}", subdevice.label())));
        subdevice
            .facts
            .get(test::BANDWIDTH)
            .into_iter()
            .for_each(|speed| measure(&mut gpu.facts, &(Figure::Bandwidth, speed)));
    }
}
