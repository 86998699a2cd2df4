//! Derives the common (vendor-independent) keys of a GPU and its subdevices from the backends' own keys.

use super::placement::{JoinedDevice, JoinedGpu};
use crate::backend::protocol::DeviceId;
use crate::model::{
    Backend, DeviceReport, Fact, Facts, Host, KeyInfo, Missing, Reading, Role, RuntimeIndex, Split, Value, keys,
};
use crate::vendor_spec::Subdevices;
use crate::{catalogue, vendor_spec};

/// Returns the vendor-independent keys that are derived from backend keys. Each comes with its `Split`, which says how
/// a GPU's value relates to the values of its subdevices.
fn derived() -> impl Iterator<Item = (&'static KeyInfo, Split)> {
    keys::COMMON.iter().filter_map(|key| Some((key, key.row.split?)))
}

pub fn complete(gpu: JoinedGpu, host: &Host) -> DeviceReport {
    let has_functions = gpu.has_listed_functions();
    let JoinedGpu { address, whole, subdevices: joined_subdevices, .. } = gpu;
    let mut seen_by = whole.seen_by.clone();
    let mut subdevices = Vec::new();
    for (subindex, joined) in joined_subdevices {
        // Add to the GPU's `seen_by` only the subdevices that a runtime reports as top-level devices. Omit SR-IOV
        // functions if the runtime also reports the whole GPU, because the GPU's own entry covers them.
        let lists_the_gpu = |backend: &Backend| has_functions && whole.seen_by.iter().any(|(own, _)| own == backend);
        let is_its_own =
            |(backend, DeviceId(_, subindex)): &&(Backend, DeviceId)| subindex.is_none() && !lists_the_gpu(backend);
        seen_by.extend(joined.seen_by.iter().filter(is_its_own));
        let own = joined.seen_by.clone();
        let mut subdevice = derive_report(joined, own, host);
        subdevice.facts.set(keys::SUBINDEX, subindex);
        subdevices.push(subdevice);
    }
    let mut gpu = DeviceReport { subdevices, ..derive_report(whole, seen_by, host) };
    if let Some(address) = address {
        gpu.facts.set(keys::PCI_ADDRESS, address);
    }

    let vendor = gpu.with_subdevices().find_map(|device| vendor_spec::subdevices(device.vendor()));
    if !gpu.subdevices.is_empty() {
        let completeness = match vendor {
            _ if has_functions => Err(Missing::other("SR-IOV functions may not cover the whole GPU")),
            Some(vendor) => (vendor.check_complete)(&gpu, host),
            None => Ok(()),
        };
        combine(&mut gpu, vendor, &completeness);
        share_vendor_keys(&mut gpu);
    } else if let Some(Err(reason)) = vendor.map(|vendor| (vendor.check_whole)(&gpu, host)) {
        // This process may see only some of the GPU's subdevices, so the GPU's totals are unknown. This includes the
        // cache size, which the driver also sums over the subdevices.
        for (key, _) in derived().filter(|&(key, split)| split == Split::Sum || key == keys::MEMORY_CACHE.info()) {
            gpu.facts.insert(key, Err(reason.clone()));
        }
    }
    let unreported = if host.is_windows() { Missing::not_on_windows } else { Missing::not_reported };
    gpu.update_all(|device| derived().for_each(|(key, _)| device.facts.fill(key, || Err(unreported()))));
    gpu
}

/// Returns a report with the device's facts and the vendor-independent keys that can be derived from those facts alone.
fn derive_report(joined: JoinedDevice, mut seen_by: Vec<(Backend, DeviceId)>, host: &Host) -> DeviceReport {
    let mut facts = joined.facts;
    // If OpenCL or Vulkan was loaded only to read its own keys, do not use them to derive keys such as `name`.
    let is_only_for_keys =
        |backend: Backend| backend.role() == Role::Fallback && joined.seen_by.iter().all(|(seen, _)| *seen != backend);
    let is_input = |key: &KeyInfo| !key.backend().is_some_and(is_only_for_keys);
    let derived = if facts.known().all(|(key, _)| is_input(key)) {
        catalogue::derive_all(&facts, host)
    } else {
        let inputs = facts.known().filter(|(key, _)| is_input(key)).map(|(key, fact)| (key, fact.clone()));
        catalogue::derive_all(&Facts::new(inputs.collect(), Vec::new()), host)
    };
    for (key, fact) in derived {
        facts.insert(key, fact);
    }

    seen_by.sort_by_key(|&(backend, id)| (backend.0.report_position, id));
    let to_index = |(backend, id): (Backend, DeviceId)| RuntimeIndex {
        backend: backend.name().into(),
        index: id.0,
        subindex: id.1,
    };
    facts.set(keys::SEEN_BY, seen_by.into_iter().map(to_index).collect());
    DeviceReport { facts, subdevices: Vec::new() }
}

