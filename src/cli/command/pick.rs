//! `gpuq pick`: selects the least used GPUs, and prints the visibility variables for them or runs a command with those
//! variables set.

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use serde_json::Value as Json;

use super::answer::{Answer, Context};
use crate::cli::args::Format;
use crate::cli::launch;
use crate::cli::render::human;
use crate::survey::reservations;
use crate::{Backend, BackendReport, DeviceReport, Pick, PickError, Selection, Snapshot, keys};

pub fn answer(context: Context, number: usize, command: &[OsString]) -> Result<Answer> {
    let Context { snapshots, selection, output, .. } = context;
    let ([snapshot], [chosen]) = (snapshots, context.chosen) else {
        bail!("pick needs exactly one snapshot, but was given {}", snapshots.len())
    };
    let (pick, error) = match Pick::among(snapshot, selection, number) {
        _ if !chosen.absent.is_empty() || chosen.lacks_saved_data => (None, None),
        Err(error @ PickError::SeveralVendors) => {
            let options: Vec<_> =
                Pick::runtimes(snapshot, selection).iter().map(|one| format!("-b {}", one.name())).collect();
            bail!("{error}; add {}", options.join(" or "))
        }
        // If the selection is empty, another note already explains why.
        Err(_) if chosen.why_empty.is_some() => (None, None),
        Err(error @ PickError::TooFew { .. }) => {
            (None, too_few_matches(snapshot, selection, number).or(Some(error.to_string())))
        }
        Err(error) => (None, Some(error.to_string())),
        Ok(pick) => (Some(pick), None),
    };
    let variables = pick.as_ref().map_or(Vec::new(), |pick| pick.variables.clone());
    let stdout = match output.format {
        Format::Json => output.json(&variables.iter().cloned().collect::<Json>()),
        _ if pick.is_none() || !command.is_empty() => String::new(),
        _ => variables.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ") + "\n",
    };
    let skipped = Pick::skipped(snapshot, selection)
        .into_iter()
        .map(|(gpu, why)| format!("GPU {} was skipped: {why}", gpu.label()));
    let taken = if pick.is_none() { Pick::taken(snapshot, selection) } else { Vec::new() };
    let taken: Vec<_> = taken.into_iter().map(DeviceReport::label).collect();
    let taken = (!taken.is_empty()).then(|| {
        let how = if selection.unreserved { "" } else { " exclusively" };
        format!("GPU {}: reserved{how}; gpuq status shows by whom, and --wait waits for a GPU", human::ranges(&taken))
    });
    let mut answer =
        context.complete(Answer::new(stdout, pick.is_some()).with_notes(skipped.chain(taken).chain(error)));

    // `pick` skips a GPU for which a `--where` value is unknown. Unlike in `check`, such a GPU does not make the answer
    // incomplete (exit code 3).
    let Some(first) = pick.as_ref().and_then(|pick| pick.gpus.first()) else {
        answer.gaps.is_incomplete = chosen.lacks_saved_data || !chosen.failures.is_empty();
        return Ok(answer);
    };
    answer.gaps.is_incomplete = chosen.failures.iter().any(|report| affects(report, first));
    if answer.gaps.is_incomplete && is_integrated(first) && !command.is_empty() {
        return Ok(answer.with_notes(["the command was not run, because a better GPU may have been missed".into()]));
    }
    if let (Some((name, arguments)), Some(Pick { gpus, .. })) = (command.split_first(), pick.as_ref()) {
        answer.program.insert(launch::command(name)).args(arguments).envs(variables);
        answer.picked = gpus.iter().map(|gpu| reservations::id_of(snapshot, gpu)).collect();
        if io::stderr().is_terminal() {
            answer.notes.push(announcement(gpus).into());
        }
    }
    Ok(answer)
}

/// Returns the message that says which GPUs the command runs on.
fn announcement(gpus: &[&DeviceReport]) -> String {
    let labels: Vec<_> = gpus.iter().map(|gpu| gpu.label()).collect();
    let is_shared = gpus.iter().any(|gpu| !gpu.foreign_reservations().is_empty());
    let shared = if is_shared { ", shared with another reservation" } else { "" };
    format!("using GPU {} ({}){shared}", human::ranges(&labels), gpus[0].title())
}

/// Returns an error message if the `--where` conditions are the reason why there are too few GPUs.
fn too_few_matches(snapshot: &Snapshot, selection: &Selection, number: usize) -> Option<String> {
    let mut selection = Selection { all: false, ..selection.clone() };
    let mut visible = selection.eligible(snapshot);
    visible.retain(|gpu| gpu.is_gpu() && !gpu.is_hidden());
    let (total, matching) = (visible.len(), visible.iter().filter(|gpu| selection.matches(snapshot, gpu)).count());
    let conditions: Vec<_> = selection.conditions.drain(..).map(|one| format!("`{}`", one.text())).collect();
    let fails_anyway = matches!(Pick::among(snapshot, &selection, number), Err(PickError::TooFew { .. }));
    let (verb, conditions) = (if matching == 1 { "matches" } else { "match" }, conditions.join(" and "));
    ((1..number).contains(&matching) && number <= total && !fails_anyway)
        .then(|| format!("only {matching} of {total} GPUs {verb} {conditions}, and {number} were requested"))
}

fn is_integrated(gpu: &DeviceReport) -> bool {
    gpu.get(keys::INTEGRATED) == Ok(true)
}

/// Returns whether a backend's failure may have changed which GPU was picked. An integrated GPU may have been picked
/// only because another GPU's runtime failed. A discrete GPU depends only on its vendor's libraries and the kernel.
fn affects(failure: &BackendReport, chosen: &DeviceReport) -> bool {
    let is_needed = |backend: Backend| backend.vendor().map_or(!backend.computes(), |vendor| vendor == chosen.vendor());
    is_integrated(chosen) || Backend::named(&failure.name).is_some_and(is_needed)
}
