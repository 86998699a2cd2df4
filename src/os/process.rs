//! The types that describe processes, the GPU device nodes that they have open, and kernel log lines.

use std::time::Duration;

use super::sys_path::SysPath;

/// The name, owner and parent of a process.
#[derive(Clone, Default)]
pub struct Identity {
    pub name: Option<String>,
    pub uid: Option<u32>,
    /// The owner's name, on systems that have no numeric user IDs (Windows).
    pub user: Option<String>,
    pub parent: Option<u32>,
    /// Whether the process is known to be one of gpuq's own worker processes. Only Windows sets this. On Linux, a
    /// worker is recognized by the process name that it gives itself.
    pub is_worker: bool,
}

/// A process that has a GPU's device node open.
pub struct Holder {
    pub pid: u32,
    /// Whether the process has `/dev/kfd` open, the device node of AMD's compute driver.
    pub has_kfd: bool,
    pub files: Vec<OpenNode>,
}

/// An open file descriptor of a DRM device node.
pub struct OpenNode {
    /// The node's name, such as `renderD128`.
    pub node: String,
    /// The descriptor's file in `/proc/PID/fdinfo`, where the driver reports the GPU usage of this descriptor.
    pub fdinfo: SysPath,
}

pub struct Holders {
    /// The processes that were found, sorted by PID.
    pub seen: Vec<Holder>,
    /// Whether the list may be incomplete, because access to some processes was denied or they are outside this
    /// container.
    pub is_incomplete: bool,
}

/// One line of the kernel log.
pub struct LogLine {
    pub text: String,
    pub age: Option<Duration>,
}

/// A process's reservation of a GPU, as stored on this machine.
#[derive(Clone, PartialEq)]
pub struct Claim {
    /// The text that identifies the GPU or subdevice.
    pub gpu: String,
    pub is_exclusive: bool,
    /// Whether this process runs under the reservation, as a nested `gpuq pick` does.
    pub is_inherited: bool,
    /// `None` if the process is in another container.
    pub pid: Option<u32>,
    pub uid: u32,
    pub name: Option<String>,
}
