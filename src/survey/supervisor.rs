//! Running probes side by side, within one deadline.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::collector::Collector;
use super::job::{Job, ProbeReport};
use super::process::{Dying, Process};
use super::progress::Progress;
use super::stopwatch::{Stopwatch, TICK};
use crate::backend::protocol::FailureKind;
use crate::model::{Backend, Error, ErrorKind, Rejected, Role, Status};
use crate::os;

/// How long killed probes are given to go, past the deadline.
const GRACE: Duration = Duration::from_millis(250);
const MAX_BAD_LIBRARIES: usize = 6;

/// One job, through as many attempts as it takes to find a library that works.
struct Probe {
    process: Option<Process>,
    /// A job whose process could not be started, as at the limit on processes. It is tried again when another has ended.
    deferred: Option<(Job, io::Error)>,
    /// The report of its last attempt that found a library.
    report: ProbeReport,
    bad_libraries: Vec<Rejected>,
}

pub struct Supervisor<'a> {
    probes: Vec<Probe>,
    dying: Vec<Dying>,
    started: Stopwatch,
    timeout: Duration,
    capture_output: bool,
    watch: &'a mut dyn FnMut(Progress),
}

impl<'a> Supervisor<'a> {
    pub fn new(timeout: Duration, capture_output: bool, watch: &'a mut dyn FnMut(Progress)) -> Supervisor<'a> {
        Supervisor {
            probes: Vec::new(),
            dying: Vec::new(),
            started: Stopwatch::start(),
            timeout,
            capture_output,
            watch,
        }
    }

    /// Starts the jobs and waits for their answers, but leaves time for others should one hang.
    pub fn run(&mut self, jobs: Vec<Job>) {
        // The memory that an earlier probe holds must not show as used.
        self.wait_while(Self::has_dying, self.a_little_later());
        for job in jobs {
            let report = ProbeReport::new(job.clone());
            let mut probe = Probe { process: None, deferred: None, report, bad_libraries: Vec::new() };
            probe.launch(job, self.capture_output);
            self.probes.push(probe);
        }
        self.wait_while(Self::is_busy, self.a_little_later());
    }

    /// What each probe has said so far, in the order of their starts.
    pub fn reports(&self) -> Vec<&ProbeReport> {
        self.probes.iter().map(Probe::latest_report).collect()
    }

    /// A probe that is started later than this could only be blamed for another's hang. The first is always started.
    pub fn has_time(&self) -> bool {
        self.probes.is_empty() || (self.started.elapsed() < self.timeout && (self.is_busy() || !self.has_deferred()))
    }

    /// A probe that never ran would look like a runtime that has no GPU.
    pub fn check_that_all_started(&self) -> Result<(), Error> {
        match self.probes.iter().find_map(|probe| probe.deferred.as_ref()) {
            Some((_, error)) => Err(Error::new(
                ErrorKind::ProbeDidNotStart,
                format!("cannot start a process to query the GPUs: {error}"),
            )),
            None => Ok(()),
        }
    }

    fn has_deferred(&self) -> bool {
        self.probes.iter().any(|probe| probe.deferred.is_some())
    }

    pub fn is_busy(&self) -> bool {
        let may_start_another = self.has_deferred() && self.has_dying() && self.started.elapsed() < self.timeout;
        running(&self.probes).next().is_some() || may_start_another
    }

    fn has_dying(&self) -> bool {
        !self.dying.is_empty()
    }

    fn a_little_later(&self) -> Duration {
        let elapsed = self.started.elapsed();
        elapsed + patience(self.timeout.saturating_sub(elapsed))
    }

    /// Waits for the answers, and ends the probes that miss the deadline.
    pub fn wait_to_the_end(&mut self) {
        self.wait_while(Self::is_busy, self.timeout);
        let what_happened = format!("gave no answer within {} s", self.timeout.as_secs_f64());
        for process in self.probes.iter_mut().filter_map(|probe| probe.process.as_mut()) {
            process.collector.abort(Status::TimedOut, &what_happened);
        }
        self.advance();
    }

    /// Waits until the probes' processes are gone. That takes about as long as a join, which can run meanwhile.
    ///
    /// A management library holds no memory on a GPU, and releasing its driver takes a fifth of a quick survey. So the
    /// system is left to see to that, unless this is a container, whose first process may never clear a child away.
    pub fn finish(mut self) {
        let is_harmless =
            |probe: &Probe| !probe.report.backend().computes() && probe.report.outcome.status == Status::Ok;
        if self.probes.iter().all(is_harmless) && os::has_own_pids() == Some(false) {
            return;
        }
        self.wait_while(Self::has_dying, self.timeout.max(self.started.elapsed()).saturating_add(GRACE));
    }

    /// `latest` counts from the start of the survey.
    fn wait_while(&mut self, holds: fn(&Self) -> bool, latest: Duration) {
        loop {
            self.advance();
            let left = latest.saturating_sub(self.started.elapsed());
            if !holds(self) || left.is_zero() {
                return;
            }
            let at_work = running(&self.probes).map(|process| &process.collector).filter(|probe| !probe.is_paused);
            let calls = at_work.map(|probe| (probe.report.backend(), probe.call.as_deref()));
            let calls: Vec<_> = calls.chain(self.dying.iter().map(|dying| (dying.backend, Some("exit")))).collect();
            (self.watch)(Progress::Waiting { waited: self.started.elapsed(), calls: &calls });
            let workers = running(&self.probes).map(|process| &process.worker);
            let workers: Vec<_> = workers.chain(self.dying.iter().map(|dying| &dying.worker)).collect();
            os::wait_for_activity(&workers, left.min(TICK));
        }
    }

    fn advance(&mut self) {
        self.started.tick();
        for probe in &mut self.probes {
            let Some(process) = probe.process.take_if(Process::advance) else { continue };
            let Process { worker, collector, output, started } = process;
            (self.watch)(Progress::Ended {
                report: &collector.report.outcome,
                output: &output,
                took: started.elapsed(),
            });
            self.dying.push(Dying::new(collector.report.backend(), worker));
            if let Some(retry) = probe.conclude(collector)
                && self.started.elapsed() < self.timeout
            {
                probe.launch(retry, self.capture_output);
            }
        }
        let were_dying = self.dying.len();
        self.dying.retain_mut(Dying::is_worth_waiting_for);
        if self.dying.len() < were_dying && self.started.elapsed() < self.timeout {
            for probe in &mut self.probes {
                if let Some((job, _)) = probe.deferred.take() {
                    probe.launch(job, self.capture_output);
                }
            }
        }

        // An inventory that hangs must not keep a runtime from answering.
        let is_stuck =
            |backend: &Backend| backend.role() == Role::Inventory && self.started.elapsed() > patience(self.timeout);
        let backends = running(&self.probes).map(|process| process.collector.report.backend());
        let backends = backends.chain(self.dying.iter().map(|dying| dying.backend));
        let awaited: Vec<Backend> = backends.filter(|backend| !is_stuck(backend)).collect();
        for process in self.probes.iter_mut().filter_map(|probe| probe.process.as_mut()) {
            let other = process.collector.report.job.waits_for;
            if process.collector.is_paused && other.is_none_or(|other| !awaited.contains(&other)) {
                process.resume();
            }
        }
    }
}

fn running(probes: &[Probe]) -> impl Iterator<Item = &Process> {
    probes.iter().filter_map(|probe| probe.process.as_ref())
}

/// How long a slow probe may hold up those that follow it, with this much time left.
fn patience(left: Duration) -> Duration {
    Duration::from_secs(2).min(left / 3)
}

impl Probe {
    fn latest_report(&self) -> &ProbeReport {
        self.process.as_ref().map_or(&self.report, |process| &process.collector.report)
    }

