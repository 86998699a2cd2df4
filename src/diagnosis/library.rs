//! Findings about a backend's library that apply to any GPU: the library is missing, broken, a stub, or fails to start.

use super::startup_errors;
use crate::backend;
use crate::model::{BackendReport, Finding, Host, Status, findings};

findings! {
    static CAUSES;
    LIBRARY_MISSING = ("library-missing", Fault, "library");
    LIBRARY_BROKEN = ("library-broken", Fault, "library");
    LIBRARY_PASSED_OVER = ("library-passed-over", Warning, "library");
    STUB_LIBRARY = ("stub-library", Fault, "library");
    LIBRARY_NOT_IN_PATH = ("library-not-in-path", Fault, "library");
    STARTUP_ERROR = ("startup-error", Fault, "init");
    RUNTIME_FAILED = ("runtime-failed", Fault, "init");
    RUNTIME_CRASHED = ("runtime-crashed", Fault, "init");
    RUNTIME_TIMED_OUT = ("runtime-timed-out", Fault, "init");
}

/// Returns why no working library was loaded, or `None` if one was loaded.
pub fn unavailable(host: &Host, report: &BackendReport, install_advice: &str) -> Option<Finding> {
    let title = backend::title_of(&report.name);
    if report.status == Status::NotInstalled {
        let found = LIBRARY_MISSING.says(format!("{title} is not installed")).because(&report.message);
        let variable = backend::named(&report.name).and_then(|spec| spec.backend.library_variable());
        if let Some(name) = variable.filter(|name| report.message.as_ref().is_some_and(|text| text.starts_with(name))) {
            let on_linux = format!("correct or unset {name}; if there is no such library, {install_advice}");
            return Some(found.remedy(format!("correct or unset {name}")).remedy_on_linux(host, on_linux));
        }
        let on_windows = format!("install the newest graphics driver from the GPU's vendor, which includes {title}");
        return Some(found.remedy_on_linux(host, install_advice).remedy_on_windows(host, on_windows));
    }
    if report.library.is_none() && !report.rejected.is_empty() {
        let found = LIBRARY_BROKEN
            .says(format!("{title}'s library cannot be loaded: {}", report.message.as_deref().unwrap_or_default()))
            .because(report.rejected.iter().map(|rejected| format!("tried {}", rejected.library)));
        return Some(found.remedy("install the dependency that the error names, or reinstall the library"));
    }
    rejected_libraries(host, report).into_iter().find(|finding| finding.kind == STUB_LIBRARY)
}

/// Returns a fault if gpuq skipped a bad copy of the library, which other programs would load instead of a working
/// copy.
///
/// A link-time stub is always a fault. `is_required` means that the library is part of the driver, so programs cannot
/// ship their own copy. On Linux, any broken copy is then a fault too, except one of the wrong ELF class (32-bit
/// instead of 64-bit), which the dynamic linker skips.
pub fn shadowing(host: &Host, report: &BackendReport, is_required: bool) -> Option<Finding> {
    report.rejected.iter().zip(rejected_libraries(host, report)).find_map(|(rejected, found)| match rejected.stub {
        true => Some(found),
        false => (is_required && host.is_linux() && !rejected.error.contains("wrong ELF class"))
            .then_some(Finding { kind: LIBRARY_BROKEN, ..found }),
    })
}

/// Returns a fault if gpuq's own search found the library but the dynamic linker does not.
///
/// A runtime that has an installation directory, such as `/opt/rocm`, is exempt, because programs find its library
/// through their own `RUNPATH`.
pub fn not_in_path(report: &BackendReport) -> Option<Finding> {
    let spec = backend::named(&report.name).filter(|spec| spec.installation_variables().is_empty())?;
    let (directory, file) = report.library.as_ref().filter(|_| report.outside_library_path)?.rsplit_once('/')?;
    let title = spec.backend.title();
    let found = LIBRARY_NOT_IN_PATH
        .says(format!("{title}'s library is in {directory}, where programs do not look for it"))
        .because([format!("the dynamic linker does not find {file}")]);
    Some(found.remedy(format!("export LD_LIBRARY_PATH={directory}:$LD_LIBRARY_PATH, or run sudo ldconfig {directory}")))
}

