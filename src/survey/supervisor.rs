//! Runs a survey's probes (one child process for each backend) under one shared timeout. If a probe's library file is
//! broken, the probe is started again to try another file.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::child::{self, Settings};
use super::collector::Collector;
use super::job::{Job, ProbeReport};
use super::progress::Progress;
use crate::backend::protocol::FailureKind;
use crate::model::{Backend, Error, ErrorKind, Rejected, Role, Status};
use crate::os;
use crate::runner::{Ended, Ending, Runner};

/// How long to wait after the deadline for killed probes to exit.
const GRACE: Duration = Duration::from_millis(250);
const MAX_BAD_LIBRARIES: usize = 6;

/// One job, with all the attempts that it takes to find a working library.
struct Probe {
    /// The job and the error, if the process could not be started (for example, at the process limit). The job is
    /// retried when another probe exits.
    deferred: Option<(Job, io::Error)>,
    /// The report of the attempt that found a working library, or else the report of the first attempt.
    report: ProbeReport,
    bad_libraries: Vec<Rejected>,
}

pub struct Supervisor<'a> {
    probes: Vec<Probe>,
    /// Runs the child processes. Each process is tagged with its index in `probes`.
    runner: Runner<usize, Collector>,
    settings: &'a Settings,
    watch: &'a mut dyn FnMut(Progress),
}

impl<'a> Supervisor<'a> {
    pub fn new(settings: &'a Settings, watch: &'a mut dyn FnMut(Progress)) -> Supervisor<'a> {
        Supervisor { probes: Vec::new(), runner: Runner::new(), settings, watch }
    }

    /// Starts the jobs and waits for their results. If a job hangs, this returns early to leave time for later jobs.
    pub fn run(&mut self, jobs: Vec<Job>) {
        // Wait for earlier probes to exit, so that the GPU memory that they hold is not reported as used.
        self.wait_while(Self::has_exiting, self.soft_deadline());
        for job in jobs {
            let report = ProbeReport::new(job.clone());
            self.probes.push(Probe { deferred: None, report, bad_libraries: Vec::new() });
            self.launch(self.probes.len() - 1, job);
        }
        self.wait_while(Self::is_busy, self.soft_deadline());
    }

    fn launch(&mut self, position: usize, job: Job) {
        if let Err(error) = child::start(&mut self.runner, position, &job, self.settings) {
            self.probes[position].deferred = Some((job, error));
        }
    }

    /// Returns what each probe has reported so far, in the order in which they were started.
    pub fn reports(&self) -> Vec<&ProbeReport> {
        let mut reports: Vec<_> = self.probes.iter().map(|probe| &probe.report).collect();
        self.runner.running.iter().for_each(|worker| reports[worker.tag] = &worker.listener.report);
        reports
    }

    /// Whether another probe may be started. None is started after the timeout, because it would be reported as timed
    /// out although a different probe caused the delay. None is started either if an earlier probe could not be started
    /// and can no longer be retried.
    pub fn has_time(&self) -> bool {
        self.probes.is_empty() || (!self.is_past_timeout() && (self.is_busy() || self.deferred().is_none()))
    }

    /// Returns an error if a probe's process could not be started. Without this check, that probe's runtime would
    /// appear to have no GPU.
    pub fn check_that_all_started(&self) -> Result<(), Error> {
        let Some(error) = self.deferred() else { return Ok(()) };
        let program = self.settings.program.as_ref().map_or("a process".into(), |path| path.display().to_string());
        Err(Error::new(ErrorKind::ProbeDidNotStart, format!("cannot start {program} to query the GPUs: {error}")))
    }

    fn deferred(&self) -> Option<&io::Error> {
        self.probes.iter().find_map(|probe| Some(&probe.deferred.as_ref()?.1))
    }

    pub fn is_busy(&self) -> bool {
        !self.runner.running.is_empty() || (self.deferred().is_some() && self.has_exiting() && !self.is_past_timeout())
    }

    fn is_past_timeout(&self) -> bool {
        self.runner.elapsed() >= self.settings.timeout
    }

    fn has_exiting(&self) -> bool {
        self.runner.exiting().next().is_some()
    }

    /// Returns the time, measured from the start of the survey, after which later probes stop waiting for a slow one.
    fn soft_deadline(&self) -> Duration {
        self.runner.elapsed() + max_delay(self.settings.timeout.saturating_sub(self.runner.elapsed()))
    }

    /// Waits until every probe has answered or timed out.
    pub fn wait_to_the_end(&mut self) {
        self.wait_while(Self::is_busy, self.settings.timeout);
    }

    /// Waits until the probes' processes have exited.
    ///
    /// The wait is skipped if no probe started a compute runtime and all probes succeeded. A management library such as
    /// NVML holds no GPU memory, and waiting for it to release its driver takes a fifth of a quick survey's time. In a
    /// container gpuq always waits, because a probe that outlives gpuq could remain there as a zombie process.
    pub fn finish(mut self) {
        let is_harmless =
            |probe: &Probe| !probe.report.backend().computes() && probe.report.outcome.status == Status::Ok;
        if !(self.probes.iter().all(is_harmless) && os::has_pid_namespace() == Some(false)) {
            self.wait_while(Self::has_exiting, self.settings.timeout.max(self.runner.elapsed()).saturating_add(GRACE));
        }
    }

    /// Handles the probes' events while `condition` is true, until `deadline`, which is measured from the start of the
    /// survey.
    fn wait_while(&mut self, condition: fn(&Self) -> bool, deadline: Duration) {
        loop {
            self.advance();
            let left = deadline.saturating_sub(self.runner.elapsed());
            if !condition(self) || left.is_zero() {
                return;
            }
            let running = self.runner.running.iter().map(|worker| &worker.listener).filter(|probe| !probe.is_paused);
            let calls = running.map(|probe| (probe.report.backend(), probe.call.as_deref()));
            let exits = self.runner.exiting().map(|position| (self.probes[position].report.backend(), Some("exit")));
            let calls = &Vec::from_iter(calls.chain(exits));
            (self.watch)(Progress::Waiting { waited: self.runner.elapsed(), calls });
            self.runner.wait(left);
        }
    }

    fn advance(&mut self) {
        let were_alive = self.runner.running.len() + self.runner.exiting().count();
        let ended = self.runner.poll();
        let has_room = self.runner.running.len() + self.runner.exiting().count() < were_alive;
        for Ended { tag, listener: mut collector, ending, output, took } in ended {
            let seconds = self.settings.timeout.as_secs_f64();
            match ending {
                Ending::Complete => {}
                Ending::Exited(how) => collector.abort(Status::Crashed, &how),
                Ending::TimedOut => collector.abort(Status::TimedOut, &format!("gave no answer within {seconds} s")),
            }
            (self.watch)(Progress::Ended { report: &collector.report.outcome, output: &output, took });
            if let Some(retry) = self.probes[tag].conclude(collector).filter(|_| !self.is_past_timeout()) {
                self.launch(tag, retry);
            }
        }
        if has_room && !self.is_past_timeout() {
            for position in 0..self.probes.len() {
                if let Some((job, _)) = self.probes[position].deferred.take() {
                    self.launch(position, job);
                }
            }
        }
        self.resume_paused();
    }

    /// Resumes each paused probe once the probe that it waits for has exited.
    fn resume_paused(&mut self) {
        // Stop waiting for the kernel's probe after a while, so that a hang there does not block a runtime's probe.
        let is_overdue = self.runner.elapsed() > max_delay(self.settings.timeout);
        let alive = self.runner.running.iter().map(|worker| worker.tag).chain(self.runner.exiting());
        let mut awaited: Vec<Backend> = alive.map(|position| self.probes[position].report.backend()).collect();
        awaited.retain(|backend| !(is_overdue && backend.role() == Role::Inventory));
        for worker in &mut self.runner.running {
            if worker.listener.is_paused
                && worker.listener.report.job.waits_for.is_none_or(|other| !awaited.contains(&other))
            {
                worker.listener.is_paused = false;
                worker.resume();
            }
        }
    }
}

