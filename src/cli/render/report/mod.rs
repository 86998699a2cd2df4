//! The full report. Piped, it has a line for each fact of each card, which makes sense alone after `grep`. On a terminal,
//! the cards of one model share their lines.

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

/// The keys that a terminal shows for an NPU or an unused integrated GPU.
const BRIEF_KEYS: [&KeyInfo; 4] =
    [keys::ARCH_NAME.info(), keys::MEMORY_TOTAL.info(), keys::USABLE.info(), keys::REASON.info()];

/// One host's devices, as the options chose them.
pub struct Subject<'a> {
    pub snapshot: &'a Snapshot,
    /// The NPUs that the options do not select. A terminal mentions them anyway.
    pub npus: &'a [DeviceReport],
    /// Whether the user named the devices, and so wants all of their facts.
    pub is_named: bool,
    /// What each line starts with, before the index: the host, among several.
    pub prefix: &'a str,
}

pub fn report(Subject { snapshot, npus, is_named, prefix }: Subject, output: Output) -> String {
    let mut page = Page::new(prefix, output);
    let has_gpu = snapshot.cards().any(DeviceReport::is_gpu);
    let is_minor = |card: &&DeviceReport| {
        output.is_terminal
            && !is_named
            && has_gpu
            && (card.get(keys::TYPE) == Ok(crate::DeviceType::Npu)
                || Standing::of(snapshot, card) == Standing::Secondary)
    };
    let (minor, major): (Vec<_>, Vec<_>) = snapshot.gpus.iter().partition(is_minor);
    let model = |card: &DeviceReport| {
        let apart = (!output.is_terminal).then(|| card.label());
        (apart, card.title(), card.get(keys::DEVICE_ID).ok(), card.subdevices().len())
    };
    for (_, cards) in grouped(major.iter().map(|&card| (model(card), card))) {
        block(&mut page, snapshot, &cards.iter().map(|&card| (card, None)).collect::<Vec<_>>(), output);
        let parts = cards.iter().flat_map(|&card| card.subdevices().iter().map(move |part| (part, Some(card))));
        for (_, alike) in grouped(parts.map(|(part, card)| (model(part), (part, card)))) {
            block(&mut page, snapshot, &alike, output);
        }
    }
    let minor: Vec<_> = minor.into_iter().chain(npus.iter().filter(|_| output.is_terminal)).collect();
    minor.iter().for_each(|card| brief_block(&mut page, snapshot, card, output));
    if !snapshot.gpus.is_empty() {
        machine(&mut page, snapshot, output);
    }
    if !output.is_terminal {
        return page.finish(output) + &closing::for_pipe(snapshot, prefix);
    }
    let (unused, inaccessible): (Vec<_>, Vec<_>) = snapshot.unreachable.iter().partition(is_minor);
    page.finish(output) + &closing::table(snapshot, &[major, inaccessible, minor, unused].concat(), output)
}

fn brief_block(page: &mut Page, snapshot: &Snapshot, card: &DeviceReport, output: Output) {
    let (index, kind) = (card.label(), if card.is_gpu() { "GPU" } else { "NPU" });
    page.heading(&format!("{kind} {}{index}: {} (`gpuq -d {index}` shows the rest)", page.prefix, card.title()));
    for (place, line) in lines::of_device(snapshot, card, None, output) {
        if matches!(place, LinePosition::Summary(key, 0) if BRIEF_KEYS.contains(&key) && card.fact(key).is_some_and(|fact| fact.is_ok()))
        {
            page.fact(std::slice::from_ref(&index), line);
        }
    }
    page.gap();
}

/// Devices of one model, each with its card if it is a subdevice under one.
fn block(page: &mut Page, snapshot: &Snapshot, devices: &[(&DeviceReport, Option<&DeviceReport>)], output: Output) {
    let labels: Vec<String> = devices.iter().map(|(device, _)| device.label()).collect();
    let (first, card) = devices[0];
    let remark = match (card, first.subdevices().len()) {
        (Some(card), _) if devices.len() == 1 => {
            format!(" (beyond the summary, what differs from GPU {})", card.label())
        }
        (Some(_), _) => " (beyond the summary, what differs from the card)".into(),
        (None, 0) => String::new(),
        (None, count) => format!(" ({count} subdevice{})", if count == 1 { "" } else { "s" }),
    };
    let all = runs(snapshot, &labels, &(0..labels.len()).collect::<Vec<_>>());
    page.heading(&format!("GPU {}{}: {}{remark}", page.prefix, all.join(","), first.title()));

    let mut by_place: BTreeMap<LinePosition, Vec<(Line, usize)>> = BTreeMap::new();
    for (position, &(device, card)) in devices.iter().enumerate() {
        for (place, line) in lines::of_device(snapshot, device, card, output) {
            by_place.entry(place).or_default().push((line, position));
        }
    }
    let mut section = String::new();
    for (line, positions) in by_place.into_values().flat_map(|lines| grouped(lines.into_iter())) {
        if line.section != section {
            section.clone_from(&line.section);
            page.section(&section);
        }
        page.fact(&runs(snapshot, &labels, &positions), line);
    }
    page.gap();
}

/// The labels at these positions, as `0-3` and `6`. Subdevices make a run where none can lie between them.
fn runs(snapshot: &Snapshot, labels: &[String], positions: &[usize]) -> Vec<String> {
    let ends_its_card = |label: &str| {
        snapshot.gpus.iter().any(|card| card.subdevices().last().is_some_and(|part| part.label() == label))
    };
    let follows = |a: &str, b: &str| {
        let [first, next] = [a, b].map(|label| label.split('.').flat_map(str::parse).collect::<Vec<u64>>());
        match first[..] {
            [card] => next == [card + 1],
            [card, part] => next == [card, part + 1] || (next == [card + 1, 0] && ends_its_card(a)),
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
