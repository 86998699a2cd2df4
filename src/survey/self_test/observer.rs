//! Follows the events of one worker process of `gpuq test`.

use crate::backend::protocol::Event;
use crate::backend::test_protocol::{Figure, Problem, ProblemKind, Step, TestEvent};
use crate::runner::{Ending, Listener};

/// The limit on one line and on the number of steps, in case a library writes to the worker's pipe.
const LIMIT: usize = 1 << 17;

/// What a worker has reported about one step.
pub struct StepReport {
    pub step: Step,
    pub figures: Vec<(Figure, u64)>,
    /// `None` while the step runs, and `Ok(false)` if there was nothing to verify.
    pub outcome: Option<Result<bool, Problem>>,
}

#[derive(Default)]
pub struct Observer {
    pub steps: Vec<StepReport>,
    pub percent: Option<u8>,
    pub is_paused: bool,
    /// Whether an event has arrived since the supervisor last reset this field.
    pub has_progressed: bool,
    /// A problem that stopped the worker.
    problem: Option<Problem>,
    is_done: bool,
    call: Option<String>,
    line: Vec<u8>,
}

impl Listener for Observer {
    fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece.iter().take(LIMIT - self.line.len()));
            if piece.ends_with(b"\n")
                && let Ok(event) = serde_json::from_slice(&std::mem::take(&mut self.line))
            {
                self.apply(event);
            }
        }
    }

    fn has_ended(&self) -> bool {
        self.is_done || self.problem.is_some()
    }
}

impl Observer {
    fn apply(&mut self, event: Event) {
        self.has_progressed = true;
        let (count, current) = (self.steps.len(), self.steps.last_mut());
        match (event, current) {
            (Event::Call(call), _) => self.call = Some(call),
            (Event::Paused, _) => self.is_paused = true,
            (Event::Done(_), _) => self.is_done = true,
            (Event::Test(TestEvent::Stopped(problem)), _) => self.problem = Some(problem),
            (Event::Test(TestEvent::Progress(percent)), _) => self.percent = Some(percent),
            (Event::Test(TestEvent::Began(step)), _) if count < LIMIT => {
                self.steps.push(StepReport { step, figures: Vec::new(), outcome: None });
                self.percent = None;
            }
            (Event::Test(TestEvent::Measured(figure, value)), Some(step)) => step.figures.push((figure, value)),
            (Event::Test(TestEvent::Verified), Some(step)) => step.outcome = Some(Ok(true)),
            (Event::Test(TestEvent::NotApplicable), Some(step)) => step.outcome = Some(Ok(false)),
            _ => {}
        }
    }

    /// Returns one report for each of the `expected` steps that was reached. The list is shorter than `expected` only if
    /// its last report has a problem, so a worker that ends early cannot pass.
    pub fn conclude(
        mut self,
        ending: Ending,
        output: &[u8],
        timeout: std::time::Duration,
        expected: &[Step],
    ) -> Vec<StepReport> {
        let place = self.call.map_or(String::new(), |call| format!(" in {call}"));
        // A runtime that aborts prints the cause, such as the address of a memory fault.
        let output = String::from_utf8_lossy(output);
        let last_words = output.lines().rfind(|line| !line.trim().is_empty());
        let last_words = last_words.map_or(String::new(), |line| format!(", after printing \"{:.200}\"", line.trim()));
        let problem = self.problem.unwrap_or_else(|| match ending {
            Ending::Complete => Problem::unknown("the test ended early"),
            Ending::Exited(how) => Problem::new(ProblemKind::Fault, format!("the test {how}{place}{last_words}")),
            Ending::TimedOut => {
                Problem::new(ProblemKind::Hang, format!("the test hung for {} s{place}", timeout.as_secs_f64()))
            }
        });
        let is_finished = |(report, step): &(&StepReport, &Step)| report.step == **step && report.outcome.is_some();
        let finished = self.steps.iter().zip(expected).take_while(is_finished).count();
        self.steps.truncate(finished);
        self.steps.extend(expected.get(finished).map(|&step| StepReport::stopped(step, problem)));
        self.steps
    }
}

impl StepReport {
    pub fn stopped(step: Step, problem: Problem) -> StepReport {
        StepReport { step, figures: Vec::new(), outcome: Some(Err(problem)) }
    }
}
