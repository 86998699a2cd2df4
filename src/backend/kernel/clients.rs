//! Finds each GPU's DRM clients (open handles to its `/dev/dri` nodes) by scanning the open files of all processes.

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use super::fdinfo::ClientStats;
use super::files::Files;
use crate::backend::owners::is_probe;
use crate::model::Reading;
use crate::os::{self, Holder, Identity, SysPath};

/// Programs that open a GPU for the display server, and keep a copy of the file descriptor after passing it on. Usage
/// through such a descriptor is attributed to the display server, not to these programs.
const SESSION_MANAGERS: [&str; 5] = ["systemd", "systemd-logind", "elogind", "elogind-daemon", "seatd"];

pub struct Client {
    pub pid: u32,
    pub identity: Identity,
    /// Whether the client's process also uses KFD, AMD's compute driver.
    pub has_kfd: bool,
    /// The name of the device node that the client opened, such as `renderD128`.
    pub node: String,
    pub fdinfo: SysPath,
    pub stats: ClientStats,
    pub read_at: Instant,
}

pub struct Clients {
    /// The clients of each GPU, in the order of the GPUs passed to `find`. A client that several processes share is
    /// listed once.
    pub by_gpu: Vec<Vec<Client>>,
    /// Whether all processes on the machine could be inspected.
    pub sees_all: bool,
}

impl Clients {
    /// Finds the DRM clients of the given GPUs. `kfd_pids` contains the PIDs that KFD, AMD's compute driver, lists.
    pub fn find(gpus: &[&Files], kfd_pids: &HashSet<u32>) -> Reading<Clients> {
        let holders = os::find_holders()?;
        let nodes: Vec<Vec<String>> = gpus.iter().map(|files| files.drm_nodes()).collect();
        let mut by_gpu: Vec<Vec<Client>> = gpus.iter().map(|_| Vec::new()).collect();
        for Holder { pid, has_kfd, files } in holders.seen {
            let identity = os::identify(pid);
            for file in files {
                let by_node = nodes.iter().position(|names| names.contains(&file.node));
                // Skip suspended GPUs, because reading fdinfo wakes a GPU that uses the xe driver.
                let may_read = by_node.is_none_or(|gpu| gpus[gpu].is_awake());
                let Some(Ok(text)) = may_read.then(|| file.fdinfo.text()) else { continue };
                let (stats, read_at) = (ClientStats::parse(&text), Instant::now());
                let by_address = |address| gpus.iter().position(|gpu| gpu.has_function(address));
                if let Some(gpu) = stats.address.map_or(by_node, by_address) {
                    let (identity, node, fdinfo) = (identity.clone(), file.node, file.fdinfo);
                    by_gpu[gpu].push(Client { pid, identity, has_kfd, node, fdinfo, stats, read_at });
                }
            }
        }
        let by_gpu = by_gpu.into_iter().map(|clients| deduplicate(clients, kfd_pids)).collect();
        Ok(Clients { by_gpu, sees_all: !holders.is_incomplete })
    }
}

/// Removes duplicate clients, which occur because a child process inherits its parent's file descriptors. Each client
/// is attributed to the process that most likely opened it.
fn deduplicate(clients: Vec<Client>, kfd_pids: &HashSet<u32>) -> Vec<Client> {
    let mut sharing: BTreeMap<_, Vec<Client>> = BTreeMap::new();
    for client in clients {
        // Old kernels report no client ID, so each process is treated as one client. A shared client is then listed
        // more than once, but its usage is not counted twice, because those kernels report no usage.
        let number = client.stats.client.ok_or(client.pid);
        sharing.entry((client.stats.address, number)).or_default().push(client);
    }
    let owner = |sharers: Vec<Client>| {
        let is_manager =
            |client: &Client| client.identity.name.as_deref().is_some_and(|name| SESSION_MANAGERS.contains(&name));
        let pids: HashSet<u32> = sharers.iter().filter(|client| !is_manager(client)).map(|client| client.pid).collect();
        sharers.into_iter().min_by_key(|client| {
            let has_inherited = client.identity.parent.is_some_and(|parent| pids.contains(&parent));
            let is_unknown_to_kfd = !kfd_pids.contains(&client.pid);
            (is_probe(&client.identity), is_manager(client), has_inherited, is_unknown_to_kfd, client.pid)
        })
    };
    sharing.into_values().filter_map(owner).collect()
}
