//! The machine and the process, as far as they decide whether a GPU can be used.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::words::words;

words! {
    /// An operating system.
    pub enum Os {
        /// Linux, also under WSL.
        Linux = "linux",
        /// Windows.
        Windows = "windows",
    }
}

/// The machine that a snapshot is of, and the process that took it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Host {
    /// The machine's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The kernel's release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) os: Option<Os>,
    /// The processor's architecture, as in `x86_64`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<String>,
    /// The system's own name for itself, as in `Debian GNU/Linux 12 (bookworm)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distribution: Option<String>,
    /// The version of the gpuq that took the snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpuq_version: Option<String>,
    /// Whether the process ran in a container.
    pub container: bool,
    /// Whether this is Linux under Windows.
    pub wsl: bool,
    /// Whether this is a Jetson, whose GPU is not on the PCI bus.
    pub tegra: bool,
    /// Why the system's list of PCI devices could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bus_error: Option<String>,
    /// The process's user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    /// The process's groups.
    pub groups: Vec<u32>,
    /// The process's limit on virtual memory, in bytes, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) address_space_limit: Option<u64>,
    /// The GPU variables that were set. A snapshot holds no other part of the environment.
    pub variables: BTreeMap<String, String>,
    pub(crate) nodes: Vec<DeviceNode>,
    /// Its InfiniBand and RoCE adapters, where the survey asked how its GPUs are connected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nics: Vec<Nic>,
    #[serde(flatten)]
    pub(crate) unrecognized: Map<String, Json>,
}

/// A variable that changes what a runtime lists or reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable(pub &'static str);

impl Host {
    /// The operating system. A snapshot that does not name one is from Linux.
    pub fn os(&self) -> &Os {
        self.os.as_ref().unwrap_or(&Os::Linux)
    }

    /// `NAME=value`, for a message.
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

/// An InfiniBand or RoCE adapter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Nic {
    /// As `mlx5_0`.
    pub name: String,
    /// Its PCI address.
    pub address: String,
    /// Its NUMA node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numa_node: Option<u32>,
    /// The root complex and the bridges down to it.
    pub(crate) bridges: Vec<String>,
    #[serde(flatten)]
    pub(crate) unrecognized: Map<String, Json>,
}

/// A file under `/dev` that a runtime must open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceNode {
    pub path: String,
    pub access: Access,
    /// In octal.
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
    /// The node that all NVIDIA cards share.
    pub const NVIDIA_CONTROL: &str = "/dev/nvidiactl";
    /// The node of NVIDIA's unified memory, which CUDA needs and NVML does not.
    pub const NVIDIA_UVM: &str = "/dev/nvidia-uvm";
}

words! {
    /// Whether the process may open a device node.
    #[derive(Default)]
    pub enum Access {
        Ok = "ok",
        #[default]
        Missing = "missing",
        /// EACCES: by a mode, an ACL or a security module.
        Denied = "denied",
        /// EPERM: by a device cgroup.
        Blocked = "blocked",
    }
}
