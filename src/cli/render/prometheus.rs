//! Prometheus metrics for node_exporter's textfile collector: gauges in base units, and error counters. An unknown
//! value produces no sample.

use std::collections::HashSet;
use std::fmt::Display;

use super::printable::printable;
use crate::keys;
use crate::model::grouped;
use crate::{BackendReport, DeviceReport, KeyInfo, Snapshot, Status, Unit, Value};

const HEALTH_STATES: [&str; 3] = ["ok", "warning", "fault"];
/// The throttle reasons that have a sample even when inactive, so that an alert sees the value return to 0.
const THROTTLE_REASONS: [&str; 4] = ["power_cap", "thermal", "hardware_slowdown", "power_brake"];

const INFO_LABELS: [(&str, &KeyInfo); 6] = [
    ("name", keys::NAME.info()),
    ("vendor", keys::VENDOR.info()),
    ("arch", keys::ARCH.info()),
    ("uuid", keys::UUID.info()),
    ("driver", keys::DRIVER_NAME.info()),
    ("driver_version", keys::DRIVER_VERSION.info()),
];

type Labels = Vec<(&'static str, String)>;

pub fn metrics(snapshots: &[Snapshot]) -> String {
    let (mut hosts, mut gpus, mut backends) = (Vec::new(), Vec::new(), Vec::new());
    for snapshot in snapshots {
        // With one snapshot, Prometheus's own `instance` label names the host.
        let host: Labels = if snapshots.len() > 1 { vec![("host", snapshot.title.clone())] } else { Vec::new() };
        gpus.extend(snapshot.cards().map(|gpu| ([host.clone(), gpu_labels(gpu)].concat(), gpu)));
        // A status from a newer gpuq produces no sample, because this version cannot determine whether it is a failure.
        let asked =
            snapshot.backends.iter().filter(|report| !matches!(report.status, Status::Skipped | Status::Other(_)));
        backends.extend(asked.map(|report| ([host.clone(), backend_labels(report)].concat(), &report.status)));
        hosts.push((host, snapshot));
    }

    let mut text = family("gpus", "The number of GPUs that gpuq lists.", &hosts, |snapshot| Some(snapshot.gpus.len()));
    let help = "The number of GPUs on the bus that are inaccessible.";
    text += &family("gpus_unreachable", help, &hosts, |snapshot| Some(snapshot.unreachable.len()));
    let described: Vec<_> =
        gpus.iter().map(|(labels, gpu)| ([labels.clone(), info_labels(gpu)].concat(), ())).collect();
    text += &family("gpu_info", "The GPU's identity, as labels. Always 1.", &described, |()| Some(1));
    // Keys of different vendors can share one metric.
    for (name, keys) in grouped(keys::all().filter_map(|key| Some((key.row.metric?, key)))) {
        let value = |gpu: &&DeviceReport| keys.iter().find_map(|key| in_base_unit(gpu.fact(key)?.ok()?, key.unit()));
        text += &family(&format!("gpu_{name}"), &format!("{}.", keys[0].meaning()), &gpus, value);
    }
    let health = |gpu: &DeviceReport| gpu.get(keys::HEALTH).ok().map(|health| vec![health.name().into()]);
    text += &states("gpu_health", "1 for the GPU's current health state.", &gpus, ("state", &HEALTH_STATES), health);
    let (help, results) = ("1 for the result of gpuq test.", ("result", &keys::test::RESULTS[..]));
    text += &states("gpu_test_result", help, &gpus, results, |gpu| {
        gpu.get(keys::test::RESULT).ok().map(|result| vec![result])
    });
    let (help, reasons) = ("1 for each active clock throttle reason.", ("reason", &THROTTLE_REASONS[..]));
    text += &states("gpu_throttled", help, &gpus, reasons, |gpu| gpu.get(keys::THROTTLED_BY).ok());
    let help = "Whether the backend reported devices.";
    text += &family("backend_up", help, &backends, |&status| Some(u8::from(*status == Status::Ok)));
    let help = "Whether the backend crashed, timed out, or cannot open one of its GPUs.";
    text + &family("backend_failed", help, &backends, |status| Some(u8::from(status.is_partial())))
}

/// Renders a metric with one sample per state: 1 if the state is active, and 0 otherwise. The `usual` states always
/// have a sample, and any other state has one only while it is active.
fn states(
    name: &str,
    help: &str,
    gpus: &[(Labels, &DeviceReport)],
    (label, usual): (&'static str, &[&str]),
    active: impl Fn(&DeviceReport) -> Option<Vec<String>>,
) -> String {
    let mut samples = Vec::new();
    for (labels, gpu) in gpus {
        let Some(active) = active(gpu) else { continue };
        for state in usual.iter().map(|&state| state.to_owned()).chain(active.clone()) {
            let is_active = active.contains(&state);
            samples.push(([labels.clone(), vec![(label, state)]].concat(), is_active));
        }
    }
    family(name, help, &samples, |&is_active| Some(u8::from(is_active)))
}

/// Returns the Prometheus labels that identify a GPU. They include the PCI address, because indices can shift when a
/// GPU disappears, and one time series would then mix the values of two GPUs.
fn gpu_labels(gpu: &DeviceReport) -> Labels {
    let address = gpu.address().map(|address| ("pci_address", address.to_string()));
    [("gpu", gpu.label())].into_iter().chain(address).collect()
}

fn backend_labels(report: &BackendReport) -> Labels {
    let library = report.library.as_deref().unwrap_or_default();
    let driver = report.icd_file.as_ref().map(|file| ("icd", format!("{file}:{library}")));
    [("backend", report.name.clone())].into_iter().chain(driver).collect()
}

fn info_labels(gpu: &DeviceReport) -> Labels {
    INFO_LABELS.iter().filter_map(|&(label, key)| Some((label, gpu.fact(key)?.ok()?.to_string()))).collect()
}

/// Converts a value to the base unit that Prometheus expects. A boolean becomes 0 or 1.
fn in_base_unit(value: &Value, unit: Unit) -> Option<String> {
    match (value, unit) {
        (Value::Bool(truth), _) => Some(u8::from(*truth).to_string()),
        (_, Unit::MHz) => Some(value.as_int()?.checked_mul(1_000_000)?.to_string()),
        (_, Unit::Percent) => Some((value.as_f64()? / 100.0).to_string()),
        _ => value.as_f64().map(|_| value.to_string()),
    }
}

/// Renders one metric family, with a sample for each item that has a value.
fn family<T, V: Display>(name: &str, help: &str, items: &[(Labels, T)], value: impl Fn(&T) -> Option<V>) -> String {
    let (mut text, mut seen) = (String::new(), HashSet::new());
    for (labels, item) in items {
        let Some(value) = value(item) else { continue };
        let escaped = |value: &str| printable(value).replace('\\', "\\\\").replace('"', "\\\"");
        let labels: Vec<String> =
            labels.iter().map(|(label, value)| format!("{label}=\"{}\"", escaped(value))).collect();
        let series =
            if labels.is_empty() { format!("gpuq_{name}") } else { format!("gpuq_{name}{{{}}}", labels.join(",")) };
        // Skip duplicate series, which an edited snapshot can cause, because a single duplicate fails the whole scrape.
        if seen.insert(series.clone()) {
            text += &format!("{series} {value}\n");
        }
    }
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    if text.is_empty() { text } else { format!("# HELP gpuq_{name} {help}\n# TYPE gpuq_{name} {kind}\n{text}") }
}
