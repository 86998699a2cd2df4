//! Who made a device.

use std::fmt;

// The PCI IDs of the vendors that have a runtime of their own.
pub const AMD: u32 = 0x1002;
pub const INTEL: u32 = 0x8086;
pub const NVIDIA: u32 = 0x10de;

// The IDs that OpenCL has for the makers of GPUs that are on no bus.
pub const APPLE: u32 = 0x106b;
pub const ARM: u32 = 0x13b5;
pub const BROADCOM: u32 = 0x14e4;
pub const IMAGINATION: u32 = 0x1010;
pub const QUALCOMM: u32 = 0x5143;

/// Who made a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Vendor {
    /// NVIDIA.
    Nvidia,
    /// AMD.
    Amd,
    /// Intel.
    Intel,
    /// Apple.
    Apple,
    /// Arm.
    Arm,
    /// Broadcom.
    Broadcom,
    /// Imagination Technologies.
    Imagination,
    /// Moore Threads.
    MooreThreads,
    /// Qualcomm.
    Qualcomm,
    /// Any other, or one that only a later gpuq knows.
    Other,
}

/// Each vendor's name in a snapshot, and the IDs under which it appears on the PCI bus or in OpenCL.
const VENDORS: [(Vendor, &str, &[u32]); 9] = [
    (Vendor::Nvidia, "nvidia", &[NVIDIA]),
    (Vendor::Amd, "amd", &[AMD, 0x1022]),
    (Vendor::Intel, "intel", &[INTEL]),
    (Vendor::Apple, "apple", &[APPLE]),
    (Vendor::Arm, "arm", &[ARM]),
    (Vendor::Broadcom, "broadcom", &[BROADCOM]),
    (Vendor::Imagination, "imagination", &[IMAGINATION]),
    (Vendor::MooreThreads, "moore-threads", &[0x1ed5]),
    (Vendor::Qualcomm, "qualcomm", &[0x17cb, QUALCOMM]),
];

impl Vendor {
    /// As it spells itself, for those that have a runtime and for Arm.
    pub(crate) fn title(self) -> String {
        if self == Vendor::Intel { "Intel".into() } else { self.name().to_uppercase() }
    }

    /// The value of the key `vendor`, as in `nvidia`.
    pub fn name(self) -> &'static str {
        VENDORS.iter().find(|(vendor, ..)| *vendor == self).map_or("other", |(_, name, _)| name)
    }

    pub(crate) fn all() -> impl Iterator<Item = Vendor> + Clone {
        VENDORS.iter().map(|(vendor, ..)| *vendor).chain([Vendor::Other])
    }

    /// Every value of the key `vendor`.
    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        Vendor::all().map(Vendor::name)
    }

    pub(crate) fn named(name: &str) -> Vendor {
        VENDORS.iter().find(|(_, known, _)| *known == name).map_or(Vendor::Other, |(vendor, ..)| *vendor)
    }

    pub(crate) fn with_id(id: u32) -> Vendor {
        VENDORS.iter().find(|(.., ids)| ids.contains(&id)).map_or(Vendor::Other, |(vendor, ..)| *vendor)
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.name().fmt(f)
    }
}
