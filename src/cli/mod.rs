//! The command line, as clap reads it. Help, the man page and the completions all come from here.

mod validate;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand, ValueEnum};

use crate::model::Backend;

pub const EXAMPLES: &str = "\
gpuq                       the full report
gpuq -f table              one line for each GPU
gpuq -q name,memory.free   bare values, for scripts";

pub const BACKEND_NAMES: [&str; 7] = ["level-zero", "hip", "cuda", "nvml", "opencl", "kernel", "all"];

/// Which GPUs this machine has, what they can do, and why one cannot be used
#[derive(Parser, Debug)]
#[command(name = "gpuq", version, disable_help_subcommand = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// List each runtime's devices as a tree
    #[arg(short, long, conflicts_with_all = ["count", "query"])]
    pub list: bool,
    /// Print the number of GPUs
    #[arg(short, long, conflicts_with = "query")]
    pub count: bool,
    /// Print these keys, one row a GPU
    #[arg(short, long, value_name = "KEY,..", value_delimiter = ',')]
    pub query: Vec<String>,
    /// Only level-zero, hip, cuda, nvml, opencl, kernel, all
    #[arg(short, long, global = true, value_name = "NAME", value_delimiter = ',', value_parser = backends)]
    pub backend: Vec<&'static [Backend]>,
    /// Only these: 1, 1.0, hip:1, a PCI address or a UUID
    #[arg(short, long, global = true, value_name = "SEL,..", value_delimiter = ',')]
    pub device: Vec<String>,
    /// Only where this holds, as in 'memory.free>=40GiB'
    #[arg(short, long = "where", global = true, value_name = "COND")]
    pub where_: Vec<String>,
    /// Tiles, partitions and MIG slices as rows
    #[arg(short, long, global = true)]
    pub subdevices: bool,
    /// Also the GPUs that are out of reach
    #[arg(short, long, global = true)]
    pub all: bool,
    /// text, flat, table, csv, json or prometheus
    #[arg(short, long, global = true, value_name = "NAME", hide_possible_values = true, ignore_case = true)]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, global = true)]
    json: bool,
    /// Read snapshots: a file, a folder, or - for stdin
    #[arg(long, global = true, value_name = "PATH")]
    pub from: Vec<PathBuf>,
    /// Also ask what needs a context or runs work
    #[arg(long, global = true)]
    pub active: bool,
    /// The longest wait for the runtimes
    #[arg(long, global = true, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub timeout: Duration,
    /// Show libraries, timings and their output on stderr
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Subcommand, Debug)]
pub enum Command {
    /// Say why each GPU can or cannot be used
    Doctor,
    /// List the keys, with their units and meanings
    Keys {
        /// Only the keys that mention this
        word: Option<String>,
    },
    /// Print the architectures to build for
    Arch {
        /// In this tool's syntax
        #[arg(long = "for", value_name = "TOOL")]
        tool: Option<Tool>,
        /// Print this, as it is, when no GPU suits the tool
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        fallback: Option<String>,
    },
    /// Print the variables that select the freest GPUs
    Pick {
        /// How many GPUs, all of one vendor
        #[arg(short = 'n', value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..))]
        number: u16,
    },
    /// Show how the GPUs are connected
    Topo,
    /// Print each condition that fails
    Check {
        /// KEY OP VALUE, as in usable=true or 'memory.total>=80GB'; count is the number of GPUs
        #[arg(required = true, value_name = "CONDITION")]
        conditions: Vec<String>,
    },
    /// Compare two snapshots, or find the odd ones of many
    Diff {
        /// A file, a folder, or - for stdin
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Print the man page, the JSON Schema or completions
    Generate { what: Generated },
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Text,
    Flat,
    Table,
    Csv,
    Json,
    Prometheus,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    CmakeCuda,
    CmakeHip,
    Torch,
    Nvcc,
    Hipcc,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum Generated {
    Man,
    Schema,
    Bash,
    Zsh,
    Fish,
}

pub fn definition() -> clap::Command {
    let examples: String = EXAMPLES.lines().map(|line| format!("  {line}\n")).collect();
    let template = format!("Examples:\n{examples}\n{{usage-heading}} {{usage}}\n\n{{all-args}}");
    <Cli as clap::CommandFactory>::command().help_template(template)
}

/// Exits with code 2 on wrong usage.
pub fn parse() -> Cli {
    <Cli as clap::FromArgMatches>::from_arg_matches(&definition().get_matches()).unwrap_or_else(|error| error.exit())
}

impl Cli {
    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { self.format.unwrap_or(Format::Text) }
    }

    pub fn named_backends(&self) -> Vec<Backend> {
        self.backend.concat()
    }
}

fn backends(name: &str) -> Result<&'static [Backend], String> {
    const ALL: &[Backend] = &Backend::ALL;
    match (Backend::parse(name.trim()), name.trim().to_lowercase().as_str()) {
        (Some(Backend::Cuda), _) => Ok(&[Backend::Cuda, Backend::Nvml]),
        (Some(backend), _) => Ok(ALL.chunks(1).find(|one| one[0] == backend).unwrap_or_default()),
        (None, "all") => Ok(ALL),
        (None, vendor @ ("amd" | "intel" | "nvidia")) => Err(format!("that is a vendor; use -w vendor={vendor}")),
        (None, "sycl" | "oneapi") => Err("SYCL's keys come from level-zero or opencl".into()),
        (None, _) => Err(format!("unknown backend; use one of {}", BACKEND_NAMES.join(", "))),
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number of seconds above 0".into())
}
