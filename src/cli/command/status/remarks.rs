//! The remarks below the tables of `gpuq status`, such as why a GPU is unusable. GPUs with the same remark share a
//! line.

use anstyle::Style;

use crate::cli::render::{Output, human, printable};
use crate::model::grouped;
use crate::{DeviceReport, MissingKind, Snapshot, Status, Vendor, keys};

/// Used memory that belongs to no visible process is reported only if it reaches this size, because a driver always
/// uses a little memory itself.
const MIN_UNACCOUNTED: u64 = 100 << 20;
const CUDA_VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

pub fn lines(snapshot: &Snapshot, host: &str, output: Output) -> String {
    let remarks =
        snapshot.cards().flat_map(|gpu| gpu_remarks(snapshot, gpu).into_iter().map(|remark| (remark, gpu.label())));
    let mut lines: Vec<(String, Style)> = grouped(remarks)
        .into_iter()
        .map(|((text, style), mut labels)| {
            labels.dedup();
            (format!("GPU {}: {text}", human::ranges(&labels)), style)
        })
        .collect();
    lines.extend(
        unresolved_visibility(snapshot).into_iter().chain(unaccounted(snapshot)).map(|line| (line, Style::new())),
    );
    lines.iter().map(|(line, style)| output.paint(*style, &printable(&format!("{host}{line}"))) + "\n").collect()
}

fn gpu_remarks(snapshot: &Snapshot, gpu: &DeviceReport) -> Vec<(String, Style)> {
    let (health, problems) = (gpu.get(keys::HEALTH), gpu.get(keys::HEALTH_REASON).ok());
    let is_health_problem = |reason: &String| problems.as_ref().is_some_and(|problems| problems.contains(reason));
    let obstacle = match gpu.get(keys::REASON).ok().filter(|reason| !is_health_problem(reason)) {
        Some(reason) if !gpu.is_reachable() => Some(format!("inaccessible: {reason}")),
        Some(reason) if gpu.get(keys::HIDDEN_BY).is_err() => Some(format!("not usable: {reason}")),
        _ => gpu.get(keys::HIDDEN_BY).ok().map(|variable| format!("hidden by {}", snapshot.host.assignment(&variable))),
    };
    let reservations = match gpu.get(keys::RESERVATIONS) {
        Ok(all) => all.iter().map(human::reservation).collect(),
        Err(reason) if reason.kind() == MissingKind::Other => vec![format!("reservations are unknown: {reason}")],
        Err(_) => Vec::new(),
    };
    let mut remarks: Vec<_> = obstacle
        .into_iter()
        .chain(reservations)
        .chain(unknown_reasons(snapshot, gpu))
        .map(|text| (text, Style::new()))
        .collect();
    remarks.extend(problems.map(|problems| match &health {
        Ok(health) => (format!("{}: {problems}", health.name()), human::health_style(health)),
        Err(_) => (problems, Style::new()),
    }));
    remarks
}

/// Returns the reasons why an accessible GPU's health or process list is unknown.
fn unknown_reasons(snapshot: &Snapshot, gpu: &DeviceReport) -> Vec<String> {
    let health = gpu.get(keys::HEALTH);
    let vendor_has_sleeping_gpu =
        || snapshot.gpus.iter().any(|other| other.vendor() == gpu.vendor() && other.is_asleep());
    if !gpu.is_reachable() {
        return Vec::new();
    }
    if gpu.is_asleep() && health.is_err() {
        return vec!["asleep, and was not woken".into()];
    }
    if health.as_ref().is_err_and(|reason| reason.kind() == MissingKind::NotAsked) && vendor_has_sleeping_gpu() {
        return vec!["the vendor's library was not queried, because that would wake a sleeping GPU".into()];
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

/// Returns a remark if `CUDA_VISIBLE_DEVICES` hides some GPUs and gpuq cannot determine which. If the machine has
/// different GPU models, only CUDA can report which GPU each index means, and `status` does not normally start CUDA.
fn unresolved_visibility(snapshot: &Snapshot) -> Option<String> {
    let indices = snapshot
        .host
        .variables
        .get(CUDA_VISIBLE_DEVICES)
        .filter(|variable| variable.starts_with(|c: char| c.is_ascii_digit()))?;
    let was_asked = snapshot.backends.iter().any(|report| report.name == "cuda" && report.status != Status::Skipped);
    let gpus = snapshot.gpus.iter().filter(|gpu| gpu.vendor() == Vendor::Nvidia);
    let hides_some = gpus.clone().count() > indices.split(',').count();
    (!was_asked && hides_some && gpus.clone().all(|gpu| gpu.get(keys::HIDDEN_BY).is_err())).then(|| {
        format!(
            "{} hides some NVIDIA GPUs; run gpuq -q hidden_by to see which",
            snapshot.host.assignment(CUDA_VISIBLE_DEVICES)
        )
    })
}

/// Returns a remark about used memory that belongs to no listed process. All GPUs share one line, so that the output
/// for eight GPUs still fits on the screen.
fn unaccounted(snapshot: &Snapshot) -> Option<String> {
    let amount = |gpu: &DeviceReport| {
        let processes = gpu.get(keys::PROCESSES).unwrap_or_default();
        // Skip the GPU if any process's memory use is unknown, because the remainder may belong to that process.
        let listed = processes.iter().try_fold(0u64, |sum, process| Some(sum.saturating_add(process.memory?)))?;
        let rest = gpu.get(keys::MEMORY_USED).ok()?.saturating_sub(listed);
        // On an NVIDIA SoC, the used memory is that of the whole system.
        let is_system_memory = gpu.vendor() == Vendor::Nvidia && gpu.get(keys::nvml::MEMORY_USED).is_err();
        (rest >= MIN_UNACCOUNTED && !is_system_memory).then(|| (human::gibibytes(rest), gpu.label()))
    };
    let item = |(amount, labels): (String, Vec<String>)| {
        format!("{amount} GiB on {}GPU {}", if labels.len() > 1 { "each of " } else { "" }, human::ranges(&labels))
    };
    let items: Vec<_> = grouped(snapshot.gpus.iter().filter_map(amount)).into_iter().map(item).collect();
    (!items.is_empty()).then(|| format!("Held by no listed process: {}", items.join("; ")))
}
