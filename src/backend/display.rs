//! Value formatters that more than one key passes to [`Row::display`](crate::model::row::Row::display).

/// Returns `names[number]`, or `None` if the number is out of range.
pub fn one_of(number: i128, names: &[&str]) -> Option<String> {
    Some((*names.get(usize::try_from(number).ok()?)?).into())
}

/// Returns the name of a compute mode. CUDA, HIP and NVML use the same numbers for the modes.
pub fn compute_mode(number: i128) -> Option<String> {
    one_of(number, &["default (shared)", "exclusive to a thread", "prohibited", "exclusive to a process"])
}

pub fn hex<const DIGITS: usize>(number: i128) -> Option<String> {
    (number >= 0).then(|| format!("0x{number:0DIGITS$x}"))
}

pub fn negative_is_unknown(number: i128) -> Option<String> {
    (number < 0).then(|| "not known".into())
}

/// Formats an Intel GPU's packed IP version as `architecture.release.revision`, followed by the raw value.
pub fn ip_version(number: i128) -> Option<String> {
    let version = u64::try_from(number).ok().filter(|version| version >> 22 > 0)?;
    Some(format!("{} ({version:#010x})", super::intel_quirks::dotted(version)))
}

/// Formats a PCI class code as `lspci -nn` does.
pub fn pci_class(code: i128) -> Option<String> {
    let name = match code >> 8 {
        0x0300 => "VGA controller",
        0x0302 => "3D controller",
        0x0380 => "Display controller",
        0x1200 => "Accelerator",
        _ => "Other",
    };
    Some(format!("{name} ({:04x})", code >> 8))
}
