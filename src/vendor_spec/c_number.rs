//! Parses numbers like C's `strtol` with base 0. ROCr and Intel's driver parse their visibility variables that way.

/// Returns the number at the start of the text, and the rest of the text. `0x10` is 16, and `010` is 8.
pub fn leading(text: &str) -> Option<(i64, &str)> {
    let text = text.trim_start_matches(is_space);
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', next, ..] if next.is_ascii_hexdigit() => (16, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let (digits, rest) = digits.split_at(digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len()));
    if digits.is_empty() {
        return None;
    }
    let size = i64::from_str_radix(digits, radix).unwrap_or(i64::MAX);
    Some((if text.starts_with('-') { -size } else { size }, rest))
}

/// Returns whether C's `isspace` accepts the character. Unlike Rust's ASCII whitespace, C's includes the vertical tab.
pub fn is_space(character: char) -> bool {
    character.is_ascii_whitespace() || character == '\x0b'
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_prefix_selects_the_base() {
        for (text, expected) in [
            (" +12a", Some((12, "a"))),
            ("-0x1F", Some((-31, ""))),
            ("010", Some((8, ""))),
            ("08", Some((0, "8"))),
            ("0x", Some((0, "x"))),
            ("99999999999999999999", Some((i64::MAX, ""))),
            ("+-1", None),
            ("é", None),
            ("", None),
        ] {
            assert_eq!(super::leading(text), expected, "{text}");
        }
    }
}
