//! The end of the report. On a terminal it is all that stays on the screen, so it lists every device and every problem.

use anstyle::Style;

use crate::cli::render::grid::{self, Cell};
use crate::cli::render::{Output, hosts, human, printable};
use crate::model::grouped;
use crate::{DeviceReport, GpuDiagnosis, Health, Missing, Severity, Snapshot, Standing, keys};

const REMEDY_HINT: &str = "`gpuq doctor` has the evidence and any remedy";

/// These columns are the first to go on a narrow terminal.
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
        [headings]
            .into_iter()
            .chain(rows.into_iter().map(|row| row.into_iter().map(|(_, cell)| cell).collect()))
            .collect()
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

/// Only a GPU that the machine is meant to compute on stands out when it is not usable.
fn style_of_unusable(snapshot: &Snapshot, device: &DeviceReport) -> Style {
    let counts = matches!(Standing::of(snapshot, device), Standing::Primary | Standing::Broken);
    if counts && device.get(keys::HIDDEN_BY).is_err() { human::health_style(&Health::Fault) } else { Style::new() }
}

/// Returns each of the device's problems, with the word that introduces it. These are the faults and warnings that
/// `doctor` reports. A GPU that is hidden or withheld on purpose has only a note.
fn problems(snapshot: &Snapshot, device: &DeviceReport) -> Vec<(Severity, &'static str, String)> {
    let findings = GpuDiagnosis::of(snapshot, device).findings.into_iter();
    let serious = findings.filter(|finding| finding.severity() != Severity::Note);
    let mut problems: Vec<_> = serious.map(|finding| (finding.severity(), finding.summary)).collect();
    // A snapshot from a newer gpuq can have a health problem that this one has no check for.
    if let (true, Ok(reason)) = (problems.is_empty(), device.get(keys::HEALTH_REASON)) {
        let is_a_fault = device.get(keys::HEALTH) == Ok(Health::Fault);
        problems.push((if is_a_fault { Severity::Fault } else { Severity::Warning }, reason));
    }
    if problems.is_empty() && !matches!(Standing::of(snapshot, device), Standing::Secondary | Standing::NotAGpu) {
        problems.extend(device.get(keys::REASON).map(|reason| (Severity::Note, reason)));
    }
    let word = |severity| match severity {
        Severity::Fault => "FAULT",
        Severity::Warning => "warning",
        _ => state(device),
    };
    problems.into_iter().map(|(severity, summary)| (severity, word(severity), summary)).collect()
}

/// Returns a line for each problem of any host. GPUs and hosts with the same problem share it, and faults come last,
/// directly above the prompt.
pub fn problem_lines(snapshots: &[Snapshot], output: Output) -> String {
    let mut said = Vec::new();
    for snapshot in snapshots {
        let of_each =
            snapshot.cards().flat_map(|card| problems(snapshot, card).into_iter().map(|one| (one, card.label())));
        for ((severity, word, summary), labels) in grouped(of_each) {
            said.push((
                (severity, format!("GPU {}: {word}", human::ranges(&labels)), summary),
                snapshot.title.as_str(),
            ));
        }
    }
    let mut groups = grouped(said.into_iter());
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

/// Returns a whole line for each GPU that is present and is unusable or unhealthy.
pub fn for_pipe(snapshot: &Snapshot, prefix: &str) -> String {
    let line = |card: &DeviceReport| {
        let address = card.address().map_or(String::new(), |address| format!(" at {address}"));
        let unusable = card.get(keys::REASON).map(|reason| format!("is {}: {reason}", state(card)));
        let unhealthy = |_| {
            Ok::<_, Missing>(format!("has a {}: {}", card.get(keys::HEALTH)?.name(), card.get(keys::HEALTH_REASON)?))
        };
        let problem = unusable.or_else(unhealthy).ok()?;
        Some(
            printable(&format!("GPU {prefix}{}, {}{address}, {problem}", card.label(), card.title())).into_owned()
                + "\n",
        )
    };
    let lines: String = snapshot.cards().filter_map(line).collect();
    let gap = if snapshot.gpus.is_empty() { "" } else { "\n" };
    if lines.is_empty() { lines } else { format!("{gap}{REMEDY_HINT} for these:\n{lines}") }
}
