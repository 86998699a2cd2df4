//! Matches each device that a backend lists to a physical GPU, or to one of its subdevices.
//!
//! Devices are matched by PCI address, then by UUID, and then by elimination if only one GPU is left. A device whose
//! match is ambiguous becomes a separate GPU.

use std::collections::BTreeMap;

use crate::backend::kernel;
use crate::backend::protocol::DeviceId;
use crate::model::{Backend, DeviceType, Facts, Host, PciAddress, Role, Vendor, keys};
use crate::survey::job::{ProbeReport, Purpose};
use crate::vendor_spec::{Listing, Subdevices};
use crate::{backend, catalogue, vendor_spec};

/// The facts that all backends report about one device, which is a whole GPU or one tile, partition or MIG slice.
#[derive(Default)]
pub struct JoinedDevice {
    pub facts: Facts,
    pub seen_by: Vec<(Backend, DeviceId)>,
    /// The UUID as hex digits, without a prefix or dashes.
    uuid: Option<String>,
}

#[derive(Default)]
pub struct JoinedGpu {
    pub address: Option<PciAddress>,
    pub whole: JoinedDevice,
    pub subdevices: BTreeMap<u32, JoinedDevice>,
    /// The subdevice number of each SR-IOV virtual function that a runtime has listed.
    function_numbers: BTreeMap<PciAddress, u32>,
}

/// One device as it is reported by one backend.
struct ListedDevice<'a> {
    backend: Backend,
    id: DeviceId,
    facts: &'a Facts,
    address: Option<PciAddress>,
    uuid: Option<String>,
    /// The subdevice number and the parent GPU's UUID, if this device's UUID encodes them.
    subdevice_by_uuid: Option<(u32, String)>,
    /// The vendor's rules for matching subdevices. `None` if the vendor has no such rules, or if the kernel reported
    /// the device. The kernel lists physical GPUs directly, so it needs no rules.
    vendor: Option<&'static Subdevices>,
    /// The GPU's vendor. `None` if the device is not a GPU, or comes from the kernel's list.
    manufacturer: Option<Vendor>,
}

pub fn match_devices(reports: &[ProbeReport], host: &Host) -> Vec<JoinedGpu> {
    let mut gpus = Vec::new();
    for report in reports {
        add_devices(&mut gpus, report, host);
    }
    gpus
}

fn add_devices(gpus: &mut Vec<JoinedGpu>, report: &ProbeReport, host: &Host) {
    let adds_keys_only = report.job.purpose == Purpose::KeysOnly;
    let is_for_keys = |device: &ListedDevice| {
        adds_keys_only && !device.manufacturer.is_some_and(|manufacturer| report.job.opens.contains(&manufacturer))
    };
    let known: Vec<&Facts> = gpus.iter().map(|gpu| &gpu.whole.facts).collect();
    let listed = report.devices.iter().map(|(&id, facts)| ListedDevice::new(report.backend(), id, facts, &known, host));
    let (mut devices, subdevices): (Vec<_>, Vec<_>) = listed.partition(|device| device.id.1.is_none());
    forget_ambiguous_uuids(&mut devices);
    let mut inferred = match_by_elimination(&devices, gpus, host);
    inferred.extend(match_by_pci_ids(&devices, gpus, report.job.spec.is_graphics_api(), host));
    let (mut by_gpu, mut functions) = (BTreeMap::<usize, Vec<ListedDevice>>::new(), Vec::new());
    for device in devices {
        if let Some((position, address)) = device.find_parent_of_function(gpus) {
            functions.push((position, address, device));
            continue;
        }
        let position = match device.find_gpu(gpus).or(inferred.get(&device.id).copied()) {
            Some(position) => position,
            None if adds_keys_only => continue,
            None => {
                gpus.push(JoinedGpu::default());
                gpus.len() - 1
            }
        };
        gpus[position].learn_identity(&device);
        by_gpu.entry(position).or_default().push(device);
    }

    let all = gpus.iter().flat_map(|gpu| gpu.subdevices.values().chain([&gpu.whole]));
    let machine: Vec<&Facts> = all.map(|joined| &joined.facts).collect();
    let numbers: Vec<_> =
        by_gpu.iter().map(|(&position, devices)| gpus[position].subdevice_numbers(devices, &machine, host)).collect();
    for ((position, devices), numbers) in by_gpu.into_iter().zip(numbers) {
        for (device, number) in devices.iter().zip(numbers) {
            gpus[position].attach(device, number, is_for_keys(device));
            for subdevice in subdevices.iter().filter(|subdevice| subdevice.id.0 == device.id.0) {
                gpus[position].attach(subdevice, subdevice.number_by_uuid().or(subdevice.id.1), adds_keys_only);
            }
        }
    }
    for (position, address, device) in functions {
        let number = gpus[position].function_number(address);
        gpus[position].attach(&device, Some(number), adds_keys_only);
    }
}

