//! Progress messages on stderr while a survey runs or files are read, and the log of `--verbose`.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

use crate::cli::notes::print;
use crate::cli::redaction;
use crate::cli::render::{grid, printable};
use crate::environment::Subject;
use crate::survey::Progress;
use crate::{BackendReport, GpuCode};

const PROGRESS_DELAY: Duration = Duration::from_millis(1500);

pub struct Watcher {
    verbose: bool,
    /// Whether to delay the log. `--redact` needs this, because the names to replace are known only after the survey.
    delays_log: bool,
    lines: Vec<String>,
    /// The progress line that the terminal currently shows. It is erased whenever a backend finishes.
    shown: String,
}

impl Watcher {
    pub fn new(verbose: bool, delays_log: bool) -> Watcher {
        Watcher { verbose, delays_log, lines: Vec::new(), shown: String::new() }
    }

    pub fn update(&mut self, progress: Progress) {
        match progress {
            Progress::Waiting { waited, calls, .. } if waited >= PROGRESS_DELAY => {
                let calls =
                    calls.iter().map(|(backend, call)| format!("{} ({})", backend.name(), call.unwrap_or("starting")));
                let line = format!("gpuq: waiting {} s for {}", waited.as_secs(), calls.collect::<Vec<_>>().join(", "));
                self.show(line);
            }
            Progress::Ended { report, output, took, .. } => {
                self.show(String::new());
                if self.verbose {
                    self.lines.extend(log_lines(report, output, took));
                }
                if !self.delays_log {
                    self.log();
                }
            }
            _ => {}
        }
    }

    pub fn log(&mut self) {
        self.lines.drain(..).for_each(|line| print(&redaction::text(&line)));
    }

    /// Replaces the progress line, if stderr is a terminal.
    pub fn show(&mut self, line: String) {
        // The line is truncated, because a line that wraps could not be erased.
        let line: String = printable(&line).chars().take(79).collect();
        if line != self.shown && stderr().is_terminal() {
            let _ = write!(stderr(), "\r\x1b[K{line}");
            self.shown = line;
        }
    }
}

/// Reads the GPU code in the files. If that is slow and stderr is a terminal, shows which file is being read.
pub fn read_code(subjects: &[Subject], is_local: bool) -> GpuCode {
    const REFRESH_INTERVAL: Duration = Duration::from_millis(250);
    let (mut watcher, mut due, is_terminal) =
        (Watcher::new(false, false), Instant::now() + REFRESH_INTERVAL, stderr().is_terminal());
    let code = GpuCode::read_with_progress(subjects, is_local, |path, unpacked| {
        if is_terminal && Instant::now() >= due {
            let name = redaction::text(path.rsplit(['/', '\\']).next().unwrap_or(path));
            let amount = if unpacked > 0 { format!(", {} MiB unpacked", unpacked >> 20) } else { String::new() };
            watcher.show(format!("gpuq: reading {}{amount}", grid::cut(&name, 45)));
            due = Instant::now() + REFRESH_INTERVAL;
        }
    });
    watcher.show(String::new());
    code
}

fn log_lines(report: &BackendReport, output: &[u8], took: Duration) -> Vec<String> {
    let rejected = report.rejected.iter().map(|rejected| format!("tried {}: {}", rejected.library, rejected.error));
    let loaded = report.library.iter().map(|library| format!("loaded {library}"));
    let output = String::from_utf8_lossy(output);
    let printed = output.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("printed: {line}"));
    let message = report.message.as_ref().map_or(String::new(), |message| format!(": {message}"));
    let ending = format!("{} after {:.1} ms{message}", report.status.name(), took.as_secs_f64() * 1e3);
    rejected.chain(loaded).chain(printed).chain([ending]).map(|line| format!("{}: {line}", report.name)).collect()
}
