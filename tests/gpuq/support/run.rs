//! The output of a run, and assertions that print all of that output when they fail.

use std::fmt;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value as Json;

use super::{GPUQ, project};

/// The product's source code, without its comments.
static SOURCE: LazyLock<String> = LazyLock::new(|| {
    let lines = Command::new("grep").args(["-rhv", "^ *//"]).arg(project("src")).output().unwrap();
    String::from_utf8(lines.stdout).unwrap()
});

static SCHEMA: LazyLock<jsonschema::Validator> = LazyLock::new(|| {
    let schema = Command::new(GPUQ).args(["generate", "schema"]).output().unwrap().stdout;
    jsonschema::validator_for(&serde_json::from_slice(&schema).unwrap()).unwrap()
});

pub struct Run {
    command: String,
    pub code: Option<i32>,
    is_code_checked: bool,
    pub out: String,
    pub err: String,
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\n$ {}\nexit {:?}\n--- stdout\n{}--- stderr\n{}", self.command, self.code, self.out, self.err)
    }
}

impl Run {
    /// Runs the command, and validates each snapshot in its output against the schema.
    pub fn of(command: &mut Command) -> Run {
        let output = command.output().unwrap();
        let run = Run {
            command: format!("{command:?}"),
            code: output.status.code(),
            is_code_checked: false,
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8_lossy(&output.stderr).into(),
        };
        assert!(!run.err.contains("panicked"), "{run}");
        for snapshot in run.out.lines().filter(|line| line.starts_with("{\"schema\":")) {
            if let Err(error) = SCHEMA.validate(&serde_json::from_str(snapshot).unwrap()) {
                panic!("{}: {error}{run}", error.instance_path());
            }
        }
        run
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        assert_eq!(self.code, Some(code), "{self}");
        Run { is_code_checked: true, ..self }
    }

    /// Asserts that stdout is exactly `expected`, in which `|` represents a tab.
    #[track_caller]
    pub fn prints(self, expected: &str) -> Run {
        assert_eq!(self.out.replace('\t', "|"), expected, "{self}");
        self.rule_out_silent_failure()
    }

    /// Asserts that a run with empty output exited with 0 or had its exit code checked, because a failed run may also
    /// print nothing.
    #[track_caller]
    fn rule_out_silent_failure(self) -> Run {
        assert!(
            !self.out.is_empty() || self.is_code_checked || self.code == Some(0),
            "check the exit code first{self}"
        );
        self
    }

    /// Asserts that stdout contains each of these strings. Consecutive spaces in stdout count as one.
    #[track_caller]
    pub fn shows(self, parts: &[&str]) -> Run {
        let squeezed = self.out.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        for part in parts {
            assert!(squeezed.contains(part), "no '{part}' in stdout{self}");
        }
        self
    }

    /// Asserts that stdout has none of these pieces of gpuq's messages. Each must still be in the source, because the
    /// check would otherwise always pass once the message is reworded.
    #[track_caller]
    pub fn lacks(self, phrases: &[&str]) -> Run {
        for phrase in phrases {
            assert!(SOURCE.contains(phrase), "no message has '{phrase}' any more");
        }
        self.omits(phrases)
    }

    /// Asserts that stdout has none of these values, such as a secret or a device's name.
    #[track_caller]
    pub fn omits(self, values: &[&str]) -> Run {
        for value in values {
            assert!(!self.out.contains(value), "'{value}' in stdout{self}");
        }
        self.rule_out_silent_failure()
    }

    /// Returns stdout without the time of a snapshot, and without the lines that say that the snapshot is a saved one.
    pub fn timeless(&self) -> String {
        let without_time = |line: &str| match line.split_once("\"time\":\"") {
            Some((before, after)) => format!("{}{}", before.trim_end_matches(','), after.split_once('"').unwrap().1),
            None => line.into(),
        };
        self.out
            .split_inclusive('\n')
            .filter(|line| !line.trim_start().starts_with("Saved") && !line.starts_with("Only the machine was judged"))
            .map(without_time)
            .collect()
    }

    /// Asserts that stderr contains each of these strings.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Run {
        for part in parts {
            assert!(self.err.contains(part), "no '{part}' in stderr{self}");
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}{self}"))
    }

    /// Returns one backend's entry in the snapshot.
    #[track_caller]
    pub fn backend(&self, name: &str) -> Json {
        self.json()["backends"].as_array().unwrap().iter().find(|backend| backend["name"] == name).unwrap().clone()
    }
}
