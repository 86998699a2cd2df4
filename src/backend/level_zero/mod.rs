//! The Level Zero backend, which queries Intel GPUs and NPUs. It reports every driver, device and subdevice, with the
//! same indices that the user's own programs see.

mod api;
mod bindings;
mod compute;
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
use super::reporter::{DeviceSink, Reporter, all_except};
use super::spec::{BackendSpec, ProbeMethod};
use crate::model::{self, KeyInfo};
use crate::os::LibraryNames;

const LOADER: LibraryNames = LibraryNames::of(&["libze_loader.so.1"], &["ze_loader.dll"]);
/// Intel's GPU driver library, which the Level Zero loader loads. No name is listed for Windows, where the driver is
/// installed with the loader and is named only in the registry.
pub(crate) const GPU_DRIVER: LibraryNames = LibraryNames::of(&["libze_intel_gpu.so.1"], &[]);
const PEER_KEYS: &[&KeyInfo] = &[PEERS.info(), NON_PEERS.info()];
/// The keys that each need an extra call. They are read only after every device's identity has been reported, so that a
/// crash in one of these calls does not lose a device.
const EXTENSION_KEYS: &[&KeyInfo] = &[IP_VERSION.info(), NUM_TOTAL_EUS.info()];
/// The command queue keys. No vendor-independent key is derived from them, so they are read last, where a crash loses
/// no other data.
const QUEUE_KEYS: &[&KeyInfo] =
    &[QUEUE_FLAGS.info(), QUEUE_NUM_QUEUES.info(), QUEUE_MAX_MEMORY_FILL_PATTERN_SIZE.info()];

pub(crate) static SPEC: BackendSpec = BackendSpec {
    tables: &[IDENTITY_KEYS, DETAIL_KEYS, SYSMAN_KEYS],
    rules: rules::RULES,
    name: Some(NAME),
    peers: Some(PEERS),
    compute: Some(compute::start),
    // `NEO_CACHE_PERSISTENT=0` stops the driver from creating a cache directory in the user's home directory.
    // `ZES_ENABLE_SYSMAN` is removed, because it must not be combined with `zesInit`.
    variables: &[("NEO_CACHE_PERSISTENT", Some("0")), ("ZES_ENABLE_SYSMAN", None)],
    ..BackendSpec::new(BACKEND, ProbeMethod::Library(LOADER, probe))
};

fn probe(library: libloading::Library, reporter: &Reporter) -> Result<(), Failure> {
    let api = Api::new(library, reporter);
    // The loader returns the same error for a missing driver as for a missing device. To distinguish the two cases,
    // check whether the driver library can be loaded.
    let handles = api.drivers().inspect_err(|_| loader::check_dependency(reporter, &GPU_DRIVER))?;
    let (mut drivers, mut outcome) = (Vec::<Driver>::new(), Ok(()));
    for (index, &handle) in (0..).zip(&handles) {
        let devices = api.devices(handle).unwrap_or_else(|error| {
            outcome = Err(error.into());
            Vec::new()
        });
        let first_index = drivers.iter().map(|driver| driver.devices.len() as u32).sum::<u32>();
        drivers.push(Driver::query(&api, handle, index, handles.len() as u32, (first_index..).zip(devices).collect()));
    }
    if reporter.request.active {
        drivers.iter().for_each(|driver| put_peers(&api, driver, reporter));
        return Ok(());
    }

    let devices: Vec<Device> = drivers.iter().flat_map(|driver| put_identities(&api, driver, reporter)).collect();
    if devices.iter().all(Device::is_npu) {
        loader::check_dependency(reporter, &GPU_DRIVER);
    }
    for device in &devices {
        identity::put(sink(reporter, device), device, EXTENSION_KEYS);
        details::put(sink(reporter, device), device, &all_except(DETAIL_KEYS, &[QUEUE_KEYS]));
    }
    let sysman_keys = reporter.wanted(SYSMAN_KEYS);
    if !devices.is_empty() && !sysman_keys.is_empty() {
        let gpus = sysman::list_gpus(&api);
        for device in &devices {
            sysman::put(sink(reporter, device), &SysmanView::new(device, &gpus), &sysman_keys);
        }
    }
    for device in &devices {
        details::put(sink(reporter, device), device, QUEUE_KEYS);
    }
    outcome
}

/// Reports the driver and the identity of each of its devices and subdevices. Returns those devices and subdevices.
fn put_identities<'a>(api: &'a Api, driver: &'a Driver, reporter: &Reporter) -> Vec<Device<'a>> {
    let summary = model::Driver {
        version: driver.version.clone().ok(),
        api_version: driver.api_version.map(major_minor).ok(),
        devices: driver.devices.iter().map(|(index, _)| *index).collect(),
        ..model::Driver::default()
    };
    reporter.send(&Event::Driver(driver.index, summary));
    let address: &[&KeyInfo] = &[&PCI_ADDRESS];
    let keys = [address, &all_except(IDENTITY_KEYS, &[address, EXTENSION_KEYS])].concat();
    let mut devices = Vec::new();
    for &indexed in &driver.devices {
        let gpu = Device::new(api, driver, indexed);
        identity::put(sink(reporter, &gpu), &gpu, &keys);
        let subdevices = gpu.subdevices().unwrap_or_else(|error| {
            sink(reporter, &gpu).put(SUBINDEX, Err(error.into()));
            Vec::new()
        });
        for subdevice in &subdevices {
            identity::put(sink(reporter, subdevice), subdevice, &keys);
        }
        devices.push(gpu);
        devices.extend(subdevices);
    }
    // Peer queries can run work on the GPU, so they normally need `--active`. A single device has no peers to query, so
    // its empty peer lists can be reported now.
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
    let gpu = reporter.device(device.index);
    device.subindex.map_or(gpu, |subindex| gpu.subdevice(subindex))
}
