//! Completes a snapshot after the last probe: fills in missing GPU names and the reservations, and records why other keys have no value.

use std::collections::HashMap;
use std::sync::Arc;

use super::requirements::Requirements;
use super::reservations;
use crate::backend::spec::BackendSpec;
use crate::backend::{kernel, vulkan};
use crate::model::{DeviceReport, KeyInfo, Missing, MissingKind, Role, RuntimeIndex, Snapshot, Status, Vendor, keys};
use crate::{backend, catalogue, os};

pub fn finish(snapshot: &mut Snapshot, requirements: &Requirements) {
    if requirements.asks(&keys::NAME) {
        fill_missing_names(snapshot, requirements);
    }
    if requirements.asks(&keys::RESERVED) || requirements.asks(&keys::RESERVATIONS) {
        reservations::mark(snapshot, &os::claims(), os::user_name);
    }
    explain_unlisted(snapshot, requirements);
    attribute_failures(snapshot);
    if !requirements.everything {
        mark_unasked(snapshot, requirements);
    }
}

/// Records the failure of a vendor's backend as the reason for each missing vendor-independent key, such as
/// `memory.free`, that the backend would have reported.
fn attribute_failures(snapshot: &mut Snapshot) {
    let failures =
        snapshot.failures().filter_map(|report| Some((backend::named(&report.name)?.backend, report.as_reason())));
    for (backend, reason) in failures.filter(|(backend, _)| backend.vendor().is_some()).collect::<Vec<_>>() {
        let is_its_key =
            |key: &&KeyInfo| catalogue::inputs_of(key).iter().any(|input| input.backend() == Some(backend));
        let its_keys: Vec<_> = keys::COMMON.iter().filter(is_its_key).collect();
        let is_affected =
            |gpu: &&mut DeviceReport| backend.covers(gpu.vendor()) && !gpu.is_seen_by(backend) && !gpu.is_hidden();
        for gpu in snapshot.gpus.iter_mut().filter(is_affected) {
            gpu.update_all(|device| {
                for &key in &its_keys {
                    if matches!(device.facts.fact(key), Some(Err(old)) if old.kind() == MissingKind::NotReported) {
                        device.facts.insert(key, Err(reason.clone()));
                    }
                }
            });
        }
    }
}

/// Records a reason for each requested Vulkan key on a GPU that Vulkan does not list. Vulkan's keys apply to every
/// vendor's GPUs, so a missing value needs an explanation.
fn explain_unlisted(snapshot: &mut Snapshot, requirements: &Requirements) {
    for spec in backend::ALL.iter().filter(|spec| spec.is_graphics_api()) {
        let Some(report) = snapshot.report(spec.backend).filter(|report| report.status != Status::Skipped) else {
            continue;
        };
        let cause = report.message.as_ref().map_or(String::new(), |message| format!(" ({message})"));
        let reason = Missing::other(format!("{} does not list it{cause}", spec.backend.title()));
        for gpu in snapshot.all_gpus_mut().filter(|gpu| !gpu.facts.has_any_from(spec.backend)) {
            for key in requirements.named().filter(|key| key.backend() == Some(spec.backend)) {
                gpu.facts.insert(key, Err(reason.clone()));
            }
        }
    }
}

/// Names each GPU that has no name. The sources, in order, are AMD's list of marketing names, the rules for `name` that
/// are marked with `fallback_rule`, and `pci.ids`.
///
/// This runs after all probes. If such a name were set earlier, the survey would stop before it asked a runtime for a
/// better one. A name that only Vulkan reported is replaced too, because `gpuq -q name` does not load Vulkan and must
/// print the same name as the full report.
fn fill_missing_names(snapshot: &mut Snapshot, requirements: &Requirements) {
    let is_nameless = |gpu: &DeviceReport| {
        let is_graphics_api =
            |seen: &RuntimeIndex| backend::named(&seen.backend).is_some_and(BackendSpec::is_graphics_api);
        let seen_by = gpu.seen_by();
        let has_only_its_name = requirements.backends.is_empty()
            && !seen_by.is_empty()
            && seen_by.iter().all(is_graphics_api)
            && gpu.facts.text(keys::NAME) == gpu.facts.text(vulkan::DEVICE_NAME);
        !gpu.facts.has(&keys::NAME) || has_only_its_name
    };
    let host = snapshot.host.clone();
    let mut looked_up = HashMap::new();
    for gpu in snapshot.all_gpus_mut().filter(|gpu| is_nameless(gpu)) {
        let in_pci_ids = || {
            let ids = (gpu.facts.get(keys::VENDOR_ID)?, gpu.facts.get(keys::DEVICE_ID)?);
            looked_up.entry(ids).or_insert_with(|| os::pci_name(ids.0, ids.1)).clone()
        };
        let from_amd = || os::amd_marketing_name(gpu.facts.get(keys::DEVICE_ID)?, gpu.facts.get(kernel::REVISION)?);
        let name = if gpu.vendor() == Vendor::Amd { from_amd() } else { None };
        let name = name.or_else(|| catalogue::fallback_rule(keys::NAME, &gpu.facts, &host)).or_else(in_pci_ids);
        let Some(name) = name else { continue };
        let former = gpu.facts.get(keys::NAME);
        gpu.update_all(|device| {
            if device.facts.get(keys::NAME).is_none_or(|own| Some(own) == former) {
                device.facts.set(keys::NAME, name.clone());
            }
        });
    }
}

