//! The `gpuq` command: argument parsing, the subcommands, and the rendering of their output.

mod app;
mod args;
mod blocking;
mod choice;
mod command;
mod desk;
mod exit;
mod input;
mod launch;
mod notes;
mod progress;
mod queue;
mod redaction;
mod render;
mod repeat;
mod request;
mod self_test;
mod smi;

use std::process::ExitCode;

/// Runs the command that the process's arguments describe.
pub fn main() -> ExitCode {
    let code = run(args::parse()).unwrap_or_else(|error| {
        notes::print(&redaction::text(&format!("{error:#}")));
        exit::Exit::Usage as u8
    });
    ExitCode::from(code)
}

fn run(mut cli: args::Cli) -> anyhow::Result<u8> {
    cli.validate()?;
    match cli.command.take() {
        Some(args::Command::Smi(arguments)) => smi::run(cli, arguments),
        command => Ok(app::run(args::Cli { command, ..cli })? as u8),
    }
}
