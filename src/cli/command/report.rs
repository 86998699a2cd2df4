//! `gpuq` without a command: the full report, the device tree (`-l`), the count (`-c`) and queries (`-q`).

use super::answer::{Answer, Context};
use crate::cli::args::Format;
use crate::cli::choice::Chosen;
use crate::cli::render::{Output, hosts, prometheus, report, rows, tree};
use crate::{Field, MissingKind, Snapshot};

fn has_devices(snapshots: &[Snapshot]) -> bool {
    rows::all(snapshots).next().is_some()
}

pub fn full(Context { snapshots, selection, chosen, output }: Context) -> Answer {
    let report = |(snapshot, chosen): (_, &Chosen)| {
        let (prefix, is_named) = (&rows::host_prefix(snapshots, snapshot), !selection.devices.is_empty());
        report::report(report::Subject { snapshot, npus: &chosen.npus, is_named, prefix }, output)
    };
    let stdout = match output.format {
        Format::Text => {
            let problems = if output.is_terminal { report::problem_lines(snapshots, output) } else { String::new() };
            snapshots.iter().zip(chosen).map(report).collect::<Vec<_>>().join("\n") + &problems
        }
        Format::Flat => rows::flat(snapshots, &[]),
        // A table needs no subindex column, because its index column shows a subdevice as `1.0`.
        Format::Table => rows::table(snapshots, &rows::overview(snapshots, false), output),
        Format::Csv => rows::csv(snapshots, &rows::overview(snapshots, true)),
        Format::Json => snapshots.iter().map(|snapshot| output.json(snapshot)).collect(),
        Format::Prometheus => prometheus::metrics(snapshots),
    };
    Answer::new(stdout, has_devices(snapshots))
}

pub fn list(snapshots: &[Snapshot]) -> Answer {
    let tree = |snapshot| tree::list(snapshot, &hosts::prefix(snapshots, snapshot));
    Answer::new(snapshots.iter().map(tree).collect(), has_devices(snapshots))
}

pub fn count(count: usize) -> Answer {
    Answer::new(format!("{count}\n"), count > 0)
}

pub fn query(snapshots: &[Snapshot], fields: &[Field], output: Output) -> Answer {
    let stdout = match output.format {
        Format::Flat => rows::flat(snapshots, fields),
        Format::Table => rows::table(snapshots, fields, output),
        Format::Csv => rows::csv(snapshots, fields),
        Format::Json => rows::json(snapshots, fields, output),
        Format::Text | Format::Prometheus => rows::tab_separated(snapshots, fields),
    };
    let is_any_known =
        rows::all(snapshots).any(|(snapshot, device)| fields.iter().any(|field| field.get(snapshot, device).is_ok()));
    let why = |field: &Field| {
        let mut reasons = rows::all(snapshots).filter_map(|(snapshot, device)| field.get(snapshot, device).err());
        let reason = reasons.find(|reason| reason.kind() != MissingKind::NotApplicable);
        let reason = reason.map_or("it does not apply to any of these GPUs".into(), |reason| reason.to_string());
        format!("{} is unknown: {reason}", field.name())
    };
    let unknown = if is_any_known || !has_devices(snapshots) { &[] } else { fields };
    Answer::new(stdout, is_any_known).with_notes(unknown.iter().map(why))
}
