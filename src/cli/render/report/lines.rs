//! Builds the report's lines for one device, and defines their order.

use std::collections::{BTreeMap, BTreeSet};

use crate::cli::render::{Output, human, words};
use crate::keys::{self, cuda, hip, kernel, level_zero, nvml};
use crate::model::grouped;
use crate::{Backend, DeviceReport, Field, GpuDiagnosis, KeyInfo, Missing, MissingKind, Snapshot, Unit, Value, Vendor};

/// On a terminal, a line that groups unknown values names at most this many of them.
const MAX_NAMED_UNKNOWN: usize = 12;
/// A text list that is longer than this many bytes is printed with one item per line.
const MAX_LIST_LENGTH: usize = 50;
/// The ID of the `doctor` finding that an environment variable overrides an AMD GPU's architecture. The report adds the
/// finding to its summary section, because programs see a different architecture from the one shown there.
const OVERRIDE_FINDING: &str = "arch-overridden";

/// The most frequently needed keys. They are moved from their own sections to the end of the summary section.
const PROMOTED: [&KeyInfo; 9] = [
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

/// Pairs of keys that report the same fact. The first key is omitted if both have the same value.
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
    /// The name of the value in the vendor's API, which is shown in the last column.
    pub field: String,
}

impl Line {
    pub fn new(section: &str, label: &str, value: String, field: &str) -> Line {
        Line { section: section.into(), label: label.into(), value, field: field.into() }
    }
}

/// A line's position in the report. It does not depend on the device, so the lines of several devices can be merged. If
/// a key has several lines, the number after the key orders them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum LinePosition<'a> {
    Summary(&'a KeyInfo, usize),
    Promoted(usize),
    Override,
    Section(&'a KeyInfo, usize),
    Unknown(String),
}

type Entry<'a> = (&'a KeyInfo, Result<&'a Value, &'a Missing>);

fn is_in_summary(key: &KeyInfo) -> bool {
    key.section() == keys::NAME.section()
}

/// Returns the device's report lines. For a subdevice, `parent` is its GPU, and facts outside the summary section are
/// omitted if they equal the parent's.
pub fn device_lines<'a>(
    snapshot: &Snapshot,
    device: &'a DeviceReport,
    parent: Option<&DeviceReport>,
    output: Output,
) -> Vec<(LinePosition<'a>, Line)> {
    let (fields, restated) = fields_of_common_keys(device);
    let is_shown = |&(key, fact): &Entry| {
        let equals_parent = parent.is_some_and(|parent| parent.fact(key) == Some(fact)) && !is_in_summary(key);
        let is_in_label = [keys::INDEX.info(), keys::SUBINDEX.info()].contains(&key);
        let is_duplicate = !fields.contains_key(key)
            && DUPLICATES.iter().any(|&(own, other)| own == key && device.fact(other) == Some(fact));
        // The kernel's -1 means "no NUMA node". It is omitted, because the line for `numa.node` already covers that
        // case.
        let is_no_node = key == kernel::NUMA_NODE.info() && fact == Ok(&Value::Int(-1));
        !is_in_label && !is_no_node && !equals_parent && !is_duplicate && !restated.contains(key)
    };
    let mut entries: Vec<Entry> = device.facts().filter(is_shown).collect();
    let mut lines = take_shared_unknowns(&mut entries, device, output);

    let summary = keys::NAME.section();
    for section in entries.chunk_by(|(a, _), (b, _)| a.section() == b.section()) {
        let (first, _) = section[0];
        let is_same_on =
            |subdevice: &DeviceReport| section.iter().all(|&(key, fact)| subdevice.fact(key) == Some(fact));
        let is_per_subdevice = !first.is_common() && device.subdevices().first().is_some_and(is_same_on);
        let title = format!("{}{}", first.section(), if is_per_subdevice { ", on each subdevice" } else { "" });
        for &(key, fact) in section {
            let field = match fields.get(key) {
                Some(source) => field_on_common_line(key, source),
                None if key.is_common() => "",
                None => Field::short_name(key),
            };
            let promoted = PROMOTED.iter().position(|&own| own == key).filter(|_| key.is_common() || fact.is_ok());
            let title = if promoted.is_some() { summary } else { &title };
            let own = match fact {
                Ok(value) => known(key, value, device),
                Err(reason) if key.is_common() => vec![(label(key, device), format!("unknown: {reason}"))],
                Err(reason) => vec![(label(key, device), format!("unknown: {}", cause(reason)))],
            };
            let position = |number| match promoted {
                Some(index) => LinePosition::Promoted(index),
                None if is_in_summary(key) => LinePosition::Summary(key, number),
                None => LinePosition::Section(key, number),
            };
            let own = own.into_iter().map(|(label, value)| Line::new(title, &label, value, field));
            lines.extend((0..).map(position).zip(own));
        }
    }
    if let Some(capability) = device.get(keys::ARCH).ok().and_then(|arch| arch.compute_capability()) {
        let field = device
            .get(nvml::CUDA_COMPUTE_CAPABILITY)
            .map_or("compute_cap", |_| nvml::CUDA_COMPUTE_CAPABILITY.info().field());
        lines.retain(|(_, line)| line.field != field);
        let line = Line::new(summary, "Compute capability", capability, field);
        lines.push((LinePosition::Summary(keys::ARCH.info(), 1), line));
    }
    // A diagnosis is slow, so run it only if an environment variable could override the architecture.
    if !snapshot.host.variables.is_empty() && device.vendor() == Vendor::Amd {
        let findings = GpuDiagnosis::of(snapshot, device).findings;
        if let Some(note) = findings.into_iter().find(|finding| finding.id() == OVERRIDE_FINDING) {
            lines.push((LinePosition::Override, Line::new(summary, "Architecture override", note.summary, "")));
        }
    }
    lines
}