    fn launch(&mut self, job: Job, capture_output: bool) {
        match Process::start(job.clone(), capture_output) {
            Ok(process) => self.process = Some(process),
            Err(error) => self.deferred = Some((job, error)),
        }
    }

    /// Keeps the process's report. If its library was at fault, this returns the job that would try the next one.
    fn conclude(&mut self, collector: Collector) -> Option<Job> {
        let Collector { report, loading, .. } = collector;
        let (bad_library, mut retry) = (bad_library(&report), report.job.clone());
        let mut rejected = report.outcome.rejected.clone();
        // With no other library to be had, the first one's failure is the one to tell.
        let found_a_good_one = report.outcome.library.is_some() && bad_library.is_none();
        let lists_nothing = found_a_good_one && report.job.spec.tries_older_libraries && report.devices.is_empty();
        if retry.request.skip.is_empty() || (found_a_good_one && !lists_nothing) {
            self.report = report;
        }
        self.bad_libraries.extend(bad_library.clone());
        // The linker's find is tried again by its path, which says more than its bare name.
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

/// The library, if it is the file that is at fault and not the driver behind it.
fn bad_library(report: &ProbeReport) -> Option<Rejected> {
    let (outcome, library) = (&report.outcome, report.outcome.library.clone()?);
    let failed_at_once = outcome.status == Status::Failed && report.devices.is_empty();
    // NVML's stub has no error code of its own.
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
        None => os::variable_behind(library.as_ref()).map(Into::into),
    };
    Some(Rejected {
        variable,
        library,
        error: outcome.message.clone().unwrap_or_default(),
        stub,
        ..Rejected::default()
    })
}
