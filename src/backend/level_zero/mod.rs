//! Intel's Level Zero: every driver, device and subdevice, numbered as the user's own programs will see them.

mod api;
mod bindings;
mod details;
mod device;
mod driver;
mod identity;
mod memory_rules;
mod rules;
mod sysman;

use api::Api;
pub use details::*;
use device::Device;
pub(crate) use driver::build_number;
use driver::{Driver, major_minor};
pub use identity::*;
pub use sysman::*;

use super::loader;
use super::protocol::{Event, Failure};
use super::reporter::{DeviceSink, Reporter, all_but};
use super::spec::{BackendSpec, ProbeMethod};
use crate::model::{self, KeyInfo};
use crate::os::LibraryNames;

const LOADER: LibraryNames = LibraryNames::of(&["libze_loader.so.1"], &["ze_loader.dll"]);
/// The driver behind the loader, for Intel's GPUs. On Windows it comes with the loader, and only the registry names it.
pub(crate) const GPU_DRIVER: LibraryNames = LibraryNames::of(&["libze_intel_gpu.so.1"], &[]);
const PEER_KEYS: &[&KeyInfo] = &[PEERS.info(), NON_PEERS.info()];
/// These need calls of their own, which wait until every device has been named.
const EXTENSION_KEYS: &[&KeyInfo] = &[IP_VERSION.info(), NUM_TOTAL_EUS.info()];
/// No common key rests on these, so a crash in their call must cost nothing else.
const QUEUE_KEYS: &[&KeyInfo] =
    &[QUEUE_FLAGS.info(), QUEUE_NUM_QUEUES.info(), QUEUE_MAX_MEMORY_FILL_PATTERN_SIZE.info()];

pub(crate) static SPEC: BackendSpec = BackendSpec {
    tables: &[IDENTITY_KEYS, DETAIL_KEYS, SYSMAN_KEYS],
    rules: rules::RULES,
    name: Some(NAME),
    peers: Some(PEERS),
    // The first keeps a cache folder out of the user's home. The second must not be combined with `zesInit`.
    variables: &[("NEO_CACHE_PERSISTENT", Some("0")), ("ZES_ENABLE_SYSMAN", None)],
    ..BackendSpec::new(BACKEND, ProbeMethod::Library(LOADER, probe))
};

fn probe(library: libloading::Library, reporter: &Reporter) -> Result<(), Failure> {
    let api = Api::new(library, reporter);
    // The loader gives one code for no driver and for no device. Whether the driver loads tells them apart.
    let handles = api.drivers().inspect_err(|_| loader::check_dependency(reporter, &GPU_DRIVER))?;
    let (mut drivers, mut outcome) = (Vec::<Driver>::new(), Ok(()));
    for (index, &handle) in (0..).zip(&handles) {
        let devices = api.devices(handle).unwrap_or_else(|error| {
            outcome = Err(error.into());
            Vec::new()
        });
        let first_index = drivers.iter().map(|driver| driver.devices.len() as u32).sum::<u32>();
        drivers.push(Driver::ask(&api, handle, index, handles.len() as u32, (first_index..).zip(devices).collect()));
    }
    if reporter.request.active {
        for driver in &drivers {
            put_peers(&api, driver, reporter);
        }
        return Ok(());
    }

    let devices: Vec<Device> = drivers.iter().flat_map(|driver| put_identities(&api, driver, reporter)).collect();
    if devices.iter().all(Device::is_npu) {
        loader::check_dependency(reporter, &GPU_DRIVER);
    }
    for device in &devices {
        identity::put(sink(reporter, device), device, EXTENSION_KEYS);
        details::put(sink(reporter, device), device, &all_but(DETAIL_KEYS, &[QUEUE_KEYS]));
    }
    let of_sysman = reporter.wanted(SYSMAN_KEYS);
    if !devices.is_empty() && !of_sysman.is_empty() {
        let cards = sysman::cards(&api);
        for device in &devices {
            sysman::put(sink(reporter, device), &Managed::new(device, &cards), &of_sysman);
        }
    }
    for device in &devices {
        details::put(sink(reporter, device), device, QUEUE_KEYS);
    }
    outcome
}

/// Reports the driver and what each of its devices and subdevices is, and returns them all.
fn put_identities<'a>(api: &'a Api, driver: &'a Driver, reporter: &Reporter) -> Vec<Device<'a>> {
    let summary = model::Driver {
        version: driver.version.clone().ok(),
        api_version: driver.api_version.map(major_minor).ok(),
        devices: driver.devices.iter().map(|(index, _)| *index).collect(),
        ..model::Driver::default()
    };
    reporter.send(&Event::Driver(driver.index, summary));
    let address: &[&KeyInfo] = &[&PCI_ADDRESS];
    let keys = [address, &all_but(IDENTITY_KEYS, &[address, EXTENSION_KEYS])].concat();
    let mut devices = Vec::new();
    for &indexed in &driver.devices {
        let card = Device::new(api, driver, indexed);
        identity::put(sink(reporter, &card), &card, &keys);
        let subdevices = card.subdevices().unwrap_or_else(|error| {
            sink(reporter, &card).put(SUBINDEX, Err(error.into()));
            Vec::new()
        });
        for subdevice in &subdevices {
            identity::put(sink(reporter, subdevice), subdevice, &keys);
        }
        devices.push(card);
        devices.extend(subdevices);
    }
    // With one device there is no pair to try, so the answer needs no work on the GPU.
    if driver.devices.len() == 1 {
        put_peers(api, driver, reporter);
    }
    devices
}

fn put_peers(api: &Api, driver: &Driver, reporter: &Reporter) {
    for &indexed in &driver.devices {
        let device = Device::new(api, driver, indexed);
        identity::put(sink(reporter, &device), &device, PEER_KEYS);
    }
}

fn sink<'a>(reporter: &'a Reporter, device: &Device) -> DeviceSink<'a> {
    let card = reporter.device(device.index);
    device.subindex.map_or(card, |subindex| card.subdevice(subindex))
}
