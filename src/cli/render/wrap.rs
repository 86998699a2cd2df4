//! Fits text to a terminal's width. A line breaks only between words, and never inside a suggested command.

use textwrap::core::Word;
pub use textwrap::core::display_width as width;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

/// The programs that messages suggest running. A command that starts with one of them, or with an option such as
/// `--gpus all`, is never split across lines.
const PROGRAMS: [&str; 16] = [
    "gpuq",
    "sudo",
    "export",
    "unset",
    "ulimit",
    "dmesg",
    "modprobe",
    "systemctl",
    "usermod",
    "chmod",
    "wsl",
    "pip",
    "nvidia-smi",
    "nvidia-modprobe",
    "amd-smi",
    "rocm-smi",
];
/// Ordinary words that mark the end of a suggested command within a sentence.
const AFTER_A_COMMAND: [&str; 22] = [
    "and", "or", "then", "as", "in", "on", "to", "for", "if", "with", "that", "which", "is", "has", "may", "shows",
    "says", "gives", "lists", "asks", "uses", "knows",
];

/// A word longer than this, such as a list of UUIDs, may break after a comma. A host range such as `node[1,7]` never
/// breaks, so that it can be pasted.
const MAX_LIST_LENGTH: usize = 60;
/// The units that stay on the same line as the number before them.
const UNITS: [&str; 5] = ["KiB", "MiB", "GiB", "MHz", "°C"];

/// Splits a line into the pieces that must stay together, each with the spaces after it.
fn pieces(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let (mut starts, mut offset, mut is_in_command) = (vec![0], 0, false);
    for chunk in line.split_inclusive(' ') {
        let word = chunk.trim_end();
        is_in_command &= !AFTER_A_COMMAND.contains(&word);
        let before = line[..offset].trim_end();
        let is_after_its_noun = before.ends_with("GPU") && word.starts_with(|c: char| c.is_ascii_digit());
        let is_a_unit = UNITS.iter().any(|unit| word.starts_with(unit));
        if !(word.is_empty() || before.is_empty() || is_in_command || is_after_its_noun || is_a_unit) {
            starts.push(offset);
        }
        if word.len() > MAX_LIST_LENGTH && !is_in_command && !word.contains('[') {
            starts
                .extend(word.match_indices(',').map(|(at, _)| offset + at + 1).filter(|&at| at < offset + word.len()));
        }
        let bare = word.trim_start_matches(['(', '`']);
        is_in_command |= PROGRAMS.contains(&bare) || bare.starts_with("--");
        is_in_command &= !word.ends_with([',', ';', ':', '.', ')', '`']);
        offset += chunk.len();
    }
    starts.push(line.len());
    Box::new((1..starts.len()).map(move |at| Word::from(&line[starts[at - 1]..starts[at]])))
}

/// Returns the width below which the text cannot be wrapped.
pub fn min_width(text: &str) -> usize {
    pieces(text).map(|piece| width(piece.word)).max().unwrap_or_default()
}

/// Wraps the text into lines. Each line after the first is indented by `indent` spaces, or by fewer if a long word
/// would not fit otherwise.
pub fn lines(text: &str, columns: usize, indent: usize) -> Vec<String> {
    let spaces = " ".repeat(indent);
    let options = Options::new(columns)
        .subsequent_indent(&spaces)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation)
        .word_separator(WordSeparator::Custom(pieces))
        .wrap_algorithm(WrapAlgorithm::FirstFit);
    let fitted = |line: &str| {
        let (excess, leading) = (width(line).saturating_sub(columns), line.len() - line.trim_start_matches(' ').len());
        line[excess.min(leading)..].to_owned()
    };
    textwrap::wrap(text, options).iter().map(|line| fitted(line)).collect()
}

/// Wraps each line that is too wide.
pub fn fit(text: String, columns: usize) -> String {
    let fits = |line: &str| line.len() <= columns || width(line) <= columns;
    if text.lines().all(fits) {
        return text;
    }
    let fitted = |line: &str| if fits(line) { line.into() } else { lines(line, columns, indent_for(line)).join("\n") };
    text.lines().map(|line| fitted(line) + "\n").collect()
}

/// Returns the indentation for a line's continuation lines. If the line is indented and starts with a tag, such as
/// `remedy:`, they align with the text after the tag. Otherwise they are indented two columns more than the line.
fn indent_for(line: &str) -> usize {
    const MAX_TAG: usize = 12;
    let text = line.trim_start_matches([' ', '│', '├', '└', '─']);
    let leading = width(line) - width(text);
    match text.split_once(": ") {
        Some((tag, rest)) if leading > 0 && tag.len() <= MAX_TAG => width(line) - width(rest.trim_start()),
        _ => leading + 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_stays_on_one_line() {
        let remedy =
            "  remedy:   reload the module: sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm, and then log in\n";
        let lines =
            ["  remedy:   reload the module:", "sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm,", "and then log in"];
        assert_eq!(fit(remedy.into(), 62), lines.join("\n            ") + "\n");
    }

    #[test]
    fn a_long_word_gives_up_its_indentation() {
        assert_eq!(lines("see /usr/lib/x86_64-linux-gnu", 27, 8), ["see", "  /usr/lib/x86_64-linux-gnu"]);
    }

    #[test]
    fn colors_have_no_width() {
        let line = "\x1b[1;31mfault\x1b[0m on GPU 3\n";
        assert_eq!(fit(line.into(), 14), line);
    }
}
