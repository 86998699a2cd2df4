//! Detects the hosts that returned no snapshot in the output of `ssh`, `clush`, `pdsh` or `srun`.
//!
//! These tools can start each line with a label, such as `node7: `, that names the host or task. The difficulty is that
//! a failed host's line, `node7: …`, looks much like a login banner's `Notice: …`.

use std::collections::HashSet;

use super::limits::MAX_HOSTS;
use super::other_text::quote;
use super::stray_lines::StrayLines;
use crate::backend;
use crate::model::{Error, Snapshot};

/// The programs that run a command on many hosts. They prefix each host's lines with its name or task number, and also
/// print lines of their own, such as `srun: error: …`.
const LAUNCHERS: [&str; 4] = ["clush", "srun", "salloc", "pdsh"];
/// The separator line that `clush -b` prints above and below each list of host names.
const CLUSH_SEPARATOR: &[u8] = b"---------------";
/// The words that mark a launcher's own line as a failure. Its other lines are progress messages.
const LAUNCHER_FAILURES: [&str; 9] =
    ["error", "fatal", "fail", "exited", "timeout", "abort", "terminated", "cancelled", "killed"];
/// Words that can start a line as `WORD: ` and must not be mistaken for a host name. They are programs that prefix
/// their messages with their own name (`bash: …`), and words from login banners (`Notice: …`).
const NON_HOST_LABELS: &str = "bash sh zsh perl stty mesg tput slurmstepd sbatch gpuq \
    note notice warning info tip hint load usage users cpu docs memory ipv4 ipv6";
/// Fragments of the errors that a shell, the dynamic linker or ssh prints when gpuq could not run. They are specific
/// because a login banner can also contain a word such as "denied".
const LAUNCH_ERRORS: &[&str] = &[
    ": gpuq: ",
    "gpuq: command not found",
    "gpuq: Command not found",
    "command not found: gpuq",
    "gpuq: not found",
    "gpuq: No such file",
    "gpuq’: No such file",
    "gpuq': No such file",
    "gpuq: exec format error",
    "gpuq: Permission denied",
    "gpuq: cannot execute",
    "gpuq: error while loading",
    "not found (required by",
    "ssh: connect to host",
    "ssh: Could not resolve",
    "Permission denied (",
    "not responding",
    "kex_exchange_identification",
    "No route to host",
    "Broken pipe",
    "closed by remote host",
    "Connection closed by",
    "Connection reset by",
    "Connection timed out",
    "pam_slurm_adopt",
    "Host key verification failed",
    "[FAILURE]",
    "Segmentation fault",
    "(core dumped)",
    "Illegal instruction",
    "Bus error",
    ": Killed",
    " Killed ",
];

#[derive(Default)]
pub struct MissingHosts {
    first_line: String,
    /// The lines that report a host's failure, each as its prefix (such as `node7`) and the whole line.
    failure_lines: Vec<(String, String)>,
    /// The line prefixes, such as `node7`, whose lines contained a JSON document, whether valid or broken.
    answered: HashSet<String>,
    /// The host names in the snapshots.
    hosts: HashSet<String>,
    /// The line prefixes whose lines contained no JSON document, each with the start of its text.
    silent: Vec<(String, String)>,
    other_lines: StrayLines,
    snapshots: usize,
    /// Whether the previous line was part of a note that gpuq prints on stderr along with a snapshot.
    is_in_note: bool,
    /// Whether the current line is between the two separator lines of a `clush -b` heading.
    is_in_heading: bool,
}

impl MissingHosts {
    /// Classifies one line of the input. `snapshots` is the number of snapshots before this line.
    pub fn add_line(&mut self, label: &str, line: &[u8], snapshots: usize) {
        self.snapshots = snapshots;
        if self.first_line.is_empty() {
            self.first_line = quote(line);
        }
        let is_detail = std::mem::take(&mut self.is_in_note) && line.starts_with(b"  ");
        self.is_in_heading ^= line.trim_ascii() == CLUSH_SEPARATOR;
        if is_json_or_separator(line.trim_ascii()) || self.failure_lines.len() >= MAX_HOSTS {
            return;
        }
        let (has_snapshot, line) = (memchr::memmem::find(line, b"\"schema\"").is_some(), quote(line));
        self.is_in_note = is_detail || is_own_note(&line);
        let is_failure = match is_launcher(label) {
            // gpuq exits with 3 when its result is partial, but it still prints a snapshot.
            true if line.ends_with("exit code 3") => false,
            // An srun error that does not mention a task does not mean that a host failed.
            true if label == "srun" && !line.contains("task") => false,
            true => LAUNCHER_FAILURES.iter().any(|word| line.to_lowercase().contains(word)),
            false if self.is_in_note => false,
            false => LAUNCH_ERRORS.iter().any(|words| line.contains(words)),
        };
        if is_failure {
            self.failure_lines.push((label.into(), line));
        } else if self.is_in_heading {
            // A `clush -b` heading should precede each snapshot, as a banner does. Every heading names different hosts,
            // so record a fixed text instead. A heading is then reported only if no snapshot follows it.
            self.other_lines.add_line("a heading from clush -b".into(), snapshots);
        } else if !(is_launcher(label) || self.is_in_note || has_snapshot) {
            self.other_lines.add_line(line, snapshots);
        }
    }

