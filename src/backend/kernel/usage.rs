//! Reports the processes and the sampled utilization of GPUs with a DRM driver. This is the kernel backend's last step.

use std::collections::HashSet;

use super::clients::{Client, Clients};
use super::files::Files;
use super::intel;
use super::processes::{self, PROCESS_KEYS, ProcessData};
use super::samples::{self, SAMPLED_KEYS, Sample};
use crate::backend::owners::Owners;
use crate::backend::reporter::{DeviceSink, Reporter};
use crate::model::{KeyInfo, Missing, Reading};
use crate::os;

/// A GPU in the kernel's device list. For a partitioned AMD GPU, `partitions` holds the partition number of each entry
/// in `files.gpu.kfd_nodes`. For other GPUs, `partitions` is empty.
pub struct ListedGpu<'a> {
    pub sink: DeviceSink<'a>,
    pub files: Files<'a>,
    pub partitions: Vec<u32>,
}

pub fn put(reporter: &Reporter, gpus: &[&ListedGpu]) {
    let (process_keys, sampled) = (reporter.wanted(PROCESS_KEYS), reporter.wanted(SAMPLED_KEYS));
    let is_intel = |gpu: &ListedGpu| gpu.files.is_driven_by(intel::DRIVERS);
    let is_sampled = |gpu: &ListedGpu| is_intel(gpu) && reporter.request.samples && !sampled.is_empty();
    for gpu in gpus.iter().filter(|gpu| is_intel(gpu) && !reporter.request.samples) {
        sampled.iter().for_each(|key| gpu.sink.send(key, Err(Missing::needs_samples())));
    }
    if !gpus.iter().any(|gpu| !process_keys.is_empty() || is_sampled(gpu)) {
        return;
    }

    reporter.announce("a read of /proc");
    let kfd_processes = os::kfd_processes().map(|directory| directory.numbered()).unwrap_or_default();
    let kfd_pids: HashSet<u32> = kfd_processes.iter().map(|(pid, _)| *pid).collect();
    let all = Clients::find(&gpus.iter().map(|gpu| &gpu.files).collect::<Vec<_>>(), &kfd_pids);
    let clients_of = |position: usize| match &all {
        _ if !gpus[position].files.is_awake() => Err(Missing::asleep()),
        Ok(all) => Ok(&all.by_gpu[position][..]),
        Err(reason) => Err(reason.clone()),
    };
    let to_sample = (0..gpus.len()).filter(|&position| is_sampled(gpus[position]));
    put_samples(to_sample.map(|position| (gpus[position], clients_of(position))), &sampled);

    let (owners, sees_all) = (Owners::new(reporter), all.as_ref().is_ok_and(|all| all.sees_all));
    for (position, gpu) in gpus.iter().enumerate() {
        let (clients, kfd_nodes) = (clients_of(position).map(Vec::from_iter), &gpu.files.gpu.kfd_nodes[..]);
        let whole = ProcessData { clients, sees_all, kfd_nodes, kfd_processes: &kfd_processes, owners: &owners };
        processes::put(gpu.sink, &whole, &process_keys);
        for (&number, node) in gpu.partitions.iter().zip(kfd_nodes) {
            let uses_partition = |client: &&Client| node.render_node().is_some_and(|path| path.ends_with(&client.node));
            let clients = whole.clients.clone().map(|clients| clients.into_iter().filter(uses_partition).collect());
            let partition = ProcessData { clients, kfd_nodes: std::slice::from_ref(node), ..whole };
            processes::put(gpu.sink.subdevice(number), &partition, &process_keys);
        }
    }
}

fn put_samples<'a>(gpus: impl Iterator<Item = (&'a ListedGpu<'a>, Reading<&'a [Client]>)>, keys: &[&KeyInfo]) {
    let taken: Vec<_> = gpus.map(|(gpu, clients)| (gpu.sink, Sample::take(&gpu.files, clients))).collect();
    if taken.iter().any(|(_, sample)| sample.has_counters()) {
        std::thread::sleep(samples::WAIT);
    }
    for (sink, sample) in &taken {
        sink.reporter.announce("a read of /proc");
        samples::put(*sink, sample, keys);
    }
}
