//! Notes: the messages that gpuq prints on stderr in addition to its output.

use std::io::{self, IsTerminal, Write};

use crate::cli::blocking::BlockingStream;
use crate::cli::redaction;
use crate::cli::render::{Output, hosts, printable, width_of, wrap};
use crate::{Backend, BackendReport, DeviceReport, Selection, Snapshot, Status, Vendor, keys};

const NO_MATCH: &str = "no GPU matches";

/// One message, with optional detail lines that are printed indented below it.
#[derive(Clone, PartialEq)]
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

    /// Returns whether this note reports that the host has GPUs but the selection excludes all of them.
    pub fn is_no_match(&self) -> bool {
        self.line == NO_MATCH
    }

    pub fn into_details(self) -> Vec<Note> {
        self.details.into_iter().map(Note::from).collect()
    }

    /// Applies `--redact` to the note. This is needed if the note was built before its snapshot was redacted.
    pub fn redacted(self) -> Note {
        let details = self.details.iter().map(|line| redaction::text(line)).collect();
        Note { line: redaction::text(&self.line), details }
    }

    pub fn print(&self) {
        print(&self.line);
        for detail in &self.details {
            write_line("  ", detail);
        }
    }
}

/// Merges the notes of all snapshots into one list. With several snapshots, each line starts with its host's name. On a
/// terminal, hosts with the same note share one line.
pub fn merge_by_host(snapshots: &[Snapshot], notes: Vec<Vec<Note>>, output: Output) -> Vec<Note> {
    if snapshots.len() == 1 {
        return notes.into_iter().flatten().collect();
    }
    let messages = snapshots.iter().zip(notes).flat_map(|(snapshot, notes)| {
        notes.into_iter().flat_map(Note::lines).map(|line| (snapshot.title.as_str(), line))
    });
    let folds = output.folds(snapshots) && io::stderr().is_terminal();
    let lines =
        if folds { hosts::alike(messages) } else { messages.map(|(host, line)| format!("{host}: {line}")).collect() };
    lines.into_iter().map(Note::from).collect()
}

pub fn print(line: &str) {
    write_line("gpuq: ", line);
}

fn write_line(start: &str, line: &str) {
    let text = wrap::fit(format!("{start}{}\n", printable(line)), width_of(io::stderr()));
    let _ = BlockingStream(io::stderr()).write_all(text.as_bytes());
}

/// Returns a name such as `GPU 1 (0000:2a:00.0)`, for the start of a message about that GPU.
pub fn subject(gpu: &DeviceReport) -> String {
    format!("GPU {}{}", gpu.label(), gpu.address().map_or(String::new(), |address| format!(" ({address})")))
}

/// Returns a note that explains why no device was selected. Call this before the selection is applied to the snapshot.
pub fn why_no_devices(snapshot: &Snapshot, selection: &Selection) -> Note {
    let named = &selection.backends;
    let is_named = |vendor| named.is_empty() || named.iter().any(|backend| backend.covers(vendor));
    let gpus: Vec<_> = snapshot.cards().filter(|gpu| gpu.is_gpu() && is_named(gpu.vendor())).collect();
    let is_narrowed = !selection.devices.is_empty() || !selection.conditions.is_empty();
    let failures = || snapshot.failures().map(BackendReport::summary).collect();
    let (line, mut details): (_, Vec<String>) = if gpus.is_empty() {
        let tried = snapshot.backends.iter().filter(|report| report.status != Status::Skipped);
        ("no GPU found", tried.map(BackendReport::summary).collect())
    } else if is_narrowed {
        return Note { line: NO_MATCH.into(), details: failures() };
    } else {
        ("no GPU can be opened", failures())
    };
    for gpu in &gpus {
        if let Ok(reason) = gpu.get(keys::REASON) {
            details.push(format!("GPU {}, {}: {reason}", gpu.label(), gpu.title()));
        }
    }
    let names_runtime_of = |vendor| named.iter().any(|one: &Backend| one.computes() && one.vendor() == Some(vendor));
    let has = |vendor| snapshot.cards().any(|gpu| gpu.vendor() == vendor);
    if has(Vendor::Nvidia) && !has(Vendor::Amd) && names_runtime_of(Vendor::Amd) && !names_runtime_of(Vendor::Nvidia) {
        details.push("on an NVIDIA GPU, HIP is a header-only wrapper for CUDA; use --backend cuda".into());
    } else if !gpus.is_empty() {
        details.push("run `gpuq doctor` for a remedy".into());
    }
    Note { line: line.into(), details }
}

/// Returns a warning for each link-time stub library, such as CUDA's `stubs/libcuda.so`, that gpuq skipped before it
/// found the real library. Other programs do not skip the stub, and will load it instead of the real library.
pub fn stubs(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    let working = snapshot.backends.iter().filter(|report| report.status == Status::Ok);
    let stubs = working.flat_map(|report| &report.rejected).filter(|rejected| rejected.stub);
    stubs.map(|stub| format!("other programs will load the link-time stub {}; see `gpuq doctor`", stub.library))
}

/// Returns a message for each backend status that only a newer gpuq defines. This version cannot determine whether such
/// a status is a failure, so it shows the status to the user.
pub fn newer_statuses(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    let reports = snapshot.backends.iter().filter(|report| matches!(report.status, Status::Other(_)));
    reports.map(|report| format!("{}; upgrade gpuq to interpret this status", report.summary()))
}
