//! Separates the interleaved `LABEL: line` output of `clush` and `srun --label` into one text for each label. A label
//! is a host name or a task number.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use memchr::{memchr, memmem};

use super::limits::{self, MAX_BYTES_BEFORE_JSON, MAX_HOSTS, MAX_INPUT_BYTES};

/// The maximum number of bytes to read at once. A longer line is read in several pieces, so that the size limits also
/// apply to an input without line breaks.
const MAX_PIECE_LENGTH: u64 = 64 << 10;
/// The maximum length of the `LABEL` in `LABEL: line`, which is the maximum length of a host name.
const MAX_LABEL_LENGTH: usize = 255;

/// Returns each label with its text, sorted by label. The lines that have no label are under the empty label.
///
/// `on_line` is called with each line's label, the whole line, and the number of snapshots before that line. At the end
/// of the input it is called once more, with an empty line.
pub fn split(
    mut input: impl BufRead,
    mut on_line: impl FnMut(&str, &[u8], usize),
) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut texts: HashMap<String, Vec<u8>> = HashMap::new();
    let (mut piece, mut label, mut starts_line) = (Vec::new(), String::new(), true);
    // The snapshots are counted before any is parsed, so that an input with too many is rejected quickly.
    let (first_key, mut snapshots, mut size, mut has_json) = (memmem::Finder::new("\"schema\""), 0, 0, false);
    while input.by_ref().take(MAX_PIECE_LENGTH).read_until(b'\n', &mut piece)? > 0 {
        let mut text = &piece[..];
        if starts_line {
            let own;
            (own, text) = split_label(text).unwrap_or(("", text));
            own.clone_into(&mut label);
            on_line(&label, &piece, snapshots);
        }
        // Remove the line break from a line that has a `LABEL: ` prefix, because srun splits long lines without marking
        // the split.
        if !label.is_empty() {
            text = text.strip_suffix(b"\n").unwrap_or(text);
            text = text.strip_suffix(b"\r").unwrap_or(text);
        }
        snapshots += first_key.find_iter(text).count();
        (size, has_json) = (size + piece.len(), has_json || memchr(b'{', text).is_some());
        if size > MAX_INPUT_BYTES {
            return Err(limits::too_large());
        } else if size > MAX_BYTES_BEFORE_JSON && !has_json {
            return Err(io::Error::other(format!("the first {} MiB contain no JSON", MAX_BYTES_BEFORE_JSON >> 20)));
        } else if snapshots > MAX_HOSTS || (texts.len() >= MAX_HOSTS && !texts.contains_key(&label)) {
            return Err(limits::too_many(if snapshots > MAX_HOSTS { "documents" } else { "labels" }));
        }
        let kept = texts.entry(label.clone()).or_default();
        kept.try_reserve(text.len()).map_err(|_| io::Error::other("not enough memory to read the input"))?;
        kept.extend_from_slice(text);
        starts_line = piece.ends_with(b"\n");
        piece.clear();
    }
    on_line("", b"", snapshots);
    let mut texts = Vec::from_iter(texts);
    // Sorting by length first puts node9 before node10.
    texts.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
    Ok(texts)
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
