//! The name of a GPU architecture, as passed to a compiler.

use std::fmt;

/// The name of a GPU architecture as a compiler target, such as `sm_90`, `gfx90a` or Intel's `12.60.7`.
///
/// The name contains only ASCII letters, digits and `_.,:+/-`, so it is safe to use on a command line even if it came
/// from an untrusted snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Arch(String);

impl Arch {
    pub(crate) fn new(name: &str) -> Option<Arch> {
        is_shell_safe(name).then(|| Arch(name.into()))
    }

    /// Converts a value of `HSA_OVERRIDE_GFX_VERSION` to an architecture, for example `10.3.0` to `gfx1030`. The last
    /// two numbers are written in hexadecimal, so `9.0.10` becomes `gfx90a`.
    pub(crate) fn from_gfx_version(version: &str) -> Option<Arch> {
        let numbers: Vec<u8> = version.split('.').map(|text| text.trim_start().parse().ok()).collect::<Option<_>>()?;
        let [major, minor, stepping] = numbers[..] else { return None };
        Arch::new(&format!("gfx{major}{minor:x}{stepping:x}"))
    }

    /// Returns the name as a string slice.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the SM number, such as 90 for `sm_90`, or `None` if this is not an NVIDIA architecture.
    pub fn sm_number(&self) -> Option<u32> {
        self.0.strip_prefix("sm_")?.parse().ok()
    }

    /// Returns the compute capability, such as `9.0` for `sm_90`, or `None` if this is not an NVIDIA architecture.
    pub fn compute_capability(&self) -> Option<String> {
        self.sm_number().map(|number| format!("{}.{}", number / 10, number % 10))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Returns `true` if the text is safe to use without quotes on the command line of a shell or a compiler.
pub fn is_shell_safe(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.,:+/-".contains(c))
}
