//! The HIP backend, which queries AMD GPUs through the HIP runtime.

mod api;
mod bindings;
mod comgr;
mod compute;
mod device;
mod facts;
mod rules;

use api::Api;
pub(crate) use comgr::missing_compiler;
use device::{Device, version_text};
pub use facts::*;

use super::protocol::{Event, Failure};
use super::reporter::{Reporter, all_except};
use super::spec::{BackendSpec, ProbeMethod, Wait};
use crate::model::{Driver, KeyInfo, Role};
use crate::os::{Installation, LibraryNames};

const LIBRARY: LibraryNames = LibraryNames {
    linux: &["libamdhip64.so.8", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"],
    windows: &["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"],
    installation: Some(Installation {
        variables: &["ROCM_PATH", "HIP_PATH"],
        on_linux: Some("rocm"),
        on_windows: r"AMD\ROCm",
    }),
};

pub(crate) static SPEC: BackendSpec = BackendSpec {
    tables: &[KEYS],
    rules: rules::RULES,
    name: Some(NAME),
    peers: Some(PEERS),
    compute: Some(compute::start),
    // Starting HIP uses some GPU memory, so HIP waits until the kernel backend has read the used memory.
    wait: Some(Wait { until: Role::Inventory, for_keys: &[] }),
    // AMD's Windows driver installs several HIP versions, and the newest may not support an older GPU.
    tries_older_libraries: cfg!(windows),
    ..BackendSpec::new(BACKEND, ProbeMethod::Library(LIBRARY, probe))
};

fn probe(library: libloading::Library, reporter: &Reporter) -> Result<(), Failure> {
    let api = Api::new(library, reporter);
    reporter.wait_for_turn();
    let count = api.device_count();
    let runtime_version = api.runtime_version();
    let version = runtime_version.map(version_text).ok();
    reporter
        .send(&Event::Driver(0, Driver { version, devices: (0..count.unwrap_or(0)).collect(), ..Driver::default() }));
    let count = count?;

    let devices: Vec<Device> = (0..count).map(|index| Device::new(&api, index, count, runtime_version)).collect();
    if reporter.request.active {
        let active: Vec<_> = KEYS.iter().filter(|key| key.is_active()).collect();
        devices.iter().for_each(|device| facts::put(reporter.device(device.index), device, &active));
        return Ok(());
    }
    let identity: &[&KeyInfo] = &[&BUS_ID, &INDEX, &PLATFORM, &VERSION, &RUNTIME_VERSION, &UUID];
    // These keys are read last, because their calls go to the driver and are the most likely to hang. On Windows, the
    // memory query creates queues on the GPU, so the memory keys are read there only with `--active`.
    let last = [MEM_INFO_FREE.info(), MEM_INFO_TOTAL.info(), PEERS.info(), NON_PEERS.info()];
    let last: &[&KeyInfo] = &last.into_iter().filter(|key| !key.is_active()).collect::<Vec<_>>();
    // One call returns all the properties. The texture limits need an extra call, so they are read after the others.
    let (textures, properties): (Vec<_>, Vec<_>) =
        all_except(KEYS, &[identity, last]).into_iter().partition(|key| is_image_limit(key));
    for keys in [identity, &[properties, textures].concat(), last] {
        for device in &devices {
            facts::put(reporter.device(device.index), device, keys);
        }
    }
    Ok(())
}

fn is_image_limit(key: &KeyInfo) -> bool {
    ["maxTexture", "maxSurface"].iter().any(|start| key.field().starts_with(start))
}
