//! Diagnoses an accessible device. The steps are the runtime's library, the runtime's initialization, and visibility
//! variables such as `CUDA_VISIBLE_DEVICES`.

use super::access::stale_node;
use super::driver::{bar_unassigned, chip_unsupported, virtualization_host};
use super::library::{self, RUNTIME_FAILED, STARTUP_ERROR, crash_or_timeout, failed, rejected_libraries};
use super::visibility::hidden_by_variable;
use super::wsl;
use crate::backend;
use crate::model::{
    Backend, BackendReport, DeviceReport, DeviceType, Finding, Role, Severity, Snapshot, Status, findings, keys,
};
use crate::vendor_spec::{self, VendorSpec, packages};

findings! {
    static CAUSES;
    NOT_ASKED = ("not-asked", Note, "library");
    OPENCL_ONLY = ("opencl-only", Note, "library");
    VULKAN_ONLY = ("vulkan-only", Note, "library");
    NO_RUNTIME = ("no-runtime", Fault, "library");
    NPU_UNUSED = ("npu-unused", Note, "library");
    UNMATCHED = ("unmatched", Warning, "init");
}

/// Returns the compute runtime of the device's vendor, or OpenCL if gpuq supports no runtime from that vendor.
pub fn runtime_for(device: &DeviceReport) -> Backend {
    vendor_spec::of(device.vendor()).map_or(backend::first_fallback().backend, |vendor| vendor.runtime.backend)
}

/// Returns the problem that stops every program from using the device, even if gpuq's own probe could list the device.
pub fn refusal(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    let vendor = vendor_spec::of(device.vendor())?;
    vendor.checks.refusal.iter().find_map(|check| check(snapshot, device)).or_else(|| {
        let report = snapshot.report(runtime_for(device)).filter(|_| device.is_seen_by(runtime_for(device)))?;
        library::shadowing(&snapshot.host, report, vendor.runtime.is_part_of_driver)
            .or_else(|| library::not_in_path(report))
    })
}

pub fn not_asked(runtime: Backend) -> Finding {
    NOT_ASKED.says(format!("{} was not asked", runtime.title()))
}

/// Returns the findings about an accessible device's runtime and its vendor's management library.
pub fn diagnose(snapshot: &Snapshot, device: &DeviceReport) -> Vec<Finding> {
    let host = &snapshot.host;
    // A CPU also has a vendor, but that vendor's GPU runtime is irrelevant to the CPU.
    let is_cpu = device.facts.get(keys::TYPE) == Some(DeviceType::Cpu);
    let vendor = vendor_spec::of(device.vendor()).filter(|_| !is_cpu);
    let runtime = if is_cpu { backend::first_fallback().backend } else { runtime_for(device) };
    let Some(report) = snapshot.report(runtime).filter(|report| report.status != Status::Skipped) else {
        let cause = hidden_by_variable(snapshot, device).or_else(|| graphics_api_failure(snapshot, device));
        return Vec::from_iter(cause.or_else(|| (!device.is_usable()).then(|| not_asked(runtime))));
    };

    let management_problem = vendor.and_then(|vendor| check_management_library(snapshot, device, vendor));
    let mut findings = Vec::new();
    if device.is_seen_by(runtime) {
        let is_required = vendor.is_some_and(|vendor| vendor.runtime.is_part_of_driver);
        let shadowing = library::shadowing(host, report, is_required);
        findings.extend(shadowing.map_or_else(|| rejected_libraries(host, report), |found| vec![found]));
        findings.extend(crash_or_timeout(host, report));
    } else if is_cpu {
        // Report nothing: only Vulkan lists this CPU, and no program needs another runtime to use a CPU.
    } else if !device.is_gpu() {
        findings.push(NPU_UNUSED.says(format!("no {} driver lists this NPU", runtime.title())));
    } else if let Some(vendor) = vendor {
        findings.extend(vendor.checks.hardware.iter().find_map(|check| check(device)));
        // An error from the management library can also explain why the runtime does not list the GPU.
        let is_specific = |problem: &Finding| {
            vendor.checks.causes.concat().contains(&problem.kind)
                || (problem.kind == STARTUP_ERROR && failed(host, report).kind == RUNTIME_FAILED)
        };
        let cause = first_cause(snapshot, device, vendor, report).or(management_problem.clone().filter(is_specific));
        let cause = cause.unwrap_or_else(|| failed(host, report));
        if findings.is_empty() || cause.kind != RUNTIME_FAILED {
            findings.push(cause);
        }
    } else if !device.is_usable() {
        let found = NO_RUNTIME.says(format!("no {} driver lists it", runtime.title()));
        let remedy = backend::first_fallback().fallback.as_ref().map(|fallback| fallback.remedy.into());
        findings
            .push(Finding { remedy, ..found }.remedy_on_windows(host, "install its vendor's newest graphics driver"));
    }
    // If the kernel module cannot drive the GPU, the management library's initialization error is only a consequence,
    // so omit that error.
    let is_explained =
        findings.iter().any(|found| found.severity() == Severity::Fault && ["pci", "driver"].contains(&found.step()));
    if let Some(problem) = management_problem
        && !(is_explained && problem.step() == "init")
        && findings.iter().all(|found| found.kind != problem.kind)
    {
        findings.push(problem);
    }
    findings
}

