//! `gpuq diff`: compares two snapshots or two GPUs side by side, or finds the outliers among many snapshots.

use anyhow::{Result, bail};
use serde_json::{Value as Json, json};

use super::answer::{Answer, Context};
use crate::analysis::Comparison;
use crate::cli::args::Format;
use crate::cli::choice::Chosen;
use crate::cli::exit::Reply;
use crate::cli::notes::Note;
use crate::cli::render::{Output, grid, hosts, human, printable, rows, words};
use crate::{Difference, Field, Outliers, Subject, Value, keys};

/// In a pipe, a group of up to this many hosts is listed by full name instead of as a range, so that `grep` finds them.
const MAX_UNFOLDED: usize = 8;

/// Compares the snapshots. With a single snapshot, compares the two GPUs that `--device` selects.
pub fn answer(context: Context, fields: &[Field]) -> Result<Answer> {
    let Context { snapshots, selection, chosen, output } = context;
    if let Some(field) = fields.iter().find(|field| field.keys().is_empty()) {
        bail!("diff -q accepts only GPU keys, and {} is a host key; use gpuq -q {0} --from FILE", field.name());
    }
    let comparison = Comparison::of(&fields.iter().flat_map(Field::keys).collect::<Vec<_>>());
    // A `--device` selector is reported as unmatched only if no snapshot has the device. If only some have it, that is
    // either a difference to report, or the user is comparing one GPU of each snapshot.
    let is_absent =
        |text: &String| chosen.iter().all(|one| one.absent.iter().any(|device| device.to_string() == *text));
    let absent: Vec<String> = selection.devices.iter().map(ToString::to_string).filter(is_absent).collect();
    let is_empty = chosen.iter().all(|one| one.why_empty.is_some());
    let mut answer = match snapshots {
        [machine] if !selection.devices.is_empty() => match &machine.gpus[..] {
            [first, second] => {
                let titles = [first, second].map(|gpu| format!("GPU {}", gpu.label()));
                side_by_side([&titles[0], &titles[1]], &comparison.gpus(first, second), false, output)
            }
            _ if !absent.is_empty() => Answer::new(String::new(), false),
            gpus => bail!("diff needs exactly two GPUs of one machine, but -d selected {}", gpus.len()),
        },
        [] | [_] => bail!("diff needs at least two snapshots; to compare two GPUs of one snapshot, add -d 0,1"),
        [before, after] => {
            side_by_side([&before.title, &after.title], &comparison.snapshots(before, after), true, output)
        }
        _ => outliers(&comparison.outliers(snapshots), snapshots.len(), output),
    };
    let is_known = |field: &&Field| rows::all(snapshots).any(|(snapshot, device)| field.get(snapshot, device).is_ok());
    if is_empty || (!fields.is_empty() && !fields.iter().any(|field| is_known(&field))) {
        answer.reply = Reply::No;
        let note = if is_empty { "there is no GPU to compare" } else { "no GPU has a value for those keys" };
        answer.notes.push(note.to_owned().into());
    }
    let notes = |one: &Chosen| {
        one.causes().chain(one.remarks.iter().chain(&one.newer_statuses).cloned()).map(Note::from).collect()
    };
    let mut answer = context
        .complete_with(answer, notes)
        .with_notes(absent.iter().map(|device| format!("-d {device} matches no accessible GPU")));
    answer.gaps.has_absent_device = !absent.is_empty();
    Ok(answer)
}

fn side_by_side([before, after]: [&str; 2], differences: &[Difference], shows_owner: bool, output: Output) -> Answer {
    let stdout = match output.format {
        Format::Json => {
            let entries = entries(differences, "before", "after");
            output.json(&json!({"before": before, "after": after, "differences": entries}))
        }
        _ if differences.is_empty() => String::new(),
        _ => {
            let header = ["", "key", before, after].map(String::from);
            let cells = |difference: &Difference| {
                let Difference { subject, expected, found, .. } = difference;
                [owner(difference), subject.to_string(), show(subject, expected), show(subject, found)]
            };
            let lines = [header].into_iter().chain(differences.iter().map(cells));
            grid::table(lines.map(|cells| cells.into_iter().skip(usize::from(!shows_owner))), output)
        }
    };
    Answer::new(stdout, differences.is_empty())
}

fn outliers(groups: &[Outliers], hosts: usize, output: Output) -> Answer {
    let stdout = match output.format {
        Format::Json => {
            let differences = |group: &Outliers| entries(&group.differences, "expected", "found");
            let entry = |group| json!({"hosts": titles(group), "differences": differences(group)});
            output.json(&json!({"hosts": hosts, "outliers": groups.iter().map(entry).collect::<Json>()}))
        }
        _ if groups.is_empty() => String::new(),
        _ => groups.iter().map(|group| group_text(group, output)).collect::<String>() + &summary(groups, hosts),
    };
    Answer::new(stdout, groups.is_empty())
}

fn summary(groups: &[Outliers], hosts: usize) -> String {
    let hosts_with = |is_split: bool| -> usize {
        let has_it = |group: &&Outliers| group.differences.iter().any(|difference| difference.is_split == is_split);
        groups.iter().filter(has_it).map(|group| group.snapshots.len()).sum()
    };
    let mut text = String::new();
    if let outlying @ 1.. = hosts_with(false) {
        text += &format!("{outlying} of {hosts} hosts differ from the majority\n");
    }
    if let split @ 1.. = hosts_with(true) {
        text += &format!("{split} of {hosts} hosts are split, with no majority\n");
    }
    text
}

fn titles<'a>(group: &Outliers<'a>) -> Vec<&'a str> {
    group.snapshots.iter().map(|snapshot| snapshot.title.as_str()).collect()
}

/// Returns the differences as a JSON array. `expected` and `found` are the field names for the two compared values.
fn entries(differences: &[Difference], expected: &str, found: &str) -> Json {
    let entry = |difference: &Difference| {
        let key = difference.subject.to_string();
        let mut entry =
            json!({"gpus": difference.gpus, "key": key, expected: difference.expected, found: difference.found});
        if difference.is_split {
            entry["split"] = true.into();
        }
        entry
    };
    differences.iter().map(entry).collect()
}

fn group_text(group: &Outliers, output: Output) -> String {
    let hosts = titles(group);
    let named = if output.is_terminal || hosts.len() > MAX_UNFOLDED { hosts::fold(&hosts) } else { hosts.join(", ") };
    let cells = |difference: &Difference| {
        let Difference { subject, expected, found, .. } = difference;
        let values = match difference.is_split {
            true => format!("{}, with no majority", show(subject, found)),
            false => format!("{}, where most have {}", show(subject, found), show(subject, expected)),
        };
        [String::new(), owner(difference), subject.to_string(), values]
    };
    format!("{}\n{}", printable(&named), grid::table(group.differences.iter().map(cells), output))
}

fn owner(difference: &Difference) -> String {
    if difference.gpus.is_empty() { "host".into() } else { format!("GPU {}", human::ranges(&difference.gpus)) }
}

fn show(subject: &Subject, value: &Option<Value>) -> String {
    match (subject, value) {
        (Subject::Key(key) | Subject::Limit(key), Some(value)) => words::format_value(key, value),
        (_, Some(value)) => value.to_string(),
        (Subject::Card, None) => "missing".into(),
        (Subject::Backend(_), None) => "unused".into(),
        (Subject::Key(key), None) if key == keys::HIDDEN_BY.info() => "none".into(),
        (_, None) => "unknown".into(),
    }
}
