//! The commands. Each one declares which data to collect (a `Survey`), and computes its answer from the resulting
//! snapshots alone.

mod answer;
mod arch;
pub mod can_run;
mod check;
mod diff;
mod doctor;
pub mod generate;
pub mod keys;
mod pick;
mod report;
mod status;
mod test;
mod topo;

use std::path::PathBuf;

pub use answer::{Answer, Context};
use anyhow::{Result, anyhow};

use crate::cli::args::{Cli, Command, Format, PickArguments, Tool};
use crate::cli::choice::Scope;
use crate::cli::redaction;
use crate::cli::render::rows;
use crate::environment::Subject;
use crate::survey::self_test::MemorySize;
use crate::{CanRun, Check, Field, GpuCode, KeyInfo, Link, Snapshot, Survey, keys as key};

/// Expands the keys and patterns of `--query` into fields. On a live machine without `--active`, a pattern omits the
/// keys that need a GPU context, so that no context is created by accident. Those keys are kept if the pattern matches
/// nothing else.
fn fields(cli: &Cli, query: &[String], snapshots: &[Snapshot]) -> Result<Vec<Field>> {
    let is_allowed =
        |field: &Field| cli.options.active || !snapshots.is_empty() || field.keys().iter().all(|key| !key.is_active());
    let mut fields = Vec::new();
    for text in query {
        let mut matching = Field::matching(text, snapshots)?;
        if matching.iter().any(is_allowed) {
            matching.retain(is_allowed);
        }
        fields.extend(matching);
    }
    Ok(fields)
}

/// A command that examines GPUs, with its parsed arguments.
pub enum Task {
    Report(Format),
    List,
    Count,
    Query(Vec<Field>),
    Status,
    Doctor,
    Test(MemorySize),
    CanRun {
        paths: Vec<PathBuf>,
        subjects: Vec<Subject>,
        /// Whether to start the frameworks, as `--run` requests.
        runs: bool,
    },
    Arch {
        tool: Option<Tool>,
        fallback: Option<String>,
    },
    Pick(PickArguments),
    Topo,
    Check(Vec<Check>),
    /// Compares the given fields, or every key if the list is empty.
    Diff(Vec<Field>),
}

impl Task {
    pub fn new(cli: &Cli, snapshots: &[Snapshot]) -> Result<Task> {
        Ok(match &cli.command {
            Some(Command::Status { .. }) => Task::Status,
            Some(Command::Doctor) => Task::Doctor,
            Some(Command::Arch { tool, fallback }) => Task::Arch { tool: *tool, fallback: fallback.clone() },
            Some(Command::Pick(arguments)) => Task::Pick(arguments.clone()),
            Some(Command::CanRun { paths, run }) => {
                let subjects = Subject::of_arguments(paths).map_err(|error| anyhow!(redaction::text(&error)))?;
                Task::CanRun { paths: paths.clone(), subjects, runs: *run }
            }
            Some(Command::Test { memory }) => Task::Test(memory.unwrap_or(MemorySize::Default)),
            Some(Command::Topo) => Task::Topo,
            Some(Command::Check { conditions }) => {
                Task::Check(conditions.iter().map(|text| Check::parse(text, snapshots)).collect::<Result<_, _>>()?)
            }
            Some(Command::Diff { query, .. }) => Task::Diff(fields(cli, query, snapshots)?),
            Some(Command::Keys { .. } | Command::Generate { .. } | Command::Smi(_)) => {
                unreachable!("these commands have no task")
            }
            None if cli.list => Task::List,
            None if cli.count => Task::Count,
            None if cli.query.is_empty() => Task::Report(cli.options.format()),
            None => Task::Query(fields(cli, &cli.query, snapshots)?),
        })
    }

