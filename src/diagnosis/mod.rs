//! Why a GPU can or cannot be used, from the evidence in a snapshot alone. The walk goes from the PCI device to the
//! kernel driver, device node, library, initialisation and mask, and stops at the first step that fails.

mod access;
mod driver;
mod health;
mod library;
mod machine;
mod runtime;
mod standing;
mod startup_errors;
mod visibility;
mod windows;
mod wsl;

pub use access::{is_off_the_bus, obstacle};
pub use health::Assessment;
pub use machine::of_machine;
pub use runtime::{refusal, runtime_for};
pub use standing::{Standing, is_integrated, is_withheld_on_purpose};

use crate::model::{DeviceReport, Finding, FindingKind, KeyInfo, MissingKind, Snapshot, findings, keys};
use crate::{catalogue, vendor_spec};

findings! {
    // A remark is never why a GPU is unusable, so only a whole survey reads its keys.
    #[cfg(test)]
    static REMARKS;
    NARROW_LINK = ("narrow-link", Warning, "pci") reads [keys::PCI_WIDTH, keys::PCI_MAX_WIDTH];
}

/// What keeps the device from being used, first, and then what else deserves a word.
pub fn of_device(snapshot: &Snapshot, device: &DeviceReport) -> Vec<Finding> {
    let mut findings = match device.is_reachable() {
        true => of_accessible_device(snapshot, device),
        false => standing::obstacle_of(snapshot, device).into_iter().collect(),
    };
    let causes: Vec<_> = findings.iter().map(|finding| finding.kind).collect();
    // A lost card, or a fabric that is down, has been told already as the reason why the card cannot be used.
    let health = Assessment::of(snapshot, device);
    findings.extend(health.findings().into_iter().filter(|finding| !causes.contains(&finding.kind)));
    findings.extend(health.doubt());
    // Where it was named, the user knows of it.
    findings.extend(runtime::graphics_api_only(device).filter(|_| !device.is_usable()));
    let with_limit = |finding| library::under_address_space_limit(&snapshot.host, finding);
    findings.into_iter().map(|finding| standing::excuse(snapshot, device, with_limit(finding))).collect()
}

fn of_accessible_device(snapshot: &Snapshot, device: &DeviceReport) -> Vec<Finding> {
    let vendor = vendor_spec::of(device.vendor());
    // A survey of a few keys, such as that of `status`, does not record which runtimes list the device.
    let mut findings = match device.get(keys::SEEN_BY).is_err_and(|reason| reason.kind() == MissingKind::NotAsked) {
        true if device.is_usable() => Vec::new(),
        true => vec![runtime::NOT_ASKED.says(format!("{} was not asked", runtime_for(device).title()))],
        false => runtime::walk(snapshot, device),
    };
    if let Some(refusal) = refusal(snapshot, device) {
        findings.retain(|other| ![refusal.kind, library::RUNTIME_FAILED, runtime::NOT_ASKED].contains(&other.kind));
        findings.insert(0, refusal);
    }
    if findings.iter().all(|finding| finding.kind == runtime::NOT_ASKED)
        && let Some(reason) = device.facts.text(keys::REASON)
    {
        // A later gpuq knows of runtimes and causes that this one does not.
        findings = vec![library::RUNTIME_FAILED.says(reason)];
    }
    findings.extend(narrow_link(device));
    findings.extend(
        vendor.into_iter().flat_map(|vendor| vendor.checks.remarks).filter_map(|check| check(snapshot, device)),
    );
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

/// The keys that a survey must read to say why a GPU is not usable.
pub fn keys_of_causes() -> Vec<&'static KeyInfo> {
    let with_inputs = |key: &&'static KeyInfo| catalogue::inputs_of(key).into_iter().chain([*key]);
    let mut keys: Vec<_> = general_causes().iter().flat_map(|kind| kind.reads).flat_map(with_inputs).collect();
    for vendor in vendor_spec::all() {
        let read = vendor.checks.causes.concat().into_iter().flat_map(|kind| kind.reads).flat_map(with_inputs);
        keys.extend(read.filter(|key| key.applies_to(vendor.vendor)));
    }
    keys
}

/// An integrated GPU has no slot, and its link's figures mean nothing.
fn narrow_link(device: &DeviceReport) -> Option<Finding> {
    let facts = &device.facts;
    let (width, most) = (facts.get(keys::PCI_WIDTH)?, facts.get(keys::PCI_MAX_WIDTH)?);
    if width >= most || facts.get(keys::INTEGRATED) == Some(true) {
        return None;
    }
    let found = NARROW_LINK.says(format!("the PCIe link runs at x{width} of x{most}"));
    let under_load = "lanes may drop while a card is idle, so look again under load";
    Some(match (facts.get(keys::PCI_GEN), facts.get(keys::PCI_MAX_GEN)) {
        (Some(now), Some(best)) if now < best => found
            .because([format!("it has slowed to generation {now} of {best} too, as an idle link does")])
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
