//! Checks whether the loaded NVIDIA kernel module supports a GPU's chip. The chip's generation is derived from its PCI
//! device ID, because newer generations have higher IDs.

use crate::backend::kernel;
use crate::model::{DeviceReport, Finding, Host, findings, keys};
use crate::vendor_spec::packages::{self, Distribution, NVIDIA_DRIVER};

const FIRST_MAXWELL: u32 = 0x1340;
const FIRST_TURING: u32 = 0x1e00;
const FIRST_BLACKWELL: u32 = 0x2900;
const GRACE_HOPPER: [u32; 2] = [0x2342, 0x2348];

findings! {
    static CAUSES;
    WRONG_MODULE = ("wrong-module", Fault, "driver") reads [kernel::NVIDIA_MODULE, kernel::MODULE_VERSION];
}

pub fn wrong_module(device: &DeviceReport) -> Option<Finding> {
    let id = device.facts.get(keys::DEVICE_ID)?;
    let loaded = device.facts.text(kernel::MODULE_VERSION);
    let branch = loaded.and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    let finding = match (device.facts.text(kernel::NVIDIA_MODULE), last_branch(id)) {
        (_, Some(last)) if branch > Some(last) => WRONG_MODULE
            .says(format!("driver {} no longer supports this chip", loaded.unwrap_or_default()))
            .remedy(format!("install the proprietary kernel module from driver branch {last} or earlier")),
        (Some("open"), _) if id < FIRST_TURING => WRONG_MODULE
            .says("the open kernel module is loaded, and it supports only Turing and later chips")
            .remedy("install the driver's proprietary module instead, and reboot"),
        (Some("proprietary"), _) if id >= FIRST_BLACKWELL || GRACE_HOPPER.contains(&id) => WRONG_MODULE
            .says("the proprietary kernel module is loaded, and this chip needs the open one")
            .remedy("install the open kernel module (nvidia-open) instead, and reboot"),
        _ => return None,
    };
    let remedy = finding.remedy.as_ref().map(|remedy| format!("{remedy}; see {}", NVIDIA_DRIVER.page));
    Some(Finding { remedy, ..finding }.because([format!("its device ID is {id:#06x}")]))
}

/// Returns how to install the driver. The distribution's command is given only if its packages support the chip, and
/// never in a container, whose distribution need not be the host's.
pub fn install_instructions(host: &Host, device: &DeviceReport) -> String {
    let is_packaged = |id: u32| match packages::distribution(host) {
        // `ubuntu-drivers` chooses the branch and the module for the chip.
        Some((Distribution::Ubuntu, _)) => true,
        // Debian's packages have the proprietary module of branch 535 or 550.
        Some((Distribution::Debian, _)) => {
            (FIRST_MAXWELL..FIRST_BLACKWELL).contains(&id) && !GRACE_HOPPER.contains(&id)
        }
        _ => last_branch(id).is_none(),
    };
    match device.facts.get(keys::DEVICE_ID).is_some_and(is_packaged) {
        _ if host.container => format!("on the host, not in this container; see {}", NVIDIA_DRIVER.page),
        true => NVIDIA_DRIVER.instructions(host),
        false => format!("see {}", NVIDIA_DRIVER.page),
    }
}

/// Returns whether `device` has an older chip than `other`. The device IDs of one chip differ only in the low 7 bits.
pub fn is_older(device: &DeviceReport, other: &DeviceReport) -> bool {
    let chip = |gpu: &DeviceReport| gpu.facts.get(keys::DEVICE_ID).map(|id| id >> 7);
    chip(device).zip(chip(other)).is_some_and(|(own, others)| own < others)
}

/// Returns the last driver branch that supports a chip, or `None` if current drivers still support it. Kepler (branch
/// 470) is matched first, because its device IDs lie within the range of the older Fermi (branch 390).
fn last_branch(id: u32) -> Option<u32> {
    match id {
        0x0fc0..=0x103f | 0x1180..=0x11ff | 0x1280..=0x12ff => Some(470),
        ..FIRST_MAXWELL => Some(390),
        FIRST_MAXWELL..FIRST_TURING => Some(580),
        FIRST_TURING.. => None,
    }
}
