//! A table of chip properties that no driver reports: the architecture's name, the throughput per clock cycle and the
//! supported instructions. The keys `arch_name`, peak FP32 rate and memory bandwidth are derived from this table.

use crate::backend::{cuda, kernel};
use crate::model::{Facts, Key, KeyInfo, KeyType, Missing, Reading, keys};

struct Architecture {
    name: &'static str,
    /// The chip names, as in the key `arch`. Intel's IP versions are written without the last number, the stepping.
    chips: &'static [&'static str],
    /// The FP32 operations per compute unit per clock cycle, or 0 if unknown.
    operations: u64,
    /// The bits that one line of the memory bus transfers per cycle of the memory clock that the driver reports. The
    /// value is 0 if unknown, as for a chip that is sold with several types of memory.
    transfers: u64,
    /// Whether the chip has matrix, BF16 and FP8 instructions, in that order. `None` means unknown.
    features: [Option<bool>; 3],
}

const fn row(
    name: &'static str,
    chips: &'static [&'static str],
    operations: u64,
    transfers: u64,
    features: [Option<bool>; 3],
) -> Architecture {
    Architecture { name, chips, operations, transfers, features }
}

const FIJI: &str = "GCN 3";
const YES: Option<bool> = Some(true);
const NO: Option<bool> = Some(false);

