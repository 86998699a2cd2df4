//! From what each probe said to one row for each card. This is a pure function, like all that follows it.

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
    let mut cards: Vec<DeviceReport> =
        placement::cards(&reports, &host).into_iter().map(|card| common_keys::complete(card, &host)).collect();
    for card in &mut cards {
        mark_access(card, &host);
    }
    // Accessible GPUs come first, in PCI order, and those with no address after the others. NPUs follow all GPUs.
    cards.sort_by_cached_key(|card| (!card.is_gpu(), !card.is_reachable(), card.address().is_none(), card.address()));
    for (index, card) in (0..).zip(&mut cards) {
        card.update_all(|device| device.facts.set(keys::INDEX, index));
    }

    let (gpus, unreachable) = cards.into_iter().partition(DeviceReport::is_reachable);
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
    for card in snapshot.cards_mut() {
        card.update_all(|device| {
            impossible::discard(&mut device.facts, is_container);
            vendor_spec::architectures::describe(&mut device.facts);
        });
        single_subdevice::describe(card);
    }
    mark_each(&mut snapshot, keys::NIC_NEAREST, |snapshot, device| Some(analysis::nearest_nic(&snapshot.host, device)));
    mark_each(&mut snapshot, keys::REASON, |snapshot, device| reason(snapshot, device).map(Ok));
    mark_health(&mut snapshot);
    snapshot
}

/// Assesses each GPU once. Its subdevices share its health.
fn mark_health(snapshot: &mut Snapshot) {
    let assessments = snapshot.cards().map(|gpu| Assessment::of(snapshot, gpu));
    let results: Vec<_> = assessments.map(|health| (health.verdict(), health.checked(), health.summary())).collect();
    for (gpu, (verdict, checked, summary)) in snapshot.cards_mut().zip(results) {
        gpu.update_all(|device| {
            device.facts.put(keys::HEALTH, verdict.clone());
            device.facts.set(keys::HEALTH_CHECKED, checked.clone());
            summary.iter().for_each(|summary| device.facts.set(keys::HEALTH_REASON, summary.clone()));
        });
    }
}

/// Every backend, asked or not, with the inventory first.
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

/// A library that lists a device outranks the kernel's evidence against it. A management library, however, goes on
/// listing a GPU that has fallen off the bus.
fn mark_access(card: &mut DeviceReport, host: &Host) {
    let is_listed = |device: &DeviceReport| match diagnosis::is_off_the_bus(device) {
        true => !backend::runtimes_of(device).is_empty(),
        false => !device.seen_by().is_empty(),
    };
    let is_open = |device: &DeviceReport| is_listed(device) || diagnosis::obstacle(host, device).is_none();
    let card_is_open = is_open(card);
    card.update_all(|device| device.facts.set(keys::REACHABLE, card_is_open && is_open(device)));
}

/// Gives each card and subdevice a key whose value depends on the whole snapshot.
fn mark_each<T: KeyType>(
    snapshot: &mut Snapshot,
    key: Key<T>,
    value: impl Fn(&Snapshot, &DeviceReport) -> Option<Reading<T>>,
) {
    let devices = snapshot.cards().flat_map(DeviceReport::with_subdevices);
    let mut values = devices.map(|device| value(snapshot, device)).collect::<Vec<_>>().into_iter();
    for card in snapshot.cards_mut() {
        card.update_all(|device| {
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
        Err(Missing::other(format!("{} gives no PCI address to tell by", runtime.title())))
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
