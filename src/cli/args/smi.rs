//! The arguments of `gpuq smi`, which follow nvidia-smi's syntax. The doc comments on the fields are the `--help` text.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::manual::COMMANDS;
use super::options::{Backends, backends};

pub const SMI: &str = "smi";

#[derive(clap::Args, Debug)]
#[command(args_override_self = true)]
pub struct SmiArguments {
    /// Print these fields for each GPU
    #[arg(long, value_name = "FIELD,..")]
    pub query_gpu: Option<String>,
    /// Print these fields for each process
    #[arg(long, value_name = "FIELD,..")]
    pub query_compute_apps: Option<String>,
    /// Print as csv[,noheader][,nounits]
    #[arg(long = "format", value_name = "FORMAT")]
    pub modifiers: Option<String>,
    /// Select by index, UUID, bus ID or serial
    #[arg(short, long, value_name = "ID,..", allow_negative_numbers = true)]
    pub id: Option<String>,
    /// List the GPUs with their UUIDs
    #[arg(short = 'L', long, conflicts_with_all = ["query_gpu", "query_compute_apps", "modifiers", "id", "seconds", "loop_ms"])]
    pub list_gpus: bool,
    /// Repeat at this interval [default: 5]
    #[arg(short = 'l', long = "loop", num_args = 0..=1, default_missing_value = "5", overrides_with = "loop_ms")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub seconds: Option<u32>,
    /// Repeat in milliseconds; also written -lms
    #[arg(long, value_name = "MS", num_args = 0..=1, default_missing_value = "100")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub loop_ms: Option<u32>,
    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    pub filename: Option<PathBuf>,
    /// Choose a vendor: cuda, hip or level-zero
    #[arg(short, long, value_name = "NAME", value_parser = backends)]
    pub backend: Option<Backends>,
}

/// Rewrites a command line for clap. It adds `smi` if gpuq was started as `nvidia-smi`, and spells out `-lms`.
///
/// Returns an error for an unsupported option of nvidia-smi. clap would read `-lgc` as `-l gc`, and `-pm` as `-p -m`.
pub fn normalize(mut words: Vec<OsString>) -> Result<Vec<OsString>, String> {
    let program = words.first().and_then(|program| Path::new(program).file_stem());
    if program.is_some_and(|name| name.eq_ignore_ascii_case("nvidia-smi")) {
        words.insert(1, SMI.into());
    }
    let name_of = |word: &OsString| word.to_string_lossy().split('=').next().unwrap_or_default().to_owned();
    let is_command = |word: &OsString| COMMANDS.iter().any(|manual| word == manual.name);
    let Some(at) =
        words.iter().skip(1).position(is_command).filter(|&at| words[at + 1] == SMI && words[at] != "--from")
    else {
        let is_query = |name: &String| ["--query-gpu", "--query-compute-apps"].contains(&name.as_str());
        return match words.iter().take_while(|word| *word != "--").map(name_of).find(is_query) {
            Some(name) => Err(format!("{name} is an option of nvidia-smi; run gpuq smi {name}=...")),
            None => Ok(words),
        };
    };
    let command = <SmiArguments as clap::Args>::augment_args(clap::Command::new(SMI));
    let spellings = |option: &clap::Arg| {
        [option.get_short().map(|c| format!("-{c}")), option.get_long().map(|name| format!("--{name}"))]
    };
    let known: Vec<String> =
        command.get_arguments().flat_map(spellings).flatten().chain(["-h".into(), "--help".into()]).collect();
    for word in &mut words[at + 2..] {
        let name = name_of(word);
        if name == "-lms" {
            *word = word.to_string_lossy().replacen("-lms", "--loop-ms", 1).into();
        } else if name.starts_with('-') && name.parse::<i64>().is_err() && !known.contains(&name) {
            return Err(format!("smi does not support {name}; it only answers queries, which gpuq smi --help lists"));
        }
    }
    Ok(words)
}
