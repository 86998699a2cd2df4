//! The subcommands and their arguments. The doc comments on the clap items are the `--help` text.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ContextValue;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use super::format;
use super::manual::{MAIN, Manual};
use super::options::{Options, seconds};
use super::smi::{self, SMI, SmiArguments};
use crate::cli::blocking::BlockingStream;
use crate::cli::render::{printable, width_of, wrap};

use crate::survey::self_test::{MIB, MemorySize};

const SHARED_HEADING: &str = "Common options";

/// Show a machine's GPUs, their capabilities, and why one cannot be used
#[derive(Parser, Debug)]
#[command(name = "gpuq", version, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[arg(skip)]
    pub command_name: &'static str,
    /// List each runtime's devices as a tree
    #[arg(short, long, conflicts_with_all = ["count", "query"])]
    pub list: bool,
    /// Print the number of GPUs
    #[arg(short, long, conflicts_with = "query")]
    pub count: bool,
    /// Print these keys or patterns, one line per GPU
    #[arg(short, long, value_name = "KEY,..", value_delimiter = ',')]
    pub query: Vec<String>,
    /// Repeat -q or status at this interval
    #[arg(long = "loop", value_name = "SECONDS", value_parser = seconds)]
    pub interval: Option<Duration>,

    #[command(flatten)]
    pub options: Options,
}

#[derive(Subcommand, Debug)]
pub enum Command {
    /// Show each GPU's load, health and processes
    Status {
        /// Repeat at this interval until interrupted
        #[arg(long = "loop", value_name = "SECONDS", value_parser = seconds)]
        interval: Option<Duration>,
    },
    /// Diagnose why a GPU is unusable or unhealthy
    Doctor,
    /// Prove that each GPU computes correctly, and measure its speed
    Test {
        /// Verify this much memory, or all [default: up to 1GiB]
        #[arg(long, value_name = "SIZE", value_parser = memory_size)]
        memory: Option<MemorySize>,
    },
    /// Check whether a Python environment or a program can use each GPU
    CanRun {
        /// Check this environment, program, library, wheel, directory or
        /// installed package [default: the active Python environment]
        #[arg(value_name = "PATH", verbatim_doc_comment)]
        paths: Vec<PathBuf>,
        /// Also start each framework and run one operation on the GPU
        #[arg(long)]
        run: bool,
    },
    /// List the keys, with their units and meanings
    Keys {
        /// List only the keys whose name or meaning contains this word
        word: Option<String>,
    },
    /// Print the architectures to build for
    Arch {
        /// Use this tool's syntax: cmake-cuda, cmake-hip, torch,
        /// nvcc, hipcc, ocloc or icpx
        #[arg(long = "for", value_name = "TOOL", hide_possible_values = true, verbatim_doc_comment)]
        tool: Option<Tool>,
        /// Print this text instead if no GPU suits the tool
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        fallback: Option<String>,
    },
    /// Select the least used GPUs, and print variables or run a command
    Pick(PickArguments),
    /// Answer nvidia-smi's queries, for any vendor
    Smi(SmiArguments),
    /// Show how the GPUs are connected
    Topo,
    /// Test conditions on every GPU, and print the ones that fail
    Check {
        /// Require KEY OP VALUE, as in usable=true or
        /// 'memory.total>=80GB'; count is the number of GPUs
        #[arg(required = true, value_name = "CONDITION", verbatim_doc_comment)]
        conditions: Vec<String>,
    },
    /// Compare two snapshots or GPUs, or find the outliers in a fleet
    Diff {
        /// Read snapshots from this file or directory, or - for stdin
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Compare only these keys or patterns
        #[arg(short, long, value_name = "KEY,..", value_delimiter = ',')]
        query: Vec<String>,
    },
    /// Print the man page, the JSON Schema or shell completions
    Generate {
        /// Choose man, schema, bash, zsh, fish or powershell
        #[arg(hide_possible_values = true)]
        what: Generated,
    },
}

#[derive(Args, Clone, Debug)]
pub struct PickArguments {
    /// Select this many GPUs of one vendor
    #[arg(short = 'n', value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..))]
    pub number: u16,
    /// Take only unreserved GPUs, and do not share them
    #[arg(long)]
    pub exclusive: bool,
    /// Wait for suitable GPUs, for at most SECONDS if given
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, require_equals = true, default_missing_value = "inf")]
    #[arg(value_parser = time_limit)]
    pub wait: Option<Duration>,
    /// Run this command on the selected GPUs and return its exit code
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

fn memory_size(text: &str) -> Result<MemorySize, String> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(MemorySize::All);
    }
    let bytes = text.parse::<bytesize::ByteSize>().ok().map(|size| size.0).filter(|&bytes| bytes >= MIB);
    bytes.map(MemorySize::Bytes).ok_or("expected all, or a size of at least 1MiB, such as 8GiB".into())
}