/// Matches by elimination the devices that have no PCI address and no matching UUID. Returns each matched device with
/// the index of its GPU in `gpus`.
///
/// A single such device matches the only unmatched GPU that is built into a system on a chip, and so has no PCI
/// address. A management library such as NVML also reports GPUs that have fallen off the bus, with no address or UUID.
/// The library uses PCI order, so these devices are paired in order with the kernel's unmatched GPUs, if there are
/// equally many.
fn match_by_elimination(devices: &[ListedDevice], gpus: &[JoinedGpu], host: &Host) -> BTreeMap<DeviceId, usize> {
    let is_unmatched = |device: &&ListedDevice| device.address.is_none() && device.find_gpu(gpus).is_none();
    let unmatched: Vec<&ListedDevice> =
        devices.iter().filter(|device| device.manufacturer.is_some()).filter(is_unmatched).collect();
    let Some(first) = unmatched.first() else { return BTreeMap::new() };
    let are_lost = first.backend.role() == Role::Management && unmatched.iter().all(|device| device.uuid.is_none());
    let taken: Vec<usize> = devices.iter().filter_map(|device| device.find_gpu(gpus)).collect();
    let can_be = |gpu: &JoinedGpu| {
        let (facts, is_on_the_chip) = (&gpu.whole.facts, gpu.whole.facts.has(&kernel::PLATFORM_DEVICE));
        let is_same_vendor = catalogue::derive(keys::VENDOR, facts, host) == first.manufacturer;
        // Arm's OpenCL driver reports the GPU's ID as the vendor ID, so an unknown vendor can match too.
        let may_be_same_vendor = is_same_vendor || first.manufacturer == Some(Vendor::Other);
        (is_on_the_chip && may_be_same_vendor) || (are_lost && is_same_vendor)
    };
    let free: Vec<usize> =
        (0..gpus.len()).filter(|position| !taken.contains(position) && can_be(&gpus[*position])).collect();
    if free.len() != unmatched.len() || (free.len() > 1 && !are_lost) {
        return BTreeMap::new();
    }
    unmatched.iter().map(|device| device.id).zip(free).collect()
}

/// Matches each remaining device to a GPU by PCI vendor and device ID, if the device fits only that GPU and no other
/// device fits it. This is used for Vulkan, whose drivers often report no PCI address, and for a GPU that Windows lists
/// without an address.
fn match_by_pci_ids(
    devices: &[ListedDevice],
    gpus: &[JoinedGpu],
    may_lack_address: bool,
    host: &Host,
) -> Vec<(DeviceId, usize)> {
    let ids = |facts: &Facts| {
        (catalogue::derive(keys::VENDOR_ID, facts, host), catalogue::derive(keys::DEVICE_ID, facts, host))
    };
    let can_be = |device: &ListedDevice, gpu: &JoinedGpu| {
        let lacks_address = gpu.address.is_none() && gpu.whole.facts.has(&kernel::WINDOWS_INSTANCE);
        (lacks_address || (may_lack_address && device.address.is_none())) && {
            let ((vendor, chip), (gpu_vendor, gpu_chip)) = (ids(device.facts), ids(&gpu.whole.facts));
            vendor.is_some() && vendor == gpu_vendor && (chip.is_none() || chip == gpu_chip)
        }
    };
    if !may_lack_address && gpus.iter().all(|gpu| gpu.address.is_some()) {
        return Vec::new();
    }
    let taken: Vec<usize> = devices.iter().filter_map(|device| device.find_gpu(gpus)).collect();
    let unmatched: Vec<&ListedDevice> =
        devices.iter().filter(|device| device.manufacturer.is_some() && device.find_gpu(gpus).is_none()).collect();
    let pair = |device: &&ListedDevice| {
        let position =
            only((0..gpus.len()).filter(|position| !taken.contains(position) && can_be(device, &gpus[*position])))?;
        only(unmatched.iter().filter(|other| can_be(other, &gpus[position]))).map(|_| (device.id, position))
    };
    unmatched.iter().filter_map(pair).collect()
}

