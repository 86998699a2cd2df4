//! The keys that help explain why a container cannot use a GPU. They describe the machine, and are the same for all
//! GPUs of a vendor.

use std::cell::OnceCell;

use super::cdi;
use super::files::Files;
use super::pci::BACKEND;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{DeviceNode, Missing, Reading, Record};
use crate::os;

/// Each engine's name and program. The program `docker` is only a client, whose engine may be on another machine.
const ENGINES: [(&str, &str); 2] = [("Docker", "dockerd"), ("Podman", "podman")];
const TOOLKIT_PROGRAMS: [&str; 3] = ["nvidia-ctk", "nvidia-container-runtime-hook", "nvidia-container-cli"];

/// How this host gives NVIDIA GPUs to containers.
pub(super) struct Setup {
    engines: Vec<String>,
    has_toolkit: bool,
    stale_cdi: Vec<Record>,
}

/// One GPU's files, all GPUs' files, and the host's setup, which is read once for all GPUs.
pub(super) struct Sources<'a> {
    pub files: &'a Files<'a>,
    pub all: &'a [&'a Files<'a>],
    pub setup: &'a OnceCell<Option<Setup>>,
}

impl Sources<'_> {
    fn setup(&self) -> Reading<&Setup> {
        let read = || {
            let (specs, version) = (cdi::specs(), self.files.driver_version().ok());
            let gpu_nodes: Vec<String> = self.all.iter().flat_map(|files| files.nodes().unwrap_or_default()).collect();
            Setup {
                engines: ENGINES.iter().filter(|row| os::has_program(row.1)).map(|row| row.0.into()).collect(),
                // A CDI file shows that the toolkit is installed, even if its programs are in another directory.
                has_toolkit: !specs.is_empty() || TOOLKIT_PROGRAMS.into_iter().any(os::has_program),
                stale_cdi: specs.iter().flat_map(|spec| spec.problems(version.as_deref(), &gpu_nodes)).collect(),
            }
        };
        let is_nvidia = self.files.gpu.nvidia_info_file.is_some();
        let setup = is_nvidia.then(|| self.setup.get_or_init(|| (!os::is_container()).then(read)));
        setup.and_then(Option::as_ref).ok_or_else(Missing::not_applicable)
    }

    /// Returns a record if the driver's dynamically numbered node has a major number that is no longer the driver's.
    fn stale_node(&self) -> Option<Record> {
        let gpu = self.files.gpu;
        let path = if gpu.nvidia_info_file.is_some() { DeviceNode::NVIDIA_UVM } else { gpu.shared_node? };
        let (major, current) = (os::node_major(path)?, os::current_major(path)?);
        let record = Record::default().with("path", Some(path.to_owned()));
        (major != current).then(|| record.with("major", Some(major)).with("current", Some(current)))
    }
}

fn unless_empty<T: Clone>(items: &[T]) -> Reading<Vec<T>> {
    if items.is_empty() { Err(Missing::not_applicable()) } else { Ok(items.into()) }
}

facts! {
    static CONTAINER_KEYS in Table::of(BACKEND, 12);
    read from sources: &Sources;
    group("kernel.", "Kernel", "/proc/devices") {
        STALE_NODES: Vec<Record> = ("stale_nodes", Count, "Stale device nodes")
            .remark("path, the node's major number, and the driver's current major number")
            => unless_empty(sources.stale_node().as_slice())?;
    }
    group("kernel.containers.", "Kernel", "the host's programs and CDI files") {
        CONTAINER_ENGINES: Vec<String> = ("engines", Text, "Container engines")
            .remark("only on a host with an NVIDIA GPU")
            => unless_empty(&sources.setup()?.engines)?;
        CONTAINER_TOOLKIT: bool = ("nvidia_toolkit", Bool, "NVIDIA Container Toolkit")
            .remark("only if a container engine is installed")
            => unless_empty(&sources.setup()?.engines).and(sources.setup())?.has_toolkit;
        STALE_CDI: Vec<Record> = ("stale_cdi", Count, "Stale CDI entries")
            .remark("file and a missing path, or file, path, and the saved and current version or major number")
            => unless_empty(&sources.setup()?.stale_cdi)?;
    }
}