/// Returns a note if Vulkan can open the device and no compute runtime can.
pub fn graphics_api_only(device: &DeviceReport) -> Option<Finding> {
    let title = backend::graphics_apis_of(device).next()?;
    let runtimes = backend::runtimes_of(device);
    (runtimes == [title] || (runtimes.is_empty() && !device.is_usable())).then(|| {
        VULKAN_ONLY
            .says(format!(
                "{title} opens the GPU, so a program that supports {title}, such as llama.cpp, may run on it"
            ))
            .because([format!("`gpuq -b {}` shows it", title.to_lowercase())])
    })
}

/// Returns why Vulkan does not list the GPU. This is used if gpuq queried Vulkan but not the GPU's compute runtime, as
/// with `-b vulkan`.
fn graphics_api_failure(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    let spec = backend::ALL.iter().find(|spec| spec.is_graphics_api() && snapshot.was_asked(spec.backend))?;
    let (report, remedy) = (snapshot.report(spec.backend)?, spec.fallback.as_ref()?.remedy);
    let unlisted = || NO_RUNTIME.says(format!("no {} driver lists it", spec.backend.title())).remedy(remedy);
    let is_unopened = device.is_gpu() && !device.is_usable() && backend::graphics_apis_of(device).next().is_none();
    let install = format!("{remedy} (for the loader, {})", packages::VULKAN_LOADER.instructions(&snapshot.host));
    is_unopened.then(|| library::unavailable(&snapshot.host, report, &install).unwrap_or_else(unlisted))
}

/// Returns why the vendor's runtime does not list the device. The possible causes are tested in order, and the first
/// one that applies is returned.
fn first_cause(
    snapshot: &Snapshot,
    device: &DeviceReport,
    vendor: &VendorSpec,
    report: &BackendReport,
) -> Option<Finding> {
    let (host, runtime) = (&snapshot.host, runtime_for(device));
    let title = runtime.title();
    let unsupported = chip_unsupported(device, vendor);
    let absence = (report.status == Status::NotInstalled).then(|| format!("{title} is not installed"));
    if device.is_usable()
        && let Some(why) = unsupported.as_ref().map(|found| &found.summary).or(absence.as_ref())
    {
        let others = backend::runtimes_of(device).join(" and ");
        let kind = if graphics_api_only(device).is_some() { VULKAN_ONLY } else { OPENCL_ONLY };
        return Some(kind.says(format!("usable only through {others}: {why}")));
    }
    let is_shared = (vendor.driver.is_shared_with_guests)(device);
    let unmatched = || {
        let summary = format!("{title} lists a device with no PCI address, which may be this one");
        snapshot.lists_gpu_without_address(runtime).then(|| UNMATCHED.says(summary))
    };
    if absence.is_some() && is_shared {
        return Some(virtualization_host(device));
    }
    // Check for an unsupported chip or kernel module and a stale node first, because no library would fix them.
    unsupported
        .or_else(|| vendor.checks.module.iter().find_map(|check| check(device)))
        // All GPUs share the node, so it works if the runtime lists any GPU.
        .or_else(|| stale_node(host, device).filter(|_| report.device_count() == 0))
        .or_else(|| wsl::wrong_library(host, report))
        .or_else(|| {
            let advice =
                if host.wsl { vendor.runtime.wsl_advice.into() } else { (vendor.runtime.install_advice)(host) };
            library::unavailable(host, report, &advice)
        })
        // A typo in a visibility variable can crash a runtime, so check the variable first. The crash is still reported
        // among the findings for the machine.
        .or_else(|| hidden_by_variable(snapshot, device))
        .or_else(|| crash_or_timeout(host, report))
        .or_else(unmatched)
        .or_else(|| vendor.checks.runtime.iter().find_map(|check| check(snapshot, device, report)))
        .or_else(|| bar_unassigned(device))
        .or_else(|| {
            (is_shared && (vendor.runtime.may_omit)(snapshot, device, report)).then(|| virtualization_host(device))
        })
}

/// Returns a problem with the vendor's management library (such as NVML), whether or not the runtime can open the GPU.
fn check_management_library(snapshot: &Snapshot, device: &DeviceReport, vendor: &VendorSpec) -> Option<Finding> {
    let (host, library) = (&snapshot.host, backend::of_vendor(vendor.vendor, Role::Management)?.backend);
    let report = snapshot.report(library)?;
    let omits_the_gpu = report.status == Status::Failed && !device.is_seen_by(library);
    crash_or_timeout(host, report)
        .or_else(|| rejected_libraries(host, report).into_iter().next())
        .or_else(|| vendor.checks.management.iter().find_map(|check| check(snapshot, device, report)))
        .or_else(|| omits_the_gpu.then(|| failed(host, report)))
}
