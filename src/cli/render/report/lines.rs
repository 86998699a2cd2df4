//! Which lines one device has in the report, and in what order.

use std::collections::{BTreeMap, BTreeSet};

use crate::cli::render::{Output, human, words};
use crate::keys::{self, cuda, hip, kernel, level_zero, nvml};
use crate::model::grouped;
use crate::{Backend, DeviceReport, Field, GpuDiagnosis, KeyInfo, Missing, MissingKind, Snapshot, Unit, Value, Vendor};

/// A line for unknown values names at most this many of them on a terminal.
const MAX_NAMED_UNKNOWN: usize = 12;
/// A longer list of words has a line for each.
const MAX_LIST_LENGTH: usize = 50;
/// The finding that the summary shows, since the architecture there is not the one that programs will see.
const OVERRIDE_FINDING: &str = "arch-overridden";

/// What people look for first. These follow the summary's own keys, whatever their section.
const LIFTED: [&KeyInfo; 9] = [
    keys::HEALTH.info(),
    keys::HEALTH_REASON.info(),
    keys::TEMPERATURE.info(),
    keys::UTILIZATION.info(),
    keys::DRIVER_NAME.info(),
    keys::DRIVER_VERSION.info(),
    cuda::VERSION.info(),
    hip::VERSION.info(),
    level_zero::DRIVER_VERSION.info(),
];

/// Pairs of keys for the same fact. The first has no line if both have the same value.
const DUPLICATES: [(&KeyInfo, &KeyInfo); 6] = [
    (kernel::DRIVER_VERSION.info(), keys::DRIVER_VERSION.info()),
    (keys::MEMORY_LOCAL_MAX.info(), keys::MEMORY_LOCAL.info()),
    (cuda::MAX_SHARED_MEMORY_PER_MULTI_PROCESSOR.info(), cuda::SHARED_MEM_PER_MULTIPROCESSOR.info()),
    (nvml::CUDA_DRIVER_VERSION.info(), cuda::VERSION.info()),
    (nvml::COMPUTE_MODE.info(), cuda::COMPUTE_MODE.info()),
    (nvml::COMPUTE_PROCESSES.info(), keys::PROCESS_COUNT.info()),
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Line {
    pub section: String,
    pub label: String,
    pub value: String,
    /// The vendor's name for it.
    pub field: String,
}

impl Line {
    pub fn new(section: &str, label: &str, value: String, field: &str) -> Line {
        Line { section: section.into(), label: label.into(), value, field: field.into() }
    }
}

/// Where a line stands, which is the same for every device. The number tells a key's lines apart.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum LinePosition<'a> {
    Summary(&'a KeyInfo, usize),
    Lifted(usize),
    Override,
    Section(&'a KeyInfo, usize),
    Unknown(String),
}

type Entry<'a> = (&'a KeyInfo, Result<&'a Value, &'a Missing>);

fn is_in_summary(key: &KeyInfo) -> bool {
    key.section() == keys::NAME.section()
}

/// Returns the device's lines. A subdevice under its card has the summary, and beyond that only what differs from the card.
pub fn of_device<'a>(
    snapshot: &Snapshot,
    device: &'a DeviceReport,
    card: Option<&DeviceReport>,
    output: Output,
) -> Vec<(LinePosition<'a>, Line)> {
    let (fields, restated) = fields_of_common_keys(device);
    let is_shown = |&(key, fact): &Entry| {
        let is_as_on_card = card.is_some_and(|card| card.fact(key) == Some(fact)) && !is_in_summary(key);
        let is_in_label = [keys::INDEX.info(), keys::SUBINDEX.info()].contains(&key);
        let is_duplicate = !fields.contains_key(key)
            && DUPLICATES.iter().any(|&(own, other)| own == key && device.fact(other) == Some(fact));
        // The line for `numa.node` has the node, or says that the kernel does not know it.
        let is_no_node = key == kernel::NUMA_NODE.info() && fact == Ok(&Value::Int(-1));
        !is_in_label && !is_no_node && !is_as_on_card && !is_duplicate && !restated.contains(key)
    };
    let mut entries: Vec<Entry> = device.facts().filter(is_shown).collect();
    let mut lines = take_shared_unknowns(&mut entries, device, output);

    let summary = keys::NAME.section();
    for section in entries.chunk_by(|(a, _), (b, _)| a.section() == b.section()) {
        let (first, _) = section[0];
        let is_as_on = |part: &DeviceReport| section.iter().all(|&(key, fact)| part.fact(key) == Some(fact));
        let is_of_subdevices = !first.is_common() && device.subdevices().first().is_some_and(is_as_on);
        let title = format!("{}{}", first.section(), if is_of_subdevices { ", on each subdevice" } else { "" });
        for &(key, fact) in section {
            let field = match fields.get(key) {
                Some(source) => field_on_common_line(key, source),
                None if key.is_common() => "",
                None => Field::short_name(key),
            };
            let lifted = LIFTED.iter().position(|&own| own == key).filter(|_| key.is_common() || fact.is_ok());
            let title = if lifted.is_some() { summary } else { &title };
            let own = match fact {
                Ok(value) => known(key, value, device),
                Err(reason) if key.is_common() => vec![(label(key, device), format!("unknown: {reason}"))],
                Err(reason) => vec![(label(key, device), format!("unknown: {}", cause(reason)))],
            };
            let place = |number| match lifted {
                Some(position) => LinePosition::Lifted(position),
                None if is_in_summary(key) => LinePosition::Summary(key, number),
                None => LinePosition::Section(key, number),
            };
            lines.extend(
                (0..).map(place).zip(own.into_iter().map(|(label, value)| Line::new(title, &label, value, field))),
            );
        }
    }
    if let Some(capability) = device.get(keys::ARCH).ok().and_then(|arch| arch.compute_capability()) {
        let field = device
            .get(nvml::CUDA_COMPUTE_CAPABILITY)
            .map_or("compute_cap", |_| nvml::CUDA_COMPUTE_CAPABILITY.info().field());
        lines.retain(|(_, line)| line.field != field);
        lines.push((
            LinePosition::Summary(keys::ARCH.info(), 1),
            Line::new(summary, "Compute capability", capability, field),
        ));
    }
    // A diagnosis takes long, and only a variable can override the architecture.
    if !snapshot.host.variables.is_empty() && device.vendor() == Vendor::Amd {
        let findings = GpuDiagnosis::of(snapshot, device).findings;
        let note = findings.into_iter().find(|finding| finding.id() == OVERRIDE_FINDING);
        lines.extend(
            note.map(|note| (LinePosition::Override, Line::new(summary, "Architecture override", note.summary, ""))),
        );
    }
    lines
}

