//! What the tables cannot show. GPUs of which the same is to be said share a line.

use anstyle::Style;

use crate::cli::render::{Output, human, printable};
use crate::model::grouped;
use crate::{DeviceReport, MissingKind, Snapshot, Status, Vendor, keys};

/// A driver keeps a little for itself, which is not worth a word.
const MIN_UNACCOUNTED: u64 = 100 << 20;
const CUDA_MASK: &str = "CUDA_VISIBLE_DEVICES";

pub fn lines(snapshot: &Snapshot, names_host: bool, output: Output) -> String {
    let of_each =
        snapshot.cards().flat_map(|gpu| of_gpu(snapshot, gpu).into_iter().map(|remark| (remark, gpu.label())));
    let mut lines: Vec<(String, Style)> = grouped(of_each)
        .into_iter()
        .map(|((text, style), labels)| (format!("GPU {}: {text}", human::ranges(&labels)), style))
        .collect();
    lines.extend(unread_mask(snapshot).into_iter().chain(unaccounted(snapshot)).map(|line| (line, Style::new())));
    let host = if names_host { format!("{}: ", snapshot.title) } else { String::new() };
    lines.iter().map(|(line, style)| output.paint(*style, &printable(&format!("{host}{line}"))) + "\n").collect()
}

fn of_gpu(snapshot: &Snapshot, gpu: &DeviceReport) -> Vec<(String, Style)> {
    let (health, ailments) = (gpu.get(keys::HEALTH), gpu.get(keys::HEALTH_REASON).ok());
    let is_told_as_ailment = |reason: &String| ailments.as_ref().is_some_and(|ailments| ailments.contains(reason));
    let obstacle = match gpu.get(keys::REASON).ok().filter(|reason| !is_told_as_ailment(reason)) {
        Some(reason) if !gpu.is_reachable() => Some(format!("inaccessible: {reason}")),
        Some(reason) if gpu.get(keys::HIDDEN_BY).is_err() => Some(format!("not usable: {reason}")),
        _ => gpu.get(keys::HIDDEN_BY).ok().map(|mask| format!("hidden by {}", snapshot.host.assignment(&mask))),
    };
    let mut remarks: Vec<_> =
        obstacle.into_iter().chain(gaps(snapshot, gpu)).map(|text| (text, Style::new())).collect();
    remarks.extend(ailments.map(|ailments| match &health {
        Ok(health) => (format!("{}: {ailments}", health.name()), human::health_style(health)),
        Err(_) => (ailments, Style::new()),
    }));
    remarks
}

/// Why a GPU within reach has dashes where its health or its processes would be.
fn gaps(snapshot: &Snapshot, gpu: &DeviceReport) -> Vec<String> {
    let health = gpu.get(keys::HEALTH);
    let is_kin_asleep = || snapshot.gpus.iter().any(|other| other.vendor() == gpu.vendor() && other.is_asleep());
    if !gpu.is_reachable() {
        return Vec::new();
    }
    if gpu.is_asleep() && health.is_err() {
        return vec!["asleep, and was not woken".into()];
    }
    if health.as_ref().is_err_and(|reason| reason.kind() == MissingKind::NotAsked) && is_kin_asleep() {
        return vec!["its vendor's library was not asked, since that would wake the card that is asleep".into()];
    }
    let processes = gpu.get(keys::PROCESSES).err().filter(|reason| reason.kind() != MissingKind::NotReported);
    match (health.err(), processes) {
        (Some(health), Some(processes)) if health == processes => {
            vec![format!("health and processes are unknown: {health}")]
        }
        (health, processes) => {
            let health = health.map(|reason| format!("health is unknown: {reason}"));
            health.into_iter().chain(processes.map(|reason| format!("processes are unknown: {reason}"))).collect()
        }
    }
}

/// Of unlike cards, only CUDA knows which one an index means.
fn unread_mask(snapshot: &Snapshot) -> Option<String> {
    let indices =
        snapshot.host.variables.get(CUDA_MASK).filter(|mask| mask.starts_with(|c: char| c.is_ascii_digit()))?;
    let was_asked = snapshot.backends.iter().any(|report| report.name == "cuda" && report.status != Status::Skipped);
    let cards = snapshot.gpus.iter().filter(|gpu| gpu.vendor() == Vendor::Nvidia);
    let hides_some = cards.clone().count() > indices.split(',').count();
    (!was_asked && hides_some && cards.clone().all(|card| card.get(keys::HIDDEN_BY).is_err())).then(|| {
        format!("{} hides some NVIDIA GPUs; gpuq -q hidden_by asks CUDA which", snapshot.host.assignment(CUDA_MASK))
    })
}

/// All GPUs share one line, so that eight of them still fit the screen.
fn unaccounted(snapshot: &Snapshot) -> Option<String> {
    let amount = |gpu: &DeviceReport| {
        let processes = gpu.get(keys::PROCESSES).unwrap_or_default();
        // Where a process's own figure is unknown, the rest may well be that process's.
        let listed = processes.iter().try_fold(0u64, |sum, process| Some(sum.saturating_add(process.memory?)))?;
        let rest = gpu.get(keys::MEMORY_USED).ok()?.saturating_sub(listed);
        // An NVIDIA SoC's used memory is the whole system's.
        let is_the_systems = gpu.vendor() == Vendor::Nvidia && gpu.get(keys::nvml::MEMORY_USED).is_err();
        (rest >= MIN_UNACCOUNTED && !is_the_systems).then(|| (human::gibibytes(rest), gpu.label()))
    };
    let item = |(amount, labels): (String, Vec<String>)| {
        format!("{amount} GiB on {}GPU {}", if labels.len() > 1 { "each of " } else { "" }, human::ranges(&labels))
    };
    let items: Vec<_> = grouped(snapshot.gpus.iter().filter_map(amount)).into_iter().map(item).collect();
    (!items.is_empty()).then(|| format!("Held by no listed process: {}", items.join("; ")))
}
