//! The Vulkan backend. Programs such as llama.cpp use Vulkan to run on a GPU that has no compute runtime. All Vulkan
//! drivers are queried in one process, through the Vulkan loader.

mod api;
mod bindings;
mod device;
mod facts;
mod rules;

use api::Api;
use device::Device;
pub use facts::*;

use super::protocol::{Event, Failure};
use super::reporter::{Reporter, all_except};
use super::spec::{BackendSpec, Fallback, ProbeMethod};
use crate::model::{Driver, Facts, KeyInfo};
use crate::os::LibraryNames;

const LOADER: LibraryNames = LibraryNames::of(&["libvulkan.so.1"], &["vulkan-1.dll"]);

pub(crate) static SPEC: BackendSpec = BackendSpec {
    tables: &[KEYS],
    rules: rules::RULES,
    name: Some(DEVICE_NAME),
    // The drivers would otherwise create shader caches in the user's home directory.
    variables: &[("MESA_SHADER_CACHE_DISABLE", Some("true")), ("__GL_SHADER_DISK_CACHE", Some("0"))],
    fallback: Some(Fallback {
        installed_drivers: Vec::new,
        index: INDEX,
        is_cpu: |facts| facts.text(DEVICE_TYPE) == Some("cpu"),
        remedy: "install the Vulkan loader, and a Vulkan driver from the GPU's vendor or from Mesa",
        is_graphics_api: true,
    }),
    ..BackendSpec::new(BACKEND, ProbeMethod::Library(LOADER, probe))
};

fn probe(library: libloading::Library, reporter: &Reporter) -> Result<(), Failure> {
    let api = Api::start(library, reporter)?;
    let identity: &[&KeyInfo] =
        &[&PCI_ADDRESS, &DEVICE_UUID, &INDEX, &DEVICE_NAME, &DEVICE_TYPE, &VENDOR_ID, &DEVICE_ID];
    let (mut devices, mut drivers) = (Vec::new(), Vec::<Driver>::new());
    for (index, handle) in (0..).zip(api.devices()?) {
        let device = Device::new(&api, handle, index)?;
        facts::put(reporter.device(index), &device, identity);
        let driver = device.driver();
        let is_same_driver = |other: &Driver| other.name == driver.name && other.version == driver.version;
        let position = drivers.iter().position(is_same_driver).unwrap_or(drivers.len());
        drivers.extend((position == drivers.len()).then_some(driver));
        drivers[position].devices.push(index);
        reporter.send(&Event::Driver(position as u32, drivers[position].clone()));
        devices.push(device);
    }
    for device in &devices {
        facts::put(reporter.device(device.index), device, &all_except(KEYS, &[identity]));
    }
    Ok(())
}

/// Returns whether the device is a duplicate: a GPU that is listed by Dozen (Mesa's Vulkan driver on top of Direct3D)
/// and also by a native driver.
pub(crate) fn is_duplicate(device: &Facts, all: &[Facts]) -> bool {
    const DOZEN: u32 = 23;
    let is_dozen = |facts: &Facts| facts.get(DRIVER_ID) == Some(DOZEN);
    let ids = |facts: &Facts| (facts.get(VENDOR_ID), facts.get(DEVICE_ID));
    is_dozen(device) && all.iter().any(|other| !is_dozen(other) && ids(other) == ids(device))
}
