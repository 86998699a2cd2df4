//! What a compiler is told to build for.

use std::fmt;

/// A compiler's name for a GPU's architecture: `sm_90`, `gfx90a`, or Intel's `12.60.7`.
///
/// It holds only letters, digits and `_.,:+/-`, so it is safe on a command line whatever a snapshot says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Arch(String);

impl Arch {
    pub(crate) fn new(name: &str) -> Option<Arch> {
        is_plain_word(name).then(|| Arch(name.into()))
    }

    /// `gfx1030` for the `10.3.0` of `HSA_OVERRIDE_GFX_VERSION`. The last two parts become hex, so `9.0.10` is `gfx90a`.
    pub(crate) fn from_gfx_version(version: &str) -> Option<Arch> {
        let parts: Vec<u8> = version.split('.').map(|part| part.trim_start().parse().ok()).collect::<Option<_>>()?;
        let [major, minor, stepping] = parts[..] else { return None };
        Arch::new(&format!("gfx{major}{minor:x}{stepping:x}"))
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// 90 for `sm_90`. Only NVIDIA's have one.
    pub fn sm_number(&self) -> Option<u32> {
        self.0.strip_prefix("sm_")?.parse().ok()
    }

    /// `9.0` for `sm_90`. Only NVIDIA's have one.
    pub fn compute_capability(&self) -> Option<String> {
        self.sm_number().map(|number| format!("{}.{}", number / 10, number % 10))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Whether the text can go unquoted into a shell's or a compiler's command line.
pub fn is_plain_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.,:+/-".contains(c))
}
