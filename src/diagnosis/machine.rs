//! Findings about the machine as a whole, as opposed to a single GPU.

use super::library::{crash_or_timeout, under_address_space_limit};
use super::standing::is_withheld_on_purpose;
use super::wsl;
use crate::backend;
use crate::model::{BackendReport, DeviceReport, DeviceType, Finding, Snapshot, findings, keys};

findings! {
    static CAUSES;
    NO_GPU = ("no-gpu", Fault, "pci");
    WSL = ("wsl", Note, "pci");
    BUS_UNREADABLE = ("bus-unreadable", Note, "pci");
    ICD_BROKEN = ("icd-broken", Warning, "library");
}

/// Returns the findings about the whole machine, which may repeat the findings for a GPU.
///
/// `mismatch` is the message to report if the user's selection, such as `-d` or `-w`, did not find the requested GPUs.
/// `failures` are the failed backends that affect the selected GPUs.
pub fn machine_findings(snapshot: &Snapshot, mismatch: Option<String>, failures: &[&BackendReport]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let is_npu = |gpu: &&DeviceReport| gpu.facts.get(keys::TYPE) == Some(DeviceType::Npu);
    let mut gpus = snapshot.cards().filter(|gpu| !is_npu(gpu)).peekable();
    if gpus.peek().is_none() {
        findings.push(no_gpu(snapshot));
    } else if snapshot.host.container && gpus.all(|gpu| is_withheld_on_purpose(snapshot, gpu)) {
        let found = NO_GPU.says("this container was given no GPU");
        findings.push(found.remedy("start it with --gpus all, or with --device /dev/kfd --device /dev/dri"));
    } else if let Some(summary) = mismatch {
        findings.push(NO_GPU.says(summary));
    }
    if snapshot.host.wsl {
        findings.push(WSL.says("this is WSL, where only the runtimes can see the GPUs").because(["/dev/dxg exists"]));
    } else if let Some(error) = &snapshot.host.bus_error {
        let found =
            BUS_UNREADABLE.says("sysfs could not be read, so a GPU that no driver or runtime lists is not shown");
        findings.push(found.because([error]).remedy("mount /sys, or run gpuq outside the sandbox"));
    }
    for report in &snapshot.backends {
        let ending = crash_or_timeout(&snapshot.host, report).filter(|_| failures.contains(&report));
        findings.extend(ending.map(|found| under_address_space_limit(&snapshot.host, found)));
        if let (Some(file), None) = (&report.icd_file, &report.library) {
            let title = backend::title_of(&report.name);
            let broken = ICD_BROKEN.says(format!("{file} names an {title} driver that cannot be loaded"));
            findings.push(broken.because(&report.message).remedy("reinstall that driver, or remove the entry"));
        }
    }
    findings
}

fn no_gpu(snapshot: &Snapshot) -> Finding {
    let found = NO_GPU.says("no GPU was found").because(snapshot.backends.iter().map(|report| report.summary()));
    Finding { remedy: wsl::remedy_for_no_gpu(snapshot), ..found }
}
