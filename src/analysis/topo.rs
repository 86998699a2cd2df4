//! Which GPU can access which, and over what.

use std::cmp::Reverse;

use crate::backend::{self, kernel};
use crate::model::{DeviceReport, Host, KeyInfo, Missing, Nic, Reading, Role, keys};
use crate::vendor_spec::{self, Fabric};

/// What connects two GPUs, from near to far. The PCIe distances are nvidia-smi's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Link {
    /// They are one and the same.
    Itself,
    /// They are parts of one card.
    SameCard,
    /// This many NVLinks.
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
    /// One of them has no PCI address.
    Unknown,
}

impl Link {
    /// The keys that a survey must ask for, for [`Link::between`] and [`DeviceReport::can_access`].
    pub fn keys() -> Vec<&'static KeyInfo> {
        let of_vendors =
            vendor_spec::all().flat_map(|vendor| &vendor.interconnect).flat_map(|links| links.keys).copied();
        [keys::PEERS.info(), keys::NUMA_NODE.info(), kernel::BRIDGES.info()].into_iter().chain(of_vendors).collect()
    }

    /// The nearest link between two rows of one snapshot.
    pub fn between(from: &DeviceReport, to: &DeviceReport) -> Link {
        if from.index() == to.index() {
            return if from.subindex() == to.subindex() { Link::Itself } else { Link::SameCard };
        }
        match vendor_spec::of(from.vendor()).and_then(|vendor| (vendor.interconnect.as_ref()?.between)(from, to)) {
            Some(Fabric::NvLinks(links)) => Link::NvLink(links),
            Some(Fabric::Xgmi) => Link::Xgmi,
            Some(Fabric::XeLink) => Link::XeLink,
            None => Slot::of(from).zip(Slot::of(to)).map_or(Link::Unknown, |(from, to)| from.link_to(&to)),
        }
    }

    /// The link between a row and one of its host's adapters.
    pub fn to_nic(from: &DeviceReport, nic: &Nic) -> Link {
        Slot::of(from).map_or(Link::Unknown, |from| from.link_to(&Slot::of_nic(nic)))
    }

    /// As `gpuq topo` has it, with `#` for the number of NVLinks, and what that means.
    pub(crate) fn legend(self) -> (&'static str, &'static str) {
        match self {
            Link::Itself => ("X", "itself"),
            Link::SameCard => ("CARD", "parts of one card"),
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

/// Where a device hangs on the bus.
struct Slot {
    /// A root complex, a root port, and an upper and a lower port for each switch.
    bridges: Vec<String>,
    numa_node: Option<u32>,
}

impl Slot {
    fn of(gpu: &DeviceReport) -> Option<Slot> {
        gpu.address()
            .map(|_| Slot { bridges: gpu.facts.items(kernel::BRIDGES), numa_node: gpu.facts.get(keys::NUMA_NODE) })
    }

    fn of_nic(nic: &Nic) -> Slot {
        Slot { bridges: nic.bridges.clone(), numa_node: nic.numa_node }
    }

    fn shared_bridges(&self, other: &Slot) -> usize {
        self.bridges.iter().zip(&other.bridges).take_while(|(a, b)| a == b).count()
    }

    fn link_to(&self, other: &Slot) -> Link {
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

/// The names of the adapters that are equally the nearest.
pub fn nearest_nic(host: &Host, gpu: &DeviceReport) -> Reading<String> {
    let ours = Slot::of(gpu).filter(|_| !host.nics.is_empty()).ok_or_else(Missing::not_reported)?;
    // Of two adapters that are both several switches away, the one with more of the path in common is nearer.
    let distance = |nic: &Nic| (ours.link_to(&Slot::of_nic(nic)), Reverse(ours.shared_bridges(&Slot::of_nic(nic))));
    let distances: Vec<_> = host.nics.iter().map(distance).collect();
    let least = distances.iter().min().ok_or_else(Missing::not_reported)?;
    if least.0 >= Link::AcrossNodes && distances.len() > 1 && distances.iter().any(|(link, _)| *link == Link::Pcie) {
        return Err(Missing::other("the kernel does not say how far away the adapters are"));
    }
    let nearest = host.nics.iter().zip(&distances).filter(|(_, distance)| *distance == least);
    Ok(nearest.map(|(nic, _)| nic.name.as_str()).collect::<Vec<_>>().join(","))
}

impl DeviceReport {
    /// Whether this row can access the memory of another of its snapshot. `None` where no runtime was asked about the
    /// pair.
    pub fn can_access(&self, other: &DeviceReport) -> Option<bool> {
        let runtime = backend::of_vendor(self.vendor(), Role::Native)?;
        if other.vendor() != self.vendor() {
            return Some(false);
        }
        let listed = other.seen_by().into_iter().find(|seen| seen.is_of(runtime.backend))?;
        if self.index() != other.index() {
            return Some(self.facts.get(keys::PEERS)?.contains(&other.index()));
        }
        // Between the parts of one card, only the runtime's own list can tell, and only if it lists them as devices.
        let peers = self.facts.get(runtime.peers?).filter(|_| listed.subindex.is_none())?;
        Some(peers.contains(&listed.index))
    }
}