/// Returns a finding for each library that gpuq found but could not use. These matter even if gpuq found a working
/// library later, because other programs load the first one that they find.
pub fn rejected_libraries(host: &Host, report: &BackendReport) -> Vec<Finding> {
    let title = backend::title_of(&report.name);
    let mut findings = Vec::new();
    for rejected in &report.rejected {
        let library = &rejected.library;
        let finding = match (rejected.stub, &rejected.variable) {
            (true, Some(variable)) => STUB_LIBRARY
                .says(format!("{variable} points to a link-time stub of {title}: {library}"))
                .remedy(format!("remove it from {variable}; stubs are only for linking")),
            (true, None) => STUB_LIBRARY
                .says(format!("a link-time stub is loaded instead of {title}: {library}"))
                .remedy_on_linux(host, "remove that file, or its directory from ld.so.conf, and run sudo ldconfig"),
            (false, _) => LIBRARY_PASSED_OVER.says(format!("{library} is broken")).remedy("reinstall or remove it"),
        };
        let used = report.library.as_ref().filter(|used| *used != library);
        let instead = used.map(|used| format!("gpuq used {used} instead, but other programs will not"));
        findings.push(finding.because([&rejected.error]).because(instead));
    }
    findings
}

/// If an address space limit (`ulimit -v`) is set and may have caused the failure, adds the limit to the finding's
/// summary and remedy. A runtime reserves far more address space than it uses, so even a high limit can stop it.
pub fn under_address_space_limit(host: &Host, found: Finding) -> Finding {
    let is_unexplained = [RUNTIME_FAILED, RUNTIME_CRASHED, STARTUP_ERROR].contains(&found.kind)
        || (found.kind == LIBRARY_BROKEN && found.summary.contains("failed to map segment"));
    let Some(bytes) = host.address_space_limit.filter(|_| is_unexplained) else { return found };
    let otherwise = found.remedy.as_ref().map_or(String::new(), |remedy| format!("; otherwise, {remedy}"));
    let summary = format!("{}, with the address space limited by ulimit -v {}", found.summary, bytes >> 10);
    Finding { summary, ..found }.remedy(format!(
        "run ulimit -v unlimited, or remove the scheduler's limit on virtual memory, because a GPU runtime reserves \
         far more address space than it uses{otherwise}"
    ))
}

/// Returns a finding if the backend's probe crashed or timed out.
pub fn crash_or_timeout(host: &Host, report: &BackendReport) -> Option<Finding> {
    let hint = "try a longer --timeout; if it still hangs, check dmesg for driver errors";
    let ending =
        || format!("{} {}", backend::title_of(&report.name), report.message.as_deref().unwrap_or("did not finish"));
    let found = match report.status {
        Status::Crashed => RUNTIME_CRASHED.says(ending()).remedy("gpuq -v shows what it printed before it ended"),
        Status::TimedOut => {
            RUNTIME_TIMED_OUT.says(ending()).remedy("try a longer --timeout").remedy_on_linux(host, hint)
        }
        _ => return None,
    };
    Some(found.because(report.library_evidence()))
}

/// Returns a finding for a library that does not list a device, with the cause if the library's error code identifies
/// one.
pub fn failed(host: &Host, report: &BackendReport) -> Finding {
    let title = backend::title_of(&report.name);
    let summary = match (&report.status, &report.call, &report.message) {
        (Status::Other(_), ..) => format!("{title} does not open it ({})", report.summary()),
        (_, Some(_), Some(message)) => format!("{title} does not open it: {message}"),
        _ => format!("{title} starts, but does not list it"),
    };
    if let Some(error) = startup_errors::of(report) {
        let (kind, summary) = match error.cause {
            Some(cause) => (STARTUP_ERROR, format!("{title} cannot start, because {cause}")),
            None => (RUNTIME_FAILED, summary),
        };
        let call = report.message.iter().filter(|_| kind == STARTUP_ERROR);
        let found = kind.says(summary).because(call).because(report.library_evidence());
        return found
            .remedy("restart the computer; if that does not help, reinstall the GPU's driver")
            .remedy_on_linux(host, error.remedy);
    }
    RUNTIME_FAILED
        .says(summary)
        .because(report.library_evidence())
        .remedy("gpuq -v shows what the runtime printed")
        .remedy_on_linux(host, "gpuq -v shows what the runtime printed, and dmesg shows the driver's log")
}
