//! Findings that explain why HIP does not list a GPU, or reports an overridden architecture for it. HIP returns the
//! same error code for every cause, so the cause is
//! inferred from other evidence.

use super::chips::{OVERRIDE, without_features};
use super::{hip_version, major_minor};
use crate::backend::{hip, kernel};
use crate::model::{BackendReport, DeviceReport, Finding, NO_DEVICE, Snapshot, findings, keys};
use crate::vendor_spec::packages;

/// Architecture prefixes, each with a HIP version. No HIP release before that version supports the architecture.
const UNKNOWN_BEFORE: [(&str, (u32, u32)); 6] = [
    ("gfx1036", (5, 3)),
    ("gfx11", (5, 3)),
    ("gfx94", (5, 3)),
    ("gfx115", (5, 7)),
    ("gfx95", (6, 0)),
    ("gfx12", (6, 0)),
];

findings! {
    static CAUSES;
    NO_KFD_NODE = ("no-kfd-node", Fault, "driver") reads [kernel::KFD_NODE];
    ARCH_UNSUPPORTED = ("arch-unsupported", Fault, "init") reads [keys::ARCH];
    BAD_OVERRIDE = ("bad-override", Fault, "init");
    ARCH_OVERRIDDEN = ("arch-overridden", Note, "init") reads [keys::ARCH, hip::GCN_ARCH_NAME];
}

/// Returns why HIP does not list the device: no KFD node, a bad architecture override or an unsupported chip.
pub fn why_unlisted(snapshot: &Snapshot, device: &DeviceReport, hip: &BackendReport) -> Option<Finding> {
    let host = &snapshot.host;
    if let Some(Err(reason)) = device.facts.reading(kernel::KFD_NODE) {
        let found = NO_KFD_NODE
            .says("it uses amdgpu, but KFD, the compute driver, does not list it")
            .because([reason.to_string()]);
        return Some(found.remedy("run sudo dmesg | grep kfd to see why; some GPUs are too old, or need PCIe atomics"));
    }
    // The causes below can explain only the error "no device", or a GPU that HIP omits without reporting an error.
    if hip.code.map_or(hip.call.is_some(), |code| code != NO_DEVICE) {
        return None;
    }
    if host.variable(OVERRIDE).is_some() {
        let found = BAD_OVERRIDE.says(format!("HIP does not list it under {}", host.assignment(OVERRIDE.0)));
        let remedy = format!("unset {}, or set it to an architecture that this HIP supports", OVERRIDE.0);
        return Some(found.because(&hip.message).remedy(remedy));
    }
    let has_same_chip = |other: &&DeviceReport| other.facts.get(keys::ARCH) == device.facts.get(keys::ARCH);
    let supports_chip = snapshot.gpus.iter().filter(has_same_chip).any(|other| other.is_seen_by(hip::BACKEND));
    if supports_chip { None } else { arch_unsupported(device, hip) }
}

fn arch_unsupported(device: &DeviceReport, hip: &BackendReport) -> Option<Finding> {
    let arch = device.facts.get(keys::ARCH)?;
    let version = hip_version(hip)?;
    let release = major_minor(version)?;
    let evidence = if hip.device_count() > 0 {
        "HIP lists other GPUs, and skips chips that it does not support"
    } else if UNKNOWN_BEFORE.iter().any(|&(family, first)| arch.as_str().starts_with(family) && release < first) {
        "this HIP release is older than the chip"
    } else {
        return None;
    };
    let found = ARCH_UNSUPPORTED.says(format!("HIP {version} does not list {arch}")).because([evidence]);
    let remedy = format!("install a ROCm release that supports {arch} (for Linux, see {})", packages::HIP.page);
    Some(found.because(hip.library_evidence()).remedy(remedy))
}

/// Returns a note if `HSA_OVERRIDE_GFX_VERSION` makes HIP report an architecture that differs from the hardware's.
pub fn arch_overridden(snapshot: &Snapshot, device: &DeviceReport) -> Option<Finding> {
    snapshot.host.variable(OVERRIDE)?;
    let (real, claimed) = (device.facts.get(keys::ARCH)?, without_features(device.facts.text(hip::GCN_ARCH_NAME)?));
    (real.as_str() != claimed).then(|| {
        ARCH_OVERRIDDEN
            .says(format!("HIP claims {claimed} because of {}", snapshot.host.assignment(OVERRIDE.0)))
            .because([format!("the kernel says {real}")])
    })
}
