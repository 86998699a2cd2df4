//! Collects the findings for a machine and each of its GPUs, for `gpuq doctor`.

use super::can_run::judge_build;
use crate::environment::GpuCode;
use crate::model::{DeviceReport, Finding, Severity, Snapshot};
use crate::query::Selection;
use crate::{backend, diagnosis};

/// The result of [`diagnose`]: why each GPU can or cannot be used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnosis<'a> {
    /// The diagnosis of each GPU, including the inaccessible ones.
    pub gpus: Vec<GpuDiagnosis<'a>>,
    /// The findings about the machine as a whole. They may repeat a finding of a GPU.
    pub machine: Vec<Finding>,
}

/// The diagnosis of one GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuDiagnosis<'a> {
    /// The GPU that was diagnosed.
    pub gpu: &'a DeviceReport,
    /// The display names of the compute runtimes that list the GPU, such as "CUDA".
    pub runtimes: Vec<String>,
    /// The findings for the GPU. Those that prevent its use come first.
    pub findings: Vec<Finding>,
    /// The health checks that ran, named as in the key `health_checked`.
    pub checked: Vec<String>,
    /// The health checks that could not run, each with the reason.
    pub unchecked: Vec<(&'static str, String)>,
}

/// Explains why each GPU can or cannot be used, as `gpuq doctor` does. The snapshot must be complete, such as one from
/// [`Survey::all`](crate::Survey::all).
pub fn diagnose(snapshot: &Snapshot) -> Diagnosis<'_> {
    Diagnosis::of(snapshot, &Selection::default())
}

impl<'a> Diagnosis<'a> {
    /// Diagnoses only the selected devices. The snapshot must still contain every GPU, because one GPU's state can
    /// explain another's.
    pub(crate) fn of(snapshot: &'a Snapshot, selection: &Selection) -> Diagnosis<'a> {
        let devices = selection.named(snapshot).filter(|device| selection.matches(snapshot, device));
        let gpus: Vec<_> = devices.map(|gpu| GpuDiagnosis::of(snapshot, gpu)).collect();
        // `-d` may name a GPU that is inaccessible or that no runtime lists, because such a GPU can still be diagnosed.
        let mut anywhere = selection.clone();
        (anywhere.all, anywhere.backends) = (true, Vec::new());
        let absent: Vec<String> = anywhere.absent(snapshot).iter().map(ToString::to_string).collect();
        let is_narrowed =
            !(selection.devices.is_empty() && selection.conditions.is_empty() && selection.backends.is_empty());
        let is_withheld = |found: &GpuDiagnosis| diagnosis::is_withheld_on_purpose(snapshot, found.gpu);
        let mismatch = if !absent.is_empty() {
            Some(format!("no GPU matches -d {}", absent.join(",")))
        } else if gpus.is_empty() {
            Some("no GPU matches".into())
        } else {
            let all_withheld = is_narrowed && gpus.iter().all(is_withheld);
            all_withheld.then(|| "every GPU that matches is withheld from this process".into())
        };
        Diagnosis { machine: diagnosis::machine_findings(snapshot, mismatch, &selection.failures(snapshot)), gpus }
    }

    /// Adds a finding if the metadata of the environment's frameworks shows that none of them can use any of the GPUs.
    pub(crate) fn add_frameworks(&mut self, snapshot: &Snapshot, selection: &Selection, code: &GpuCode) {
        let mut gpus = selection.judged(snapshot);
        gpus.retain(|gpu| gpu.is_gpu() && gpu.is_reachable() && !gpu.is_hidden());
        let failures = gpus
            .iter()
            .flat_map(|gpu| code.packages.iter().map(|package| Some((package, judge_build(gpu, code, package)?))));
        let (Some(failures), Some(environment)) = (failures.collect::<Option<Vec<_>>>(), code.environments.first())
        else {
            return;
        };
        let Some((_, first)) = failures.first() else { return };
        let kind = if environment.is_activated {
            diagnosis::FRAMEWORK_UNUSABLE
        } else {
            diagnosis::INACTIVE_FRAMEWORK_UNUSABLE
        };
        let evidence = failures
            .iter()
            .take(code.packages.len())
            .map(|(package, found)| format!("{} {}", package.title(), found.reason));
        let found =
            kind.says(format!("no framework in {} can use the GPU", environment.root.display())).because(evidence);
        self.machine.push(Finding { remedy: first.remedy.clone(), ..found });
    }

    /// Returns `true` if no finding is a [fault](Severity::Fault).
    pub fn is_healthy(&self) -> bool {
        let mut findings = self.gpus.iter().flat_map(|gpu| &gpu.findings).chain(&self.machine);
        findings.all(|finding| finding.severity() < Severity::Fault)
    }
}

impl<'a> GpuDiagnosis<'a> {
    /// Diagnoses one GPU or subdevice of the snapshot.
    pub(crate) fn of(snapshot: &Snapshot, gpu: &'a DeviceReport) -> GpuDiagnosis<'a> {
        let (runtimes, findings) = (backend::runtimes_of(gpu), diagnosis::of_device(snapshot, gpu));
        let health = diagnosis::Assessment::of(snapshot, gpu);
        GpuDiagnosis { gpu, runtimes, findings, checked: health.checked(), unchecked: health.unchecked() }
    }
}
