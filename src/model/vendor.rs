//! [`Vendor`], and the numeric IDs that identify each vendor.

use std::fmt;

// The PCI vendor IDs of the vendors that have their own compute runtime.
pub const AMD: u32 = 0x1002;
pub const INTEL: u32 = 0x8086;
pub const NVIDIA: u32 = 0x10de;

// The vendor IDs that OpenCL reports for GPUs that are not on a PCI bus.
pub const APPLE: u32 = 0x106b;
pub const ARM: u32 = 0x13b5;
pub const BROADCOM: u32 = 0x14e4;
pub const IMAGINATION: u32 = 0x1010;
pub const QUALCOMM: u32 = 0x5143;

/// The vendor of a device.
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
    /// Any other vendor, including one that only a newer gpuq recognizes.
    Other,
}

/// Each vendor's name in snapshots, its name in messages, and its IDs on the PCI bus or in OpenCL. The array's length
/// makes the compiler require a row for every variant before `Other`.
const VENDORS: [(Vendor, &str, &str, &[u32]); Vendor::Other as usize] = [
    (Vendor::Nvidia, "nvidia", "NVIDIA", &[NVIDIA]),
    (Vendor::Amd, "amd", "AMD", &[AMD, 0x1022]),
    (Vendor::Intel, "intel", "Intel", &[INTEL]),
    (Vendor::Apple, "apple", "Apple", &[APPLE]),
    (Vendor::Arm, "arm", "ARM", &[ARM]),
    (Vendor::Broadcom, "broadcom", "Broadcom", &[BROADCOM]),
    (Vendor::Imagination, "imagination", "Imagination", &[IMAGINATION]),
    (Vendor::MooreThreads, "moore-threads", "Moore Threads", &[0x1ed5]),
    (Vendor::Qualcomm, "qualcomm", "Qualcomm", &[0x17cb, QUALCOMM]),
];

impl Vendor {
    /// Returns the name for use in messages, such as `NVIDIA` or `Intel`.
    pub(crate) fn title(self) -> String {
        VENDORS.iter().find(|(vendor, ..)| *vendor == self).map_or("Other", |(_, _, title, _)| title).into()
    }

    /// Returns the value of the `vendor` key for this vendor, such as `nvidia`.
    pub fn name(self) -> &'static str {
        VENDORS.iter().find(|(vendor, ..)| *vendor == self).map_or("other", |(_, name, ..)| name)
    }

    pub(crate) fn all() -> impl Iterator<Item = Vendor> + Clone {
        VENDORS.iter().map(|(vendor, ..)| *vendor).chain([Vendor::Other])
    }

    /// Returns all possible values of the `vendor` key.
    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        Vendor::all().map(Vendor::name)
    }

    pub(crate) fn named(name: &str) -> Vendor {
        VENDORS.iter().find(|(_, known, ..)| *known == name).map_or(Vendor::Other, |(vendor, ..)| *vendor)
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
