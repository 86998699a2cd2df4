//! The `gpuq` command: argument parsing, the subcommands, and the rendering of their output.

mod app;
mod args;
mod blocking;
mod choice;
mod command;
mod exit;
mod input;
mod launch;
mod notes;
mod progress;
mod redaction;
mod render;

use std::process::ExitCode;

/// Runs the command that the process's arguments describe.
pub fn main() -> ExitCode {
    let code = app::run(args::parse()).unwrap_or_else(|error| {
        notes::print(&redaction::text(&format!("{error:#}")));
        exit::Exit::Usage
    });
    ExitCode::from(code as u8)
}
