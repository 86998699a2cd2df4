//! What kind of machine this is, and who is asking.

use std::io;

use rustix::process::{Resource, getegid, geteuid, getgroups, getrlimit};

use super::nodes::inspect_node;
use super::sysroot;
use crate::model::{DeviceNode, Host, Os};
use crate::os::sys_path::{SysPath, property};

/// What Docker, Podman, Apptainer, Kubernetes, nspawn and LXD leave in a container.
const CONTAINER_MARKS: [&str; 6] = [
    ".dockerenv",
    "run/.containerenv",
    ".singularity.d",
    "run/secrets/kubernetes.io",
    "run/host/container-manager",
    "dev/lxd",
];

pub fn describe_host() -> io::Result<Host> {
    let root = sysroot::root();
    let any_exists = |paths: &[&str]| paths.iter().any(|path| root.join(path).exists());
    let node_name = || Some(rustix::system::uname().nodename().to_str().ok()?.into());
    let mut groups: Vec<u32> =
        getgroups().unwrap_or_default().into_iter().chain([getegid()]).map(|gid| gid.as_raw()).collect();
    groups.sort_unstable();
    groups.dedup();
    Ok(Host {
        name: root.join("proc/sys/kernel/hostname").text().ok().or_else(node_name),
        kernel: sysroot::kernel_release(&root),
        os: Some(Os::Linux),
        distribution: distribution(&root),
        container: is_container(),
        wsl: any_exists(&["dev/dxg"]),
        tegra: any_exists(&["dev/nvhost-gpu", "dev/nvgpu", "etc/nv_tegra_release"]),
        bus_error: bus_error(&root),
        uid: Some(geteuid().as_raw()),
        groups,
        address_space_limit: getrlimit(Resource::As).current,
        // The plan's first step needs this one. The kernel's probe then reports the nodes that matter.
        nodes: vec![inspect_node(DeviceNode::NVIDIA_CONTROL)],
        ..Host::default()
    })
}

pub fn is_container() -> bool {
    let root = sysroot::root();
    // systemd writes down the kind of container that it runs in, and counts WSL as one.
    CONTAINER_MARKS.iter().any(|path| root.join(path).exists())
        || root.join("run/systemd/container").text().is_ok_and(|kind| kind != "wsl")
}

/// Why the PCI devices cannot be listed. A board with no PCI bus has none to list.
fn bus_error(root: &SysPath) -> Option<String> {
    let devices = root.join("sys/bus/pci/devices");
    let error = std::fs::read_dir(&devices.path).err()?;
    let has_no_bus = error.kind() == io::ErrorKind::NotFound && root.join("sys/bus/platform/devices").exists();
    (!has_no_bus).then(|| format!("{}: {error}", devices.shown))
}

/// The list of the NUMA nodes that are online, as in `0-1`.
pub fn online_numa_nodes() -> Option<String> {
    sysroot::root().join("sys/devices/system/node/online").text().ok()
}

/// A field of `/proc/meminfo`, in bytes.
pub fn system_memory(field: &str) -> Option<u64> {
    let text = sysroot::root().join("proc/meminfo").text().ok()?;
    property(&text, field, ':')?.strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
}

/// See os-release(5).
fn distribution(root: &SysPath) -> Option<String> {
    let text = ["etc/os-release", "usr/lib/os-release"].iter().find_map(|path| root.join(path).text().ok())?;
    let name = property(&text, "PRETTY_NAME", '=').or_else(|| property(&text, "NAME", '='))?;
    Some(name.trim_matches(['"', '\'']).into())
}
