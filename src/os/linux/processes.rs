//! Reads the names and owners of processes from `/proc`, and finds the processes that have a GPU open. A process can
//! exit at any time while its files are being read.

use std::io::ErrorKind;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{CWD, Mode, OFlags, RawDir, openat, readlinkat_raw};
use rustix::io::Errno;
use rustix::path::Arg;

use super::{host, nodes, sysroot};
use crate::model::{Missing, Reading};
use crate::os::process::{Holder, Holders, Identity, OpenNode};
use crate::os::sys_path::{SysPath, property};

/// The link target of `/proc/self/ns/pid` in the host's PID namespace, whose inode number is fixed.
const HOST_PID_NAMESPACE: &str = "pid:[4026531836]";
const MAX_THREADS: usize = 8;
/// The minimum number of processes for which starting another thread is worthwhile.
const MIN_CHUNK_SIZE: usize = 250;

/// Returns whether this process runs in a separate PID namespace, where the host's PIDs are not valid. Returns `None`
/// if that is unknown.
pub fn has_pid_namespace() -> Option<bool> {
    Some(sysroot::root().join("proc/self/ns/pid").link_name()? != HOST_PID_NAMESPACE)
}

fn directory_of(pid: u32) -> SysPath {
    sysroot::root().join(&format!("proc/{pid}"))
}

pub fn identify(pid: u32) -> Identity {
    let directory = directory_of(pid);
    let status = directory.join("status").read().unwrap_or_default();
    let first_number = |name| property(&status, name, ':')?.split_whitespace().next()?.parse().ok();
    Identity {
        name: directory.join("comm").text().ok(),
        uid: first_number("Uid"),
        parent: first_number("PPid"),
        ..Identity::default()
    }
}

/// Returns whether the process with this PID has a GPU device node open. This verifies a PID that a driver reported: in
/// a container, that may be a host PID, which refers to a different process here.
pub fn has_gpu_open(pid: u32) -> bool {
    const NODES: [&str; 4] = ["/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg"];
    let mut has_node_open = false;
    let outcome = each_open_file(CWD, &directory_of(pid).join("fd").path, |_, path| {
        has_node_open |= NODES.iter().any(|node| path.contains(node));
    });
    // The open files of another user's process cannot be read. In that case, accept the PID only if gpuq runs in the
    // host's PID namespace, where the driver's PIDs are valid.
    has_node_open
        || (outcome.is_err_and(is_permission_denied) && !has_pid_namespace().unwrap_or_else(host::is_container))
}

/// Returns every process that has a DRM device node open.
pub fn find_holders() -> Reading<Holders> {
    let proc = sysroot::root().join("proc");
    let pids = proc.numbers();
    if pids.is_empty() && proc.names().is_empty() {
        return Err(Missing::other("/proc is not mounted"));
    }
    // With the `hidepid` mount option, /proc omits other users' processes. This is detected by the absence of PID 1.
    let is_incomplete = has_pid_namespace().is_some_and(|has_own| has_own || pids.first() != Some(&1));
    // Scanning one process takes about 50 µs, so the work is split among threads if there are many processes.
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let mut chunks = pids.chunks(pids.len().div_ceil(threads).max(MIN_CHUNK_SIZE));
    let search = |chunk: &[u32]| holders_among(chunk, &proc);
    std::thread::scope(|scope| {
        let own = chunks.next().unwrap_or_default();
        let spawn = |chunk| (chunk, std::thread::Builder::new().spawn_scoped(scope, move || search(chunk)));
        let others: Vec<_> = chunks.map(spawn).collect();
        let mut holders = search(own)?;
        holders.is_incomplete |= is_incomplete;
        for (chunk, thread) in others {
            // If a thread could not be started, as at the process limit, scan its chunk in this thread.
            let found = thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| search(chunk))?;
            holders.seen.extend(found.seen);
            holders.is_incomplete |= found.is_incomplete;
        }
        Ok(holders)
    })
}

fn holders_among(pids: &[u32], proc: &SysPath) -> Reading<Holders> {
    let opened = open_directory(CWD, &proc.path, OFlags::empty())
        .map_err(|error| Missing::other(format!("{}: {error}", proc.shown)))?;
    let mut holders = Holders { seen: Vec::new(), is_incomplete: false };
    for &pid in pids {
        let mut holder = Holder { pid, has_kfd: false, files: Vec::new() };
        let outcome = each_open_file(&opened, format!("{pid}/fd"), |descriptor, path| {
            holder.has_kfd |= path.ends_with("/dev/kfd");
            if let Some((_, node)) = path.rsplit_once("/dev/dri/") {
                let fdinfo = proc.join(&format!("{pid}/fdinfo/{descriptor}"));
                holder.files.push(OpenNode { node: node.trim_end_matches(" (deleted)").into(), fdinfo });
            }
        });
        holders.is_incomplete |= outcome.is_err_and(is_permission_denied);
        if !holder.files.is_empty() {
            holders.seen.push(holder);
        }
    }
    Ok(holders)
}