fn time_limit(text: &str) -> Result<Duration, String> {
    match text {
        "inf" => Ok(Duration::MAX),
        "0" => Ok(Duration::ZERO),
        _ => seconds(text),
    }
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    CmakeCuda,
    CmakeHip,
    Torch,
    Nvcc,
    Hipcc,
    Ocloc,
    #[value(alias = "sycl", alias = "dpcpp")]
    Icpx,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum Generated {
    Man,
    Schema,
    Bash,
    Zsh,
    Fish,
    Powershell,
}

pub fn definition() -> clap::Command {
    let template = format!("Examples:\n{}\n{{usage-heading}} {{usage}}\n\n{{all-args}}", indented(MAIN.examples));
    // The shared options are added to each command instead of being clap global options. With a global option, a list
    // given after the command would replace the list given before it.
    Cli::command().help_template(template).mut_subcommands(|command| command.defer(complete))
}

/// Adds the shared options and the help text to a command. This runs only for the command that was typed.
fn complete(command: clap::Command) -> clap::Command {
    let manual = Manual::of(command.get_name());
    let (description, examples, codes) = (manual.description, indented(manual.examples), indented(manual.exit_codes));
    let template = format!(
        "{description}\n\n{{usage-heading}} {{usage}}\n\n{{all-args}}\n\nExamples:\n{examples}\nExit codes:\n{codes}"
    );
    if manual.name == SMI {
        return command.help_template(template);
    }
    Options::augment_args(command.next_help_heading(SHARED_HEADING)).help_template(template).mut_args(|argument| {
        let is_unused = argument.get_help_heading() == Some(SHARED_HEADING) && !manual.uses(argument.get_id().as_str());
        match argument.get_id().as_str() {
            _ if is_unused => argument.hide(true),
            "format" => argument.help(format!("Print as {}", format::list(manual.formats))),
            "all" if manual.options.is_some() => argument.help("Include the keys of every backend"),
            _ => argument,
        }
    })
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

/// Parses the process's arguments. Exits with code 2 if they are invalid.
pub fn parse() -> Cli {
    let refuse = |message| exit(clap::Error::raw(clap::error::ErrorKind::UnknownArgument, printable(message)));
    let words = smi::normalize(std::env::args_os().collect());
    let matches = definition()
        .try_get_matches_from(words.as_ref().unwrap_or_else(|message| refuse(message)))
        .unwrap_or_else(|error| exit(error));
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| exit(error));
    if let Some((name, after_command)) = matches.subcommand() {
        cli.command_name = Manual::of(name).name;
        if name != SMI {
            cli.options.extend(Options::from_arg_matches(after_command).unwrap_or_else(|error| exit(error)));
        }
    }
    match &mut cli.command {
        Some(Command::Status { interval }) => cli.interval = interval.or(cli.interval),
        Some(Command::Diff { query, .. }) => query.append(&mut cli.query),
        // clap does not distinguish `pick --` from `pick`. Add an empty program name, so that `validate` rejects a `--`
        // that has no command after it.
        Some(Command::Pick(PickArguments { command, .. }))
            if command.is_empty() && std::env::args_os().any(|word| word == "--") =>
        {
            command.push(OsString::new());
        }
        _ => {}
    }
    cli
}

/// Prints clap's error or help text and exits. Unlike `clap::Error::exit`, this escapes control characters in the
/// user's arguments.
fn exit(mut error: clap::Error) -> ! {
    // Escape the arguments before formatting the error. Afterwards, a newline in an argument could not be distinguished
    // from clap's own newlines.
    let context: Vec<_> = error.context().map(|(kind, value)| (kind, value.clone())).collect();
    for (kind, value) in context {
        let escaped = match value {
            ContextValue::String(text) => ContextValue::String(printable(&text).into()),
            ContextValue::StyledStrs(tips) => ContextValue::StyledStrs(
                tips.iter().map(|tip| printable(&tip.to_string()).into_owned().into()).collect(),
            ),
            other => other,
        };
        error.insert(kind, escaped);
    }
    let text: String = error.to_string().lines().map(|line| format!("{}\n", printable(line))).collect();
    let text = wrap::fit(text, if error.use_stderr() { width_of(io::stderr()) } else { width_of(io::stdout()) });
    let mut stream: Box<dyn Write> = if error.use_stderr() { Box::new(io::stderr()) } else { Box::new(io::stdout()) };
    let _ = BlockingStream(&mut stream).write_all(text.as_bytes());
    std::process::exit(error.exit_code())
}
