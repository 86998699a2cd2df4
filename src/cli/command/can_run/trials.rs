//! `can-run --run`: starts each framework on each GPU that counts, one at a time, and records the results.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::code::Problem;
use crate::environment::trial;
use crate::{DeviceReport, GpuCode, Selection, Snapshot, vendor_spec};

pub fn run(snapshot: &Snapshot, selection: &Selection, code: &mut GpuCode, timeout: Duration) -> Result<()> {
    let mut gpus = selection.judged(snapshot);
    gpus.retain(|gpu| gpu.is_gpu() && gpu.is_reachable() && !gpu.is_hidden());
    let mut has_framework = false;
    for package in code.packages.iter_mut().filter(|package| package.is_framework() && !package.is_skipped) {
        let python = package.environment.and_then(|position| code.environments[position].python.as_ref());
        let Some((python, known)) = python.zip(package.known()) else { continue };
        has_framework = true;
        for gpu in &gpus {
            let problem = match variables_for(snapshot, gpu) {
                Some(variables) => {
                    let variables: Vec<_> = variables.iter().map(|(name, value)| (*name, value.as_str())).collect();
                    trial::run(python, known, &variables, timeout)
                }
                None => {
                    let reason = "was not run, because no visibility variable selects this GPU alone".into();
                    Some(Problem { reason, remedy: None, is_certain: false })
                }
            };
            package.trials.push((gpu.label(), problem));
        }
    }
    ensure!(
        has_framework,
        "--run needs a Python environment with its interpreter and PyTorch, JAX, TensorFlow or llama-cpp-python"
    );
    Ok(())
}

/// Returns the visibility variables that make a program use this GPU. A vendor's only visible GPU needs none.
fn variables_for(snapshot: &Snapshot, gpu: &DeviceReport) -> Option<Vec<(&'static str, String)>> {
    let is_other = |other: &DeviceReport| other.index() != gpu.index() && other.is_reachable() && !other.is_hidden();
    if gpu.subindex().is_none() && !snapshot.gpus_of(gpu.vendor()).any(is_other) {
        return Some(Vec::new());
    }
    let assignments = (vendor_spec::of(gpu.vendor())?.visibility.assignments_for)(snapshot, &[gpu])?;
    Some(assignments.into_iter().map(|(variable, value)| (variable.0, value)).collect())
}
