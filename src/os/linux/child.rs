//! The code that runs inside a worker process. It detaches the worker from the user's terminal, pipes and working
//! directory.
//!
//! When a worker starts, its stdin is the "lifeline", a pipe that closes when the parent exits. Its stdout is a pipe
//! to the parent, and its stderr receives whatever the vendor libraries print.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd};

use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use rustix::stdio;

/// The `fcntl` command that selects the signal for I/O events. The libc crate lacks this constant, which has the same
/// value on x86-64 and aarch64.
const F_SETSIG: libc::c_int = 10;
/// The variable that gives a worker the file descriptor of the pipe that its parent closes to resume it.
pub const RESUME_VARIABLE: &str = "GPUQ_INTERNAL_RESUME_FD";

/// The variable that lists the file descriptors that a worker inherited from the user. The worker closes them, so that it
/// does not keep the user's pipes open if it hangs in a driver.
pub const CLOSE_VARIABLE: &str = "GPUQ_INTERNAL_CLOSE_FDS";

/// Sets up the current process as a worker, and returns the pipe for sending events to the parent. The pipe is
/// moved away from stdout so that libraries cannot print to it.
pub fn become_worker(name: &str, parent: u32) -> io::Result<File> {
    let check_parent = || match u32::try_from(Pid::as_raw(process::getppid())) == Ok(parent) {
        true => Ok(()),
        false => Err(io::Error::other("the program that requested this probe is not its parent process")),
    };
    check_parent()?;
    let inherited = std::env::var(CLOSE_VARIABLE).unwrap_or_default();
    for descriptor in inherited.split(',').filter_map(|number| number.parse().ok()) {
        // SAFETY: the descriptor was open before this program started, so nothing in it owns the descriptor.
        unsafe { libc::close(descriptor) };
    }
    // A sandbox may reject any of the next three calls. The errors are ignored, because the worker can run without
    // them.
    let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
    // Disable core dumps. A limit of 1 byte also stops a dump that is piped to a program such as systemd-coredump,
    // which a limit of 0 does not.
    let _ = process::setrlimit(Resource::Core, Rlimit { current: Some(1), maximum: Some(1) });
    let name = CString::new(name)?;
    // SAFETY: `name` is a NUL-terminated string that outlives the call, and PR_SET_NAME only reads it.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    die_with_lifeline()?;
    // Check again, because the parent may have exited before `die_with_lifeline` took effect.
    check_parent()?;
    let channel = rustix::io::fcntl_dupfd_cloexec(stdio::stdout(), 3)?;
    stdio::dup2_stdout(stdio::stderr())?;
    if let Ok(dev_null) = File::open("/dev/null") {
        stdio::dup2_stdin(dev_null)?;
    }
    // Leave the user's working directory, because GPU runtimes search it for libraries and write files to it.
    std::env::set_current_dir("/")?;
    Ok(channel.into())
}

/// Makes the kernel kill this process group, including any process that a library forked, when the parent exits.
///
/// Stdin is a pipe from the parent (the "lifeline"), and is set to raise SIGKILL on any I/O event. The parent never
/// writes to this pipe, so the only possible event is that the pipe closes, which happens no matter how the parent
/// exits.
fn die_with_lifeline() -> io::Result<()> {
    let lifeline = rustix::io::dup(stdio::stdin())?;
    // SAFETY: `lifeline` is an open descriptor, and each of these `fcntl` commands takes an integer, not a pointer.
    unsafe {
        libc::fcntl(lifeline.as_raw_fd(), libc::F_SETOWN, -process::getpid().as_raw_nonzero().get());
        libc::fcntl(lifeline.as_raw_fd(), F_SETSIG, libc::SIGKILL);
        libc::fcntl(lifeline.into_raw_fd(), libc::F_SETFL, libc::O_ASYNC);
    }
    Ok(())
}

/// Blocks until the parent closes the pipe that [`RESUME_VARIABLE`] names.
pub fn wait_until_resumed() {
    if let Some(descriptor) = std::env::var(RESUME_VARIABLE).ok().and_then(|number| number.parse::<u16>().ok()) {
        // SAFETY: the parent passed this descriptor to the worker, which never closes it.
        let pipe = unsafe { BorrowedFd::borrow_raw(descriptor.into()) };
        let _ = rustix::io::retry_on_intr(|| rustix::io::read(pipe, &mut [0]));
    }
}

/// Exits the worker immediately, without running the libraries' exit handlers, which are slow and can crash.
pub fn end_worker(code: i32) -> ! {
    // SAFETY: `_exit` takes only an integer and never returns.
    unsafe { libc::_exit(code) }
}