/// Clears the UUID of each device that has no PCI address and shares its UUID with another device of the same backend.
/// Matching by that UUID could merge two different GPUs into one.
fn forget_ambiguous_uuids(devices: &mut [ListedDevice]) {
    let uuids: Vec<_> = devices.iter().map(|device| device.uuid.clone()).collect();
    for device in devices.iter_mut().filter(|device| device.address.is_none()) {
        if uuids.iter().filter(|&uuid| *uuid == device.uuid).count() > 1 {
            device.uuid = None;
            device.subdevice_by_uuid = None;
        }
    }
}

/// Returns the address with the PCI domain that the kernel reports, if exactly one GPU matches. On Windows, AMD's and
/// Intel's runtimes always report domain 0.
fn with_pci_domain(given: PciAddress, gpus: &[&Facts]) -> PciAddress {
    let addresses = gpus.iter().filter_map(|gpu| PciAddress::parse(gpu.text(kernel::ADDRESS)?));
    only(addresses.filter(|own| PciAddress { domain: 0, ..*own } == given)).unwrap_or(given)
}

/// Returns the iterator's item if there is exactly one.
fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    items.next().is_none().then_some(first)
}

impl<'a> ListedDevice<'a> {
    fn new(backend: Backend, id: DeviceId, facts: &'a Facts, gpus: &[&Facts], host: &Host) -> ListedDevice<'a> {
        let digits =
            |uuid: String| uuid.trim_start_matches("GPU-").trim_start_matches("MIG-").replace('-', "").to_lowercase();
        let uuid = catalogue::derive(keys::UUID, facts, host).map(digits);
        let manufacturer = catalogue::derive(keys::VENDOR, facts, host).filter(|_| backend.role() != Role::Inventory);
        let (spec, vendor) = (manufacturer.and_then(vendor_spec::of), manufacturer.and_then(vendor_spec::subdevices));
        let manufacturer = manufacturer.filter(|_| catalogue::derive(keys::TYPE, facts, host) == Some(DeviceType::Gpu));
        let subdevice_by_uuid = manufacturer.and_then(|_| (vendor?.parse_uuid)(uuid.as_ref()?));
        let address =
            catalogue::derive(keys::PCI_ADDRESS, facts, host).or_else(|| (spec?.infer_address)(facts, gpus, host));
        let address = address.map(|given| if host.is_windows() { with_pci_domain(given, gpus) } else { given });
        ListedDevice { backend, id, facts, address, uuid, subdevice_by_uuid, vendor, manufacturer }
    }

    fn number_by_uuid(&self) -> Option<u32> {
        self.subdevice_by_uuid.as_ref().map(|(number, _)| *number)
    }

    fn gpu_uuid(&self) -> Option<&String> {
        self.subdevice_by_uuid.as_ref().map(|(_, uuid)| uuid).or(self.uuid.as_ref())
    }

    fn gpu_address(&self) -> Option<PciAddress> {
        let address = self.address?;
        Some(self.vendor.map_or(address, |vendor| (vendor.gpu_address)(address)))
    }

    /// If this device is an SR-IOV virtual function, returns the index of its parent in `gpus` and the function's
    /// address.
    fn find_parent_of_function(&self, gpus: &[JoinedGpu]) -> Option<(usize, PciAddress)> {
        let address = self.address.filter(|_| self.backend.role() != Role::Inventory)?;
        let has_it = |gpu: &JoinedGpu| gpu.whole.facts.items(kernel::VIRTUAL_FUNCTIONS).contains(&address);
        Some((gpus.iter().position(has_it)?, address))
    }

    fn find_gpu(&self, gpus: &[JoinedGpu]) -> Option<usize> {
        for address in [self.address, self.gpu_address()].into_iter().flatten() {
            if let Some(position) = gpus.iter().position(|gpu| gpu.address == Some(address)) {
                return Some(position);
            }
        }
        // Match by UUID only if one side has no address. Devices with different addresses are different GPUs.
        let uuid = self.gpu_uuid()?;
        let matches = |gpu: &JoinedGpu| {
            let mut all = gpu.subdevices.values().chain([&gpu.whole]);
            (gpu.address.is_none() || self.address.is_none()) && all.any(|joined| joined.uuid.as_ref() == Some(uuid))
        };
        only((0..gpus.len()).filter(|&position| matches(&gpus[position])))
    }
}

impl JoinedGpu {
    pub fn has_listed_functions(&self) -> bool {
        self.function_numbers.values().any(|number| self.subdevices.contains_key(number))
    }