/// Returns the key's label in the vendor's terms. An integrated GPU's memory is not VRAM.
fn label(key: &KeyInfo, device: &DeviceReport) -> String {
    let has_vram = || device.is_gpu() && device.get(keys::INTEGRATED) != Ok(true);
    let label = key.label_for(device.vendor());
    if key == keys::MEMORY_TOTAL.info() && has_vram() { format!("{label} (VRAM)") } else { label.into() }
}

/// Returns why a value is unknown. Which call is unsupported does not matter, but any other error needs its call.
fn cause(reason: &Missing) -> String {
    if reason.brief().contains("supported") { reason.brief().into() } else { reason.to_string() }
}

/// Each line's label and value.
fn known(key: &KeyInfo, value: &Value, device: &DeviceReport) -> Vec<(String, String)> {
    let (label, shown) = (label(key, device), words::in_context(key, value, device));
    let is_long_list = key.is_list() && key.unit() == Unit::Text && !key.is_common() && shown.len() > MAX_LIST_LENGTH;
    if key.unit() == Unit::FpFlags {
        let (known, listed) = (key.unit().flag_names(), value.items().iter().filter_map(Value::as_str));
        let line = |name: &str| {
            let answer = human::yes_or_no(listed.clone().any(|own| own == name));
            (format!("{label} {}", words::floating_point_capability(name)), answer.into())
        };
        known.iter().copied().chain(listed.clone().filter(|name| !known.contains(name))).map(line).collect()
    } else if is_long_list || matches!(value.items(), [Value::Record(_), ..]) {
        value.items().iter().map(|item| (label.clone(), human::brief(key.unit(), item))).collect()
    } else {
        vec![(label, shown)]
    }
}

/// Removes the unknown values that share a line, and returns those lines. On a terminal, all values with the same cause
/// share one. In a pipe each keeps its own line for `grep`, unless no backend reports it at all.
fn take_shared_unknowns<'a>(
    entries: &mut Vec<Entry>,
    device: &DeviceReport,
    output: Output,
) -> Vec<(LinePosition<'a>, Line)> {
    let can_share = |reason: &&Missing| output.is_terminal || reason.kind() == MissingKind::NotReported;
    let unknown = entries.iter().filter_map(|&(key, fact)| fact.err().filter(can_share).map(|reason| (key, reason)));
    let mut causes = grouped(unknown.map(|(key, reason)| (cause(reason), (key, reason))));
    causes.retain(|(_, alike)| alike.len() > 1 || alike[0].1.kind() == MissingKind::NotReported);
    let shared: BTreeSet<&KeyInfo> = causes.iter().flat_map(|(_, alike)| alike).map(|&(key, _)| key).collect();
    entries.retain(|(key, _)| !shared.contains(key));

    let line = |(cause, alike): (String, Vec<(&KeyInfo, &Missing)>)| {
        let named = if output.is_terminal { alike.len().min(MAX_NAMED_UNKNOWN) } else { alike.len() };
        let labels: Vec<_> = alike[..named].iter().map(|(key, _)| label(key, device)).collect();
        let more = if named < alike.len() { format!(" and {} more", alike.len() - named) } else { String::new() };
        let text = format!("unknown: {cause}: {}{more}", labels.join(", "));
        (
            LinePosition::Unknown(cause),
            Line::new("Unknown", if output.is_terminal { "" } else { "Other facts" }, text, ""),
        )
    };
    causes.into_iter().map(line).collect()
}

/// The vendor field that each common line ends with, and all the vendor keys that those lines make redundant. A compute
/// runtime's field keeps its own line unless a common line names it, so that `grep` finds every one.
fn fields_of_common_keys(device: &DeviceReport) -> (BTreeMap<&KeyInfo, &KeyInfo>, BTreeSet<&KeyInfo>) {
    let (mut fields, mut restated) = (BTreeMap::new(), BTreeSet::new());
    for (key, _) in device.facts().filter(|(key, fact)| key.is_common() && fact.is_ok()) {
        let (of_runtimes, others): (Vec<&KeyInfo>, Vec<_>) =
            device.restatements(key).into_iter().partition(|source| is_of_a_runtime(source));
        fields.extend(of_runtimes.first().or(others.first()).map(|&source| (key, source)));
        restated.extend(of_runtimes.first().into_iter().chain(&others));
    }
    (fields, restated)
}

fn is_of_a_runtime(key: &KeyInfo) -> bool {
    key.backend().is_some_and(Backend::computes)
}

/// A runtime's field goes by its own name. The kernel's `device` would mean nothing without its prefix.
fn field_on_common_line<'a>(key: &KeyInfo, source: &'a KeyInfo) -> &'a str {
    match is_of_a_runtime(source) {
        true if source.field() == key.name() => source.field(),
        true => Field::short_name(source),
        false => source.name(),
    }
}
