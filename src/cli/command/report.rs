//! gpuq with no command: the report, the tree, the count and the query.

use super::answer::{Answer, Context};
use crate::cli::args::Format;
use crate::cli::choice::Chosen;
use crate::cli::render::{Output, prometheus, report, rows, tree};
use crate::{Field, MissingKind, Snapshot};

fn has_rows(snapshots: &[Snapshot]) -> bool {
    rows::all(snapshots).next().is_some()
}

pub fn whole(Context { snapshots, selection, chosen, output }: Context) -> Answer {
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
        // A table's index reads 1.0 by itself.
        Format::Table => rows::table(snapshots, &rows::overview(snapshots, false), output),
        Format::Csv => rows::csv(snapshots, &rows::overview(snapshots, true)),
        Format::Json => snapshots.iter().map(|snapshot| output.json(snapshot)).collect(),
        Format::Prometheus => prometheus::metrics(snapshots),
    };
    Answer::new(stdout, has_rows(snapshots))
}

pub fn list(snapshots: &[Snapshot]) -> Answer {
    let prefix = |snapshot| {
        if snapshots.len() > 1 { format!("{} ", rows::host_prefix(snapshots, snapshot)) } else { String::new() }
    };
    Answer::new(snapshots.iter().map(|snapshot| tree::list(snapshot, &prefix(snapshot))).collect(), has_rows(snapshots))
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
        rows::all(snapshots).any(|(snapshot, row)| fields.iter().any(|field| field.get(snapshot, row).is_ok()));
    let why = |field: &Field| {
        let mut reasons = rows::all(snapshots).filter_map(|(snapshot, row)| field.get(snapshot, row).err());
        let reason = reasons.find(|reason| reason.kind() != MissingKind::NotApplicable);
        format!(
            "{} is unknown: {}",
            field.name(),
            reason.map_or("it applies to none of these GPUs".into(), |reason| reason.to_string())
        )
    };
    let unknown = if is_any_known || !has_rows(snapshots) { &[] } else { fields };
    Answer::new(stdout, is_any_known).with_notes(unknown.iter().map(why))
}
