//! The full report, which `gpuq` prints by default. In a pipe, each fact of each GPU has a self-contained line, for
//! `grep`. On a terminal, GPUs of the same model share their lines.

mod closing;
mod lines;
mod page;

use std::collections::BTreeMap;

pub use closing::problem_lines;
use lines::{Line, LinePosition};
use page::Page;

use super::human;
use super::output::Output;
use crate::model::grouped;
use crate::{DeviceReport, KeyInfo, Snapshot, Standing, Status, keys};

/// The only keys that the report on a terminal shows for a minor device, such as an NPU or an integrated GPU in a
/// machine that also has a discrete GPU.
const BRIEF_KEYS: [&KeyInfo; 4] =
    [keys::ARCH_NAME.info(), keys::MEMORY_TOTAL.info(), keys::USABLE.info(), keys::REASON.info()];

/// The input for one host's report.
pub struct Subject<'a> {
    pub snapshot: &'a Snapshot,
    /// The NPUs that the options do not select. On a terminal, the report still shows a few lines for each of them.
    pub npus: &'a [DeviceReport],
    /// Whether the user selected devices with `--device`, in which case all of them are shown in full.
    pub is_named: bool,
    /// The text before each device index: `HOST:` if there are several hosts, and otherwise empty.
    pub prefix: &'a str,
}

pub fn report(Subject { snapshot, npus, is_named, prefix }: Subject, output: Output) -> String {
    let mut page = Page::new(prefix, output);
    let has_gpu = snapshot.cards().any(DeviceReport::is_gpu);
    let is_minor = |gpu: &&DeviceReport| {
        output.is_terminal
            && !is_named
            && has_gpu
            && (gpu.get(keys::TYPE) == Ok(crate::DeviceType::Npu) || Standing::of(snapshot, gpu) == Standing::Secondary)
    };
    let (minor, major): (Vec<_>, Vec<_>) = snapshot.gpus.iter().partition(is_minor);
    let model = |gpu: &DeviceReport| {
        let apart = (!output.is_terminal).then(|| gpu.label());
        (apart, gpu.title(), gpu.get(keys::DEVICE_ID).ok(), gpu.subdevices().len())
    };
    for (_, gpus) in grouped(major.iter().map(|&gpu| (model(gpu), gpu))) {
        block(&mut page, snapshot, &gpus.iter().map(|&gpu| (gpu, None)).collect::<Vec<_>>(), output);
        let subdevices =
            gpus.iter().flat_map(|&gpu| gpu.subdevices().iter().map(move |subdevice| (subdevice, Some(gpu))));
        for (_, group) in grouped(subdevices.map(|(subdevice, gpu)| (model(subdevice), (subdevice, gpu)))) {
            block(&mut page, snapshot, &group, output);
        }
    }
    let minor: Vec<_> = minor.into_iter().chain(npus.iter().filter(|_| output.is_terminal)).collect();
    minor.iter().for_each(|gpu| brief_block(&mut page, snapshot, gpu, output));
    if !snapshot.gpus.is_empty() {
        machine(&mut page, snapshot, output);
    }
    if !output.is_terminal {
        return page.finish(output) + &closing::for_pipe(snapshot, prefix);
    }
    let (unused, inaccessible): (Vec<_>, Vec<_>) = snapshot.unreachable.iter().partition(is_minor);
    page.finish(output) + &closing::table(snapshot, &[major, inaccessible, minor, unused].concat(), output)
}

fn brief_block(page: &mut Page, snapshot: &Snapshot, gpu: &DeviceReport, output: Output) {
    let (index, kind) = (gpu.label(), if gpu.is_gpu() { "GPU" } else { "NPU" });
    page.heading(&format!("{kind} {}{index}: {} (`gpuq -d {index}` shows the rest)", page.prefix, gpu.title()));
    for (position, line) in lines::device_lines(snapshot, gpu, None, output) {
        let is_known = |key| gpu.fact(key).is_some_and(|fact| fact.is_ok());
        if matches!(position, LinePosition::Summary(key, 0) if BRIEF_KEYS.contains(&key) && is_known(key)) {
            page.fact(std::slice::from_ref(&index), line);
        }
    }
    page.gap();
}

