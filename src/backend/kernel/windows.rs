//! What Windows' list of devices has for a card, named after its properties.

use super::pci::BACKEND;
use crate::backend::convert::lanes;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::rule::{Derived, known, unknown};
use crate::model::vendor::NVIDIA;
use crate::model::{Missing, Reading};
use crate::os::WindowsDevice;

/// Windows' own driver, which only shows a picture.
pub(crate) const BASIC_DRIVER: &str = "BasicDisplay";

fn given<T>(property: Option<T>) -> Reading<T> {
    property.ok_or_else(|| Missing::other("Windows does not give it"))
}

facts! {
    static WINDOWS_KEYS in Table::of(BACKEND, 11);
    read from device: &WindowsDevice;
    group("kernel.windows.", "Windows", "SetupDiGetDeviceProperty") {
        WINDOWS_INSTANCE: String = ("InstanceId", Text, "Device instance").serial_number() => device.instance.clone();
        WINDOWS_DESCRIPTION: String = ("DeviceDesc", Text, "Name in Device Manager") => given(device.description.clone())?;
        WINDOWS_PROBLEM: u32 = ("ProblemCode", Count, "Problem code").remark("0 is none") => given(device.problem)?;
        WINDOWS_DRIVER_VERSION: String = ("DriverVersion", Version, "Windows driver version")
            => given(device.driver_version.clone())?;
        WINDOWS_NUMA_NODE: u32 = ("Numa_Node", Count, "NUMA node in Windows") => given(device.numa_node)?;
        WINDOWS_LINK_SPEED: u32 = ("CurrentLinkSpeed", Count, "Current PCIe generation of chip").volatile()
            => given(device.current_link_speed)?;
        WINDOWS_LINK_WIDTH: u32 = ("CurrentLinkWidth", Count, "Current PCIe link width of chip") => given(device.current_link_width)?;
        WINDOWS_MAX_LINK_SPEED: u32 = ("MaxLinkSpeed", Count, "Max PCIe generation of chip")
            => given(device.max_link_speed)?;
        WINDOWS_MAX_LINK_WIDTH: u32 = ("MaxLinkWidth", Count, "Max PCIe link width of chip") => given(device.max_link_width)?;
    }
}

/// NVIDIA's own number is the last five digits, so 32.0.15.6094 is 560.94.
pub(super) fn driver_version((version, driver): (String, String)) -> Derived<String> {
    let parts: Vec<u32> = version.split('.').flat_map(str::parse).collect();
    match parts[..] {
        _ if driver == BASIC_DRIVER => unknown("it has only Microsoft's basic driver"),
        [_, _, third, fourth] if driver == "nvlddmkm" => {
            known(format!("{}.{:02}", third % 10 * 100 + fourth / 100, fourth % 100))
        }
        _ => known(version),
    }
}

/// The basic driver gives every card its own name.
pub(super) fn name(description: String) -> Option<String> {
    (!description.contains("Microsoft")).then_some(description)
}

/// AMD's and Intel's cards have a switch on board, and the chip's own link ends there.
pub(super) fn of_outer_link((figure, vendor): (u32, u32)) -> Derived<u64> {
    if vendor == NVIDIA {
        known(lanes(figure)?)
    } else {
        unknown("Windows gives the link of the chip, and not that of the card")
    }
}