/// Returns how long a slow probe may delay the probes that follow it. `left` is the time left until the timeout.
fn max_delay(left: Duration) -> Duration {
    Duration::from_secs(2).min(left / 3)
}

impl Probe {
    /// Stores the report of a finished attempt. If another library should be tried, returns the job for that retry.
    fn conclude(&mut self, collector: Collector) -> Option<Job> {
        let Collector { report, loading, .. } = collector;
        let (bad_library, mut retry) = (bad_library(&report), report.job.clone());
        let mut rejected = report.outcome.rejected.clone();
        // Keep the report of the first attempt, unless a retry finds a library that works.
        let found_a_good_one = report.outcome.library.is_some() && bad_library.is_none();
        let lists_nothing = found_a_good_one && report.job.spec.tries_older_libraries && report.devices.is_empty();
        if retry.request.skip.is_empty() || (found_a_good_one && !lists_nothing) {
            self.report = report;
        }
        self.bad_libraries.extend(bad_library.clone());
        // A library that the dynamic linker found by name is tried again by its full path. Report only the attempt with
        // the path, which is more informative.
        let has_a_path = |name: &str| {
            self.bad_libraries.iter().any(|bad| bad.library != name && Path::new(&bad.library).ends_with(name))
        };
        rejected.extend(self.bad_libraries.iter().filter(|bad| !has_a_path(&bad.library)).cloned());
        self.report.outcome.rejected = rejected;

        (bad_library.is_some() || lists_nothing).then_some(())?;
        retry.request.skip.extend(loading.into_iter().chain(bad_library.map(|bad| bad.library)));
        (retry.named_library().is_none() && self.bad_libraries.len() < MAX_BAD_LIBRARIES).then_some(retry)
    }
}

/// Returns the probe's library if the failure was caused by the library file itself, and not by the driver that it
/// calls.
fn bad_library(report: &ProbeReport) -> Option<Rejected> {
    let (outcome, library) = (&report.outcome, report.outcome.library.clone()?);
    let failed_at_once = outcome.status == Status::Failed && report.devices.is_empty();
    // NVML's stub library has no distinct error code, so recognize it by its `stubs` directory.
    let is_in_stubs =
        report.real_library.as_deref().and_then(Path::parent).is_some_and(|directory| directory.ends_with("stubs"));
    let stub = report.failure == Some(FailureKind::Stub) || (failed_at_once && is_in_stubs);
    let died_loading = outcome.status == Status::Crashed && report.real_library.is_none();
    let lacks_a_function = failed_at_once && report.failure == Some(FailureKind::Incomplete);
    if !(stub || died_loading || lacks_a_function) {
        return None;
    }
    let variable = match report.job.spec.named_library() {
        Some(_) => report.backend().library_variable(),
        None => os::search_variable_for(library.as_ref()).map(Into::into),
    };
    let error = outcome.message.clone().unwrap_or_default();
    Some(Rejected { variable, library, error, stub, ..Rejected::default() })
}
