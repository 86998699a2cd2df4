//! Derives the `sycl.` keys from Level Zero or OpenCL values, in the same way as Intel's SYCL runtime does.

use super::sycl_keys::*;
use crate::backend::intel_quirks::dotted;
use crate::backend::{level_zero as ze, opencl as cl, positive, same};
use crate::model::rule::{Derived, Maybe, Rule, compute, known, restate, unknown};
use crate::model::{DeviceReport, Missing, Snapshot};

#[rustfmt::skip]
pub static RULES: &[&dyn Rule] = &[
    &restate(NAME, ze::NAME, same),
    &compute(VENDOR, ze::VENDOR_ID, |_| known("Intel(R) Corporation".into())),
    &restate(VENDOR_ID, ze::VENDOR_ID, same),
    // If the driver reports no IP version, SYCL reports version 0.0.0.
    &compute(VERSION, (ze::VENDOR_ID, Maybe(ze::IP_VERSION)), |(_, version)| known(dotted(version.unwrap_or(0).into()))),
    &restate(DRIVER_VERSION, ze::DRIVER_VERSION, same),
    &compute(MAX_COMPUTE_UNITS, (ze::NUM_SLICES, ze::NUM_SUBSLICES_PER_SLICE, ze::NUM_EUS_PER_SUBSLICE), max_eus),
    &restate(MAX_CLOCK_FREQUENCY, ze::CORE_CLOCK_RATE, same),
    &compute(MAX_WORK_ITEM_DIMENSIONS, ze::VENDOR_ID, |_| known(3)),
    &restate(MAX_WORK_GROUP_SIZE, ze::COMPUTE_MAX_TOTAL_GROUP_SIZE, same),
    &compute(MAX_NUM_SUB_GROUPS, (ze::COMPUTE_MAX_TOTAL_GROUP_SIZE, ze::COMPUTE_SUB_GROUP_SIZES), max_sub_groups),
    &restate(MAX_SAMPLERS, ze::IMAGE_MAX_SAMPLERS, same),
    &restate(MAX_PARAMETER_SIZE, ze::MODULE_MAX_ARGUMENTS_SIZE, same),
    &restate(MAX_MEM_ALLOC_SIZE, ze::MAX_MEM_ALLOC_SIZE, same),
    &compute(GLOBAL_MEM_SIZE, (Maybe(ze::MEMORY_PHYSICAL_SIZE), ze::MEMORY_TOTAL_SIZE), memory_size),
    &compute(GLOBAL_MEM_CACHE_SIZE, ze::CACHE_CACHE_SIZE, |sizes| known(same(*sizes.first()?)?)),
    &compute(GLOBAL_MEM_CACHE_LINE_SIZE, (ze::VENDOR_ID, Maybe(ze::CACHE_CACHE_LINE_SIZE)), cache_line_size),
    &restate(LOCAL_MEM_SIZE, ze::COMPUTE_MAX_SHARED_LOCAL_MEMORY, same),

    &restate(NAME, cl::NAME, same),
    &restate(VENDOR, cl::VENDOR, same),
    &restate(VENDOR_ID, cl::VENDOR_ID, same),
    &restate(VERSION, cl::VERSION, same),
    &restate(DRIVER_VERSION, cl::DRIVER_VERSION, same),
    &restate(MAX_COMPUTE_UNITS, cl::MAX_COMPUTE_UNITS, same),
    &restate(MAX_CLOCK_FREQUENCY, cl::MAX_CLOCK_FREQUENCY, same),
    &restate(MAX_WORK_ITEM_DIMENSIONS, cl::MAX_WORK_ITEM_DIMENSIONS, same),
    &restate(MAX_WORK_GROUP_SIZE, cl::MAX_WORK_GROUP_SIZE, same),
    &restate(MAX_NUM_SUB_GROUPS, cl::MAX_NUM_SUB_GROUPS, same),
    &restate(MAX_SAMPLERS, cl::MAX_SAMPLERS, same),
    &restate(MAX_PARAMETER_SIZE, cl::MAX_PARAMETER_SIZE, same),
    &restate(MAX_MEM_ALLOC_SIZE, cl::MAX_MEM_ALLOC_SIZE, same),
    &restate(GLOBAL_MEM_SIZE, cl::GLOBAL_MEM_SIZE, same),
    &restate(GLOBAL_MEM_CACHE_SIZE, cl::GLOBAL_MEM_CACHE_SIZE, same),
    &restate(GLOBAL_MEM_CACHE_LINE_SIZE, cl::GLOBAL_MEM_CACHELINE_SIZE, same),
    &restate(LOCAL_MEM_SIZE, cl::LOCAL_MEM_SIZE, same),
];

