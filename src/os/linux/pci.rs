//! Finds the GPUs among the PCI devices in sysfs, and the PCI bridges above a device.

use std::fs;

use super::nodes::nodes_in;
use crate::model::{Hardware, Missing, PciAddress, Reading};
use crate::os::sys_path::SysPath;

const DISPLAY_CLASS: u32 = 0x03;
const ACCELERATOR_CLASS: u32 = 0x12;
/// The drivers of virtual display adapters, which have a render node but cannot run compute work.
const VIRTUAL_DRIVERS: [&str; 3] = ["virtio-pci", "vmwgfx", "hyperv_drm"];

pub struct PciDevice {
    pub directory: SysPath,
    pub vendor_id: Reading<u32>,
    pub driver: Option<String>,
}

pub fn gpus(root: &SysPath) -> impl Iterator<Item = (PciAddress, PciDevice)> {
    let devices = root.join("sys/bus/pci/devices");
    devices.names().into_iter().filter_map(move |name| Some((PciAddress::parse(&name)?, gpu_at(devices.join(&name))?)))
}

fn gpu_at(directory: SysPath) -> Option<PciDevice> {
    let class = directory.join("class").number::<u32>().ok().map(|class| class >> 16);
    if class.is_some_and(|class| class != DISPLAY_CLASS && class != ACCELERATOR_CLASS) {
        return None;
    }
    let driver = directory.join("driver").link_name();
    let name = driver.as_deref().unwrap_or_default();
    let has_driver = |vendor: &&Hardware| vendor.gpu_drivers.contains(&name) || vendor.npu_drivers.contains(&name);
    let vendor_of_driver = Hardware::all().find(has_driver).map(|hardware| hardware.pci_id);
    let is_virtual = VIRTUAL_DRIVERS.contains(&name);
    let vendor_id = directory.join("vendor").number().or_else(|reason| vendor_of_driver.ok_or(reason));
    let device = PciDevice { directory, vendor_id, driver };
    let is_gpu = match (class, device.vendor_id.clone().ok().and_then(Hardware::with_pci_id)) {
        _ if vendor_of_driver.is_some() => true,
        (None, _) => false,
        (Some(class), Some(hardware)) => {
            (class == DISPLAY_CLASS || hardware.accelerators_are_gpus)
                && !device.directory.join("device").number().is_ok_and(|id| hardware.display_only_ids.contains(&id))
        }
        // A display device of another vendor counts only if it has a render node. This excludes a server's BMC VGA.
        (Some(DISPLAY_CLASS), _) => !device.nodes().is_empty() && !is_virtual,
        _ => false,
    };
    is_gpu.then_some(device)
}

/// Returns the name and sysfs directory of the root complex and of each bridge above `device`, starting at the root.
pub fn upstream(device: &SysPath) -> Reading<Vec<(String, SysPath)>> {
    let real = fs::canonicalize(&device.path).map_err(|error| Missing::other(format!("{}: {error}", device.shown)))?;
    let mut upstream = Vec::new();
    for directory in real.ancestors().skip(1) {
        let name = directory.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_root = name.starts_with("pci") && name.contains(':');
        let shown = format!("/sys/bus/pci/devices/{name}");
        upstream.insert(0, (name, SysPath { path: directory.into(), shown, open: device.open }));
        if is_root {
            return Ok(upstream);
        }
    }
    Err(Missing::other(format!("{} is not under a PCI root complex", device.shown)))
}

impl PciDevice {
    pub fn nodes(&self) -> Vec<String> {
        nodes_in(&self.directory)
    }

    /// If this device is an SR-IOV virtual function, returns the address of its physical function. Returns `None` in a
    /// guest, where the physical function is not visible.
    pub fn physical_function(&self) -> Option<PciAddress> {
        PciAddress::parse(&self.directory.join("physfn").link_name()?)
    }
}
