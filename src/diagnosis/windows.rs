//! Diagnoses a GPU from the Windows device list. The problem codes are the ones that Device Manager shows.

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

/// Returns the driver problem that makes the device inaccessible on Windows. Any driver other than Microsoft's basic
/// display driver is accepted, because AMD's driver has a new name in each release.
pub fn obstacle(device: &DeviceReport) -> Option<Finding> {
    let (driver, problem) =
        (device.facts.reading(kernel::DRIVER)?.ok(), device.facts.get(kernel::WINDOWS_PROBLEM).unwrap_or(0));
    let install = format!("install the graphics driver from {} or from Windows Update", device.vendor_title());
    Some(match (problem, driver.as_deref()) {
        (DISABLED, _) => DEVICE_DISABLED
            .says("it is disabled (code 22)")
            .remedy("enable it in Device Manager, or with Enable-PnpDevice as an administrator"),
        (DISABLED_BY_FIRMWARE, _) => {
            DEVICE_DISABLED.says("the firmware has disabled it (code 29)").remedy("enable it in the firmware setup")
        }
        (_, Some(kernel::BASIC_DRIVER)) => {
            WRONG_DRIVER.says("it runs as the Microsoft Basic Display Adapter, which cannot compute").remedy(install)
        }
        (NOT_INSTALLED, _) | (0, None) => NO_DRIVER.says("no driver is installed for it").remedy(install),
        (0, Some(_)) => return None,
        (code, _) => DEVICE_STOPPED.says(format!("Windows has stopped it (code {code})")).remedy(match code {
            12 => "turn on Above 4G Decoding in the firmware setup".into(),
            14 | 47 => "restart Windows".into(),
            _ => format!("restart Windows; if that does not help, {install} again, and check seating and power"),
        }),
    })
}
