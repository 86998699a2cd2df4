//! Builds the `Command` that starts a copy of this program as a worker process.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use rustix::process::{Resource, getrlimit};

use super::{child, search, sysroot};
use crate::os::worker::{Launch, make_absolute};

/// Returns the file descriptors above stderr that a child process would inherit, such as 7 in `gpuq 7>&1 | cat`.
fn inheritable_descriptors() -> Vec<i32> {
    // One call of `poll` finds the open descriptors. It fails if it is given more than the limit on open files.
    let end = getrlimit(Resource::Nofile).current.map_or(1024, |limit| limit.min(1024)) as i32;
    let mut all: Vec<_> = (3..end).map(|fd| libc::pollfd { fd, events: 0, revents: 0 }).collect();
    // SAFETY: `poll` writes only within the array, and F_GETFD takes no pointer. Both accept closed descriptors.
    unsafe {
        libc::poll(all.as_mut_ptr(), all.len() as libc::nfds_t, 0);
        let open = all.iter().filter(|entry| entry.revents & libc::POLLNVAL == 0).map(|entry| entry.fd);
        open.filter(|&fd| libc::fcntl(fd, libc::F_GETFD) == 0).collect()
    }
}

pub fn command(launch: &Launch) -> Command {
    let named = launch.program.map(|program| (program.into(), Vec::new()));
    let (program, arguments) = named.or_else(through_dynamic_loader).unwrap_or_else(|| (own_executable(), Vec::new()));
    let mut command = Command::new(program);
    command.args(arguments).args(launch.arguments).process_group(0);
    let output = if launch.capture_output { Stdio::piped() } else { Stdio::null() };
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(output);
    // The worker closes these itself, because closing them before `exec` would need the slower `fork`.
    let descriptors: Vec<_> = inheritable_descriptors().iter().map(i32::to_string).collect();
    command.env(child::CLOSE_VARIABLE, descriptors.join(","));
    launch.set_variables(&mut command);
    make_absolute(&mut command, sysroot::VARIABLE);
    match search::portable_library_path() {
        Some(path) => command.env(search::LIBRARY_PATH, path),
        None => command.env_remove(search::LIBRARY_PATH),
    };
    command
}

/// Returns a path to this program's executable. Tries the executable's own path, then `/proc/self/exe`, and then (if
/// `/proc` is not mounted) the path that was passed to `execve`.
fn own_executable() -> PathBuf {
    let existing = env::current_exe().into_iter().chain(["/proc/self/exe".into()]).find(|file| file.exists());
    existing.unwrap_or_else(|| {
        // SAFETY: `getauxval` takes only an integer. The value of AT_EXECFN is either null, which `as_ref` handles, or
        // a NUL-terminated string that lives as long as the process.
        let executed = unsafe {
            (libc::getauxval(libc::AT_EXECFN) as *const libc::c_char).as_ref().map(|name| CStr::from_ptr(name))
        };
        let executed = executed.map(|name| OsStr::from_bytes(name.to_bytes()).into()).or_else(|| env::args_os().next());
        // Prefix a relative path with `./`, because a name without a slash would be looked up in PATH.
        Path::new(".").join(executed.unwrap_or_default())
    })
}

/// If this program was started as `ld.so [OPTIONS] PROGRAM`, returns the path of `ld.so` and its arguments up to and
/// including PROGRAM.
fn through_dynamic_loader() -> Option<(PathBuf, Vec<OsString>)> {
    // AT_BASE, the address of the dynamic loader, is 0 when the loader itself was executed as the program.
    //
    // SAFETY: `getauxval` takes only an integer, and the result is not dereferenced.
    if unsafe { libc::getauxval(libc::AT_BASE) } != 0 {
        return None;
    }
    let line = fs::read("/proc/self/cmdline").ok()?;
    let arguments: Vec<&[u8]> = line.strip_suffix(b"\0")?.split(|&byte| byte == 0).collect();
    let loader_arguments = arguments.get(1..arguments.len().checked_sub(env::args_os().len())? + 1)?;
    Some((env::current_exe().ok()?, loader_arguments.iter().map(|arg| OsStr::from_bytes(arg).into()).collect()))
}
