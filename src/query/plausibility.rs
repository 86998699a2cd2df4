//! Rejects conditions that are well formed but almost certainly mistakes, such as `memory.total>=80`, which means 80
//! bytes. Such a condition would silently pass or fail on every GPU.

use super::field::Field;
use super::operand::{Operator, split_number};
use crate::backend::nvml;
use crate::catalogue::inputs_of;
use crate::model::{DeviceType, Health, KeyInfo, RuntimeIndex, Snapshot, Unit, Value, Vendor, keys};
use crate::{backend, vendor_spec};

/// For each memory size key, the smallest plausible number of bytes and the unit to suggest for a smaller number. The
/// bounds also apply to the backend keys from which these keys are derived.
const MIN_BYTES: [(&KeyInfo, f64, &str); 8] = [
    (keys::MEMORY_TOTAL.info(), 256e6, "MiB"),
    (keys::MEMORY_FREE.info(), 1e6, "MiB"),
    (keys::MEMORY_USED.info(), 1e6, "MiB"),
    (keys::MEMORY_SHARED.info(), 1e6, "MiB"),
    (keys::MEMORY_MAX_ALLOC.info(), 1e6, "MiB"),
    (keys::MEMORY_CACHE.info(), 65536.0, "KiB"),
    (keys::MEMORY_LOCAL.info(), 1024.0, "KiB"),
    (keys::MEMORY_LOCAL_MAX.info(), 1024.0, "KiB"),
];

const PACKED_VERSIONS: [&KeyInfo; 2] = [backend::cuda::DRIVER_VERSION.info(), backend::hip::RUNTIME_VERSION.info()];

/// Rejects a number without a unit that is implausible in the key's own unit, and a text value that the key can never
/// have. Text that occurs in one of `snapshots` is accepted, because a newer gpuq may report more values.
pub fn check(field: &Field, operator: Operator, value: &str, snapshots: &[Snapshot]) -> Result<(), String> {
    check_size(field, operator, value)?;
    let lower = value.to_lowercase();
    let items = if field.is_list() { lower.split(',').map(str::trim).collect() } else { vec![lower.as_str()] };
    let is_saved = |item: &str| values(field, snapshots).any(|saved| matches(&saved, item, operator));
    let refused = items.into_iter().find_map(|item| why_impossible(field, operator, item).filter(|_| !is_saved(item)));
    refused.map_or(Ok(()), Err)
}

fn matches(word: &str, item: &str, operator: Operator) -> bool {
    if operator.is_search() { word.to_lowercase().contains(item) } else { word.eq_ignore_ascii_case(item) }
}

/// Returns every value of the field on every device, as text. A list contributes each of its items.
fn values<'a>(field: &'a Field, snapshots: &'a [Snapshot]) -> impl Iterator<Item = String> + 'a {
    let snapshot_values = move |snapshot: &'a Snapshot| {
        let devices = snapshot.cards().flat_map(|gpu| gpu.with_subdevices());
        devices.filter_map(move |device| field.get(snapshot, device).ok())
    };
    snapshots.iter().flat_map(snapshot_values).flat_map(|value| match value {
        Value::List(items) => items.iter().map(Value::to_string).collect(),
        other => vec![other.to_string()],
    })
}