#[rustfmt::skip]
static TABLE: &[Architecture] = &[
    // Sources: "Throughput of Native Arithmetic Instructions" in the CUDA C++ Programming Guide, and "mma" in the PTX
    // ISA. A GTX 16 GPU has no tensor cores, but runs their instructions. Integrated chips have separate rows.
    row("Kepler",        &["sm_30", "sm_35", "sm_37"],                        384,  2, [NO, NO, NO]),
    row("Maxwell",       &["sm_50", "sm_52"],                                 256,  2, [NO, NO, NO]),
    row("Maxwell",       &["sm_53"],                                          256,  0, [NO, NO, NO]),
    row("Pascal",        &["sm_60"],                                          128,  2, [NO, NO, NO]),
    row("Pascal",        &["sm_61"],                                          256,  2, [NO, NO, NO]),
    row("Pascal",        &["sm_62"],                                          256,  0, [NO, NO, NO]),
    row("Volta",         &["sm_70"],                                          128,  2, [YES, NO, NO]),
    row("Volta",         &["sm_72"],                                          128,  0, [YES, NO, NO]),
    row("Turing",        &["sm_75"],                                          128,  2, [YES, NO, NO]),
    row("Ampere",        &["sm_80"],                                          128,  2, [YES, YES, NO]),
    row("Ampere",        &["sm_86"],                                          256,  2, [YES, YES, NO]),
    row("Ampere",        &["sm_87", "sm_88"],                                 256,  0, [YES, YES, NO]),
    row("Ada Lovelace",  &["sm_89"],                                          256,  2, [YES, YES, YES]),
    row("Hopper",        &["sm_90"],                                          256,  2, [YES, YES, YES]),
    row("Blackwell",     &["sm_100", "sm_103", "sm_120"],                     256,  2, [YES, YES, YES]),
    row("Blackwell",     &["sm_101", "sm_110", "sm_121"],                     256,  0, [YES, YES, YES]),
    row("Rubin",         &["sm_107"],                                         256,  0, [YES, YES, YES]),
    // Sources: ROCm's "GPU hardware specifications", AMD's data sheets, and LLVM's "User Guide for AMDGPU Backend". The
    // CDNA 2 rate excludes packed instructions, as its data sheet does. APUs have separate rows.
    row("GCN 2",         &["gfx700"],                                         128,  0, [NO, NO, NO]),
    row("GCN 2",         &["gfx701", "gfx702"],                               128,  4, [NO, NO, NO]),
    row("GCN 3",         &["gfx801"],                                         128,  0, [NO, NO, NO]),
    row("GCN 3",         &["gfx802", "gfx805"],                               128,  4, [NO, NO, NO]),
    row("GCN 4",         &["gfx803"],                                         128,  4, [NO, NO, NO]),
    row("GCN 5",         &["gfx900", "gfx904", "gfx906"],                     128,  2, [NO, NO, NO]),
    row("GCN 5",         &["gfx902", "gfx909", "gfx90c"],                     128,  0, [NO, NO, NO]),
    row("CDNA",          &["gfx908"],                                         128,  2, [YES, YES, NO]),
    row("CDNA 2",        &["gfx90a"],                                         128,  2, [YES, YES, NO]),
    row("CDNA 3",        &["gfx940", "gfx941", "gfx942"],                     256,  4, [YES, YES, YES]),
    row("CDNA 4",        &["gfx950"],                                         256,  4, [YES, YES, YES]),
    row("CDNA 5",        &["gfx1250", "gfx1251"],                               0,  0, [YES, YES, YES]),
    row("RDNA",          &["gfx1010", "gfx1012"],                             128, 16, [NO, NO, NO]),
    row("RDNA",          &["gfx1011"],                                        128,  2, [NO, NO, NO]),
    row("RDNA",          &["gfx1013"],                                        128,  0, [NO, NO, NO]),
    row("RDNA 2",        &["gfx1030", "gfx1031", "gfx1032", "gfx1034"],       128, 16, [NO, NO, NO]),
    row("RDNA 2",        &["gfx1033", "gfx1035", "gfx1036", "gfx1037"],       128,  0, [NO, NO, NO]),
    row("RDNA 3",        &["gfx1100", "gfx1101", "gfx1102"],                  256, 16, [YES, YES, NO]),
    row("RDNA 3",        &["gfx1103"],                                        256,  0, [YES, YES, NO]),
    row("RDNA 3.5",      &["gfx1150", "gfx1151", "gfx1152", "gfx1153", "gfx1154"], 256, 0, [YES, YES, NO]),
    row("RDNA 4m",       &["gfx1170", "gfx1171", "gfx1172"],                    0,  0, [YES, YES, YES]),
    row("RDNA 4",        &["gfx1200", "gfx1201"],                             256, 16, [YES, YES, YES]),
    row("RDNA 5",        &["gfx1310"],                                          0,  0, [None, YES, None]),
    // Sources: "Xe GPU Architecture" in the oneAPI GPU Optimization Guide, and platforms.h in Intel's compute runtime.
    // The transfer rate is unknown because Intel's driver does not report the real memory clock.
    row("Gen9",          &["9.0", "9.1", "9.2", "9.5", "9.6", "9.7"],         128,  0, [NO, NO, NO]),
    row("Gen9",          &["9.3", "9.4"],                                      96,  0, [NO, NO, NO]),
    row("Gen11",         &["11.0", "11.1", "11.2"],                           128,  0, [NO, NO, NO]),
    row("Xe-LP",         &["12.0", "12.1", "12.2", "12.3", "12.4", "12.10"],  256,  0, [NO, NO, NO]),
    row("Alchemist",     &["12.55", "12.56", "12.57"],                        256,  0, [YES, YES, NO]),
    row("Ponte Vecchio", &["12.60"],                                          256,  0, [YES, YES, NO]),
    row("Ponte Vecchio", &["12.61"],                                          256,  0, [NO, YES, NO]),
    row("Xe-LPG",        &["12.70", "12.71"],                                 256,  0, [NO, None, NO]),
    row("Xe-LPG+",       &["12.74"],                                          256,  0, [YES, YES, NO]),
    row("Battlemage",    &["20.1", "20.2"],                                   256,  0, [YES, YES, NO]),
    row("Xe2-LPG",       &["20.4"],                                           256,  0, [YES, YES, NO]),
    row("Xe3",           &["30.0", "30.1", "30.3", "30.4", "30.5"],           256,  0, [YES, YES, None]),
    row("Xe3P",          &["35.10", "35.11"],                                   0,  0, [YES, YES, YES]),
];

