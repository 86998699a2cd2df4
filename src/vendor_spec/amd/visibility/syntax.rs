//! How ROCr and HIP each read a mask. They differ in spaces, letter case, numbers, repeats and empty entries.
//!
//! Each function takes the GPUs' unique IDs, and returns the positions of those that the mask leaves, in its order.

use crate::vendor_spec::c_number;

/// What HIP makes of an entry such as `GPU-1a2b`, which depends on its release.
#[derive(Clone, Copy, PartialEq)]
pub enum Uuids {
    AreRead,
    AreMistakes,
}

/// ROCr forgives spaces and letter case, and stops at the first bad or repeated entry. See its `amd_filter_device.cpp`.
pub fn of_rocr(mask: &str, unique_ids: &[Option<&str>]) -> Vec<usize> {
    let mut left = Vec::new();
    for entry in mask.split_terminator(',').take(unique_ids.len()) {
        let entry = entry.trim_matches(c_number::is_space).to_ascii_lowercase();
        // ROCr fails to start when it comes to an empty entry.
        if entry.is_empty() {
            return Vec::new();
        }
        match rocr_entry(&entry, unique_ids) {
            Some(position) if !left.contains(&position) => left.push(position),
            Some(_) | None => break,
        }
    }
    left
}

/// An index, or the start of just one GPU's UUID.
fn rocr_entry(entry: &str, unique_ids: &[Option<&str>]) -> Option<usize> {
    if let Some(start) = entry.strip_prefix("gpu-").filter(|start| !start.is_empty()) {
        let mut matches = (0..unique_ids.len()).filter(|&at| unique_ids[at].is_some_and(|id| id.starts_with(start)));
        return matches.next().filter(|_| matches.next().is_none());
    }
    let (number, "") = c_number::leading(entry)? else { return None };
    // ROCr keeps only the low 32 bits.
    usize::try_from(number as i32).ok().filter(|&position| position < unique_ids.len())
}

/// HIP forgives nothing, but passes over a repeated entry. It stops at the first bad one. See clr's `rocdevice.cpp`.
pub fn of_hip(mask: &str, unique_ids: &[Option<&str>], uuids: Uuids) -> Vec<usize> {
    if !is_set_for_hip(mask) {
        return (0..unique_ids.len()).collect();
    }
    let mut left = Vec::new();
    for position in unquoted(mask).split(',').map_while(|entry| hip_entry(entry, unique_ids, uuids)) {
        if !left.contains(&position) {
            left.push(position);
        }
    }
    left
}

/// An index in its plainest spelling, or the start of a UUID, which names the first GPU that has it.
fn hip_entry(entry: &str, unique_ids: &[Option<&str>], uuids: Uuids) -> Option<usize> {
    match entry.strip_prefix("GPU-") {
        Some(start) if uuids == Uuids::AreRead => {
            unique_ids.iter().position(|id| id.unwrap_or("XX").starts_with(start))
        }
        _ => (0..unique_ids.len()).find(|position| position.to_string() == entry),
    }
}

/// To HIP, an empty pair of quotes is no mask. An empty value is a mask, and leaves nothing.
pub fn is_set_for_hip(mask: &str) -> bool {
    mask.is_empty() || !unquoted(mask).is_empty()
}

/// HIP takes off a pair of double quotes around the whole value, as Docker's `--env-file` leaves them.
fn unquoted(mask: &str) -> &str {
    mask.trim_matches(' ').strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(mask)
}
