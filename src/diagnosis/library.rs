//! What can be wrong with any backend's library, whatever the card.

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

/// Why no working library was loaded, if none was.
pub fn unavailable(host: &Host, report: &BackendReport, install_advice: &str) -> Option<Finding> {
    let title = backend::title_of(&report.name);
    if report.status == Status::NotInstalled {
        let found = LIBRARY_MISSING.says(format!("{title} is not installed")).because(&report.message);
        let variable = backend::named(&report.name).and_then(|spec| spec.backend.library_variable());
        return Some(
            match variable.filter(|name| report.message.as_ref().is_some_and(|text| text.starts_with(name))) {
                Some(name) => found.remedy(format!("correct or unset {name}")).remedy_on_linux(
                    host,
                    format!("correct or unset {name}; if there is no such library, {install_advice}"),
                ),
                None => found.remedy_on_linux(host, install_advice).remedy_on_windows(
                    host,
                    format!("install the newest graphics driver from the card's vendor, which brings {title}"),
                ),
            },
        );
    }
    if report.library.is_none() && !report.rejected.is_empty() {
        let found = LIBRARY_BROKEN
            .says(format!("{title}'s library cannot be loaded: {}", report.message.as_deref().unwrap_or_default()))
            .because(report.rejected.iter().map(|rejected| format!("tried {}", rejected.library)));
        return Some(found.remedy("install what the error names, or reinstall the library"));
    }
    passed_over(host, report).into_iter().find(|finding| finding.kind == STUB_LIBRARY)
}

/// Returns the fault in a library that other programs load in place of the one that gpuq used.
///
/// That is a stub, or with `is_required` any broken library, since no program can bring its own. The dynamic linker
/// skips a library of the wrong word size.
pub fn shadowing(host: &Host, report: &BackendReport, is_required: bool) -> Option<Finding> {
    report.rejected.iter().zip(passed_over(host, report)).find_map(|(rejected, found)| match rejected.stub {
        true => Some(found),
        false => (is_required && host.is_linux() && !rejected.error.contains("wrong ELF class"))
            .then_some(Finding { kind: LIBRARY_BROKEN, ..found }),
    })
}

/// Returns the fault in a library that only gpuq's own search finds.
///
/// Programs reach a runtime that has an installation directory, such as `/opt/rocm`, through their own `RUNPATH`.
pub fn not_in_path(report: &BackendReport) -> Option<Finding> {
    let spec = backend::named(&report.name).filter(|spec| spec.installation_variables().is_empty())?;
    let (directory, file) = report.library.as_ref().filter(|_| report.outside_library_path)?.rsplit_once('/')?;
    let title = spec.backend.title();
    let found = LIBRARY_NOT_IN_PATH
        .says(format!("{title}'s library is in {directory}, where programs do not look for it"))
        .because([format!("the dynamic linker does not find {file}")]);
    Some(found.remedy(format!("export LD_LIBRARY_PATH={directory}:$LD_LIBRARY_PATH, or run sudo ldconfig {directory}")))
}

/// The libraries that gpuq could not use. Other programs take the first that they find.
pub fn passed_over(host: &Host, report: &BackendReport) -> Vec<Finding> {
    let title = backend::title_of(&report.name);
    let mut findings = Vec::new();
    for rejected in &report.rejected {
        let library = &rejected.library;
        let finding = match (rejected.stub, &rejected.variable) {
            (true, Some(variable)) => STUB_LIBRARY
                .says(format!("{variable} leads to a link-time stub of {title}: {library}"))
                .remedy(format!("take it out of {variable}; stubs are for the linker alone")),
            (true, None) => {
                STUB_LIBRARY.says(format!("a link-time stub stands in for {title}: {library}")).remedy_on_linux(
                    host,
                    "remove that file or its folder from the linker's configuration, and run ldconfig",
                )
            }
            (false, _) => LIBRARY_PASSED_OVER.says(format!("{library} is broken")).remedy("reinstall or remove it"),
        };
        let used = report.library.as_ref().filter(|used| *used != library);
        let instead = used.map(|used| format!("gpuq went on to {used}; other programs will not"));
        findings.push(finding.because([&rejected.error]).because(instead));
    }
    findings
}

/// Names `ulimit -v` in a finding that it may explain. A runtime reserves far more address space than it uses.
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

/// Whether its probe crashed or hung.
pub fn cut_short(host: &Host, report: &BackendReport) -> Option<Finding> {
    let found = match report.status {
        Status::Crashed => RUNTIME_CRASHED.says(ending(report)).remedy("gpuq -v shows what it printed before it ended"),
        Status::TimedOut => RUNTIME_TIMED_OUT.says(ending(report)).remedy("try a longer --timeout").remedy_on_linux(
            host,
            "try a longer --timeout; if it still hangs, dmesg shows whether the driver is wedged",
        ),
        _ => return None,
    };
    Some(found.because(report.library_evidence()))
}

fn ending(report: &BackendReport) -> String {
    format!("{} {}", backend::title_of(&report.name), report.message.as_deref().unwrap_or("did not finish"))
}

/// Returns why a library does not list a device, as far as its own error code says.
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
        .remedy_on_linux(host, "gpuq -v shows what the runtime printed, and dmesg what the driver did")
}