    /// Records whether the lines with the prefix `label`, such as `node7`, contained any JSON document. Returns
    /// `outcomes` with `label` set as each snapshot's title and prefixed to each error.
    pub fn record(
        &mut self,
        label: String,
        text: &[u8],
        mut outcomes: Vec<Result<Snapshot, Error>>,
    ) -> Vec<Result<Snapshot, Error>> {
        // A launcher may refer to a host by its short name, without the domain.
        let names = outcomes.iter().flatten().filter_map(|snapshot| snapshot.host.name.as_deref());
        self.hosts.extend(names.flat_map(|name| [name, name.split('.').next().unwrap_or(name)]).map(String::from));

        if label.is_empty() {
            return outcomes;
        }
        if outcomes.is_empty() {
            self.silent.push((label.clone(), quote(text)));
        } else {
            self.answered.insert(label.clone());
        }
        for outcome in &mut outcomes {
            match outcome {
                Ok(snapshot) => snapshot.title.clone_from(&label),
                Err(cause) => *cause = Error::bad_snapshot(format!("{label}: {cause}")),
            }
        }
        outcomes
    }

    /// Returns an error for each host that returned no snapshot, or a single error if the input has no JSON document.
    pub fn into_errors(mut self, has_no_document: bool) -> Vec<Error> {
        if has_no_document {
            return vec![Error::bad_snapshot(no_snapshot(&self.first_line))];
        }
        // If the lines have host prefixes, those show which hosts answered. Without prefixes, any text other than a
        // login banner may come from a failed host. At least two snapshots are needed to recognize the banner.
        let mut strays = std::mem::take(&mut self.other_lines).finish(self.snapshots);
        strays.retain(|_| self.answered.is_empty() && self.snapshots > 1);
        let stray_errors = strays
            .iter()
            .map(|line| format!("a host may have returned no snapshot; this is not a login banner: {line}"));
        let is_host = self.host_test();
        let is_reserved =
            |label: &str| is_launcher(label) || NON_HOST_LABELS.split(' ').any(|word| word.eq_ignore_ascii_case(label));
        let absent: Vec<_> = self.silent.iter().filter(|(label, _)| !is_reserved(label) && is_host(label)).collect();
        let known: HashSet<&str> =
            absent.iter().map(|(label, _)| label).chain(&self.answered).map(String::as_str).collect();
        // clush and srun also report a failure for a host whose gpuq printed its snapshot and then exited with 1 or 3.
        let is_known = |name: &str| known.contains(name) || self.hosts.contains(name);
        let is_unreported = |(label, line): &&(String, String)| match is_launcher(label) {
            true => !line.split(": ").any(is_known),
            false => !is_known(label),
        };
        let label_errors = absent.iter().map(|(label, start)| format!("{label}: {}", no_snapshot(start)));
        let line_errors = self
            .failure_lines
            .iter()
            .filter(is_unreported)
            .map(|(_, line)| format!("a host returned no snapshot: {line}"));
        label_errors.chain(line_errors).chain(stray_errors).map(Error::bad_snapshot).collect()
    }

    /// Returns a function that tests whether a line prefix names a host, by comparing it with the prefixes of the hosts
    /// that returned a JSON document.
    ///
    /// If those prefixes are all task numbers, only a number passes. If they are all lowercase, a word with a capital
    /// letter, such as `Notice`, fails unless it ends with a digit. Otherwise every prefix passes. If there are no such
    /// prefixes, none passes.
    fn host_test(&self) -> fn(&str) -> bool {
        fn is_number(label: &str) -> bool {
            label.bytes().all(|byte| byte.is_ascii_digit())
        }
        fn has_no_capital(label: &str) -> bool {
            !label.bytes().any(|byte| byte.is_ascii_uppercase())
        }
        if self.answered.is_empty() {
            |_| false
        } else if self.answered.iter().all(|label| is_number(label)) {
            is_number
        } else if self.answered.iter().all(|label| has_no_capital(label)) {
            |label| has_no_capital(label) || label.ends_with(|c: char| c.is_ascii_digit())
        } else {
            |_| true
        }
    }
}

/// Returns whether the line is part of a JSON document, or is a separator line without any words.
fn is_json_or_separator(line: &[u8]) -> bool {
    let is_scalar = |word: &[u8]| matches!(word, b"" | b"e" | b"true" | b"false" | b"null");
    let start = line.iter().position(|byte| !b"{}[],: ".contains(byte)).unwrap_or_default();
    line.get(start) == Some(&b'"') || line.split(|byte| !byte.is_ascii_alphabetic()).all(is_scalar)
}

/// Returns whether the line is one of the notes that gpuq prints on stderr along with a snapshot.
fn is_own_note(line: &str) -> bool {
    let starts_with_backend = |note: &str| note.split([':', ' ']).next().and_then(backend::named).is_some();
    line.strip_prefix("gpuq: ").is_some_and(|note| {
        starts_with_backend(note) || note.starts_with("no GPU") || note.starts_with("other programs")
    })
}

/// Returns whether a line prefix is the name of a launcher such as `srun`. pdsh prefixes its own lines with
/// `pdsh@HOST`.
fn is_launcher(label: &str) -> bool {
    LAUNCHERS.contains(&label.split('@').next().unwrap_or(label))
}

fn no_snapshot(start: &str) -> String {
    match start {
        "" => "the input is empty".into(),
        _ => format!("no snapshot was found (save one with gpuq --json); the text starts with: {start}"),
    }
}
