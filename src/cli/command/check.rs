//! `gpuq check`: tests conditions, and prints each one that fails with the value that was found.

use std::collections::HashSet;

use serde::Serialize;

use super::answer::{Answer, Context};
use crate::cli::args::Format;
use crate::cli::choice::Chosen;
use crate::cli::exit::Reply;
use crate::cli::notes::{Note, subject};
use crate::cli::redaction;
use crate::cli::render::{hosts, human, printable};
use crate::model::grouped;
use crate::{Check, CheckFailure, Field, Key, KeyInfo, MissingKind, Selection, Snapshot, Standing, Value, keys};

/// The order in which failures are printed. Likely root causes come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Rank {
    UnavailableGpu,
    FailedBackend,
    WithReason,
    Other,
}

#[derive(Serialize)]
struct Entry<'a> {
    host: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu: Option<String>,
    condition: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    found: Option<Value>,
    message: String,
    #[serde(skip)]
    rank: Rank,
}

/// Returns the key that explains the field's value: `reason` for `usable`, and `health_reason` for `health`.
fn reason_key(field: &Field) -> Option<Key<String>> {
    let pairs = [(keys::USABLE.info(), keys::REASON), (keys::HEALTH.info(), keys::HEALTH_REASON)];
    pairs.into_iter().find(|(key, _)| field.keys() == [*key]).map(|(_, reason)| reason)
}

pub fn keys(check: &Check) -> Vec<&KeyInfo> {
    let condition = check.condition();
    // The kernel can still list a GPU that the NVIDIA driver has lost, and `count` must not include such a GPU. A
    // condition on `count` therefore also reads the temperature, because that read fails on a lost GPU.
    let loss = check.is_on_count().then_some(keys::nvml::TEMPERATURE.info());
    condition.keys().into_iter().chain(reason_key(condition.field()).map(Key::info)).chain(loss).collect()
}

fn message(snapshot: &Snapshot, selection: &Selection, check: &Check, failure: &CheckFailure) -> (Rank, String) {
    let (text, field) = (check.condition().text(), check.condition().field());
    let Some(gpu) = failure.gpu else {
        let found = failure.found.as_ref().map_or_else(ToString::to_string, |count| format!("found {count}"));
        // Look for a GPU that explains the failure. If the count is wrong, search only the GPUs that the check applies
        // to. If there was no GPU to test, search every inaccessible GPU, even one that is assigned to another
        // container, job or virtual machine.
        let suspects =
            if failure.found.is_ok() { selection.judged(snapshot) } else { snapshot.unreachable.iter().collect() };
        let cause = suspects.into_iter().find_map(|gpu| Some((gpu, Standing::why_unavailable(snapshot, gpu)?)));
        return match cause {
            Some((gpu, cause)) => {
                (Rank::WithReason, format!("{text} fails: {found}; {} does not count: {cause}", subject(gpu)))
            }
            None => (Rank::Other, format!("{text} fails: {found}")),
        };
    };
    if let Some(cause) = Standing::why_unavailable(snapshot, gpu) {
        return (Rank::UnavailableGpu, format!("{}: {text} fails: {cause}", subject(gpu)));
    }
    let reason = reason_key(field).and_then(|key| gpu.get(key).ok());
    let rank = if reason.is_some() { Rank::WithReason } else { Rank::Other };
    let found = match (&failure.found, reason) {
        (Ok(value), Some(reason)) => format!("found {value} ({reason})"),
        (Ok(value @ Value::Bool(_)), _) => format!("found {value}"),
        (Ok(value), _) => format!("found {}", human::exact(field.unit(), value)),
        (Err(reason), _) => format!("the value is unknown ({reason})"),
    };
    let other = check.condition().other_field().map_or(String::new(), |other| match other.get(snapshot, gpu) {
        Ok(value) => format!(", and {} is {}", other.name(), human::exact(other.unit(), &value)),
        Err(reason) => format!(", and {} is unknown ({reason})", other.name()),
    });
    (rank, format!("{}: {text} fails: {found}{other}", subject(gpu)))
}

