//! The GPU table and the process table of `gpuq status`. An unknown value is shown as a dash.

use anstyle::{AnsiColor, Style};

use crate::cli::render::grid::{self, Cell};
use crate::cli::render::{Output, human, rows};
use crate::keys::{self, kernel};
use crate::{DeviceReport, Process, Snapshot};

const UNKNOWN: &str = "-";
/// Utilization or memory use is highlighted at or above this percentage.
const HIGH_PERCENT: u64 = 90;

fn plain(text: impl Into<String>) -> Cell {
    (text.into(), Style::new())
}

fn or_unknown(text: Option<String>) -> Cell {
    plain(text.unwrap_or(UNKNOWN.into()))
}

/// Builds a table from headings and rows. With several snapshots, a HOST column is added at the start.
fn table<'a>(
    snapshots: &[Snapshot],
    headings: &[&str],
    rows: impl Iterator<Item = (&'a Snapshot, Vec<Cell>)>,
) -> Vec<Vec<Cell>> {
    let line =
        |host: Cell, cells: Vec<Cell>| Some(host).filter(|_| snapshots.len() > 1).into_iter().chain(cells).collect();
    let heading = |text: &str| (text.to_owned(), Style::new().bold());
    let mut lines: Vec<Vec<Cell>> = vec![line(heading("HOST"), headings.iter().copied().map(heading).collect())];
    lines.extend(rows.map(|(snapshot, cells)| line(plain(&snapshot.title), cells)));
    lines
}

/// Aligns the table's columns. Returns an empty string if the table has only headings.
fn aligned(snapshots: &[Snapshot], lines: Vec<Vec<Cell>>, output: Output) -> String {
    if lines.len() == 1 { String::new() } else { grid::painted(lines, 1 + usize::from(snapshots.len() > 1), output) }
}

/// Returns the GPU table. Names and numbers are shortened if the table would be wider than the terminal.
pub fn gpus(snapshots: &[Snapshot], output: Output) -> String {
    let headings = ["GPU", "NAME", "ARCH", "MEMORY", "BUSY", "TEMP", "POWER", "HEALTH"];
    let version = |name_width: usize| {
        let rows = rows::all(snapshots).map(|(snapshot, gpu)| (snapshot, gpu_cells(gpu, name_width, output)));
        table(snapshots, &headings, rows)
    };
    aligned(snapshots, grid::first_that_fits(human::NAME_WIDTHS.into_iter().map(version), output), output)
}

fn gpu_cells(gpu: &DeviceReport, name_width: usize, output: Output) -> Vec<Cell> {
    const COMPACT_WIDTH: usize = 14;
    let compact =
        |(text, style): Cell| (if name_width <= COMPACT_WIDTH { text.replace(" / ", "/") } else { text }, style);
    let power_draw = gpu.get(keys::POWER_DRAW).ok().map(|watts| format!("{watts:.0}"));
    vec![
        plain(gpu.label()),
        plain(human::short_name(&gpu.title(), name_width)),
        or_unknown(gpu.get(keys::ARCH).ok().map(|arch| arch.to_string())),
        compact(memory(gpu)),
        busy(gpu),
        or_unknown(gpu.get(keys::TEMPERATURE).ok().map(|degrees| output.with_safe_symbols(format!("{degrees} °C")))),
        compact(with_maximum(power_draw, gpu.get(keys::POWER_LIMIT).ok(), "W")),
        human::health(gpu),
    ]
}

/// Formats a value with its maximum, as in `687 / 700 W`.
fn with_maximum(value: Option<String>, maximum: Option<impl ToString>, unit: &str) -> Cell {
    or_unknown(match (value, maximum) {
        (value, Some(maximum)) => {
            Some(format!("{} / {} {unit}", value.as_deref().unwrap_or(UNKNOWN), maximum.to_string()))
        }
        (value, None) => value.map(|value| format!("{value} {unit}")),
    })
}

fn usage_style(percent: Option<u64>) -> Style {
    if percent >= Some(HIGH_PERCENT) { AnsiColor::Yellow.on_default() } else { Style::new() }
}

fn memory(gpu: &DeviceReport) -> Cell {
    let (used, total) = (gpu.get(keys::MEMORY_USED).ok(), gpu.get(keys::MEMORY_TOTAL).ok());
    // If the total is unknown, show `USED / -`, because a single number would be mistaken for the total.
    let maximum = total.map(human::gibibytes).or_else(|| used.map(|_| UNKNOWN.into()));
    let (text, _) = with_maximum(used.map(human::gibibytes), maximum, "GiB");
    (text, usage_style(used.zip(total).and_then(|(used, total)| used.checked_div(total / 100))))
}

/// Returns the utilization cell. If only some of an Intel GPU's processes are visible, their utilization is shown as a
/// lower bound.
fn busy(gpu: &DeviceReport) -> Cell {
    match (gpu.get(keys::UTILIZATION), gpu.get(kernel::SAMPLED_BUSY)) {
        (Ok(percent), _) => (format!("{percent}%"), usage_style(Some(percent.into()))),
        (Err(_), Ok(percent @ 1..)) => (format!("≥{percent}%"), usage_style(Some(percent.into()))),
        (Err(_), _) => or_unknown(None),
    }
}

/// Returns the process table. The columns for the job, the container and the running time appear only if a process has
/// a value in them.
pub fn processes(snapshots: &[Snapshot], output: Output) -> String {
    const OPTIONAL: [&str; 3] = ["JOB", "CONTAINER", "TIME"];
    let rows = rows::all(snapshots).flat_map(|(snapshot, gpu)| {
        let processes = gpu.get(keys::PROCESSES).unwrap_or_default();
        processes.into_iter().map(move |process| (snapshot, process_cells(snapshot, gpu, process)))
    });
    let mut lines = table(snapshots, &[&["GPU", "PID", "USER", "MEMORY"][..], &OPTIONAL, &["PROGRAM"]].concat(), rows);
    for column in (0..lines[0].len()).rev() {
        if OPTIONAL.contains(&lines[0][column].0.as_str()) && lines[1..].iter().all(|line| line[column].0 == UNKNOWN) {
            lines.iter_mut().for_each(|line| _ = line.remove(column));
        }
    }
    aligned(snapshots, lines, output)
}

fn process_cells(snapshot: &Snapshot, gpu: &DeviceReport, process: Process) -> Vec<Cell> {
    let parse = |time: &Option<String>| humantime::parse_rfc3339(time.as_ref()?).ok();
    let age = parse(&snapshot.time)
        .zip(parse(&process.started))
        .map(|(now, start)| now.duration_since(start).unwrap_or_default());
    vec![
        plain(gpu.label()),
        plain(process.pid.to_string()),
        or_unknown(process.user),
        or_unknown(process.memory.map(human::rough_size)),
        or_unknown(process.job),
        or_unknown(process.container),
        or_unknown(age.map(|age| human::duration(age.as_secs()))),
        process.name.map_or(("(unknown: exited, or not visible from here)".into(), Style::new().dimmed()), plain),
    ]
}
