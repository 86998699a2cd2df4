//! One running probe, seen from the parent. Nothing here blocks.

use std::io;
use std::time::{Duration, Instant};

use super::child;
use super::collector::Collector;
use super::job::Job;
use crate::model::{Backend, Status};
use crate::os::Worker;

/// How much of what a library prints is kept.
const MAX_OUTPUT: usize = 16 << 10;
/// A driver can take a second to release many GPUs. One that takes longer is wedged, and is left to the system.
const MAX_EXIT_TIME: Duration = Duration::from_secs(2);

pub struct Process {
    pub worker: Worker,
    pub collector: Collector,
    pub output: Vec<u8>,
    pub started: Instant,
}

impl Process {
    pub fn start(job: Job, capture_output: bool) -> io::Result<Process> {
        let started = Instant::now();
        let worker = child::start(&job, capture_output)?;
        Ok(Process { worker, collector: Collector::new(job), output: Vec::new(), started })
    }

    /// Takes in what has arrived, and says whether the report is complete. The process is then killed.
    pub fn advance(&mut self) -> bool {
        // This is asked first, so that all that the process wrote is in the pipe.
        let has_exited = self.worker.has_exited();
        self.worker.read_events(|bytes| self.collector.feed(bytes));
        self.worker.read_output(|bytes| self.output.extend(bytes.iter().take(MAX_OUTPUT - self.output.len())));
        if has_exited || self.collector.has_ended() {
            self.worker.kill();
        }
        if has_exited {
            self.collector.abort(Status::Crashed, &self.worker.ending());
        }
        self.collector.has_ended()
    }

    pub fn resume(&mut self) {
        self.collector.is_paused = false;
        self.worker.resume();
    }
}

/// A probe that has been killed. It may hold memory on a GPU until it is gone.
pub struct Dying {
    pub backend: Backend,
    pub worker: Worker,
    killed: Instant,
}

impl Dying {
    pub fn new(backend: Backend, worker: Worker) -> Dying {
        Dying { backend, worker, killed: Instant::now() }
    }

    pub fn is_worth_waiting_for(&mut self) -> bool {
        // A pipe that is left unread would count as news.
        self.worker.read_events(|_| {});
        self.worker.read_output(|_| {});
        !self.worker.has_exited() && self.killed.elapsed() < MAX_EXIT_TIME
    }
}
