//! Stores GPU reservations in a directory that all users share.
//!
//! Each reservation is an empty subdirectory with a unique name, so no user ever has to open or replace another user's
//! file. A reservation is valid while its process runs, which there are two ways to verify:
//!
//! - The name contains the process's ID and start time. This works even if the program closes all file descriptors.
//! - The process holds a classic `fcntl` lock on the subdirectory. This works from another container. Unlike `flock`,
//!   such a lock survives `exec` but is not inherited by a background process.

use std::hash::{BuildHasher, RandomState};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, io, thread};

use rustix::fs::{Access, AtFlags, CWD, FileType, FlockOperation, Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::process::{Flock, FlockType, geteuid, umask};

use super::processes::{Stat, open_directory};
use super::sysroot;
use crate::model::{Missing, Reading};
use crate::os::library::path_in;
use crate::os::process::Claim;

const DIRECTORY_VARIABLE: &str = "GPUQ_LOCK_DIR";
/// The variable that lists the tokens of the reservations under which a command runs.
const TOKENS_VARIABLE: &str = "GPUQ_RESERVATIONS";

/// The lowest file descriptor for a reservation. Shell scripts redirect the low ones, which would release the lock.
const FIRST_DESCRIPTOR: i32 = 300;

/// The fields of a reservation's name.
struct Name {
    gpu: String,
    is_exclusive: bool,
    /// The inode number of the process's PID namespace.
    namespace: u64,
    pid: u32,
    start: u64,
    token: String,
}

impl Name {
    fn parse(text: &str) -> Option<Name> {
        let [gpu, mode @ ("exclusive" | "shared"), namespace, pid, start, token] = *text.split(',').collect::<Vec<_>>()
        else {
            return None;
        };
        let (namespace, pid, start) = (namespace.parse().ok()?, pid.parse().ok()?, start.parse().ok()?);
        Some(Name { gpu: gpu.into(), is_exclusive: mode == "exclusive", namespace, pid, start, token: token.into() })
    }

    fn text(&self) -> String {
        let Name { gpu, namespace, pid, start, token, .. } = self;
        format!("{gpu},{},{namespace},{pid},{start},{token}", if self.is_exclusive { "exclusive" } else { "shared" })
    }
}

/// A directory that can hold reservations.
#[derive(PartialEq)]
enum Place {
    Named(PathBuf),
    Shared,
    /// The user's own directory, for when the shared one is unusable.
    Private,
}

impl Place {
    fn all() -> Vec<Place> {
        path_in(DIRECTORY_VARIABLE).map_or(vec![Place::Shared, Place::Private], |path| vec![Place::Named(path)])
    }

    fn path(&self) -> PathBuf {
        match self {
            Place::Named(path) => path.clone(),
            Place::Shared => sysroot::root().path.join("tmp/gpuq-locks"),
            Place::Private => sysroot::root().path.join(format!("tmp/gpuq-locks-{}", geteuid().as_raw())),
        }
    }

    fn open(&self) -> io::Result<OwnedFd> {
        // Any user can create a link in /tmp, so only a directory that the user named may be a link.
        let flags = if matches!(self, Place::Named(_)) { OFlags::empty() } else { OFlags::NOFOLLOW };
        let directory = open_directory(CWD, self.path(), flags)?;
        if *self == Place::Private && rustix::fs::fstat(&directory)?.st_uid != geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user"));
        }
        Ok(directory)
    }

    fn lock(&self, timeout: Duration) -> io::Result<OwnedFd> {
        match make_directory(CWD, &self.path(), if *self == Place::Private { 0o700 } else { 0o1777 }) {
            Ok(()) | Err(Errno::EXIST) => {}
            Err(error) => return Err(error.into()),
        }
        let directory = self.open()?;
        rustix::fs::accessat(&directory, ".", Access::WRITE_OK, AtFlags::EACCESS)?;
        if rustix::fs::flock(&directory, FlockOperation::NonBlockingLockExclusive).is_ok() {
            return Ok(directory);
        }
        // `flock` has no timeout, and any user could keep the lock forever, so another thread waits for it.
        let (sender, receiver) = mpsc::channel();
        let lock = move || rustix::fs::flock(&directory, FlockOperation::LockExclusive).map(|()| directory);
        let waiter = thread::Builder::new().spawn(move || _ = sender.send(lock()))?;
        let locked = receiver.recv_timeout(timeout).map_err(|_| io::Error::other("another process keeps it locked"))?;
        let _ = waiter.join();
        Ok(locked?)
    }

    fn explain(&self, error: io::Error) -> String {
        let advice = format!("set {DIRECTORY_VARIABLE} to a local directory that all users can write to");
        format!("cannot keep reservations in {}: {error}; {advice}", self.path().display())
    }
}

