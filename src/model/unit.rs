//! What a key's value measures, which decides how it is shown, compared and converted.

use super::value::Value;

/// What a key's value measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Text with no order.
    Text,
    /// Dotted numbers, compared part by part.
    Version,
    /// A compiler target. Only NVIDIA's have an order.
    Arch,
    /// True or false.
    Bool,
    /// A vendor's 0 or 1.
    Flag,
    /// A plain number.
    Count,
    /// A number that people know in hex.
    Id,
    /// One count for each dimension.
    Dims,
    /// The names of Level Zero's floating-point capabilities.
    FpFlags,
    /// Bytes.
    Bytes,
    /// Units of 1024 bytes.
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
    /// Hundredths of the whole.
    Percent,
    /// Bytes in a second.
    BytesPerSecond,
    /// Floating-point operations in a second.
    Flops,
    /// The unit of a key from a later gpuq.
    Unknown,
}

/// A bare `G` is left out: it is 10^9 to some tools and 2^30 to others.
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
    /// As `gpuq keys` has it.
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

    /// The units that a value can be given or asked in, each with its size.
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

    /// The sizes of `suffix` and of this unit, on one scale. Both are whole numbers.
    pub(crate) fn sizes(self, suffix: &str) -> Option<(f64, f64)> {
        let size = |name: &str| self.suffixes().iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|s| s.1);
        let own = if self == Unit::Bytes { "B" } else { self.name() };
        Some((size(suffix)?, size(own)?))
    }

    /// The names that a list of this unit can hold, where they are a fixed set.
    pub(crate) fn flag_names(self) -> &'static [&'static str] {
        if self == Unit::FpFlags { &FP_CAPABILITIES } else { &[] }
    }

    /// The value as a script gets it: no unit, and IDs in hex.
    pub(crate) fn bare(self, value: &Value) -> String {
        match (self, value) {
            (Unit::Id, Value::Int(id)) => format!("{id:#06x}"),
            _ => value.to_string(),
        }
    }
}

/// The items of a [`Unit::FpFlags`] list, from bit 0, as Level Zero's header names them.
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
