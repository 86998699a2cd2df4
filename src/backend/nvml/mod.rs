//! NVIDIA's management library. It needs no context, ignores `CUDA_VISIBLE_DEVICES`, and is ten times quicker to start
//! than CUDA.

mod api;
mod device;
mod facts;
mod processes;
mod rules;
mod signals;

use api::Api;
use device::Device;
pub use facts::*;
pub use processes::*;
pub use signals::*;

use super::call::Outcome;
use super::owners::Owners;
use super::protocol::{Event, Failure};
use super::reporter::{DeviceSink, Reporter, all_but};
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
    tables: &[KEYS, SIGNAL_KEYS, PROCESS_KEYS],
    rules: rules::RULES,
    name: Some(NAME),
    // NVML reads the memory again once CUDA has given its share back.
    wait: Some(Wait { until: Role::Native, for_keys: MEMORY }),
    ..BackendSpec::new(BACKEND, ProbeMethod::Library(LIBRARY, probe))
};

/// Whether NVML started, and then could not open one of the cards that it counts.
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
    let (mut cards, mut slices, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    let mut lack_slices = Vec::new();
    for index in 0..api.device_count()? {
        let outcome = Device::card(&api, index, &version).and_then(|card| {
            driver.devices.push(index);
            reporter.send(&Event::Driver(0, driver.clone()));
            facts::put(sink(reporter, &card), &card, &first);
            let found = put_slices(reporter, &card).inspect_err(|_| lack_slices.push(index));
            cards.push(card);
            found.map(|found| slices.extend(found))
        });
        errors.extend(outcome.err());
    }

    // Some of the other calls take milliseconds, and hold a lock that `cuInit` needs.
    let arch: &[&KeyInfo] = &[&CUDA_COMPUTE_CAPABILITY];
    let details = reporter.wanted([arch, &all_but(KEYS, &[&first, arch])].concat());
    for card in &cards {
        facts::put(sink(reporter, card), card, &details);
        signals::put(sink(reporter, card), card, &reporter.wanted(SIGNAL_KEYS));
    }
    put_processes(reporter, &cards, &slices, &lack_slices);
    if !cards.is_empty() && reporter.wait_for_turn() {
        for device in cards.iter_mut().chain(&mut slices) {
            device.forget_answers();
            facts::put(sink(reporter, device), device, MEMORY);
        }
    }
    // A card that a container was not given must not hide one that is lost.
    let worst = errors.into_iter().min_by_key(|error| error.code() == Some(NO_PERMISSION));
    worst.map_or(Ok(()), |error| Err(error.into()))
}

/// Only root may ask a card in MIG mode for the processes of all its slices, so each slice is asked.
fn put_processes(reporter: &Reporter, cards: &[Device], slices: &[Device], lack_slices: &[u32]) {
    let (wanted, owners) = (reporter.wanted(PROCESS_KEYS), Owners::new(reporter));
    for device in cards.iter().chain(slices) {
        let own_slices = slices.iter().filter(|slice| slice.index == device.index);
        let is_cut_up = device.subindex.is_none() && device.mig_mode().is_ok_and(|mode| mode == 1);
        if is_cut_up && lack_slices.contains(&device.index) {
            let reason = Missing::other("its MIG slices cannot be listed");
            wanted.iter().for_each(|key| sink(reporter, device).send(key, Err(reason.clone())));
            continue;
        }
        let devices = if is_cut_up { own_slices.collect() } else { vec![device] };
        processes::put(sink(reporter, device), &Used { devices, owners: &owners }, &wanted);
    }
}

fn put_slices<'a>(reporter: &Reporter, card: &Device<'a>) -> Outcome<Vec<Device<'a>>> {
    let identity: &[&KeyInfo] = &[&INDEX, &SUBINDEX, &UUID, &NAME];
    let keys = [identity, MEMORY, &[&MULTIPROCESSOR_COUNT]].concat();
    let mut slices = Vec::new();
    for number in card.slice_numbers()? {
        if let Some(slice) = card.slice(number)? {
            facts::put(sink(reporter, &slice), &slice, &keys);
            slices.push(slice);
        }
    }
    Ok(slices)
}

fn sink<'a>(reporter: &'a Reporter, device: &Device) -> DeviceSink<'a> {
    let card = reporter.device(device.index);
    device.subindex.map_or(card, |subindex| card.subdevice(subindex))
}
