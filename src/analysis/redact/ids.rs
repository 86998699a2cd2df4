//! Placeholders for UUIDs. IDs with a common prefix get placeholders with a common prefix, because a visibility
//! variable such as `CUDA_VISIBLE_DEVICES` can select a GPU by a prefix of its UUID.

use std::collections::HashMap;

/// The placeholder digits, in order of use. The first ID becomes all `a`, so it cannot be mistaken for a real one.
const DIGITS: &[u8; 16] = b"abcdef0123456789";
const PREFIXES: [&str; 2] = ["GPU-", "MIG-"];

#[derive(Clone, Debug, Default)]
pub struct Ids {
    /// For each prefix of the IDs seen so far, the distinct digits that came next, in order of first occurrence. The
    /// digit at position `n` of that list is replaced by `DIGITS[n]`.
    next_digits: HashMap<String, Vec<char>>,
}

impl Ids {
    /// Returns the placeholder for an ID, preserving its `GPU-` or `MIG-` prefix, dashes and letter case. An all-zero
    /// ID means "no ID" and is returned unchanged.
    pub fn replace(&mut self, id: &str) -> String {
        if !id.contains(|c: char| c.is_ascii_hexdigit() && c != '0') {
            return id.into();
        }
        let (mut start, is_upper) = (String::new(), id.contains(|c| matches!(c, 'A'..='F')));
        let replace = |c: char| {
            if !c.is_ascii_hexdigit() {
                return c;
            }
            let (digit, seen) = (c.to_ascii_lowercase(), self.next_digits.entry(start.clone()).or_default());
            let position = seen.iter().position(|&other| other == digit).unwrap_or(seen.len());
            seen.extend((position == seen.len()).then_some(digit));
            start.push(digit);
            let placeholder = char::from(DIGITS[position]);
            if is_upper { placeholder.to_ascii_uppercase() } else { placeholder }
        };
        id.chars().map(replace).collect()
    }

    /// Replaces each word of `text` that is a UUID, or a partial UUID that starts with `GPU-` or `MIG-`.
    pub fn in_text(&mut self, text: &str) -> String {
        let is_word_char = |c: char| c.is_ascii_alphanumeric() || c == '-';
        let mut replace = |piece: &str| {
            let word = piece.trim_end_matches(|c| !is_word_char(c));
            let has_prefix = word.get(..4).is_some_and(|start| PREFIXES.contains(&&*start.to_ascii_uppercase()));
            let is_hex = |text: &str| text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
            let digits = word.bytes().filter(u8::is_ascii_hexdigit).count();
            let is_bare = matches!(digits, 16 | 32) && is_hex(word);
            // A mistyped ID is also replaced, because it still reveals most of a real one.
            let is_prefixed = has_prefix && (digits >= 8 || is_hex(&word[4..]));
            if is_bare || is_prefixed { self.replace(word) + &piece[word.len()..] } else { piece.into() }
        };
        text.split_inclusive(|c| !is_word_char(c)).map(&mut replace).collect()
    }
}
