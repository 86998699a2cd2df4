//! Runs the program given in `gpuq pick -- COMMAND`, and sets how signals are handled.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::process::Command;

use crate::cli::notes;

/// The exit codes that a shell uses when a command cannot be executed or is not found.
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;

pub fn command(name: &OsStr) -> Command {
    // Windows would try only the .exe extension, but many commands are .cmd or .bat files.
    #[cfg(windows)]
    if let Ok(path) = which::which(name) {
        return Command::new(path);
    }
    Command::new(name)
}

/// Runs the program, and exits with its exit code.
pub fn exec(mut program: Command) -> ! {
    let code = run(&mut program).unwrap_or_else(|error| {
        notes::print(&format!("cannot run {}: {error}", program.get_program().display()));
        if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }
    });
    std::process::exit(code)
}

/// Makes Ctrl-C and `SIGTERM` end this process with exit code 0, which is how nvidia-smi ends a loop.
#[allow(unsafe_code)]
pub fn succeed_when_interrupted() {
    #[cfg(windows)]
    let _ = ctrlc::set_handler(|| std::process::exit(0));
    #[cfg(target_os = "linux")]
    for signal in [libc::SIGINT, libc::SIGTERM] {
        extern "C" fn succeed(_: libc::c_int) {
            // SAFETY: `_exit` is async-signal-safe, and takes only an integer.
            unsafe { libc::_exit(0) }
        }
        // SAFETY: the handler has the signature that `signal` expects.
        unsafe { libc::signal(signal, succeed as extern "C" fn(_) as libc::sighandler_t) };
    }
}

/// If gpuq was started with `SIGPIPE` ignored, as a systemd service is, makes the launched program ignore it too. Rust
/// ignores the signal before `main` and resets it to the default in programs that it starts, so the inherited state
/// must be recorded before `main`.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod sigpipe {
    use std::os::unix::process::CommandExt;
    use std::process::Command;
    use std::sync::atomic::{AtomicBool, Ordering};

    static WAS_IGNORED: AtomicBool = AtomicBool::new(false);

    #[used]
    #[unsafe(link_section = ".init_array")]
    static BEFORE_MAIN: extern "C" fn() = record;

    extern "C" fn record() {
        // SAFETY: zeros are a valid `sigaction`, and with no new action the call only writes the current one.
        let handler = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
            action.sa_sigaction
        };
        WAS_IGNORED.store(handler == libc::SIG_IGN, Ordering::Relaxed);
    }

    pub fn preserve(program: &mut Command) {
        if WAS_IGNORED.load(Ordering::Relaxed) {
            // SAFETY: `signal` is async-signal-safe, and `SIG_IGN` runs no code.
            unsafe {
                program.pre_exec(|| {
                    libc::signal(libc::SIGPIPE, libc::SIG_IGN);
                    Ok(())
                });
            }
        }
    }
}

/// Replaces this process with the program, so that a job scheduler's signals reach the program directly.
#[cfg(unix)]
fn run(program: &mut Command) -> io::Result<i32> {
    #[cfg(target_os = "linux")]
    sigpipe::preserve(program);
    Err(std::os::unix::process::CommandExt::exec(program))
}

/// Runs the program and waits for it, because Windows has no `exec`. gpuq joins a job object that the program inherits,
/// so that the program is terminated if gpuq is killed.
#[cfg(windows)]
#[allow(unsafe_code)]
fn run(program: &mut Command) -> io::Result<i32> {
    use windows_sys::Win32::System::JobObjects::*;
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    // gpuq ignores Ctrl-C. The program also receives it, and decides whether to exit.
    let _ = ctrlc::set_handler(|| {});
    // SAFETY: both the attributes and the name may be null. The handle stays open until this process exits.
    let job = unsafe { CreateJobObjectW(std::ptr::null(), std::ptr::null()) };
    let set_limits = |flags| {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the call reads `size` bytes from `limits`. The result is ignored, because the program should run even
        // if a sandbox denies the call.
        unsafe { SetInformationJobObject(job, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size) };
    };
    set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
    // SAFETY: the call takes only handles, and fails if the job handle is invalid.
    unsafe { AssignProcessToJobObject(job, GetCurrentProcess()) };
    let status = program.status();
    // Clear the kill-on-close flag, so that the program's background processes keep running after gpuq exits, as they
    // do on Linux.
    set_limits(0);
    Ok(status?.code().unwrap_or(CANNOT_RUN))
}
