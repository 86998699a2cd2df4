//! Detects the WSL setup mistakes that NVIDIA's and AMD's guides warn about. In WSL, the kernel driver for the GPU is
//! the Windows driver.

use super::library::LIBRARY_BROKEN;
use crate::backend::{cuda, hip};
use crate::model::{BackendReport, Finding, Host, Snapshot, Status, Variable};
use crate::vendor_spec;

const DXG_DETECTION: Variable = Variable("HSA_ENABLE_DXG_DETECTION");

/// Returns a finding if the libcuda of a Linux driver was loaded instead of the one that WSL provides. Containers are
/// skipped, because they have WSL's libcuda under a different path.
pub fn wrong_library(host: &Host, report: &BackendReport) -> Option<Finding> {
    let is_suspect = host.wsl && !host.container && report.name == cuda::BACKEND.name() && report.device_count() == 0;
    let is_from_linux_driver = |path: &&String| path.starts_with("/usr/lib/") && !path.contains("/wsl/");
    let library = report.library.as_ref().filter(is_from_linux_driver).filter(|_| is_suspect)?;
    let found = LIBRARY_BROKEN
        .says(format!("{library} belongs to a Linux driver, and hides WSL's own library"))
        .because(&report.message);
    Some(found.remedy(
        "remove NVIDIA's Linux driver from WSL; install cuda-toolkit, and not the packages cuda or cuda-drivers",
    ))
}

/// Returns the remedy for a machine with no GPU, if this is WSL.
pub fn remedy_for_no_gpu(snapshot: &Snapshot) -> Option<String> {
    let host = &snapshot.host;
    if !host.wsl {
        let is_wsl = host.kernel.as_ref().is_some_and(|release| release.to_lowercase().contains("microsoft"));
        let remedy = if host.container {
            "start the container with --gpus all, or on AMD with --device /dev/dxg, libdxcore.so and librocdxg.so"
        } else {
            "there is no /dev/dxg; in Windows, run wsl --update and wsl --set-version DISTRIBUTION 2"
        };
        return is_wsl.then(|| remedy.into());
    }
    if let Some(found) = snapshot.report(cuda::BACKEND).and_then(|report| wrong_library(host, report)) {
        return found.remedy;
    }
    let has_hip = !matches!(snapshot.status(hip::BACKEND), Status::NotInstalled | Status::Skipped);
    Some(match (has_hip, host.variable(DXG_DETECTION)) {
        (true, Some("1")) => "install librocdxg inside WSL, and AMD's driver in Windows".into(),
        (true, _) => "install librocdxg inside WSL, and before ROCm 7.13 set HSA_ENABLE_DXG_DETECTION=1".into(),
        (false, _) => vendor_spec::all()
            .map(|spec| format!("for {}, {}", spec.vendor.title(), spec.runtime.wsl_advice))
            .collect::<Vec<_>>()
            .join("; "),
    })
}
