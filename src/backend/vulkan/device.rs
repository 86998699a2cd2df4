//! [`Device`], the Vulkan physical device from which the keys in `facts.rs` are read.

use super::api::{Api, ChainedStruct, Handle};
use super::bindings::*;
use crate::backend::call::{CallError, Outcome, text};
use crate::model::vendor::{INTEL, NVIDIA};
use crate::model::{Driver, PciAddress};

/// The names of the `VkPhysicalDeviceType` and `VkComponentTypeKHR` values, indexed by value.
const DEVICE_TYPES: [&str; 5] = ["other", "integrated_gpu", "discrete_gpu", "virtual_gpu", "cpu"];
const COMPONENTS: [&str; 11] = ["f16", "f32", "f64", "s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64"];
const EXTENSION_COMPONENTS: [(u32, &str); 3] =
    [(1_000_141_000, "bf16"), (1_000_491_002, "e4m3"), (1_000_491_003, "e5m2")];

pub struct Device<'a> {
    api: &'a Api<'a>,
    handle: Handle,
    pub index: u32,
    pub properties: VkPhysicalDeviceProperties,
    extensions: Outcome<Vec<String>>,
}

pub fn version_text(packed: u32) -> String {
    format!("{}.{}.{}", packed >> 22 & 0x7f, packed >> 12 & 0x3ff, packed & 0xfff)
}

fn component(kind: VkComponentTypeKHR) -> String {
    let from_extension = EXTENSION_COMPONENTS.iter().find(|(item, _)| *item == kind).map(|(_, name)| name);
    COMPONENTS.get(kind as usize).or(from_extension).map_or_else(|| kind.to_string(), |&name| name.into())
}

impl<'a> Device<'a> {
    pub fn new(api: &'a Api<'a>, handle: Handle, index: u32) -> Outcome<Device<'a>> {
        Ok(Device { api, handle, index, properties: api.properties(handle)?, extensions: api.extensions(handle) })
    }

    fn extensions(&self) -> Outcome<&[String]> {
        self.extensions.as_deref().map_err(|error| *error)
    }

    /// Returns an error if the device does not support the struct `T`. A driver leaves an unsupported struct unchanged,
    /// so its fields would be misread as zeros.
    fn check<T: ChainedStruct>(&self) -> Outcome<()> {
        let (version, extension) = T::SINCE;
        let is_in_core = version.is_some_and(|version| version <= self.properties.apiVersion.min(self.api.version));
        let is_supported = is_in_core || self.extensions()?.iter().any(|name| name == extension);
        if is_supported { Ok(()) } else { Err(CallError::not_offered(extension)) }
    }

    /// Returns the properties struct `T`, as `vkGetPhysicalDeviceProperties2` fills it.
    pub fn query<T: ChainedStruct>(&self) -> Outcome<T> {
        self.check::<T>().and_then(|()| self.api.chained_properties(self.handle))
    }

    /// Returns whether the device has a feature. The result is `false` if the device lacks the feature's extension.
    pub fn has<T: ChainedStruct>(&self, feature: fn(T) -> VkBool32) -> Outcome<bool> {
        self.extensions()?;
        Ok(self.check::<T>().is_ok() && feature(self.api.chained_features(self.handle)?) != 0)
    }

    pub fn features(&self) -> Outcome<VkPhysicalDeviceFeatures> {
        self.api.features(self.handle)
    }

    pub fn driver_properties(&self) -> Outcome<VkPhysicalDeviceDriverProperties> {
        self.query()
    }

    pub fn address(&self) -> Outcome<PciAddress> {
        let info: VkPhysicalDevicePCIBusInfoPropertiesEXT = self.query()?;
        Ok(PciAddress { domain: info.pciDomain, bus: info.pciBus, slot: info.pciDevice, function: info.pciFunction })
    }

    pub fn kind(&self) -> &'static str {
        DEVICE_TYPES.get(self.properties.deviceType as usize).unwrap_or(&DEVICE_TYPES[0])
    }

    /// Formats the driver version, which each vendor packs into 32 bits differently.
    pub fn driver_version(&self) -> String {
        let (packed, id) = (self.properties.driverVersion, self.driver_properties().map(|driver| driver.driverID).ok());
        match (id, self.properties.vendorID) {
            (Some(VK_DRIVER_ID_NVIDIA_PROPRIETARY), _) | (None, NVIDIA) => {
                format!("{}.{}.{}.{}", packed >> 22, packed >> 14 & 0xff, packed >> 6 & 0xff, packed & 0x3f)
            }
            (Some(VK_DRIVER_ID_INTEL_PROPRIETARY_WINDOWS), INTEL) => format!("{}.{}", packed >> 14, packed & 0x3fff),
            _ => version_text(packed),
        }
    }

    pub fn driver(&self) -> Driver {
        Driver {
            name: self.driver_properties().ok().map(|driver| text(&driver.driverName)),
            version: Some(self.driver_version()),
            api_version: Some(version_text(self.properties.apiVersion)),
            ..Driver::default()
        }
    }

    pub fn heaps<T>(&self, field: fn(&VkMemoryHeap) -> T) -> Outcome<Vec<T>> {
        let memory = self.api.memory(self.handle)?;
        Ok(memory.memoryHeaps.iter().take(memory.memoryHeapCount as usize).map(field).collect())
    }

    pub fn budgets(&self) -> Outcome<Vec<u64>> {
        self.check::<VkPhysicalDeviceMemoryBudgetPropertiesEXT>()?;
        Ok(self.api.budget(self.handle)?.heapBudget.into_iter().take(self.heaps(|_| ())?.len()).collect())
    }

    /// Returns the supported cooperative matrix configurations without duplicates, in the form `16x16x16
    /// f16*f16+f32=f32`.
    pub fn matrices(&self) -> Outcome<Vec<String>> {
        self.check::<VkPhysicalDeviceCooperativeMatrixFeaturesKHR>()?;
        let mut kinds = Vec::new();
        for matrix in self.api.matrices(self.handle)? {
            let [a, b, c, result] = [matrix.AType, matrix.BType, matrix.CType, matrix.ResultType].map(component);
            let kind = format!("{}x{}x{} {a}*{b}+{c}={result}", matrix.MSize, matrix.NSize, matrix.KSize);
            kinds.extend((!kinds.contains(&kind)).then_some(kind));
        }
        Ok(kinds)
    }
}