/// Creates a directory with exactly this mode. With a later `chmod`, another user could find it inaccessible meanwhile.
fn make_directory(parent: impl rustix::fd::AsFd, path: &Path, mode: u32) -> Result<(), Errno> {
    let mask = umask(Mode::empty());
    let outcome = rustix::fs::mkdirat(parent, path, Mode::from_raw_mode(mode));
    umask(mask);
    outcome
}

fn own_namespace() -> u64 {
    fs::metadata("/proc/self/ns/pid").map_or(0, |file| file.ino())
}

/// Reads the real `/proc`, even under `GPUQ_SYSROOT`, because a reservation always belongs to a real process.
fn stat_of(pid: u32) -> Option<Stat> {
    let directory = if pid == std::process::id() { "self".into() } else { pid.to_string() };
    Stat::parse(&String::from_utf8_lossy(&fs::read(format!("/proc/{directory}/stat")).ok()?))
}

/// Returns the valid reservations in a directory. With `cleans`, the entries of ended processes are removed if this
/// user may remove them.
fn scan(directory: &OwnedFd, cleans: bool) -> io::Result<Vec<Claim>> {
    let (namespace, tokens) = (own_namespace(), env::var(TOKENS_VARIABLE).unwrap_or_default());
    let mut claims = Vec::new();
    for entry in rustix::fs::Dir::read_from(directory)? {
        let entry = entry?;
        let Some((text, name)) = entry.file_name().to_str().ok().and_then(|text| Some((text, Name::parse(text)?)))
        else {
            continue;
        };
        let Ok(file) = rustix::fs::statat(directory, text, AtFlags::SYMLINK_NOFOLLOW) else { continue };
        if FileType::from_raw_mode(file.st_mode) != FileType::Directory {
            continue;
        }
        // The process is checked before the lock, because closing an entry would release this process's own lock on it.
        let is_running = name.namespace == namespace
            && stat_of(name.pid).is_some_and(|stat| stat.start == name.start && !stat.has_ended);
        let locker = || {
            let entry = open_directory(directory, text, OFlags::NOFOLLOW).ok()?;
            let lock = rustix::process::fcntl_getlk(entry, &Flock::from(FlockType::WriteLock)).ok()??;
            Some(lock.pid.and_then(|pid| u32::try_from(pid.as_raw_nonzero().get()).ok()))
        };
        match if is_running { Some(Some(name.pid)) } else { locker() } {
            Some(pid) => claims.push(Claim {
                is_inherited: tokens.split(',').any(|token| !token.is_empty() && token == name.token),
                gpu: name.gpu,
                is_exclusive: name.is_exclusive,
                pid,
                uid: file.st_uid,
                name: pid.and_then(stat_of).map(|stat| stat.name),
            }),
            None if cleans => _ = rustix::fs::unlinkat(directory, text, AtFlags::REMOVEDIR),
            None => {}
        }
    }
    claims.sort_by_key(|claim| (claim.pid, claim.gpu.clone()));
    Ok(claims)
}

