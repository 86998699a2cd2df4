//! The steps of one run: read the input, build a request, take a snapshot, compute the answer and print it.

use std::io;
use std::path::PathBuf;

use anyhow::Result;

use crate::Snapshot;
use crate::cli::args::{Cli, Command};
use crate::cli::command::{self, Answer, Task};
use crate::cli::exit::Exit;
use crate::cli::input::Input;
use crate::cli::render::Output;
use crate::cli::request::Request;
use crate::cli::{launch, notes, queue, redaction, repeat};

pub fn run(cli: Cli) -> Result<Exit> {
    let Cli { options, command, .. } = &cli;
    if options.redact {
        redaction::enable();
    }
    let output = Output::for_stdout(options.format());
    let files = match command {
        Some(Command::Keys { word }) => {
            return finish(command::keys::answer(word.as_deref(), &options.named_backends(), options.all, output));
        }
        Some(Command::Generate { what }) => return finish(command::generate::answer(*what)?),
        Some(Command::Diff { files, .. }) => [&options.from[..], files].concat(),
        _ => options.from.clone(),
    };
    // The files are read first, because the arguments may name keys that only a newer gpuq's snapshot has.
    let (mut snapshots, unread) = read_input(&files, options.redact);
    let request = Request::new(&cli, &snapshots, Output { is_from_files: !files.is_empty(), unread, ..output })?;
    if !files.is_empty() && snapshots.is_empty() {
        return Ok(Exit::Usage);
    }
    if let Some(interval) = cli.interval {
        return repeat::request(request, interval, &mut io::stdout()).map(|()| Exit::Answered);
    }
    if let (Task::Pick(arguments), []) = (&request.task, &files[..]) {
        let (mut answer, held) = queue::pick(&request, arguments)?;
        answer.program.iter_mut().for_each(|program| crate::os::Held::pass_on(&held, program));
        return finish(answer);
    }
    let code = request.gather(&mut snapshots)?;
    let answer = request.answer(&mut snapshots, &code)?;
    // The process is about to exit, which frees a large fleet's snapshots faster than dropping them would.
    std::mem::forget(snapshots);
    finish(answer)
}

/// Returns the snapshots in the files, and the number of inputs that could not be read. Each skipped or unreadable
/// input is reported on stderr.
fn read_input(files: &[PathBuf], redact: bool) -> (Vec<Snapshot>, usize) {
    let Input { snapshots, problems, notes } = Input::read(files);
    for line in problems.iter().chain(&notes) {
        // The message can contain the name of a host that returned no snapshot. `--redact` learns host names from the
        // snapshots, so it would miss that name. The whole message is therefore replaced.
        notes::print(if redact { "an input was not read; run without --redact to see which, and why" } else { line });
    }
    (snapshots, problems.len())
}

/// Prints the answer and returns the exit code. If the answer has a program to run (`pick -- COMMAND`), this function
/// runs it and does not return.
fn finish(answer: Answer) -> Result<Exit> {
    answer.print(&mut io::stdout())?;
    match answer.program {
        Some(program) => launch::exec(program),
        None => Ok(Exit::of(answer.reply, answer.gaps)),
    }
}
