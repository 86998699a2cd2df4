//! A running worker, seen from its parent. Only `wait_for_activity` blocks.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, PidfdFlags, Signal, WaitId, WaitIdOptions};

use super::launch;
use crate::os::worker::Launch;

/// How often to look for an exit that no descriptor will announce.
const EXIT_CHECK: Duration = Duration::from_micros(200);

pub struct Worker {
    /// Its stdin is the lifeline, whose closing kills it.
    child: Child,
    events: Option<File>,
    output: Option<File>,
    /// Readable once it has exited. Old kernels have no such thing.
    exit: Option<OwnedFd>,
    is_killed: bool,
}

impl Worker {
    pub fn start(launch: &Launch) -> io::Result<Worker> {
        let (events, channel) = UnixStream::pair().map_err(name_the_limit)?;
        let mut child = launch::command(launch).stdout(OwnedFd::from(channel)).spawn().map_err(name_the_limit)?;
        let unblocked = |pipe: OwnedFd| rustix::io::ioctl_fionbio(&pipe, true).map(|()| File::from(pipe));
        let events = Some(unblocked(events.into())?);
        let output = child.stderr.take().map(|pipe| unblocked(pipe.into())).transpose()?;
        let exit = process::pidfd_open(Pid::from_child(&child), PidfdFlags::empty()).ok();
        Ok(Worker { child, events, output, exit, is_killed: false })
    }

    /// The process is left unreaped, so that its ID is still its own for `kill`.
    pub fn has_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(process::waitid(WaitId::Pid(self.id()), options), Ok(None))
    }

    pub fn read_events(&mut self, take: impl FnMut(&[u8])) {
        read_available(&mut self.events, take);
    }

    pub fn read_output(&mut self, take: impl FnMut(&[u8])) {
        read_available(&mut self.output, take);
    }

    pub fn resume(&self) {
        let _ = self.events.as_ref().map(|mut socket| socket.write(&[0]));
    }

    /// With whatever a library has forked.
    pub fn kill(&mut self) {
        self.is_killed = true;
        let _ = process::kill_process_group(self.id(), Signal::KILL);
        let _ = process::kill_process(self.id(), Signal::KILL);
    }

    /// Reaps a worker that has exited, and says how it did: `died of SIGSEGV`.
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

    /// One of these is readable when there is news.
    fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.events.iter().chain(&self.output).map(AsFd::as_fd).chain(self.exit.iter().map(AsFd::as_fd))
    }

    fn may_exit_unannounced(&self) -> bool {
        self.exit.is_none() && (self.is_killed || self.events.is_none())
    }
}

impl Drop for Worker {
    /// A worker that a wedged driver holds may end much later. It must not stay a zombie of a program that runs on.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let id = self.id();
            let _ = std::thread::Builder::new().spawn(move || process::waitid(WaitId::Pid(id), WaitIdOptions::EXITED));
        }
    }
}

fn name_the_limit(error: io::Error) -> io::Error {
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

/// Returns when one of the workers has written or exited, or after `longest`.
pub fn wait_for_activity(workers: &[&Worker], longest: Duration) {
    let is_unannounced = workers.iter().any(|worker| worker.may_exit_unannounced());
    let pause = if is_unannounced { longest.min(EXIT_CHECK) } else { longest };
    let descriptors = workers.iter().flat_map(|worker| worker.descriptors());
    let mut descriptors: Vec<_> = descriptors.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let _ = poll(&mut descriptors, Timespec::try_from(pause).ok().as_ref());
}

/// Reads a full pipe's worth at most, so that a flood cannot keep the caller from its deadline.
fn read_available(pipe: &mut Option<File>, mut take: impl FnMut(&[u8])) {
    const MAX_PIPE_BYTES: usize = 1 << 20;
    let mut buffer = [0; 4096];
    for _ in 0..MAX_PIPE_BYTES / buffer.len() {
        match pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(0)) => *pipe = None,
            Some(Ok(length)) => take(&buffer[..length]),
            Some(Err(_)) | None => return,
        }
    }
}
