//! Looks up the command name, user, job, container and start time of each process that a driver lists.

use std::cell::RefCell;
use std::collections::HashMap;

use super::cgroup;
use super::protocol::PROBE_NAME_PREFIX;
use super::reporter::Reporter;
use crate::model::Process;
use crate::os::{self, Identity};

pub struct Owners<'a> {
    reporter: &'a Reporter,
    /// A cache of user names by UID. A lookup can be slow, because it may query a directory service on the network.
    user_names: RefCell<HashMap<u32, String>>,
}

impl<'a> Owners<'a> {
    pub fn new(reporter: &'a Reporter) -> Owners<'a> {
        Owners { reporter, user_names: RefCell::default() }
    }

    /// Returns the process for a PID that a driver reported, or `None` if it is one of gpuq's own probe processes. In a
    /// container, the driver may report a host PID, which can belong to an unrelated process inside the container. The
    /// name and user are therefore added only if the local process with that PID has a GPU open.
    pub fn for_driver_pid(&self, pid: u32) -> Option<Process> {
        self.reporter.announce("a read of /proc");
        match os::has_gpu_open(pid) {
            true => self.of(pid, &os::identify(pid)),
            false => Some(Process { pid, ..Process::default() }),
        }
    }

    /// Returns the process with its name and user, or `None` if it is a probe process of this or another gpuq run.
    pub fn of(&self, pid: u32, identity: &Identity) -> Option<Process> {
        if is_probe(identity) {
            return None;
        }
        self.reporter.announce("a read of /proc");
        let cgroups = os::cgroups(pid).unwrap_or_default();
        Some(Process {
            pid,
            name: identity.name.clone(),
            memory: None,
            job: cgroup::job(&cgroups),
            container: cgroup::container(&cgroups),
            started: os::start_time(pid).map(|time| humantime::format_rfc3339_seconds(time).to_string()),
            user: identity.uid.map(|uid| self.user_name(uid)).or(identity.user.clone()),
        })
    }

    fn user_name(&self, uid: u32) -> String {
        let look_up = || {
            self.reporter.announce("the lookup of a user's name");
            os::user_name(uid).unwrap_or_else(|| uid.to_string())
        };
        self.user_names.borrow_mut().entry(uid).or_insert_with(look_up).clone()
    }
}

pub fn is_probe(identity: &Identity) -> bool {
    let backend = identity.name.as_deref().and_then(|name| name.strip_prefix(PROBE_NAME_PREFIX));
    identity.is_worker || backend.and_then(crate::backend::named).is_some()
}
