//! Runs the worker processes of `gpuq test`. A worker is killed when it has made no progress for the timeout.

use std::path::Path;
use std::time::Duration;

use super::observer::{Observer, StepReport};
use super::plan::Target;
use crate::backend::protocol::Request;
use crate::backend::test_protocol::{Problem, Step, TestRequest};
use crate::runner::{Ended, Runner};
use crate::survey::child::{self, Settings};

/// The variables that name the directories in which kernel compilers leave their files.
const SCRATCH_VARIABLES: [&str; 4] = ["TMPDIR", "TMP", "XDG_CACHE_HOME", "POCL_CACHE_DIR"];

/// The work of one process. `target` gives the runtime.
pub struct Assignment<'a> {
    pub target: &'a Target,
    pub request: TestRequest,
    pub steps: Vec<Step>,
}

/// What a running worker is doing: the position of its assignment, its step, and how far that step is, in percent.
pub type Activity = (usize, Step, Option<u8>);

/// Runs the assignments in parallel, and returns each one's reports once all workers have released their GPUs.
pub fn run(
    assignments: &[Assignment],
    settings: &Settings,
    watch: &mut dyn FnMut(&[Activity]),
) -> Vec<Vec<StepReport>> {
    let scratch = tempfile::Builder::new().prefix("gpuq-").tempdir().ok();
    let (mut runner, timeout) = (Runner::<usize, Observer>::new(), settings.timeout);
    let mut reports: Vec<Vec<StepReport>> = assignments.iter().map(|_| Vec::new()).collect();
    for (position, assignment) in assignments.iter().enumerate() {
        if let Err(error) = start(&mut runner, position, assignment, settings, scratch.as_ref().map(|one| one.path())) {
            let problem = Problem::unknown(format!("cannot start a process: {error}"));
            reports[position].push(StepReport::stopped(assignment.steps[0], problem));
        }
    }
    loop {
        for Ended { tag, listener, ending, output, .. } in runner.poll() {
            reports[tag] = listener.conclude(ending, &output, timeout, &assignments[tag].steps);
        }
        if runner.running.is_empty() && runner.exiting().next().is_none() {
            return reports;
        }
        // Each worker pauses before it measures speeds, and continues when no other worker is active.
        let (deadline, mut is_idle) =
            (runner.elapsed().saturating_add(timeout), runner.running.iter().all(|one| one.listener.is_paused));
        for worker in &mut runner.running {
            if std::mem::take(&mut worker.listener.has_progressed) || worker.listener.is_paused {
                worker.deadline = deadline;
            }
            if std::mem::take(&mut is_idle) {
                worker.listener.is_paused = false;
                worker.resume();
            } else if worker.listener.is_paused {
                worker.deadline = Duration::MAX;
            }
        }
        let active = runner.running.iter().filter(|one| !one.listener.is_paused);
        watch(&Vec::from_iter(
            active.filter_map(|one| Some((one.tag, one.listener.steps.last()?.step, one.listener.percent))),
        ));
        runner.wait(timeout);
    }
}

fn start(
    runner: &mut Runner<usize, Observer>,
    tag: usize,
    Assignment { target, request, .. }: &Assignment,
    settings: &Settings,
    scratch: Option<&Path>,
) -> std::io::Result<()> {
    let scratch =
        scratch.and_then(Path::to_str).into_iter().flat_map(|path| SCRATCH_VARIABLES.map(|name| (name, Some(path))));
    let variables: Vec<_> =
        target.variables.iter().map(|(name, value)| (name.0, Some(value.as_str()))).chain(scratch).collect();
    let request = Request {
        waits: request.pairs.is_empty(),
        library: target.library.clone(),
        test: Some(request.clone()),
        ..Request::default()
    };
    let settings = &Settings { keeps_output: true, ..settings.clone() };
    child::launch(target.spec, &request, settings, &variables, |launch| {
        runner.start(tag, launch, Observer::default(), settings.timeout)
    })
}
