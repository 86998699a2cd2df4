//! The output settings: format, terminal width and color.

use std::io::IsTerminal;

use anstyle::Style;
use serde::Serialize;

use super::printable::{is_unprintable, printable};
use crate::Snapshot;
use crate::cli::args::Format;

#[derive(Clone, Copy)]
pub struct Output {
    pub format: Format,
    pub is_terminal: bool,
    /// The width in columns to which human-readable text is wrapped. It is `usize::MAX` for a pipe.
    pub width: usize,
    pub color: bool,
    /// Whether the snapshots come from files.
    pub is_from_files: bool,
    /// The number of hosts or files from which no snapshot could be read.
    pub unread: usize,
}

/// Returns the stream's width in columns, or `usize::MAX` if it is not a terminal. The layouts are designed for at
/// least 80 columns.
pub fn width_of(stream: impl IsTerminal) -> usize {
    const DEFAULT_WIDTH: usize = 80;
    const MIN_WIDTH: usize = 60;
    let columns = || terminal_size::terminal_size().map_or(DEFAULT_WIDTH, |(columns, _)| columns.0.into());
    if stream.is_terminal() { columns().max(MIN_WIDTH) } else { usize::MAX }
}

impl Output {
    pub fn for_stdout(format: Format) -> Output {
        // An older Windows console shows color codes as text unless they are enabled.
        anstyle_query::windows::enable_ansi_colors();
        let color = anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never;
        let (is_terminal, width) = (std::io::stdout().is_terminal(), width_of(std::io::stdout()));
        Output { format, is_terminal, width, color, is_from_files: false, unread: 0 }
    }

    pub fn for_file(format: Format) -> Output {
        Output { format, is_terminal: false, width: usize::MAX, color: false, is_from_files: false, unread: 0 }
    }

    pub fn paint(self, style: Style, text: &str) -> String {
        if self.color && !text.is_empty() { format!("{style}{text}{style:#}") } else { text.into() }
    }

    /// Returns whether hosts with the same message are grouped on one line. This is done only for text on a terminal,
    /// because scripts need one line per host.
    pub fn folds(self, snapshots: &[Snapshot]) -> bool {
        self.is_terminal && self.format == Format::Text && snapshots.len() > 1
    }

    /// Returns the time or time range at which the snapshots were saved, so that an old file is not mistaken for
    /// current data. Returns `None` for a live snapshot.
    pub fn saved_time(self, snapshots: &[Snapshot]) -> Option<String> {
        let times = snapshots.iter().filter_map(|snapshot| snapshot.time.as_deref()).filter(|_| self.is_from_files);
        let (first, last) = (times.clone().min()?, times.max()?);
        Some(printable(&if first == last { first.into() } else { format!("{first} to {last}") }).into())
    }

    /// Returns the line `Saved: TIME`, or an empty string for a live snapshot.
    pub fn saved_line(self, snapshots: &[Snapshot]) -> String {
        self.saved_time(snapshots).map_or(String::new(), |time| format!("Saved: {time}\n"))
    }

    /// Replaces `°C` and `≥` with ASCII in a pipe on Windows, because PowerShell decodes pipes with a legacy code page.
    pub fn with_safe_symbols(self, text: String) -> String {
        if cfg!(windows) && !self.is_terminal { text.replace("°C", "C").replace('≥', ">=") } else { text }
    }

    /// Returns text such as ", and 2 more returned no snapshot" to append to a number of hosts, so that the number is
    /// not mistaken for the whole fleet. The text is empty if every input was read.
    pub fn unread_inputs(self) -> String {
        if self.unread == 0 { String::new() } else { format!(", and {} more returned no snapshot", self.unread) }
    }

    /// Serializes one JSON document, followed by a newline. It is indented on a terminal, and on a single line
    /// otherwise.
    pub fn json(self, document: &impl Serialize) -> String {
        let text =
            if self.is_terminal { serde_json::to_string_pretty(document) } else { serde_json::to_string(document) };
        let text = text.expect("every map that gpuq writes has text for keys");
        // serde_json does not escape unprintable characters from DEL upward. They occur only inside strings, so they
        // can be escaped here. On Windows, a pipe gets only ASCII, because PowerShell decodes it with a legacy code
        // page.
        let is_left_raw = |c: char| c >= '\x7f' && (is_unprintable(c) || (cfg!(windows) && !self.is_terminal));
        if !text.contains(is_left_raw) {
            return text + "\n";
        }
        let escaped = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
        text.chars().map(|c| if is_left_raw(c) { escaped(c) } else { c.to_string() }).collect::<String>() + "\n"
    }
}
