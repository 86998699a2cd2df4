//! Deciding which physical card, and which part of it, each backend's device is: by PCI address, else by UUID, else
//! because only one card is left. What is ambiguous stays a row of its own.

use std::collections::BTreeMap;

use crate::backend::kernel;
use crate::backend::protocol::DeviceId;
use crate::model::{Backend, DeviceType, Facts, Host, PciAddress, Role, Vendor, keys};
use crate::survey::job::{ProbeReport, Purpose};
use crate::vendor_spec::{Listing, Subdevices};
use crate::{backend, catalogue, vendor_spec};

/// A card as a whole, or one tile, partition or slice.
#[derive(Default)]
pub struct Part {
    pub facts: Facts,
    pub seen_by: Vec<(Backend, DeviceId)>,
    /// Bare hex digits.
    uuid: Option<String>,
}

#[derive(Default)]
pub struct Card {
    pub address: Option<PciAddress>,
    pub whole: Part,
    pub parts: BTreeMap<u32, Part>,
    /// The number of the part that each SR-IOV function is, once a runtime has listed it.
    function_numbers: BTreeMap<PciAddress, u32>,
}

/// One device as one backend lists it.
struct Listed<'a> {
    backend: Backend,
    id: DeviceId,
    facts: &'a Facts,
    address: Option<PciAddress>,
    uuid: Option<String>,
    /// Its number on its card and that card's UUID, where its own UUID tells them.
    part_by_uuid: Option<(u32, String)>,
    /// The inventory lists physical cards, so no runtime's quirk applies to its devices.
    vendor: Option<&'static Subdevices>,
    /// Who made it, unless it is no GPU.
    maker: Option<Vendor>,
}

pub fn cards(reports: &[ProbeReport], host: &Host) -> Vec<Card> {
    let mut cards = Vec::new();
    for report in reports {
        add_devices(&mut cards, report, host);
    }
    cards
}

fn add_devices(cards: &mut Vec<Card>, report: &ProbeReport, host: &Host) {
    let adds_keys_only = report.job.purpose == Purpose::KeysOnly;
    let is_for_keys =
        |device: &Listed| adds_keys_only && !device.maker.is_some_and(|maker| report.job.opens.contains(&maker));
    let known: Vec<&Facts> = cards.iter().map(|card| &card.whole.facts).collect();
    let listed = report.devices.iter().map(|(&id, facts)| Listed::new(report.backend(), id, facts, &known, host));
    let (mut devices, subdevices): (Vec<_>, Vec<_>) = listed.partition(|device| device.id.1.is_none());
    forget_ambiguous_uuids(&mut devices);
    let mut left_over = left_over(&devices, cards, host);
    left_over.extend(alone_of_their_kind(&devices, cards, report.job.spec.is_graphics_api(), host));
    let (mut by_card, mut functions) = (BTreeMap::<usize, Vec<Listed>>::new(), Vec::new());
    for device in devices {
        if let Some((position, address)) = device.find_card_of_function(cards) {
            functions.push((position, address, device));
            continue;
        }
        let position = match device.find_card(cards).or(left_over.get(&device.id).copied()) {
            Some(position) => position,
            None if adds_keys_only => continue,
            None => {
                cards.push(Card::default());
                cards.len() - 1
            }
        };
        cards[position].learn_identity(&device);
        by_card.entry(position).or_default().push(device);
    }

    let parts = cards.iter().flat_map(|card| card.parts.values().chain([&card.whole]));
    let machine: Vec<&Facts> = parts.map(|part| &part.facts).collect();
    let numbers: Vec<_> =
        by_card.iter().map(|(&position, devices)| cards[position].part_numbers(devices, &machine, host)).collect();
    for ((position, devices), numbers) in by_card.into_iter().zip(numbers) {
        for (device, number) in devices.iter().zip(numbers) {
            cards[position].attach(device, number, is_for_keys(device));
            for subdevice in subdevices.iter().filter(|subdevice| subdevice.id.0 == device.id.0) {
                cards[position].attach(subdevice, subdevice.number_by_uuid().or(subdevice.id.1), adds_keys_only);
            }
        }
    }
    for (position, address, device) in functions {
        let number = cards[position].function_number(address);
        cards[position].attach(&device, Some(number), adds_keys_only);
    }
}

