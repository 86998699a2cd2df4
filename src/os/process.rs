//! What the system tells of processes, and of what its drivers have logged.

use std::time::Duration;

use super::sys_path::SysPath;

/// A process, as its owner would know it.
#[derive(Clone, Default)]
pub struct Identity {
    pub name: Option<String>,
    pub uid: Option<u32>,
    /// Its owner's name, on a system whose users have no numbers.
    pub user: Option<String>,
    pub parent: Option<u32>,
    /// Whether it is known to be one of gpuq's, on a system where a process cannot take a name that says so.
    pub is_a_worker: bool,
}

/// A process that has a GPU's device node open.
pub struct Holder {
    pub pid: u32,
    /// Whether one of them is that of KFD, AMD's compute driver.
    pub has_kfd: bool,
    pub files: Vec<OpenNode>,
}

/// One descriptor of a DRM node.
pub struct OpenNode {
    /// The node's name, as in `renderD128`.
    pub node: String,
    /// The driver's account of what was done through it.
    pub fdinfo: SysPath,
}

pub struct Holders {
    /// In the order of their IDs.
    pub seen: Vec<Holder>,
    /// Whether some processes are denied to this one, or are outside its container.
    pub may_be_more: bool,
}

/// One line of the kernel's log.
pub struct Logged {
    pub text: String,
    pub age: Option<Duration>,
}
