//! Explains why a GPU can or cannot be used, using only the evidence in a snapshot.
//!
//! The diagnosis checks these steps in order, and stops at the first that fails: PCI device, kernel driver, device
//! node, library, runtime initialization, and visibility variables such as `CUDA_VISIBLE_DEVICES`.

mod access;
mod driver;
mod health;
mod library;
mod machine;
mod runtime;
mod standing;
mod startup_errors;
mod unbuilt_module;
mod visibility;
mod windows;
mod wsl;

pub use access::{is_off_the_bus, obstacle};
pub use health::Assessment;
pub use machine::machine_findings;
pub use runtime::{refusal, runtime_for};
pub use standing::{Standing, is_integrated, is_withheld_on_purpose};

use crate::model::{DeviceReport, Finding, FindingKind, KeyInfo, MissingKind, Snapshot, findings, keys, test_keys};
use crate::{catalogue, vendor_spec};

findings! {
    // These findings never make a GPU unusable, so `keys_of_causes` omits the keys that they read.
    #[cfg(test)]
    static REMARKS;
    FRAMEWORK_UNUSABLE = ("framework-unusable", Fault, "library");
    INACTIVE_FRAMEWORK_UNUSABLE = ("framework-unusable", Warning, "library");
        TEST_FAILED = ("test-failed", Fault, "health");
    NARROW_LINK = ("narrow-link", Warning, "pci") reads [keys::PCI_WIDTH, keys::PCI_MAX_WIDTH];
}

/// Returns the findings for one device. The cause that makes the device unusable, if any, comes first.
pub fn of_device(snapshot: &Snapshot, device: &DeviceReport) -> Vec<Finding> {
    let mut findings = match device.is_reachable() {
        true => diagnose_accessible(snapshot, device),
        false => standing::obstacle_of(snapshot, device).into_iter().collect(),
    };
    let causes: Vec<_> = findings.iter().map(|finding| finding.kind).collect();
    // Skip a health problem, such as a lost GPU, that is already listed as the reason why the GPU is unusable.
    let health = Assessment::of(snapshot, device);
    findings.extend(health.findings().into_iter().filter(|finding| !causes.contains(&finding.kind)));
    findings.extend(health.doubt());
    if device.is_usable() && device.facts.text(test_keys::RESULT) == Some(test_keys::FAIL) {
        let found = TEST_FAILED.says("it failed gpuq test").because(device.facts.text(test_keys::REASON));
        findings.push(found.remedy("reboot, and run gpuq test again; if the GPU still fails, stop using it"));
    }
    // If the GPU is unusable but Vulkan can open it, say so in a note. With `-b vulkan`, such a GPU is usable and needs
    // no note.
    findings.extend(runtime::graphics_api_only(device).filter(|_| !device.is_usable()));
    let with_limit = |finding| library::under_address_space_limit(&snapshot.host, finding);
    findings.into_iter().map(|finding| standing::downgrade(snapshot, device, with_limit(finding))).collect()
}

fn diagnose_accessible(snapshot: &Snapshot, device: &DeviceReport) -> Vec<Finding> {
    // A command that reads only a few keys, such as `status`, does not record which runtimes list the device (the key
    // `seen_by`), so the runtime cannot be diagnosed.
    let mut findings = match device.get(keys::SEEN_BY).is_err_and(|reason| reason.kind() == MissingKind::NotAsked) {
        true if device.is_usable() => Vec::new(),
        true => vec![runtime::not_asked(runtime_for(device))],
        false => runtime::diagnose(snapshot, device),
    };
    if let Some(refusal) = refusal(snapshot, device) {
        findings.retain(|other| ![refusal.kind, library::RUNTIME_FAILED, runtime::NOT_ASKED].contains(&other.kind));
        findings.insert(0, refusal);
    }
    if findings.iter().all(|finding| finding.kind == runtime::NOT_ASKED)
        && let Some(reason) = device.facts.text(keys::REASON)
    {
        // No cause was found, so use the key `reason` from the snapshot. A newer gpuq may have saved the snapshot, and
        // may detect runtimes and causes that this version does not.
        findings = vec![library::RUNTIME_FAILED.says(reason)];
    }
    findings.extend(narrow_link(device));
    let remarks = vendor_spec::of(device.vendor()).into_iter().flat_map(|vendor| vendor.checks.remarks);
    findings.extend(remarks.filter_map(|check| check(snapshot, device)));
    findings
}

fn general_causes() -> Vec<&'static FindingKind> {
    [
        driver::CAUSES,
        windows::CAUSES,
        access::CAUSES,
        library::CAUSES,
        runtime::CAUSES,
        standing::CAUSES,
        visibility::CAUSES,
        machine::CAUSES,
    ]
    .concat()
}

/// Returns the keys that a survey must read to explain why a GPU is not usable.
pub fn keys_of_causes() -> Vec<&'static KeyInfo> {
    let with_inputs = |key: &&'static KeyInfo| catalogue::inputs_of(key).into_iter().chain([*key]);
    let mut keys: Vec<_> = general_causes().iter().flat_map(|kind| kind.reads).flat_map(with_inputs).collect();
    for vendor in vendor_spec::all() {
        let read = vendor.checks.causes.concat().into_iter().flat_map(|kind| kind.reads).flat_map(with_inputs);
        keys.extend(read.filter(|key| key.applies_to(vendor.vendor)));
    }
    keys
}

/// Returns a warning if the PCIe link uses fewer lanes than the GPU supports. Integrated GPUs are skipped, because they
/// have no slot and their link values are meaningless.
fn narrow_link(device: &DeviceReport) -> Option<Finding> {
    let facts = &device.facts;
    let (width, max_width) = (facts.get(keys::PCI_WIDTH)?, facts.get(keys::PCI_MAX_WIDTH)?);
    if width >= max_width || facts.get(keys::INTEGRATED) == Some(true) {
        return None;
    }
    let found = NARROW_LINK.says(format!("the PCIe link runs at x{width} of x{max_width}"));
    let under_load = "the link may narrow while the GPU is idle, so check again under load";
    Some(match (facts.get(keys::PCI_GEN), facts.get(keys::PCI_MAX_GEN)) {
        (Some(now), Some(max_gen)) if now < max_gen => found
            .because([format!("the link has also slowed to generation {now} of {max_gen}, as an idle link does")])
            .remedy(format!("{under_load}; if it stays narrow, check how many lanes the slot or riser has")),
        _ => found.remedy(format!(
            "{under_load}; if it stays narrow and the slot or riser has all the lanes, reseat the card"
        )),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_list_every_finding_with_its_severity_and_no_other() {
        let page = include_str!("../../docs/troubleshooting.md");
        let mut kinds = [REMARKS, vendor_spec::health::FINDINGS, &general_causes()].concat();
        kinds.extend(vendor_spec::all().flat_map(|vendor| vendor.checks.causes.concat()));
        kinds.sort_by_key(|kind| (kind.id, kind.severity));
        kinds.dedup();
        for kind in &kinds {
            assert!(page.contains(&format!("| `{}` | {} |", kind.id, kind.severity.name())), "{}", kind.id);
        }
        let rows = ["note", "warning", "fault"].map(|severity| page.matches(&format!("` | {severity} |")).count());
        assert_eq!(rows.iter().sum::<usize>(), kinds.len());
    }
}