    pub fn survey(&self, is_active: bool) -> Survey {
        let of = |keys: Vec<&KeyInfo>| Survey::of(&keys);
        match self {
            Task::Report(Format::Table | Format::Csv) => Survey::of(&rows::OVERVIEW),
            Task::Diff(fields) if !fields.is_empty() => of(fields.iter().flat_map(Field::keys).collect()),
            // While the driver validates an InfoROM, no program can start CUDA.
            Task::Doctor if is_active => Survey::all().and(&[&key::nvml::INFOROM_IS_CORRUPT]),
            Task::Report(_) | Task::Diff(_) | Task::Doctor => Survey::all(),
            Task::Test(_) => Survey::all().and(&[&key::UTILIZATION, &key::nvml::COMPUTE_PROCESS_LIST]),
            Task::List => Survey::of(&[&key::NAME, &key::SEEN_BY]),
            Task::Count => Survey::of(&[]),
            Task::Query(fields) => of(fields.iter().flat_map(Field::keys).collect()),
            Task::Arch { tool, .. } => Survey::of(&[&key::ARCH]).only_for(arch::vendors(*tool)),
            Task::Status => Survey::glance_at(status::KEYS),
            Task::Pick(PickArguments { wait: Some(_), .. }) => {
                Survey::for_pick().and(&[&key::MEMORY_USED, &key::PCI_MAX_GEN])
            }
            Task::Pick(_) => Survey::for_pick(),
            Task::CanRun { runs, .. } => {
                let survey = if *runs { Survey::for_pick() } else { Survey::of(&[]) };
                survey.and(CanRun::KEYS).and(&[&key::NAME, &key::INTEGRATED, &key::USABLE, &key::HIDDEN_BY])
            }
            Task::Topo => Survey::of(&Link::keys()).and(&[&key::NAME, &key::NUMA_CPUS]),
            Task::Check(checks) => of(checks.iter().flat_map(check::keys).collect()),
        }
    }

    pub fn scope(&self) -> Scope {
        match self {
            Task::Report(Format::Table | Format::Csv) | Task::List | Task::Query(_) | Task::Status | Task::Topo => {
                Scope::Rows
            }
            Task::Report(_) => Scope::Contents,
            Task::Count => Scope::Count,
            Task::Diff(_) => Scope::Comparison,
            Task::Doctor
            | Task::Test(_)
            | Task::Check(_)
            | Task::Pick { .. }
            | Task::Arch { .. }
            | Task::CanRun { .. } => Scope::Verdict,
        }
    }

    /// Returns whether the output is meant for people, and is therefore wrapped to the terminal's width.
    pub fn is_human_readable(&self, format: Format) -> bool {
        let is_bare = matches!(self, Task::Query(_) | Task::Count | Task::Arch { .. } | Task::Pick { .. });
        format == Format::Table || (format == Format::Text && !is_bare)
    }

    /// Returns what `can-run` examines, or an empty slice for any other command.
    pub fn subjects(&self) -> &[Subject] {
        if let Task::CanRun { subjects, .. } = self { subjects } else { &[] }
    }

    pub fn checks(&self) -> &[Check] {
        if let Task::Check(checks) = self { checks } else { &[] }
    }

    pub fn answer(&self, context: Context, code: &GpuCode) -> Result<Answer> {
        let Context { snapshots, output, .. } = context;
        Ok(match self {
            Task::Report(_) => context.complete(report::full(context)),
            Task::List => context.complete(report::list(snapshots)),
            Task::Count => context.complete(report::count(context.chosen.iter().map(|one| one.count).sum())),
            Task::Query(fields) => context.complete(report::query(snapshots, fields, output)),
            Task::Status => context.complete(status::answer(snapshots, output)),
            Task::Topo => context.complete(topo::answer(snapshots, output)),
            Task::Test(_) => test::answer(context),
            Task::Doctor => doctor::answer(context, code),
            Task::Arch { tool, fallback } => arch::answer(context, *tool, fallback.as_deref()),
            Task::Pick(arguments) => pick::answer(context, arguments.number.into(), &arguments.command)?,
            Task::CanRun { paths, .. } => can_run::answer(context, paths, code),
            Task::Check(checks) => check::answer(context, checks),
            Task::Diff(fields) => diff::answer(context, fields)?,
        })
    }
}
