//! The OpenCL backend, which is used for GPUs that CUDA, HIP and Level Zero do not list. Each installed OpenCL driver
//! is queried in its own process.

mod api;
mod bindings;
mod compute;
mod device;
mod facts;
mod installed;
mod rules;

use api::Api;
use bindings::{CL_PLATFORM_NAME, CL_PLATFORM_VENDOR, CL_PLATFORM_VERSION};
use device::{Device, Platform};
pub use facts::*;
pub(crate) use rules::address_without_domain;

use super::call::text_of_bytes;
use super::protocol::{Event, Failure};
use super::reporter::{Reporter, all_except};
use super::spec::{BackendSpec, Fallback, ProbeMethod};
use crate::model::{Driver, KeyInfo};
use crate::os::LibraryNames;

const LOADER: LibraryNames = LibraryNames::of(&["libOpenCL.so.1"], &["OpenCL.dll"]);

pub(crate) static SPEC: BackendSpec = BackendSpec {
    tables: &[KEYS],
    rules: rules::RULES,
    name: Some(NAME),
    compute: Some(compute::start),
    // PoCL would otherwise create its cache directory in the user's home directory.
    variables: &[("POCL_KERNEL_CACHE", Some("0"))],
    fallback: Some(Fallback {
        installed_drivers: installed::drivers,
        index: INDEX,
        is_cpu: |facts| rules::is_cpu(facts.get(TYPE)),
        remedy: "install the GPU vendor's OpenCL driver, or Mesa's Rusticl",
        is_graphics_api: false,
    }),
    ..BackendSpec::new(BACKEND, ProbeMethod::Library(LOADER, probe))
};

fn probe(library: libloading::Library, reporter: &Reporter) -> Result<(), Failure> {
    let api = Api::new(library, reporter);
    let identity: &[&KeyInfo] = &[&EXTENSIONS, &PCI_BUS_INFO_KHR, &UUID_KHR, &NAME, &TYPE, &VENDOR_ID, &VENDOR];
    let keys = [identity, &all_except(KEYS, &[identity])].concat();
    let (mut next_index, mut outcome) = (0, Ok(()));
    for (position, handle) in (0..).zip(api.platforms()?) {
        let describe = |parameter| api.platform_info(handle, parameter).map(|bytes| text_of_bytes(&bytes));
        let [name, vendor, version] = [CL_PLATFORM_NAME, CL_PLATFORM_VENDOR, CL_PLATFORM_VERSION].map(describe);
        let devices = api.devices(handle).unwrap_or_else(|error| {
            outcome = Err(error.into());
            Vec::new()
        });
        let indices = next_index..next_index + devices.len() as u32;
        next_index = indices.end;
        let driver = Driver {
            name: name.clone().ok(),
            api_version: version.as_ref().ok().and_then(|version| version.split(' ').nth(1)).map(Into::into),
            devices: indices.clone().collect(),
            ..Driver::default()
        };
        reporter.send(&Event::Driver(position, driver));
        let platform = Platform { name, vendor, version };
        for (index, device) in indices.zip(devices) {
            facts::put(reporter.device(index), &Device::new(&api, device, &platform, index), &keys);
        }
    }
    outcome
}
