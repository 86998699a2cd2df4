//! `gpuq generate`: prints the man page, the JSON Schema of a snapshot, or a shell completion script.

mod completions;
mod man;

use anyhow::Result;
use clap_complete::Shell;

use super::answer::Answer;
use crate::cli::args::Generated;

pub fn answer(what: Generated) -> Result<Answer> {
    let text = match what {
        Generated::Man => man::page()?,
        Generated::Schema => crate::Snapshot::json_schema() + "\n",
        Generated::Bash => completions::script(Shell::Bash),
        Generated::Zsh => completions::script(Shell::Zsh),
        Generated::Fish => completions::script(Shell::Fish),
        Generated::Powershell => completions::script(Shell::PowerShell),
    };
    Ok(Answer::new(text, true))
}
