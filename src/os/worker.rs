//! The settings for starting a worker. A worker is a copy of this program that runs in a child process, so that a crash
//! or hang in a driver does not affect the main process.

use std::path::Path;
use std::process::Command;

use super::library::path_in;

pub struct Launch<'a> {
    /// The program to start. `None` means this program.
    pub program: Option<&'a Path>,
    pub arguments: &'a [&'a str],
    /// The environment variables to set. A variable whose value is `None` is removed.
    pub variables: &'a [(&'a str, Option<&'a str>)],
    /// The environment variables that contain a path. The paths are made absolute, because a worker has a different
    /// working directory.
    pub path_variables: &'a [String],
    /// Whether to capture what the worker prints, instead of discarding it.
    pub capture_output: bool,
    /// Whether the worker may call `wait_until_resumed`, which it can do once.
    pub may_pause: bool,
}

impl Launch<'_> {
    pub fn set_variables(&self, command: &mut Command) {
        for (name, value) in self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        self.path_variables.iter().for_each(|name| make_absolute(command, name));
    }
}

pub fn make_absolute(command: &mut Command, variable: &str) {
    if let Some(path) = path_in(variable).and_then(|path| std::path::absolute(path).ok()) {
        command.env(variable, path);
    }
}