fn entries<'a>(snapshot: &'a Snapshot, selection: &Selection, chosen: &Chosen, checks: &'a [Check]) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for check in checks {
        let (host, condition) = (snapshot.title.as_str(), check.condition().text());
        // If a value was not requested when the snapshot was saved, the check is incomplete (exit code 3), not failed.
        let was_not_requested = |failure: &CheckFailure| match (&failure.found, failure.gpu) {
            (Err(reason), Some(gpu)) => reason.kind() == MissingKind::NotAsked && gpu.is_reachable(),
            (_, gpu) => gpu.is_none(),
        };
        let mut failures = check.failures_among(snapshot, selection);
        failures.retain(|failure| !(chosen.lacks_saved_data && was_not_requested(failure)));
        entries.extend(failures.into_iter().map(|failure| {
            let (rank, message) = message(snapshot, selection, check, &failure);
            Entry { host, gpu: failure.gpu.map(|gpu| gpu.label()), condition, found: failure.found.ok(), message, rank }
        }));
        entries.extend(chosen.absent.iter().filter(|_| !check.is_on_count()).map(|device| {
            let message = format!("GPU {device}: {condition} fails: there is no such GPU");
            Entry { host, gpu: Some(device.to_string()), condition, found: None, message, rank: Rank::Other }
        }));
    }
    entries
}

/// Adds the reasons why the check is incomplete, and sorts likely root causes first. An unavailable GPU keeps only one
/// entry, however many conditions it fails.
fn in_reading_order<'a>(mut entries: Vec<Entry<'a>>, host: &'a str, chosen: &Chosen) -> Vec<Entry<'a>> {
    let mut unavailable = HashSet::new();
    entries.retain(|entry| entry.rank != Rank::UnavailableGpu || unavailable.insert(entry.gpu.clone()));
    let cause = |message| Entry { host, gpu: None, condition: "", found: None, message, rank: Rank::FailedBackend };
    entries.extend(chosen.causes().map(|line| cause(redaction::text(&line))));
    entries.sort_by_key(|entry| entry.rank);
    entries
}

/// Summarizes one host's failures of one condition: the first GPU's message, followed by the other GPUs' indices.
fn in_one_line(entries: &[Entry]) -> String {
    let others: Vec<String> = entries[1..].iter().filter_map(|entry| entry.gpu.clone()).collect();
    let more =
        if others.is_empty() { String::new() } else { format!("; it also fails on GPU {}", human::ranges(&others)) };
    format!("{}{more}", entries[0].message)
}

pub fn answer(context: Context, checks: &[Check]) -> Answer {
    let Context { snapshots, selection, output, .. } = context;
    let (mut stdout, mut failing, mut to_fold) = (String::new(), 0, Vec::new());
    let folds = output.folds(snapshots);
    for (snapshot, chosen) in snapshots.iter().zip(context.chosen) {
        let entries = entries(snapshot, selection, chosen, checks);
        failing += usize::from(!entries.is_empty());
        if output.format == Format::Json {
            stdout += &output.json(&entries);
            continue;
        }
        let entries = in_reading_order(entries, &snapshot.title, chosen);
        if folds {
            let kind = |entry: &Entry| {
                (entry.rank, if entry.condition.is_empty() { entry.message.clone() } else { entry.condition.into() })
            };
            let by_kind = grouped(entries.into_iter().map(|entry| (kind(&entry), entry)));
            to_fold.extend(by_kind.into_iter().map(|(kind, entries)| (kind, (entries[0].host, in_one_line(&entries)))));
            continue;
        }
        let host = hosts::prefix(snapshots, snapshot);
        for entry in entries {
            stdout += &format!("{}{}\n", printable(&host), printable(&entry.message));
        }
    }
    if folds {
        to_fold.sort_by_key(|((rank, _), _)| *rank);
        for (_, messages) in grouped(to_fold.into_iter()) {
            for (hosts, message) in hosts::group_similar(messages.iter().cloned()) {
                stdout += &format!("{}: {}\n", printable(&hosts), printable(&message));
            }
        }
        stdout += &format!("{failing} of {} hosts fail{}\n", snapshots.len(), output.unread_inputs());
    }
    let notes = |one: &Chosen| {
        let causes = one.causes().filter(|_| output.format == Format::Json);
        causes.chain(one.remarks.iter().chain(&one.newer_statuses).cloned()).map(Note::from).collect()
    };
    let mut answer = context.complete_with(Answer::with_reply(stdout, Reply::passed(failing == 0)), notes);
    // If `-d` names an absent GPU, the conditions alone decide the exit code. That GPU has already failed every per-GPU
    // condition, and is not included in `count`.
    answer.gaps.has_absent_device = false;
    answer
}
