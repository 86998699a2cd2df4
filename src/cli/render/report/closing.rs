//! The summary at the end of the report. On a terminal, the rest of the report scrolls away, so the summary lists every
//! device and every problem.

use anstyle::Style;

use crate::cli::render::grid::{self, Cell};
use crate::cli::render::{Output, hosts, human, printable};
use crate::model::grouped;
use crate::{DeviceReport, GpuDiagnosis, Health, Missing, Severity, Snapshot, Standing, keys};

const REMEDY_HINT: &str = "`gpuq doctor` has the evidence and any remedy";

/// The columns that are dropped first on a narrow terminal.
const OPTIONAL_COLUMNS: [&str; 2] = ["compute.units", "pci.address"];

/// Returns a table of the devices, with their health.
pub fn table(snapshot: &Snapshot, devices: &[&DeviceReport], output: Output) -> String {
    if devices.is_empty() {
        return String::new();
    }
    let version = |(has_all_columns, name_width): (bool, usize)| {
        let mut rows: Vec<_> = devices.iter().map(|device| row(snapshot, device, name_width)).collect();
        rows.iter_mut()
            .for_each(|row| row.retain(|(heading, _)| has_all_columns || !OPTIONAL_COLUMNS.contains(heading)));
        let headings = rows[0].iter().map(|(heading, _)| ((*heading).into(), Style::new().bold())).collect();
        let cells = rows.into_iter().map(|row| row.into_iter().map(|(_, cell)| cell).collect());
        [headings].into_iter().chain(cells).collect()
    };
    let layouts = [(true, usize::MAX)].into_iter().chain(human::NAME_WIDTHS.map(|width| (false, width)));
    let rows = grid::first_that_fits(layouts.map(version), output);
    format!("\n{}", grid::painted(rows, 1, output))
}

/// Returns each column's heading, and the device's cell in it.
fn row(snapshot: &Snapshot, device: &DeviceReport, name_width: usize) -> Vec<(&'static str, Cell)> {
    let plain = |text: Option<String>| (text.unwrap_or("-".into()), Style::new());
    let size = |key| plain(device.get(key).ok().map(human::rough_size));
    let usable = match device.get(keys::USABLE) {
        Ok(false) => ("no".into(), style_of_unusable(snapshot, device)),
        usable => plain(usable.ok().map(|usable| human::yes_or_no(usable).into())),
    };
    vec![
        ("index", plain(Some(device.label()))),
        ("name", plain(Some(human::short_name(&device.title(), name_width)))),
        ("arch", plain(device.get(keys::ARCH).ok().map(|arch| arch.to_string()))),
        ("compute.units", plain(human::compute_units(device))),
        ("memory.total", size(keys::MEMORY_TOTAL)),
        ("memory.free", size(keys::MEMORY_FREE)),
        ("pci.address", plain(device.address().map(|address| address.to_string()))),
        ("usable", usable),
        ("health", human::health(device)),
    ]
}

/// Returns the style of "no" in the `usable` column. The word is red unless the device is expected to be unusable, as
/// when it is assigned to another job, is an integrated GPU beside a discrete one, or is hidden by a variable such as
/// `CUDA_VISIBLE_DEVICES`.
fn style_of_unusable(snapshot: &Snapshot, device: &DeviceReport) -> Style {
    let counts = matches!(Standing::of(snapshot, device), Standing::Primary | Standing::Broken);
    if counts && device.get(keys::HIDDEN_BY).is_err() { human::health_style(&Health::Fault) } else { Style::new() }
}

