//! Functions for [`Row::display`](crate::model::row::Row::display) that more than one key uses.

/// Returns the name at the number's position in the list.
pub fn one_of(number: i128, names: &[&str]) -> Option<String> {
    Some((*names.get(usize::try_from(number).ok()?)?).into())
}

/// CUDA, HIP and NVML use the same numbers for the compute modes.
pub fn compute_mode(number: i128) -> Option<String> {
    one_of(number, &["default (shared)", "exclusive to a thread", "prohibited", "exclusive to a process"])
}

pub fn hex<const DIGITS: usize>(number: i128) -> Option<String> {
    (number >= 0).then(|| format!("0x{number:0DIGITS$x}"))
}

pub fn negative_is_unknown(number: i128) -> Option<String> {
    (number < 0).then(|| "not known".into())
}

/// Unpacks Intel's IP version into architecture, release and revision.
pub fn ip_version(number: i128) -> Option<String> {
    (number >> 22 > 0).then(|| format!("{}.{}.{} ({number:#010x})", number >> 22, number >> 14 & 255, number & 63))
}

/// Shows a PCI class code as `lspci -nn` does.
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
