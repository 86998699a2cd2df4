//! Parsers for the visibility variables of ROCr and HIP. The two runtimes differ in how they treat spaces, letter case,
//! numbers, duplicates and empty entries.
//!
//! Each parser takes the variable's value and the GPUs' unique IDs. It returns the positions of the visible GPUs, in
//! the order of the value's entries.

use crate::vendor_spec::c_number;

/// How HIP treats a UUID entry such as `GPU-1a2b`, which depends on the HIP version.
#[derive(Clone, Copy, PartialEq)]
pub enum Uuids {
    Accepted,
    Rejected,
}

/// Parses `ROCR_VISIBLE_DEVICES`. ROCr ignores spaces and letter case, and stops at the first invalid or duplicate
/// entry. See `amd_filter_device.cpp` in ROCr.
pub fn parse_rocr(value: &str, unique_ids: &[Option<&str>]) -> Vec<usize> {
    let mut visible = Vec::new();
    for entry in value.split_terminator(',').take(unique_ids.len()) {
        let entry = entry.trim_matches(c_number::is_space).to_ascii_lowercase();
        // ROCr fails to initialize if it reaches an empty entry.
        if entry.is_empty() {
            return Vec::new();
        }
        match rocr_entry(&entry, unique_ids) {
            Some(position) if !visible.contains(&position) => visible.push(position),
            Some(_) | None => break,
        }
    }
    visible
}

/// Returns the position of the GPU that a ROCr entry names. The entry is an index, or a prefix of exactly one UUID.
fn rocr_entry(entry: &str, unique_ids: &[Option<&str>]) -> Option<usize> {
    if let Some(start) = entry.strip_prefix("gpu-").filter(|start| !start.is_empty()) {
        let mut matches = (0..unique_ids.len()).filter(|&at| unique_ids[at].is_some_and(|id| id.starts_with(start)));
        return matches.next().filter(|_| matches.next().is_none());
    }
    let (number, "") = c_number::leading(entry)? else { return None };
    // ROCr keeps only the low 32 bits.
    usize::try_from(number as i32).ok().filter(|&position| position < unique_ids.len())
}

/// Parses `HIP_VISIBLE_DEVICES`. HIP requires the exact spelling, skips duplicate entries, and stops at the first
/// invalid entry. See `rocdevice.cpp` in AMD's CLR.
pub fn parse_hip(value: &str, unique_ids: &[Option<&str>], uuids: Uuids) -> Vec<usize> {
    if !is_set_for_hip(value) {
        return (0..unique_ids.len()).collect();
    }
    let mut visible = Vec::new();
    for position in unquoted(value).split(',').map_while(|entry| hip_entry(entry, unique_ids, uuids)) {
        if !visible.contains(&position) {
            visible.push(position);
        }
    }
    visible
}

/// Returns the position of the GPU that a HIP entry names. The entry is a decimal index with no sign or leading zero,
/// or a UUID prefix, which selects the first GPU that matches.
fn hip_entry(entry: &str, unique_ids: &[Option<&str>], uuids: Uuids) -> Option<usize> {
    match entry.strip_prefix("GPU-") {
        Some(start) if uuids == Uuids::Accepted => {
            unique_ids.iter().position(|id| id.unwrap_or("XX").starts_with(start))
        }
        _ => (0..unique_ids.len()).find(|position| position.to_string() == entry),
    }
}

/// Returns whether HIP treats the variable as set. An empty pair of quotes counts as unset, but an empty value counts
/// as set and hides every GPU.
pub fn is_set_for_hip(value: &str) -> bool {
    value.is_empty() || !unquoted(value).is_empty()
}

/// Removes a pair of double quotes around the whole value, as HIP does. Docker's `--env-file` leaves such quotes.
fn unquoted(value: &str) -> &str {
    value.trim_matches(' ').strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value)
}
