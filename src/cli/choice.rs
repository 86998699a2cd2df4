//! Applies the user's selection (`-b`, `-d`, `-w`, `-s` and `-a`) to a snapshot, and records which requested devices or
//! data are missing.

use crate::cli::exit::Gaps;
use crate::cli::notes::{self, Note};
use crate::{Backend, BackendReport, DeviceReport, DeviceSelector, DeviceType, Selection, Snapshot, Survey, keys};

/// How a command uses the selection.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// The command shows whatever the snapshot contains about the selected devices, as the full report does. It needs
    /// no particular key, so a snapshot that was saved with only some keys is sufficient.
    Contents,
    /// The command shows specific keys of the selected devices, and does not see the other devices.
    Rows,
    /// The command counts the selected GPUs.
    Count,
    /// The command compares the selected devices. The result is incomplete if a `--where` condition cannot be evaluated
    /// for a device.
    Comparison,
    /// The command decides something about the machine, as `check`, `doctor`, `pick`, `arch` and `can-run` do. It
    /// receives the unfiltered snapshot, because the other GPUs determine whether a GPU matters. For example, an
    /// integrated GPU is normally ignored if the machine also has a discrete GPU.
    Verdict,
}

/// The result of applying the selection to one snapshot.
pub struct Chosen {
    pub count: usize,
    /// The NPUs that are omitted only because no option asks for them.
    pub npus: Vec<DeviceReport>,
    /// The reason why no device was selected, or `None` if at least one was.
    pub why_empty: Option<Note>,
    /// The selectors of `--device` that match nothing.
    pub absent: Vec<DeviceSelector>,
    /// The backend failures that can affect the answer.
    pub failures: Vec<BackendReport>,
    /// Whether the snapshot was saved without something that the command needs.
    pub lacks_saved_data: bool,
    /// A message for each piece of missing data that the answer needs. Backend failures are listed separately.
    pub unknowns: Vec<String>,
    /// A message for each problem that does not affect the answer.
    pub remarks: Vec<String>,
    /// A message for each backend whose status only a newer gpuq defines.
    pub newer_statuses: Vec<String>,
}

impl Chosen {
    /// Applies the selection to the snapshot, which is filtered in place unless the scope is `Verdict`. If the snapshot
    /// comes from a file, `saved_for` is the survey that the command would have run on a live machine.
    pub fn of(snapshot: &mut Snapshot, selection: &Selection, scope: Scope, saved_for: Option<&Survey>) -> Chosen {
        // Commands such as `check` also examine inaccessible GPUs, so for them `-d` may name such a GPU.
        let mut present = selection.clone();
        present.all |= scope == Scope::Verdict;
        let absent = present.absent(snapshot).into_iter().cloned().collect();

        let mut unknowns = Vec::new();
        let shortfall = saved_for.filter(|_| scope != Scope::Contents).and_then(|survey| survey.shortfall_of(snapshot));
        if let Some(what) = &shortfall {
            unknowns.push(format!("the snapshot was saved without {what}; save a complete one with gpuq --json"));
        } else if matches!(scope, Scope::Verdict | Scope::Comparison) {
            let line =
                |(gpu, why): (&DeviceReport, String)| format!("{} may or may not match -w: {why}", notes::subject(gpu));
            unknowns.extend(selection.left_out(snapshot).into_iter().map(line));
        }
        let lacks_active_keys = saved_for.is_some_and(|survey| survey.lacks_active_keys(snapshot));
        if lacks_active_keys {
            unknowns.push("the snapshot was saved without --active; save it again with gpuq --json --active".into());
        }

        // A saved snapshot can contain failures of backends that this command would not have started on a live machine.
        // Those failures do not affect the answer.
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
        let why_empty = is_empty.then(|| notes::why_no_devices(snapshot, selection));
        let relevant: Option<Vec<_>> =
            (scope == Scope::Verdict).then(|| selection.failures(snapshot).into_iter().cloned().collect());
        let has_filter = !(selection.devices.is_empty() && selection.conditions.is_empty());
        let omits_npus = !has_filter && selection.backends.is_empty() && !selection.all;
        let is_omitted_npu = |device: &&DeviceReport| omits_npus && device.get(keys::TYPE) == Ok(DeviceType::Npu);
        let npus = snapshot.gpus.iter().filter(is_omitted_npu).cloned().collect();
        if scope != Scope::Verdict {
            selection.apply(snapshot);
        }
        let matters =
            |report: &BackendReport| !is_skipped(report) && relevant.as_ref().is_none_or(|all| all.contains(report));
        let (failures, harmless): (Vec<_>, Vec<_>) = snapshot.failures().cloned().partition(matters);
        let remarks = harmless.iter().map(BackendReport::summary).chain(notes::stubs(snapshot)).collect();
        let newer_statuses = notes::newer_statuses(snapshot).collect();
        let lacks_saved_data = lacks_active_keys || shortfall.is_some();
        Chosen { count, npus, why_empty, absent, failures, lacks_saved_data, unknowns, remarks, newer_statuses }
    }

    /// Returns the messages that explain why the answer is incomplete.
    pub fn causes(&self) -> impl Iterator<Item = String> {
        self.failures.iter().map(BackendReport::summary).chain(self.unknowns.iter().cloned())
    }

    /// Returns all the notes to print on stderr for this snapshot.
    pub fn notes(&self) -> Vec<Note> {
        let absent = self.absent.iter().map(|device| format!("-d {device} names a GPU that is absent or inaccessible"));
        let mut notes: Vec<Note> = match &self.why_empty {
            // The note that explains the empty selection already lists the backend failures.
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
