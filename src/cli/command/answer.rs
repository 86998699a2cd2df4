//! The input (`Context`) and the output (`Answer`) of a command.

use std::io::{ErrorKind, Write};
use std::process::Command;

use anyhow::{Context as _, Result};

use crate::cli::args::Format;
use crate::cli::blocking::BlockingStream;
use crate::cli::choice::{self, Chosen};
use crate::cli::exit::{Gaps, Reply};
use crate::cli::notes::{self, Note};
use crate::cli::render::{Output, printable};
use crate::{DeviceReport, Selection, Snapshot};

/// The input from which a command computes its answer.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub snapshots: &'a [Snapshot],
    pub selection: &'a Selection,
    /// The result of the selection for each snapshot, in the same order as `snapshots`.
    pub chosen: &'a [Chosen],
    pub output: Output,
}

impl Context<'_> {
    /// Returns the selected GPUs, including those that should be accessible but are not. The flag says whether the GPU
    /// can make the command fail. For example, it is `false` for an integrated GPU in a machine that also has a
    /// discrete GPU, unless the user selected the integrated GPU explicitly.
    pub fn gpus(self, snapshot: &Snapshot) -> Vec<(&DeviceReport, bool)> {
        let judged = self.selection.judged(snapshot);
        let mut gpus = self.selection.rows(snapshot);
        gpus.extend(judged.iter().filter(|gpu| !gpu.is_reachable() && !self.selection.all));
        gpus.retain(|gpu| gpu.is_gpu());
        gpus.into_iter().map(|gpu| (gpu, judged.iter().any(|other| std::ptr::eq(*other, gpu)))).collect()
    }
    /// Adds the selection's notes and input problems (`Gaps`) to an answer.
    pub fn complete(self, answer: Answer) -> Answer {
        let is_unmatched = |one: &&Chosen| one.why_empty.as_ref().is_some_and(Note::is_no_match);
        let (hosts, unmatched) = (self.chosen.len(), self.chosen.iter().filter(is_unmatched).count());
        // A filter on a fleet is expected to exclude most hosts, so one summary line replaces their "no GPU matches"
        // notes.
        let mut answer = self.complete_with(answer, |one| {
            one.notes()
                .into_iter()
                .flat_map(|note| if hosts > 1 && note.is_no_match() { note.into_details() } else { vec![note] })
                .collect()
        });
        if hosts > 1 && unmatched > 0 {
            answer.notes.push(format!("no GPU matches on {unmatched} of {hosts} hosts").into());
        }
        answer
    }

    /// Like `complete`, but the `notes` function chooses which notes to print for each host.
    pub fn complete_with(self, mut answer: Answer, notes: impl Fn(&Chosen) -> Vec<Note>) -> Answer {
        let per_host = self.chosen.iter().map(|one| notes(one).into_iter().map(Note::redacted).collect()).collect();
        answer.notes.splice(0..0, notes::merge_by_host(self.snapshots, per_host, self.output));
        Answer { gaps: choice::gaps(self.chosen), ..answer }
    }
}

pub struct Answer {
    pub stdout: String,
    /// The messages to print on stderr.
    pub notes: Vec<Note>,
    pub reply: Reply,
    pub gaps: Gaps,
    /// The program to run after the output and the notes are printed.
    pub program: Option<Command>,
    /// The IDs of the devices to reserve for the program.
    pub picked: Vec<String>,
}

impl Answer {
    /// Creates an answer whose reply is `Yes` if something was found, and `No` otherwise.
    pub fn new(stdout: String, is_found: bool) -> Answer {
        Answer::with_reply(stdout, Reply::found(is_found))
    }

    pub fn with_reply(stdout: String, reply: Reply) -> Answer {
        Answer { stdout, notes: Vec::new(), reply, gaps: Gaps::default(), program: None, picked: Vec::new() }
    }

    /// Prints the output and the notes. Returns `false` if nothing reads the output any more.
    pub fn print(&self, out: &mut dyn Write) -> Result<bool> {
        let mut out = BlockingStream(out);
        let is_read = match out.write_all(self.stdout.as_bytes()).and_then(|()| out.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => false,
            written => written.map(|()| true).context("cannot write the answer")?,
        };
        self.notes.iter().for_each(Note::print);
        Ok(is_read)
    }

    pub fn with_notes(mut self, notes: impl IntoIterator<Item = String>) -> Answer {
        self.notes.extend(notes.into_iter().map(Note::from));
        self
    }
}

/// Renders each snapshot with `page` and joins the results. With several snapshots, each text page gets a `Host NAME`
/// heading. JSON needs none, because each document names its host.
pub fn pages(snapshots: &[Snapshot], output: Output, mut page: impl FnMut(&Snapshot) -> String) -> String {
    if snapshots.len() > 1 && output.format != Format::Json {
        let pages = snapshots.iter().map(|snapshot| (snapshot, page(snapshot))).filter(|(_, text)| !text.is_empty());
        let headed = pages.map(|(snapshot, text)| format!("Host {}\n{text}", printable(&snapshot.title)));
        headed.collect::<Vec<_>>().join("\n")
    } else {
        snapshots.iter().map(page).collect()
    }
}
