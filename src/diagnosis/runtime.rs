//! The steps for a device within reach: its runtime's library, the runtime's start, and the mask.

use super::driver::{bar_unassigned, chip_unsupported, virtualization_host};
use super::library::{self, RUNTIME_FAILED, STARTUP_ERROR, cut_short, failed, passed_over};
use super::visibility::mask;
use super::wsl;
use crate::backend;
use crate::model::{
    Backend, BackendReport, DeviceReport, DeviceType, Finding, Role, Severity, Snapshot, Status, findings, keys,
};
use crate::vendor_spec::{self, VendorSpec};

findings! {
    static CAUSES;
    NOT_ASKED = ("not-asked", Note, "library");
    OPENCL_ONLY = ("opencl-only", Note, "library");
    VULKAN_ONLY = ("vulkan-only", Note, "library");
    NO_RUNTIME = ("no-runtime", Fault, "library");
    NPU_UNUSED = ("npu-unused", Note, "library");
    UNMATCHED = ("unmatched", Warning, "init");
}

/// The vendor's own runtime, else the fallback.
pub fn runtime_for(device: &DeviceReport) -> Backend {
    vendor_spec::of(device.vendor()).map_or(backend::first_fallback().backend, |vendor| vendor.runtime.backend)
}

/// Returns what stops every program from using the device, even if gpuq's own probe could list it.
pub fn refusal(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    let vendor = vendor_spec::of(device.vendor())?;
    vendor.checks.refusal.iter().find_map(|check| check(snapshot, device)).or_else(|| {
        let report = snapshot.report(runtime_for(device)).filter(|_| device.is_seen_by(runtime_for(device)))?;
        library::shadowing(&snapshot.host, report, vendor.runtime.is_part_of_driver)
            .or_else(|| library::not_in_path(report))
    })
}

