//! `Driver`, which holds the versions, extensions and devices of one Level Zero driver.

use super::api::{self, Api};
use crate::backend::call::{CallError, Outcome};

pub struct Driver {
    pub index: u32,
    /// The number of drivers that the loader found.
    pub count: u32,
    pub api_version: Outcome<u32>,
    pub raw_version: Outcome<u32>,
    pub version: Outcome<String>,
    /// The index and handle of each of this driver's devices. Devices are numbered across all drivers: if the first
    /// driver has two devices, the second driver's indices start at 2.
    pub devices: Vec<(u32, api::Device)>,
    extensions: Vec<String>,
}

impl Driver {
    pub fn query(api: &Api, handle: api::Driver, index: u32, count: u32, devices: Vec<(u32, api::Device)>) -> Driver {
        let raw_version = api.driver_version(handle);
        let mut driver = Driver {
            index,
            count,
            api_version: api.api_version(handle),
            raw_version,
            version: raw_version.map(|raw| format!("{}.{}.{}", raw >> 24, raw >> 16 & 0xff, raw & 0xffff)),
            extensions: api.extensions(handle).unwrap_or_default(),
            devices,
        };
        if driver.require_extension("ZE_intel_get_driver_version_string").is_ok() {
            driver.version = api.driver_version_string(handle);
        }
        driver
    }

    /// Returns an error unless the driver advertises the extension. Check this before chaining an extension struct,
    /// because an unsupported one can make the whole call fail.
    pub fn require_extension(&self, extension: &'static str) -> Outcome<()> {
        self.extensions.iter().any(|name| name == extension).then_some(()).ok_or(CallError::not_offered(extension))
    }
}

/// Returns the build number of Intel's GPU driver, which is the third part of its version. For example, version
/// 1.3.24595 is build 24595, from release 22.43.24595.
pub fn build_number(version: &str) -> Option<u32> {
    version.split(['.', '+', '-']).nth(2)?.parse().ok()
}

pub fn major_minor(version: u32) -> String {
    format!("{}.{}", version >> 16, version & 0xffff)
}
