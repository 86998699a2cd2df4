//! The command that starts this program again as a worker.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use super::{search, sysroot};
use crate::os::worker::{Launch, make_absolute};

/// The file descriptors above stderr that a child process would inherit, such as the pipe in `gpuq 7>&1 | cat`.
static INHERITABLE: LazyLock<Vec<i32>> = LazyLock::new(|| {
    let names = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let descriptors = names.filter_map(|name| name.to_str()?.parse().ok());
    // SAFETY: the call only reads the descriptor's flags.
    descriptors.filter(|&descriptor| descriptor > 2 && unsafe { libc::fcntl(descriptor, libc::F_GETFD) } == 0).collect()
});

pub fn command(launch: &Launch) -> Command {
    let named = launch.program.map(|program| (program.into(), Vec::new()));
    let (program, arguments) = named.or_else(through_dynamic_loader).unwrap_or_else(|| (own_file(), Vec::new()));
    let mut command = Command::new(program);
    command.args(arguments).args(launch.arguments).process_group(0);
    let output = if launch.capture_output { Stdio::piped() } else { Stdio::null() };
    command.stdin(Stdio::piped()).stderr(output);
    // A worker that is stuck in a driver must not keep the caller's pipes open. `pre_exec` makes starting a process
    // slower, so it is used only when there is such a descriptor.
    if let descriptors @ [_, ..] = INHERITABLE.as_slice() {
        // SAFETY: `fcntl` is async-signal-safe, and affects only the child's descriptors.
        unsafe {
            command.pre_exec(move || {
                descriptors.iter().for_each(|&one| _ = libc::fcntl(one, libc::F_SETFD, libc::FD_CLOEXEC));
                Ok(())
            });
        }
    }
    launch.set_variables(&mut command);
    make_absolute(&mut command, sysroot::VARIABLE);
    match search::portable_library_path() {
        Some(path) => command.env(search::LIBRARY_PATH, path),
        None => command.env_remove(search::LIBRARY_PATH),
    };
    command
}

/// By its path where that still leads to it, else by the kernel's link, else, with no `/proc`, by what was executed.
fn own_file() -> PathBuf {
    let existing = env::current_exe().into_iter().chain(["/proc/self/exe".into()]).find(|file| file.exists());
    existing.unwrap_or_else(|| {
        // SAFETY: it takes a number, and AT_EXECFN is null or a C string that lives as long as the process.
        let executed = unsafe {
            (libc::getauxval(libc::AT_EXECFN) as *const libc::c_char).as_ref().map(|name| CStr::from_ptr(name))
        };
        let executed = executed.map(|name| OsStr::from_bytes(name.to_bytes()).into()).or_else(|| env::args_os().next());
        // A bare name would be looked up in PATH.
        Path::new(".").join(executed.unwrap_or_default())
    })
}

/// `ld.so` and its arguments up to the program's name, when that is how it was started.
fn through_dynamic_loader() -> Option<(PathBuf, Vec<OsString>)> {
    // SAFETY: it takes a number. The kernel gives no interpreter's address when the interpreter is the program.
    if unsafe { libc::getauxval(libc::AT_BASE) } != 0 {
        return None;
    }
    let line = fs::read("/proc/self/cmdline").ok()?;
    let words: Vec<&[u8]> = line.strip_suffix(b"\0")?.split(|&byte| byte == 0).collect();
    let before_own = words.get(1..words.len().checked_sub(env::args_os().len())? + 1)?;
    Some((env::current_exe().ok()?, before_own.iter().map(|word| OsStr::from_bytes(word).into()).collect()))
}