/// The published boost clocks of Radeon GPUs, as (device ID, PCI revisions, MHz).
///
/// amdgpu does not report the boost clock: it reports a higher limit on RDNA 1 and 2, and the lower game clock on RDNA
/// 3 and 4. Laptop GPUs are omitted, because they have no single clock. They share device IDs with desktop GPUs, so the
/// revision must match too.
#[rustfmt::skip]
const BOOST_MHZ: &[(u32, &[u32], u64)] = &[
    (0x731f, &[0xc1, 0xc5], 1905), (0x731f, &[0xc4], 1725), (0x731f, &[0xca], 1560), // RX 5700 XT, 5700 and 5600 XT
    (0x7340, &[0xc5, 0xc7], 1845),                                                   // RX 5500 XT and 5500
    (0x73bf, &[0xc0, 0xc1], 2250), (0x73af, &[0xc0], 2250), (0x73bf, &[0xc3], 2105), // RX 6900 XT, 6800 XT and 6800
    (0x73a5, &[0xc0], 2310), (0x73a3, &[0x00], 2320), (0x73a1, &[0x00], 2200),       // RX 6950 XT, PRO W6800 and V620
    (0x73df, &[0xc0], 2600), (0x73df, &[0xc1, 0xc5, 0xd5, 0xe5], 2581),              // RX 6750 XT, 6700 XT and 6750 GRE
    (0x73df, &[0xdf, 0xff], 2450), (0x73ef, &[0xc1], 2635),                          // RX 6700 and 6650 XT
    (0x73ff, &[0xc1], 2589), (0x73ff, &[0xc7], 2491), (0x73e3, &[0x00], 2903),       // RX 6600 XT, 6600 and PRO W6600
    (0x743f, &[0xc1], 2815), (0x743f, &[0xc7, 0xd7], 2321),                          // RX 6500 XT and 6400
    (0x744c, &[0xc8], 2500), (0x744c, &[0xcc], 2400), (0x744c, &[0xce], 2245),       // RX 7900 XTX, XT and GRE
    (0x7448, &[0x00], 2495), (0x744a, &[0x00], 2495), (0x745e, &[0xcc], 2525),       // PRO W7900 (two models) and W7800
    (0x747e, &[0xc8], 2430), (0x747e, &[0xff], 2544),                                // RX 7800 XT and 7700 XT
    (0x7480, &[0xc0], 2755), (0x7480, &[0xc2], 2695), (0x7480, &[0xcf], 2655),       // RX 7600 XT, 7650 GRE and 7600
    (0x7480, &[0x00], 2440), (0x7489, &[0x00], 1700),                                // PRO W7600 and W7500
    (0x7550, &[0xc0], 2970), (0x7550, &[0xc3], 2520), (0x7550, &[0xc2], 2790),       // RX 9070 XT, 9070 and 9070 GRE
    (0x7551, &[0xc0], 2920), (0x7590, &[0xc0], 3130),                                // AI PRO R9700 and RX 9060 XT
];

/// The keys that this module derives, each with the keys that it is computed from.
pub static KEYS: [(&KeyInfo, &[&KeyInfo]); 6] = [
    (keys::ARCH_NAME.info(), &[keys::ARCH.info()]),
    (keys::FEATURES_MATRIX.info(), &[keys::ARCH.info()]),
    (keys::FEATURES_BF16.info(), &[keys::ARCH.info()]),
    (keys::FEATURES_FP8.info(), &[keys::ARCH.info()]),
    (
        keys::COMPUTE_PEAK_FP32.info(),
        &[
            keys::ARCH.info(),
            keys::COMPUTE_UNITS.info(),
            keys::COMPUTE_CLOCK.info(),
            keys::DEVICE_ID.info(),
            kernel::REVISION.info(),
        ],
    ),
    (keys::MEMORY_BANDWIDTH.info(), &[keys::ARCH.info(), keys::MEMORY_CLOCK.info(), keys::MEMORY_BUS_WIDTH.info()]),
];

