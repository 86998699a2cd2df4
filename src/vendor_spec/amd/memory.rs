//! Rules for the memory keys of AMD GPUs and APUs.
//!
//! An APU's VRAM is only the memory that the firmware reserves, and an MI300A has none. The kernel may allocate from
//! system memory (GTT) instead. gpuq detects this because KFD, the kernel's compute driver, then reports a memory size
//! that differs from the VRAM size. That size can be the smaller one, because some kernels use GTT even then.

use super::chips;
use crate::backend::kernel::*;
use crate::model::rule::{Derived, Maybe, Rule, compute, known, unknown};
use crate::model::{Key, keys};

const SIZES: (Key<u64>, Maybe<u64>, Maybe<u64>) =
    (MEM_INFO_VRAM_TOTAL, Maybe(KFD_SIZE_IN_BYTES), Maybe(KFD_GFX_TARGET_VERSION));

/// The VRAM size, the memory size that KFD reports, and the chip's KFD target version.
type Sizes = (u64, Option<u64>, Option<u64>);

#[rustfmt::skip]
pub static RULES: &[&dyn Rule] = &[
    &compute(keys::INTEGRATED, SIZES, |sizes| (sizes.0 == 0 || gtt_size(sizes).is_some()).then_some(Ok(true))),
    &compute(keys::MEMORY_TOTAL, SIZES, |sizes| known(gtt_size(sizes)?)).overrules(),
    &compute(keys::MEMORY_USED, (SIZES, Maybe(MEM_INFO_GTT_USED)), used).overrules(),
    &compute(keys::MEMORY_FREE, (SIZES, Maybe(MEM_INFO_GTT_USED), Maybe(MEM_INFO_GTT_TOTAL), Maybe(AVAILABLE_MEMORY)), free).overrules(),
    &compute(keys::MEMORY_ECC, (KFD_CAPABILITY, KFD_GFX_TARGET_VERSION, Maybe(DEVICE)), ecc),
    &compute(keys::PROCESSES, (PROCESSES, SIZES), |(records, sizes)| uses_gtt(sizes).then(|| Ok(holders(&records, true)))).overrules(),
    &compute(keys::PROCESS_COUNT, (PROCESSES, SIZES), |(records, sizes)| uses_gtt(sizes).then(|| Ok(holders(&records, true).len()))).overrules(),
];

/// Returns whether ECC is enabled, from the capability bit that KFD sets if amdgpu monitors memory errors. If the bit
/// is clear, the result is false for a consumer GPU and unknown for a server GPU, which can have ECC that amdgpu does
/// not monitor, as in a VM.
fn ecc((capability, version, device): (u64, u64, Option<u32>)) -> Derived<bool> {
    const MEMORY_HAS_ECC: u64 = 0x10_0000;
    // The device IDs belong to the MI25, MI50, MI60, V620 and V710.
    let is_for_servers = matches!(version, 90008 | 90010 | 90400..100000 | 120500..)
        || matches!(device, Some(0x6860 | 0x686c | 0x66a0 | 0x66a1 | 0x73a1 | 0x73ae | 0x7460 | 0x7461));
    match capability & MEMORY_HAS_ECC {
        0 if is_for_servers => unknown("amdgpu does not monitor this GPU's memory errors on this system"),
        bit => known(bit != 0),
    }
}

/// Returns the GTT size, if the kernel allocates from GTT instead of VRAM.
fn gtt_size((vram, kfd_size, version): Sizes) -> Option<u64> {
    let is_apu = version.and_then(chips::is_apu) == known(true);
    kfd_size.filter(|&size| size > vram || (is_apu && size > 0 && size != vram))
}

/// Returns whether a process's GTT counts toward its GPU memory. On an APU, a process uses both VRAM and GTT.
fn uses_gtt(sizes: Sizes) -> bool {
    gtt_size(sizes).is_some() || sizes.2.and_then(chips::is_apu) == known(true)
}

fn used((sizes, gtt_used): (Sizes, Option<u64>)) -> Derived<u64> {
    if let (0, ..) = sizes {
        return unknown("the GPU shares the CPU's memory, and amdgpu does not report its usage");
    }
    gtt_size(sizes)?;
    gtt_used.map_or_else(|| unknown("the GPU allocates from GTT, and the kernel does not report GTT usage"), known)
}

/// Returns the free memory of a GPU that allocates from GTT. The GTT size is only a limit, and CPU programs use the
/// same memory, so the result is capped at the system's available memory.
fn free((sizes, gtt_used, gtt_total, available): (Sizes, Option<u64>, Option<u64>, Option<u64>)) -> Derived<u64> {
    let used = match used((sizes, gtt_used))? {
        Ok(used) => used,
        reason => return Some(reason),
    };
    let left = gtt_size(sizes).into_iter().chain(gtt_total).min()?.saturating_sub(used);
    known(available.map_or(left, |available| available.min(left)))
}
