//! The rules that derive the vendor-independent keys from Vulkan's keys.

use super::facts::*;
use crate::backend::convert::*;
use crate::model::rule::{Derived, Maybe, Rule, compute, known, restate, unknown};
use crate::model::{DeviceType, Vendor, keys};

const DEVICE_LOCAL: u32 = 1;

#[rustfmt::skip]
pub static RULES: &[&dyn Rule] = &[
    &restate(keys::NAME, DEVICE_NAME, filled),
    &compute(keys::TYPE, DEVICE_TYPE, |kind| known(if kind == "cpu" { DeviceType::Cpu } else { DeviceType::Gpu })),
    &compute(keys::INTEGRATED, DEVICE_TYPE, integrated),
    &compute(keys::VENDOR, (VENDOR_ID, Maybe(DEVICE_TYPE), Maybe(DEVICE_NAME)), vendor),
    &restate(keys::VENDOR_ID, VENDOR_ID, positive),
    &restate(keys::DEVICE_ID, DEVICE_ID, positive),
    &restate(keys::UUID, DEVICE_UUID, uuid),
    &restate(keys::PCI_ADDRESS, PCI_ADDRESS, address),
    &compute(keys::MEMORY_TOTAL, (HEAP_SIZES, HEAP_FLAGS, DEVICE_TYPE), memory_total),
    &compute(keys::COMPUTE_SUBGROUP_SIZES, (MIN_SUBGROUP_SIZE, MAX_SUBGROUP_SIZE), subgroup_sizes),
    &restate(keys::COMPUTE_SUBGROUP_SIZES, SUBGROUP_SIZE, alone),
    &restate(keys::COMPUTE_MAX_GROUP_SIZE, MAX_COMPUTE_WORK_GROUP_INVOCATIONS, positive),
    &restate(keys::COMPUTE_MAX_GROUP_DIMS, MAX_COMPUTE_WORK_GROUP_SIZE, each),
    &restate(keys::MEMORY_LOCAL, MAX_COMPUTE_SHARED_MEMORY_SIZE, positive),
    &restate(keys::FEATURES_FP16, SHADER_FLOAT16, same),
    &restate(keys::FEATURES_FP64, SHADER_FLOAT64, same),
];

fn integrated(kind: String) -> Derived<bool> {
    ["integrated_gpu", "discrete_gpu"].contains(&kind.as_str()).then(|| Ok(kind == "integrated_gpu"))
}

/// Returns the device's vendor. Apple GPUs are recognized by name, because Mesa's Apple driver reports Mesa's vendor ID
/// instead of Apple's. Mesa's CPU driver reports that ID too, so the ID alone does not identify an Apple GPU.
fn vendor((id, kind, name): (u32, Option<String>, Option<String>)) -> Derived<Vendor> {
    let is_apple = kind.as_deref() != Some("cpu") && name.is_some_and(|name| name.starts_with("Apple"));
    known(if is_apple { Vendor::Apple } else { Vendor::with_id(id) })
}

/// Returns the memory size of a discrete GPU that has exactly one device-local heap. A second device-local heap is
/// ambiguous: it overlaps the first with NVIDIA's driver, but is additional memory with AMD's.
fn memory_total((sizes, flags, kind): (Vec<u64>, Vec<u32>, String)) -> Derived<u64> {
    let local: Vec<u64> =
        sizes.into_iter().zip(flags).filter(|(_, flags)| flags & DEVICE_LOCAL != 0).map(|(size, _)| size).collect();
    match only_item(local) {
        Some(size) if kind == "discrete_gpu" => known(size),
        _ => unknown("Vulkan's heaps do not show the total; see vulkan.memoryHeaps.size"),
    }
}

fn subgroup_sizes((min, max): (u32, u32)) -> Derived<Vec<u64>> {
    let sizes: Vec<u32> = (0..8).map(|power| 1 << power).filter(|size| (min..=max).contains(size)).collect();
    known(each_if_any(sizes)?)
}
