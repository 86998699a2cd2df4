//! The questions that the rest of gpuq asks about a vendor. A method with a body is a quirk that only some have.

use super::health::HealthChecks;
use super::verdict::Judgement;
use crate::backend::kernel;
use crate::code::CodeFile;
use crate::model::rule::Rule;
use crate::model::{
    Backend, BackendReport, DeviceReport, Facts, Finding, FindingKind, Host, KeyInfo, PciAddress, Reading, Snapshot,
    Variable, Vendor,
};

/// Variables, and the values to give them.
pub type Assignments = Vec<(Variable, String)>;

/// A vendor's own link between cards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fabric {
    NvLinks(usize),
    Xgmi,
    XeLink,
}

/// The devices that one backend lists on one card.
pub struct Listing<'a> {
    pub backend: Backend,
    /// Each device's address, in the backend's order.
    pub addresses: Vec<Option<PciAddress>>,
    pub card_address: Option<PciAddress>,
    /// The parts that the card is already known to have, with their numbers.
    pub parts: Vec<(u32, &'a Facts)>,
    /// Every card and part of the machine.
    pub machine: &'a [&'a Facts],
    pub host: &'a Host,
}

/// What to do about a missing device node.
pub struct NodeAdvice {
    pub container_flags: &'static str,
    pub on_a_host: &'static str,
}

impl NodeAdvice {
    /// For a driver that has only a render node.
    pub const RENDER_NODE: NodeAdvice =
        NodeAdvice { container_flags: "--device /dev/dri", on_a_host: "look in dmesg for why the driver made no node" };
}

pub trait Knowledge: Sync {
    fn vendor(&self) -> Vendor;

    /// The variables that change what its runtime does. A snapshot holds those that are set.
    fn variables(&self, host: &Host) -> &'static [Variable];

    // Keys.

