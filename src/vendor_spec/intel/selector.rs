//! Parses `ONEAPI_DEVICE_SELECTOR`, which limits the devices that SYCL programs such as PyTorch see. Level Zero ignores
//! this variable.
//!
//! The value is a list of terms separated by `;`. A term is `BACKEND:DEVICE,…`, and a leading `!` removes those
//! devices. A device is `*`, `gpu` or a number, with an optional subdevice after a dot.

use super::sycl_keys::SELECTOR;
use crate::backend::level_zero;
use crate::model::{DeviceReport, Host, RuntimeIndex, Snapshot, Variable};

pub const VARIABLE: Variable = Variable("ONEAPI_DEVICE_SELECTOR");

/// One device in the selector. For example, the term `level_zero:0,1` has two entries.
struct Entry {
    removes: bool,
    backend: String,
    device: String,
    subdevice: Option<String>,
}

fn entries(host: &Host) -> Vec<Entry> {
    let mut entries = Vec::new();
    for term in host.variable(VARIABLE).unwrap_or_default().to_lowercase().split(';') {
        let Some((backend, devices)) = term.trim().split_once(':') else { continue };
        for mut parts in devices.split(',').map(|device| device.trim().split('.').map(String::from)) {
            let (device, subdevice) = (parts.next().unwrap_or_default(), parts.next());
            let (removes, backend) = (backend.starts_with('!'), backend.trim_start_matches('!').into());
            entries.push(Entry { removes, backend, device, subdevice });
        }
    }
    entries
}

impl Entry {
    fn names(&self, number: &str, tile: Option<u32>) -> bool {
        let is_any_gpu = ["*", "gpu"].contains(&self.device.as_str());
        let has_device = match self.backend.as_str() {
            "level_zero" | "*" => is_any_gpu || self.device == number,
            // OpenCL lists the same GPUs under different numbers, so only `*` and `gpu` can be matched. A term such as
            // `!opencl:gpu` is ignored, because the GPU remains available through Level Zero.
            "opencl" => is_any_gpu && !self.removes,
            _ => false,
        };
        has_device
            && self.subdevice.as_ref().is_none_or(|own| own == "*" || tile.is_some_and(|tile| *own == tile.to_string()))
    }
}

/// Returns whether the selector names a device by number. A new `ZE_AFFINITY_MASK` would change what the number means.
pub fn has_numbers(host: &Host) -> bool {
    let is_number = |text: &String| text.parse::<u32>().is_ok();
    entries(host).iter().any(|entry| is_number(&entry.device) || entry.subdevice.as_ref().is_some_and(is_number))
}

/// Returns the GPU's Level Zero devices that the selector allows. The selector may allow only some tiles of a GPU.
pub fn allowed_devices(snapshot: &Snapshot, gpu: &DeviceReport) -> Vec<RuntimeIndex> {
    let entries = entries(&snapshot.host);
    let listed = |device: &DeviceReport| device.seen_by().into_iter().filter(|seen| seen.is_of(level_zero::BACKEND));
    let allows = |seen: &RuntimeIndex| {
        // Take the device number from the key `sycl.selector`, because SYCL skips NPUs and Level Zero does not.
        let owner = gpu.with_subdevices().filter(|device| listed(device).any(|own| own == *seen)).last();
        let selector = owner.and_then(|device| device.facts.text(SELECTOR)).unwrap_or_default();
        let number = selector.trim_start_matches("level_zero:").split('.').next().unwrap_or_default();
        let is_named =
            |removes| entries.iter().any(|entry| entry.removes == removes && entry.names(number, seen.subindex));
        (entries.iter().all(|entry| entry.removes) || is_named(false)) && !is_named(true)
    };
    let tiles: Vec<_> = gpu.subdevices.iter().flat_map(listed).filter(|seen| seen.subindex.is_some()).collect();
    let allowed = |seen: RuntimeIndex| {
        let own_tiles = tiles.iter().filter(|tile| tile.index == seen.index);
        match allows(&seen) && own_tiles.clone().all(allows) {
            true => vec![seen],
            false => own_tiles.filter(|tile| allows(tile)).cloned().collect(),
        }
    };
    listed(gpu).flat_map(allowed).collect()
}