/// The keys whose values do not depend on which backends ran. Their values are kept even if they were not requested.
const IDENTITY: &[&KeyInfo] = &[
    keys::NAME.info(),
    keys::TYPE.info(),
    keys::VENDOR.info(),
    keys::VENDOR_ID.info(),
    keys::DEVICE_ID.info(),
    keys::UUID.info(),
    keys::PCI_ADDRESS.info(),
    keys::DRIVER_NAME.info(),
];

/// Marks the vendor-independent keys that were not requested as "not asked", even if they have a value. The best
/// backend for such a key may not have run, so the value could differ from the one in a survey that requests the key.
fn mark_unasked(snapshot: &mut Snapshot, requirements: &Requirements) {
    let derived = keys::COMMON.iter().filter(|key| key.row.split.is_some());
    let derived = derived.chain([keys::HEALTH_REASON.info()]);
    let mut unasked: Vec<_> = derived.filter(|key| !requirements.asks(key)).collect();
    let mut natives = backend::with_role(Role::Native);
    if requirements.backends.is_empty() && !natives.all(|spec| snapshot.was_asked(spec.backend)) {
        unasked.extend(Some(keys::SEEN_BY.info()).filter(|key| !requirements.asks(key)));
    }
    let asked: Arc<[_]> = requirements.named().collect();
    for gpu in snapshot.all_gpus_mut() {
        gpu.update_all(|device| {
            device.facts.asked = Some(asked.clone());
            for &key in &unasked {
                if !IDENTITY.contains(&key) || !device.facts.has(key) {
                    device.facts.insert(key, Err(Missing::not_asked("it")));
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::{cuda, hip, nvml};
    use crate::survey::Survey;
    use crate::survey::join::join;
    use crate::survey::testing::inventory;
    use crate::testing::host;

    #[test]
    fn an_unrequested_key_is_marked_not_asked() {
        let mut snapshot = join(host(""), &[&inventory(&["nvidia"])]);
        finish(&mut snapshot, &Survey::of(&[&keys::SERIAL]).requirements);
        let kinds = [keys::SERIAL, keys::VBIOS].map(|key| snapshot.gpus[0].get(key).unwrap_err().kind());
        assert_eq!(kinds, [MissingKind::NotReported, MissingKind::NotAsked]);
    }

    #[test]
    fn only_what_was_asked_can_be_called_absent_or_empty() {
        let mut snapshot = join(host(""), &[&inventory(&["nvidia"])]);
        snapshot.gpus[0].facts.set(keys::MEMORY_FREE, 1);
        finish(&mut snapshot, &Survey::of(&[&nvml::SERIAL]).requirements);
        let gpu = &snapshot.gpus[0];
        assert_eq!(gpu.get(cuda::NAME).unwrap_err().kind(), MissingKind::NotAsked);
        assert_eq!(gpu.get(keys::SEEN_BY).unwrap_err().kind(), MissingKind::NotAsked);
        assert_eq!(gpu.get(keys::MEMORY_FREE).unwrap_err().kind(), MissingKind::NotAsked);
        assert_eq!(gpu.get(nvml::SERIAL).unwrap_err().kind(), MissingKind::NotApplicable);
        assert_eq!(gpu.get(hip::NAME).unwrap_err().kind(), MissingKind::NotApplicable);
    }
}
