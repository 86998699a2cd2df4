//! What Windows' list of devices says against a card. The codes are those that Device Manager shows.

use super::driver::{NO_DRIVER, WRONG_DRIVER};
use crate::backend::kernel;
use crate::model::{DeviceReport, Finding, findings};

const DISABLED: u32 = 22;
const NOT_INSTALLED: u32 = 28;
const DISABLED_BY_FIRMWARE: u32 = 29;

findings! {
    static CAUSES;
    DEVICE_DISABLED = ("device-disabled", Fault, "driver") reads [kernel::WINDOWS_PROBLEM];
    DEVICE_STOPPED = ("device-stopped", Fault, "driver") reads [kernel::WINDOWS_PROBLEM];
}

/// AMD's driver has a new name in each release, so any but Windows' own is taken for the right one.
pub fn obstacle(device: &DeviceReport) -> Option<Finding> {
    let (driver, problem) =
        (device.facts.reading(kernel::DRIVER)?.ok(), device.facts.get(kernel::WINDOWS_PROBLEM).unwrap_or(0));
    let install = format!("install the graphics driver from {} or from Windows Update", device.vendor_title());
    Some(match (problem, driver.as_deref()) {
        (DISABLED, _) => DEVICE_DISABLED
            .says("it is disabled (code 22)")
            .remedy("enable it in Device Manager, or with Enable-PnpDevice as an administrator"),
        (DISABLED_BY_FIRMWARE, _) => {
            DEVICE_DISABLED.says("the firmware has disabled it (code 29)").remedy("enable it in the firmware's set-up")
        }
        (_, Some(kernel::BASIC_DRIVER)) => {
            WRONG_DRIVER.says("it runs as the Microsoft Basic Display Adapter, which cannot compute").remedy(install)
        }
        (NOT_INSTALLED, _) | (0, None) => NO_DRIVER.says("no driver is installed for it").remedy(install),
        (0, Some(_)) => return None,
        (code, _) => DEVICE_STOPPED.says(format!("Windows has stopped it (code {code})")).remedy(match code {
            12 => "turn on Above 4G Decoding in the firmware's set-up".into(),
            14 | 47 => "restart Windows".into(),
            _ => format!("restart Windows; if it stays so, {install} anew, and check the card's seat and power"),
        }),
    })
}
