//! The free memory of a GPU that has none of its own, such as a GB10, a Jetson or a Mali. It is what the system has
//! available, up to what the runtime would give. AMD's APUs have a limit of their own, which `amd::memory` goes by.

use crate::backend::kernel::{AVAILABLE_MEMORY, DEVICE, PLATFORM_DEVICE, SYSTEM_MEMORY, VENDOR, is_an_nvidia_soc};
use crate::backend::{cuda, level_zero, opencl};
use crate::model::rule::{Derived, Maybe, Rule, compute, known};
use crate::model::vendor::NVIDIA;
use crate::model::{Key, keys};

type DeviceIds = (Maybe<u32>, Maybe<String>);

/// What the kernel reports of any GPU, and the system's total and available memory.
const OF_SYSTEM: (Key<u32>, DeviceIds, Key<u64>, Key<u64>) =
    (VENDOR, (Maybe(DEVICE), Maybe(PLATFORM_DEVICE)), SYSTEM_MEMORY, AVAILABLE_MEMORY);

/// A GPU's PCI device ID, or its name as a platform device.
type Device = (Option<u32>, Option<String>);

pub static RULES: &[&dyn Rule] = &[
    &compute(keys::INTEGRATED, (VENDOR, DEVICE), |ids| {
        matches!(ids, (NVIDIA, id) if is_an_nvidia_soc(id)).then_some(Ok(true))
    }),
    &compute(keys::MEMORY_TOTAL, OF_SYSTEM, |inputs| of_nvidia_soc(inputs).map(|(total, _)| Ok(total))),
    &compute(keys::MEMORY_FREE, OF_SYSTEM, |inputs| of_nvidia_soc(inputs).map(|(_, free)| Ok(free))),
    &compute(keys::MEMORY_USED, OF_SYSTEM, |inputs| of_nvidia_soc(inputs).map(|(total, free)| Ok(total - free))),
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

/// Returns the total and free memory of a GB10 or a Jetson, for which NVML has no figures.
fn of_nvidia_soc((vendor, (id, platform), total, available): (u32, Device, u64, u64)) -> Option<(u64, u64)> {
    (vendor == NVIDIA && (platform.is_some() || id.is_some_and(is_an_nvidia_soc)))
        .then_some((total, available.min(total)))
}

fn free(is_integrated: bool, total: u64, available: u64) -> Derived<u64> {
    if is_integrated && total > 0 { known(available.min(total)) } else { None }
}
