//! Builds the list of GPUs on Linux.
//!
//! Three lists are merged, because a container or sandbox may expose only some of them: the PCI devices in sysfs,
//! NVIDIA's procfs directory, and the topology of KFD, AMD's compute driver. SoC GPUs are in none of these lists, and
//! are found by the `chip` module.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use super::nodes::inspect_node;
use super::pci::{self, PciDevice};
use super::{chip, sysroot};
use crate::model::vendor::{AMD, INTEL, NVIDIA};
use crate::model::{Access, DeviceNode, Missing, PciAddress, Reading};
use crate::os::gpu_entry::{GpuEntry, KfdNode, Location, Properties};
use crate::os::sys_path::SysPath;

const NVIDIA_GPUS: &str = "proc/driver/nvidia/gpus";
const KFD_TOPOLOGIES: [&str; 2] = ["sys/class/kfd/kfd/topology/nodes", "sys/devices/virtual/kfd/kfd/topology/nodes"];

/// What sysfs and KFD (AMD's compute driver) report for one PCI address. If neither reports anything, the GPU was found
/// only in `/proc/driver/nvidia/gpus`.
#[derive(Default)]
struct Entry {
    pci: Option<PciDevice>,
    kfd_nodes: Vec<KfdNode>,
    virtual_functions: Vec<(PciAddress, PciDevice)>,
}

/// Returns the PCI GPUs in address order, followed by the SoC GPUs. `announce` is called with a description of each
/// step before the step begins, so that a timeout message can say which step hung in a driver.
pub fn find_gpus(announce: impl Fn(&str)) -> Vec<GpuEntry> {
    let root = sysroot::root();
    let mut entries: BTreeMap<PciAddress, Entry> = BTreeMap::new();
    announce("a read of /sys/bus/pci/devices");
    for (address, device) in pci::gpus(&root) {
        entries.entry(address).or_default().pci = Some(device);
    }
    announce("a read of /proc/driver/nvidia");
    let nvidia_gpus = root.join(NVIDIA_GPUS);
    let nvidia_addresses: Vec<PciAddress> =
        nvidia_gpus.names().iter().filter_map(|name| PciAddress::parse(name)).collect();
    for &address in &nvidia_addresses {
        entries.entry(address).or_default();
    }
    announce("a read of /sys/class/kfd");
    let (kfd_nodes, denied_kfd_nodes) = kfd_topology(&root);
    for node in kfd_nodes {
        if let Some(address) = parent_gpu(&node, &entries) {
            entries.entry(address).or_default().kfd_nodes.push(node);
        }
    }

    gather_virtual_functions(&mut entries);
    drop_secondary_functions(&mut entries);

    let to_gpu = |(address, entry): (PciAddress, Entry)| {
        let (vendor_id, device_id, driver) = entry.identity();
        let is_nvidia = driver.as_deref() == Some("nvidia");
        GpuEntry {
            location: Location::Pci(address),
            vendor_id,
            device_id,
            nodes: if is_nvidia { Err(Missing::not_applicable()) } else { entry.render_nodes() },
            shared_node: match driver.as_deref() {
                Some("nvidia") => Some(DeviceNode::NVIDIA_CONTROL),
                Some("amdgpu") => Some("/dev/kfd"),
                _ => None,
            },
            driver,
            directory: entry.pci.map(|pci| pci.directory),
            virtual_functions: entry.virtual_functions.iter().map(|(address, _)| *address).collect(),
            nvidia_info_file: is_nvidia.then(|| nvidia_gpus.join(&format!("{address}/information"))),
            is_withheld: is_nvidia && !nvidia_addresses.is_empty() && !nvidia_addresses.contains(&address),
            kfd_nodes: entry.kfd_nodes,
            denied_kfd_nodes,
            on_windows: None,
        }
    };
    announce("a read of /sys/bus/platform");
    entries.into_iter().map(to_gpu).chain(chip::gpus(&root)).collect()
}

/// Moves each SR-IOV virtual function from the top level of `entries` into the entry of its physical function.
///
/// A virtual function that has nodes in KFD (AMD's compute driver) remains a separate GPU. In that setup, the host runs
/// compute work on the virtual function, and the driver of the physical function only creates virtual functions.
fn gather_virtual_functions(entries: &mut BTreeMap<PciAddress, Entry>) {
    let physical_function = |(&address, entry): (&PciAddress, &Entry)| {
        let parent = entry.pci.as_ref().filter(|_| entry.kfd_nodes.is_empty())?.physical_function()?;
        (parent != address && entries.contains_key(&parent)).then_some((address, parent))
    };
    for (address, parent) in entries.iter().filter_map(physical_function).collect::<Vec<_>>() {
        let function = entries.remove(&address).and_then(|entry| entry.pci);
        if let Some(parent) = entries.get_mut(&parent) {
            parent.virtual_functions.extend(function.map(|function| (address, function)));
        }
    }
}

