//! What the kernel's rows read from: the files of one card.
//!
//! A cached file holds what the kernel already knows. A live one asks the device or its driver, which may be asleep or
//! wedged. A card without such a file, as on a system that has none, does not have the key.

use std::cell::OnceCell;

use crate::backend::call::once;
use crate::backend::reporter::Reporter;
use crate::model::vendor::{AMD, INTEL};
use crate::model::{Missing, PciAddress, Reading};
use crate::os::{self, Card, Location, SysPath, property};

const BRIDGE_CLASS: u32 = 0x0604;
/// AMD's ID as a maker of processors, which the switches on Vega and Instinct cards have.
const AMD_PROCESSORS: u32 = 0x1022;

pub struct Files<'a> {
    pub card: &'a Card,
    pub runtime_status: Reading<String>,
    reporter: &'a Reporter,
    /// The root complex and each bridge on the way to the card, with their names.
    upstream: OnceCell<Reading<Vec<(String, SysPath)>>>,
    outer_port: OnceCell<Reading<SysPath>>,
    sensors: OnceCell<Reading<SysPath>>,
    nvidia_information: OnceCell<Reading<String>>,
}

impl<'a> Files<'a> {
    pub fn new(card: &'a Card, reporter: &'a Reporter) -> Files<'a> {
        let runtime_status = match card.on_windows.as_ref().and_then(|device| device.is_asleep) {
            Some(is_asleep) => Ok(if is_asleep { "suspended" } else { "active" }.into()),
            None => directory(card).and_then(|directory| directory.join("power/runtime_status").text()),
        };
        let (upstream, outer_port, sensors, nvidia_information) = Default::default();
        Files { card, runtime_status, reporter, upstream, outer_port, sensors, nvidia_information }
    }

    pub fn is_awake(&self) -> bool {
        !self.runtime_status.as_ref().is_ok_and(|status| status.starts_with("suspend"))
    }

    pub fn address(&self) -> Reading<PciAddress> {
        match self.card.location {
            Location::Pci(address) => Ok(address),
            Location::Chip { .. } => Err(Missing::not_applicable()),
            Location::Unknown => Err(Missing::other("Windows does not give it")),
        }
    }

    /// The name of its platform device, and the device tree's word for it.
    pub fn chip(&self) -> Reading<(&str, &Reading<String>)> {
        match &self.card.location {
            Location::Chip { device, compatible } => Ok((device, compatible)),
            Location::Pci(_) | Location::Unknown => Err(Missing::not_applicable()),
        }
    }

    pub fn virtual_functions(&self) -> Reading<Vec<PciAddress>> {
        match &self.card.virtual_functions[..] {
            [] => Err(Missing::not_applicable()),
            addresses => Ok(addresses.into()),
        }
    }

    pub fn cached(&self, name: &str) -> Reading<SysPath> {
        Ok(directory(self.card)?.join(name))
    }

    /// The read is announced like a vendor's call, so that one that hangs loses nothing before it.
    fn about_to_read(&self, file: SysPath) -> Reading<SysPath> {
        if !self.is_awake() {
            return Err(Missing::asleep());
        }
        self.reporter.announce(&format!("a read of {}", file.shown));
        Ok(file)
    }

    pub fn live(&self, name: &str) -> Reading<SysPath> {
        self.about_to_read(self.cached(name)?)
    }

    /// For a file that only some cards have.
    pub fn live_if_present(&self, name: &str) -> Reading<SysPath> {
        let file = self.cached(name)?;
        if file.exists() { self.about_to_read(file) } else { Err(Missing::not_applicable()) }
    }

    pub fn sensor_if_present<T: TryFrom<i128>>(&self, name: &str) -> Reading<T> {
        let file = self.sensors()?.join(name);
        if file.exists() { self.about_to_read(file)?.optional_number() } else { Err(Missing::not_applicable()) }
    }

    /// The folder of the whole card's sensors. i915 adds one for each tile.
    fn sensors(&self) -> Reading<&SysPath> {
        once(&self.sensors, || {
            let hwmon = self.cached("hwmon")?;
            let is_a_tiles = |directory: &SysPath| directory.join("name").text().is_ok_and(|name| name.contains("_gt"));
            let mut directories = hwmon.names().into_iter().map(|name| hwmon.join(&name));
            directories.find(|directory| !is_a_tiles(directory)).ok_or_else(Missing::not_applicable)
        })
    }

    /// Whether the address is the card's, or that of one of its SR-IOV functions.
    pub fn has_function(&self, address: PciAddress) -> bool {
        self.address() == Ok(address) || self.card.virtual_functions.contains(&address)
    }

    pub fn is_driven_by(&self, drivers: &[&str]) -> bool {
        self.card.driver.as_deref().is_some_and(|driver| drivers.contains(&driver))
    }

    /// The names of its nodes under `/dev/dri`, as in `card0` and `renderD128`.
    pub fn drm_nodes(&self) -> Vec<String> {
        let own = self.cached("drm").map(|directory| directory.names()).unwrap_or_default();
        let of_parts = self.card.nodes.iter().flatten().filter_map(|path| path.strip_prefix("/dev/dri/"));
        own.into_iter().chain(of_parts.map(Into::into)).collect()
    }

    /// Only xe reports this state, and it does so by refusing requests.
    pub fn is_wedged(&self) -> Reading<bool> {
        let node = self.nodes().ok().and_then(|nodes| nodes.into_iter().next()).filter(|_| self.is_driven_by(&["xe"]));
        let node = node.filter(|_| self.is_awake()).ok_or_else(Missing::not_applicable)?;
        self.reporter.announce(&format!("an ioctl on {node}"));
        os::is_wedged(&node)
    }

    pub fn driver_version(&self) -> Reading<String> {
        os::driver_version(self.card.driver.as_deref().ok_or_else(Missing::not_applicable)?)
    }

    pub fn nvidia_field(&self, name: &str) -> Reading<&str> {
        let file = self.card.nvidia_information.as_ref().ok_or_else(Missing::not_applicable)?;
        let text = once(&self.nvidia_information, || self.about_to_read(file.clone())?.text())?;
        // Until something starts the GPU, the driver prints placeholders.
        let is_real = |value: &&str| !value.is_empty() && !value.contains("??") && !["Unknown", "N/A"].contains(value);
        property(text, name, ':').filter(is_real).ok_or_else(|| gives_no(file, name))
    }

    pub fn nodes(&self) -> Reading<Vec<String>> {
        match &self.card.nvidia_information {
            None => self.card.nodes.clone(),
            Some(_) if self.card.is_withheld => Ok(Vec::new()),
            Some(file) => {
                let minor = self.nvidia_field("Device Minor")?.parse().map_err(|_| gives_no(file, "Device Minor"))?;
                Ok(vec![os::nvidia_node(minor)])
            }
        }
    }

    pub fn bridges(&self) -> Reading<Vec<String>> {
        Ok(self.upstream()?.iter().map(|(name, _)| name.clone()).collect())
    }

    /// A file of the link between the card and its slot.
    pub fn link(&self, name: &str) -> Reading<SysPath> {
        self.about_to_read(once(&self.outer_port, || self.find_outer_port())?.join(name))
    }

    /// AMD's and Intel's cards have a switch on board. The GPU's own link ends there and never changes, so the link
    /// to the slot is that of the switch's upper port.
    fn find_outer_port(&self) -> Reading<SysPath> {
        match (&self.card.vendor_id, self.upstream().map(Vec::as_slice)) {
            (&Ok(vendor @ (AMD | INTEL)), Ok([_root, .., _slot, (_, upper), (_, lower)]))
                if is_on_the_card(upper, vendor) && is_on_the_card(lower, vendor) =>
            {
                Ok(upper.clone())
            }
            _ => directory(self.card).cloned(),
        }
    }

    fn upstream(&self) -> Reading<&Vec<(String, SysPath)>> {
        once(&self.upstream, || os::upstream(directory(self.card)?))
    }
}

fn is_on_the_card(bridge: &SysPath, cards_vendor: u32) -> bool {
    let read = |name: &str| bridge.join(name).number::<u32>().ok();
    let is_the_vendors = match read("vendor") {
        Some(AMD_PROCESSORS) => cards_vendor == AMD && read("device").is_some_and(|id| !is_on_an_amd_board(id)),
        vendor => vendor == Some(cards_vendor),
    };
    is_the_vendors && read("class").is_some_and(|class| class >> 8 == BRIDGE_CLASS)
}

/// The switches in AMD's chipsets, in the X570, and in its processors.
fn is_on_an_amd_board(device_id: u32) -> bool {
    matches!(device_id, 0x4300..=0x43ff | 0x57a0..=0x57af | 0x145d | 0x145e | 0x148d | 0x148e)
}

fn directory(card: &Card) -> Reading<&SysPath> {
    card.directory.as_ref().ok_or_else(Missing::not_applicable)
}

fn gives_no(file: &SysPath, name: &str) -> Missing {
    Missing::other(format!("{} gives no {name}", file.shown))
}
