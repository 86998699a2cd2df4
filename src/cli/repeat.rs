//! Repeats a command at a fixed interval, for `--loop`.

use std::io::Write;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cli::args::Format;
use crate::cli::command::{Answer, Task};
use crate::cli::notes::Note;
use crate::cli::redaction;
use crate::cli::render::Output;
use crate::cli::request::Request;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// Prints a sample at each interval, until nothing reads the output. The argument of `sample` is true for the first
/// sample. Only the first sample's error is returned, because it shows that the request itself is wrong.
pub fn samples(interval: Duration, out: &mut dyn Write, mut sample: impl FnMut(bool) -> Result<Answer>) -> Result<()> {
    let (start, mut answer, mut earlier_notes) = (Instant::now(), sample(true)?, Vec::new());
    loop {
        // A lasting problem is reported once, unless the screen has been cleared since.
        let notes: Vec<Note> = answer.notes.clone();
        if !answer.stdout.starts_with(CLEAR_SCREEN) {
            answer.notes.retain(|note| !earlier_notes.contains(note));
        }
        earlier_notes = notes;
        if !answer.print(out)? {
            return Ok(());
        }
        // The times are counted from the start, so that they do not drift. A time that a slow sample missed is skipped.
        let late = start.elapsed().as_nanos() % interval.as_nanos();
        thread::sleep(interval - Duration::from_nanos(late as u64));
        let failed = |error| Answer::new(String::new(), false).with_notes([redaction::text(&format!("{error:#}"))]);
        answer = sample(false).unwrap_or_else(failed);
    }
}

/// Repeats `status` or a query.
pub fn request(mut request: Request, interval: Duration, out: &mut dyn Write) -> Result<()> {
    let Output { format, is_terminal, .. } = request.output;
    // JSON is indented on a terminal, but each sample must be one line.
    request.output.is_terminal &= format != Format::Json;
    samples(interval, out, |is_first| {
        let mut snapshots = Vec::new();
        let code = request.gather(&mut snapshots)?;
        let mut answer = request.answer(&mut snapshots, &code)?;
        let (time, text) = (snapshots[0].time.as_deref().unwrap_or_default(), &answer.stdout);
        answer.stdout = match (&request.task, format) {
            (_, Format::Csv) if !is_first => text.split_once('\n').map_or("", |(_header, rows)| rows).into(),
            (Task::Status, Format::Text) if is_terminal => format!("{CLEAR_SCREEN}{time}\n{text}"),
            (Task::Status, Format::Text) => format!("{time}\n{text}\n"),
            _ => return Ok(answer),
        };
        Ok(answer)
    })
}
