//! Formats the values that need more than a number and a unit, such as a PCIe link width (`x16`).

use super::human::{brief, compute_units, exact};
use crate::keys::{self, cuda, hip, level_zero};
use crate::{DeviceReport, KeyInfo, Value};

const FREE_AND_TOTAL: [(&KeyInfo, &KeyInfo); 3] = [
    (keys::MEMORY_FREE.info(), keys::MEMORY_TOTAL.info()),
    (hip::MEM_INFO_FREE.info(), hip::MEM_INFO_TOTAL.info()),
    (cuda::MEM_INFO_FREE.info(), cuda::MEM_INFO_TOTAL.info()),
];

/// Formats a value with the key's own display function if it has one, and otherwise according to its unit.
pub fn format_value(key: &KeyInfo, value: &Value) -> String {
    value.as_int().and_then(|number| key.row.display?(number)).unwrap_or_else(|| exact(key.unit(), value))
}

/// Returns the usual term for one of Level Zero's and OpenCL's floating-point flags.
pub fn floating_point_capability(flag: &str) -> String {
    match flag {
        "denorm" => "denormals".into(),
        "inf_nan" => "infinity and NaN".into(),
        "round_to_inf" => "round to infinity".into(),
        "fma" => "fused multiply-add (FMA)".into(),
        "rounded_divide_sqrt" => "rounded divide and sqrt".into(),
        "soft_float" => "emulated in software".into(),
        _ => flag.replace('_', " "),
    }
}

/// Formats a value with context from the device's other facts, such as free memory with its percentage of the total.
pub fn format_with_context(key: &KeyInfo, value: &Value, device: &DeviceReport) -> String {
    let is = |known: &KeyInfo| key == known;
    let share_of = |total: &KeyInfo| {
        let percent = value.as_int()?.checked_mul(100)?.checked_div(device.fact(total)?.ok()?.as_int()?)?;
        Some(format!("{} ({percent}%)", brief(key.unit(), value)))
    };
    let special = if is(&keys::COMPUTE_UNITS) {
        compute_units(device)
    } else if is(&keys::VENDOR_ID) {
        Some(format!("{} ({})", key.unit().bare(value), device.vendor_title()))
    } else if let Some((_, total)) = FREE_AND_TOTAL.iter().find(|(free, _)| is(free)) {
        share_of(total)
    } else if is(&hip::SHARED_MEM_PER_MULTIPROCESSOR) && device.get(hip::VERSION).is_ok_and(|hip| hip.starts_with("6."))
    {
        Some(format!("{} (total of all CUs)", brief(key.unit(), value)))
    } else if is(&hip::REGS_PER_BLOCK) || is(&hip::REGS_PER_MULTIPROCESSOR) {
        // HIP reports 65536 registers even for chips that have more. The key `compute.registers` has the real number,
        // which gpuq derives from the architecture.
        let is_too_low = device.get(keys::COMPUTE_REGISTERS).is_ok_and(|real| value.as_int() < Some(real.into()));
        is_too_low.then(|| format!("{value} (HIP understates it)"))
    } else if is(&hip::ECC_ENABLED) && value.as_bool() == Some(false) && device.get(keys::MEMORY_ECC) != Ok(false) {
        Some("not filled in by HIP".into())
    } else if is(&keys::PCI_WIDTH) || is(&keys::PCI_MAX_WIDTH) {
        Some(format!("x{value}"))
    } else if is(&level_zero::TIMER_RESOLUTION) {
        device.get(level_zero::TIMER_RESOLUTION_UNIT).ok().map(|unit| format!("{value} {unit}"))
    } else {
        None
    };
    special.unwrap_or_else(|| format_value(key, value))
}
