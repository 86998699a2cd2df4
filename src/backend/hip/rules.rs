//! The rules that derive the vendor-independent keys from HIP's keys. Rules that depend on the details of AMD's chips
//! are in `vendor_spec::amd`.

use super::facts::*;
use crate::backend::convert::*;
use crate::model::rule::{Derived, Maybe, OnWindows, Rule, compute, known, restate, unknown};
use crate::model::vendor::AMD;
use crate::model::{DeviceType, Vendor, keys};

/// The first HIP version that reports the free memory correctly. HIP 5.2 reports the total memory as free.
const FIRST_WITH_FREE_MEMORY: i32 = 50_300_000;
const FIRST_WITH_INTEGRATED_FLAG: i32 = 60_200_000;
const COUNTS_OWN_PROCESS_ONLY: &str = "on Windows, HIP counts only its own process's memory";

/// No rule derives `memory.ecc` from `hip.ECCEnabled`, because HIP 5 reports 0 even when ECC is enabled.
pub static RULES: &[&dyn Rule] = &[
    &restate(keys::NAME, NAME, filled),
    &restate(keys::MEMORY_TOTAL, TOTAL_GLOBAL_MEM, positive),
    &compute(keys::MEMORY_FREE, (INDEX, OnWindows), |_| unknown(COUNTS_OWN_PROCESS_ONLY)).overrules(),
    &compute(keys::MEMORY_USED, (INDEX, OnWindows), |_| unknown(COUNTS_OWN_PROCESS_ONLY)).overrules(),
    &compute(keys::MEMORY_CACHE, (INDEX, OnWindows), |_| unknown("on Windows, HIP's value can be wrong")).overrules(),
    &compute(keys::COMPUTE_CLOCK, (CLOCK_RATE, OnWindows), reject_placeholder_clock).overrules(),
    &compute(keys::MEMORY_CLOCK, (MEMORY_CLOCK_RATE, OnWindows), reject_placeholder_clock).overrules(),
    &compute(keys::MEMORY_FREE, INTEGRATED, reject_apu_usage).overrules(),
    &compute(keys::MEMORY_FREE, (MEM_INFO_FREE, RUNTIME_VERSION), free_memory),
    &restate(keys::MEMORY_FREE, MEM_INFO_FREE, same).only_when_equal(),
    &compute(keys::MEMORY_USED, INTEGRATED, reject_apu_usage).overrules(),
    &compute(keys::MEMORY_USED, (MEM_INFO_FREE, RUNTIME_VERSION, MEM_INFO_TOTAL), used_memory),
    &compute(keys::TYPE, INDEX, |_| known(DeviceType::Gpu)),
    &compute(keys::VENDOR, INDEX, |_| known(Vendor::Amd)),
    &compute(keys::VENDOR_ID, INDEX, |_| known(AMD)),
    &restate(keys::UUID, UUID, gpu_uuid),
    &compute(keys::INTEGRATED, (INTEGRATED, Maybe(RUNTIME_VERSION)), integrated),
    &restate(keys::COMPUTE_CLOCK, CLOCK_RATE, thousandth),
    &restate(keys::COMPUTE_SUBGROUP_SIZES, WARP_SIZE, alone),
    &restate(keys::COMPUTE_MAX_GROUP_SIZE, MAX_THREADS_PER_BLOCK, positive),
    &restate(keys::COMPUTE_MAX_GROUP_DIMS, MAX_THREADS_DIM, each),
    &restate(keys::COMPUTE_MAX_GRID_DIMS, MAX_GRID_SIZE, each),
    &restate(keys::FEATURES_FP64, HAS_DOUBLES, truth),
    &restate(keys::MEMORY_LOCAL, SHARED_MEM_PER_BLOCK, positive),
    // On AMD GPUs, a block can use all the shared memory without opting in, so the default limit is also the maximum.
    &compute(keys::MEMORY_LOCAL_MAX, SHARED_MEM_PER_BLOCK, |size| known(positive(size)?)),
    &restate(keys::MEMORY_CACHE, L2_CACHE_SIZE, positive),
    &restate(keys::MEMORY_CLOCK, MEMORY_CLOCK_RATE, thousandth),
    &restate(keys::MEMORY_BUS_WIDTH, MEMORY_BUS_WIDTH, positive),
    &restate(keys::PCI_ADDRESS, BUS_ID, address),
];

fn reject_placeholder_clock((kilohertz, ()): (i32, ())) -> Derived<u64> {
    if kilohertz == 555_000 { unknown("on Windows, HIP reports 555 MHz when it cannot read the clock") } else { None }
}

fn reject_apu_usage(is_integrated: i32) -> Derived<u64> {
    if is_integrated == 1 { unknown("on an APU, HIP does not count the memory that the CPU uses") } else { None }
}

fn free_memory((free, version): (usize, i32)) -> Derived<u64> {
    if version < FIRST_WITH_FREE_MEMORY {
        unknown("this HIP version reports all memory as free")
    } else {
        known(same(free)?)
    }
}

fn used_memory((free, version, total): (usize, i32, usize)) -> Derived<u64> {
    match free_memory((free, version))? {
        Ok(_) => known(same(total.checked_sub(free)?)?),
        reason => Some(reason),
    }
}

fn integrated((flag, version): (i32, Option<i32>)) -> Derived<bool> {
    if flag != 0 || version? >= FIRST_WITH_INTEGRATED_FLAG {
        known(flag != 0)
    } else {
        unknown("HIP before 6.2 never reports a GPU as integrated")
    }
}
