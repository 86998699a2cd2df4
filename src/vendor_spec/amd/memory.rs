//! The memory of AMD's cards and APUs. An APU's VRAM is only what the firmware sets aside, and an MI300A has none.
//! Where the kernel gives programs the system's memory (GTT) in its place, KFD's size is not the VRAM's. Some kernels
//! do so even where that is less.

use super::chips;
use crate::backend::kernel::*;
use crate::model::rule::{Derived, Maybe, Rule, compute, known, unknown};
use crate::model::{Key, keys};

const SIZES: (Key<u64>, Maybe<u64>, Maybe<u64>) =
    (MEM_INFO_VRAM_TOTAL, Maybe(KFD_SIZE_IN_BYTES), Maybe(KFD_GFX_TARGET_VERSION));

/// The VRAM's size, KFD's size, and the chip's version.
type Sizes = (u64, Option<u64>, Option<u64>);

#[rustfmt::skip]
pub static RULES: &[&dyn Rule] = &[
    &compute(keys::INTEGRATED, SIZES, |sizes| (sizes.0 == 0 || pool(sizes).is_some()).then_some(Ok(true))),
    &compute(keys::MEMORY_TOTAL, SIZES, |sizes| known(pool(sizes)?)).overrules(),
    &compute(keys::MEMORY_USED, (SIZES, Maybe(MEM_INFO_GTT_USED)), used).overrules(),
    &compute(keys::MEMORY_FREE, (SIZES, Maybe(MEM_INFO_GTT_USED), Maybe(MEM_INFO_GTT_TOTAL), Maybe(AVAILABLE_MEMORY)), free).overrules(),
    &compute(keys::MEMORY_ECC, (KFD_CAPABILITY, KFD_GFX_TARGET_VERSION, Maybe(DEVICE)), ecc),
    &compute(keys::PROCESSES, (PROCESSES, SIZES), |(records, sizes)| uses_gtt(sizes).then(|| Ok(holders(&records, true)))).overrules(),
    &compute(keys::PROCESS_COUNT, (PROCESSES, SIZES), |(records, sizes)| uses_gtt(sizes).then(|| Ok(holders(&records, true).len()))).overrules(),
];

/// KFD sets this bit where amdgpu watches over the memory's errors. A server's card can have ECC where it does not, as
/// in a guest.
fn ecc((capability, version, device): (u64, u64, Option<u32>)) -> Derived<bool> {
    const MEMORY_HAS_ECC: u64 = 0x10_0000;
    // The IDs are of the MI25, the MI50 and MI60, the V620 and the V710.
    let is_for_servers = matches!(version, 90008 | 90010 | 90400..100000 | 120500..)
        || matches!(device, Some(0x6860 | 0x686c | 0x66a0 | 0x66a1 | 0x73a1 | 0x73ae | 0x7460 | 0x7461));
    match capability & MEMORY_HAS_ECC {
        0 if is_for_servers => unknown("amdgpu does not watch over this card's memory here"),
        bit => known(bit != 0),
    }
}

/// How much GTT programs are given, if that is what they are given.
fn pool((vram, of_kfd, version): Sizes) -> Option<u64> {
    let is_apu = version.and_then(chips::is_apu) == known(true);
    of_kfd.filter(|&size| size > vram || (is_apu && size > 0 && size != vram))
}

/// On an APU, a program's memory is in both the VRAM and the GTT.
fn uses_gtt(sizes: Sizes) -> bool {
    pool(sizes).is_some() || sizes.2.and_then(chips::is_apu) == known(true)
}

fn used((sizes, gtt_used): (Sizes, Option<u64>)) -> Derived<u64> {
    if let (0, ..) = sizes {
        return unknown("the GPU and the processor use one memory, and amdgpu does not count it");
    }
    pool(sizes)?;
    gtt_used.map_or_else(|| unknown("programs get GTT, and the kernel does not say how much is used"), known)
}

/// GTT is only a limit. The processor's programs may have taken the memory behind it.
fn free((sizes, gtt_used, gtt_total, available): (Sizes, Option<u64>, Option<u64>, Option<u64>)) -> Derived<u64> {
    let used = match used((sizes, gtt_used))? {
        Ok(used) => used,
        reason => return Some(reason),
    };
    let left = pool(sizes).into_iter().chain(gtt_total).min()?.saturating_sub(used);
    known(available.map_or(left, |available| available.min(left)))
}
