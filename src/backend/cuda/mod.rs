//! The CUDA backend, which queries NVIDIA GPUs through the CUDA driver API. HIP also uses this API on NVIDIA GPUs.

mod api;
mod bindings;
mod compute;
mod context;
mod device;
mod facts;
mod rules;

use std::cell::OnceCell;

use api::Api;
pub(crate) use api::OPEN_CONTEXT;
use bindings::{CUDA_ERROR_STUB_LIBRARY, CUdevice};
pub use context::*;
use device::{Device, version_text};
pub use facts::*;

use super::call::Outcome;
use super::protocol::{Event, Failure, FailureKind};
use super::reporter::{Reporter, all_except};
use super::spec::{BackendSpec, ProbeMethod};
use crate::model::{Driver, KeyInfo};
use crate::os::LibraryNames;

const LIBRARY: LibraryNames = LibraryNames::of(&["libcuda.so.1"], &["nvcuda.dll"]);

pub(crate) static SPEC: BackendSpec = BackendSpec {
    tables: &[KEYS, CONTEXT_KEYS],
    rules: rules::RULES,
    name: Some(NAME),
    peers: Some(PEERS),
    compute: Some(compute::start),
    // Without this variable, the driver creates its cache directory in the user's home directory.
    variables: &[("CUDA_CACHE_DISABLE", Some("1"))],
    ..BackendSpec::new(BACKEND, ProbeMethod::Library(LIBRARY, probe))
};

fn probe(library: libloading::Library, reporter: &Reporter) -> Result<(), Failure> {
    let api = Api::new(library, reporter);
    api.init().map_err(|error| match error.code() == Some(CUDA_ERROR_STUB_LIBRARY.into()) {
        true => Failure { kind: FailureKind::Stub, ..error.into() },
        false => error.into(),
    })?;
    let handles: Vec<Outcome<CUdevice>> = (0..api.device_count()?).map(|index| api.device(index)).collect();
    let all: Vec<(u32, CUdevice)> =
        (0..).zip(&handles).filter_map(|(index, handle)| Some((index, handle.ok()?))).collect();
    if reporter.request.active {
        for &(index, handle) in &all {
            context::put(reporter.device(index), &DeviceContext::new(&api, handle), &Vec::from_iter(CONTEXT_KEYS));
        }
        return Ok(());
    }

    let driver_version = api.driver_version();
    let api_version = driver_version.map(version_text).ok();
    let indices = all.iter().map(|(index, _)| *index).collect();
    reporter.send(&Event::Driver(0, Driver { api_version, devices: indices, ..Driver::default() }));

    let device =
        |&(index, handle)| Device { api: &api, index, handle, driver_version, all: &all, peers: OnceCell::new() };
    let devices: Vec<Device> = all.iter().map(device).collect();
    let identity: &[&KeyInfo] = &[&BUS_ID, &INDEX, &VERSION, &DRIVER_VERSION, &UUID, &NAME];
    let memory: &[&KeyInfo] = &[&TOTAL_GLOBAL_MEM];
    let peers: &[&KeyInfo] = &[&PEERS, &NON_PEERS];
    let attributes = reporter.wanted(all_except(KEYS, &[identity, memory, peers]));
    for keys in [identity, &[memory, &attributes, peers].concat()] {
        for device in &devices {
            facts::put(reporter.device(device.index), device, keys);
        }
    }
    handles.into_iter().find_map(Result::err).map_or(Ok(()), |error| Err(error.into()))
}
