//! What the system is told to start a worker: this program again, in a process that can do no harm.

use std::path::Path;
use std::process::Command;

use super::library::path_in;

pub struct Launch<'a> {
    /// The program to start. `None` means this program.
    pub program: Option<&'a Path>,
    pub arguments: &'a [&'a str],
    /// The variables to set, or with no value to remove.
    pub variables: &'a [(&'static str, Option<&'static str>)],
    /// The variables that hold a path. They are made absolute, since a worker runs in another folder.
    pub path_variables: &'a [String],
    /// Whether to keep what the worker prints.
    pub capture_output: bool,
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
