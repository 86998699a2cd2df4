//! Finding the cards. Linux lists them in three places, of which a container or a sandbox may show any: the PCI tree,
//! NVIDIA's procfs, and the topology of KFD, AMD's compute driver. A GPU on the processor's own chip is in none.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use super::nodes::inspect_node;
use super::pci::{self, PciDevice};
use super::{chip, sysroot};
use crate::model::vendor::{AMD, INTEL, NVIDIA};
use crate::model::{Access, DeviceNode, Missing, PciAddress, Reading};
use crate::os::card::{Card, KfdNode, Location, Properties};
use crate::os::sys_path::SysPath;

const NVIDIA_GPUS: &str = "proc/driver/nvidia/gpus";
const KFD_TOPOLOGIES: [&str; 2] = ["sys/class/kfd/kfd/topology/nodes", "sys/devices/virtual/kfd/kfd/topology/nodes"];

/// What the PCI tree and KFD have at one address. With neither, only NVIDIA's procfs lists the card.
#[derive(Default)]
struct Entry {
    pci: Option<PciDevice>,
    kfd_nodes: Vec<KfdNode>,
    virtual_functions: Vec<(PciAddress, PciDevice)>,
}

/// The cards in PCI order, and then those on no bus. Each step is announced first, since a wedged driver can hang it.
pub fn find_cards(announce: impl Fn(&str)) -> Vec<Card> {
    let root = sysroot::root();
    let mut entries: BTreeMap<PciAddress, Entry> = BTreeMap::new();
    announce("a read of /sys/bus/pci/devices");
    for (address, device) in pci::gpus(&root) {
        entries.entry(address).or_default().pci = Some(device);
    }
    announce("a read of /proc/driver/nvidia");
    let nvidia_gpus = root.join(NVIDIA_GPUS);
    let of_nvidia: Vec<PciAddress> = nvidia_gpus.names().iter().filter_map(|name| PciAddress::parse(name)).collect();
    for &address in &of_nvidia {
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
    drop_second_functions(&mut entries);

    let card = |(address, entry): (PciAddress, Entry)| {
        let (vendor_id, device_id, driver) = entry.identity();
        let is_nvidia = driver.as_deref() == Some("nvidia");
        Card {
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
            nvidia_information: is_nvidia.then(|| nvidia_gpus.join(&format!("{address}/information"))),
            is_withheld: is_nvidia && !of_nvidia.is_empty() && !of_nvidia.contains(&address),
            kfd_nodes: entry.kfd_nodes,
            denied_kfd_nodes,
            on_windows: None,
        }
    };
    announce("a read of /sys/bus/platform");
    entries.into_iter().map(card).chain(chip::gpus(&root)).collect()
}

/// Moves each SR-IOV function to its card. One that KFD drives stays: the host then uses it as a guest would, and the
/// card itself is bound to a driver that only hands out functions.
fn gather_virtual_functions(entries: &mut BTreeMap<PciAddress, Entry>) {
    let mut moves = Vec::new();
    for (&address, entry) in entries.iter().filter(|(_, entry)| entry.kfd_nodes.is_empty()) {
        let card = entry.pci.as_ref().and_then(PciDevice::physical_function);
        moves.extend(card.filter(|card| *card != address && entries.contains_key(card)).map(|card| (address, card)));
    }
    for (address, card) in moves {
        let function = entries.remove(&address).and_then(|entry| entry.pci);
        if let Some(card) = entries.get_mut(&card) {
            card.virtual_functions.extend(function.map(|function| (address, function)));
        }
    }
}

/// Some GPUs have a second display function, to which no driver binds. In a virtual machine, however, the functions of
/// one slot can be separate GPUs, and those have the class of the first.
fn drop_second_functions(entries: &mut BTreeMap<PciAddress, Entry>) {
    let is_second = |address: &PciAddress| {
        let (own, first) = (entries[address].pci.as_ref()?, entries.get(&address.first_function())?.pci.as_ref()?);
        let [class, first_class] = [own, first].map(|device| device.directory.join("class").number::<u32>().ok());
        let is_integrated = own.vendor_id == Ok(INTEL) && (address.bus, address.slot) == (0, 2);
        Some(
            own.driver.is_none()
                && own.vendor_id == first.vendor_id
                && (is_integrated || (class == Some(0x03_8000) && class != first_class)),
        )
    };
    let seconds: Vec<_> =
        entries.keys().filter(|address| address.function > 0 && is_second(address) == Some(true)).copied().collect();
    entries.retain(|address, _| !seconds.contains(address));
}

/// KFD's nodes for GPUs, and how many nodes could not be read for want of permission.
fn kfd_topology(root: &SysPath) -> (Vec<KfdNode>, usize) {
    let directories =
        KFD_TOPOLOGIES.iter().map(|path| root.join(path).numbered()).find(|directories| !directories.is_empty());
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

/// By the node's address, else by its render node.
fn parent_gpu(node: &KfdNode, entries: &BTreeMap<PciAddress, Entry>) -> Option<PciAddress> {
    if let Some(address) = node.address() {
        return Some(if entries.contains_key(&address) { address } else { address.first_function() });
    }
    let render_node = node.render_node()?;
    let owns_it = |entry: &Entry| entry.pci.as_ref().is_some_and(|pci| pci.nodes().contains(&render_node));
    entries.iter().find(|(_, entry)| owns_it(entry)).map(|(address, _)| *address)
}

impl Entry {
    /// The vendor's ID, the device's ID and the driver.
    fn identity(&self) -> (Reading<u32>, Reading<u32>, Option<String>) {
        match (&self.pci, self.kfd_nodes.first()) {
            (Some(pci), _) => (pci.vendor_id.clone(), pci.directory.join("device").number(), pci.driver.clone()),
            (None, Some(node)) => (Ok(AMD), node.properties.get("device_id"), Some("amdgpu".into())),
            (None, None) => (Ok(NVIDIA), Err(Missing::not_applicable()), Some("nvidia".into())),
        }
    }

    /// With those of its virtual functions, and of its partitions, which hang off no PCI device.
    fn render_nodes(&self) -> Reading<Vec<String>> {
        let of_kfd = self.kfd_nodes.iter().filter_map(KfdNode::render_node);
        let functions = self.pci.iter().chain(self.virtual_functions.iter().map(|(_, function)| function));
        let nodes: BTreeSet<String> = functions.flat_map(PciDevice::nodes).chain(of_kfd).collect();
        if nodes.is_empty() {
            return Err(Missing::other("the driver made no node for it"));
        }
        Ok(nodes.into_iter().collect())
    }
}
