//! Which hosts an input tells of that gave no snapshot. Their lines look much like a banner's `Notice: …`.

use std::collections::HashSet;

use super::limits::MAX_HOSTS;
use super::other_text::quote;
use super::stray_lines::StrayLines;
use crate::backend;
use crate::model::{Error, Snapshot};

/// The programs that label the hosts' lines, and add lines of their own.
const LAUNCHERS: [&str; 4] = ["clush", "srun", "salloc", "pdsh"];
/// `clush -b` prints the hosts' names between two of these lines.
const CLUSH_RULE: &[u8] = b"---------------";
/// A launcher's line with none of these only tells of its progress.
const LAUNCHER_FAILURES: [&str; 9] =
    ["error", "fatal", "fail", "exited", "timeout", "abort", "terminated", "cancelled", "killed"];
/// Labels that are no host's: the programs that a login runs, and the words of a banner.
const NO_HOSTS: &str = "bash sh zsh perl stty mesg tput slurmstepd sbatch gpuq \
    note notice warning info tip hint load usage users cpu docs memory ipv4 ipv6";
/// What a shell, the linker or ssh says when gpuq could not be run. They are narrow, since a banner has "denied" too.
const NEVER_RAN: &[&str] = &[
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
    /// The lines that say that some host failed, each with its label.
    complaints: Vec<(String, String)>,
    /// The labels that gave a document, good or broken.
    answered: HashSet<String>,
    /// The host names in the snapshots.
    hosts: HashSet<String>,
    /// The labels that gave none, each with the start of its text.
    silent: Vec<(String, String)>,
    other_lines: StrayLines,
    snapshots: usize,
    /// Whether the last line was a note that gpuq prints beside a snapshot.
    is_in_note: bool,
    /// Whether the last line was the rule above a heading of `clush -b`.
    is_in_heading: bool,
}

impl MissingHosts {
    /// Looks at one line of the input, which follows this many snapshots.
    pub fn see(&mut self, label: &str, line: &[u8], snapshots: usize) {
        self.snapshots = snapshots;
        if self.first_line.is_empty() {
            self.first_line = quote(line);
        }
        let is_detail = std::mem::take(&mut self.is_in_note) && line.starts_with(b"  ");
        self.is_in_heading ^= line.trim_ascii() == CLUSH_RULE;
        if is_json_or_a_rule(line.trim_ascii()) || self.complaints.len() >= MAX_HOSTS {
            return;
        }
        let (has_snapshot, line) = (memchr::memmem::find(line, b"\"schema\"").is_some(), quote(line));
        self.is_in_note = is_detail || is_own_note(&line);
        let is_complaint = match is_launcher(label) {
            // gpuq's own code for a partial answer comes with a snapshot.
            true if line.ends_with("exit code 3") => false,
            // srun has errors of its own too, which lose no host.
            true if label == "srun" && !line.contains("task") => false,
            true => LAUNCHER_FAILURES.iter().any(|word| line.to_lowercase().contains(word)),
            false if self.is_in_note => false,
            false => NEVER_RAN.iter().any(|words| line.contains(words)),
        };
        if is_complaint {
            self.complaints.push((label.into(), line));
        } else if self.is_in_heading {
            // Each heading names other hosts, so only their number can be compared with that of the snapshots.
            self.other_lines.see("a heading from clush -b".into(), snapshots);
        } else if !(is_launcher(label) || self.is_in_note || has_snapshot) {
            self.other_lines.see(line, snapshots);
        }
    }

    /// Records what one label's text contained, and returns those outcomes with the label added.
    pub fn record(
        &mut self,
        label: String,
        text: &[u8],
        mut outcomes: Vec<Result<Snapshot, Error>>,
    ) -> Vec<Result<Snapshot, Error>> {
        // A launcher may know a host by its name without the domain.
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

    /// An error for each host that gave no snapshot, or one for an input that has no document at all.
    pub fn absences(mut self, has_no_document: bool) -> Vec<Error> {
        if has_no_document {
            return vec![Error::bad_snapshot(no_snapshot(&self.first_line))];
        }
        // Labels show which hosts answered. Without them, only a banner is known to be harmless.
        let mut strays = std::mem::take(&mut self.other_lines).finish(self.snapshots);
        strays.retain(|_| self.answered.is_empty() && self.snapshots > 1);
        let of_strays = strays.iter().map(|line| {
format!("a host may have given no snapshot, because this text is not before every snapshot, as a banner is: {line}")
});
        let is_a_host = self.host_test();
        let is_a_word =
            |label: &str| is_launcher(label) || NO_HOSTS.split(' ').any(|word| word.eq_ignore_ascii_case(label));
        let absent: Vec<_> = self.silent.iter().filter(|(label, _)| !is_a_word(label) && is_a_host(label)).collect();
        let told: HashSet<&str> =
            absent.iter().map(|(label, _)| label).chain(&self.answered).map(String::as_str).collect();
        // clush and srun also complain of a host whose gpuq gave its snapshot and exited with 1 or 3.
        let is_told = |name: &str| told.contains(name) || self.hosts.contains(name);
        let is_news = |(label, line): &&(String, String)| match is_launcher(label) {
            true => !line.split(": ").any(is_told),
            false => !is_told(label),
        };
        let of_labels = absent.iter().map(|(label, start)| format!("{label}: {}", no_snapshot(start)));
        let of_lines =
            self.complaints.iter().filter(is_news).map(|(_, line)| format!("a host gave no snapshot: {line}"));
        of_labels.chain(of_lines).chain(of_strays).map(Error::bad_snapshot).collect()
    }

    /// A label is a host's if it is of a kind with those that answered: task numbers, or names that are no
    /// capitalised word, or any.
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

/// Whether the line is a piece of a JSON document, or has no word, as a separator has none.
fn is_json_or_a_rule(line: &[u8]) -> bool {
    let is_scalar = |word: &[u8]| matches!(word, b"" | b"e" | b"true" | b"false" | b"null");
    let start = line.iter().position(|byte| !b"{}[],: ".contains(byte)).unwrap_or_default();
    line.get(start) == Some(&b'"') || line.split(|byte| !byte.is_ascii_alphabetic()).all(is_scalar)
}

/// Whether gpuq prints this line on stderr when it also prints a snapshot.
fn is_own_note(line: &str) -> bool {
    let is_of_a_backend = |note: &str| note.split([':', ' ']).next().and_then(backend::named).is_some();
    line.strip_prefix("gpuq: ")
        .is_some_and(|note| is_of_a_backend(note) || note.starts_with("no GPU") || note.starts_with("other programs"))
}

/// pdsh signs as `pdsh@HOST`.
fn is_launcher(label: &str) -> bool {
    LAUNCHERS.contains(&label.split('@').next().unwrap_or(label))
}

fn no_snapshot(start: &str) -> String {
    match start {
        "" => "it is empty".into(),
        _ => format!("it holds no snapshot (save one with gpuq --json); it starts: {start}"),
    }
}
