//! Converts between Rust strings and the NUL-terminated UTF-16 strings of the Windows API.

use std::ffi::OsStr;
use std::os::windows::ffi::OsStrExt;

pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// Decodes UTF-16 text up to the first NUL. For a NUL-separated list of strings, this returns the first string.
pub fn narrow(units: &[u16]) -> String {
    String::from_utf16_lossy(units.split(|&unit| unit == 0).next().unwrap_or_default())
}
