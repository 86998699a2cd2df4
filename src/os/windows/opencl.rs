//! Finds the OpenCL drivers in the registry, under the same keys that the Khronos ICD loader reads.

use windows_registry::LOCAL_MACHINE;
use windows_sys::Win32::Devices::DeviceAndDriverInstallation::{
    GUID_DEVCLASS_DISPLAY, GUID_DEVCLASS_SOFTWARECOMPONENT, SPDRP_DRIVER,
};

use super::devices::{Device, DeviceList};

const VENDORS: &str = r"SOFTWARE\Khronos\OpenCL\Vendors";

/// Returns each OpenCL driver's DLL and the registry key that names it. Current drivers register under the key of the
/// display adapter, or of a software component that belongs to the adapter.
pub fn registered_opencl_drivers() -> Vec<(String, String)> {
    let lists = [GUID_DEVCLASS_DISPLAY, GUID_DEVCLASS_SOFTWARECOMPONENT].map(|class| DeviceList::of_class(&class));
    let mut drivers: Vec<_> =
        lists.iter().flat_map(DeviceList::devices).filter_map(|device| driver_of_device(&device)).collect();
    if let Ok(key) = LOCAL_MACHINE.open(VENDORS) {
        // Each value is named after a DLL. The driver is enabled only if the value's data is 0.
        let libraries =
            key.values().into_iter().flatten().map(|(name, _)| name).filter(|name| key.get_u32(name) == Ok(0));
        drivers.extend(libraries.map(|library| (library, format!(r"HKLM\{VENDORS}"))));
    }
    drivers
}

fn driver_of_device(device: &Device) -> Option<(String, String)> {
    const NAME: &str = "OpenCLDriverName";
    let path = format!(r"SYSTEM\CurrentControlSet\Control\Class\{}", device.legacy_property(SPDRP_DRIVER)?);
    let key = LOCAL_MACHINE.open(&path).ok()?;
    let library = key.get_string(NAME).ok().or_else(|| key.get_multi_string(NAME).ok()?.into_iter().next())?;
    Some((library, format!(r"HKLM\{path}")))
}
