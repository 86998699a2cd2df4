//! Lays out the report. Column widths are computed for the whole page, so that all lines align.

use anstyle::Style;

use super::lines::Line;
use crate::cli::render::{Output, printable, wrap};

// Each width includes the two spaces that separate the columns.
const INDEX_WIDTH: usize = 5;
const LABEL_WIDTH: usize = 34;
const VALUE_WIDTH: usize = 28;
const MIN_VALUE_WIDTH: usize = 13;
/// On a narrow terminal, the value column shrinks to leave this much room for the vendor's field names.
const USUAL_FIELD_WIDTH: usize = 30;
/// A list of GPU indices that is longer than this is split over several lines, so that it does not widen the whole
/// page.
const MAX_INDEX_LENGTH: usize = 9;
/// The maximum length to which the label column grows. A snapshot from a newer gpuq can contain an unrecognized key,
/// whose name serves as its label and can have any length.
const MAX_LABEL_LENGTH: usize = 48;
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

enum Item {
    Heading(String),
    Section(String),
    Gap,
    /// The indices of the GPUs that have the fact, and the fact's line.
    Fact(String, Line),
}

pub struct Page<'a> {
    pub prefix: &'a str,
    /// The host prefix for each line in a pipe, so that the line makes sense after `grep`. It is empty on a terminal,
    /// where the heading names the host.
    index_prefix: &'a str,
    items: Vec<Item>,
}

fn width(text: &str) -> usize {
    wrap::width(&printable(text))
}

impl Page<'_> {
    pub fn new(prefix: &str, output: Output) -> Page<'_> {
        Page { prefix, index_prefix: if output.is_terminal { "" } else { prefix }, items: Vec::new() }
    }

    pub fn heading(&mut self, text: &str) {
        self.items.push(Item::Heading(text.into()));
    }

    pub fn section(&mut self, title: &str) {
        self.items.push(Item::Section(title.into()));
    }

    /// Adds an empty line, unless the page is empty.
    pub fn gap(&mut self) {
        if !self.items.is_empty() {
            self.items.push(Item::Gap);
        }
    }

    pub fn fact(&mut self, runs: &[String], line: Line) {
        let (all, prefix) = (runs.join(","), self.index_prefix);
        if all.len() <= MAX_INDEX_LENGTH {
            self.items.push(Item::Fact(format!("{prefix}{all}"), line));
        } else {
            self.items.extend(runs.iter().map(|run| Item::Fact(format!("{prefix}{run}"), line.clone())));
        }
    }

    pub fn finish(self, output: Output) -> String {
        // Space is limited on a terminal, so the index column is only as wide as needed.
        let (mut index_width, mut label_width) = (if output.is_terminal { 3 } else { INDEX_WIDTH }, LABEL_WIDTH);
        for item in &self.items {
            if let Item::Fact(index, line) = item {
                index_width = index_width.max(width(index) + 2);
                label_width = label_width.max(width(&line.label).min(MAX_LABEL_LENGTH) + 2);
            }
        }
        let room = output.width.saturating_sub(index_width + label_width);
        let value_width = room.saturating_sub(USUAL_FIELD_WIDTH).clamp(MIN_VALUE_WIDTH, VALUE_WIDTH);
        let mut text = String::new();
        for item in &self.items {
            match item {
                Item::Heading(heading) => text += &output.paint(BOLD, &printable(heading)),
                Item::Section(title) => text += &format!("   {}", output.paint(BOLD, title)),
                Item::Gap => {}
                // Append the pieces directly, because using `format!` for each line took a quarter of gpuq's own run
                // time.
                Item::Fact(index, line) => {
                    let start = text.len();
                    text += &output.paint(DIM, &padded(index, index_width));
                    let label_width = if line.label.is_empty() { 0 } else { label_width };
                    if label_width > 0 {
                        text += &padded(&line.label, label_width);
                    }
                    add_value(&mut text, line, (value_width, room.saturating_sub(value_width)), output);
                    text.truncate(text.trim_end_matches(' ').len());
                    if text.len() - start > output.width && wrap::width(&text[start..]) > output.width {
                        let lines = wrap::lines(&text[start..], output.width, index_width + label_width.max(2));
                        text.replace_range(start.., &lines.join("\n"));
                    }
                }
            }
            text.push('\n');
        }
        text
    }
}

/// Appends the value and the vendor's field name in separate columns. If either is too wide for its column, the field
/// name follows the value in brackets instead.
fn add_value(
    text: &mut String,
    Line { value, field, .. }: &Line,
    (value_width, field_width): (usize, usize),
    output: Output,
) {
    if field.is_empty() {
        *text += &printable(value);
    } else if width(value) + 2 <= value_width && width(field) <= field_width {
        *text += &(padded(value, value_width) + &output.paint(DIM, &printable(field)));
    } else {
        *text += &format!("{} {}", printable(value), output.paint(DIM, &format!("[{}]", printable(field))));
    }
}

/// Pads the text with spaces to the width `to`, and always adds at least two.
fn padded(text: &str, to: usize) -> String {
    [&*printable(text), &" ".repeat(to.saturating_sub(width(text)).max(2))].concat()
}