/// Adds one block for devices of the same model. Each subdevice is paired with its parent GPU.
fn block(page: &mut Page, snapshot: &Snapshot, devices: &[(&DeviceReport, Option<&DeviceReport>)], output: Output) {
    let labels: Vec<String> = devices.iter().map(|(device, _)| device.label()).collect();
    let (first, parent) = devices[0];
    let remark = match (parent, first.subdevices().len()) {
        (Some(parent), _) if devices.len() == 1 => {
            format!(" (summary, and differences from GPU {})", parent.label())
        }
        (Some(_), _) => " (summary, and differences from the parent GPU)".into(),
        (None, 0) => String::new(),
        (None, count) => format!(" ({count} subdevice{})", if count == 1 { "" } else { "s" }),
    };
    let all = runs(snapshot, &labels, &(0..labels.len()).collect::<Vec<_>>());
    page.heading(&format!("GPU {}{}: {}{remark}", page.prefix, all.join(","), first.title()));

    let mut by_position: BTreeMap<LinePosition, Vec<(Line, usize)>> = BTreeMap::new();
    for (index, &(device, parent)) in devices.iter().enumerate() {
        for (position, line) in lines::device_lines(snapshot, device, parent, output) {
            by_position.entry(position).or_default().push((line, index));
        }
    }
    let mut section = String::new();
    for (line, positions) in by_position.into_values().flat_map(|lines| grouped(lines.into_iter())) {
        if line.section != section {
            section.clone_from(&line.section);
            page.section(&section);
        }
        page.fact(&runs(snapshot, &labels, &positions), line);
    }
    page.gap();
}

/// Returns the device indices at these positions of `labels` as ranges, such as `0-3` and `6`. A range of subdevices
/// can span GPUs, as in `0.0-1.3`, but only if it skips no subdevice in between.
fn runs(snapshot: &Snapshot, labels: &[String], positions: &[usize]) -> Vec<String> {
    let is_last_subdevice = |label: &str| {
        snapshot.gpus.iter().any(|gpu| gpu.subdevices().last().is_some_and(|subdevice| subdevice.label() == label))
    };
    let follows = |a: &str, b: &str| {
        let [first, next] = [a, b].map(|label| label.split('.').flat_map(str::parse).collect::<Vec<u64>>());
        match first[..] {
            [gpu] => next == [gpu + 1],
            [gpu, subdevice] => next == [gpu, subdevice + 1] || (next == [gpu + 1, 0] && is_last_subdevice(a)),
            _ => false,
        }
    };
    human::runs(&Vec::from_iter(positions.iter().map(|&at| &labels[at])), 2, follows)
}

fn machine(page: &mut Page, snapshot: &Snapshot, output: Output) {
    let host = &snapshot.host;
    page.heading(&format!("Host: {}", host.name.as_deref().unwrap_or("unknown")));
    let mut line = |label: &str, value: String| page.fact(&[String::new()], Line::new("", label, value, ""));
    output.saved_time(std::slice::from_ref(snapshot)).into_iter().for_each(|time| line("Saved", time));
    host.distribution.iter().for_each(|name| line("System", name.clone()));
    host.kernel.iter().for_each(|release| line("Kernel release", release.clone()));
    host.variables.keys().for_each(|name| line("Variable", host.assignment(name)));
    for report in snapshot.backends.iter().filter(|report| report.status != Status::Skipped) {
        let library = report.library.as_ref().map_or(String::new(), |library| format!(", {library}"));
        line(&format!("Backend {}", report.name), format!("{}{library}", report.status.name().replace('-', " ")));
    }
}
