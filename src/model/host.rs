//! The properties of the machine and of the current process that affect whether a GPU can be used.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::words::words;

words! {
    /// An operating system.
    pub enum Os {
        /// Linux, including WSL.
        Linux = "linux",
        /// Windows.
        Windows = "windows",
    }
}

/// The machine on which a snapshot was taken, and the process that took it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Host {
    /// The host name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The kernel release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) os: Option<Os>,
    /// The CPU architecture, such as `x86_64`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<String>,
    /// The name of the operating system distribution, such as `Debian GNU/Linux 12 (bookworm)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distribution: Option<String>,
    /// The version of the gpuq that took the snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpuq_version: Option<String>,
    /// Whether the process ran in a container.
    pub container: bool,
    /// Whether the system is the Windows Subsystem for Linux (WSL).
    pub wsl: bool,
    /// Whether the machine is an NVIDIA Jetson (Tegra), whose GPU is not on the PCI bus.
    pub tegra: bool,
    /// Why the system's list of PCI devices could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bus_error: Option<String>,
    /// The user ID of the process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    /// The group IDs of the process.
    pub groups: Vec<u32>,
    /// The process's limit on virtual memory, in bytes, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) address_space_limit: Option<u64>,
    /// The GPU-related environment variables that were set. A snapshot contains no other environment variables.
    pub variables: BTreeMap<String, String>,
    pub(crate) nodes: Vec<DeviceNode>,
    /// The machine's InfiniBand and RoCE adapters. The list is empty unless the survey requested the GPU topology.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nics: Vec<Nic>,
    #[serde(flatten)]
    pub(crate) unrecognized: Map<String, Json>,
}

/// The name of an environment variable that changes what a runtime lists or reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable(pub &'static str);

impl Host {
    /// Returns the operating system. If the snapshot does not record one, Linux is assumed.
    pub fn os(&self) -> &Os {
        self.os.as_ref().unwrap_or(&Os::Linux)
    }

    /// Formats an environment variable as `NAME=value` for a message, or as `NAME` if it is not set.
    pub(crate) fn assignment(&self, name: &str) -> String {
        match self.variables.get(name).map(String::as_str) {
            Some("") => format!("{name}=\"\""),
            Some(value) => format!("{name}={value}"),
            None => name.into(),
        }
    }

    pub(crate) fn is_linux(&self) -> bool {
        *self.os() == Os::Linux
    }

    pub(crate) fn is_windows(&self) -> bool {
        *self.os() == Os::Windows
    }

    pub(crate) fn variable(&self, Variable(name): Variable) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub(crate) fn node(&self, path: &str) -> Option<&DeviceNode> {
        self.nodes.iter().find(|node| node.path == path)
    }

    pub(crate) fn access(&self, path: &str) -> Option<&Access> {
        self.node(path).map(|node| &node.access)
    }
}

/// An InfiniBand or RoCE network adapter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Nic {
    /// The adapter's name, such as `mlx5_0`.
    pub name: String,
    /// The adapter's PCI address.
    pub address: String,
    /// The NUMA node to which the adapter is attached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numa_node: Option<u32>,
    /// The PCI path to the adapter: the root complex, followed by each bridge.
    pub(crate) bridges: Vec<String>,
    #[serde(flatten)]
    pub(crate) unrecognized: Map<String, Json>,
}

/// A file under `/dev` that a runtime must open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceNode {
    pub path: String,
    pub access: Access,
    /// The permission bits, in octal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gid: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(flatten)]
    pub unrecognized: Map<String, Json>,
}

impl DeviceNode {
    /// The control node, which all NVIDIA GPUs share.
    pub const NVIDIA_CONTROL: &str = "/dev/nvidiactl";
    /// The node of NVIDIA's unified memory driver, which CUDA needs and NVML does not.
    pub const NVIDIA_UVM: &str = "/dev/nvidia-uvm";
}

words! {
    /// Whether the process may open a device node.
    #[derive(Default)]
    pub enum Access {
        Ok = "ok",
        #[default]
        Missing = "missing",
        /// `EACCES`: the file mode, an ACL or a security module denies access.
        Denied = "denied",
        /// `EPERM`: a device cgroup blocks access.
        Blocked = "blocked",
    }
}
