//! Which of NVIDIA's kernel modules can drive which chips. Device IDs rise with the generations.

use crate::backend::kernel;
use crate::model::{DeviceReport, Finding, findings, keys};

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
            .remedy(format!("install the proprietary module of a driver that does, from branch {last} at the latest")),
        (Some("open"), _) if id < FIRST_TURING => WRONG_MODULE
            .says("the open kernel module is loaded, and it drives no chip before Turing")
            .remedy("install the driver's proprietary module in its place, and reboot"),
        (Some("proprietary"), _) if id >= FIRST_BLACKWELL || GRACE_HOPPER.contains(&id) => WRONG_MODULE
            .says("the proprietary kernel module is loaded, and this chip needs the open one")
            .remedy("install the open kernel module (nvidia-open) in its place, and reboot"),
        _ => return None,
    };
    Some(finding.because([format!("its device ID is {id:#06x}")]))
}

/// Whether `device` is of an earlier chip than `other`. The models of one chip differ only in an ID's last seven bits.
pub fn is_older(device: &DeviceReport, other: &DeviceReport) -> bool {
    let chip = |gpu: &DeviceReport| gpu.facts.get(keys::DEVICE_ID).map(|id| id >> 7);
    chip(device).zip(chip(other)).is_some_and(|(own, others)| own < others)
}

/// The last branch of the driver for a chip that today's has dropped. Kepler's IDs lie among Fermi's.
fn last_branch(id: u32) -> Option<u32> {
    match id {
        0x0fc0..=0x103f | 0x1180..=0x11ff | 0x1280..=0x12ff => Some(470),
        ..FIRST_MAXWELL => Some(390),
        FIRST_MAXWELL..FIRST_TURING => Some(580),
        FIRST_TURING.. => None,
    }
}
