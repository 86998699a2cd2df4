//! `gpuq pick`: the variables under which a program opens the least used GPUs and no others.

use std::ffi::OsString;

use anyhow::{Result, bail};
use serde_json::Value as Json;

use super::answer::{Answer, Context};
use crate::cli::args::Format;
use crate::cli::launch;
use crate::{Backend, BackendReport, DeviceReport, Pick, PickError, keys};

pub fn answer(context: Context, number: usize, command: &[OsString]) -> Result<Answer> {
    let Context { snapshots, selection, output, .. } = context;
    let ([snapshot], [chosen]) = (snapshots, context.chosen) else {
        bail!("pick chooses among one machine's GPUs, and was given {} snapshots", snapshots.len())
    };
    let (pick, error) = match Pick::among(snapshot, selection, number) {
        _ if !chosen.absent.is_empty() || chosen.is_too_narrow => (None, None),
        Err(error @ PickError::SeveralVendors) => {
            let options: Vec<_> =
                Pick::runtimes(snapshot, selection).iter().map(|one| format!("-b {}", one.name())).collect();
            bail!("{error}; add {}", options.join(" or "))
        }
        // With no GPU at all, another note says why.
        Err(error) => (None, chosen.why_empty.is_none().then(|| error.to_string())),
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
    let mut answer = context.complete(Answer::new(stdout, pick.is_some()).with_notes(skipped.chain(error)));

    // A GPU whose value for a filter is unknown is not chosen, and that does not put the choice in doubt.
    let Some(first) = pick.as_ref().and_then(|pick| pick.gpus.first()) else {
        answer.gaps.is_incomplete = chosen.is_too_narrow || !chosen.failures.is_empty();
        return Ok(answer);
    };
    answer.gaps.is_incomplete = chosen.failures.iter().any(|report| affects(report, first));
    if answer.gaps.is_incomplete && is_integrated(first) && !command.is_empty() {
        return Ok(answer.with_notes(["the command was not run, because a better GPU may have been missed".into()]));
    }
    answer.program = command.split_first().map(|(name, arguments)| {
        let mut program = launch::command(name);
        program.args(arguments).envs(variables);
        program
    });
    Ok(answer)
}

fn is_integrated(gpu: &DeviceReport) -> bool {
    gpu.get(keys::INTEGRATED) == Ok(true)
}

/// An integrated GPU may have been chosen only because another's runtime failed. A discrete GPU depends only on its
/// vendor's libraries and the kernel.
fn affects(failure: &BackendReport, chosen: &DeviceReport) -> bool {
    let is_its_own =
        |backend: Backend| backend.vendor().map_or(!backend.computes(), |vendor| vendor == chosen.vendor());
    is_integrated(chosen) || Backend::named(&failure.name).is_some_and(is_its_own)
}
