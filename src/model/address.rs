//! Parsing and formatting of PCI addresses, in the formats that the vendors' tools use.

use std::fmt;

/// The address of a device on the PCI bus, displayed as `0000:03:00.0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct PciAddress {
    /// The domain, also called the segment.
    pub domain: u32,
    /// The bus number.
    pub bus: u32,
    /// The device number on the bus.
    pub slot: u32,
    /// The function number within the device.
    pub function: u32,
}

impl PciAddress {
    /// Parses an address such as `0000:03:00.0`, NVIDIA's `00000000:03:00.0` or lspci's `03:00.0`.
    ///
    /// The function number may be omitted, and defaults to 0. Returns `None` if the text is not a valid address.
    pub fn parse(text: &str) -> Option<PciAddress> {
        let hex = |digits: &str, max: u32| {
            let number = u32::from_str_radix(digits, 16).ok()?;
            (number <= max && !digits.starts_with('+')).then_some(number)
        };
        let (path, function) = text.trim().split_once('.').unwrap_or((text.trim(), "0"));
        let (domain, bus, slot) = match path.split(':').collect::<Vec<_>>()[..] {
            [domain, bus, slot] => (domain, bus, slot),
            [bus, slot] => ("0", bus, slot),
            _ => return None,
        };
        Some(PciAddress {
            domain: hex(domain, u32::MAX)?,
            bus: hex(bus, 0xff)?,
            slot: hex(slot, 0x1f)?,
            function: hex(function, 7)?,
        })
    }

    /// Returns this address with the function number set to 0. AMD's driver numbers a GPU's partitions with the
    /// function number, so for a partition the result is the address of the whole GPU.
    pub(crate) fn first_function(self) -> PciAddress {
        PciAddress { function: 0, ..self }
    }

    pub(crate) fn to_nvidia_smi_format(self) -> String {
        format!("{:08X}:{:02X}:{:02X}.{:X}", self.domain, self.bus, self.slot, self.function)
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}.{:x}", self.domain, self.bus, self.slot, self.function)
    }
}
