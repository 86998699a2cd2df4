//! What a command has to say.

use std::process::Command;

use crate::cli::args::Format;
use crate::cli::choice::{self, Chosen};
use crate::cli::exit::{Gaps, Reply};
use crate::cli::notes::{self, Note};
use crate::cli::render::{Output, printable};
use crate::{Selection, Snapshot};

/// What a command answers from.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub snapshots: &'a [Snapshot],
    pub selection: &'a Selection,
    /// What the selection found in each snapshot.
    pub chosen: &'a [Chosen],
    pub output: Output,
}

impl Context<'_> {
    /// Adds the selection's gaps and notes to an answer.
    pub fn complete(self, answer: Answer) -> Answer {
        let is_unmatched = |one: &&Chosen| one.why_empty.as_ref().is_some_and(Note::is_no_match);
        let (hosts, unmatched) = (self.chosen.len(), self.chosen.iter().filter(is_unmatched).count());
        // A filter on a fleet is meant to exclude most hosts, so they share one line.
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

    /// As `complete`, for a command that chooses which notes each host needs.
    pub fn complete_with(self, mut answer: Answer, notes: impl Fn(&Chosen) -> Vec<Note>) -> Answer {
        let of_hosts = self.chosen.iter().map(|one| notes(one).into_iter().map(Note::redacted).collect()).collect();
        answer.notes.splice(0..0, notes::of_hosts(self.snapshots, of_hosts, self.output));
        Answer { gaps: choice::gaps(self.chosen), ..answer }
    }
}

pub struct Answer {
    pub stdout: String,
    /// For stderr.
    pub notes: Vec<Note>,
    pub reply: Reply,
    pub gaps: Gaps,
    /// The program to run, once all is said.
    pub program: Option<Command>,
}

impl Answer {
    /// An answer that says whether anything was found.
    pub fn new(stdout: String, is_found: bool) -> Answer {
        Answer::with_reply(stdout, Reply::found(is_found))
    }

    pub fn with_reply(stdout: String, reply: Reply) -> Answer {
        Answer { stdout, notes: Vec::new(), reply, gaps: Gaps::default(), program: None }
    }

    pub fn with_notes(mut self, notes: impl IntoIterator<Item = String>) -> Answer {
        self.notes.extend(notes.into_iter().map(Note::from));
        self
    }
}

/// One page for each snapshot. Among several, text pages get a heading; JSON documents name their host themselves.
pub fn pages(snapshots: &[Snapshot], output: Output, mut page: impl FnMut(&Snapshot) -> String) -> String {
    if snapshots.len() > 1 && output.format != Format::Json {
        let pages = snapshots.iter().map(|snapshot| (snapshot, page(snapshot))).filter(|(_, text)| !text.is_empty());
        let headed = pages.map(|(snapshot, text)| format!("Host {}\n{text}", printable(&snapshot.title)));
        headed.collect::<Vec<_>>().join("\n")
    } else {
        snapshots.iter().map(page).collect()
    }
}
