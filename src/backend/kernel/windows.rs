//! The keys for a GPU's properties in the Windows device list. Each key is named after its property.

use super::pci::BACKEND;
use crate::backend::convert::lanes;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::rule::{Derived, known, unknown};
use crate::model::vendor::NVIDIA;
use crate::model::{Missing, Reading};
use crate::os::WindowsDevice;

/// The Microsoft Basic Display driver, which supports only display output.
pub(crate) const BASIC_DRIVER: &str = "BasicDisplay";

fn reported<T>(property: Option<T>) -> Reading<T> {
    property.ok_or_else(|| Missing::other("Windows does not report it"))
}

facts! {
    static WINDOWS_KEYS in Table::of(BACKEND, 11);
    read from device: &WindowsDevice;
    group("kernel.windows.", "Windows", "SetupDiGetDeviceProperty") {
        WINDOWS_INSTANCE: String = ("InstanceId", Text, "Device instance").serial_number() => device.instance.clone();
        WINDOWS_DESCRIPTION: String = ("DeviceDesc", Text, "Name in Device Manager")
            => reported(device.description.clone())?;
        WINDOWS_PROBLEM: u32 = ("ProblemCode", Count, "Problem code").remark("0 means no problem")
            => reported(device.problem)?;
        WINDOWS_DRIVER_VERSION: String = ("DriverVersion", Version, "Windows driver version")
            => reported(device.driver_version.clone())?;
        WINDOWS_NUMA_NODE: u32 = ("Numa_Node", Count, "NUMA node in Windows") => reported(device.numa_node)?;
        WINDOWS_LINK_SPEED: u32 = ("CurrentLinkSpeed", Count, "Current PCIe generation of chip").volatile()
            => reported(device.current_link_speed)?;
        WINDOWS_LINK_WIDTH: u32 = ("CurrentLinkWidth", Count, "Current PCIe link width of chip")
            => reported(device.current_link_width)?;
        WINDOWS_MAX_LINK_SPEED: u32 = ("MaxLinkSpeed", Count, "Max PCIe generation of chip")
            => reported(device.max_link_speed)?;
        WINDOWS_MAX_LINK_WIDTH: u32 = ("MaxLinkWidth", Count, "Max PCIe link width of chip")
            => reported(device.max_link_width)?;
    }
}

/// Returns the driver version in the vendor's format. NVIDIA's version is the last five digits of the Windows version,
/// so 32.0.15.6094 becomes 560.94.
pub(super) fn driver_version((version, driver): (String, String)) -> Derived<String> {
    let parts: Vec<u32> = version.split('.').flat_map(str::parse).collect();
    match parts[..] {
        _ if driver == BASIC_DRIVER => unknown("the GPU has only Microsoft's basic driver"),
        [_, _, third, fourth] if driver == "nvlddmkm" => {
            known(format!("{}.{:02}", third % 10 * 100 + fourth / 100, fourth % 100))
        }
        _ => known(version),
    }
}

/// Returns the device description as the GPU's name, unless it is the generic name from Microsoft's basic driver.
pub(super) fn name(description: String) -> Option<String> {
    (!description.contains("Microsoft")).then_some(description)
}

/// Returns the PCIe generation or width of the link between an NVIDIA GPU and its slot. For other vendors the value is
/// unknown: AMD and Intel cards have an on-board PCIe switch, and Windows reports only the link to that switch.
pub(super) fn slot_link((value, vendor): (u32, u32)) -> Derived<u64> {
    if vendor == NVIDIA { known(lanes(value)?) } else { unknown("Windows reports only the card's internal link") }
}
