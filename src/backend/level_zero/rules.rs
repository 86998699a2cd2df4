//! The rules that derive the vendor-independent keys from Level Zero's keys. Rules that depend on the details of
//! Intel's chips are in `vendor_spec::intel`.

use super::details::*;
use super::identity::*;
use super::memory_rules as memory;
use super::sysman::*;
use crate::backend::convert::*;
use crate::backend::intel_quirks;
use crate::model::rule::{Derived, Maybe, OnWindows, Rule, compute, known, restate, unknown};
use crate::model::{DeviceType, Vendor, keys};

#[rustfmt::skip]
pub static RULES: &[&dyn Rule] = &[
    &restate(keys::NAME, NAME, filled),
    &compute(keys::COMPUTE_UNITS,
        (NUM_EUS_PER_SUBSLICE, Maybe(NUM_TOTAL_EUS), (NUM_SLICES, NUM_SUBSLICES_PER_SLICE), Maybe(TYPE)), xe_cores),
    // On Windows, Sysman's `size` is only the allocatable memory, and `physicalSize` is the GPU's total memory.
    &compute(keys::MEMORY_TOTAL, (SYSMAN_PHYSICAL_SIZE, OnWindows), |(size, ())| known(positive(size)?)).overrules(),
    &compute(keys::MEMORY_TOTAL,
        ((MEMORY_TOTAL_SIZE, Maybe(MEMORY_PHYSICAL_SIZE), Maybe(VENDOR_ID), Maybe(FLAGS)), OnWindows),
        |(sizes, ())| memory::total(sizes)).overrules(),
    &compute(keys::MEMORY_FREE, (SYSMAN_FREE, SYSMAN_SIZE, OnWindows), memory::reject_windows_counter).overrules(),
    &compute(keys::MEMORY_USED, (SYSMAN_FREE, SYSMAN_SIZE, OnWindows), memory::reject_windows_counter).overrules(),
    &compute(keys::MEMORY_TOTAL,
        (MEMORY_TOTAL_SIZE, Maybe(MEMORY_PHYSICAL_SIZE), Maybe(VENDOR_ID), Maybe(FLAGS)), memory::total),
    &compute(keys::MEMORY_TOTAL, SYSMAN_SIZE, |size| known(positive(size)?)),
    &compute(keys::MEMORY_FREE, (SYSMAN_FREE, SYSMAN_SIZE), memory::free),
    &restate(keys::MEMORY_FREE, SYSMAN_FREE, same).only_when_equal(),
    &compute(keys::MEMORY_USED, (SYSMAN_FREE, SYSMAN_SIZE), memory::used),
    &restate(keys::TEMPERATURE, SYSMAN_TEMPERATURE, |celsius| positive((celsius + 0.5) as u32)),
    &restate(keys::ECC_CORRECTED, SYSMAN_CORRECTABLE, same),
    &restate(keys::ECC_UNCORRECTED, SYSMAN_UNCORRECTABLE, same),
    &restate(keys::TYPE, TYPE, |name| Some(if name == "vpu" { DeviceType::Npu } else { DeviceType::named(&name) })),
    &compute(keys::VENDOR, VENDOR_ID, |id| known(Vendor::with_id(id))),
    &restate(keys::VENDOR_ID, VENDOR_ID, positive),
    &restate(keys::DEVICE_ID, DEVICE_ID, positive),
    &restate(keys::UUID, UUID, uuid),
    &restate(keys::SERIAL, SYSMAN_SERIAL_NUMBER, filled),
    &compute(keys::INTEGRATED, FLAGS, |flags| has(&flags, "integrated")),
    &restate(keys::COMPUTE_CLOCK, CORE_CLOCK_RATE, megahertz),
    &restate(keys::COMPUTE_SUBGROUP_SIZES, COMPUTE_SUB_GROUP_SIZES, each_if_any),
    &restate(keys::COMPUTE_MAX_GROUP_SIZE, COMPUTE_MAX_TOTAL_GROUP_SIZE, positive),
    &compute(keys::COMPUTE_MAX_GROUP_DIMS,
        (COMPUTE_MAX_GROUP_SIZE_X, COMPUTE_MAX_GROUP_SIZE_Y, COMPUTE_MAX_GROUP_SIZE_Z), dims),
    &compute(keys::COMPUTE_MAX_GRID_DIMS,
        (COMPUTE_MAX_GROUP_COUNT_X, COMPUTE_MAX_GROUP_COUNT_Y, COMPUTE_MAX_GROUP_COUNT_Z), dims),
    &compute(keys::FEATURES_FP16, MODULE_FLAGS, |flags| has(&flags, "fp16")),
    &compute(keys::FEATURES_FP64, MODULE_FLAGS, |flags| has(&flags, "fp64")),
    &restate(keys::MEMORY_LOCAL, COMPUTE_MAX_SHARED_LOCAL_MEMORY, positive),
    &compute(keys::MEMORY_LOCAL_MAX, COMPUTE_MAX_SHARED_LOCAL_MEMORY, |size| known(positive(size)?)),
    &restate(keys::MEMORY_MAX_ALLOC, MAX_MEM_ALLOC_SIZE, positive),
    &compute(keys::MEMORY_CACHE, (CACHE_CACHE_SIZE, Maybe(DRIVER_VERSION)), memory::cache),
    &restate(keys::MEMORY_CACHE, CACHE_CACHE_SIZE, only_item).only_when_equal(),
    &compute(keys::MEMORY_CLOCK, (MEMORY_MAX_CLOCK_RATE, Maybe(IP_VERSION)), memory::clock),
    &restate(keys::MEMORY_CLOCK, MEMORY_MAX_CLOCK_RATE, only_item).only_when_equal(),
    &compute(keys::MEMORY_BUS_WIDTH, SYSMAN_BUS_WIDTH, memory::bus_width),
    &restate(keys::MEMORY_ECC, SYSMAN_ECC_STATE, memory::ecc_by_state),
    &compute(keys::MEMORY_ECC, FLAGS, memory::ecc_by_flag),
    &restate(keys::PCI_ADDRESS, PCI_ADDRESS, address),
];

/// Returns the number of Xe-cores, computed from the number of execution units (EUs). The slice and subslice counts
/// give only an upper bound, because they include cores that are disabled on a cut-down chip.
fn xe_cores(
    (eus_per_core, total_eus, (slices, cores_per_slice), kind): (u32, Option<u32>, (u32, u32), Option<String>),
) -> Derived<u64> {
    match total_eus {
        _ if kind.as_deref() == Some("vpu") => unknown("an NPU has no Xe-cores"),
        Some(total @ 1..) => intel_quirks::cores(total.into(), eus_per_core.into()),
        Some(0) | None => {
            let max = u64::from(slices) * u64::from(cores_per_slice);
            unknown(format!("at most {max} Xe-cores; the driver has no exact count"))
        }
    }
}

/// Returns the clock rate in MHz. The NPU driver passes on the kernel's value, which is in Hz, so a value that is far
/// too large for MHz is converted.
fn megahertz(rate: u32) -> Option<u64> {
    const MIN_RATE_IN_HZ: u32 = 100_000_000;
    positive(if rate < MIN_RATE_IN_HZ { rate } else { rate / 1_000_000 })
}

/// Returns the three dimensions as a list, or `None` if all are zero, as they are on an NPU.
fn dims((x, y, z): (u32, u32, u32)) -> Derived<Vec<u64>> {
    if (x, y, z) == (0, 0, 0) { None } else { known(vec![x.into(), y.into(), z.into()]) }
}
