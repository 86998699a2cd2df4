//! Lays out rows and columns as an aligned table or as CSV.

use anstyle::Style;

use super::output::Output;
use super::printable::printable;
use super::wrap::{self, width};

/// The width at which a cell is truncated, so that one very long value does not widen every row.
const MAX_CELL_WIDTH: usize = 400;
const GAP: usize = 2;
/// A cell of up to this width, such as `2.0 / 140.4 GiB`, is never wrapped. A wider cell is never wrapped to fewer
/// columns than this.
const MIN_WRAPPED_WIDTH: usize = 17;

/// A cell's text and its style.
pub type Cell = (String, Style);

/// Aligns plain text in columns, as [`painted`] does. If the table must be split, each part repeats the first column.
pub fn table<C: Into<String>>(rows: impl IntoIterator<Item = impl IntoIterator<Item = C>>, output: Output) -> String {
    let rows = rows.into_iter().map(|row| row.into_iter().map(|text| (text.into(), Style::new())).collect());
    painted(rows.collect(), 1, output)
}

/// Aligns the cells in columns. If they are too wide for the terminal, the widest columns wrap. If that is not enough,
/// the table is split into several, each of which repeats the first `key_columns` columns.
pub fn painted(mut rows: Vec<Vec<Cell>>, key_columns: usize, output: Output) -> String {
    rows.iter_mut().flatten().for_each(|(text, _)| *text = cut(text, MAX_CELL_WIDTH + 1));
    let natural = widths(&rows, width);
    if total(&natural) <= output.width {
        return aligned(&rows, &natural.into_iter().enumerate().collect::<Vec<_>>(), output);
    }
    let narrowest = widths(&rows, |text| wrap::min_width(text).max(width(text).min(MIN_WRAPPED_WIDTH)));
    let keys: Vec<usize> = (0..key_columns.min(natural.len() - 1)).collect();
    let mut tables = vec![keys.clone()];
    for column in keys.len()..natural.len() {
        let last = tables.last_mut().expect("there is always a table");
        let needed: Vec<usize> = last.iter().chain([&column]).map(|&column| narrowest[column]).collect();
        match total(&needed) <= output.width || last.len() == keys.len() {
            true => last.push(column),
            false => tables.push([&keys[..], &[column]].concat()),
        }
    }
    let table = |columns: Vec<usize>| {
        let mut widths: Vec<usize> = columns.iter().map(|&column| natural[column]).collect();
        for _ in output.width..total(&widths) {
            let can_shrink = (0..columns.len()).filter(|&at| widths[at] > narrowest[columns[at]]);
            can_shrink.max_by_key(|&at| widths[at]).into_iter().for_each(|at| widths[at] -= 1);
        }
        aligned(&rows, &columns.into_iter().zip(widths).collect::<Vec<_>>(), output)
    };
    tables.into_iter().map(table).collect::<Vec<_>>().join("\n")
}

/// Returns the first version of a table that fits the terminal without wrapping, or the last version if none fits.
pub fn first_that_fits(versions: impl IntoIterator<Item = Vec<Vec<Cell>>>, output: Output) -> Vec<Vec<Cell>> {
    let mut last = Vec::new();
    for rows in versions {
        last = rows;
        if total(&widths(&last, width)) <= output.width {
            break;
        }
    }
    last
}

fn widths(rows: &[Vec<Cell>], cell_width: impl Fn(&str) -> usize) -> Vec<usize> {
    let column_width =
        |column| rows.iter().filter_map(|row| row.get(column)).map(|(text, _): &Cell| cell_width(text)).max();
    (0..).map_while(column_width).collect()
}

fn total(widths: &[usize]) -> usize {
    widths.iter().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
}

/// Renders the rows. `columns` contains the index and the width of each column to show.
fn aligned(rows: &[Vec<Cell>], columns: &[(usize, usize)], output: Output) -> String {
    let mut text = String::new();
    for row in rows {
        let wrapped = |&(column, room): &(usize, usize)| {
            let (cell, style) = row.get(column)?;
            Some((if width(cell) <= room { vec![cell.clone()] } else { wrap::lines(cell, room, 0) }, *style, room))
        };
        let cells: Vec<_> = columns.iter().filter_map(wrapped).collect();
        for number in 0..cells.iter().map(|(lines, ..)| lines.len()).max().unwrap_or_default() {
            for (lines, style, room) in &cells {
                let line = lines.get(number).map_or("", String::as_str);
                text += &output.paint(*style, line);
                text += &" ".repeat(room.saturating_sub(width(line)) + GAP);
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
    }
    text
}

/// Escapes unprintable characters, and truncates the text to `width` characters with an ellipsis.
pub fn cut(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.chars().nth(width).is_none() { text.into() } else { text.chars().take(width - 1).chain(['…']).collect() }
}

pub fn csv<C: AsRef<str>>(rows: impl IntoIterator<Item = impl IntoIterator<Item = C>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer
            .write_record(row.into_iter().map(|cell| escape_csv_cell(cell.as_ref())))
            .expect("all rows are as long as the header");
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
}

/// Escapes a CSV cell. A cell that starts like a formula gets a leading `'`, so that a spreadsheet does not execute it.
fn escape_csv_cell(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@'])
        && !cell.parse::<f64>().is_ok_and(|_| !cell.contains(char::is_alphabetic));
    format!("{}{}", if is_formula { "'" } else { "" }, printable(cell))
}
