//! Applying the selection to a snapshot, and noting what the user may expect and does not get.

use crate::cli::exit::Gaps;
use crate::cli::notes::{self, Note};
use crate::{Backend, BackendReport, DeviceReport, DeviceSelector, DeviceType, Selection, Snapshot, Survey, keys};

/// How a command uses the selection.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// It shows all that the snapshot has about the chosen rows, however little that is.
    Contents,
    /// It shows some keys of the chosen rows, and sees no other device.
    Rows,
    /// It counts the chosen GPUs.
    Count,
    /// It compares the chosen rows, so a row that may be missing leaves its answer in doubt.
    Comparison,
    /// It judges the GPUs that count. It sees the whole snapshot, because that depends on the other GPUs.
    Verdict,
}

/// What the selection found in one snapshot.
pub struct Chosen {
    pub count: usize,
    /// The NPUs that are omitted only because no option asks for them.
    pub npus: Vec<DeviceReport>,
    /// Why nothing was chosen, if nothing was.
    pub why_empty: Option<Note>,
    /// The selectors of `--device` that match nothing.
    pub absent: Vec<DeviceSelector>,
    /// The failures that can affect the answer.
    pub failures: Vec<BackendReport>,
    /// Whether the snapshot was saved without something that the command needs.
    pub is_too_narrow: bool,
    /// A line for each thing, other than a failure, that the answer needs and the snapshot lacks.
    pub unknowns: Vec<String>,
    /// A line for each problem that does not affect the answer.
    pub remarks: Vec<String>,
    /// A line for each backend whose status only a newer gpuq knows.
    pub newer_statuses: Vec<String>,
}

impl Chosen {
    /// `saved_for` is the survey that would have been run, if the snapshot comes from a file.
    pub fn of(snapshot: &mut Snapshot, selection: &Selection, scope: Scope, saved_for: Option<&Survey>) -> Chosen {
        // A verdict also covers inaccessible GPUs.
        let mut present = selection.clone();
        present.all |= scope == Scope::Verdict;
        let absent = present.absent(snapshot).into_iter().cloned().collect();

        let mut unknowns = Vec::new();
        let shortfall = saved_for.filter(|_| scope != Scope::Contents).and_then(|survey| survey.shortfall_of(snapshot));
        if let Some(what) = &shortfall {
            unknowns.push(format!("the snapshot was saved without {what}; save a whole one with gpuq --json"));
        } else if matches!(scope, Scope::Verdict | Scope::Comparison) {
            let line =
                |(gpu, why): (&DeviceReport, String)| format!("{} may or may not match -w: {why}", notes::subject(gpu));
            unknowns.extend(selection.left_out(snapshot).into_iter().map(line));
        }
        let lacks_active_keys = saved_for.is_some_and(|survey| survey.lacks_active_keys(snapshot));
        if lacks_active_keys {
            unknowns.push("the snapshot was saved without --active; save it again with gpuq --json --active".into());
        }

        // A saved snapshot knows of failures that this question would not have met on the machine.
        let skipped =
            saved_for.filter(|_| snapshot.failures().next().is_some()).map(|survey| survey.would_skip(snapshot));
        let is_skipped = |report: &BackendReport| {
            skipped.iter().flatten().any(|&backend| Backend::named(&report.name) == Some(backend))
        };
        let count = selection.count(snapshot);
        let is_empty = match scope {
            Scope::Contents | Scope::Rows | Scope::Comparison => selection.rows(snapshot).is_empty(),
            Scope::Count => count == 0,
            Scope::Verdict => selection.judged(snapshot).is_empty(),
        };
        let why_empty = is_empty.then(|| notes::why_no_rows(snapshot, selection));
        let relevant: Option<Vec<_>> =
            (scope == Scope::Verdict).then(|| selection.failures(snapshot).into_iter().cloned().collect());
        let omits_npus = selection.devices.is_empty()
            && selection.conditions.is_empty()
            && selection.backends.is_empty()
            && !selection.all;
        let npus = snapshot
            .gpus
            .iter()
            .filter(|card| omits_npus && card.get(keys::TYPE) == Ok(DeviceType::Npu))
            .cloned()
            .collect();
        if scope != Scope::Verdict {
            selection.apply(snapshot);
        }
        let matters =
            |report: &BackendReport| !is_skipped(report) && relevant.as_ref().is_none_or(|all| all.contains(report));
        let (failures, harmless): (Vec<_>, Vec<_>) = snapshot.failures().cloned().partition(matters);
        let remarks = harmless.iter().map(BackendReport::summary).chain(notes::stubs(snapshot)).collect();
        let newer_statuses = notes::newer_statuses(snapshot).collect();
        let is_too_narrow = lacks_active_keys || shortfall.is_some();
        Chosen { count, npus, why_empty, absent, failures, is_too_narrow, unknowns, remarks, newer_statuses }
    }

    /// The lines that say why the answer is incomplete.
    pub fn causes(&self) -> impl Iterator<Item = String> {
        self.failures.iter().map(BackendReport::summary).chain(self.unknowns.iter().cloned())
    }

    /// All that there is to say on stderr.
    pub fn notes(&self) -> Vec<Note> {
        let absent = self.absent.iter().map(|device| format!("-d {device} names no accessible GPU"));
        let mut notes: Vec<Note> = match &self.why_empty {
            // This note already lists the failures.
            Some(note) => self.unknowns.iter().cloned().map(Note::from).chain([note.clone()]).collect(),
            None => self.causes().chain(absent).chain(self.remarks.iter().cloned()).map(Note::from).collect(),
        };
        notes.extend(self.newer_statuses.iter().cloned().map(Note::from));
        notes
    }
}

pub fn gaps(chosen: &[Chosen]) -> Gaps {
    Gaps {
        has_absent_device: chosen.iter().any(|one| !one.absent.is_empty()),
        is_incomplete: chosen.iter().any(|one| one.causes().next().is_some()),
        ..Gaps::default()
    }
}
