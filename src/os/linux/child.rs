//! A worker's own side: cutting its ties to the user's terminal, pipes and folder.
//!
//! It starts with a lifeline as stdin, a socket to its parent as stdout, and stderr for whatever a library prints.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, IntoRawFd};

use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use rustix::stdio;

/// Missing from the libc crate, and the same on x86-64 and aarch64.
const F_SETSIG: libc::c_int = 10;

/// Returns the pipe for events, on a descriptor that no library will print to.
pub fn become_worker(name: &str, parent: u32) -> io::Result<File> {
    let check_parent = || match u32::try_from(Pid::as_raw(process::getppid())) == Ok(parent) {
        true => Ok(()),
        false => Err(io::Error::other("the program that asked is not its parent")),
    };
    check_parent()?;
    // A sandbox may refuse any of these, and the worker is still worth running.
    let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
    // A limit of 1 also stops a dump to a pipe, which 0 does not.
    let _ = process::setrlimit(Resource::Core, Rlimit { current: Some(1), maximum: Some(1) });
    let name = CString::new(name)?;
    // SAFETY: the name is a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    die_with_lifeline()?;
    // The parent may have ended before the lifeline took effect.
    check_parent()?;
    let channel = rustix::io::fcntl_dupfd_cloexec(stdio::stdout(), 3)?;
    stdio::dup2_stdout(stdio::stderr())?;
    if let Ok(nothing) = File::open("/dev/null") {
        stdio::dup2_stdin(nothing)?;
    }
    // Runtimes look for libraries in the working directory, and write files there.
    std::env::set_current_dir("/")?;
    Ok(channel.into())
}

/// The parent never writes to the lifeline, so its only event is being closed, however gpuq ends. The kernel then kills
/// this process group, with anything that a library has forked.
fn die_with_lifeline() -> io::Result<()> {
    let lifeline = rustix::io::dup(stdio::stdin())?;
    // SAFETY: the descriptor is open, and each command takes an int.
    unsafe {
        libc::fcntl(lifeline.as_raw_fd(), libc::F_SETOWN, -process::getpid().as_raw_nonzero().get());
        libc::fcntl(lifeline.as_raw_fd(), F_SETSIG, libc::SIGKILL);
        libc::fcntl(lifeline.into_raw_fd(), libc::F_SETFL, libc::O_ASYNC);
    }
    Ok(())
}

/// Blocks until the parent writes a byte to the channel, or closes it.
pub fn wait_until_resumed(mut channel: &File) {
    let _ = channel.read_exact(&mut [0]);
}

pub fn end_worker(code: i32) -> ! {
    // SAFETY: it takes an int. It skips the libraries' exit handlers, which are slow and can crash.
    unsafe { libc::_exit(code) }
}