pub fn walk(snapshot: &Snapshot, device: &DeviceReport) -> Vec<Finding> {
    let host = &snapshot.host;
    // A processor has a vendor too, whose GPU runtime has nothing to do with it.
    let is_cpu = device.facts.get(keys::TYPE) == Some(DeviceType::Cpu);
    let vendor = vendor_spec::of(device.vendor()).filter(|_| !is_cpu);
    let runtime = if is_cpu { backend::first_fallback().backend } else { runtime_for(device) };
    let Some(report) = snapshot.report(runtime).filter(|report| report.status != Status::Skipped) else {
        let not_asked = (!device.is_usable()).then(|| NOT_ASKED.says(format!("{} was not asked", runtime.title())));
        return mask(snapshot, device)
            .or_else(|| graphics_api_failure(snapshot, device))
            .or(not_asked)
            .into_iter()
            .collect();
    };

    let of_management = vendor.and_then(|vendor| management_trouble(snapshot, device, vendor));
    let mut findings = Vec::new();
    if device.is_seen_by(runtime) {
        let is_required = vendor.is_some_and(|vendor| vendor.runtime.is_part_of_driver);
        findings.extend(
            library::shadowing(host, report, is_required)
                .map_or_else(|| passed_over(host, report), |found| vec![found]),
        );
        findings.extend(cut_short(host, report));
    } else if is_cpu {
        // Only Vulkan lists it, and no program needs another runtime for it.
    } else if !device.is_gpu() {
        findings.push(NPU_UNUSED.says(format!("no {} driver lists this NPU", runtime.title())));
    } else if let Some(vendor) = vendor {
        findings.extend(vendor.checks.hardware.iter().find_map(|check| check(device)));
        // The management library's own error can explain the runtime's silence too.
        let is_the_vendors = |trouble: &Finding| {
            vendor.checks.causes.concat().contains(&trouble.kind)
                || (trouble.kind == STARTUP_ERROR && failed(host, report).kind == RUNTIME_FAILED)
        };
        let cause = first_cause(snapshot, device, vendor, report).or(of_management.clone().filter(is_the_vendors));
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
    // A card that its module cannot drive is unknown to the management library too.
    let is_explained =
        findings.iter().any(|found| found.severity() == Severity::Fault && ["pci", "driver"].contains(&found.step()));
    if let Some(trouble) = of_management
        && !(is_explained && trouble.step() == "init")
        && findings.iter().all(|found| found.kind != trouble.kind)
    {
        findings.push(trouble);
    }
    findings
}

/// A note, where nothing else opens the device.
pub fn graphics_api_only(device: &DeviceReport) -> Option<Finding> {
    let title = backend::graphics_apis_of(device).next()?;
    let runtimes = backend::runtimes_of(device);
    (runtimes == [title] || (runtimes.is_empty() && !device.is_usable())).then(|| {
        VULKAN_ONLY
            .says(format!("{title} opens it, so a program that uses {title}, as llama.cpp can, may run on it"))
            .because([format!("`gpuq -b {}` shows it", title.to_lowercase())])
    })
}

/// Why a last resort that was named in place of the runtimes does not list the device.
fn graphics_api_failure(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    let spec = backend::ALL.iter().find(|spec| spec.is_graphics_api() && snapshot.was_asked(spec.backend))?;
    let (report, remedy) = (snapshot.report(spec.backend)?, spec.fallback.as_ref()?.remedy);
    let unlisted = || NO_RUNTIME.says(format!("no {} driver lists it", spec.backend.title())).remedy(remedy);
    let is_unopened = device.is_gpu() && !device.is_usable() && backend::graphics_apis_of(device).next().is_none();
    is_unopened.then(|| library::unavailable(&snapshot.host, report, remedy).unwrap_or_else(unlisted))
}

/// The first step that explains why the vendor's runtime does not list the device.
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
        return Some(kind.says(format!("usable through {others} alone: {why}")));
    }
    let is_excused =
        || (vendor.driver.is_shared_with_guests)(device) && (vendor.runtime.may_omit)(snapshot, device, report);
    let unmatched = || {
        let summary = format!("{title} lists a device with no PCI address, which may be this one");
        snapshot.lists_gpu_without_address(runtime).then(|| UNMATCHED.says(summary))
    };
    if absence.is_some() && (vendor.driver.is_shared_with_guests)(device) {
        return Some(virtualization_host(device));
    }
    // No library could help with the first two, so they come before its absence.
    unsupported
        .or_else(|| vendor.checks.module.iter().find_map(|check| check(device)))
        .or_else(|| wsl::wrong_library(host, report))
        .or_else(|| {
            let advice = if host.wsl { vendor.runtime.wsl_advice } else { (vendor.runtime.install_advice)(host) };
            library::unavailable(host, report, advice)
        })
        // A mistyped mask can abort a runtime. The crash is still told, of the machine.
        .or_else(|| mask(snapshot, device))
        .or_else(|| cut_short(host, report))
        .or_else(unmatched)
        .or_else(|| vendor.checks.runtime.iter().find_map(|check| check(snapshot, device, report)))
        .or_else(|| bar_unassigned(device))
        .or_else(|| is_excused().then(|| virtualization_host(device)))
}

/// What is wrong with the vendor's management library, whether or not the runtime opens the card.
fn management_trouble(snapshot: &Snapshot, device: &DeviceReport, vendor: &VendorSpec) -> Option<Finding> {
    let (host, library) = (&snapshot.host, backend::of_vendor(vendor.vendor, Role::Management)?.backend);
    let report = snapshot.report(library)?;
    let lacks_the_card = report.status == Status::Failed && !device.is_seen_by(library);
    cut_short(host, report)
        .or_else(|| passed_over(host, report).into_iter().next())
        .or_else(|| vendor.checks.management.iter().find_map(|check| check(snapshot, device, report)))
        .or_else(|| lacks_the_card.then(|| failed(host, report)))
}