    /// Derived keys of its own.
    fn keys(&self) -> &'static [KeyInfo] {
        &[]
    }

    /// The rules that take knowledge of its chips.
    fn rules(&self) -> Vec<&'static dyn Rule> {
        Vec::new()
    }

    /// Adds those of its own keys that depend on the whole machine.
    fn complete(&self, _snapshot: &mut Snapshot) {}

    // The plan.

    /// Whether the host is known to have one of its cards, before any probe has answered.
    fn is_known_to_be_present(&self, _host: &Host) -> bool {
        false
    }

    /// Whether its libraries may find a card that the kernel does not show.
    fn may_be_unseen(&self, _host: &Host) -> bool {
        false
    }

    // The join.

    /// The address of a device that its runtime gives no whole one for, where it can be only one of these cards.
    fn address_among(&self, _device: &Facts, _cards: &[&Facts], _host: &Host) -> Option<PciAddress> {
        None
    }

    // The parts of a card: tiles, partitions or slices.

    /// The backend that tells which parts a card has.
    fn lists_parts(&self) -> Backend;

    /// The part's number and its card's UUID, where a GPU's UUID shows that it is a part. Both UUIDs are bare hex
    /// digits.
    fn part_in_uuid(&self, _uuid: &str) -> Option<(u32, String)> {
        None
    }

    /// The card's address, from the one that a runtime gives for it or for a part of it.
    fn card_address(&self, given: PciAddress) -> PciAddress {
        given
    }

    /// A part's own address, where it has one.
    fn part_address(&self, _part: &DeviceReport) -> Option<PciAddress> {
        None
    }

    /// Which part each listed device is, where its UUID does not say.
    fn parts_listed(&self, listing: &Listing) -> Vec<Option<u32>> {
        vec![None; listing.addresses.len()]
    }

    /// Whether the backend lists a card's parts in its place, once it has any.
    fn lists_only_parts(&self, _backend: Backend) -> bool {
        false
    }

    /// Whether the card's subdevices are known to add up to it.
    fn parts_add_up(&self, card: &DeviceReport, host: &Host) -> Reading<()>;

    /// Whether a device with no subdevices is known to be a whole card.
    fn is_whole_card(&self, _card: &DeviceReport, _host: &Host) -> Reading<()> {
        Ok(())
    }

    /// The card's UUID, where only its parts were listed.
    fn card_uuid(&self, _card: &DeviceReport) -> Option<String> {
        None
    }

    // Masks.

    /// The variable that explains why the runtime does not list `leaf`, which is the card or one of its parts.
    fn hidden_by(&self, snapshot: &Snapshot, card: &DeviceReport, leaf: &DeviceReport) -> Option<Variable>;

    /// The variables under which the runtime opens these rows and no others.
    fn assignments_for(&self, snapshot: &Snapshot, rows: &[&DeviceReport]) -> Option<Assignments>;

    /// Whether the runtime has a good reason, other than a mask, not to list the card.
    fn may_be_unlisted(&self, _snapshot: &Snapshot, _card: &DeviceReport, _runtime: &BackendReport) -> bool {
        false
    }

    /// Whether a mask that names the device would open it, though the runtime does not list it now.
    fn opens_when_named(&self, _snapshot: &Snapshot, _device: &DeviceReport) -> bool {
        false
    }

    /// Whether a program that brings its own runtime could open the row, where the machine has none.
    fn opens_without_runtime(&self, _snapshot: &Snapshot, _row: &DeviceReport) -> bool {
        false
    }

    /// What one program could be given of these usable rows, if it wants this many devices.
    fn candidates<'a>(
        &self,
        _snapshot: &Snapshot,
        rows: Vec<&'a DeviceReport>,
        runtime: Backend,
        _wanted: usize,
    ) -> Vec<&'a DeviceReport> {
        rows.into_iter().filter(|row| row.is_seen_by(runtime)).collect()
    }

    // Links.

    /// The keys that `fabric` reads.
    fn fabric_keys(&self) -> &'static [&'static KeyInfo];

    fn fabric(&self, from: &DeviceReport, to: &DeviceReport) -> Option<Fabric>;

    // Code.

    /// Whether a file that has code for this vendor runs on the GPU.
    fn judge(&self, host: &Host, gpu: &DeviceReport, file: &CodeFile) -> Judgement;

    // Health.

    fn health_checks(&self) -> &'static HealthChecks;

    // Findings.

    /// Its own kinds of finding that can explain why a GPU is not usable.
    fn causes(&self) -> Vec<&'static FindingKind>;

    /// The Linux drivers that can serve its runtime, the likeliest first.
    fn kernel_drivers(&self, device: &DeviceReport) -> &'static [&'static str];

    /// Whether the runtime is installed with the kernel driver, so that no program can bring its own, and no other API
    /// makes up for it.
    fn runtime_is_part_of_driver(&self) -> bool {
        false
    }

    /// Whether `device` is an older model that was left on a display driver beside `working`, which is accessible.
    fn is_left_for_display(&self, _device: &DeviceReport, _working: &DeviceReport) -> bool {
        false
    }

    /// Returns the management library's evidence that an accessible GPU is lost.
    fn loss(&self, _snapshot: &Snapshot, _card: &DeviceReport) -> Option<Finding> {
        None
    }

    /// Whether the right driver was told to leave the card alone.
    fn set_aside(&self, _device: &DeviceReport) -> Option<Finding> {
        None
    }

    /// Why the module that is loaded cannot drive this chip.
    fn wrong_module(&self, _device: &DeviceReport) -> Option<Finding> {
        None
    }

    /// The chip's family, if no release of the runtime that gpuq can load supports it.
    fn unsupported_family(&self, _device: &DeviceReport) -> Option<&'static str> {
        None
    }

    /// Whether the card is set up to be handed out to virtual machines.
    fn is_shared_with_guests(&self, device: &DeviceReport) -> bool {
        device.facts.has(&kernel::VIRTUAL_FUNCTIONS)
    }

    fn node_advice(&self, device: &DeviceReport) -> NodeAdvice;

    /// How to install its runtime on Linux.
    fn install_advice(&self, host: &Host) -> &'static str;

    /// What about the card itself keeps any runtime from listing it.
    fn hardware_fault(&self, _device: &DeviceReport) -> Option<Finding> {
        None
    }

    /// Why the runtime, which was loaded, does not list the device.
    fn runtime_fault(&self, snapshot: &Snapshot, device: &DeviceReport, runtime: &BackendReport) -> Option<Finding>;

    /// What the failure of its management library means for the device.
    fn management_fault(&self, _host: &Host, _device: &DeviceReport, _library: &BackendReport) -> Option<Finding> {
        None
    }

    /// What keeps a program from running on the device, even if a runtime lists it.
    fn refusal(&self, _snapshot: &Snapshot, _device: &DeviceReport) -> Option<Finding> {
        None
    }

    /// What deserves a word though it keeps nothing from working.
    fn remarks(&self, _host: &Host, _device: &DeviceReport) -> Vec<Finding> {
        Vec::new()
    }
}

/// What the runtime lists of these rows. A mask may have left it only some of a card's parts.
pub fn opened<'a>(rows: &[&'a DeviceReport], runtime: Backend) -> Vec<&'a DeviceReport> {
    rows.iter().flat_map(|row| row.leaves()).filter(|leaf| leaf.is_seen_by(runtime)).collect()
}

/// A mask's value, unless one of its entries is unknown.
pub fn joined(entries: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    Some(entries.into_iter().collect::<Option<Vec<_>>>()?.join(","))
}
