//! What gpuq says on stderr, beside its answer.

use std::io::{self, IsTerminal, Write};

use crate::cli::blocking::BlockingStream;
use crate::cli::redaction;
use crate::cli::render::{Output, hosts, printable, width_of, wrap};
use crate::{Backend, BackendReport, DeviceReport, Selection, Snapshot, Status, Vendor, keys};

const NO_MATCH: &str = "no GPU matches";

/// One line, and any that belong under it.
#[derive(Clone)]
pub struct Note {
    line: String,
    details: Vec<String>,
}

impl From<String> for Note {
    fn from(line: String) -> Note {
        Note { line, details: Vec::new() }
    }
}

impl Note {
    fn lines(self) -> impl Iterator<Item = String> {
        [self.line].into_iter().chain(self.details.into_iter().map(|detail| format!("  {detail}")))
    }

    /// Whether it says that the host has GPUs, and the selection excludes them all.
    pub fn is_no_match(&self) -> bool {
        self.line == NO_MATCH
    }

    pub fn into_details(self) -> Vec<Note> {
        self.details.into_iter().map(Note::from).collect()
    }

    /// For a note that was made from a snapshot before that was redacted.
    pub fn redacted(self) -> Note {
        Note {
            line: redaction::text(&self.line),
            details: self.details.iter().map(|line| redaction::text(line)).collect(),
        }
    }

    pub fn print(&self) {
        print(&self.line);
        for detail in &self.details {
            write_line("  ", detail);
        }
    }
}

/// Each snapshot's notes. Among several, every line starts with its host, or with all the hosts that have it.
pub fn of_hosts(snapshots: &[Snapshot], notes: Vec<Vec<Note>>, output: Output) -> Vec<Note> {
    if snapshots.len() == 1 {
        return notes.into_iter().flatten().collect();
    }
    let said = snapshots.iter().zip(notes).flat_map(|(snapshot, notes)| {
        notes.into_iter().flat_map(Note::lines).map(|line| (snapshot.title.as_str(), line))
    });
    let folds = output.folds(snapshots) && io::stderr().is_terminal();
    let lines = if folds { hosts::alike(said) } else { said.map(|(host, line)| format!("{host}: {line}")).collect() };
    lines.into_iter().map(Note::from).collect()
}

pub fn print(line: &str) {
    write_line("gpuq: ", line);
}

fn write_line(start: &str, line: &str) {
    let text = wrap::fit(format!("{start}{}\n", printable(line)), width_of(io::stderr()));
    let _ = BlockingStream(io::stderr()).write_all(text.as_bytes());
}

/// `GPU 1 (0000:2a:00.0)`, to start a line about that GPU.
pub fn subject(gpu: &DeviceReport) -> String {
    format!("GPU {}{}", gpu.label(), gpu.address().map_or(String::new(), |address| format!(" ({address})")))
}

/// What was tried, for when the selection leaves no row. It needs the snapshot as it was before the selection.
pub fn why_no_rows(snapshot: &Snapshot, selection: &Selection) -> Note {
    let named = &selection.backends;
    let is_named = |vendor| named.is_empty() || named.iter().any(|backend| backend.covers(vendor));
    let cards: Vec<_> = snapshot.cards().filter(|card| card.is_gpu() && is_named(card.vendor())).collect();
    let is_narrowed = !selection.devices.is_empty() || !selection.conditions.is_empty();
    let failures = || snapshot.failures().map(BackendReport::summary).collect();
    let (line, mut details): (_, Vec<String>) = if cards.is_empty() {
        let tried = snapshot.backends.iter().filter(|report| report.status != Status::Skipped);
        ("no GPU found", tried.map(BackendReport::summary).collect())
    } else if is_narrowed {
        return Note { line: NO_MATCH.into(), details: failures() };
    } else {
        ("no GPU can be opened", failures())
    };
    for card in &cards {
        if let Ok(reason) = card.get(keys::REASON) {
            details.push(format!("GPU {}, {}: {reason}", card.label(), card.title()));
        }
    }
    let names_runtime_of = |vendor| named.iter().any(|one: &Backend| one.computes() && one.vendor() == Some(vendor));
    let has = |vendor| snapshot.cards().any(|card| card.vendor() == vendor);
    if has(Vendor::Nvidia) && !has(Vendor::Amd) && names_runtime_of(Vendor::Amd) && !names_runtime_of(Vendor::Nvidia) {
        details.push("this machine has an NVIDIA GPU, where HIP is a header over CUDA: use --backend cuda".into());
    } else if !cards.is_empty() {
        details.push("`gpuq doctor` gives the remedy".into());
    }
    Note { line: line.into(), details }
}

/// The stubs behind which gpuq found a real library. The job that asked will not find it.
pub fn stubs(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    let working = snapshot.backends.iter().filter(|report| report.status == Status::Ok);
    let stubs = working.flat_map(|report| &report.rejected).filter(|rejected| rejected.stub);
    stubs.map(|stub| format!("other programs will load the link-time stub {}; see `gpuq doctor`", stub.library))
}

/// gpuq cannot tell whether such a status is a failure, so the reader must.
pub fn newer_statuses(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    let reports = snapshot.backends.iter().filter(|report| matches!(report.status, Status::Other(_)));
    reports.map(|report| format!("{}; only a newer gpuq knows that status", report.summary()))
}
