//! The tree that `gpuq -l` prints: each runtime's devices, in that runtime's own numbering and order.

use std::collections::BTreeMap;

use super::printable::printable;
use crate::{Backend, BackendReport, DeviceReport, Driver, RuntimeIndex, Snapshot, keys};

pub fn list(snapshot: &Snapshot, prefix: &str) -> String {
    // A GPU comes before its subdevices, so a subdevice replaces the GPU in the map if they share a runtime index.
    let devices = snapshot.gpus.iter().flat_map(DeviceReport::with_subdevices);
    let by_index: BTreeMap<RuntimeIndex, &DeviceReport> =
        devices.flat_map(|device| device.seen_by().into_iter().map(move |at| (at, device))).collect();
    let mut lines = Vec::new();
    for report in &snapshot.backends {
        for driver in &report.drivers {
            let own = by_index.iter().filter(|(at, _)| at.backend == report.name && driver.devices.contains(&at.index));
            let entries = own.map(|(at, device)| (at.subindex.map(|_| at.index), at.index, describe(at, device)));
            lines.extend(branches(heading(report, driver), entries.collect()));
        }
    }
    let unlisted = snapshot.gpus.iter().filter(|gpu| gpu.seen_by().is_empty());
    let mut entries = Vec::new();
    for (position, gpu) in (0..).zip(unlisted) {
        let reason = gpu.get(keys::REASON).map_or(String::new(), |reason| format!("  ({reason})"));
        let address = gpu.address().map_or(String::new(), |address| format!("  {address}"));
        entries.push((None, position, format!("GPU {}  {}{address}{reason}", gpu.label(), gpu.title())));
        for subdevice in gpu.subdevices() {
            entries.push((Some(position), position, format!("GPU {}  {}", subdevice.label(), subdevice.title())));
        }
    }
    lines.extend(branches("kernel: listed by no runtime".into(), entries));
    lines.iter().map(|line| format!("{}\n", printable(&format!("{prefix}{line}")))).collect()
}

fn heading(report: &BackendReport, driver: &Driver) -> String {
    let kind = Backend::named(&report.name).map_or("driver", Backend::version_kind);
    let parts = [
        driver.name.clone(),
        driver.version.as_ref().map(|version| format!("{kind} {version}")),
        driver.api_version.as_ref().map(|version| format!("API {version}")),
    ];
    format!("{}: {}", report.name, parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn describe(at: &RuntimeIndex, device: &DeviceReport) -> String {
    let own_name = Backend::named(&at.backend).and_then(Backend::name_key).and_then(|key| device.get(key).ok());
    let name = own_name.filter(|name| !name.is_empty()).unwrap_or_else(|| device.title());
    let address =
        device.address().filter(|_| at.subindex.is_none()).map_or(String::new(), |address| format!("  {address}"));
    // If the runtime lists a subdevice as a top-level device, also show gpuq's index for it, as in `(GPU 1.0)`.
    let is_subdevice = at.subindex.is_none() && device.get(keys::SUBINDEX).is_ok();
    format!("{at}  {name}{address}{}", if is_subdevice { format!("  (GPU {})", device.label()) } else { String::new() })
}

/// Draws a tree from `(parent, number, text)` entries, in order. An entry whose parent is missing is drawn at the top
/// level.
fn branches(heading: String, entries: Vec<(Option<u32>, u32, String)>) -> Vec<String> {
    let families: Vec<_> = entries
        .chunk_by(|a, b| b.0 == Some(a.1))
        .flat_map(|family| family.chunks(if family[0].0.is_none() { family.len() } else { 1 }))
        .collect();
    let mut lines: Vec<String> = families.first().map(|_| heading).into_iter().collect();
    for (position, family) in families.iter().enumerate() {
        let (fork, stem) = if position + 1 == families.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        lines.push(format!("{fork}{}", family[0].2));
        for (position, child) in family.iter().enumerate().skip(1) {
            lines.push(format!("{stem}{}{}", if position + 1 == family.len() { "└─ " } else { "├─ " }, child.2));
        }
    }
    lines
}
