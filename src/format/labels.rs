//! Pulling apart the interleaved `LABEL: line` output of `clush` and `srun --label`.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use memchr::memmem;

use super::limits::{self, MAX_HOSTS};
use super::other_text::quote;

/// A longer line is taken in pieces.
const MAX_PIECE_LENGTH: u64 = 64 << 10;
/// As long as a host's name can be.
const MAX_LABEL_LENGTH: usize = 255;

/// All the lines of one label.
pub struct Part {
    /// It is empty for the lines that have none.
    pub label: String,
    /// In bytes.
    pub size: usize,
    /// The start of its first line that is not blank.
    pub start: String,
}

/// The input's parts, in the order of their labels. `see` gets each line's label and text, and the number of snapshots
/// before that line. An empty line marks the end.
pub fn parts(input: impl BufRead, mut see: impl FnMut(&str, &[u8], usize)) -> io::Result<Vec<Part>> {
    let mut parts: HashMap<String, Part> = HashMap::new();
    // The snapshots are counted before any is built, so that too many take no memory.
    let (first_key, mut snapshots) = (memmem::Finder::new("\"schema\""), 0);
    for_each_piece(input, |label, text, line| {
        if let Some(line) = line {
            see(label, line, snapshots);
        }
        snapshots += first_key.find_iter(text).count();
        if snapshots > MAX_HOSTS {
            return Err(io::Error::other(limits::too_many("documents")));
        }
        let part = match parts.get_mut(label) {
            Some(part) => part,
            None => parts.entry(label.into()).or_insert(Part { label: label.into(), size: 0, start: String::new() }),
        };
        part.size += text.len();
        if part.start.is_empty() {
            part.start = quote(text);
        }

        if parts.len() > MAX_HOSTS { Err(io::Error::other(limits::too_many("labels"))) } else { Ok(()) }
    })?;
    see("", b"", snapshots);
    let mut parts: Vec<Part> = parts.into_values().collect();
    // By length first, which puts node9 before node10.
    parts.sort_by(|a, b| (a.label.len(), &a.label).cmp(&(b.label.len(), &b.label)));
    Ok(parts)
}

/// Gives `take` the text of each of these parts, piece by piece, with the part's position.
pub fn deal(input: impl BufRead, parts: &[Part], mut take: impl FnMut(usize, &[u8])) -> io::Result<()> {
    let positions: HashMap<&str, usize> = parts.iter().map(|part| part.label.as_str()).zip(0..).collect();
    for_each_piece(input, |label, text, _| {
        if let Some(&position) = positions.get(label) {
            take(position, text);
        }
        Ok(())
    })
}

/// Calls `visit` with a label, a piece of its text, and the line as it stands if the piece starts one.
fn for_each_piece(
    mut input: impl BufRead,
    mut visit: impl FnMut(&str, &[u8], Option<&[u8]>) -> io::Result<()>,
) -> io::Result<()> {
    let (mut piece, mut label, mut starts_line) = (Vec::new(), String::new(), true);
    while input.by_ref().take(MAX_PIECE_LENGTH).read_until(b'\n', &mut piece)? > 0 {
        let mut text = &piece[..];
        if starts_line {
            let own;
            (own, text) = split_label(text).unwrap_or(("", text));
            own.clone_into(&mut label);
        }
        // A label's lines are joined, since srun cuts long lines and does not mark where.
        if !label.is_empty() {
            text = text.strip_suffix(b"\n").unwrap_or(text);
            text = text.strip_suffix(b"\r").unwrap_or(text);
        }
        visit(&label, text, starts_line.then_some(&piece))?;
        starts_line = piece.ends_with(b"\n");
        piece.clear();
    }
    Ok(())
}

fn split_label(line: &[u8]) -> Option<(&str, &[u8])> {
    let line = line.trim_ascii_start();
    let length = line
        .iter()
        .position(|byte| !byte.is_ascii_alphanumeric() && !b"._-@".contains(byte))
        .filter(|length| (1..=MAX_LABEL_LENGTH).contains(length))?;
    let text = line[length..].strip_prefix(b": ")?;
    Some((str::from_utf8(&line[..length]).ok()?, text))
}
