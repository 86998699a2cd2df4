//! Describes the Linux host (name, kernel, distribution, container) and the user who runs gpuq.

use std::collections::BTreeSet;
use std::io;

use rustix::process::{Resource, getegid, geteuid, getgroups, getrlimit};

use super::nodes::inspect_node;
use super::sysroot;
use crate::model::{DeviceNode, Host, Os};
use crate::os::sys_path::{SysPath, property};

/// The paths whose presence indicates a container. Docker, Podman, Apptainer, Kubernetes, systemd-nspawn and LXD create
/// them.
const CONTAINER_MARKERS: [&str; 6] = [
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
    let groups = getgroups().unwrap_or_default().into_iter().chain([getegid()]).map(|gid| gid.as_raw());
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
        groups: BTreeSet::from_iter(groups).into_iter().collect(),
        address_space_limit: getrlimit(Resource::As).current,
        // Only `/dev/nvidiactl` is inspected here, because whether it can be opened determines which backends are
        // started first. The kernel backend reports the other device nodes later.
        nodes: vec![inspect_node(DeviceNode::NVIDIA_CONTROL)],
        ..Host::default()
    })
}

pub fn is_container() -> bool {
    let root = sysroot::root();
    // systemd records the container type in `/run/systemd/container`. It counts WSL as a container, but gpuq does not.
    CONTAINER_MARKERS.iter().any(|path| root.join(path).exists())
        || root.join("run/systemd/container").text().is_ok_and(|kind| kind != "wsl")
}

/// Returns the error that prevents listing the PCI devices, if any. It is not an error if the machine has no PCI bus.
fn bus_error(root: &SysPath) -> Option<String> {
    let devices = root.join("sys/bus/pci/devices");
    let error = std::fs::read_dir(&devices.path).err()?;
    let has_no_bus = error.kind() == io::ErrorKind::NotFound && root.join("sys/bus/platform/devices").exists();
    (!has_no_bus).then(|| format!("{}: {error}", devices.shown))
}

/// Returns the list of online NUMA nodes, such as `0-1`.
pub fn online_numa_nodes() -> Option<String> {
    sysroot::root().join("sys/devices/system/node/online").text().ok()
}

/// Returns a field of `/proc/meminfo`, in bytes.
pub fn system_memory(field: &str) -> Option<u64> {
    let text = sysroot::root().join("proc/meminfo").text().ok()?;
    property(&text, field, ':')?.strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
}

/// Returns the name of the Linux distribution. See os-release(5).
fn distribution(root: &SysPath) -> Option<String> {
    let text = ["etc/os-release", "usr/lib/os-release"].iter().find_map(|path| root.join(path).text().ok())?;
    let name = property(&text, "PRETTY_NAME", '=').or_else(|| property(&text, "NAME", '='))?;
    Some(name.trim_matches(['"', '\'']).into())
}

/// Returns how much memory this process can allocate: what the system has available, within its cgroups' limits.
pub fn available_memory() -> Option<u64> {
    let cgroups = sysroot::root().join("proc/self/cgroup").read().unwrap_or_default();
    let hierarchies = cgroups.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", path] => Some(("", path, "memory.max", ["anon", "shmem"])),
        [_, "memory", path] => Some(("/memory", path, "memory.limit_in_bytes", ["total_rss", "total_shmem"])),
        _ => None,
    });
    let mut available = system_memory("MemAvailable")?;
    for (hierarchy, path, limit_file, counters) in hierarchies {
        for ancestor in std::path::Path::new(path).ancestors() {
            let cgroup = sysroot::root().join(&format!("sys/fs/cgroup{hierarchy}{}", ancestor.display()));
            let Ok(limit) = cgroup.join(limit_file).number::<u64>() else { continue };
            // The page cache does not count as used, because the kernel reclaims it.
            let statistics = cgroup.join("memory.stat").read().unwrap_or_default();
            let used = counters.iter().filter_map(|name| property(&statistics, name, ' ')?.parse().ok());
            available = available.min(used.fold(limit, u64::saturating_sub));
        }
    }
    Some(available)
}
