//! Runs worker processes concurrently, each with its own deadline.
//!
//! A worker is a child process. A [`Runner`] starts workers and passes the data that each one sends to that worker's
//! [`Listener`]. The runner does not depend on what the workers do, so any command can use it to call a library that
//! may crash or hang.

mod stopwatch;

use std::io;
use std::time::{Duration, Instant};

use stopwatch::{Stopwatch, TICK};

use crate::os::{self, Launch, Worker};

/// The maximum number of bytes of a worker's printed output that are kept.
const MAX_OUTPUT: usize = 16 << 10;
/// The time to wait for a killed worker to exit. A driver can take a second to release many GPUs. A worker that exceeds
/// this time is considered stuck, and is abandoned.
const MAX_EXIT_TIME: Duration = Duration::from_secs(2);

/// Receives the stream of bytes that one worker reports.
pub trait Listener {
    fn feed(&mut self, bytes: &[u8]);

    /// Returns `true` once the worker's report is complete. The runner then kills the worker.
    fn has_ended(&self) -> bool;
}

/// A worker process that has been started. `T` is the type of the tag by which the caller identifies the worker.
pub struct Running<T, L> {
    pub tag: T,
    pub listener: L,
    worker: Worker,
    output: Vec<u8>,
    started: Instant,
    /// The value of [`Runner::elapsed`] at which the worker is killed.
    pub deadline: Duration,
}

/// Why a worker was stopped.
pub enum Ending {
    Complete,
    /// The worker exited before its report was complete. The text says how, as in `died of SIGSEGV`.
    Exited(String),
    TimedOut,
}

/// The result of one worker.
pub struct Ended<T, L> {
    pub tag: T,
    pub listener: L,
    pub ending: Ending,
    /// The start of what the worker printed, if it was launched with `capture_output`.
    pub output: Vec<u8>,
    pub took: Duration,
}

pub struct Runner<T, L> {
    pub running: Vec<Running<T, L>>,
    /// The workers that were killed and have not exited yet, with the time of the kill. They may still hold GPU memory.
    exiting: Vec<(T, Worker, Instant)>,
    clock: Stopwatch,
}

impl<T: Copy, L: Listener> Runner<T, L> {
    pub fn new() -> Self {
        Runner { running: Vec::new(), exiting: Vec::new(), clock: Stopwatch::start() }
    }

    /// Returns the time from the runner's creation to its last [`poll`](Self::poll), excluding any time during which
    /// the program was suspended. Each worker's deadline is compared with this value.
    pub fn elapsed(&self) -> Duration {
        self.clock.elapsed()
    }

    pub fn start(&mut self, tag: T, launch: &Launch, listener: L, deadline: Duration) -> io::Result<()> {
        let (started, worker) = (Instant::now(), Worker::start(launch)?);
        self.running.push(Running { tag, listener, worker, output: Vec::new(), started, deadline });
        Ok(())
    }

    /// Returns the tags of the workers that were killed and have not exited yet.
    pub fn exiting(&self) -> impl Iterator<Item = T> {
        self.exiting.iter().map(|(tag, ..)| *tag)
    }

    /// Reads the data that the workers have sent. Kills and returns each worker that has completed its report, exited
    /// or passed its deadline. This never blocks.
    pub fn poll(&mut self) -> Vec<Ended<T, L>> {
        self.clock.tick();
        let mut ended = Vec::new();
        for mut current in std::mem::take(&mut self.running) {
            let Some(ending) = current.advance(self.clock.elapsed()) else {
                self.running.push(current);
                continue;
            };
            let Running { tag, listener, worker, output, started, .. } = current;
            ended.push(Ended { tag, listener, ending, output, took: started.elapsed() });
            self.exiting.push((tag, worker, Instant::now()));
        }
        self.exiting.retain_mut(|(_, worker, killed)| {
            // Discard pending data, which would otherwise make `wait` return immediately.
            worker.read_events(|_| {});
            worker.read_output(|_| {});
            !worker.has_exited() && killed.elapsed() < MAX_EXIT_TIME
        });
        ended
    }

    /// Blocks until a worker writes or exits, or until `timeout` has passed. This may also return earlier.
    pub fn wait(&self, timeout: Duration) {
        let workers =
            self.running.iter().map(|running| &running.worker).chain(self.exiting.iter().map(|(_, worker, _)| worker));
        os::wait_for_activity(&workers.collect::<Vec<_>>(), timeout.min(TICK));
    }
}

impl<T, L: Listener> Running<T, L> {
    /// Lets a worker that is blocked in [`os::wait_until_resumed`] continue.
    pub fn resume(&self) {
        self.worker.resume();
    }

    fn advance(&mut self, now: Duration) -> Option<Ending> {
        // Check for an exit before reading. In the opposite order, a worker could write more data and exit between the
        // two steps, and that data would be lost.
        let has_exited = self.worker.has_exited();
        self.worker.read_events(|bytes| self.listener.feed(bytes));
        self.worker.read_output(|bytes| self.output.extend(bytes.iter().take(MAX_OUTPUT - self.output.len())));
        (has_exited || self.listener.has_ended() || now >= self.deadline).then(|| {
            self.worker.kill();
            match has_exited {
                _ if self.listener.has_ended() => Ending::Complete,
                true => Ending::Exited(self.worker.ending()),
                false => Ending::TimedOut,
            }
        })
    }
}
