//! Why HIP does not list a card. It gives one code for every cause, so the rest of the evidence must tell.

use super::chips::{OVERRIDE, without_features};
use crate::backend::{hip, kernel};
use crate::model::{BackendReport, DeviceReport, Finding, Host, NO_DEVICE, Snapshot, findings, keys};

/// Families of chips, each with a HIP release before which none knew them.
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

pub fn of_hip(snapshot: &Snapshot, device: &DeviceReport, hip: &BackendReport) -> Option<Finding> {
    let host = &snapshot.host;
    if let Some(Err(reason)) = device.facts.reading(kernel::KFD_NODE) {
        let found =
            NO_KFD_NODE.says("amdgpu drives it, but KFD, the compute driver, does not").because([reason.to_string()]);
        return Some(found.remedy("dmesg | grep kfd says why; some cards are too old, or need PCIe atomics"));
    }
    let has_other_error = hip.code.map_or(hip.call.is_some(), |code| code != NO_DEVICE);
    if has_other_error {
        return None;
    }
    if host.variable(OVERRIDE).is_some() {
        let found = BAD_OVERRIDE.says(format!("HIP does not list it under {}", host.assignment(OVERRIDE.0)));
        let remedy = format!("try without {}, or give it an architecture that this HIP knows", OVERRIDE.0);
        return Some(found.because(&hip.message).remedy(remedy));
    }
    let has_same_chip = |other: &&DeviceReport| other.facts.get(keys::ARCH) == device.facts.get(keys::ARCH);
    let knows_the_chip = snapshot.gpus.iter().filter(has_same_chip).any(|other| other.is_seen_by(hip::BACKEND));
    if knows_the_chip { None } else { arch_unsupported(device, hip) }
}

fn arch_unsupported(device: &DeviceReport, hip: &BackendReport) -> Option<Finding> {
    let arch = device.facts.get(keys::ARCH)?;
    let version =
        hip.drivers.first().and_then(|driver| driver.version.as_deref()).or(hip.library_version.as_deref())?;
    let mut parts = version.split('.').map(|part| part.parse::<u32>().ok());
    let release = (parts.next()??, parts.next()??);
    let evidence = if hip.device_count() > 0 {
        "it lists other GPUs, and drops a chip that it does not know"
    } else if UNKNOWN_BEFORE.iter().any(|&(family, first)| arch.as_str().starts_with(family) && release < first) {
        "that release is older than the chip"
    } else {
        return None;
    };
    let found = ARCH_UNSUPPORTED.says(format!("HIP {version} does not list {arch}")).because([evidence]);
    Some(found.because(hip.library_evidence()).remedy(format!("install a ROCm release that supports {arch}")))
}

/// When HIP claims an architecture that is not the hardware's.
pub fn arch_overridden(host: &Host, device: &DeviceReport) -> Option<Finding> {
    host.variable(OVERRIDE)?;
    let (real, claimed) = (device.facts.get(keys::ARCH)?, without_features(device.facts.text(hip::GCN_ARCH_NAME)?));
    (real.as_str() != claimed).then(|| {
        ARCH_OVERRIDDEN
            .says(format!("HIP claims {claimed} because of {}", host.assignment(OVERRIDE.0)))
            .because([format!("the kernel says {real}")])
    })
}