/// Returns all current reservations. This changes nothing, and takes no lock.
pub fn claims() -> Reading<Vec<Claim>> {
    let mut claims = Vec::new();
    for place in Place::all() {
        match place.open().and_then(|directory| scan(&directory, false)) {
            Ok(found) => claims.extend(found),
            Err(error) if matches!(place, Place::Named(_)) && error.kind() != io::ErrorKind::NotFound => {
                return Err(Missing::other(format!("{}: {error}", place.path().display())));
            }
            // A default directory that this user cannot read has no reservations that `pick` would respect.
            Err(_) => {}
        }
    }
    Ok(claims)
}

/// The lock on the directory of reservations. While it exists, no other gpuq can reserve a GPU.
pub struct Ledger {
    place: Place,
    directory: OwnedFd,
    fallback_cause: Option<String>,
}

impl Ledger {
    /// Returns whether the user chose the directory, and therefore relies on reservations.
    pub fn is_named() -> bool {
        path_in(DIRECTORY_VARIABLE).is_some()
    }

    /// Locks the directory. Unless `must_be_shared` is set, a private directory replaces an unusable default one.
    pub fn lock(must_be_shared: bool, timeout: Duration) -> Result<Ledger, String> {
        let mut problems = Vec::new();
        for place in Place::all().into_iter().filter(|place| !must_be_shared || *place != Place::Private) {
            match place.lock(timeout).and_then(|directory| scan(&directory, true).map(|_| directory)) {
                Ok(directory) => return Ok(Ledger { place, directory, fallback_cause: problems.pop() }),
                Err(error) => problems.push(place.explain(error)),
            }
        }
        Err(problems.swap_remove(0))
    }

    /// Returns why the private directory is used, if it is.
    pub fn fallback_cause(&self) -> Option<&str> {
        self.fallback_cause.as_deref()
    }

    /// Reserves a GPU until the result is dropped or this process ends.
    pub fn reserve(&self, gpu: &str, is_exclusive: bool) -> Result<Held, String> {
        let pid = std::process::id();
        let (start, token) =
            (stat_of(pid).map_or(0, |stat| stat.start), format!("{:016x}", RandomState::new().hash_one(pid)));
        let name = Name { gpu: gpu.into(), is_exclusive, namespace: own_namespace(), pid, start, token };
        let text = name.text();
        let create = || -> io::Result<Held> {
            make_directory(&self.directory, text.as_ref(), 0o755)?;
            let entry = open_directory(&self.directory, text.as_str(), OFlags::NOFOLLOW)?;
            let lock = rustix::io::fcntl_dupfd_cloexec(&entry, FIRST_DESCRIPTOR).or_else(|_| entry.try_clone())?;
            drop(entry);
            rustix::fs::fcntl_lock(&lock, FlockOperation::NonBlockingLockShared)?;
            // systemd-tmpfiles deletes old directories in /tmp, unless they have a lock of this other kind.
            let _ = rustix::fs::flock(&lock, FlockOperation::NonBlockingLockShared);
            Ok(Held { path: self.place.path().join(&text), token: name.token, lock })
        };
        create().map_err(|error| self.place.explain(error))
    }
}

/// A reservation that this process holds.
pub struct Held {
    path: PathBuf,
    token: String,
    lock: OwnedFd,
}

impl Held {
    /// Makes the reservations last while `program`, which replaces this process, runs.
    pub fn pass_on(all: &[Held], program: &mut Command) {
        let inherited = env::var(TOKENS_VARIABLE).ok().filter(|tokens| !tokens.is_empty());
        let tokens: Vec<&str> = inherited.as_deref().into_iter().chain(all.iter().map(|held| &*held.token)).collect();
        program.env(TOKENS_VARIABLE, tokens.join(","));
        all.iter().for_each(|held| _ = rustix::io::fcntl_setfd(&held.lock, FdFlags::empty()));
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.path);
    }
}
