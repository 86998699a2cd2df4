//! `Target`, which identifies a kind of GPU code (such as a cubin or PTX) and the architecture that it was built for.

use std::fmt;

use crate::model::Vendor;

/// The suffix of an NVIDIA target, such as the `a` in `sm_90a`. A suffix restricts the code to fewer GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suffix {
    None,
    /// `a`: the code runs only on this exact architecture.
    Architecture,
    /// `f`: the code runs only within this architecture's family.
    Family,
    /// The suffix is unknown, because the header of a standalone cubin does not record it.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// NVIDIA machine code for the architecture `sm_<sm>`.
    Cubin {
        sm: u32,
        suffix: Suffix,
    },
    /// NVIDIA PTX for the architecture `compute_<sm>`. `isa` is the PTX ISA version (major, minor).
    Ptx {
        sm: u32,
        suffix: Suffix,
        isa: (u16, u16),
    },
    /// An AMD target ID, such as `gfx90a:xnack-` or `gfx11-generic`.
    Gfx(String),
    AmdSpirv,
    /// An Intel GPU's IP version, such as `12.60.7`. Old compilers write a platform name instead.
    Xe(String),
    Spirv,
}

impl Target {
    /// Returns whether the code uses features that only one architecture or one family of chips has.
    pub fn is_specialized(&self) -> bool {
        matches!(self, Target::Cubin { suffix, .. } | Target::Ptx { suffix, .. } if [Suffix::Architecture, Suffix::Family].contains(suffix))
    }
    pub fn vendor(&self) -> Vendor {
        match self {
            Target::Cubin { .. } | Target::Ptx { .. } => Vendor::Nvidia,
            Target::Gfx(_) | Target::AmdSpirv => Vendor::Amd,
            Target::Xe(_) | Target::Spirv => Vendor::Intel,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let letter = |suffix| match suffix {
            Suffix::Architecture => "a",
            Suffix::Family => "f",
            Suffix::None | Suffix::Unknown => "",
        };
        match self {
            Target::Cubin { sm, suffix } => write!(f, "sm_{sm}{}", letter(*suffix)),
            Target::Ptx { sm, suffix, .. } => write!(f, "compute_{sm}{}", letter(*suffix)),
            Target::Gfx(name) | Target::Xe(name) => f.write_str(name),
            Target::AmdSpirv => f.write_str("amdgcnspirv"),
            Target::Spirv => f.write_str("spir64"),
        }
    }
}
