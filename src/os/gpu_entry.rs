//! The types that describe a GPU in the operating system's device list.

use std::fmt;

use super::sys_path::{SysPath, number, property};
use crate::model::{Missing, PciAddress, Reading};

/// One GPU, as the operating system lists it.
pub struct GpuEntry {
    pub location: Location,
    pub vendor_id: Reading<u32>,
    pub device_id: Reading<u32>,
    /// The name of the kernel driver, if one is bound to the GPU.
    pub driver: Option<String>,
    /// The device nodes of the GPU and its partitions. An NVIDIA GPU's node is found through `nvidia_info_file`
    /// instead.
    pub nodes: Reading<Vec<String>>,
    /// The device node that all GPUs with this driver need, such as `/dev/kfd`.
    pub shared_node: Option<&'static str>,
    /// The GPU's PCI directory in sysfs. A sandbox may hide it.
    pub directory: Option<SysPath>,
    /// The PCI addresses of the enabled SR-IOV virtual functions. In a guest, a virtual function is listed as a
    /// separate GPU instead.
    pub virtual_functions: Vec<PciAddress>,
    /// The GPU's `information` file under `/proc/driver/nvidia/gpus`.
    pub nvidia_info_file: Option<SysPath>,
    /// Whether `/proc/driver/nvidia/gpus` contains other GPUs but not this one. This happens in a container that was
    /// given only some of the machine's GPUs.
    pub is_withheld: bool,
    /// The GPU's topology nodes in KFD, AMD's compute driver: one for the whole GPU, or one for each partition.
    pub kfd_nodes: Vec<KfdNode>,
    /// The number of KFD nodes on the whole machine that this process cannot read because of a device cgroup.
    pub denied_kfd_nodes: usize,
    pub on_windows: Option<WindowsDevice>,
}

/// A device's properties in the Windows device list. A field is `None` if the device lacks that property.
pub struct WindowsDevice {
    pub instance: String,
    pub description: Option<String>,
    /// The problem code that Device Manager shows. 0 means no problem.
    pub problem: Option<u32>,
    pub driver_version: Option<String>,
    pub numa_node: Option<u32>,
    pub revision: Option<u32>,
    /// Whether the device is in a low-power state (D1 or deeper).
    pub is_asleep: Option<bool>,
    /// The current PCIe generation, such as 4. Despite their names, this field and `max_link_speed` are not in GT/s.
    pub current_link_speed: Option<u32>,
    pub current_link_width: Option<u32>,
    pub max_link_speed: Option<u32>,
    pub max_link_width: Option<u32>,
}

pub enum Location {
    Pci(PciAddress),
    /// A GPU in a system on a chip (SoC). `compatible` is its `compatible` string in the device tree.
    Chip {
        device: String,
        compatible: Reading<String>,
    },
    /// A PCI device whose address the system does not report.
    #[cfg_attr(not(windows), allow(dead_code, reason = "only Windows can lack the address"))]
    Unknown,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Location::Pci(address) => address.fmt(f),
            Location::Chip { device, .. } => device.fmt(f),
            Location::Unknown => f.write_str("a GPU"),
        }
    }
}

/// A loaded kernel module.
pub struct Module {
    pub name: &'static str,
    pub version: Reading<String>,
}

/// A GPU or GPU partition in the topology of KFD, AMD's compute driver.
pub struct KfdNode {
    pub number: u32,
    pub directory: SysPath,
    pub properties: Properties,
    /// The node's index among the GPU nodes that this process can open. `None` if the node is inaccessible.
    pub gpu_index: Option<u32>,
}

impl KfdNode {
    /// Returns the node's PCI address. For a partition, the function bits hold the partition number.
    pub fn address(&self) -> Option<PciAddress> {
        let location = u32::from(self.properties.get::<u16>("location_id").ok()?);
        let domain = self.properties.get("domain").unwrap_or(0);
        Some(PciAddress { domain, bus: location >> 8, slot: location >> 3 & 0x1f, function: location & 7 })
    }

    pub fn render_node(&self) -> Option<String> {
        let minor: u32 = self.properties.get("drm_render_minor").ok()?;
        (minor > 0).then(|| format!("/dev/dri/renderD{minor}"))
    }
}

/// The contents of a KFD `properties` file, which consists of `name value` lines.
pub struct Properties {
    text: String,
    shown: String,
}

impl Properties {
    pub fn read(directory: &SysPath) -> std::io::Result<Properties> {
        let file = directory.join("properties");
        Ok(Properties { text: file.read()?, shown: file.shown })
    }

    pub fn get<T: TryFrom<i128>>(&self, name: &str) -> Reading<T> {
        let value = property(&self.text, name, ' ').and_then(number);
        value.ok_or_else(|| Missing::other(format!("{} has no {name}", self.shown)))
    }
}
