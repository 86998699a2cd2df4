//! A GPU as the system's list of devices has it.

use std::fmt;

use super::sys_path::{SysPath, number, property};
use crate::model::{Missing, PciAddress, Reading};

pub struct Card {
    pub location: Location,
    pub vendor_id: Reading<u32>,
    pub device_id: Reading<u32>,
    /// The name of the kernel's driver, if one is bound.
    pub driver: Option<String>,
    /// The device nodes of this card and its partitions. NVIDIA's is named in `nvidia_information` instead.
    pub nodes: Reading<Vec<String>>,
    /// The device node that all cards of its driver need.
    pub shared_node: Option<&'static str>,
    /// The folder of its PCI attributes. A sandbox may hide it.
    pub directory: Option<SysPath>,
    /// The addresses of the SR-IOV functions that are turned on. In a guest such a function is a card of its own.
    pub virtual_functions: Vec<PciAddress>,
    /// The file in which NVIDIA's driver describes it.
    pub nvidia_information: Option<SysPath>,
    /// Whether NVIDIA's driver lists other cards and not this one, as it does in a container.
    pub is_withheld: bool,
    /// What KFD, AMD's compute driver, has for it: one node, or one for each partition.
    pub kfd_nodes: Vec<KfdNode>,
    /// How many of the machine's KFD nodes a device cgroup keeps this process from reading.
    pub denied_kfd_nodes: usize,
    pub on_windows: Option<WindowsDevice>,
}

/// A device's properties in Windows' list, each where it has one.
pub struct WindowsDevice {
    pub instance: String,
    pub description: Option<String>,
    /// The code that Device Manager shows. 0 is none.
    pub problem: Option<u32>,
    pub driver_version: Option<String>,
    pub numa_node: Option<u32>,
    pub revision: Option<u32>,
    /// Whether its power state is D1 or lower.
    pub is_asleep: Option<bool>,
    /// The speeds are PCIe generations.
    pub current_link_speed: Option<u32>,
    pub current_link_width: Option<u32>,
    pub max_link_speed: Option<u32>,
    pub max_link_width: Option<u32>,
}

pub enum Location {
    Pci(PciAddress),
    /// On the processor's own chip. `compatible` is the device tree's word for it.
    Chip {
        device: String,
        compatible: Reading<String>,
    },
    /// On the bus, at an address that the system does not give.
    #[cfg_attr(not(windows), allow(dead_code, reason = "only Windows can lack the address"))]
    Unknown,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Location::Pci(address) => address.fmt(f),
            Location::Chip { device, .. } => device.fmt(f),
            Location::Unknown => f.write_str("a card"),
        }
    }
}

/// A kernel module that is loaded.
pub struct Module {
    pub name: &'static str,
    pub version: Reading<String>,
}

pub struct KfdNode {
    pub number: u32,
    pub directory: SysPath,
    pub properties: Properties,
    /// Its place among the nodes that this process can open.
    pub gpu_index: Option<u32>,
}

impl KfdNode {
    /// A partition has its number in the function bits.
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

/// One of KFD's files of `name value` lines.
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
        value.ok_or_else(|| Missing::other(format!("{} gives no {name}", self.shown)))
    }
}