/// Computes a partitioned GPU's missing vendor-independent keys from its subdevices. Also copies to the subdevices the
/// values that they share with the GPU, such as `vendor`.
fn combine(gpu: &mut DeviceReport, vendor: Option<&Subdevices>, completeness: &Reading<()>) {
    for (key, split) in derived() {
        if !gpu.facts.has(key) {
            let subdevice_facts: Vec<Option<&Fact>> = gpu.subdevices.iter().map(|sub| sub.facts.fact(key)).collect();
            let combined = match split {
                Split::Shared | Split::Inherited => agreed(&subdevice_facts),
                // If the sum is unknown, keep the GPU's own reason for the missing value, which is more specific.
                Split::Sum => {
                    sum(&subdevice_facts, completeness).filter(|sum| sum.is_ok() || gpu.facts.fact(key).is_none())
                }
                Split::Own if key == keys::UUID.info() => {
                    vendor.and_then(|vendor| (vendor.gpu_uuid)(gpu)).map(|uuid| Ok(Value::Text(uuid)))
                }
                Split::Own => {
                    let is_any_known = subdevice_facts.iter().flatten().any(|fact| fact.is_ok());
                    is_any_known.then(|| Err(Missing::other("each subdevice has its own value")))
                }
            };
            if let Some(fact) = combined {
                gpu.facts.insert(key, fact);
            }
        }
        for subdevice in &mut gpu.subdevices {
            match (split, gpu.facts.fact(key)) {
                (Split::Sum | Split::Own, _) | (_, None) => {}
                (Split::Inherited, _) if subdevice.facts.has(key) => {}
                (Split::Shared | Split::Inherited, Some(value @ Ok(_))) => subdevice.facts.insert(key, value.clone()),
                (Split::Shared | Split::Inherited, Some(reason)) => subdevice.facts.fill(key, || reason.clone()),
            }
        }
    }
}

/// Returns the value on which all subdevices that have a value agree, or an error if they differ. If none has a value,
/// returns the first subdevice's reason for the missing value.
fn agreed(facts: &[Option<&Fact>]) -> Option<Fact> {
    let mut facts = facts.iter().flatten().copied();
    let mut values = facts.clone().flatten();
    match values.next() {
        Some(first) if values.all(|value| value == first) => Some(Ok(first.clone())),
        Some(_) => Some(Err(Missing::other("its subdevices differ"))),
        None => facts.next().cloned(),
    }
}

fn sum(facts: &[Option<&Fact>], completeness: &Reading<()>) -> Option<Fact> {
    if let Err(reason) = completeness {
        return Some(Err(reason.clone()));
    }
    if facts.iter().all(Option::is_none) {
        return None;
    }
    let total: Option<i128> = facts.iter().map(|&fact| fact?.as_ref().ok()?.as_int()).sum();
    Some(total.map(Value::Int).ok_or_else(|| Missing::other("it is not known for every subdevice")))
}

/// Copies to the GPU each backend key that is equal on all its subdevices, unless the GPU already has that key.
fn share_vendor_keys(gpu: &mut DeviceReport) {
    for (key, fact) in gpu.subdevices[0].facts.known().filter(|(key, _)| !key.is_common() && !key.row.is_numbering) {
        if gpu.subdevices.iter().all(|subdevice| subdevice.facts.fact(key) == Some(fact)) {
            gpu.facts.fill(key, || fact.clone());
        }
    }
}