fn check_size(field: &Field, operator: Operator, value: &str) -> Result<(), String> {
    let is_numeric = field.is_list() || !operator.is_search();
    let Some(number) = value.parse::<f64>().ok().filter(|&number| number > 0.0 && is_numeric) else { return Ok(()) };
    let unit = field.unit();
    let is_common = field.keys().iter().all(|key| key.is_common());
    let example = match unit {
        Unit::Bytes | Unit::KiB => {
            let bytes = if unit == Unit::KiB { number * 1024.0 } else { number };
            let is_input_of =
                |size: &KeyInfo| field.keys().iter().any(|key| *key == size || inputs_of(size).contains(key));
            // A backend key can be an input of several keys in `MIN_BYTES`. The lowest of their bounds then applies.
            let own = MIN_BYTES.iter().find(|(size, ..)| field.keys() == [*size]);
            match own
                .or_else(|| MIN_BYTES.iter().rfind(|(size, ..)| is_input_of(size)))
                .filter(|(_, min, _)| bytes < *min)
            {
                Some((_, _, "MiB")) if number < 1024.0 => "GiB",
                Some((_, _, "MiB")) if number >= 1e6 => "KiB",
                Some((.., example)) => example,
                None => return Ok(()),
            }
        }
        Unit::MHz if number < 10.0 => "GHz",
        Unit::MHz if number >= 1e8 && is_common => "Hz",
        Unit::MHz if number > 1e5 && is_common => "kHz",
        Unit::KHz if number < 1e4 => "MHz",
        Unit::Hz if number < 1e7 => "MHz",
        Unit::Watts if number > 1e4 => "mW",
        Unit::Milliwatts if number < 5e3 => "W",
        Unit::Microwatts if number < 1e6 => "W",
        Unit::Millicelsius if number < 1e3 => "C",
        Unit::BytesPerSecond if number < 1e6 => "GB/s",
        Unit::Flops if number < 1e6 => "TFLOPS",
        Unit::Version if field.name() == "compute_cap" && number >= 30.0 => {
            return Err(format!("a compute capability has a dot; write {:.1}", number / 10.0));
        }
        Unit::Count if number < 1e3 && PACKED_VERSIONS.iter().any(|key| field.keys() == [*key]) => {
            let dotted = field.name().replace("driverVersion", "version").replace("runtimeVersion", "version");
            return Err(format!("this key packs a version into one large number; use the key {dotted}"));
        }
        Unit::Celsius if number > 1e3 => return Err(format!("{value} would be read as °C; give degrees, as in 80")),
        Unit::Percent if number < 1.0 => {
            return Err(format!("{value} would be read as {value}%; write {}%", (number * 1e4).round() / 100.0));
        }
        _ => return Ok(()),
    };
    Err(format!("{value} would be read as {}; give a unit, as in {value}{example}", unit.name()))
}

/// Returns all possible values of the field, if they are a fixed set.
fn vocabulary(field: &Field) -> Option<Vec<&'static str>> {
    let is = |key: &KeyInfo| field.keys() == [key];
    if is(&keys::VENDOR) {
        Some(Vendor::names().collect())
    } else if is(&keys::TYPE) {
        Some(DeviceType::ALL.map(DeviceType::name).into())
    } else if is(&keys::HEALTH) {
        Some(Health::WORDS.into())
    } else if is(&keys::THROTTLED_BY) {
        Some(nvml::THROTTLE_REASON_NAMES.into())
    } else if is(&nvml::CLOCKS_EVENT_REASONS) {
        Some(nvml::EVENT_REASONS.into())
    } else if is(&keys::ARCH_NAME) {
        Some(vendor_spec::architectures::names())
    } else {
        Some(field.unit().flag_names().to_vec()).filter(|names| !names.is_empty())
    }
}

fn why_impossible(field: &Field, operator: Operator, item: &str) -> Option<String> {
    let name = field.name();
    if let Some(words) = vocabulary(field) {
        let is_known = words.iter().any(|word| matches(word, item, operator));
        return (!is_known).then(|| format!("{name} is one of {}, not '{item}'", words.join(", ")));
    }
    if field.unit() == Unit::Arch && !could_be_an_architecture(item, operator) {
        let is_a_generation =
            vendor_spec::architectures::names().iter().any(|word| matches(word, item, Operator::Contains));
        let hint = if is_a_generation { "; for a generation's name, use the key arch_name" } else { "" };
        return Some(format!("'{item}' is not one architecture, such as sm_90, gfx90a or 12.60.7{hint}"));
    }
    let is_an_index = || RuntimeIndex::parse(item).is_some_and(|index| backend::named(&index.backend).is_some());
    (field.keys() == [keys::SEEN_BY.info()] && !operator.is_search() && !is_an_index()).then(|| {
        "an item of seen_by is a backend and an index, such as cuda:0; to look for a backend, use ~ or !~".into()
    })
}

