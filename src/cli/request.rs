//! [`Request`], which takes the snapshot that a command needs and computes the command's answer.

use std::thread;

use anyhow::Result;

use crate::backend::vulkan;
use crate::cli::args::{Cli, Format, Options};
use crate::cli::choice::{Chosen, Scope};
use crate::cli::command::can_run::trials;
use crate::cli::command::{Answer, Context, Task};
use crate::cli::progress::{self, Watcher};
use crate::cli::render::{Output, wrap};
use crate::cli::{input, redaction, self_test};
use crate::survey::DEFAULT_TIMEOUT;
use crate::{Check, GpuCode, Selection, Snapshot, Survey};

/// A command with its parsed arguments and output settings. `answer` can be called repeatedly with new snapshots.
pub struct Request<'a> {
    options: &'a Options,
    pub task: Task,
    pub selection: Selection,
    survey: Survey,
    pub output: Output,
}

impl<'a> Request<'a> {
    pub fn new(cli: &'a Cli, saved: &[Snapshot], output: Output) -> Result<Request<'a>> {
        let options = &cli.options;
        let (mut selection, task) = (options.selection(saved)?, Task::new(cli, saved)?);
        selection.slices = matches!(task, Task::Pick(_) | Task::Test(_));
        selection.unreserved = matches!(&task, Task::Pick(pick) if pick.exclusive);
        selection.npus = matches!(task, Task::List | Task::Report(Format::Json))
            || matches!(task, Task::Status if output.format == Format::Json);
        if options.redact && task.scope() == Scope::Verdict {
            redaction::check_filters_survive_redaction(&selection, task.checks())?;
        }
        let survey =
            task.survey(options.active).enough_for(&selection).active(options.active).keep_output(options.verbose);
        let survey = options.timeout.into_iter().fold(survey, Survey::timeout);
        Ok(Request { options, task, selection, survey, output })
    }

    /// Adds a snapshot of this machine, unless the snapshots come from files. Returns the software that `can-run` or
    /// `doctor` judges.
    pub fn gather(&self, snapshots: &mut Vec<Snapshot>) -> Result<GpuCode> {
        let (mut watcher, is_local) =
            (Watcher::new(self.options.verbose, self.options.redact), !self.output.is_from_files);
        let mut take = |survey: &Survey| survey.run_with_progress(|progress| watcher.update(progress));
        let subjects = self.task.subjects();
        let read = || match self.task {
            Task::Doctor => GpuCode::of_active_frameworks(),
            _ => progress::read_code(subjects, is_local),
        };
        let needs_code = !subjects.is_empty() || (is_local && matches!(self.task, Task::Doctor));
        let mut survey = || is_local.then(|| take(&self.survey)).transpose();
        let (mut code, surveyed) = if needs_code { in_parallel(read, survey) } else { (GpuCode::default(), survey()) };
        if let Some(mut snapshot) = surveyed? {
            // Starting Vulkan is slow, so it is queried only when a file turns out to need it.
            if code.files.iter().any(|file| file.contents.has_vulkan) && !snapshot.was_asked(vulkan::BACKEND) {
                snapshot = take(&self.survey.clone().and(&[&vulkan::INDEX]))?;
            }
            if let Task::CanRun { runs: true, .. } = self.task {
                let timeout = self.options.timeout.unwrap_or(DEFAULT_TIMEOUT);
                trials::run(&snapshot, &self.selection, &mut code, timeout)?;
            }
            if let Task::Test(size) = self.task {
                if self_test::wait_for_fresh_load(&snapshot, &self.selection) {
                    snapshot = take(&self.survey)?;
                }
                self_test::run(&mut snapshot, &self.selection, &self.survey, size)?;
            }
            snapshots.push(snapshot);
        }
        code.environments.iter().for_each(|environment| redaction::add_path(&environment.root));
        input::assign_titles(snapshots);
        redaction::learn(snapshots);
        watcher.log();
        Ok(code)
    }

    /// Applies the selection and any redaction to the snapshots, and computes the answer from them.
    pub fn answer(&self, snapshots: &mut [Snapshot], code: &GpuCode) -> Result<Answer> {
        let &Request { ref task, ref selection, ref survey, output, .. } = self;
        for condition in selection.conditions.iter().chain(task.checks().iter().map(Check::condition)) {
            condition.validate(snapshots)?;
        }
        let mut chosen = Vec::new();
        for snapshot in &mut *snapshots {
            chosen.push(Chosen::of(snapshot, selection, task.scope(), output.is_from_files.then_some(survey)));
            redaction::apply(snapshot);
        }
        let mut answer = task.answer(Context { snapshots, selection, chosen: &chosen, output }, code)?;
        answer.stdout = output.with_safe_symbols(answer.stdout);
        if task.is_human_readable(output.format) {
            answer.stdout = wrap::fit(answer.stdout, output.width);
        }
        answer.gaps.has_unreadable_input = output.unread > 0 || !code.problems.is_empty();
        Ok(answer)
    }
}

/// Runs `read` on a second thread while `survey` runs, because the two take about equally long.
fn in_parallel<T>(read: impl Fn() -> GpuCode + Send + Copy, survey: impl FnOnce() -> T) -> (GpuCode, T) {
    thread::scope(|scope| {
        let reader = thread::Builder::new().spawn_scoped(scope, read);
        let surveyed = survey();
        // Starting the thread fails if the process limit is reached. The files are then read on this thread.
        let code = reader.map_or_else(|_| read(), |reader| reader.join().expect("reading files does not panic"));
        (code, surveyed)
    })
}
