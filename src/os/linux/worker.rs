//! The parent's side of a worker process: starting it, reading from it and killing it. Only `wait_for_activity` blocks.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, PidfdFlags, Signal, WaitId, WaitIdOptions};

use super::{child, launch};
use crate::os::worker::Launch;

/// The interval at which to check whether a worker has exited, when no file descriptor will signal the exit.
const EXIT_POLL_INTERVAL: Duration = Duration::from_micros(200);

pub struct Worker {
    /// The worker process. Closing the pipe to its stdin kills it.
    child: Child,
    events: Option<File>,
    output: Option<File>,
    /// A pidfd, which becomes readable when the worker exits. `None` on old kernels, which do not support pidfds.
    exit: Option<OwnedFd>,
    resume_pipe: Cell<Option<PipeWriter>>,
    is_killed: bool,
}

impl Worker {
    pub fn start(launch: &Launch) -> io::Result<Worker> {
        let mut command = launch::command(launch);
        let (reader, resume_pipe) = launch.may_pause.then(io::pipe).transpose().map_err(explain_limit)?.unzip();
        if let Some(reader) = &reader {
            rustix::io::fcntl_setfd(reader, rustix::io::FdFlags::empty())?;
            command.env(child::RESUME_VARIABLE, reader.as_raw_fd().to_string());
        }
        let mut child = command.spawn().map_err(explain_limit)?;
        let nonblocking = |pipe: OwnedFd| rustix::io::ioctl_fionbio(&pipe, true).map(|()| File::from(pipe));
        let events = child.stdout.take().map(|pipe| nonblocking(pipe.into())).transpose()?;
        let output = child.stderr.take().map(|pipe| nonblocking(pipe.into())).transpose()?;
        let exit = process::pidfd_open(Pid::from_child(&child), PidfdFlags::empty()).ok();
        Ok(Worker { child, events, output, exit, resume_pipe: resume_pipe.into(), is_killed: false })
    }

    /// Returns whether the worker has exited. The process is not reaped, so its PID cannot be reused before `kill` is
    /// called.
    pub fn has_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(process::waitid(WaitId::Pid(self.id()), options), Ok(None))
    }

    pub fn read_events(&mut self, consume: impl FnMut(&[u8])) {
        read_available(&mut self.events, consume);
    }

    pub fn read_output(&mut self, consume: impl FnMut(&[u8])) {
        read_available(&mut self.output, consume);
    }

    pub fn resume(&self) {
        self.resume_pipe.take();
    }

    /// Kills the worker and its process group, which includes any process that a library forked.
    pub fn kill(&mut self) {
        self.is_killed = true;
        let _ = process::kill_process_group(self.id(), Signal::KILL);
        let _ = process::kill_process(self.id(), Signal::KILL);
    }

    /// Reaps a worker that has exited, and returns a description of how it ended, such as `died of SIGSEGV`.
    pub fn ending(&mut self) -> String {
        let Ok(Some(status)) = self.child.try_wait() else { return "ended".into() };
        let name = match status.signal() {
            Some(libc::SIGSEGV) => "SIGSEGV".into(),
            Some(libc::SIGABRT) => "SIGABRT".into(),
            Some(libc::SIGBUS) => "SIGBUS".into(),
            Some(libc::SIGILL) => "SIGILL".into(),
            Some(libc::SIGFPE) => "SIGFPE".into(),
            Some(libc::SIGKILL) => "SIGKILL".into(),
            Some(signal) => format!("signal {signal}"),
            None => return format!("exited with code {}", status.code().unwrap_or_default()),
        };
        format!("died of {name}")
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Returns the descriptors to poll. One of them becomes readable when the worker writes something or exits.
    fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.events.iter().chain(&self.output).map(AsFd::as_fd).chain(self.exit.iter().map(AsFd::as_fd))
    }

    fn needs_exit_polling(&self) -> bool {
        self.exit.is_none() && (self.is_killed || self.events.is_none())
    }
}

impl Drop for Worker {
    /// Reaps the worker in a background thread if it is still running. A worker that is blocked in a wedged driver may
    /// exit much later, and must not remain a zombie in a long-running program.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let id = self.id();
            let _ = std::thread::Builder::new().spawn(move || process::waitid(WaitId::Pid(id), WaitIdOptions::EXITED));
        }
    }
}

/// If the error was caused by a resource limit, replaces its message with advice on how to raise that limit.
fn explain_limit(error: io::Error) -> io::Error {
    let advice = match error.raw_os_error() {
        Some(libc::EAGAIN) => {
            "the limit on processes is reached; end some, or raise `ulimit -u` or the cgroup's pids.max"
        }
        Some(libc::EMFILE) => "the limit on open files is reached; raise `ulimit -n`",
        Some(libc::ENOMEM) => "there is not enough memory; free some, or raise `ulimit -v`",
        _ => return error,
    };
    io::Error::new(error.kind(), advice)
}

/// Blocks until one of the workers writes something or exits, or until `timeout` has passed.
pub fn wait_for_activity(workers: &[&Worker], timeout: Duration) {
    let needs_polling = workers.iter().any(|worker| worker.needs_exit_polling());
    let pause = if needs_polling { timeout.min(EXIT_POLL_INTERVAL) } else { timeout };
    let descriptors = workers.iter().flat_map(|worker| worker.descriptors());
    let mut descriptors: Vec<_> = descriptors.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let _ = poll(&mut descriptors, Timespec::try_from(pause).ok().as_ref());
}

/// Passes the data that is available in the pipe to `consume`, without blocking. Reads at most 1 MiB, so that a worker
/// that floods the pipe cannot make the caller miss its deadline.
fn read_available(pipe: &mut Option<File>, mut consume: impl FnMut(&[u8])) {
    const MAX_PIPE_BYTES: usize = 1 << 20;
    let mut buffer = [0; 4096];
    for _ in 0..MAX_PIPE_BYTES / buffer.len() {
        match pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(0)) => *pipe = None,
            Some(Ok(length)) => consume(&buffer[..length]),
            Some(Err(_)) | None => return,
        }
    }
}
