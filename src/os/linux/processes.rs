//! Who a process is, and which processes have a GPU open. Any of them may end while it is read.

use std::io::ErrorKind;

use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{CWD, Mode, OFlags, RawDir, openat, readlinkat_raw};
use rustix::io::Errno;

use super::{host, nodes, sysroot};
use crate::model::{Missing, Reading};
use crate::os::process::{Holder, Holders, Identity, OpenNode};
use crate::os::sys_path::{SysPath, property};

/// The kernel gives the first PID namespace this fixed number.
const FIRST_NAMESPACE: &str = "pid:[4026531836]";
const MAX_THREADS: usize = 8;
/// Fewer processes than this are not worth a thread.
const MIN_SHARE: usize = 250;

/// Whether this process has a PID namespace of its own, in which the host's IDs mean nothing. `None` is unknown.
pub fn has_own_pids() -> Option<bool> {
    Some(sysroot::root().join("proc/self/ns/pid").link_name()? != FIRST_NAMESPACE)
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

/// Whether an ID that a driver gave means the same process here. In a container it may be the host's.
pub fn has_gpu_open(pid: u32) -> bool {
    let mut holds_a_node = false;
    let outcome = open_directory(CWD, &directory_of(pid).join("fd").path).and_then(|directory| {
        each_open_file(&directory, |_, path| {
            holds_a_node |= ["/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg"].iter().any(|node| path.contains(node));
        })
    });
    // Another user's files cannot be seen, but on the host the ID needs no proof.
    holds_a_node || (outcome.is_err_and(is_denial) && !has_own_pids().unwrap_or_else(host::is_container))
}

/// Every process that has a DRM node open.
pub fn find_holders() -> Reading<Holders> {
    let proc = sysroot::root().join("proc");
    let pids = proc.numbers();
    if pids.is_empty() && proc.names().is_empty() {
        return Err(Missing::other("/proc is not mounted"));
    }
    // A /proc that is mounted with hidepid leaves out other users' processes, of which the first is one.
    let may_be_more = has_own_pids().is_some_and(|has_own| has_own || pids.first() != Some(&1));
    // The kernel takes some 50 µs over each process, so a crowded machine's are shared out.
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let mut shares = pids.chunks(pids.len().div_ceil(threads).max(MIN_SHARE));
    let search = |share: &[u32]| holders_among(share, &proc);
    let found =
        std::thread::scope(|scope| {
            let own = shares.next().unwrap_or_default();
            let started = |share| (share, std::thread::Builder::new().spawn_scoped(scope, move || search(share)));
            let others: Vec<_> = shares.map(started).collect();
            let mut found = vec![search(own)];
            // A limit on processes can refuse a thread.
            found.extend(others.into_iter().map(|(share, thread)| {
                thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| search(share))
            }));
            found
        });
    let mut holders = Holders { seen: Vec::new(), may_be_more };
    for share in found {
        let Holders { seen, may_be_more } = share?;
        holders.seen.extend(seen);
        holders.may_be_more |= may_be_more;
    }
    Ok(holders)
}

fn holders_among(pids: &[u32], proc: &SysPath) -> Reading<Holders> {
    let opened = open_directory(CWD, &proc.path).map_err(|error| Missing::other(format!("{}: {error}", proc.shown)))?;
    let mut holders = Holders { seen: Vec::new(), may_be_more: false };
    for &pid in pids {
        let mut holder = Holder { pid, has_kfd: false, files: Vec::new() };
        let outcome = open_directory(&opened, format!("{pid}/fd")).and_then(|directory| {
            each_open_file(&directory, |descriptor, path| {
                holder.has_kfd |= path.ends_with("/dev/kfd");
                if let Some((_, node)) = path.rsplit_once("/dev/dri/") {
                    let fdinfo = proc.join(&format!("{pid}/fdinfo/{descriptor}"));
                    holder.files.push(OpenNode { node: node.trim_end_matches(" (deleted)").into(), fdinfo });
                }
            })
        });
        holders.may_be_more |= outcome.is_err_and(is_denial);
        if !holder.files.is_empty() {
            holders.seen.push(holder);
        }
    }
    Ok(holders)
}

fn is_denial(error: Errno) -> bool {
    error.kind() == ErrorKind::PermissionDenied
}

fn open_directory(parent: impl AsFd, path: impl rustix::path::Arg) -> Result<OwnedFd, Errno> {
    openat(parent, path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
}

/// Gives each descriptor's number and its file's path. A machine can have 100,000, so none costs an allocation.
fn each_open_file(directory: &OwnedFd, mut take: impl FnMut(&str, &str)) -> Result<(), Errno> {
    let mut buffer = [std::mem::MaybeUninit::uninit(); 8192];
    let mut entries = RawDir::new(directory, &mut buffer);
    let mut path = [0; 512];
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let Some(number) = entry.file_name().to_str().ok().filter(|name| !name.starts_with('.')) else { continue };
        match readlinkat_raw(directory, entry.file_name(), &mut path) {
            Ok(length) => take(number, &String::from_utf8_lossy(&path[..length])),
            Err(error) if is_denial(error) => return Err(error),
            Err(_) => {}
        }
    }
    Ok(())
}

/// The name that `ps` would show. A sysroot's users are those of its own file, if it has one.
pub fn user_name(uid: u32) -> Option<String> {
    let root = sysroot::root();
    match std::fs::read(root.join("etc/passwd").path) {
        Ok(users) if !sysroot::is_the_real_one(&root) => nodes::name_with_id(&String::from_utf8_lossy(&users), uid),
        _ => Some(uzers::get_user_by_uid(uid)?.name().to_string_lossy().into()),
    }
}

/// The folder in which KFD, AMD's compute driver, has one for each of its processes, under the host's ID.
pub fn kfd_processes() -> Option<SysPath> {
    let directories =
        ["sys/class/kfd/kfd/proc", "sys/devices/virtual/kfd/kfd/proc"].map(|path| sysroot::root().join(path));
    directories.into_iter().find(SysPath::exists)
}
