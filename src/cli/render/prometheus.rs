//! Metrics for node_exporter's textfile collector: gauges in base units, and counters of errors. An unknown value has no sample.

use std::collections::HashSet;
use std::fmt::Display;

use super::printable::printable;
use crate::keys;
use crate::model::grouped;
use crate::{BackendReport, DeviceReport, KeyInfo, Snapshot, Status, Unit, Value};

const HEALTH_STATES: [&str; 3] = ["ok", "warning", "fault"];
/// These have a sample even at 0, so that an alert on one sees it end.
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
    let (mut hosts, mut cards, mut backends) = (Vec::new(), Vec::new(), Vec::new());
    for snapshot in snapshots {
        // With one snapshot, Prometheus's own `instance` label names the host.
        let host: Labels = if snapshots.len() > 1 { vec![("host", snapshot.title.clone())] } else { Vec::new() };
        cards.extend(snapshot.cards().map(|card| ([host.clone(), gpu_labels(card)].concat(), card)));
        // Whether a later gpuq's status is a failure is unknown, and so has no sample.
        let asked =
            snapshot.backends.iter().filter(|report| !matches!(report.status, Status::Skipped | Status::Other(_)));
        backends.extend(asked.map(|report| ([host.clone(), backend_labels(report)].concat(), &report.status)));
        hosts.push((host, snapshot));
    }

    let mut text = family("gpus", "The GPUs that are rows.", &hosts, |snapshot| Some(snapshot.gpus.len()));
    let help = "The GPUs on the bus that are out of reach.";
    text += &family("gpus_unreachable", help, &hosts, |snapshot| Some(snapshot.unreachable.len()));
    let described: Vec<_> =
        cards.iter().map(|(labels, card)| ([labels.clone(), info_labels(card)].concat(), ())).collect();
    text += &family("gpu_info", "What the GPU is. Always 1.", &described, |()| Some(1));
    // Keys of different vendors can share one metric.
    for (name, keys) in grouped(keys::all().filter_map(|key| Some((key.row.metric?, key)))) {
        let value = |card: &&DeviceReport| keys.iter().find_map(|key| in_base_unit(card.fact(key)?.ok()?, key.unit()));
        text += &family(&format!("gpu_{name}"), &format!("{}.", keys[0].meaning()), &cards, value);
    }
    let health = |card: &DeviceReport| card.get(keys::HEALTH).ok().map(|health| vec![health.name().into()]);
    text += &states("gpu_health", "1 for the GPU's state of health.", &cards, ("state", &HEALTH_STATES), health);
    let (help, reasons) = ("1 for each thing that holds the clock down.", ("reason", &THROTTLE_REASONS[..]));
    text += &states("gpu_throttled", help, &cards, reasons, |card| card.get(keys::THROTTLED_BY).ok());
    let help = "Whether the backend answered with devices.";
    text += &family("backend_up", help, &backends, |&status| Some(u8::from(*status == Status::Ok)));
    let help = "Whether the backend crashed, timed out, or cannot open a GPU of its own.";
    text + &family("backend_failed", help, &backends, |status| Some(u8::from(status.is_partial())))
}

/// A sample for each of a label's usual words, and for any other that holds. It is 1 for those that hold.
fn states(
    name: &str,
    help: &str,
    cards: &[(Labels, &DeviceReport)],
    (label, usual): (&'static str, &[&str]),
    holding: impl Fn(&DeviceReport) -> Option<Vec<String>>,
) -> String {
    let mut samples = Vec::new();
    for (labels, card) in cards {
        let Some(holding) = holding(card) else { continue };
        for word in usual.iter().map(|&word| word.to_owned()).chain(holding.clone()) {
            let holds = holding.contains(&word);
            samples.push(([labels.clone(), vec![(label, word)]].concat(), holds));
        }
    }
    family(name, help, &samples, |&holds| Some(u8::from(holds)))
}

/// The index alone would let one GPU's counter continue another's series when the GPUs are renumbered.
fn gpu_labels(card: &DeviceReport) -> Labels {
    let address = card.address().map(|address| ("pci_address", address.to_string()));
    [("gpu", card.label())].into_iter().chain(address).collect()
}

fn backend_labels(report: &BackendReport) -> Labels {
    let library = report.library.as_deref().unwrap_or_default();
    let driver = report.icd_file.as_ref().map(|file| ("icd", format!("{file}:{library}")));
    [("backend", report.name.clone())].into_iter().chain(driver).collect()
}

fn info_labels(card: &DeviceReport) -> Labels {
    INFO_LABELS.iter().filter_map(|&(label, key)| Some((label, card.fact(key)?.ok()?.to_string()))).collect()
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

/// One metric, with a sample for each of the labelled things that has a value.
fn family<T, V: Display>(name: &str, help: &str, things: &[(Labels, T)], value: impl Fn(&T) -> Option<V>) -> String {
    let (mut text, mut seen) = (String::new(), HashSet::new());
    for (labels, thing) in things {
        let Some(value) = value(thing) else { continue };
        let escaped = |value: &str| printable(value).replace('\\', "\\\\").replace('"', "\\\"");
        let labels: Vec<String> =
            labels.iter().map(|(label, value)| format!("{label}=\"{}\"", escaped(value))).collect();
        let series =
            if labels.is_empty() { format!("gpuq_{name}") } else { format!("gpuq_{name}{{{}}}", labels.join(",")) };
        // One repeated series, from an edited snapshot, would cost the whole scrape.
        if seen.insert(series.clone()) {
            text += &format!("{series} {value}\n");
        }
    }
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    if text.is_empty() { text } else { format!("# HELP gpuq_{name} {help}\n# TYPE gpuq_{name} {kind}\n{text}") }
}
