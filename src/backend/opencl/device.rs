//! [`Device`], the OpenCL device from which the keys in `facts.rs` are read with `clGetDeviceInfo`.

use super::api::{self, Api};
use super::bindings::{CL_DEVICE_EXTENSIONS, CL_DEVICE_PCI_BUS_INFO_KHR, CL_DEVICE_TOPOLOGY_AMD};
use crate::backend::call::{Outcome, text_of_bytes, uuid_text};
use crate::model::{Missing, PciAddress, Reading};

pub const PCI_QUERY: &str = "cl_khr_pci_bus_info";
pub const INTEL_QUERY: &str = "cl_intel_device_attribute_query";
pub const AMD_QUERY: &str = "cl_amd_device_attribute_query";
pub const NVIDIA_QUERY: &str = "cl_nv_device_attribute_query";

// NVIDIA's driver has long supported these parameters, but Khronos's headers do not define them.
const CL_DEVICE_PCI_BUS_ID_NV: u32 = 0x4008;
const CL_DEVICE_PCI_SLOT_ID_NV: u32 = 0x4009;
const CL_DEVICE_PCI_DOMAIN_ID_NV: u32 = 0x400A;

pub struct Platform {
    pub name: Outcome<String>,
    pub vendor: Outcome<String>,
    pub version: Outcome<String>,
}

pub struct Device<'a> {
    api: &'a Api<'a>,
    handle: api::Device,
    pub platform: &'a Platform,
    pub index: u32,
    pub extensions: Outcome<Vec<String>>,
}

impl<'a> Device<'a> {
    pub fn new(api: &'a Api<'a>, handle: api::Device, platform: &'a Platform, index: u32) -> Device<'a> {
        let listed = api.device_info(handle, CL_DEVICE_EXTENSIONS);
        let extensions = listed.map(|bytes| text_of_bytes(&bytes).split_whitespace().map(Into::into).collect());
        Device { api, handle, platform, index, extensions }
    }

    fn has(&self, extension: &str) -> bool {
        self.extensions.iter().flatten().any(|listed| listed == extension)
    }

    /// Returns the device if it supports the extension, and "not applicable" otherwise.
    pub fn with(&self, extension: &str) -> Reading<&Device<'a>> {
        if self.has(extension) { Ok(self) } else { Err(Missing::not_applicable()) }
    }

    fn bytes(&self, parameter: u32) -> Outcome<Vec<u8>> {
        self.api.device_info(self.handle, parameter)
    }

    pub fn text(&self, parameter: u32) -> Outcome<String> {
        Ok(text_of_bytes(&self.bytes(parameter)?))
    }

    pub fn number(&self, parameter: u32) -> Reading<u64> {
        unsigned(&self.bytes(parameter)?)
    }

    pub fn sizes(&self, parameter: u32) -> Reading<Vec<u64>> {
        self.bytes(parameter)?.chunks(size_of::<usize>()).map(unsigned).collect()
    }

    pub fn uuid(&self, parameter: u32) -> Reading<String> {
        let bytes = self.bytes(parameter)?;
        if bytes.len() == 16 { Ok(uuid_text(&bytes)) } else { Err(wrong_size()) }
    }

    pub fn pci_address(&self) -> Reading<PciAddress> {
        // Pad a short result with zeros, so that indexing cannot fail. An all-zero address is rejected later.
        let padded = |parameter| self.bytes(parameter).map(|bytes| [bytes, vec![0; 24]].concat());
        let word = |bytes: &[u8], at: usize| u32::from_ne_bytes([0, 1, 2, 3].map(|byte| bytes[4 * at + byte]));
        if self.has(PCI_QUERY) {
            let info = padded(CL_DEVICE_PCI_BUS_INFO_KHR)?;
            let [domain, bus, slot, function] = [0, 1, 2, 3].map(|at| word(&info, at));
            Ok(PciAddress { domain, bus, slot, function })
        } else if self.has(AMD_QUERY) {
            // AMD's query does not report the PCI domain, so the rules do not use this result as `pci.address`.
            let info = padded(CL_DEVICE_TOPOLOGY_AMD)?;
            Ok(PciAddress { domain: 0, bus: info[21].into(), slot: info[22].into(), function: info[23].into() })
        } else if self.has(NVIDIA_QUERY) {
            let read = |parameter| padded(parameter).map(|bytes| word(&bytes, 0));
            let (bus, slot) = (read(CL_DEVICE_PCI_BUS_ID_NV)?, read(CL_DEVICE_PCI_SLOT_ID_NV)?);
            Ok(PciAddress { domain: read(CL_DEVICE_PCI_DOMAIN_ID_NV)?, bus, slot: slot >> 3, function: slot & 7 })
        } else {
            Err(Missing::not_applicable())
        }
    }
}

fn unsigned(bytes: &[u8]) -> Reading<u64> {
    if let Ok(four) = bytes.try_into() {
        return Ok(u32::from_ne_bytes(four).into());
    }
    bytes.try_into().map(u64::from_ne_bytes).map_err(|_| wrong_size())
}

fn wrong_size() -> Missing {
    Missing::other("the driver returned a value of the wrong size")
}
