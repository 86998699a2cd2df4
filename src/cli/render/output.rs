//! Where an answer goes, and in which format.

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
    /// The number of columns that text for people must fit. A pipe has no limit.
    pub width: usize,
    pub colour: bool,
    /// Whether the snapshots come from files.
    pub is_from_files: bool,
    /// How many hosts or files gave no snapshot.
    pub unread: usize,
}

/// Returns the stream's width in columns, or `usize::MAX` if it is not a terminal. The layouts are made for 80 or more.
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
        let colour = anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never;
        let (is_terminal, width) = (std::io::stdout().is_terminal(), width_of(std::io::stdout()));
        Output { format, is_terminal, width, colour, is_from_files: false, unread: 0 }
    }
    pub fn paint(self, style: Style, text: &str) -> String {
        if self.colour && !text.is_empty() { format!("{style}{text}{style:#}") } else { text.into() }
    }

    /// Whether hosts of which the same is to be said share a line. A script wants each host's own.
    pub fn folds(self, snapshots: &[Snapshot]) -> bool {
        self.is_terminal && self.format == Format::Text && snapshots.len() > 1
    }

    /// When the snapshots were saved, so that a stale file does not look current.
    pub fn saved_time(self, snapshots: &[Snapshot]) -> Option<String> {
        let times = snapshots.iter().filter_map(|snapshot| snapshot.time.as_deref()).filter(|_| self.is_from_files);
        let (first, last) = (times.clone().min()?, times.max()?);
        Some(printable(&if first == last { first.into() } else { format!("{first} to {last}") }).into())
    }

    /// The same, as a line of its own.
    pub fn saved_line(self, snapshots: &[Snapshot]) -> String {
        self.saved_time(snapshots).map_or(String::new(), |time| format!("Saved: {time}\n"))
    }

    /// Replaces gpuq's own symbols with ASCII in a pipe on Windows, which PowerShell reads in an old code page.
    pub fn with_safe_symbols(self, text: String) -> String {
        if cfg!(windows) && !self.is_terminal { text.replace("°C", "C").replace('≥', ">=") } else { text }
    }

    /// What a count of hosts must add, lest it be taken for the whole fleet.
    pub fn unread_inputs(self) -> String {
        if self.unread == 0 { String::new() } else { format!(", and {} more gave no snapshot", self.unread) }
    }

    /// One document and a newline: indented on a terminal, else on one line.
    pub fn json(self, document: &impl Serialize) -> String {
        let text =
            if self.is_terminal { serde_json::to_string_pretty(document) } else { serde_json::to_string(document) };
        let text = text.expect("every map that gpuq writes has text for keys");
        // JSON lets these stand as they are, and they can only be inside a string.
        // PowerShell reads a pipe in an old code page, so on Windows a pipe gets only ASCII.
        let is_left_raw = |c: char| c >= '\x7f' && (is_unprintable(c) || (cfg!(windows) && !self.is_terminal));
        if !text.contains(is_left_raw) {
            return text + "\n";
        }
        text.chars()
            .map(|c| {
                if is_left_raw(c) {
                    c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect::<String>()
                } else {
                    c.into()
                }
            })
            .collect::<String>()
            + "\n"
    }
}
