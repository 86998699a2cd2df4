//! The key that was meant by a name that is none. A far guess is worse than none, since it may be taken.

use std::collections::HashSet;

use super::Field;
use crate::catalogue;
use crate::model::KeyInfo;

/// Synonyms that are suggested but not accepted. The first three are nvidia-smi's, whose values can differ.
const SYNONYMS: [(&str, &str); 7] = [
    ("pcie.link.gen.max", "pci.max_gen"),
    ("pci.device_id", "device_id"),
    ("compute_mode", "nvml.computeMode"),
    ("compute_capability", "compute_cap"),
    ("vram", "memory.total"),
    ("cores", "compute.units"),
    ("utilisation", "utilization"),
];

const MAX_SUGGESTIONS: usize = 3;

/// Returns the names to suggest. `names` are in the order of preference.
pub fn meant(typed: &str, names: &[&'static str]) -> Vec<&'static str> {
    let lowercase = typed.to_lowercase();
    if let Some((_, name)) = SYNONYMS.iter().find(|(other, _)| *other == lowercase) {
        return vec![name];
    }
    let distance = |name: &str| {
        let name = name.to_lowercase();
        let without_prefix = name.split_once('.').and_then(|(_, field)| slips(&lowercase, field));
        slips(&lowercase, &name).into_iter().chain(without_prefix).min()
    };
    let nearest = names.iter().filter_map(|&name| Some((name, distance(name)?))).min_by_key(|&(_, slips)| slips);
    let first_of_group = || {
        let mut common = catalogue::all().filter(|key| key.is_common()).map(KeyInfo::name);
        common.find(|name| name.split('.').next() == Some(&lowercase))
    };
    match nearest.map(|(name, _)| name).or_else(first_of_group) {
        // `warp_size` is as near to CUDA's field as to HIP's, and the short name covers both.
        Some(name) if !lowercase.contains('.') => vec![catalogue::find(name).map_or(name, Field::short_name)],
        Some(name) => vec![name],
        None => with_label(&words(typed)),
    }
}

/// Returns the keys whose label has these words, in any vendor's terms. Common keys are preferred.
fn with_label(phrase: &[String]) -> Vec<&'static str> {
    let has_phrase = |label: &str| !phrase.is_empty() && words(label).windows(phrase.len()).any(|own| own == phrase);
    let (common, others): (Vec<_>, Vec<_>) =
        catalogue::all().filter(|key| key.labels().any(has_phrase)).partition(|key| key.is_common());
    let mut names: Vec<_> =
        if common.is_empty() { &others } else { &common }.iter().map(|key| Field::short_name(key)).collect();
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(*name));
    // One word that many backends' keys have, such as `mode`, says too little.
    let is_vague = common.is_empty() && phrase.len() == 1 && (names.len() > MAX_SUGGESTIONS || phrase[0].len() < 3);
    names.truncate(if is_vague { 0 } else { MAX_SUGGESTIONS });
    names
}

/// A dot stays inside a word, because nvidia-smi's `power.state` is not the kernel's "Power state".
fn words(text: &str) -> Vec<String> {
    text.split([' ', '_', '-', '(', ')', ',']).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// How many slips of the hand turn the name into what was typed, if they are few enough to be that.
fn slips(typed: &str, name: &str) -> Option<usize> {
    let most = if name.len() < 10 { 1 } else { 2 };
    // Another digit makes another key, as in fp32 and fp16. So do min and max.
    let digits = |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>();
    let is_alike = typed.len().abs_diff(name.len()) <= most
        && typed.chars().next() == name.chars().next()
        && digits(typed) == digits(name)
        && !(typed.contains("min") && name.contains("max"));
    is_alike.then(|| strsim::damerau_levenshtein(typed, name)).filter(|&slips| slips <= most)
}

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn every_other_name_stands_for_a_field() {
        SYNONYMS.iter().for_each(|(_, name)| assert_eq!(Field::parse(name, &[]).unwrap().name(), *name));
    }

    #[test]
    fn only_a_near_key_is_offered() {
        let guess = |typed| meant(typed, &Field::names().collect::<Vec<_>>()).first().copied();
        for (typed, key) in [
            ("nmae", "name"),
            ("Memory_Free", "memory.free"),
            ("free", "memory.free"),
            ("memory", "memory.total"),
            ("pcie.width", "pci.width"),
            ("compute_mode", "nvml.computeMode"),
            ("vram", "memory.total"),
            ("shared_memory", "memory.local"),
            ("lds", "memory.local"),
            ("l2_cache", "memory.cache"),
            ("wavefront", "compute.subgroup_sizes"),
            ("threads_per_block", "compute.max_group_size"),
            ("warp_size", "warpSize"),
            ("stack", "limit.stackSize"),
        ] {
            assert_eq!(guess(typed), Some(key), "{typed}");
        }
        for far in
            ["power.state", "utilization.memory", "clocks.video", "fan", "mode", "features.fp32", "pci.min_width", "x"]
        {
            assert_eq!(guess(far), None, "{far}");
        }
    }
}