/// The GPUs that nothing places, each with the position of the kernel's card that it must be.
///
/// That is the one card on no bus. A management library, which counts in the bus's order, can also have as many cards
/// of which it can say nothing as the kernel has left over. Those are lost.
fn left_over(devices: &[Listed], cards: &[Card], host: &Host) -> BTreeMap<DeviceId, usize> {
    let is_unplaced = |device: &&Listed| device.address.is_none() && device.find_card(cards).is_none();
    let unplaced: Vec<&Listed> = devices.iter().filter(|device| device.maker.is_some()).filter(is_unplaced).collect();
    let Some(first) = unplaced.first() else { return BTreeMap::new() };
    let are_lost = first.backend.role() == Role::Management && unplaced.iter().all(|device| device.uuid.is_none());
    let taken: Vec<usize> = devices.iter().filter_map(|device| device.find_card(cards)).collect();
    let can_be = |card: &Card| {
        let (facts, is_on_the_chip) = (&card.whole.facts, card.whole.facts.has(&kernel::PLATFORM_DEVICE));
        let is_same_vendor = catalogue::derive(keys::VENDOR, facts, host) == first.maker;
        // Arm's own OpenCL driver gives the GPU's ID in place of a vendor's.
        let may_be_same_vendor = is_same_vendor || first.maker == Some(Vendor::Other);
        (is_on_the_chip && may_be_same_vendor) || (are_lost && is_same_vendor)
    };
    let free: Vec<usize> =
        (0..cards.len()).filter(|position| !taken.contains(position) && can_be(&cards[*position])).collect();
    if free.len() != unplaced.len() || (free.len() > 1 && !are_lost) {
        return BTreeMap::new();
    }
    unplaced.iter().map(|device| device.id).zip(free).collect()
}

/// The GPUs that nothing places, where just one card with their IDs is left. That is for a source whose drivers often
/// give no address, and for a card that Windows lists without one.
fn alone_of_their_kind(
    devices: &[Listed],
    cards: &[Card],
    may_lack_address: bool,
    host: &Host,
) -> Vec<(DeviceId, usize)> {
    let ids = |facts: &Facts| {
        (catalogue::derive(keys::VENDOR_ID, facts, host), catalogue::derive(keys::DEVICE_ID, facts, host))
    };
    let can_be = |device: &Listed, card: &Card| {
        let lacks_address = card.address.is_none() && card.whole.facts.has(&kernel::WINDOWS_INSTANCE);
        (lacks_address || (may_lack_address && device.address.is_none())) && {
            let ((vendor, chip), (cards_vendor, cards_chip)) = (ids(device.facts), ids(&card.whole.facts));
            vendor.is_some() && vendor == cards_vendor && (chip.is_none() || chip == cards_chip)
        }
    };
    if !may_lack_address && cards.iter().all(|card| card.address.is_some()) {
        return Vec::new();
    }
    let taken: Vec<usize> = devices.iter().filter_map(|device| device.find_card(cards)).collect();
    let unplaced: Vec<&Listed> =
        devices.iter().filter(|device| device.maker.is_some() && device.find_card(cards).is_none()).collect();
    let pair = |device: &&Listed| {
        let position =
            only((0..cards.len()).filter(|position| !taken.contains(position) && can_be(device, &cards[*position])))?;
        only(unplaced.iter().filter(|other| can_be(other, &cards[position]))).map(|_| (device.id, position))
    };
    unplaced.iter().filter_map(pair).collect()
}

/// Two devices of one runtime with one UUID and no address are not known to be one card.
fn forget_ambiguous_uuids(devices: &mut [Listed]) {
    let uuids: Vec<_> = devices.iter().map(|device| device.uuid.clone()).collect();
    for device in devices.iter_mut().filter(|device| device.address.is_none()) {
        if uuids.iter().filter(|&uuid| *uuid == device.uuid).count() > 1 {
            device.uuid = None;
            device.part_by_uuid = None;
        }
    }
}

/// On Windows, AMD's and Intel's runtimes give 0 for every PCI domain.
fn with_its_domain(given: PciAddress, cards: &[&Facts]) -> PciAddress {
    let addresses = cards.iter().filter_map(|card| PciAddress::parse(card.text(kernel::ADDRESS)?));
    only(addresses.filter(|own| PciAddress { domain: 0, ..*own } == given)).unwrap_or(given)
}

/// The one item, unless there are more.
fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    items.next().is_none().then_some(first)
}

