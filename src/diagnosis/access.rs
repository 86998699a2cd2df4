//! The diagnosis steps that need only the kernel's data: the PCI device, the kernel driver and the device nodes.

use super::{driver, windows};
use crate::backend::kernel;
use crate::model::{Access, DeviceNode, DeviceReport, Finding, Host, Key, Os, findings};
use crate::vendor_spec::{self, NodeAdvice};

findings! {
    static CAUSES;
    OFF_THE_BUS = ("off-the-bus", Fault, "pci");
    NOT_PASSED = ("not-passed", Note, "node") reads [kernel::NODES];
    NODE_MISSING = ("node-missing", Fault, "node") reads [kernel::NODES, kernel::SHARED_NODES];
    NODE_DENIED = ("node-denied", Fault, "node") reads [kernel::NODES, kernel::SHARED_NODES];
    NODE_BLOCKED = ("node-blocked", Fault, "node") reads [kernel::NODES, kernel::SHARED_NODES];
    NODE_STALE = ("node-stale", Fault, "node") reads [kernel::STALE_NODES];
}

const RESTORE_ACCESS: &str = "if the GPU worked in this container before, restart the container: a container update or \
    systemctl daemon-reload on the host can revoke the access that --gpus gave. If it never worked, or to prevent \
    this, use CDI (--device nvidia.com/gpu=all), or add --device for each /dev/nvidia* node";

// The bit offset of each class of user in a file's permission mode.
const OWNER: u32 = 6;
const GROUP: u32 = 3;
const OTHERS: u32 = 0;

/// Returns the problem that makes the device inaccessible to this process, if there is one.
pub fn obstacle(host: &Host, device: &DeviceReport) -> Option<Finding> {
    match host.os() {
        Os::Linux => {
            driver::obstacle(host, device).or_else(|| node_obstacle(host, device)).or_else(|| off_the_bus(device))
        }
        Os::Windows => windows::obstacle(device),
        Os::Other(_) => None,
    }
}

pub fn is_off_the_bus(device: &DeviceReport) -> bool {
    device.facts.get(kernel::RESPONDS) == Some(false)
}

pub fn off_the_bus(device: &DeviceReport) -> Option<Finding> {
    is_off_the_bus(device).then(|| {
        OFF_THE_BUS
            .says("the GPU has fallen off the bus")
            .because(["its PCI configuration space reads as all ones"])
            .remedy("power-cycle the machine; if it happens again, check the GPU's power, cooling and seating")
    })
}

/// Whether this process may open one of the GPU's own device nodes, as opposed to those that all GPUs share.
pub fn has_own_node(host: &Host, device: &DeviceReport) -> bool {
    device.facts.items(kernel::NODES).iter().any(|path| host.access(path) == Some(&Access::Ok))
}

fn node_obstacle(host: &Host, device: &DeviceReport) -> Option<Finding> {
    let nodes = |key: Key<Vec<String>>| -> Vec<&DeviceNode> {
        device.facts.items(key).iter().filter_map(|path| host.node(path)).collect()
    };
    let mut own = nodes(kernel::NODES);
    // In a container, NVIDIA's procfs lists only the GPUs that were passed in. Any other GPU has an empty list of
    // device nodes, which is treated as if its nodes were missing.
    let lacks_its_own = device.facts.has(&kernel::NODES) && own.iter().all(|node| node.access == Access::Missing);
    let is_per_gpu = |node: &&DeviceNode| node.path.ends_with(|c: char| c.is_ascii_digit());
    if lacks_its_own && host.nodes.iter().filter(is_per_gpu).any(|node| node.access != Access::Missing) {
        let evidence = own.first().map(|node| format!("{} is absent, and another GPU's node is present", node.path));
        let summary = if host.container { "not passed into this container" } else { "its device node is absent here" };
        return Some(NOT_PASSED.says(summary).because(evidence));
    }
    // A partitioned GPU has several device nodes, and access to one of them is enough.
    if own.iter().any(|node| node.access == Access::Ok) {
        own.clear();
    }
    let mut closed = [nodes(kernel::SHARED_NODES), own].concat();
    closed.retain(|node| node.access != Access::Ok);
    let in_order = [Access::Missing, Access::Denied, Access::Blocked];
    let first = in_order.iter().find_map(|access| closed.iter().find(|node| node.access == *access));
    let access = &first.or(closed.first())?.access;
    let matching: Vec<&DeviceNode> = closed.iter().copied().filter(|node| node.access == *access).collect();
    match access {
        Access::Ok => None,
        Access::Missing => Some(missing(host, device, &matching)),
        Access::Denied => Some(denied(host, &matching)),
        Access::Blocked => Some(blocked(host, &matching)),
        Access::Other(_) => Some(NODE_DENIED.says(format!("{} cannot be opened: {}", matching[0].path, access.name()))),
    }
}

