//! [`Unit`], which determines how a key's value is displayed, compared and converted.

use super::value::Value;

/// The unit or format of a key's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Text, which cannot be compared with `<` or `>`.
    Text,
    /// A version made of numbers separated by dots, which are compared one by one.
    Version,
    /// A compiler target, such as `sm_90`. Only NVIDIA targets can be compared with `<` or `>`.
    Arch,
    /// True or false.
    Bool,
    /// A boolean that the vendor's API reports as the integer 0 or 1.
    Flag,
    /// A plain number.
    Count,
    /// An identifier that is conventionally written in hexadecimal.
    Id,
    /// A list with one number for each dimension, such as the maximum x, y and z sizes of a workgroup.
    Dims,
    /// The names of Level Zero's floating-point capabilities.
    FpFlags,
    /// Bytes.
    Bytes,
    /// Kibibytes (1024 bytes).
    KiB,
    /// Bits.
    Bits,
    /// Megahertz.
    MHz,
    /// Kilohertz.
    KHz,
    /// Watts.
    Watts,
    /// Milliwatts.
    Milliwatts,
    /// Microwatts.
    Microwatts,
    /// Degrees Celsius.
    Celsius,
    /// Thousandths of a degree Celsius.
    Millicelsius,
    /// Hertz.
    Hz,
    /// A percentage.
    Percent,
    /// Bytes per second.
    BytesPerSecond,
    /// Floating-point operations per second.
    Flops,
    /// The unit of a key that only a newer gpuq recognizes.
    Unknown,
}

/// The suffixes for sizes, with their values in bytes. A plain `G` is not accepted, because it means 10^9 in some tools
/// and 2^30 in others.
const SIZE_SUFFIXES: [(&str, f64); 9] = [
    ("B", 1.0),
    ("kB", 1e3),
    ("MB", 1e6),
    ("GB", 1e9),
    ("TB", 1e12),
    ("KiB", 1024.0),
    ("MiB", (1u64 << 20) as f64),
    ("GiB", (1u64 << 30) as f64),
    ("TiB", (1u64 << 40) as f64),
];
const CLOCK_SUFFIXES: [(&str, f64); 4] = [("Hz", 1.0), ("kHz", 1e3), ("MHz", 1e6), ("GHz", 1e9)];
const POWER_SUFFIXES: [(&str, f64); 4] = [("uW", 1.0), ("mW", 1e3), ("W", 1e6), ("kW", 1e9)];
const BANDWIDTH_SUFFIXES: [(&str, f64); 4] = [("B/s", 1.0), ("MB/s", 1e6), ("GB/s", 1e9), ("TB/s", 1e12)];
const FLOPS_SUFFIXES: [(&str, f64); 3] = [("FLOPS", 1.0), ("GFLOPS", 1e9), ("TFLOPS", 1e12)];

impl Unit {
    /// Returns the name that `gpuq keys` prints, such as `bytes` or `MHz`.
    pub fn name(self) -> &'static str {
        match self {
            Unit::Text | Unit::Arch | Unit::FpFlags => "text",
            Unit::Version => "version",
            Unit::Bool => "boolean",
            Unit::Flag => "0 or 1",
            Unit::Count | Unit::Dims => "number",
            Unit::Id => "ID",
            Unit::Bytes => "bytes",
            Unit::KiB => "KiB",
            Unit::Bits => "bits",
            Unit::MHz => "MHz",
            Unit::KHz => "kHz",
            Unit::Watts => "W",
            Unit::Milliwatts => "mW",
            Unit::Microwatts => "uW",
            Unit::Celsius => "°C",
            Unit::Millicelsius => "m°C",
            Unit::Hz => "Hz",
            Unit::Percent => "%",
            Unit::BytesPerSecond => "B/s",
            Unit::Flops => "FLOPS",
            Unit::Unknown => "unknown",
        }
    }

    pub(crate) const fn is_text(self) -> bool {
        matches!(self, Unit::Text | Unit::Version | Unit::Arch | Unit::FpFlags)
    }

    /// Returns the unit suffixes that a user can write for a value of this unit, each with its scale factor.
    pub(crate) fn suffixes(self) -> &'static [(&'static str, f64)] {
        match self {
            Unit::Bytes | Unit::KiB => &SIZE_SUFFIXES,
            Unit::MHz | Unit::KHz | Unit::Hz => &CLOCK_SUFFIXES,
            Unit::Watts | Unit::Milliwatts | Unit::Microwatts => &POWER_SUFFIXES,
            Unit::Bits => &[("bits", 1.0)],
            Unit::Celsius => &[("°C", 1e3), ("C", 1e3)],
            Unit::Millicelsius => &[("m°C", 1.0), ("°C", 1e3), ("C", 1e3)],
            Unit::Percent => &[("%", 1.0)],
            Unit::BytesPerSecond => &BANDWIDTH_SUFFIXES,
            Unit::Flops => &FLOPS_SUFFIXES,
            _ => &[],
        }
    }

    /// Returns the sizes of `suffix` and of this unit, as whole multiples of one base unit. For example, `GHz` for a
    /// key in MHz gives `(1e9, 1e6)`. Returns `None` if the suffix does not apply to this unit.
    pub(crate) fn sizes(self, suffix: &str) -> Option<(f64, f64)> {
        let size = |name: &str| self.suffixes().iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|s| s.1);
        let own = if self == Unit::Bytes { "B" } else { self.name() };
        Some((size(suffix)?, size(own)?))
    }

    /// Returns the names that a list of this unit can contain, or an empty slice if they are not a fixed set.
    pub(crate) fn flag_names(self) -> &'static [&'static str] {
        if self == Unit::FpFlags { &FP_CAPABILITIES } else { &[] }
    }

    /// Formats a value for scripts: without a unit suffix, and with IDs in hexadecimal.
    pub(crate) fn bare(self, value: &Value) -> String {
        match (self, value) {
            (Unit::Id, Value::Int(id)) => format!("{id:#06x}"),
            _ => value.to_string(),
        }
    }
}

/// The names of Level Zero's floating-point capability flags, in order from bit 0. A [`Unit::FpFlags`] list contains
/// these names.
pub const FP_CAPABILITIES: [&str; 8] = [
    "denorm",
    "inf_nan",
    "round_to_nearest",
    "round_to_zero",
    "round_to_inf",
    "fma",
    "rounded_divide_sqrt",
    "soft_float",
];
