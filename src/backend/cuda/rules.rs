//! The rules that derive the vendor-independent keys from CUDA's keys.
//!
//! No rule uses `cuda.memInfo`. Reading it needs a context, whose own GPU memory would make the free memory too low.

use super::facts::*;
use crate::backend::convert::*;
use crate::model::rule::{Derived, Rule, compute, known, restate, unknown};
use crate::model::vendor::NVIDIA;
use crate::model::{Arch, DeviceType, Vendor, keys};

pub static RULES: &[&dyn Rule] = &[
    &restate(keys::NAME, NAME, filled),
    &compute(keys::ARCH, (MAJOR, MINOR), |(major, minor)| known(Arch::new(&format!("sm_{major}{minor}"))?)),
    &restate(keys::COMPUTE_UNITS, MULTI_PROCESSOR_COUNT, positive),
    &restate(keys::MEMORY_TOTAL, TOTAL_GLOBAL_MEM, positive),
    &compute(keys::TYPE, INDEX, |_| known(DeviceType::Gpu)),
    &compute(keys::VENDOR, INDEX, |_| known(Vendor::Nvidia)),
    &compute(keys::VENDOR_ID, INDEX, |_| known(NVIDIA)),
    &restate(keys::UUID, UUID, gpu_uuid),
    &restate(keys::INTEGRATED, INTEGRATED, truth),
    &restate(keys::COMPUTE_CLOCK, CLOCK_RATE, thousandth),
    &restate(keys::COMPUTE_SUBGROUP_SIZES, WARP_SIZE, alone),
    &restate(keys::COMPUTE_MAX_GROUP_SIZE, MAX_THREADS_PER_BLOCK, positive),
    &restate(keys::COMPUTE_MAX_GROUP_DIMS, MAX_THREADS_DIM, each),
    &restate(keys::COMPUTE_MAX_GRID_DIMS, MAX_GRID_SIZE, each),
    &compute(keys::FEATURES_FP16, (MAJOR, MINOR), |capability| known(capability >= (5, 3))),
    &compute(keys::FEATURES_FP64, MAJOR, |major| known(major >= 2)),
    &restate(keys::COMPUTE_REGISTERS, REGS_PER_BLOCK, positive),
    &restate(keys::MEMORY_LOCAL, SHARED_MEM_PER_BLOCK, positive),
    &compute(keys::MEMORY_LOCAL_MAX, (SHARED_MEM_PER_BLOCK_OPTIN, SHARED_MEM_PER_BLOCK), |(opt_in, default)| {
        known(positive(opt_in.max(default))?)
    }),
    &restate(keys::MEMORY_LOCAL_MAX, SHARED_MEM_PER_BLOCK_OPTIN, positive).only_when_equal(),
    &restate(keys::MEMORY_CACHE, L2_CACHE_SIZE, positive),
    &compute(keys::MEMORY_CLOCK, (MEMORY_CLOCK_RATE, CLOCK_RATE, INTEGRATED), reject_core_clock).overrules(),
    &restate(keys::MEMORY_CLOCK, MEMORY_CLOCK_RATE, thousandth),
    &restate(keys::MEMORY_BUS_WIDTH, MEMORY_BUS_WIDTH, positive),
    &restate(keys::MEMORY_ECC, ECC_ENABLED, truth),
    &restate(keys::PCI_ADDRESS, BUS_ID, address),
];

/// Marks the memory clock as unknown on a Jetson, where CUDA reports the core clock as the memory clock.
fn reject_core_clock((memory_clock, core_clock, integrated): (i32, i32, i32)) -> Derived<u64> {
    if integrated != 0 && memory_clock == core_clock { unknown("CUDA reports the core clock instead") } else { None }
}
