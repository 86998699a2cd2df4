//! Finding the snapshots in a stream that may hold other text too. The stream comes in pieces, and little of it is held.

use memchr::{memchr_iter, memchr2_iter};

use super::limits::{self, MAX_HOSTS, MAX_SNAPSHOT_BYTES};
use super::{json, other_text};
use crate::model::{Error, Snapshot};

/// The most text that is held. A document that starts in its first half must end within it.
pub const WINDOW: usize = 2 * MAX_SNAPSHOT_BYTES;
/// After this many broken documents in a row, the stream is taken for something else.
const MAX_BROKEN_IN_A_ROW: usize = 100;

#[derive(Default)]
pub struct Documents {
    unread: Vec<u8>,
    outcomes: Vec<Result<Snapshot, Error>>,
    broken_in_a_row: usize,
    /// Whether the unread text starts within something that has been named as broken.
    is_in_broken: bool,
    has_given_up: bool,
}

impl Documents {
    /// For a stream of this many bytes.
    pub fn new(size: usize) -> Documents {
        Documents { unread: Vec::with_capacity(size.min(WINDOW)), ..Documents::default() }
    }

    pub fn push(&mut self, text: &[u8]) {
        if self.unread.len() + text.len() > WINDOW {
            self.read_all_but(MAX_SNAPSHOT_BYTES);
        }
        if !self.has_given_up {
            self.unread.extend_from_slice(text);
        }
    }

    /// A stream of nothing but a banner has no outcome.
    pub fn finish(mut self) -> Vec<Result<Snapshot, Error>> {
        self.read_all_but(0);
        self.outcomes
    }

    /// Reads what starts before the last `kept` bytes.
    fn read_all_but(&mut self, kept: usize) {
        let mut unread = std::mem::take(&mut self.unread);
        let (mut at, end) = (0, unread.len().saturating_sub(kept));
        while at < end && !self.has_given_up {
            at += self.step(&unread[at..], end - at);
        }
        unread.drain(..at);
        self.unread = unread;
    }

    /// Takes one document, or the text before one but no more than `most` bytes of it. Returns the length taken.
    fn step(&mut self, text: &[u8], most: usize) -> usize {
        if self.is_in_broken {
            let restart = find_restart(text).filter(|&at| at < most);
            self.is_in_broken = restart.is_none();
            return restart.unwrap_or(most);
        }
        let start = find_start(text).map_or(most, |at| at.min(most));
        if start == 0 {
            return self.read_document(text);
        }
        if let Some(cause) = other_text::why_not_a_banner(&text[..start]) {
            self.record(Err(Error::bad_snapshot(cause)));
            // More of the same may follow, and one word about it is enough.
            self.is_in_broken = start == most;
        }
        start
    }

    fn read_document(&mut self, text: &[u8]) -> usize {
        if self.broken_in_a_row >= MAX_BROKEN_IN_A_ROW {
            let cause = format!("the rest is not read, after {MAX_BROKEN_IN_A_ROW} broken documents in a row");
            self.record(Err(Error::bad_snapshot(cause)));
            self.has_given_up = true;
            return 0;
        }
        match limits::build(text) {
            Ok((json, length)) => {
                self.record(json::snapshot(json));
                length
            }
            Err(cause) => {
                self.record(Err(Error::bad_snapshot(cause)));
                self.is_in_broken = true;
                1
            }
        }
    }

    fn record(&mut self, outcome: Result<Snapshot, Error>) {
        self.broken_in_a_row = if outcome.is_ok() { 0 } else { self.broken_in_a_row + 1 };
        self.outcomes.push(outcome);
        self.has_given_up |= self.outcomes.len() > MAX_HOSTS;
    }
}

/// Where an object starts. A banner's brace is not followed by a quote.
fn find_start(text: &[u8]) -> Option<usize> {
    memchr_iter(b'{', text).find(|&at| matches!(text[at + 1..].trim_ascii_start().first(), Some(b'"') | None))
}

/// Where the document after a broken one starts: at the left margin, or at the key that gpuq writes first.
fn find_restart(text: &[u8]) -> Option<usize> {
    memchr2_iter(b'\n', b'{', text).find(|&at| match &text[at..] {
        [b'{', rest @ ..] => rest.trim_ascii_start().starts_with(b"\"schema\""),
        line_break => line_break.starts_with(b"\n{"),
    })
}