/// Returns every possible value of the key `arch_name`.
pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = TABLE.iter().map(|row| row.name).chain([FIJI]).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// Adds each key in [`KEYS`] to a device's facts, with a value or with the reason why the value is missing.
pub fn describe(facts: &mut Facts) {
    let found = find(facts);
    // Fiji is a GCN 3 chip, but has the same target (gfx803) as GCN 4.
    let name = |(chip, row): (&str, &Architecture)| if is_fiji(facts, chip) { FIJI } else { row.name }.into();
    facts.put(keys::ARCH_NAME, found.clone().map(name));
    for (position, key) in [keys::FEATURES_MATRIX, keys::FEATURES_BF16, keys::FEATURES_FP8].into_iter().enumerate() {
        facts.put(key, found.clone().and_then(|(chip, row)| row.features[position].ok_or_else(|| not_in_table(chip))));
    }
    facts.put(keys::COMPUTE_PEAK_FP32, found.clone().and_then(|(chip, row)| peak(facts, chip, row)));
    facts.put(keys::MEMORY_BANDWIDTH, found.and_then(|(chip, row)| bandwidth(facts, chip, row)));
}

fn required<T: KeyType>(facts: &Facts, key: Key<T>) -> Reading<T> {
    facts.reading(key).unwrap_or_else(|| Err(Missing::not_reported()))
}

fn not_in_table(chip: &str) -> Missing {
    Missing::other(format!("gpuq's chip table has no value for {chip}"))
}

fn find(facts: &Facts) -> Reading<(&'static str, &'static Architecture)> {
    let arch = required(facts, keys::ARCH)?;
    let chip = arch.as_str().rsplit_once('.').map_or(arch.as_str(), |(release, _)| release);
    let in_row = |row: &'static Architecture| Some((*row.chips.iter().find(|own| **own == chip)?, row));
    TABLE.iter().find_map(in_row).ok_or_else(|| not_in_table(arch.as_str()))
}

/// Returns a rate per second: the product of the factors, one of which is a clock in MHz. A factor of 0 means that the
/// table has no value, which is an error.
fn per_second(factors: [u64; 3], chip: &str) -> Reading<u64> {
    factors.into_iter().try_fold(1_000_000, u64::checked_mul).filter(|&rate| rate > 0).ok_or_else(|| not_in_table(chip))
}

fn peak(facts: &Facts, chip: &str, architecture: &Architecture) -> Reading<u64> {
    let (units, max_clock) = (required(facts, keys::COMPUTE_UNITS)?, required(facts, keys::COMPUTE_CLOCK)?);
    // Prefer CUDA's clock, which is the data sheet's boost clock. On a GeForce, NVML's maximum clock is much higher.
    let cuda_clock =
        facts.get(cuda::CLOCK_RATE).and_then(|kilohertz| u64::try_from(kilohertz / 1000).ok()).filter(|&mhz| mhz > 0);
    // For a discrete Radeon, take the clock from `BOOST_MHZ`, because amdgpu does not report the boost clock. For an
    // APU, the reported maximum clock is the boost clock. In `TABLE`, the rows of APUs have a `transfers` value of 0.
    let is_discrete_radeon = architecture.name.starts_with("RDNA") && architecture.transfers > 0;
    let clock = if is_discrete_radeon { boost_clock(facts)? } else { cuda_clock.unwrap_or(max_clock) };
    per_second([units, architecture.operations, clock], chip)
}

fn boost_clock(facts: &Facts) -> Reading<u64> {
    let (device, revision) = (required(facts, keys::DEVICE_ID)?, required(facts, kernel::REVISION)?);
    let product = BOOST_MHZ.iter().find(|(id, revisions, _)| *id == device && revisions.contains(&revision));
    Ok(product.ok_or_else(|| not_in_table(&format!("device {device:#06x}, revision {revision:#04x}")))?.2)
}

/// Returns whether the chip is Fiji, the only gfx803 chip with HBM and therefore with a very wide memory bus.
fn is_fiji(facts: &Facts, chip: &str) -> bool {
    chip == "gfx803" && facts.get(keys::MEMORY_BUS_WIDTH) >= Some(1024)
}

fn bandwidth(facts: &Facts, chip: &str, architecture: &Architecture) -> Reading<u64> {
    if facts.has(&keys::SUBINDEX) {
        return Err(Missing::other("it is known only for the whole GPU"));
    }
    let (clock, width) = (required(facts, keys::MEMORY_CLOCK)?, required(facts, keys::MEMORY_BUS_WIDTH)?);
    let transfers = if is_fiji(facts, chip) { 2 } else { architecture.transfers };
    per_second([clock, width / 8, transfers], chip)
}
