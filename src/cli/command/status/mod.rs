//! `gpuq status`: a one-screen summary of each GPU's load, processes and health.

mod remarks;
mod tables;

use super::answer::Answer;
use crate::cli::args::Format;
use crate::cli::render::{Output, hosts, printable, rows};
use crate::keys::{self, kernel, nvml};
use crate::model::grouped;
use crate::{DeviceReport, KeyInfo, Snapshot};

pub const KEYS: &[&KeyInfo] = &[
    keys::NAME.info(),
    keys::ARCH.info(),
    keys::VENDOR.info(),
    keys::TYPE.info(),
    keys::UUID.info(),
    keys::PCI_ADDRESS.info(),
    keys::DRIVER_NAME.info(),
    keys::DRIVER_VERSION.info(),
    keys::MEMORY_TOTAL.info(),
    keys::MEMORY_USED.info(),
    keys::MEMORY_FREE.info(),
    keys::UTILIZATION.info(),
    keys::TEMPERATURE.info(),
    keys::POWER_DRAW.info(),
    keys::POWER_LIMIT.info(),
    keys::COMPUTE_CLOCK_NOW.info(),
    keys::THROTTLED_BY.info(),
    keys::PROCESS_COUNT.info(),
    keys::PROCESSES.info(),
    keys::RESERVED.info(),
    keys::RESERVATIONS.info(),
    keys::HEALTH.info(),
    keys::HEALTH_REASON.info(),
    keys::HEALTH_CHECKED.info(),
    keys::ECC_CORRECTED.info(),
    keys::ECC_UNCORRECTED.info(),
    kernel::SAMPLED_BUSY.info(),
    nvml::CUDA_DRIVER_VERSION.info(),
    nvml::COMPUTE_MODE.info(),
];

pub fn answer(snapshots: &[Snapshot], output: Output) -> Answer {
    let stdout = match output.format {
        Format::Json => snapshots.iter().map(|snapshot| output.json(snapshot)).collect(),
        _ => screen(snapshots, output),
    };
    Answer::new(stdout, rows::all(snapshots).next().is_some())
}

fn screen(snapshots: &[Snapshot], output: Output) -> String {
    let sections = [
        output.saved_line(snapshots) + &drivers(snapshots) + &tables::gpus(snapshots, output),
        tables::processes(snapshots, output),
        snapshots
            .iter()
            .map(|snapshot| remarks::lines(snapshot, &hosts::prefix(snapshots, snapshot), output))
            .collect(),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<String>>().join("\n")
}

/// Returns a line for each distinct set of driver versions. With several hosts, the line says how many have that set.
fn drivers(snapshots: &[Snapshot]) -> String {
    let host_drivers = |snapshot: &Snapshot| {
        let each = tally(snapshot.gpus.iter().filter_map(driver));
        each.into_iter().map(|(driver, _)| driver).reduce(|all, next| format!("{all}; {next}"))
    };
    let line = |(drivers, hosts): (String, usize)| match hosts {
        _ if snapshots.len() == 1 => format!("{}\n", printable(&drivers)),
        1 => format!("{} (1 host)\n", printable(&drivers)),
        _ => format!("{} ({hosts} hosts)\n", printable(&drivers)),
    };
    tally(snapshots.iter().filter_map(host_drivers)).into_iter().map(line).collect()
}

fn driver(gpu: &DeviceReport) -> Option<String> {
    let version = gpu.get(keys::DRIVER_VERSION).ok()?;
    let name = gpu.get(keys::DRIVER_NAME).unwrap_or_else(|_| gpu.vendor().name().into());
    let cuda = gpu.get(nvml::CUDA_DRIVER_VERSION).map_or(String::new(), |version| format!(", CUDA {version}"));
    Some(format!("{name} {version}{cuda}"))
}

/// Returns each distinct text with its number of occurrences, in order of first appearance.
fn tally(texts: impl Iterator<Item = String>) -> Vec<(String, usize)> {
    grouped(texts.map(|text| (text, ()))).into_iter().map(|(text, all)| (text, all.len())).collect()
}
