//! Runs `gpuq test` on the devices of a snapshot, and adds the results to that snapshot.
//!
//! All devices are first tested in parallel, each in its own worker process. The links between the devices that passed
//! are then tested by one worker for each runtime.

mod observer;
mod plan;
mod record;
mod size;
mod workers;

pub use plan::{BUSY, subjects};
use plan::{Refusal, Target};
pub use size::{MIB, MemorySize};
use workers::Assignment;

use super::child::Settings;
use super::reservations;
use crate::backend::cuda;
use crate::backend::test_protocol::{Step, TestRequest};
use crate::model::test_keys::{self as test, PASS, UNKNOWN};
use crate::model::{DeviceReport, Role, Snapshot, grouped, keys};
use crate::query::Selection;

/// The devices that a test will use, and the reasons why it will not use the others.
pub struct SelfTest {
    targets: Vec<Target>,
    refusals: Vec<(String, Refusal)>,
}

impl SelfTest {
    pub fn plan(snapshot: &Snapshot, selection: &Selection, size: MemorySize) -> SelfTest {
        let mut test = SelfTest { targets: Vec::new(), refusals: Vec::new() };
        for (label, decision) in plan::plan(snapshot, selection, size) {
            match decision {
                Ok(target) => test.targets.push(target),
                Err(refusal) => test.refusals.push((label, refusal)),
            }
        }
        test
    }

    /// Returns the IDs of the GPUs to reserve.
    pub fn gpus(&self, snapshot: &Snapshot) -> Vec<String> {
        let is_target =
            |device: &&DeviceReport| device.is_gpu() && self.targets.iter().any(|one| one.label == device.label());
        let devices = snapshot.gpus.iter().flat_map(DeviceReport::with_subdevices).filter(is_target);
        devices.map(|device| reservations::id_of(snapshot, device)).collect()
    }

    /// Runs the test with the survey's timeout. `watch` receives a description of the current work.
    pub fn run(self, snapshot: &mut Snapshot, survey: &super::Survey, watch: &mut dyn FnMut(String)) {
        for (label, (result, reason)) in self.refusals {
            record::worsen(record::facts_of(snapshot, &label), result, Some(reason));
        }
        let assignment = |target| Assignment {
            target,
            request: TestRequest { devices: vec![Target::clone(target).device], pairs: Vec::new() },
            steps: vec![Step::Compute, Step::Memory, Step::Transfer],
        };
        let reports =
            workers::run(&Vec::from_iter(self.targets.iter().map(assignment)), &survey.settings, &mut |activities| {
                let describe = |&(position, step, percent): &workers::Activity| {
                    let percent = percent.map_or(String::new(), |percent| format!(" {percent}%"));
                    format!("GPU {} {}{percent}", self.targets[position].label, format!("{step:?}").to_lowercase())
                };
                watch(activities.iter().map(describe).collect::<Vec<_>>().join(", "));
            });
        let mut passed = Vec::new();
        for (target, reports) in self.targets.iter().zip(&reports) {
            let facts = record::facts_of(snapshot, &target.label);
            facts.set(test::BACKEND, target.spec.backend.name().into());
            record::single(facts, reports);
            // A MIG slice has no peers.
            let is_slice = facts.has(&keys::SUBINDEX) && target.spec.backend == cuda::BACKEND;
            if facts.text(test::RESULT) == Some(PASS) && target.spec.backend.role() == Role::Native && !is_slice {
                passed.push((target.spec.backend.name(), target.clone()));
            }
        }
        for (_, targets) in grouped(passed.into_iter()).into_iter().filter(|(_, targets)| targets.len() > 1) {
            match plan::together(snapshot, targets.clone()) {
                Some(targets) => test_peers(snapshot, &targets, &survey.settings, watch),
                None => targets.iter().for_each(|target| {
                    let reason = "no visibility variable selects it together with its peers".into();
                    record::worsen(record::facts_of(snapshot, &target.label), UNKNOWN, Some(reason));
                }),
            }
        }
        snapshot.all_gpus_mut().for_each(record::summarize);
    }
}

/// Tests each ordered pair of one runtime's devices. A problem ends the worker, so another one takes the remaining pairs.
fn test_peers(snapshot: &mut Snapshot, targets: &[Target], settings: &Settings, watch: &mut dyn FnMut(String)) {
    let all = (0..targets.len()).flat_map(|near| (0..targets.len()).map(move |far| (near, far)));
    let (mut pairs, mut troubled): (Vec<_>, _) = (all.filter(|(near, far)| near != far).collect(), Vec::new());
    let labels = |(near, far): (usize, usize)| (targets[near].label.as_str(), targets[far].label.as_str());
    while !pairs.is_empty() {
        let request =
            TestRequest { devices: targets.iter().map(|target| target.device.clone()).collect(), pairs: pairs.clone() };
        let assignment = Assignment { target: &targets[0], request, steps: (0..pairs.len()).map(Step::Pair).collect() };
        let reports = workers::run(&[assignment], settings, &mut |activities| {
            if let [(_, Step::Pair(position), _)] = activities
                && let Some((near, far)) = pairs.get(*position).copied().map(labels)
            {
                watch(format!("peer access from GPU {near} to GPU {far}"));
            }
        });
        for (pair, report) in pairs.drain(..reports[0].len()).zip(&reports[0]) {
            record::pair(snapshot, labels(pair).0, labels(pair).1, report);
            troubled.extend([pair.0, pair.1].into_iter().filter(|_| matches!(report.outcome, Some(Err(_)))));
        }
        // A pair of two GPUs that already have a problem is skipped, so that a hang on every link is not waited out for each.
        pairs.retain(|(near, far)| !(troubled.contains(near) && troubled.contains(far)));
    }
}
