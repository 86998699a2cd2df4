//! Merges the probes' reports into a snapshot with one entry for each physical GPU. This step, the join, is a pure
//! function and does not access the machine.

mod common_keys;
mod hidden;
mod impossible;
mod merge;
mod peers;
mod placement;
mod single_subdevice;
mod status;
#[cfg(test)]
mod tests;

use super::job::ProbeReport;
use crate::diagnosis::Assessment;
use crate::model::{BackendReport, DeviceReport, Host, Key, KeyType, Missing, Reading, Role, Snapshot, keys};
use crate::{analysis, backend, diagnosis, vendor_spec};

pub fn join(mut host: Host, probes: &[&ProbeReport]) -> Snapshot {
    let reports = merge::one_for_each_library(probes);
    host.nodes = reports.iter().flat_map(|report| report.nodes.values().cloned()).collect();
    host.nics = reports.iter().flat_map(|report| report.nics.clone()).collect();
    let backends = backends(&reports);
    let mut gpus: Vec<DeviceReport> =
        placement::match_devices(&reports, &host).into_iter().map(|gpu| common_keys::complete(gpu, &host)).collect();
    for gpu in &mut gpus {
        mark_access(gpu, &host);
    }
    // Accessible GPUs come first, in PCI order, and those with no address after the others. NPUs follow all GPUs.
    gpus.sort_by_cached_key(|gpu| (!gpu.is_gpu(), !gpu.is_reachable(), gpu.address().is_none(), gpu.address()));
    for (index, gpu) in (0..).zip(&mut gpus) {
        gpu.update_all(|device| device.facts.set(keys::INDEX, index));
    }

    let (gpus, unreachable) = gpus.into_iter().partition(DeviceReport::is_reachable);
    let mut snapshot = Snapshot {
        host,
        backends,
        gpus,
        unreachable,
        title: String::new(),
        time: None,
        scope: None,
        unrecognized: Default::default(),
    };
    hidden::mark(&mut snapshot);
    status::settle(&mut snapshot, &reports);
    mark_each(&mut snapshot, keys::USABLE, |snapshot, device| Some(is_usable(snapshot, device)));
    peers::mark(&mut snapshot.gpus);
    vendor_spec::all().flat_map(|vendor| vendor.after_join).for_each(|step| step(&mut snapshot));
    let is_container = snapshot.host.container || snapshot.host.wsl;
    for gpu in snapshot.all_gpus_mut() {
        gpu.update_all(|device| {
            impossible::discard(&mut device.facts, is_container);
            vendor_spec::architectures::describe(&mut device.facts);
        });
        single_subdevice::describe(gpu);
    }
    mark_each(&mut snapshot, keys::NIC_NEAREST, |snapshot, device| Some(analysis::nearest_nic(&snapshot.host, device)));
    mark_each(&mut snapshot, keys::REASON, |snapshot, device| reason(snapshot, device).map(Ok));
    mark_health(&mut snapshot);
    snapshot
}

/// Sets the health keys. Each GPU is assessed once, and its subdevices get the same result.
fn mark_health(snapshot: &mut Snapshot) {
    let assessments = snapshot.cards().map(|gpu| Assessment::of(snapshot, gpu));
    let results: Vec<_> = assessments.map(|health| (health.verdict(), health.checked(), health.summary())).collect();
    for (gpu, (verdict, checked, summary)) in snapshot.all_gpus_mut().zip(results) {
        gpu.update_all(|device| {
            device.facts.put(keys::HEALTH, verdict.clone());
            device.facts.set(keys::HEALTH_CHECKED, checked.clone());
            summary.iter().for_each(|summary| device.facts.set(keys::HEALTH_REASON, summary.clone()));
        });
    }
}

/// Returns a report for every backend, including the skipped ones, with the kernel's report first.
fn backends(reports: &[ProbeReport]) -> Vec<BackendReport> {
    let mut specs = backend::ALL.to_vec();
    specs.sort_by_key(|spec| spec.backend.role() != Role::Inventory);
    let mut backends = Vec::new();
    for spec in specs {
        let mut asked = reports.iter().filter(|report| report.backend() == spec.backend).peekable();
        if asked.peek().is_none() {
            backends.push(BackendReport::skipped(spec.backend.name()));
        }
        backends.extend(asked.map(|report| report.outcome.clone()));
    }
    backends
}

/// Sets the key `reachable` on a GPU and its subdevices.
///
/// A device that a library reports is accessible, even if the kernel's data suggests otherwise. A GPU that has fallen
/// off the bus must be reported by a compute runtime, because a management library such as NVML continues to list such
/// a GPU.
fn mark_access(gpu: &mut DeviceReport, host: &Host) {
    let is_listed = |device: &DeviceReport| match diagnosis::is_off_the_bus(device) {
        true => !backend::runtimes_of(device).is_empty(),
        false => !device.seen_by().is_empty(),
    };
    let is_open = |device: &DeviceReport| is_listed(device) || diagnosis::obstacle(host, device).is_none();
    let gpu_is_open = is_open(gpu);
    gpu.update_all(|device| device.facts.set(keys::REACHABLE, gpu_is_open && is_open(device)));
}

/// Sets `key` on each GPU and subdevice, for a key whose value depends on the whole snapshot.
fn mark_each<T: KeyType>(
    snapshot: &mut Snapshot,
    key: Key<T>,
    value: impl Fn(&Snapshot, &DeviceReport) -> Option<Reading<T>>,
) {
    let devices = snapshot.cards().flat_map(DeviceReport::with_subdevices);
    let mut values = devices.map(|device| value(snapshot, device)).collect::<Vec<_>>().into_iter();
    for gpu in snapshot.all_gpus_mut() {
        gpu.update_all(|device| {
            if let Some(Some(value)) = values.next() {
                device.facts.put(key, value);
            }
        });
    }
}

fn is_usable(snapshot: &Snapshot, device: &DeviceReport) -> Reading<bool> {
    let runtime = diagnosis::runtime_for(device);
    let vendor = vendor_spec::of(device.vendor());
    let needs_own_runtime =
        vendor.is_some_and(|vendor| vendor.runtime.is_part_of_driver) && snapshot.was_asked(runtime);
    let is_listed =
        if needs_own_runtime { device.is_seen_by(runtime) } else { !backend::runtimes_of(device).is_empty() };
    if !device.is_reachable() || device.is_hidden() || diagnosis::refusal(snapshot, device).is_some() {
        Ok(false)
    } else if is_listed || vendor.is_some_and(|vendor| (vendor.runtime.opens_when_named)(snapshot, device)) {
        Ok(true)
    } else if !snapshot.was_asked(runtime) {
        Err(Missing::not_asked(runtime.title()))
    } else if runtime.role() == Role::Native && snapshot.lists_gpu_without_address(runtime) {
        Err(Missing::other(format!("{} reports no PCI address to identify the GPU", runtime.title())))
    } else {
        Ok(false)
    }
}

fn reason(snapshot: &Snapshot, device: &DeviceReport) -> Option<String> {
    if device.facts.get(keys::USABLE) != Some(false) {
        return None;
    }
    diagnosis::of_device(snapshot, device).into_iter().next().map(|finding| finding.summary)
}
