//! Lists the processes that use an AMD or Intel GPU. A process that is reported by both the DRM driver and KFD (AMD's
//! compute driver) is listed once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::clients::Client;
use super::pci::BACKEND;
use crate::backend::owners::Owners;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Process, Reading, Record};
use crate::os::{self, KfdNode, SysPath};

/// The data needed to list the processes of one GPU or one partition.
pub(super) struct ProcessData<'a> {
    pub clients: Reading<Vec<&'a Client>>,
    pub sees_all: bool,
    pub kfd_nodes: &'a [KfdNode],
    /// The PID and sysfs directory of each process that KFD lists.
    pub kfd_processes: &'a [(u32, SysPath)],
    pub owners: &'a Owners<'a>,
}

/// The GPU memory of one process, in bytes. `vram` and `gtt` come from the DRM driver, and `kfd` from KFD.
#[derive(Default)]
struct MemoryUsage {
    vram: Option<u64>,
    gtt: Option<u64>,
    kfd: Option<u64>,
}

/// KFD's data for one process. KFD identifies processes by their PID in the host's namespace.
struct KfdEntry {
    bytes: u64,
    pasid: Option<u64>,
}

/// Returns the sum of the sizes that are present, or `None` if none is.
fn sum(sizes: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    sizes.flatten().reduce(u64::saturating_add)
}

impl ProcessData<'_> {
    fn records(&self) -> Reading<Vec<Record>> {
        let mut by_process: BTreeMap<u32, Vec<&Client>> = BTreeMap::new();
        for client in self.clients.clone()? {
            by_process.entry(client.pid).or_default().push(client);
        }
        let mut entries = self.kfd_entries();
        let mut found: Vec<(Process, MemoryUsage)> = Vec::new();
        let host_pids = match_host_pids(&by_process, &entries);
        for (pid, clients) in &by_process {
            let total = |size: fn(&Client) -> Option<u64>| sum(clients.iter().map(|client| size(client)));
            let kfd = host_pids.get(pid).and_then(|host_pid| entries.remove(host_pid)).map(|entry| entry.bytes);
            let memory =
                MemoryUsage { vram: total(|client| client.stats.vram), gtt: total(|client| client.stats.gtt), kfd };
            // Old amdgpu versions report no memory usage per client, so the process may hold memory and is listed. If
            // the GPU has a KFD node, the process is listed only if KFD reports memory for it, because a ROCm program
            // opens every GPU, including those that it does not use.
            let may_hold_memory = (memory.vram, memory.gtt) == (None, None) && self.kfd_nodes.is_empty();
            if may_hold_memory || [memory.vram, memory.gtt, memory.kfd].iter().any(|&size| size > Some(0)) {
                found.extend(self.owners.of(*pid, &clients[0].identity).zip(Some(memory)));
            }
        }
        for (pid, entry) in entries.into_iter().filter(|(_, entry)| entry.bytes > 0) {
            // Here, `pid` is a host PID. If the local process with the same number was matched to another KFD entry,
            // the two are different processes, so the local process's name must not be used.
            let unnamed = || Some(Process { pid, ..Process::default() });
            let process = if host_pids.contains_key(&pid) { unnamed() } else { self.owners.for_driver_pid(pid) };
            found.extend(process.zip(Some(MemoryUsage { kfd: Some(entry.bytes), ..MemoryUsage::default() })));
        }
        found.sort_by_key(|(process, _)| process.pid);
        Ok(found.into_iter().map(record).collect())
    }

    /// Returns KFD's entry for each process, by host PID. A process that opens KFD is listed under every GPU, with 0
    /// bytes on the GPUs where it has no memory.
    fn kfd_entries(&self) -> BTreeMap<u32, KfdEntry> {
        let ids: Vec<u64> =
            self.kfd_nodes.iter().flat_map(|node| node.directory.join("gpu_id").number::<u64>()).collect();
        let entry = |(pid, directory): &(u32, SysPath)| {
            let bytes = sum(ids.iter().map(|id| directory.join(&format!("vram_{id}")).number().ok()))?;
            Some((*pid, KfdEntry { bytes, pasid: directory.join("pasid").number().ok().filter(|&pasid| pasid != 0) }))
        };
        self.kfd_processes.iter().filter_map(entry).collect()
    }
}

fn record((process, MemoryUsage { vram, gtt, kfd }): (Process, MemoryUsage)) -> Record {
    process.record_with(&[("vram", vram), ("gtt", gtt), ("kfd", kfd)])
}

/// Maps the local PID of each process to the host PID that KFD uses for it. Outside a container, the two PIDs are
/// equal. In a container, a process is matched to the KFD entry with the same PASID (address space ID). If there is no
/// PASID, as on newer kernels, the process is matched to the entry with the closest VRAM usage.
fn match_host_pids(by_process: &BTreeMap<u32, Vec<&Client>>, entries: &BTreeMap<u32, KfdEntry>) -> HashMap<u32, u32> {
    let has_pid_namespace = os::has_pid_namespace();
    let by_pasid: HashMap<u64, u32> = entries.iter().filter_map(|(&pid, entry)| Some((entry.pasid?, pid))).collect();
    let (mut host_pids, mut to_match_by_size) = (HashMap::new(), Vec::new());
    let mut unmatched: BTreeSet<(u64, u32)> = entries.iter().map(|(&pid, entry)| (entry.bytes, pid)).collect();
    for (&pid, clients) in by_process {
        let by_id = Some(pid).filter(|pid| has_pid_namespace != Some(true) && entries.contains_key(pid));
        match by_id.or_else(|| clients.iter().find_map(|client| by_pasid.get(&client.stats.pasid?).copied())) {
            Some(host_pid) if unmatched.remove(&(entries[&host_pid].bytes, host_pid)) => {
                host_pids.insert(pid, host_pid);
            }
            _ if clients[0].has_kfd && has_pid_namespace != Some(false) => to_match_by_size.push((pid, clients)),
            _ => {}
        }
    }
    for (pid, clients) in to_match_by_size {
        // The DRM driver reports slightly more VRAM than KFD does, so take the closest size. A process with no reported
        // VRAM size cannot be matched.
        let Some(vram) = sum(clients.iter().map(|client| client.stats.vram)) else { continue };
        let nearest = [unmatched.range(..(vram, 0)).next_back(), unmatched.range((vram, 0)..).next()];
        let own = entries.get(&pid).map(|entry| (entry.bytes, pid)).filter(|own| unmatched.contains(own));
        let best =
            own.into_iter().chain(nearest.into_iter().flatten().copied()).min_by_key(|(bytes, _)| bytes.abs_diff(vram));
        if let Some(best @ (_, host_pid)) = best {
            unmatched.remove(&best);
            host_pids.insert(pid, host_pid);
        }
    }
    host_pids
}

facts! {
    static PROCESS_KEYS in Table::of(BACKEND, 10);
    read from data: &ProcessData;
    group("kernel.", "Kernel", "/proc/*/fdinfo, /sys/class/kfd/kfd/proc") {
        PROCESSES: Vec<Record> = ("processes", Count, "Process using the driver")
            .remark("as in processes, with the memory in bytes as vram, gtt, and kfd (as counted by KFD)").processes()
            => data.records()?;
        SEES_ALL_PROCESSES: bool = ("sees_all_processes", Bool, "All processes are visible")
            .remark("root is needed to see other users' processes, and a container hides the host's")
            .volatile() => data.sees_all;
    }
}
