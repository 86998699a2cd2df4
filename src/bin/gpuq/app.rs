//! One run: get the snapshots, choose the rows, answer, and say how it went.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::thread;

use anyhow::{Context as _, Result};
use gpuq::{Check, GpuCode, Selection, Survey};

use crate::args::{Cli, Command, Format, Options};
use crate::blocking::BlockingStream;
use crate::choice::{Chosen, Scope};
use crate::command::{self, Answer, Context, Task};
use crate::exit::Exit;
use crate::input::{self, Input};
use crate::progress::{self, Watcher};
use crate::render::{Output, width_of, wrap};
use crate::{launch, notes, redaction};

pub fn run(cli: Cli) -> Result<Exit> {
    cli.validate()?;
    if cli.options.redact {
        redaction::turn_on();
    }
    // An older console of Windows shows the codes for colour as text until it is told not to.
    anstyle_query::windows::enable_ansi_colors();
    let colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    let output = Output {
        format: cli.options.format(),
        is_terminal: io::stdout().is_terminal(),
        width: width_of(io::stdout()),
        colour,
        is_from_files: false,
        unread: 0,
    };
    let files = match &cli.command {
        Some(Command::Keys { word }) => {
            return finish(command::keys::answer(
                word.as_deref(),
                &cli.options.named_backends(),
                cli.options.all,
                output,
            ));
        }
        Some(Command::Generate { what }) => return finish(command::generate::answer(*what)?),
        Some(Command::Diff { files, .. }) => [&cli.options.from[..], files].concat(),
        _ => cli.options.from.clone(),
    };

    // Files come first, since they may hold keys that only a later gpuq has.
    let Input { mut snapshots, problems: unreadable, notes: passed_over } = Input::read(&files);
    let output = Output { is_from_files: !files.is_empty(), unread: unreadable.len(), ..output };
    for line in unreadable.iter().chain(&passed_over) {
        // Such a line can name a host that gave no snapshot, and so is unknown to the redactor.
        notes::print(if cli.options.redact {
            "an input was not read; run without --redact to see which, and why"
        } else {
            line
        });
    }
    let (mut selection, task) = (cli.options.selection(&snapshots)?, Task::new(&cli, &snapshots)?);
    selection.slices = matches!(task, Task::Pick { .. });
    selection.npus = matches!(task, Task::List | Task::Report(Format::Json))
        || matches!(task, Task::Status if output.format == Format::Json);
    if cli.options.redact && task.scope() == Scope::Verdict {
        redaction::check_filters_survive_redaction(&selection, task.checks())?;
    }
    let survey = survey(&cli.options, &selection, &task);
    let mut watcher = Watcher::new(cli.options.verbose, cli.options.redact);
    if !files.is_empty() && snapshots.is_empty() {
        return Ok(Exit::Usage);
    }
    let (code, surveyed) = read_code_beside(task.paths(), || {
        files.is_empty().then(|| survey.run_watching(|progress| watcher.see(progress))).transpose()
    });
    snapshots.extend(surveyed?);
    input::assign_titles(&mut snapshots);
    redaction::learn(&snapshots);
    watcher.log();

    for condition in selection.conditions.iter().chain(task.checks().iter().map(Check::condition)) {
        condition.validate(&snapshots)?;
    }
    let mut chosen = Vec::new();
    for snapshot in &mut snapshots {
        chosen.push(Chosen::of(snapshot, &selection, task.scope(), Some(&survey).filter(|_| !files.is_empty())));
        redaction::apply(snapshot);
    }
    // Freeing a large fleet takes longer than leaving it to the system.
    let context = Context { snapshots: snapshots.leak(), selection: &selection, chosen: &chosen, output };
    let mut answer = task.answer(context, &code)?;
    answer.stdout = output.with_safe_symbols(answer.stdout);
    if task.is_human_readable(output.format) {
        answer.stdout = wrap::fit(answer.stdout, output.width);
    }
    answer.gaps.has_unreadable_input = !unreadable.is_empty() || !code.problems.is_empty();
    finish(answer)
}

/// The files are read while the runtimes start, which takes about as long.
fn read_code_beside<T>(paths: &[PathBuf], survey: impl FnOnce() -> T) -> (GpuCode, T) {
    if paths.is_empty() {
        return (GpuCode::default(), survey());
    }
    thread::scope(|scope| {
        let reader = thread::Builder::new().spawn_scoped(scope, || progress::read_code(paths));
        let surveyed = survey();
        // At the limit on processes there is no second thread.
        let code = reader
            .map_or_else(|_| progress::read_code(paths), |reader| reader.join().expect("reading files does not panic"));
        (code, surveyed)
    })
}

fn survey(options: &Options, selection: &Selection, task: &Task) -> Survey {
    let survey = task.survey().enough_for(selection).active(options.active).keep_output(options.verbose);
    match options.timeout {
        Some(timeout) => survey.timeout(timeout),
        None => survey,
    }
}

/// Prints the answer, and runs its program if it has one.
fn finish(answer: Answer) -> Result<Exit> {
    let mut stdout = BlockingStream(io::stdout().lock());
    match stdout.write_all(answer.stdout.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        written => written.context("cannot write the answer")?,
    }
    for note in &answer.notes {
        note.print();
    }
    match answer.program {
        Some(program) => launch::exec(program),
        None => Ok(Exit::of(answer.reply, answer.gaps)),
    }
}
