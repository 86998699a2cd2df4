//! Parses the subset of YAML that `nvidia-ctk` writes: indented mappings and lists, with each scalar on one line.
//!
//! A scalar is an integer or a string. Other syntax, such as `[a, b]` or an anchor, is read as a string or rejected.

use serde_json::{Map, Value as Json};

const MAX_DEPTH: usize = 16;

/// The lines that remain to be parsed, in reverse order. Each has its column and its text without the indentation.
type Lines<'a> = Vec<(usize, &'a str)>;

pub fn parse(text: &str) -> Option<Json> {
    let lines = text.lines().rev().map(|line| (line.len() - line.trim_start().len(), line.trim()));
    let mut lines: Lines = lines.filter(|(_, text)| !["", "---"].contains(text) && !text.starts_with('#')).collect();
    block(&mut lines, MAX_DEPTH).filter(|_| lines.is_empty())
}

fn entry(text: &str) -> Option<(&str, &str)> {
    text.split_once(": ").or_else(|| Some((text.strip_suffix(':')?, ""))).filter(|_| !text.starts_with(['"', '\'']))
}

fn scalar(text: &str) -> Json {
    let quoted = ['"', '\''].iter().find_map(|&quote| Some(text.strip_prefix(quote)?.rsplit_once(quote)?.0));
    let plain = text.split_once(" #").map_or(text, |(value, _)| value.trim_end());
    quoted.map_or_else(|| plain.parse::<u64>().map_or(plain.into(), Json::from), Json::from)
}

/// Parses the list, mapping or scalar that starts on the next line.
fn block(lines: &mut Lines, depth: usize) -> Option<Json> {
    let (&(column, first), depth) = (lines.last()?, depth.checked_sub(1)?);
    if first.starts_with("- ") {
        let mut items = Vec::new();
        while let Some((_, text)) = lines.pop_if(|(at, text)| *at == column && text.starts_with("- ")) {
            // The item's first line is parsed as if the dash were indentation.
            let item = text[1..].trim_start();
            lines.push((column + text.len() - item.len(), item));
            items.push(block(lines, depth)?);
        }
        return Some(items.into());
    }
    if entry(first).is_none() {
        return lines.pop().map(|(_, text)| scalar(text));
    }
    let mut fields = Map::new();
    while let Some((_, text)) = lines.pop_if(|(at, _)| *at == column) {
        let (name, value) = entry(text)?;
        // A list may have the same indentation as its key.
        let has_block = lines.last().is_some_and(|&(at, next)| at > column || (at == column && next.starts_with("- ")));
        fields.insert(
            name.into(),
            if has_block && value.is_empty() { block(lines, depth)? } else { scalar(value.trim()) },
        );
    }
    Some(fields.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn rejects_deep_nesting_and_a_scalar_on_several_lines() {
        assert_eq!(parse(&format!("{}a", "- ".repeat(100_000))), None);
        assert_eq!(parse("hostPath: /opt/a\n  b\nkind: c"), None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn parses_lists_with_any_indentation(path in "/[a-z0-9:./-]{0,20}[a-z]", major: u32, indent in " {0,4}") {
            let text = format!("---\na:\n{indent}- b: {path} # c\n{indent}  d:\n{indent}  - '{major}'\ne: {major}\n");
            prop_assert_eq!(parse(&text), Some(json!({"a": [{"b": path, "d": [major.to_string()]}], "e": major})));
        }

        #[test]
        fn accepts_any_text_without_a_panic(text in "([ \n:'\"#é\u{a0}a-]|- |: ){0,60}") {
            parse(&text);
        }
    }
}