fn could_be_an_architecture(text: &str, operator: Operator) -> bool {
    let is_hex = |digits: &str| digits.chars().all(|c| c.is_ascii_hexdigit());
    let is_number = |digits: &str| digits.parse::<u32>().is_ok();
    if operator.is_search() {
        let rest =
            ["gfx", "fx", "x", "sm_", "m_", "_"].iter().find_map(|start| text.strip_prefix(start)).unwrap_or(text);
        return "gfx".contains(text) || "sm_".contains(text) || rest.split('.').all(is_hex);
    }
    match (text.strip_prefix("sm_"), text.strip_prefix("gfx")) {
        (Some(number), _) => number.len() >= 2 && is_number(number),
        (_, Some(digits)) => (3..=4).contains(&digits.len()) && is_hex(digits),
        _ => text.split('.').count() == 3 && text.split('.').all(is_number),
    }
}

/// Rejects the mistakes that can be detected only with the devices' actual values: an ID without `0x` that may have
/// been meant as hexadecimal, and `!=` with only a part of a name or a version.
pub fn check_against_values(
    field: &Field,
    operator: Operator,
    value: &str,
    snapshots: &[Snapshot],
) -> Result<(), String> {
    let (name, lower) = (field.name(), value.to_lowercase());
    let found = || values(field, snapshots).map(|text| text.to_lowercase());
    let refusal = match field.unit() {
        Unit::Id if value.len() > 1 && value.bytes().all(|byte| byte.is_ascii_digit()) => {
            let is_known_vendor =
                name.contains("vendor") && value.parse().is_ok_and(|id| Vendor::with_id(id) != Vendor::Other);
            // A hexadecimal ID has at most four digits, except for a PCI class, which starts with a zero.
            let could_be_hex = value.len() <= 4 || value.starts_with('0');
            (could_be_hex && !is_known_vendor).then(|| {
                let decimal = value.parse::<u64>().unwrap_or_default();
                format!("{value} could be hex or decimal; write 0x{value} for hex, or {decimal:#06x} for decimal")
            })
        }
        _ if operator != Operator::NotEqual || field.is_list() => None,
        Unit::Version => found().find(|version| has_leading_numbers(version, &lower)).map(|version| {
            let (start, last) = lower.split_at(lower.rfind('.').map_or(0, |at| at + 1));
            let next = last.parse::<u64>().unwrap_or_default().saturating_add(1);
            let range = format!("'{name}<{value}' or '{name}>={start}{next}'");
            format!("{value} is only the start of {version}; give a range, such as {range}")
        }),
        // A PCI address is parsed before it is compared, so its short form is not a partial match.
        Unit::Text if field.keys() == [keys::PCI_ADDRESS.info()] || field.keys() == [keys::NUMA_CPUS.info()] => None,
        Unit::Text => values(field, snapshots).find(|text| has_words(&text.to_lowercase(), &lower)).map(|text| {
            format!("'{value}' is only a part of '{text}'; for \"does not contain\", write '{name}!~{value}'")
        }),
        _ => None,
    };
    refusal.filter(|_| !found().any(|text| text == lower)).map_or(Ok(()), Err)
}

/// Returns whether `start` is an incomplete form of `version`, as `580` is of `580.178.04`. If only zeros are omitted,
/// as in `13` for `13.0`, the form is complete.
fn has_leading_numbers(version: &str, start: &str) -> bool {
    let numbers = |text| Vec::<u64>::from_iter(split_number(text).0.split('.').map_while(|part| part.parse().ok()));
    let has_nonzero = |rest: &[u64]| rest.iter().any(|&number| number > 0);
    split_number(start).1.is_empty() && numbers(version).strip_prefix(&numbers(start)[..]).is_some_and(has_nonzero)
}

fn has_words(text: &str, words: &str) -> bool {
    text.match_indices(words).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + words.len()..].starts_with(char::is_alphanumeric)
    })
}