fn max_eus((slices, subslices, eus): (u32, u32, u32)) -> Derived<u64> {
    known((u64::from(slices) * u64::from(subslices)).checked_mul(eus.into())?)
}

/// Returns the total physical memory size if the driver reports it, and otherwise the total usable size.
fn memory_size((physical, usable): (Option<Vec<u64>>, Vec<u64>)) -> Derived<u64> {
    let sum = |sizes: Vec<u64>| positive(sizes.into_iter().try_fold(0, u64::checked_add)?);
    known(physical.and_then(sum).or_else(|| sum(usable))?)
}

fn max_sub_groups((group_size, sub_group_sizes): (u32, Vec<u32>)) -> Derived<u64> {
    known(group_size.checked_div(sub_group_sizes.into_iter().min()?)?.into())
}

/// Returns the line size of the first cache. Like SYCL, returns 1 if the driver does not report a line size.
fn cache_line_size((_, sizes): (u32, Option<Vec<usize>>)) -> Derived<u64> {
    known(same(sizes.unwrap_or_default().first().copied().unwrap_or(1))?)
}

/// Marks the `sycl.` keys of each NPU as missing. The rules add them to every Level Zero device, but SYCL does not list
/// NPUs.
pub fn remove_from_npus(snapshot: &mut Snapshot) {
    for npu in snapshot.gpus.iter_mut().filter(|device| !device.is_gpu() && device.is_seen_by(ze::BACKEND)) {
        for key in KEYS {
            npu.facts.insert(key, Err(Missing::other("SYCL lists only Level Zero's GPUs")));
        }
    }
}

/// Adds the key `sycl.selector` to each device. SYCL numbers the GPUs of each backend in one sequence across all of
/// that backend's drivers.
pub fn add_selectors(snapshot: &mut Snapshot) {
    let devices = snapshot.gpus.iter().flat_map(DeviceReport::with_subdevices);
    let not_gpus: Vec<u32> =
        devices.filter(|device| !device.is_gpu()).filter_map(|device| device.facts.get(ze::INDEX)).collect();
    let platforms = snapshot.reports(cl::BACKEND).flat_map(|report| &report.drivers);
    let has_one_platform = platforms.filter(|platform| !platform.devices.is_empty()).count() == 1;
    for gpu in &mut snapshot.gpus {
        gpu.update_all(|device| {
            if let Some(selector) = selector(device, &not_gpus, has_one_platform) {
                device.facts.put(SELECTOR, selector);
            }
        });
    }
}

fn selector(device: &DeviceReport, not_gpus: &[u32], has_one_platform: bool) -> Derived<String> {
    match (device.facts.get(ze::INDEX), device.facts.get(cl::INDEX)) {
        (Some(index), _) => {
            let gpus_before = index.saturating_sub(not_gpus.iter().filter(|&&other| other < index).count() as u32);
            let subindex = device.facts.get(ze::SUBINDEX).map_or(String::new(), |subindex| format!(".{subindex}"));
            known(format!("level_zero:{gpus_before}{subindex}"))
        }
        (None, Some(index)) if device.is_seen_by(cl::BACKEND) => match has_one_platform {
            true => known(format!("opencl:{index}")),
            false => unknown("it depends on how SYCL's loader orders the OpenCL platforms"),
        },
        (None, _) => None,
    }
}