fn missing(host: &Host, device: &DeviceReport, nodes: &[&DeviceNode]) -> Finding {
    let NodeAdvice { container_flags, host_remedy } =
        vendor_spec::of(device.vendor()).map_or(NodeAdvice::RENDER_NODE, |vendor| (vendor.driver.node_advice)(device));
    NODE_MISSING
        .says(format!("{} is missing", nodes[0].path))
        .because(nodes[1..].iter().map(|node| format!("{} is missing too", node.path)))
        .remedy(match host.container {
            true => format!("start the container with {container_flags}"),
            false => host_remedy.into(),
        })
}

fn describe(node: &DeviceNode) -> String {
    let [uid, gid] = [node.uid, node.gid].map(|id| id.map_or("?".into(), |id| id.to_string()));
    format!("{} has owner {uid}:{gid} and mode {}", node.path, node.mode.as_deref().unwrap_or("?"))
}

/// Whether the node's mode gives read and write permission to `class`, which is `OWNER`, `GROUP` or `OTHERS`.
fn permits(node: &DeviceNode, class: u32) -> bool {
    node.mode.as_ref().and_then(|mode| u32::from_str_radix(mode, 8).ok()).is_some_and(|mode| mode >> class & 6 == 6)
}

fn denied(host: &Host, nodes: &[&DeviceNode]) -> Finding {
    let is_member = |node: &DeviceNode| node.gid.is_some_and(|gid| host.groups.contains(&gid));
    let own_groups = host.groups.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
    let user = host.uid.map(|uid| format!("this process is user {uid}, in groups {own_groups}"));
    let evidence = nodes.iter().map(|node| describe(node)).chain(user);
    let (node, path) = (nodes[0], &nodes[0].path);

    let open_to_a_group = nodes.iter().filter(|node| permits(node, GROUP) && !is_member(node));
    let mut needed: Vec<(u32, Option<&str>)> =
        open_to_a_group.filter_map(|node| Some((node.gid?, node.group.as_deref()))).collect();
    needed.sort_unstable();
    needed.dedup();
    // Do not suggest joining a group if no group would help, or if the group is root's.
    if needed.first().is_none_or(|(gid, _)| *gid == 0) {
        let own_class = match (node.uid == host.uid, is_member(node)) {
            (true, _) => OWNER,
            (false, true) => GROUP,
            (false, false) => OTHERS,
        };
        let remedy = if permits(node, own_class) {
            "the mode allows access, so an ACL, SELinux or AppArmor denies it: see getfacl and the audit log"
        } else {
            "have an administrator give the node a group and mode 0660, with a udev rule"
        };
        return NODE_DENIED.says(format!("access to {path} is denied")).because(evidence).remedy(remedy);
    }

    let (mut described, mut flags, mut names) = (Vec::new(), Vec::new(), Vec::new());
    for (gid, name) in needed {
        described.push(name.map_or(gid.to_string(), |name| format!("{gid} ({name})")));
        flags.push(format!("--group-add {gid}"));
        // Quote the name for the shell, because a group from a directory service can have spaces in its name.
        names.push(name.and_then(|name| shlex::try_quote(name).ok()).map_or(gid.to_string(), Into::into));
    }
    let remedy = if host.container {
        format!("start the container with {}", flags.join(" "))
    } else {
        format!("sudo usermod -aG {} $USER, then log in again", names.join(","))
    };
    let summary = format!("access to {path} is denied: it needs group {}", described.join(" and "));
    NODE_DENIED.says(summary).because(evidence).remedy(remedy)
}

fn blocked(host: &Host, nodes: &[&DeviceNode]) -> Finding {
    let allocate = "ask for the GPU in the job's allocation (Slurm: --gres=gpu:N)";
    // A scheduler blocks only the nodes of single GPUs. If the control node is blocked too, the container has either
    // lost its access or never had it, and nothing inside the container shows which.
    let blocks_control_node = nodes.iter().any(|node| node.path == DeviceNode::NVIDIA_CONTROL);
    NODE_BLOCKED
        .says(format!("{} is blocked by a device cgroup, though its mode allows access", nodes[0].path))
        .because(nodes.iter().map(|node| format!("{}, and access fails with EPERM", describe(node))))
        .remedy(match host.container {
            true if blocks_control_node => RESTORE_ACCESS.into(),
            true => format!("pass it to the container with --device, not as a volume; in a job, {allocate}"),
            false => allocate.into(),
        })
}

/// Returns a fault if a device node was created before its driver was last loaded, and no longer leads to that driver.
pub fn stale_node(host: &Host, device: &DeviceReport) -> Option<Finding> {
    let node = device.facts.items(kernel::STALE_NODES).into_iter().next()?;
    let (path, major, current): (String, u32, u32) =
        (node.field("path")?, node.field("major")?, node.field("current")?);
    let found = NODE_STALE
        .says(format!("{path} is out of date, and does not lead to its driver"))
        .because([format!("the node has the major number {major}, but /proc/devices gives the driver {current}")]);
    Some(
        found.remedy(match host.container {
            true => {
                "recreate the container; if the node is still wrong, run gpuq doctor on the host, whose own node or \
                 CDI file may be out of date"
                    .into()
            }
            false => format!("reboot, or remove {path} and create it again with the major number {current}"),
        }),
    )
}
