//! Rules for the memory keys of GPUs that use system memory, such as a GB10, a Jetson or a Mali.
//!
//! The free memory of such a GPU is the system's available memory, capped at the total that the runtime reports. AMD
//! APUs have their own limit, and are handled in `amd::memory`.

use crate::backend::kernel::{AVAILABLE_MEMORY, DEVICE, PLATFORM_DEVICE, SYSTEM_MEMORY, VENDOR, is_nvidia_soc};
use crate::backend::{cuda, level_zero, opencl};
use crate::model::rule::{Derived, Maybe, Rule, compute, known};
use crate::model::vendor::NVIDIA;
use crate::model::{Key, keys};

type DeviceIds = (Maybe<u32>, Maybe<String>);

/// The input keys from the kernel: the GPU's vendor and IDs, and the system's total and available memory.
const SYSTEM_INPUTS: (Key<u32>, DeviceIds, Key<u64>, Key<u64>) =
    (VENDOR, (Maybe(DEVICE), Maybe(PLATFORM_DEVICE)), SYSTEM_MEMORY, AVAILABLE_MEMORY);

/// A GPU's PCI device ID and its platform device name. A GPU may have only one of them.
type Device = (Option<u32>, Option<String>);

pub static RULES: &[&dyn Rule] = &[
    &compute(keys::INTEGRATED, (VENDOR, DEVICE), |ids| {
        matches!(ids, (NVIDIA, id) if is_nvidia_soc(id)).then_some(Ok(true))
    }),
    &compute(keys::MEMORY_TOTAL, SYSTEM_INPUTS, |inputs| nvidia_soc_memory(inputs).map(|(total, _)| Ok(total))),
    &compute(keys::MEMORY_FREE, SYSTEM_INPUTS, |inputs| nvidia_soc_memory(inputs).map(|(_, free)| Ok(free))),
    &compute(keys::MEMORY_USED, SYSTEM_INPUTS, |inputs| {
        nvidia_soc_memory(inputs).map(|(total, free)| Ok(total - free))
    }),
    &compute(
        keys::MEMORY_FREE,
        (cuda::INTEGRATED, cuda::TOTAL_GLOBAL_MEM, AVAILABLE_MEMORY),
        |(flag, total, available)| free(flag != 0, total as u64, available),
    ),
    &compute(
        keys::MEMORY_FREE,
        (level_zero::FLAGS, level_zero::MEMORY_TOTAL_SIZE, AVAILABLE_MEMORY),
        |(flags, sizes, available)| free(flags.iter().any(|flag| flag == "integrated"), *sizes.first()?, available),
    ),
    &compute(
        keys::MEMORY_FREE,
        (opencl::HOST_UNIFIED_MEMORY, opencl::GLOBAL_MEM_SIZE, AVAILABLE_MEMORY),
        |(flag, total, available)| free(flag != 0, total, available),
    ),
];

/// Returns the total and free memory of a GB10 or a Jetson, which NVML does not report. Returns `None` for other GPUs.
fn nvidia_soc_memory((vendor, (id, platform), total, available): (u32, Device, u64, u64)) -> Option<(u64, u64)> {
    (vendor == NVIDIA && (platform.is_some() || id.is_some_and(is_nvidia_soc))).then_some((total, available.min(total)))
}

fn free(is_integrated: bool, total: u64, available: u64) -> Derived<u64> {
    if is_integrated && total > 0 { known(available.min(total)) } else { None }
}
