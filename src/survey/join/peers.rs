//! Computes the key `peers` by converting each runtime's device indices into gpuq's GPU indices.

use crate::backend;
use crate::model::{DeviceReport, Missing, Reading, Role, RuntimeIndex, keys};

pub fn mark(gpus: &mut [DeviceReport]) {
    let members: Vec<(u32, Vec<RuntimeIndex>)> = gpus.iter().map(|gpu| (gpu.index(), gpu.seen_by())).collect();
    for gpu in gpus {
        let gpu_peers = peers_of(gpu, gpu.with_subdevices(), &members);
        for subdevice in &mut gpu.subdevices {
            // A runtime that lists a subdevice under its GPU reports peers only for the whole GPU.
            let is_listed_under_gpu = subdevice.seen_by().iter().any(is_runtimes_subdevice);
            let peers =
                if is_listed_under_gpu { gpu_peers.clone() } else { peers_of(subdevice, [&*subdevice], &members) };
            subdevice.facts.put(keys::PEERS, peers);
        }
        gpu.facts.put(keys::PEERS, gpu_peers);
    }
}

fn is_runtimes_subdevice(seen: &RuntimeIndex) -> bool {
    seen.subindex.is_some() && backend::named(&seen.backend).is_some_and(|spec| spec.backend.computes())
}

/// Returns the indices of the other GPUs that `device` can access. `devices` holds `device` and its subdevices. A
/// runtime can show each GPU as several devices, so another GPU is a peer only if every runtime device of this GPU can
/// access every runtime device of that GPU.
///
/// `members` holds each GPU's index, with the runtime devices that belong to that GPU.
fn peers_of<'a>(
    device: &DeviceReport,
    devices: impl IntoIterator<Item = &'a DeviceReport>,
    members: &[(u32, Vec<RuntimeIndex>)],
) -> Reading<Vec<u32>> {
    let unlisted = || Missing::other("no runtime that answered lists it");
    let runtime = backend::of_vendor(device.vendor(), Role::Native).ok_or_else(unlisted)?;
    let key = runtime.peers.ok_or_else(unlisted)?;
    let accessible: Vec<Vec<u32>> =
        devices.into_iter().filter_map(|member| member.facts.reading(key)).collect::<Reading<_>>()?;
    if accessible.is_empty() {
        return Err(unlisted());
    }
    let is_peer = |seen_by: &[RuntimeIndex]| {
        let mut theirs = seen_by.iter().filter(|seen| seen.is_of(runtime.backend)).peekable();
        theirs.peek().is_some() && theirs.all(|seen| accessible.iter().all(|ours| ours.contains(&seen.index)))
    };
    let others = members.iter().filter(|(index, _)| *index != device.index());
    Ok(others.filter(|(_, seen_by)| is_peer(seen_by)).map(|(index, _)| *index).collect())
}
