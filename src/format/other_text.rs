//! Telling a login banner, which is passed over, from a snapshot that cannot be read, which must be named.

use std::collections::HashSet;

use memchr::memmem;

/// No banner has a longer word. A whole snapshot in the wrong encoding can read as one.
const MAX_WORD_LENGTH: usize = 1000;
const MAX_QUOTE_LENGTH: usize = 160;
/// A separator between snapshots, or a prompt, can have a few control codes.
const MAX_STRAY_CODES: usize = 4;
const ESCAPE: u8 = 0x1b;

/// Why text that lies outside every JSON document may stand for a host.
pub fn why_not_a_banner(text: &[u8]) -> Option<&'static str> {
    // In a sentence, the word is followed by a letter, a space or a stop. A key is followed by its quote, in some form.
    let is_in_a_sentence =
        |next: &u8| next.is_ascii_alphanumeric() || next.is_ascii_whitespace() || b".,:;!?)/-_".contains(next);
    let is_a_key = |at: usize| text.get(at + "schema".len()).is_some_and(|next| !is_in_a_sentence(next));
    // A terminal takes the codes from the bell to shift-in, and the escape.
    let is_binary = |byte: &u8| byte.is_ascii_control() && !matches!(*byte, 0x07..=0x0f | ESCAPE);
    if memmem::find_iter(text, "schema").any(is_a_key) {
        Some("it holds a snapshot that is not plain JSON; take out any colour, quoting or escaping")
    } else if text.iter().filter(|byte| is_binary(byte)).count() > MAX_STRAY_CODES
        || text.split(u8::is_ascii_whitespace).any(is_encoded)
    {
        Some("it holds bytes that are neither JSON nor text, such as a compressed snapshot or one in another encoding")
    } else {
        None
    }
}

/// A label's lines are joined, and so a banner's rules can make a long word. They have few different bytes.
fn is_encoded(word: &[u8]) -> bool {
    const MAX_IN_RULES: usize = 20;
    word.len() > MAX_WORD_LENGTH && word.iter().collect::<HashSet<_>>().len() > MAX_IN_RULES
}

/// The start of a line, for a message.
pub fn quote(line: &[u8]) -> String {
    let line = line.trim_ascii();
    String::from_utf8_lossy(&line[..line.len().min(MAX_QUOTE_LENGTH)]).into()
}
