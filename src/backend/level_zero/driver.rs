//! What a Level Zero driver says of itself.

use super::api::{self, Api};
use crate::backend::call::{CallError, Outcome};

pub struct Driver {
    pub index: u32,
    /// How many drivers the loader has.
    pub count: u32,
    pub api_version: Outcome<u32>,
    pub raw_version: Outcome<u32>,
    pub version: Outcome<String>,
    /// Each with its index, which is counted across drivers.
    pub devices: Vec<(u32, api::Device)>,
    extensions: Vec<String>,
}

impl Driver {
    pub fn ask(api: &Api, handle: api::Driver, index: u32, count: u32, devices: Vec<(u32, api::Device)>) -> Driver {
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
        if driver.offers("ZE_intel_get_driver_version_string").is_ok() {
            driver.version = api.driver_version_string(handle);
        }
        driver
    }

    /// Chaining an extension that the driver does not know can fail the whole call.
    pub fn offers(&self, extension: &'static str) -> Outcome<()> {
        self.extensions.iter().any(|name| name == extension).then_some(()).ok_or(CallError::not_offered(extension))
    }
}

/// Intel's GPU driver counts its builds in the third number, so 1.3.24595 is release 22.43.24595.
pub fn build_number(version: &str) -> Option<u32> {
    version.split(['.', '+', '-']).nth(2)?.parse().ok()
}

pub fn major_minor(version: u32) -> String {
    format!("{}.{}", version >> 16, version & 0xffff)
}