/// Returns the key's label in the vendor's terminology. Total memory is marked as VRAM unless the GPU is integrated.
fn label(key: &KeyInfo, device: &DeviceReport) -> String {
    let has_vram = || device.is_gpu() && device.get(keys::INTEGRATED) != Ok(true);
    let label = key.label_for(device.vendor());
    if key == keys::MEMORY_TOTAL.info() && has_vram() { format!("{label} (VRAM)") } else { label.into() }
}

/// Returns why a value is unknown. The text names the API call that failed, unless the reason is "not supported". All
/// unsupported values then have the same text, and can be grouped on one line.
fn cause(reason: &Missing) -> String {
    if reason.brief().contains("supported") { reason.brief().into() } else { reason.to_string() }
}

/// Returns the label and the text of each line for a known value. Flags and long lists take several lines.
fn known(key: &KeyInfo, value: &Value, device: &DeviceReport) -> Vec<(String, String)> {
    let (label, shown) = (label(key, device), words::format_with_context(key, value, device));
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

/// Removes the unknown values that can be grouped from `entries`, and returns one line per group. On a terminal, values
/// with the same reason are grouped. In a pipe, each keeps its own line for `grep`, unless no backend reports it.
fn take_shared_unknowns<'a>(
    entries: &mut Vec<Entry>,
    device: &DeviceReport,
    output: Output,
) -> Vec<(LinePosition<'a>, Line)> {
    let can_share = |reason: &&Missing| output.is_terminal || reason.kind() == MissingKind::NotReported;
    let unknown = entries.iter().filter_map(|&(key, fact)| fact.err().filter(can_share).map(|reason| (key, reason)));
    let mut causes = grouped(unknown.map(|(key, reason)| (cause(reason), (key, reason))));
    causes.retain(|(_, group)| group.len() > 1 || group[0].1.kind() == MissingKind::NotReported);
    let shared: BTreeSet<&KeyInfo> = causes.iter().flat_map(|(_, group)| group).map(|&(key, _)| key).collect();
    entries.retain(|(key, _)| !shared.contains(key));

    let line = |(cause, group): (String, Vec<(&KeyInfo, &Missing)>)| {
        let named = if output.is_terminal { group.len().min(MAX_NAMED_UNKNOWN) } else { group.len() };
        let labels: Vec<_> = group[..named].iter().map(|(key, _)| label(key, device)).collect();
        let more = if named < group.len() { format!(" and {} more", group.len() - named) } else { String::new() };
        let text = format!("unknown: {cause}: {}{more}", labels.join(", "));
        let label = if output.is_terminal { "" } else { "Other facts" };
        (LinePosition::Unknown(cause), Line::new("Unknown", label, text, ""))
    };
    causes.into_iter().map(line).collect()
}

/// Returns a map from each vendor-independent key, such as `memory.total`, to a backend key with the same meaning and
/// value, whose name is shown on the same line. Also returns the backend keys that need no line of their own because
/// they repeat such a value. A key of a compute runtime, such as CUDA, loses its line only if its name is shown in this
/// way, so that `grep` finds every runtime field.
fn fields_of_common_keys(device: &DeviceReport) -> (BTreeMap<&KeyInfo, &KeyInfo>, BTreeSet<&KeyInfo>) {
    let (mut fields, mut restated) = (BTreeMap::new(), BTreeSet::new());
    for (key, _) in device.facts().filter(|(key, fact)| key.is_common() && fact.is_ok()) {
        let (runtime_keys, others): (Vec<&KeyInfo>, Vec<_>) =
            device.restatements(key).into_iter().partition(|source| is_runtime_key(source));
        fields.extend(runtime_keys.first().or(others.first()).map(|&source| (key, source)));
        restated.extend(runtime_keys.first().into_iter().chain(&others));
    }
    (fields, restated)
}

fn is_runtime_key(key: &KeyInfo) -> bool {
    key.backend().is_some_and(Backend::computes)
}

/// Returns the name to show for the backend key `source` on the line of the vendor-independent `key`. A compute
/// runtime's key is normally shown without its prefix, such as `cuda.`. Other keys keep their prefix, because a name
/// such as `kernel.device` would be meaningless without it.
fn field_on_common_line<'a>(key: &KeyInfo, source: &'a KeyInfo) -> &'a str {
    match is_runtime_key(source) {
        true if source.field() == key.name() => source.field(),
        true => Field::short_name(source),
        false => source.name(),
    }
}
