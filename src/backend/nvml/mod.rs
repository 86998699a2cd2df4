//! The NVML backend, which queries NVIDIA GPUs through the NVIDIA Management Library. NVML needs no context, ignores
//! `CUDA_VISIBLE_DEVICES`, and starts ten times faster than CUDA.

mod api;
mod details;
mod device;
mod facts;
mod processes;
mod rules;
mod signals;

use api::Api;
pub use details::*;
use device::Device;
pub use facts::*;
pub use processes::*;
pub use signals::*;

use super::call::Outcome;
use super::owners::Owners;
use super::protocol::{Event, Failure};
use super::reporter::{DeviceSink, Reporter, all_except};
use super::spec::{BackendSpec, ProbeMethod, Wait};
use crate::model::{BackendReport, Driver, KeyInfo, Missing, Role};
use crate::os::{Installation, LibraryNames};

const LIBRARY: LibraryNames = LibraryNames {
    installation: Some(Installation { variables: &[], on_linux: None, on_windows: r"NVIDIA Corporation\NVSMI" }),
    ..LibraryNames::of(&["libnvidia-ml.so.1"], &["nvml.dll"])
};
const NO_PERMISSION: i64 = 4;
const MEMORY: &[&KeyInfo] = &[MEMORY_TOTAL.info(), MEMORY_USED.info(), MEMORY_FREE.info(), MEMORY_RESERVED.info()];

pub(crate) static SPEC: BackendSpec = BackendSpec {
    tables: &[KEYS, SIGNAL_KEYS, PROCESS_KEYS, DETAIL_KEYS],
    rules: rules::RULES,
    name: Some(NAME),
    // Starting CUDA uses some GPU memory, so NVML reads the memory keys again after the CUDA probe has exited.
    wait: Some(Wait { until: Role::Native, for_keys: MEMORY }),
    ..BackendSpec::new(BACKEND, ProbeMethod::Library(LIBRARY, probe))
};

/// Returns whether NVML initialized, but then failed to open one of the GPUs that it counted.
pub(crate) fn failed_to_open_a_gpu(report: &BackendReport) -> bool {
    report.call.as_deref() == Some(api::OPEN_DEVICE)
}

fn probe(library: libloading::Library, reporter: &Reporter) -> Result<(), Failure> {
    let api = Api::new(library, reporter);
    api.init()?;
    let version = api.driver_version();
    let mut driver = Driver { version: version.clone().ok(), ..Driver::default() };
    let identity: &[&KeyInfo] = &[&BUS_ID, &PCI_DEVICE_ID, &INDEX, &DRIVER_VERSION, &UUID, &NAME];
    let first = [identity, MEMORY, &[&MIG_MODE]].concat();
    let (mut gpus, mut slices, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    let mut gpus_with_slice_errors = Vec::new();
    for index in 0..api.device_count()? {
        let outcome = Device::open(&api, index, &version).and_then(|gpu| {
            driver.devices.push(index);
            reporter.send(&Event::Driver(0, driver.clone()));
            facts::put(sink(reporter, &gpu), &gpu, &first);
            let found = put_slices(reporter, &gpu).inspect_err(|_| gpus_with_slice_errors.push(index));
            gpus.push(gpu);
            found.map(|found| slices.extend(found))
        });
        errors.extend(outcome.err());
    }

    // Read only the requested keys from here on. Some of these calls take milliseconds and hold a driver lock, which
    // delays `cuInit` in other processes.
    let arch: &[&KeyInfo] = &[&CUDA_COMPUTE_CAPABILITY];
    let details = reporter.wanted([arch, &all_except(KEYS, &[&first, arch])].concat());
    for gpu in &gpus {
        facts::put(sink(reporter, gpu), gpu, &details);
        signals::put(sink(reporter, gpu), gpu, &reporter.wanted(SIGNAL_KEYS));
        details::put(sink(reporter, gpu), gpu, &reporter.wanted(DETAIL_KEYS));
    }
    put_processes(reporter, &gpus, &slices, &gpus_with_slice_errors);
    if !gpus.is_empty() && reporter.wait_for_turn() {
        for device in gpus.iter_mut().chain(&mut slices) {
            device.clear_cache();
            facts::put(sink(reporter, device), device, MEMORY);
        }
    }
    // Only one error can be returned. "No permission" is normal for a GPU that was not assigned to this container, so
    // prefer any other error, such as "GPU is lost".
    let worst = errors.into_iter().min_by_key(|error| error.code() == Some(NO_PERMISSION));
    worst.map_or(Ok(()), |error| Err(error.into()))
}

/// Reports the processes of each GPU and MIG slice. Only root may list the processes of a whole GPU in MIG mode, so the
/// list for such a GPU is built from the lists of its slices.
fn put_processes(reporter: &Reporter, gpus: &[Device], slices: &[Device], gpus_with_slice_errors: &[u32]) {
    let (wanted, owners) = (reporter.wanted(PROCESS_KEYS), Owners::new(reporter));
    for device in gpus.iter().chain(slices) {
        let own_slices = slices.iter().filter(|slice| slice.index == device.index);
        let is_partitioned = device.subindex.is_none() && device.mig_mode().is_ok_and(|mode| mode == 1);
        if is_partitioned && gpus_with_slice_errors.contains(&device.index) {
            let reason = Missing::other("the GPU's MIG slices cannot be listed");
            wanted.iter().for_each(|key| sink(reporter, device).send(key, Err(reason.clone())));
            continue;
        }
        let devices = if is_partitioned { own_slices.collect() } else { vec![device] };
        processes::put(sink(reporter, device), &ProcessQuery { devices, owners: &owners }, &wanted);
    }
}

/// Reports the identity and memory of each MIG slice of the GPU, and returns the slices.
fn put_slices<'a>(reporter: &Reporter, gpu: &Device<'a>) -> Outcome<Vec<Device<'a>>> {
    let identity: &[&KeyInfo] = &[&INDEX, &SUBINDEX, &UUID, &NAME];
    let keys = [identity, MEMORY, &[&MULTIPROCESSOR_COUNT]].concat();
    let mut slices = Vec::new();
    for number in gpu.slice_indices()? {
        if let Some(slice) = gpu.slice(number)? {
            facts::put(sink(reporter, &slice), &slice, &keys);
            slices.push(slice);
        }
    }
    Ok(slices)
}

fn sink<'a>(reporter: &'a Reporter, device: &Device) -> DeviceSink<'a> {
    let gpu = reporter.device(device.index);
    device.subindex.map_or(gpu, |subindex| gpu.subdevice(subindex))
}
