//! Finds the GPUs in the Windows device list. Remote and software display adapters are excluded, because they either
//! are not PCI devices or have Microsoft's vendor ID.

use windows_sys::Win32::Devices::DeviceAndDriverInstallation::{
    SPDRP_CLASS, SPDRP_COMPATIBLEIDS, SPDRP_DEVICEDESC, SPDRP_HARDWAREID, SPDRP_SERVICE,
};
use windows_sys::Win32::Devices::Properties::*;
use windows_sys::Win32::Foundation::DEVPROPKEY;
use windows_sys::core::GUID;

use super::devices::{Device, DeviceList};
use crate::model::{Hardware, Missing, PciAddress, Vendor};
use crate::os::gpu_entry::{GpuEntry, Location, WindowsDevice};

/// Returns the key of a PCI device property, as defined in `pciprop.h`.
const fn pci_property_key(pid: u32) -> DEVPROPKEY {
    DEVPROPKEY { fmtid: GUID::from_u128(0x3ab22e31_8264_4b4e_9af5_a8d2d8e33e62), pid }
}

/// Returns the GPUs in PCI address order.
pub fn find_gpus(announce: impl Fn(&str)) -> Vec<GpuEntry> {
    announce("a read of Windows' list of devices");
    let mut gpus: Vec<GpuEntry> = DeviceList::on_pci().devices().filter_map(|device| to_gpu(&device)).collect();
    gpus.sort_by_cached_key(|gpu| gpu.location.to_string());
    gpus
}

/// Parses the hexadecimal number after `field` (`VEN_`, `DEV_` or `REV_`) in a device instance ID.
fn id_in(instance: &str, field: &str) -> Option<u32> {
    u32::from_str_radix(instance.to_uppercase().split_once(field)?.1.split(['&', '\\']).next()?, 16).ok()
}

fn is_gpu(device: &Device, vendor: u32, device_id: u32, service: Option<&str>) -> bool {
    let ids =
        [SPDRP_HARDWAREID, SPDRP_COMPATIBLEIDS].map(|which| device.legacy_property(which).unwrap_or_default()).concat();
    let is_display =
        ids.contains("CC_03") || device.legacy_property(SPDRP_CLASS).is_some_and(|class| class == "Display");
    match Hardware::with_pci_id(vendor) {
        Some(hardware) if service == Some("npu") => !hardware.npu_drivers.is_empty(),
        Some(hardware) => {
            (is_display || (hardware.accelerators_are_gpus && ids.contains("CC_12")))
                && !hardware.display_only_ids.contains(&device_id)
        }
        // Requiring a known GPU vendor excludes a server's BMC VGA and the display adapters of virtual machines.
        None => is_display && Vendor::with_id(vendor) != Vendor::Other,
    }
}

/// Returns the device's PCI address. Windows stores the PCI domain in the upper bits of the bus number.
fn address(device: &Device) -> Option<PciAddress> {
    let (bus, location) = (device.number(&DEVPKEY_Device_BusNumber)?, device.number(&DEVPKEY_Device_Address)?);
    Some(PciAddress { domain: bus >> 8, bus: bus & 0xff, slot: location >> 16 & 0x1f, function: location & 7 })
}

fn to_gpu(device: &Device) -> Option<GpuEntry> {
    let (instance, service) = (device.instance()?, device.legacy_property(SPDRP_SERVICE));
    let (vendor_id, device_id) = (id_in(&instance, "VEN_")?, id_in(&instance, "DEV_")?);
    is_gpu(device, vendor_id, device_id, service.as_deref()).then(|| GpuEntry {
        location: address(device).map_or(Location::Unknown, Location::Pci),
        vendor_id: Ok(vendor_id),
        device_id: Ok(device_id),
        driver: service,
        nodes: Err(Missing::not_applicable()),
        shared_node: None,
        directory: None,
        virtual_functions: Vec::new(),
        nvidia_info_file: None,
        is_withheld: false,
        kfd_nodes: Vec::new(),
        denied_kfd_nodes: 0,
        on_windows: Some(WindowsDevice {
            revision: id_in(&instance, "REV_"),
            // The second 32-bit word of `CM_POWER_DATA` is the power state: 0 is unspecified, 1 is D0 (on), and higher
            // values are low-power states.
            is_asleep: device.word(&DEVPKEY_Device_PowerData, 1).filter(|&state| state > 0).map(|state| state > 1),
            instance,
            description: device.legacy_property(SPDRP_DEVICEDESC),
            problem: device.number(&DEVPKEY_Device_ProblemCode),
            driver_version: device.text(&DEVPKEY_Device_DriverVersion),
            numa_node: device.number(&DEVPKEY_Device_Numa_Node),
            current_link_speed: device.number(&pci_property_key(9)),
            current_link_width: device.number(&pci_property_key(10)),
            max_link_speed: device.number(&pci_property_key(11)),
            max_link_width: device.number(&pci_property_key(12)),
        }),
    })
}
