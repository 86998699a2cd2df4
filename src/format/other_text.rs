//! Classifies the text outside the JSON documents of an input. A login banner is skipped, but an unreadable snapshot
//! must be reported.

use std::collections::HashSet;

use memchr::memmem;

/// The maximum length of a word in a login banner. A snapshot in the wrong encoding can look like one very long word.
const MAX_WORD_LENGTH: usize = 1000;
const MAX_QUOTE_LENGTH: usize = 160;
/// The number of control characters that are tolerated, because a shell prompt or a separator between snapshots can
/// contain a few.
const MAX_CONTROL_CHARACTERS: usize = 4;
const ESCAPE: u8 = 0x1b;
pub const NOT_TEXT: &str = "some bytes are neither JSON nor text; a snapshot may be compressed or in another encoding";

/// Returns an error message if text outside the JSON documents looks like an unreadable snapshot and not like a banner.
pub fn why_not_a_banner(text: &[u8]) -> Option<&'static str> {
    // In prose, "schema" is followed by a letter, a space or punctuation. As a JSON key, it is followed by a quote,
    // which may be escaped or colored.
    let is_in_a_sentence =
        |next: &u8| next.is_ascii_alphanumeric() || next.is_ascii_whitespace() || b".,:;!?)/-_".contains(next);
    let is_a_key = |at: usize| text.get(at + "schema".len()).is_some_and(|next| !is_in_a_sentence(next));
    if memmem::find_iter(text, "schema").any(is_a_key) {
        Some("a snapshot is not plain JSON; remove any color codes, quoting or escaping")
    } else {
        (is_binary(text) || text.split(u8::is_ascii_whitespace).any(is_encoded)).then_some(NOT_TEXT)
    }
}

/// Returns whether the text has control characters that normal terminal output lacks. That output can contain BEL
/// (0x07) to SI (0x0f), and ESC.
pub fn is_binary(text: &[u8]) -> bool {
    let is_unusual = |byte: &&u8| byte.is_ascii_control() && !matches!(**byte, 0x07..=0x0f | ESCAPE);
    text.iter().filter(is_unusual).nth(MAX_CONTROL_CHARACTERS).is_some()
}

/// Returns whether a word is long and varied enough to be encoded data, such as base64. A banner's `-----` lines can
/// also form a long word, because `labels::split` removes the line breaks from a host's text. That word has few
/// distinct bytes.
fn is_encoded(word: &[u8]) -> bool {
    const MAX_DISTINCT_BYTES: usize = 20;
    word.len() > MAX_WORD_LENGTH && word.iter().collect::<HashSet<_>>().len() > MAX_DISTINCT_BYTES
}

/// Returns the start of a line, for quoting in an error message.
pub fn quote(line: &[u8]) -> String {
    let line = line.trim_ascii();
    String::from_utf8_lossy(&line[..line.len().min(MAX_QUOTE_LENGTH)]).into()
}