/// Removes the extra PCI display function that some GPUs have and to which no driver binds, so that it is not reported
/// as a second GPU.
///
/// In a virtual machine, the functions of one PCI slot can be separate GPUs. Such a function has the same PCI class as
/// function 0, and is kept.
fn drop_secondary_functions(entries: &mut BTreeMap<PciAddress, Entry>) {
    let is_secondary = |address: &PciAddress| {
        let (own, first) = (entries[address].pci.as_ref()?, entries.get(&address.first_function())?.pci.as_ref()?);
        let [class, first_class] = [own, first].map(|device| device.directory.join("class").number::<u32>().ok());
        let is_integrated = own.vendor_id == Ok(INTEL) && (address.bus, address.slot) == (0, 2);
        let is_extra_display = class == Some(0x03_8000) && class != first_class;
        Some(own.driver.is_none() && own.vendor_id == first.vendor_id && (is_integrated || is_extra_display))
    };
    let secondaries: Vec<_> =
        entries.keys().filter(|address| address.function > 0 && is_secondary(address) == Some(true)).copied().collect();
    entries.retain(|address, _| !secondaries.contains(address));
}

/// Returns the KFD topology nodes that are GPUs, and the number of nodes for which read permission was denied.
fn kfd_topology(root: &SysPath) -> (Vec<KfdNode>, usize) {
    let directories = KFD_TOPOLOGIES.iter().map(|path| root.join(path).numbered()).find(|nodes| !nodes.is_empty());
    let is_gpu = |properties: &Properties| {
        ["simd_count", "drm_render_minor"].iter().any(|name| properties.get::<u64>(name).is_ok_and(|value| value > 0))
    };
    let (mut nodes, mut denied, mut open_nodes) = (Vec::new(), 0, 0..);
    for (number, directory) in directories.unwrap_or_default() {
        match Properties::read(&directory) {
            Ok(properties) if is_gpu(&properties) => {
                let mut node = KfdNode { number, directory, properties, gpu_index: None };
                if node.render_node().is_some_and(|path| inspect_node(&path).access == Access::Ok) {
                    node.gpu_index = open_nodes.next();
                }
                nodes.push(node);
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => denied += 1,
            _ => {}
        }
    }
    (nodes, denied)
}

/// Returns the PCI address of the GPU that a KFD node belongs to. If the node reports no address, the GPU is found
/// through the node's render node.
fn parent_gpu(node: &KfdNode, entries: &BTreeMap<PciAddress, Entry>) -> Option<PciAddress> {
    if let Some(address) = node.address() {
        return Some(if entries.contains_key(&address) { address } else { address.first_function() });
    }
    let render_node = node.render_node()?;
    let owns_node = |entry: &Entry| entry.pci.as_ref().is_some_and(|pci| pci.nodes().contains(&render_node));
    entries.iter().find(|(_, entry)| owns_node(entry)).map(|(address, _)| *address)
}

impl Entry {
    /// Returns the vendor ID, the device ID and the driver name.
    fn identity(&self) -> (Reading<u32>, Reading<u32>, Option<String>) {
        match (&self.pci, self.kfd_nodes.first()) {
            (Some(pci), _) => (pci.vendor_id.clone(), pci.directory.join("device").number(), pci.driver.clone()),
            (None, Some(node)) => (Ok(AMD), node.properties.get("device_id"), Some("amdgpu".into())),
            (None, None) => (Ok(NVIDIA), Err(Missing::not_applicable()), Some("nvidia".into())),
        }
    }

    /// Returns the render nodes of the GPU, its virtual functions and its partitions. The nodes of partitions come from
    /// KFD, because they do not belong to a PCI device in sysfs.
    fn render_nodes(&self) -> Reading<Vec<String>> {
        let kfd_render_nodes = self.kfd_nodes.iter().filter_map(KfdNode::render_node);
        let functions = self.pci.iter().chain(self.virtual_functions.iter().map(|(_, function)| function));
        let nodes: BTreeSet<String> = functions.flat_map(PciDevice::nodes).chain(kfd_render_nodes).collect();
        if nodes.is_empty() {
            return Err(Missing::other("the driver created no device node for the GPU"));
        }
        Ok(nodes.into_iter().collect())
    }
}
