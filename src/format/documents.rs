//! Finds the snapshots in a text that may also contain a login banner or broken documents.

use memchr::{memchr_iter, memchr2_iter};

use super::limits::{self, MAX_HOSTS};
use super::{json, other_text};
use crate::model::{Error, Snapshot};

/// After this many consecutive broken documents, the rest of the text is assumed not to contain snapshots.
const MAX_BROKEN_IN_A_ROW: usize = 100;

/// Returns one result for each JSON document in `text`. The list is empty if the text is only a login banner.
pub fn read(mut text: &[u8]) -> Vec<Result<Snapshot, Error>> {
    let mut outcomes: Vec<Result<Snapshot, Error>> = Vec::new();
    while !text.is_empty() && outcomes.len() <= MAX_HOSTS {
        let (before, document) = text.split_at(find_start(text).unwrap_or(text.len()));
        outcomes.extend(other_text::why_not_a_banner(before).map(|cause| Err(Error::bad_snapshot(cause))));
        if document.is_empty() {
            break;
        } else if outcomes.iter().rev().take_while(|outcome| outcome.is_err()).count() >= MAX_BROKEN_IN_A_ROW {
            let cause = format!("reading stopped after {MAX_BROKEN_IN_A_ROW} broken documents in a row");
            outcomes.push(Err(Error::bad_snapshot(cause)));
            break;
        }
        let (outcome, length) = match limits::parse(document) {
            Ok((json, length)) => (json::snapshot(json), length),
            Err(cause) => {
                let length = find_restart(&document[1..]).map_or(document.len(), |at| at + 1);
                // LZ4 leaves the start of a document as it is, so compressed data can look like broken JSON.
                let cause = if other_text::is_binary(&document[..length]) { other_text::NOT_TEXT } else { &cause };
                (Err(Error::bad_snapshot(cause)), length)
            }
        };
        outcomes.push(outcome);
        text = &document[length..];
    }
    outcomes
}

/// Returns the offset of the first JSON object. A `{` in a banner is skipped, because no quote follows it.
fn find_start(text: &[u8]) -> Option<usize> {
    memchr_iter(b'{', text).find(|&at| matches!(text[at + 1..].trim_ascii_start().first(), Some(b'"') | None))
}

/// Returns the offset at which to resume after a broken document: a `{` that starts a line, or a `{` followed by
/// `"schema"`, which is the first key that gpuq writes.
fn find_restart(text: &[u8]) -> Option<usize> {
    memchr2_iter(b'\n', b'{', text).find(|&at| match &text[at..] {
        [b'{', rest @ ..] => rest.trim_ascii_start().starts_with(b"\"schema\""),
        line_break => line_break.starts_with(b"\n{"),
    })
}
