//! Escapes untrusted text from a driver, a file or the user, so that it is safe to print.

use std::borrow::Cow;

/// Returns whether a character is a control character, a line separator, a bidirectional control, or invisible.
pub fn is_unprintable(c: char) -> bool {
    let affects_layout =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{206f}');
    let has_no_width = matches!(c, '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' | '\u{feff}');
    c.is_control() || affects_layout || has_no_width
}

/// Returns the text with each unprintable character replaced by its Rust escape, such as `\n` or `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_plain_ascii = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_plain_ascii || !text.contains(is_unprintable) {
        return text.into();
    }
    text.chars().map(|c| if is_unprintable(c) { c.escape_default().to_string() } else { c.into() }).collect()
}