    fn learn_identity(&mut self, device: &ListedDevice) {
        self.address = self.address.or(device.gpu_address());
        self.whole.uuid = self.whole.uuid.take().or_else(|| device.gpu_uuid().cloned());
    }

    /// Returns the subdevice number of each device that one backend lists on this GPU, or `None` for a device that is
    /// the whole GPU.
    fn subdevice_numbers(&self, devices: &[ListedDevice], machine: &[&Facts], host: &Host) -> Vec<Option<u32>> {
        let (backend, vendor) = (devices[0].backend, devices[0].vendor);
        // If Vulkan lists one GPU several times, the entries come from different drivers and are not subdevices.
        if backend::named(backend.name()).is_some_and(|spec| spec.is_graphics_api()) {
            return vec![None; devices.len()];
        }
        let listing = Listing {
            backend,
            addresses: devices.iter().map(|device| device.address).collect(),
            gpu_address: self.address,
            subdevices: self.subdevices.iter().map(|(&number, joined)| (number, &joined.facts)).collect(),
            machine,
            host,
        };
        let by_vendor = vendor.map(|vendor| vendor.numbers).map_or(vec![None; devices.len()], |of| of(&listing));
        let lists_only_subdevices =
            !self.subdevices.is_empty() && vendor.is_some_and(|vendor| vendor.replace_gpu_in == Some(backend));
        let are_subdevices = devices.len() > 1 || lists_only_subdevices;

        let mut numbers: Vec<Option<u32>> = Vec::new();
        for (device, by_vendor) in devices.iter().zip(by_vendor) {
            let mut number =
                device.number_by_uuid().or_else(|| self.subdevice_with_uuid(device.uuid.as_ref()?)).or(by_vendor);
            // A subdevice that cannot be identified gets an unused number.
            if are_subdevices && (number.is_none() || numbers.contains(&number)) {
                number = (0..).find(|free| !self.subdevices.contains_key(free) && !numbers.contains(&Some(*free)));
            }
            numbers.push(number);
        }
        numbers
    }

    fn function_number(&mut self, address: PciAddress) -> u32 {
        let next = self.subdevices.keys().chain(self.function_numbers.values()).max().map_or(0, |last| last + 1);
        *self.function_numbers.entry(address).or_insert(next)
    }

    /// Returns the number of the subdevice that has this UUID, if neither the GPU nor another subdevice has it too.
    fn subdevice_with_uuid(&self, uuid: &String) -> Option<u32> {
        if self.whole.uuid.as_ref() == Some(uuid) {
            return None;
        }
        only(self.subdevices.iter().filter(|(_, joined)| joined.uuid.as_ref() == Some(uuid))).map(|(&number, _)| number)
    }

    fn attach(&mut self, device: &ListedDevice, number: Option<u32>, adds_keys_only: bool) {
        let target = match number {
            Some(number) if adds_keys_only && !self.subdevices.contains_key(&number) => return,
            Some(number) => self.subdevices.entry(number).or_default(),
            None => &mut self.whole,
        };
        // If two drivers of one backend list the same device, keep the first driver's facts. Both are added to
        // `seen_by`.
        if !target.facts.has_any_from(device.backend) {
            target.facts.extend(device.facts);
        }
        if device.backend.role() != Role::Inventory && !adds_keys_only {
            target.seen_by.push((device.backend, device.id));
        }
        target.uuid = target.uuid.take().or_else(|| device.uuid.clone());
    }
}
