//! The diagnosis of a whole machine.

use crate::model::{DeviceReport, Finding, Severity, Snapshot};
use crate::query::Selection;
use crate::{backend, diagnosis};

/// Why each GPU can or cannot be used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnosis<'a> {
    /// Each card, within reach or not.
    pub gpus: Vec<GpuDiagnosis<'a>>,
    /// What concerns the machine. It may repeat what was found for a GPU.
    pub machine: Vec<Finding>,
}

/// What was found for one GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuDiagnosis<'a> {
    /// The GPU.
    pub gpu: &'a DeviceReport,
    /// The compute runtimes that list it, as a sentence calls them.
    pub runtimes: Vec<String>,
    /// What keeps it from being used, first, and then what else deserves a word.
    pub findings: Vec<Finding>,
    /// The health checks that ran, as the key `health_checked` has them.
    pub checked: Vec<String>,
    /// The health checks that could not run, each with the reason.
    pub unchecked: Vec<(&'static str, String)>,
}

/// Says why each GPU can or cannot be used, as `gpuq doctor` does. It needs a whole snapshot, from
/// [`Survey::all`](crate::Survey::all).
pub fn diagnose(snapshot: &Snapshot) -> Diagnosis<'_> {
    Diagnosis::of(snapshot, &Selection::default())
}

impl<'a> Diagnosis<'a> {
    /// As [`diagnose`], for some of the rows. The snapshot must still be whole, since one card's state can explain
    /// another's.
    pub(crate) fn of(snapshot: &'a Snapshot, selection: &Selection) -> Diagnosis<'a> {
        let rows = selection.named(snapshot).filter(|row| selection.matches(snapshot, row));
        let gpus: Vec<_> = rows.map(|gpu| GpuDiagnosis::of(snapshot, gpu)).collect();
        // A GPU that is inaccessible, or that no runtime lists, can be diagnosed too.
        let mut anywhere = selection.clone();
        (anywhere.all, anywhere.backends) = (true, Vec::new());
        let absent: Vec<String> = anywhere.absent(snapshot).iter().map(ToString::to_string).collect();
        let is_narrowed =
            !(selection.devices.is_empty() && selection.conditions.is_empty() && selection.backends.is_empty());
        let is_withheld = |found: &GpuDiagnosis| diagnosis::is_withheld_on_purpose(snapshot, found.gpu);
        let mismatch = match absent.is_empty() {
            true if gpus.is_empty() => Some("no GPU matches".into()),
            true => (is_narrowed && gpus.iter().all(is_withheld))
                .then(|| "every GPU that matches is withheld from this process".into()),
            false => Some(format!("no GPU matches -d {}", absent.join(","))),
        };
        Diagnosis { machine: diagnosis::of_machine(snapshot, mismatch, &selection.failures(snapshot)), gpus }
    }

    /// Whether no finding is a fault.
    pub fn is_healthy(&self) -> bool {
        let mut findings = self.gpus.iter().flat_map(|gpu| &gpu.findings).chain(&self.machine);
        findings.all(|finding| finding.severity() < Severity::Fault)
    }
}

impl<'a> GpuDiagnosis<'a> {
    /// For one card or subdevice of the snapshot.
    pub(crate) fn of(snapshot: &Snapshot, gpu: &'a DeviceReport) -> GpuDiagnosis<'a> {
        let (runtimes, findings) = (backend::runtimes_of(gpu), diagnosis::of_device(snapshot, gpu));
        let health = diagnosis::Assessment::of(snapshot, gpu);
        GpuDiagnosis { gpu, runtimes, findings, checked: health.checked(), unchecked: health.unchecked() }
    }
}
