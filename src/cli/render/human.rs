//! Formats values for people: sizes, units, device names and ranges.

use std::ops::Range;

use anstyle::{AnsiColor, Style};
use bytesize::ByteSize;

use crate::keys::{self, hip, kernel};
use crate::model::{DeviceReport, Hardware, Health, Record, Reservation, Unit, Value};

const MAX_PLAIN_LIST_LENGTH: usize = 7;
/// A size at or above this value means "no limit", which drivers report as the largest possible integer.
const NO_LIMIT: i128 = i64::MAX as i128;
/// The fields of a process record that are sizes in bytes.
const SIZE_FIELDS: [&str; 4] = ["memory", "vram", "gtt", "kfd"];

/// Formats a value with its unit, briefly enough for a table cell.
pub fn brief(unit: Unit, value: &Value) -> String {
    match (unit, value) {
        (_, Value::List(items)) if items.is_empty() => "none".into(),
        (Unit::Count, Value::List(items)) if items.len() > MAX_PLAIN_LIST_LENGTH => {
            ranges(&items.iter().map(Value::to_string).collect::<Vec<_>>())
        }
        (_, Value::List(items)) => {
            items.iter().map(|item| brief(unit, item)).collect::<Vec<_>>().join(separator(unit, items))
        }
        (_, Value::Record(fields)) => record(fields),
        (_, Value::Bool(truth)) => yes_or_no(*truth).into(),
        (Unit::Flag, Value::Int(flag @ (0 | 1))) => yes_or_no(*flag == 1).into(),
        (Unit::Bytes, Value::Int(bytes)) if *bytes >= NO_LIMIT => "no limit".into(),
        (Unit::Bytes, Value::Int(bytes)) => size(*bytes),
        (Unit::KiB, Value::Int(kib)) => size(kib.saturating_mul(1024)),
        (Unit::KHz, Value::Int(khz)) if khz % 1000 == 0 => format!("{} MHz", khz / 1000),
        (Unit::Milliwatts, Value::Int(milliwatts)) => format!("{:.1} W", *milliwatts as f64 / 1e3),
        (Unit::Microwatts, Value::Int(microwatts)) => format!("{:.1} W", *microwatts as f64 / 1e6),
        (Unit::Millicelsius, Value::Int(thousandths)) => format!("{} °C", *thousandths as f64 / 1e3),
        (Unit::Hz, Value::Int(hertz)) => format!("{} MHz", *hertz as f64 / 1e6),
        (Unit::Watts, Value::Fraction(watts)) => format!("{watts:.1} W"),
        (Unit::BytesPerSecond | Unit::Flops, Value::Int(rate)) => with_prefix(*rate as f64, unit.name()),
        (Unit::Percent, _) => format!("{value}%"),
        (Unit::KHz | Unit::MHz | Unit::Watts | Unit::Bits | Unit::Celsius, _) => format!("{value} {}", unit.name()),
        _ => unit.bare(value),
    }
}

fn separator(unit: Unit, items: &[Value]) -> &'static str {
    match items {
        [Value::Record(_), ..] => "; ",
        _ if unit == Unit::Dims => " x ",
        _ => ", ",
    }
}

/// Formats a record, as in `pid 2034, user root`.
fn record(record: &Record) -> String {
    let field = |(name, value): (&str, &Value)| match value {
        Value::Null => format!("{name} unknown"),
        _ => format!("{name} {}", brief(if SIZE_FIELDS.contains(&name) { Unit::Bytes } else { Unit::Unknown }, value)),
    };
    // Most processes belong to no job or container, which is not the same as an unknown value.
    let applies =
        |(name, value): &(&str, &Value)| **value != Value::Null || !["job", "container", "started"].contains(name);
    record.fields().filter(applies).map(field).collect::<Vec<_>>().join(", ")
}

/// Formats a value like `brief`, and adds the exact number of bytes if a size was rounded.
pub fn exact(unit: Unit, value: &Value) -> String {
    match (unit, value) {
        (Unit::Bytes, Value::List(items)) if items.len() == 1 => exact(unit, &items[0]),
        (Unit::Bytes, Value::Int(bytes)) if *bytes < NO_LIMIT && size(*bytes).contains('.') => {
            format!("{} ({bytes})", size(*bytes))
        }
        _ => brief(unit, value),
    }
}

/// Formats the number of compute units with the vendor's term, as in `96 CUs (48 WGPs)`. For anything but an NVIDIA,
/// AMD or Intel GPU, returns only the number.
pub fn compute_units(device: &DeviceReport) -> Option<String> {
    let count = device.get(keys::COMPUTE_UNITS).ok()?;
    let counted = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    Some(match Hardware::of(device.vendor()).filter(|_| device.is_gpu()) {
        Some(_) if has_wgps(device, count) => format!("{} ({})", counted(count, "CU"), counted(count / 2, "WGP")),
        Some(hardware) => counted(count, hardware.compute_unit),
        None => count.to_string(),
    })
}

/// Returns whether the GPU's CUs are paired into workgroup processors (WGPs), as on RDNA. On such a GPU, HIP's
/// `multiProcessorCount` is the number of WGPs, which is half of `count`, the number of CUs.
fn has_wgps(device: &DeviceReport, count: u64) -> bool {
    let by_hip = device.subdevices().is_empty()
        && device.get(hip::MULTI_PROCESSOR_COUNT).is_ok_and(|pairs| u64::try_from(pairs) == Ok(count / 2));
    let by_kernel = device.get(kernel::KFD_SIMD_PER_CU) == Ok(2)
        && device.get(kernel::KFD_GFX_TARGET_VERSION).is_ok_and(|gfx| (100_000..120_100).contains(&gfx));
    count.is_multiple_of(2) && (by_hip || by_kernel)
}

