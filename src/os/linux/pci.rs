//! Which devices on the PCI bus are GPUs.

use std::fs;

use super::nodes::nodes_in;
use crate::model::{Hardware, Missing, PciAddress, Reading};
use crate::os::sys_path::SysPath;

const DISPLAY_CLASS: u32 = 0x03;
const ACCELERATOR_CLASS: u32 = 0x12;
/// Virtual displays, which have a render node and no compute.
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
    let has_driver =
        |hardware: &&Hardware| hardware.gpu_drivers.contains(&name) || hardware.npu_drivers.contains(&name);
    let vendor_of_driver = Hardware::all().find(has_driver).map(|hardware| hardware.pci_id);
    let vendor_id = directory.join("vendor").number().or_else(|reason| vendor_of_driver.ok_or(reason));
    let device = PciDevice { directory, vendor_id, driver };
    let is_gpu = match (class, device.vendor_id.clone().ok().and_then(Hardware::with_pci_id)) {
        _ if vendor_of_driver.is_some() => true,
        (None, _) => false,
        (Some(class), Some(hardware)) => {
            (class == DISPLAY_CLASS || hardware.accelerators_are_gpus)
                && !device.directory.join("device").number().is_ok_and(|id| hardware.display_only_ids.contains(&id))
        }
        // A server's management VGA has no render node.
        (Some(DISPLAY_CLASS), _) => {
            !device.nodes().is_empty() && !VIRTUAL_DRIVERS.contains(&device.driver.as_deref().unwrap_or_default())
        }
        _ => false,
    };
    is_gpu.then_some(device)
}

/// The root complex and each bridge on the way to the device in this folder, with their names.
pub fn upstream(device: &SysPath) -> Reading<Vec<(String, SysPath)>> {
    let real = fs::canonicalize(&device.path).map_err(|error| Missing::other(format!("{}: {error}", device.shown)))?;
    let mut upstream = Vec::new();
    for directory in real.ancestors().skip(1) {
        let name = directory.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_root = name.starts_with("pci") && name.contains(':');
        let place =
            SysPath { path: directory.into(), shown: format!("/sys/bus/pci/devices/{name}"), open: device.open };
        upstream.insert(0, (name, place));
        if is_root {
            return Ok(upstream);
        }
    }
    Err(Missing::other(format!("{} is under no root complex", device.shown)))
}

impl PciDevice {
    pub fn nodes(&self) -> Vec<String> {
        nodes_in(&self.directory)
    }

    /// The card of an SR-IOV function. A guest is not shown it.
    pub fn physical_function(&self) -> Option<PciAddress> {
        PciAddress::parse(&self.directory.join("physfn").link_name()?)
    }
}