impl<'a> Listed<'a> {
    fn new(backend: Backend, id: DeviceId, facts: &'a Facts, cards: &[&Facts], host: &Host) -> Listed<'a> {
        let digits =
            |uuid: String| uuid.trim_start_matches("GPU-").trim_start_matches("MIG-").replace('-', "").to_lowercase();
        let uuid = catalogue::derive(keys::UUID, facts, host).map(digits);
        let maker = catalogue::derive(keys::VENDOR, facts, host).filter(|_| backend.role() != Role::Inventory);
        let (spec, vendor) = (maker.and_then(vendor_spec::of), maker.and_then(vendor_spec::subdevices));
        let maker = maker.filter(|_| catalogue::derive(keys::TYPE, facts, host) == Some(DeviceType::Gpu));
        let part_by_uuid = match (vendor, &uuid, maker) {
            (Some(vendor), Some(uuid), Some(_)) => (vendor.parse_uuid)(uuid),
            _ => None,
        };
        let address =
            catalogue::derive(keys::PCI_ADDRESS, facts, host).or_else(|| (spec?.infer_address)(facts, cards, host));
        let address = address.map(|given| if host.is_windows() { with_its_domain(given, cards) } else { given });
        Listed { backend, id, facts, address, uuid, part_by_uuid, vendor, maker }
    }

    fn number_by_uuid(&self) -> Option<u32> {
        self.part_by_uuid.as_ref().map(|(number, _)| *number)
    }

    fn card_uuid(&self) -> Option<&String> {
        self.part_by_uuid.as_ref().map(|(_, uuid)| uuid).or(self.uuid.as_ref())
    }

    fn card_address(&self) -> Option<PciAddress> {
        let address = self.address?;
        Some(self.vendor.map_or(address, |vendor| (vendor.gpu_address)(address)))
    }

    /// The position of the card whose SR-IOV function it is, and the function's address.
    fn find_card_of_function(&self, cards: &[Card]) -> Option<(usize, PciAddress)> {
        let address = self.address.filter(|_| self.backend.role() != Role::Inventory)?;
        let has_it = |card: &Card| card.whole.facts.items(kernel::VIRTUAL_FUNCTIONS).contains(&address);
        Some((cards.iter().position(has_it)?, address))
    }

    fn find_card(&self, cards: &[Card]) -> Option<usize> {
        for address in [self.address, self.card_address()].into_iter().flatten() {
            if let Some(position) = cards.iter().position(|card| card.address == Some(address)) {
                return Some(position);
            }
        }
        // Two different addresses are two cards, whatever their UUIDs.
        let uuid = self.card_uuid()?;
        let matches = |card: &Card| {
            let mut parts = card.parts.values().chain([&card.whole]);
            (card.address.is_none() || self.address.is_none()) && parts.any(|part| part.uuid.as_ref() == Some(uuid))
        };
        only((0..cards.len()).filter(|&position| matches(&cards[position])))
    }
}

impl Card {
    pub fn has_listed_functions(&self) -> bool {
        self.function_numbers.values().any(|number| self.parts.contains_key(number))
    }

    fn learn_identity(&mut self, device: &Listed) {
        self.address = self.address.or(device.card_address());
        self.whole.uuid = self.whole.uuid.take().or_else(|| device.card_uuid().cloned());
    }

    /// For each of one backend's devices on this card: the part that it is, or `None` for the whole card.
    fn part_numbers(&self, devices: &[Listed], machine: &[&Facts], host: &Host) -> Vec<Option<u32>> {
        let (backend, vendor) = (devices[0].backend, devices[0].vendor);
        // Several of its devices on one card are several drivers.
        if backend::named(backend.name()).is_some_and(|spec| spec.is_graphics_api()) {
            return vec![None; devices.len()];
        }
        let listing = Listing {
            backend,
            addresses: devices.iter().map(|device| device.address).collect(),
            card_address: self.address,
            subdevices: self.parts.iter().map(|(&number, part)| (number, &part.facts)).collect(),
            machine,
            host,
        };
        let by_vendor = vendor.and_then(|vendor| vendor.numbers).map_or(vec![None; devices.len()], |of| of(&listing));
        let lists_only_parts =
            !self.parts.is_empty() && vendor.is_some_and(|vendor| vendor.replace_gpu_in == Some(backend));
        let are_parts = devices.len() > 1 || lists_only_parts;

        let mut numbers: Vec<Option<u32>> = Vec::new();
        for (device, by_vendor) in devices.iter().zip(by_vendor) {
            let mut number = device.number_by_uuid().or_else(|| self.part_with(device.uuid.as_ref()?)).or(by_vendor);
            // A part that cannot be told from the others gets a number of its own.
            if are_parts && (number.is_none() || numbers.contains(&number)) {
                number = (0..).find(|free| !self.parts.contains_key(free) && !numbers.contains(&Some(*free)));
            }
            numbers.push(number);
        }
        numbers
    }

    fn function_number(&mut self, address: PciAddress) -> u32 {
        let next = self.parts.keys().chain(self.function_numbers.values()).max().map_or(0, |last| last + 1);
        *self.function_numbers.entry(address).or_insert(next)
    }

    /// The one part that has this UUID to itself.
    fn part_with(&self, uuid: &String) -> Option<u32> {
        if self.whole.uuid.as_ref() == Some(uuid) {
            return None;
        }
        only(self.parts.iter().filter(|(_, part)| part.uuid.as_ref() == Some(uuid))).map(|(&number, _)| number)
    }

    fn attach(&mut self, device: &Listed, number: Option<u32>, adds_keys_only: bool) {
        let part = match number {
            Some(number) if adds_keys_only && !self.parts.contains_key(&number) => return,
            Some(number) => self.parts.entry(number).or_default(),
            None => &mut self.whole,
        };
        // A second driver for the same device is noted, and the first one's facts stand.
        if !part.facts.has_any_from(device.backend) {
            part.facts.extend(device.facts);
        }
        if device.backend.role() != Role::Inventory && !adds_keys_only {
            part.seen_by.push((device.backend, device.id));
        }
        part.uuid = part.uuid.take().or_else(|| device.uuid.clone());
    }
}
