//! The processes on an AMD or Intel card. The DRM driver and KFD may both tell of one, and it is listed once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::clients::Client;
use super::pci::BACKEND;
use crate::backend::owners::Owners;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Process, Reading, Record};
use crate::os::{self, KfdNode, SysPath};

/// One card, or one of its partitions.
pub(super) struct Used<'a> {
    pub clients: Reading<Vec<&'a Client>>,
    pub sees_all: bool,
    pub kfd_nodes: &'a [KfdNode],
    /// Each of KFD's processes, with its folder.
    pub of_kfd: &'a [(u32, SysPath)],
    pub owners: &'a Owners<'a>,
}

/// What one process holds, by each source that tells.
#[derive(Default)]
struct Held {
    vram: Option<u64>,
    gtt: Option<u64>,
    kfd: Option<u64>,
}

/// What KFD counts for one process, which it knows by the host's ID.
struct KfdEntry {
    bytes: u64,
    pasid: Option<u64>,
}

fn add(sum: Option<u64>, more: Option<u64>) -> Option<u64> {
    sum.into_iter().chain(more).reduce(u64::saturating_add)
}

impl Used<'_> {
    fn records(&self) -> Reading<Vec<Record>> {
        let mut by_process: BTreeMap<u32, Vec<&Client>> = BTreeMap::new();
        for client in self.clients.clone()? {
            by_process.entry(client.pid).or_default().push(client);
        }
        let mut entries = self.kfd_entries();
        let mut found: Vec<(Option<Process>, Held)> = Vec::new();
        let paired = pair(&by_process, &entries);
        for (pid, clients) in &by_process {
            let sum = |size: fn(&Client) -> Option<u64>| clients.iter().map(|client| size(client)).fold(None, add);
            let kfd = paired.get(pid).and_then(|of_host| entries.remove(of_host)).map(|entry| entry.bytes);
            let held = Held { vram: sum(|client| client.account.vram), gtt: sum(|client| client.account.gtt), kfd };
            // An old amdgpu counts nothing, and ROCm opens every card whether or not it uses it.
            let may_hold_some = (held.vram, held.gtt) == (None, None) && self.kfd_nodes.is_empty();
            if may_hold_some || [held.vram, held.gtt, held.kfd].iter().any(|&size| size > Some(0)) {
                found.push((self.owners.of(*pid, &clients[0].identity), held));
            }
        }
        for (pid, entry) in entries.into_iter().filter(|(_, entry)| entry.bytes > 0) {
            // If the process of that ID here has an entry already, this one is another's on the host.
            let unnamed = || Some(Process { pid, ..Process::default() });
            let process = if paired.contains_key(&pid) { unnamed() } else { self.owners.of_drivers_id(pid) };
            found.push((process, Held { kfd: Some(entry.bytes), ..Held::default() }));
        }
        let mut found: Vec<_> = found.into_iter().filter_map(|(process, held)| Some((process?, held))).collect();
        found.sort_by_key(|(process, _)| process.pid);
        Ok(found.into_iter().map(record).collect())
    }

    /// Opening KFD lists a process under every GPU, with 0 where it has nothing.
    fn kfd_entries(&self) -> BTreeMap<u32, KfdEntry> {
        let ids: Vec<u64> =
            self.kfd_nodes.iter().flat_map(|node| node.directory.join("gpu_id").number::<u64>()).collect();
        let entry = |(pid, directory): &(u32, SysPath)| {
            let bytes = ids.iter().map(|id| directory.join(&format!("vram_{id}")).number().ok()).fold(None, add)?;
            Some((*pid, KfdEntry { bytes, pasid: directory.join("pasid").number().ok().filter(|&pasid| pasid != 0) }))
        };
        self.of_kfd.iter().filter_map(entry).collect()
    }
}

fn record((Process { pid, user, name, .. }, Held { vram, gtt, kfd }): (Process, Held)) -> Record {
    let record = Record::default().with("pid", Some(pid)).with("user", user).with("name", name);
    record.with("vram", vram).with("gtt", gtt).with("kfd", kfd)
}

/// The ID under which KFD has each of these processes. On the host it is the same. In a container it goes by the
/// address space's number, which newer kernels leave out, and otherwise by the nearest size.
fn pair(by_process: &BTreeMap<u32, Vec<&Client>>, entries: &BTreeMap<u32, KfdEntry>) -> HashMap<u32, u32> {
    let has_own_pids = os::has_own_pids();
    let by_pasid: HashMap<u64, u32> = entries.iter().filter_map(|(&pid, entry)| Some((entry.pasid?, pid))).collect();
    let (mut paired, mut unsure) = (HashMap::new(), Vec::new());
    let mut left: BTreeSet<(u64, u32)> = entries.iter().map(|(&pid, entry)| (entry.bytes, pid)).collect();
    for (&pid, clients) in by_process {
        let by_id = Some(pid).filter(|pid| has_own_pids != Some(true) && entries.contains_key(pid));
        match by_id.or_else(|| clients.iter().find_map(|client| by_pasid.get(&client.account.pasid?).copied())) {
            Some(of_host) if left.remove(&(entries[&of_host].bytes, of_host)) => _ = paired.insert(pid, of_host),
            _ if clients[0].has_kfd && has_own_pids != Some(false) => unsure.push((pid, clients)),
            _ => {}
        }
    }
    for (pid, clients) in unsure {
        // The DRM driver counts a little more than KFD does. Where it counts nothing, there is nothing to go by.
        let Some(vram) = clients.iter().map(|client| client.account.vram).fold(None, add) else { continue };
        let nearest = [left.range(..(vram, 0)).next_back(), left.range((vram, 0)..).next()];
        let own = entries.get(&pid).map(|entry| (entry.bytes, pid)).filter(|own| left.contains(own));
        let best =
            own.into_iter().chain(nearest.into_iter().flatten().copied()).min_by_key(|(bytes, _)| bytes.abs_diff(vram));
        if let Some(best @ (_, of_host)) = best {
            left.remove(&best);
            paired.insert(pid, of_host);
        }
    }
    paired
}

facts! {
    static PROCESS_KEYS in Table::of(BACKEND, 10);
    read from used: &Used;
    group("kernel.", "Kernel", "/proc/*/fdinfo, /sys/class/kfd/kfd/proc") {
        PROCESSES: Vec<Record> = ("processes", Count, "Process using the driver")
            .remark("its pid, user and name, its bytes of vram and gtt, and those that kfd counts").processes()
            => used.records()?;
        SEES_ALL_PROCESSES: bool = ("sees_all_processes", Bool, "All processes are visible")
            .remark("other users' need root, and a container hides the host's").volatile() => used.sees_all;
    }
}
