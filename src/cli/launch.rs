//! Handing over to the program that the user named.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::process::Command;

use crate::cli::notes;

/// As a shell has them.
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;

pub fn command(name: &OsStr) -> Command {
    // Windows itself would add only .exe, and many commands there are a .cmd or a .bat.
    #[cfg(windows)]
    if let Ok(path) = which::which(name) {
        return Command::new(path);
    }
    Command::new(name)
}

/// Ends with the program's own exit code.
pub fn exec(mut program: Command) -> ! {
    let code = run(&mut program).unwrap_or_else(|error| {
        notes::print(&format!("cannot run {}: {error}", program.get_program().display()));
        if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }
    });
    std::process::exit(code)
}

/// Rust ignores `SIGPIPE` before `main`, and restores the default for a program that it starts. A service under systemd
/// inherits the signal as ignored, so its state is read before Rust changes it.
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

    pub fn pass_on(program: &mut Command) {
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

/// The program takes this process's place, so that a scheduler's signals reach it.
#[cfg(unix)]
fn run(program: &mut Command) -> io::Result<i32> {
    #[cfg(target_os = "linux")]
    sigpipe::pass_on(program);
    Err(std::os::unix::process::CommandExt::exec(program))
}

/// Windows has no `exec`. gpuq joins a job that the program inherits, so that the program ends if gpuq is killed.
#[cfg(windows)]
#[allow(unsafe_code)]
fn run(program: &mut Command) -> io::Result<i32> {
    use windows_sys::Win32::System::JobObjects::*;
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    // The program gets Ctrl-C too, and decides what becomes of it.
    let _ = ctrlc::set_handler(|| {});
    // SAFETY: it takes no name and no attributes. The handle stays open until this process ends.
    let job = unsafe { CreateJobObjectW(std::ptr::null(), std::ptr::null()) };
    let set_limits = |flags| {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let size = size_of_val(&limits) as u32;
        // SAFETY: it reads one struct of that size. A sandbox may refuse, and the program is still worth running.
        unsafe { SetInformationJobObject(job, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size) };
    };
    set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
    // SAFETY: it takes two handles, and fails if the first is not open.
    unsafe { AssignProcessToJobObject(job, GetCurrentProcess()) };
    let status = program.status();
    // What the program has left running in the background stays, as it would on Linux.
    set_limits(0);
    Ok(status?.code().unwrap_or(CANNOT_RUN))
}