fn is_permission_denied(error: Errno) -> bool {
    error.kind() == ErrorKind::PermissionDenied
}

pub(super) fn open_directory(parent: impl AsFd, path: impl Arg, flags: OFlags) -> Result<OwnedFd, Errno> {
    openat(parent, path, OFlags::DIRECTORY | OFlags::CLOEXEC | flags, Mode::empty())
}

/// Calls `visit` with the number and target path of each descriptor in a `/proc/PID/fd` directory. This function avoids
/// allocating for each descriptor, because a machine can have 100,000 of them.
fn each_open_file(parent: impl AsFd, fd_directory: impl Arg, mut visit: impl FnMut(&str, &str)) -> Result<(), Errno> {
    let directory = &open_directory(parent, fd_directory, OFlags::empty())?;
    let mut buffer = [std::mem::MaybeUninit::uninit(); 8192];
    let mut entries = RawDir::new(directory, &mut buffer);
    let mut path = [0; 512];
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let Some(number) = entry.file_name().to_str().ok().filter(|name| !name.starts_with('.')) else { continue };
        match readlinkat_raw(directory, entry.file_name(), &mut path) {
            Ok(length) => visit(number, &String::from_utf8_lossy(&path[..length])),
            Err(error) if is_permission_denied(error) => return Err(error),
            Err(_) => {}
        }
    }
    Ok(())
}

/// Returns the user name that `ps` would show. With `GPUQ_SYSROOT`, the sysroot's `etc/passwd` is used if it exists.
pub fn user_name(uid: u32) -> Option<String> {
    let root = sysroot::root();
    match std::fs::read(root.join("etc/passwd").path) {
        Ok(users) if !sysroot::is_real_root(&root) => nodes::name_with_id(&String::from_utf8_lossy(&users), uid),
        _ => Some(uzers::get_user_by_uid(uid)?.name().to_string_lossy().into()),
    }
}

/// Returns the sysfs directory in which KFD, AMD's compute driver, lists its processes. Each process has a subdirectory
/// that is named after its host PID.
pub fn kfd_processes() -> Option<SysPath> {
    let paths = ["sys/class/kfd/kfd/proc", "sys/devices/virtual/kfd/kfd/proc"];
    paths.into_iter().map(|path| sysroot::root().join(path)).find(SysPath::exists)
}

/// The fields of `/proc/PID/stat` that gpuq uses.
pub struct Stat {
    pub name: String,
    /// Whether the process has ended, and only waits for its parent to collect the exit code.
    pub has_ended: bool,
    /// The start time, in clock ticks since the system booted.
    pub start: u64,
}

impl Stat {
    pub fn parse(text: &str) -> Option<Stat> {
        // The name is in parentheses, and can itself contain parentheses and spaces.
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let mut fields = rest.split_whitespace();
        let has_ended = matches!(fields.next()?, "Z" | "X");
        Some(Stat { name: name.into(), has_ended, start: fields.nth(18)?.parse().ok()? })
    }
}

pub fn start_time(pid: u32) -> Option<SystemTime> {
    static BOOT_TIME: LazyLock<Option<u32>> =
        LazyLock::new(|| property(&sysroot::root().join("proc/stat").read().ok()?, "btime", ' ')?.parse().ok());
    let ticks = Stat::parse(&directory_of(pid).join("stat").read().ok()?)?.start;
    let uptime = u32::try_from(ticks / rustix::param::clock_ticks_per_second().max(1)).ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(u64::from((*BOOT_TIME)?) + u64::from(uptime)))
}

/// Returns the text of `/proc/PID/cgroup`, which has one line for each cgroup hierarchy.
pub fn cgroups(pid: u32) -> Option<String> {
    directory_of(pid).join("cgroup").read().ok()
}

/// Returns the process's `argv[0]`, and none of its other arguments.
pub fn first_argument(pid: u32) -> Option<String> {
    let line = directory_of(pid).join("cmdline").bytes().ok()?;
    let first = line.split(|&byte| byte == 0).next().filter(|first| !first.is_empty())?;
    Some(String::from_utf8_lossy(first).into())
}
