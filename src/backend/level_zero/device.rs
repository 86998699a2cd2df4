//! `Device`, the device or subdevice from which the Level Zero keys are read.

use std::cell::OnceCell;

use super::api::{self, Api};
use super::bindings::*;
use super::driver::Driver;
use crate::backend::call::{Outcome, Peers, once};
use crate::model::PciAddress;

const API_1_2: u32 = 0x1_0002;

pub struct Device<'a> {
    pub api: &'a Api<'a>,
    pub driver: &'a Driver,
    pub handle: api::Device,
    pub index: u32,
    /// The index of this subdevice within its parent device. `None` for a root device.
    pub subindex: Option<u32>,
    cache: Box<Cache>,
}

/// The results of the calls that several keys share, so that each call is made only once.
#[derive(Default)]
struct Cache {
    pci: OnceCell<Outcome<ze_pci_ext_properties_t>>,
    properties: OnceCell<Outcome<ze_device_properties_t>>,
    compute: OnceCell<Outcome<ze_device_compute_properties_t>>,
    module: OnceCell<Outcome<ze_device_module_properties_t>>,
    access: OnceCell<Outcome<ze_device_memory_access_properties_t>>,
    image: OnceCell<Outcome<ze_device_image_properties_t>>,
    memories: OnceCell<Outcome<Vec<ze_device_memory_properties_t>>>,
    queue_groups: OnceCell<Outcome<Vec<ze_command_queue_group_properties_t>>>,
    peers: OnceCell<Outcome<Peers>>,
}

impl<'a> Device<'a> {
    pub fn new(api: &'a Api<'a>, driver: &'a Driver, (index, handle): (u32, api::Device)) -> Device<'a> {
        Device { api, driver, handle, index, subindex: None, cache: Box::default() }
    }

    pub fn subdevices(&self) -> Outcome<Vec<Device<'a>>> {
        let subdevice = |(number, handle)| Device { handle, subindex: Some(number), cache: Box::default(), ..*self };
        Ok((0..).zip(self.api.subdevices(self.handle)?).map(subdevice).collect())
    }

    pub fn pci(&self) -> Outcome<&ze_pci_ext_properties_t> {
        // The NPU driver supports this call without advertising the extension, so the call is always tried. If the call
        // fails and the extension is not advertised, the missing extension is reported as the reason.
        let with_cause = |error| self.driver.require_extension("ZE_extension_pci_properties").err().unwrap_or(error);
        once(&self.cache.pci, || self.api.pci(self.handle).map_err(with_cause))
    }

    pub fn address(&self) -> Outcome<PciAddress> {
        let at = self.pci()?.address;
        Ok(PciAddress { domain: at.domain, bus: at.bus, slot: at.device, function: at.function })
    }

    /// Returns whether `timerResolution` is in cycles per second instead of nanoseconds. With API 1.2 or later, gpuq
    /// passes the 1.2 `stype` tag in the properties struct, which makes the driver report cycles per second.
    fn counts_cycles(&self) -> bool {
        matches!(self.driver.api_version, Ok(API_1_2..))
    }

    pub fn properties(&self) -> Outcome<&ze_device_properties_t> {
        once(&self.cache.properties, || match self.counts_cycles() {
            true => self.api.properties_1_2(self.handle),
            false => self.api.properties(self.handle),
        })
    }

    pub fn timer_unit(&self) -> Outcome<&'static str> {
        self.properties().map(|_| if self.counts_cycles() { "cycles/s" } else { "ns" })
    }

    pub fn is_npu(&self) -> bool {
        self.properties().is_ok_and(|properties| properties.type_ == ZE_DEVICE_TYPE_VPU)
    }

    pub fn ip_version(&self) -> Outcome<u32> {
        self.driver.require_extension("ZE_extension_device_ip_version")?;
        self.api.ip_version(self.handle)
    }

    pub fn eu_count(&self) -> Outcome<u32> {
        self.driver.require_extension("ZE_extension_eu_count")?;
        self.api.eu_count(self.handle)
    }

    pub fn compute(&self) -> Outcome<&ze_device_compute_properties_t> {
        once(&self.cache.compute, || self.api.compute(self.handle))
    }

    pub fn module(&self) -> Outcome<&ze_device_module_properties_t> {
        once(&self.cache.module, || self.api.module(self.handle))
    }

    pub fn access(&self) -> Outcome<&ze_device_memory_access_properties_t> {
        once(&self.cache.access, || self.api.access(self.handle))
    }

    pub fn image(&self) -> Outcome<&ze_device_image_properties_t> {
        once(&self.cache.image, || self.api.image(self.handle))
    }

    pub fn memories(&self) -> Outcome<&Vec<ze_device_memory_properties_t>> {
        once(&self.cache.memories, || self.api.memories(self.handle))
    }

    pub fn physical_memory_sizes(&self) -> Outcome<Vec<u64>> {
        self.driver.require_extension("ZE_extension_device_memory_properties")?;
        self.api.physical_memory_sizes(self.handle)
    }

    pub fn cache_line_sizes(&self) -> Outcome<Vec<usize>> {
        self.driver.require_extension("ZE_extension_device_cache_line_size")?;
        self.api.cache_line_sizes(self.handle)
    }

    pub fn queue_groups(&self) -> Outcome<&Vec<ze_command_queue_group_properties_t>> {
        once(&self.cache.queue_groups, || self.api.queue_groups(self.handle))
    }

    pub fn peers(&self) -> Outcome<Peers> {
        let can_access = |peer| self.api.can_access_peer(self.handle, peer);
        once(&self.cache.peers, || Peers::ask(self.index, self.driver.devices.iter().copied(), can_access)).cloned()
    }
}