/// Returns the device's problems as `(severity, prefix, summary)`. These are the faults and warnings that `doctor`
/// reports. A GPU that is unusable on purpose, because a visibility variable hides it or it is assigned to another
/// container or job, gets an entry with the severity `Note`.
fn problems(snapshot: &Snapshot, device: &DeviceReport) -> Vec<(Severity, &'static str, String)> {
    let findings = GpuDiagnosis::of(snapshot, device).findings.into_iter();
    let serious = findings.filter(|finding| finding.severity() != Severity::Note);
    let mut problems: Vec<_> = serious.map(|finding| (finding.severity(), finding.summary)).collect();
    // A snapshot from a newer gpuq can contain a health problem that this version has no check for.
    if let (true, Ok(reason)) = (problems.is_empty(), device.get(keys::HEALTH_REASON)) {
        let is_a_fault = device.get(keys::HEALTH) == Ok(Health::Fault);
        problems.push((if is_a_fault { Severity::Fault } else { Severity::Warning }, reason));
    }
    if problems.is_empty() && !matches!(Standing::of(snapshot, device), Standing::Secondary | Standing::NotAGpu) {
        problems.extend(device.get(keys::REASON).map(|reason| (Severity::Note, reason)));
    }
    let tag = |severity| match severity {
        Severity::Fault => "FAULT",
        Severity::Warning => "warning",
        _ => state(device),
    };
    problems.into_iter().map(|(severity, summary)| (severity, tag(severity), summary)).collect()
}

/// Returns a line for each problem of any host. GPUs and hosts with the same problem share one line. Faults come last,
/// so that they appear directly above the shell prompt.
pub fn problem_lines(snapshots: &[Snapshot], output: Output) -> String {
    let mut messages = Vec::new();
    for snapshot in snapshots {
        let gpu_problems =
            snapshot.cards().flat_map(|gpu| problems(snapshot, gpu).into_iter().map(|one| (one, gpu.label())));
        for ((severity, tag, summary), labels) in grouped(gpu_problems) {
            let start = format!("GPU {}: {tag}", human::ranges(&labels));
            messages.push(((severity, start, summary), snapshot.title.as_str()));
        }
    }
    let mut groups = grouped(messages.into_iter());
    groups.sort_by_key(|((severity, ..), _)| *severity);
    let needs_remedy = groups.last().is_some_and(|((severity, ..), _)| *severity != Severity::Note);
    let line = |((severity, start, summary), names): ((Severity, String, String), Vec<&str>)| {
        let style = match severity {
            Severity::Fault => human::health_style(&Health::Fault),
            Severity::Warning => human::health_style(&Health::Warning),
            _ => Style::new(),
        };
        let start = if snapshots.len() > 1 { format!("{}: {start}", hosts::fold(&names)) } else { start };
        format!("{}: {}\n", output.paint(style, &printable(&start)), printable(&summary))
    };
    let lines: String = groups.into_iter().map(line).collect();
    let hint = if needs_remedy { format!("{REMEDY_HINT}.\n") } else { String::new() };
    if lines.is_empty() { lines } else { format!("\n{lines}{hint}") }
}

fn state(device: &DeviceReport) -> &'static str {
    if device.is_reachable() { "not usable" } else { "inaccessible" }
}

/// Returns the summary for piped output: a self-contained line for each GPU that is unusable or unhealthy.
pub fn for_pipe(snapshot: &Snapshot, prefix: &str) -> String {
    let line = |gpu: &DeviceReport| {
        let address = gpu.address().map_or(String::new(), |address| format!(" at {address}"));
        let unusable = gpu.get(keys::REASON).map(|reason| format!("is {}: {reason}", state(gpu)));
        let unhealthy =
            |_| Ok::<_, Missing>(format!("has a {}: {}", gpu.get(keys::HEALTH)?.name(), gpu.get(keys::HEALTH_REASON)?));
        let problem = unusable.or_else(unhealthy).ok()?;
        let line = format!("GPU {prefix}{}, {}{address}, {problem}", gpu.label(), gpu.title());
        Some(format!("{}\n", printable(&line)))
    };
    let lines: String = snapshot.cards().filter_map(line).collect();
    let gap = if snapshot.gpus.is_empty() { "" } else { "\n" };
    if lines.is_empty() { lines } else { format!("{gap}{REMEDY_HINT} for these:\n{lines}") }
}