/// The maximum widths of a device name. A table tries them in order until it fits the terminal.
pub const NAME_WIDTHS: [usize; 7] = [usize::MAX, 32, 24, 20, 17, 14, 10];

/// Shortens a device name to at most `width` characters, if possible. The brand is removed first, as in
/// `H100 80GB HBM3`, then the words after the model number, and then those before it. The model number (the first word
/// with a digit) is always kept, even if the result is wider than `width`.
pub fn short_name(name: &str, width: usize) -> String {
    const BRANDS: [&str; 8] = ["NVIDIA", "GeForce", "AMD", "Instinct", "Radeon", "Radeon(TM)", "Intel", "Intel(R)"];
    if name.len() <= width {
        return name.into();
    }
    let mut words: Vec<&str> = name.split(' ').filter(|word| *word != "device").collect();
    // Keep the brand before "Graphics" or a device ID, which would be meaningless alone.
    let needs_brand = |word: &str| word == "Graphics" || word.starts_with("0x");
    while matches!(words[..], [brand, next, ..] if BRANDS.contains(&brand) && !needs_brand(next)) {
        words.remove(0);
    }
    let model = words.iter().position(|word| word.contains(|c: char| c.is_ascii_digit())).unwrap_or(0);
    let shown = |kept: Range<usize>| {
        let (before, after) = (if kept.start > 0 { "… " } else { "" }, if kept.end < words.len() { " …" } else { "" });
        format!("{before}{}{after}", words[kept].join(" "))
    };
    let without_last = (model + 1..=words.len()).rev().map(|end| 0..end);
    let mut versions = without_last.chain((1..=model).map(|start| start..model + 1)).map(shown);
    versions.clone().find(|short| short.chars().count() <= width).or_else(|| versions.next_back()).unwrap_or_default()
}

pub fn health_style(health: &Health) -> Style {
    match health {
        Health::Ok => AnsiColor::Green.on_default(),
        Health::Fault => AnsiColor::Red.on_default().bold(),
        _ => AnsiColor::Yellow.on_default(),
    }
}

/// Returns the device's health and its color, for a table cell.
pub fn health(device: &DeviceReport) -> (String, Style) {
    device
        .get(keys::HEALTH)
        .map_or(("unknown".into(), Style::new()), |health| (health.name().into(), health_style(&health)))
}

pub fn yes_or_no(truth: bool) -> &'static str {
    if truth { "yes" } else { "no" }
}

/// Formats a size in binary units: without decimals if it is a whole number of the unit, and otherwise with two.
fn size(bytes: i128) -> String {
    let Ok(bytes) = u64::try_from(bytes) else { return format!("{bytes} B") };
    let is_whole = bytes == 0 || bytes.trailing_zeros() >= bytes.ilog2() / 10 * 10;
    format!("{:.*}", if is_whole { 0 } else { 2 }, ByteSize(bytes).display().iec())
}

/// Formats a rate with a G or T prefix and three significant digits, as in `4.81 TB/s`.
fn with_prefix(rate: f64, unit: &str) -> String {
    let (number, prefix) = if rate >= 1e12 { (rate / 1e12, 'T') } else { (rate / 1e9, 'G') };
    let decimals = usize::from(number < 100.0) + usize::from(number < 10.0);
    format!("{number:.decimals$} {prefix}{unit}")
}

/// Formats a size as a number of GiB, with one decimal and without the unit.
pub fn gibibytes(bytes: u64) -> String {
    format!("{:.1}", bytes as f64 / (1u64 << 30) as f64)
}

/// Formats a size with one decimal, as in `30.9 GiB` or `512.0 MiB`.
pub fn rough_size(bytes: u64) -> String {
    format!("{:.1}", ByteSize(bytes).display().iec())
}

/// Formats a duration with its two largest units, as in `45s`, `12m05s`, `3h07m` or `2d04h`.
pub fn duration(seconds: u64) -> String {
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m{:02}s", seconds % 60),
        3600..86400 => format!("{hours}h{:02}m", minutes % 60),
        86400.. => format!("{}d{:02}h", hours / 24, hours % 24),
    }
}

/// Describes who holds a reservation, as in `reserved exclusively by trainer (python3, PID 2034)`.
pub fn reservation(reservation: &Reservation) -> String {
    let Reservation { pid, user, name, exclusive, .. } = reservation;
    let program = name.iter().cloned().chain([pid.map_or("in another container".into(), |pid| format!("PID {pid}"))]);
    let (how, user) = (if *exclusive { " exclusively" } else { "" }, user.as_deref().unwrap_or("an unknown user"));
    format!("reserved{how} by {user} ({})", program.collect::<Vec<_>>().join(", "))
}

/// Joins each run of at least `min_length` consecutive items into a range such as `0-3`. Other items stay as they are.
pub fn runs<T: AsRef<str>>(items: &[T], min_length: usize, follows: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let range = |run: &[T]| match run {
        [first, .., last] if run.len() >= min_length => format!("{}-{}", first.as_ref(), last.as_ref()),
        _ => run.iter().map(T::as_ref).collect::<Vec<_>>().join(","),
    };
    items.chunk_by(|a, b| follows(a.as_ref(), b.as_ref())).map(range).collect()
}

/// Returns `0-3,6` for 0, 1, 2, 3 and 6, and `1.0-1.2` for three subdevices of one GPU.
pub fn ranges(labels: &[String]) -> String {
    let follows = |a: &str, b: &str| {
        let (gpu, number) = a.split_at(a.rfind('.').map_or(0, |dot| dot + 1));
        number.parse::<u32>().is_ok_and(|number| b == format!("{gpu}{}", u64::from(number) + 1))
    };
    runs(labels, 3, follows).join(",")
}
