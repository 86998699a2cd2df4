//! Giving the processes that a driver lists their names and owners.

use std::cell::RefCell;
use std::collections::HashMap;

use super::protocol::PROBE_NAME_START;
use super::reporter::Reporter;
use crate::model::Process;
use crate::os::{self, Identity};

pub struct Owners<'a> {
    reporter: &'a Reporter,
    /// A name can come from a directory on the network, so each is looked up once.
    user_names: RefCell<HashMap<u32, String>>,
}

impl<'a> Owners<'a> {
    pub fn new(reporter: &'a Reporter) -> Owners<'a> {
        Owners { reporter, user_names: RefCell::default() }
    }

    /// For an ID that a driver gave, which in a container may be the host's. A probe of gpuq's gives `None`.
    pub fn of_drivers_id(&self, pid: u32) -> Option<Process> {
        self.reporter.announce("a read of /proc");
        match os::has_gpu_open(pid) {
            true => self.of(pid, &os::identify(pid)),
            false => Some(Process { pid, ..Process::default() }),
        }
    }

    /// A probe of gpuq's, be it of this run or of another, gives `None`.
    pub fn of(&self, pid: u32, identity: &Identity) -> Option<Process> {
        let user = identity.uid.map(|uid| self.user_name(uid)).or(identity.user.clone());
        (!is_a_probe(identity)).then(|| Process { pid, user, name: identity.name.clone(), memory: None })
    }

    fn user_name(&self, uid: u32) -> String {
        let look_up = || {
            self.reporter.announce("the lookup of a user's name");
            os::user_name(uid).unwrap_or_else(|| uid.to_string())
        };
        self.user_names.borrow_mut().entry(uid).or_insert_with(look_up).clone()
    }
}

pub fn is_a_probe(identity: &Identity) -> bool {
    let backend = identity.name.as_deref().and_then(|name| name.strip_prefix(PROBE_NAME_START));
    identity.is_a_worker || backend.and_then(crate::backend::named).is_some()
}
