//! GPU topology: the links between GPUs and to network adapters, and which GPUs have peer access to each other.

use std::cmp::Reverse;

use crate::backend::{self, kernel};
use crate::model::{DeviceReport, Host, KeyInfo, Missing, Nic, Reading, Role, keys};
use crate::vendor_spec::{self, Fabric};

/// The type of connection between two GPUs, ordered from nearest to farthest. The PCIe levels are those of
/// `nvidia-smi topo`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Link {
    /// Both ends are the same device.
    Itself,
    /// Both devices belong to the same card, such as two of its subdevices.
    SameCard,
    /// NVLink, with the number of links.
    NvLink(usize),
    /// AMD's xGMI.
    Xgmi,
    /// Intel's Xe Link.
    XeLink,
    /// PCIe, through one switch.
    OneSwitch,
    /// PCIe, through several switches.
    Switches,
    /// PCIe, through a host bridge.
    HostBridge,
    /// PCIe, between host bridges of one NUMA node.
    SameNode,
    /// PCIe, between NUMA nodes.
    AcrossNodes,
    /// PCIe, at an unknown distance.
    Pcie,
    /// The link is unknown, because one of the devices has no PCI address.
    Unknown,
}

impl Link {
    /// Returns the keys that a survey must request for [`Link::between`] and [`DeviceReport::can_access`].
    pub fn keys() -> Vec<&'static KeyInfo> {
        let vendor_keys =
            vendor_spec::all().flat_map(|vendor| &vendor.interconnect).flat_map(|links| links.keys).copied();
        [keys::PEERS.info(), keys::NUMA_NODE.info(), kernel::BRIDGES.info()].into_iter().chain(vendor_keys).collect()
    }

    /// Returns the most direct link between two devices of the same snapshot.
    pub fn between(from: &DeviceReport, to: &DeviceReport) -> Link {
        if from.index() == to.index() {
            return if from.subindex() == to.subindex() { Link::Itself } else { Link::SameCard };
        }
        match vendor_spec::of(from.vendor()).and_then(|vendor| (vendor.interconnect.as_ref()?.between)(from, to)) {
            Some(Fabric::NvLinks(links)) => Link::NvLink(links),
            Some(Fabric::Xgmi) => Link::Xgmi,
            Some(Fabric::XeLink) => Link::XeLink,
            None => {
                BusPosition::of(from).zip(BusPosition::of(to)).map_or(Link::Unknown, |(from, to)| from.link_to(&to))
            }
        }
    }

    /// Returns the link between a device and a network adapter of the same host.
    pub fn to_nic(from: &DeviceReport, nic: &Nic) -> Link {
        BusPosition::of(from).map_or(Link::Unknown, |from| from.link_to(&BusPosition::of_nic(nic)))
    }

    /// Returns the link's abbreviation and description for the legend of `gpuq topo`. `#` stands for the number of
    /// NVLinks.
    pub(crate) fn legend(self) -> (&'static str, &'static str) {
        match self {
            Link::Itself => ("X", "itself"),
            Link::SameCard => ("CARD", "subdevices of one card"),
            Link::NvLink(_) => ("NV#", "NVLink, # links"),
            Link::Xgmi => ("XGMI", "xGMI (Infinity Fabric)"),
            Link::XeLink => ("XELINK", "Xe Link"),
            Link::OneSwitch => ("PIX", "PCIe, through one switch"),
            Link::Switches => ("PXB", "PCIe, through several switches"),
            Link::HostBridge => ("PHB", "PCIe, through a host bridge"),
            Link::SameNode => ("NODE", "PCIe, between host bridges of one NUMA node"),
            Link::AcrossNodes => ("SYS", "PCIe, between NUMA nodes"),
            Link::Pcie => ("PCIE", "PCIe, at an unknown distance"),
            Link::Unknown => ("?", "an unknown link"),
        }
    }
}

/// The position of a device in the PCIe tree.
struct BusPosition {
    /// The path to the device: the root complex, the root port, and then the upstream and downstream port of each
    /// switch.
    bridges: Vec<String>,
    numa_node: Option<u32>,
}

impl BusPosition {
    fn of(gpu: &DeviceReport) -> Option<BusPosition> {
        gpu.address().map(|_| BusPosition {
            bridges: gpu.facts.items(kernel::BRIDGES),
            numa_node: gpu.facts.get(keys::NUMA_NODE),
        })
    }

    fn of_nic(nic: &Nic) -> BusPosition {
        BusPosition { bridges: nic.bridges.clone(), numa_node: nic.numa_node }
    }

    fn shared_bridges(&self, other: &BusPosition) -> usize {
        self.bridges.iter().zip(&other.bridges).take_while(|(a, b)| a == b).count()
    }

    fn link_to(&self, other: &BusPosition) -> Link {
        let shared = self.shared_bridges(other);
        match (shared, self.numa_node.zip(other.numa_node)) {
            (0, Some((a, b))) if a != b => Link::AcrossNodes,
            _ if self.bridges.is_empty() || other.bridges.is_empty() => Link::Pcie,
            (0, Some(_)) => Link::SameNode,
            (0, None) => Link::Pcie,
            (1, _) => Link::HostBridge,
            _ if self.bridges.len().max(other.bridges.len()) <= shared + 1 => Link::OneSwitch,
            _ => Link::Switches,
        }
    }
}

/// Returns the name of the network adapter that is nearest to the GPU. The names of equally near adapters are joined
/// with commas.
pub fn nearest_nic(host: &Host, gpu: &DeviceReport) -> Reading<String> {
    let ours = BusPosition::of(gpu).filter(|_| !host.nics.is_empty()).ok_or_else(Missing::not_reported)?;
    // Among adapters with the same link type, the one that shares more bridges with the GPU is nearer.
    let distance =
        |nic: &Nic| (ours.link_to(&BusPosition::of_nic(nic)), Reverse(ours.shared_bridges(&BusPosition::of_nic(nic))));
    let distances: Vec<_> = host.nics.iter().map(distance).collect();
    let least = distances.iter().min().ok_or_else(Missing::not_reported)?;
    if least.0 >= Link::AcrossNodes && distances.len() > 1 && distances.iter().any(|(link, _)| *link == Link::Pcie) {
        return Err(Missing::other("the kernel does not report the distance to the adapters"));
    }
    let nearest = host.nics.iter().zip(&distances).filter(|(_, distance)| *distance == least);
    Ok(nearest.map(|(nic, _)| nic.name.as_str()).collect::<Vec<_>>().join(","))
}

impl DeviceReport {
    /// Returns whether this device has peer access to the memory of another device of the same snapshot. Returns `None`
    /// if no runtime was queried about the pair.
    pub fn can_access(&self, other: &DeviceReport) -> Option<bool> {
        let runtime = backend::of_vendor(self.vendor(), Role::Native)?;
        if other.vendor() != self.vendor() {
            return Some(false);
        }
        let listed = other.seen_by().into_iter().find(|seen| seen.is_of(runtime.backend))?;
        if self.index() != other.index() {
            return Some(self.facts.get(keys::PEERS)?.contains(&other.index()));
        }
        // The key `peers` lists whole GPUs, so it cannot answer for two subdevices of one GPU. The runtime's own peer
        // list can, but only if the runtime lists the subdevices as separate devices.
        let peers = self.facts.get(runtime.peers?).filter(|_| listed.subindex.is_none())?;
        Some(peers.contains(&listed.index))
    }
}
