//! The command line, on top of the library. docs/architecture.md is the map.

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

fn main() -> ExitCode {
    gpuq::init();
    let code = app::run(args::parse()).unwrap_or_else(|error| {
        notes::print(&redaction::text(&format!("{error:#}")));
        exit::Exit::Usage
    });
    ExitCode::from(code as u8)
}
