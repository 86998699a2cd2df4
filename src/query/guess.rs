//! Suggests keys for an unknown key name. Only close matches are suggested, because a user may accept a wrong
//! suggestion without noticing.

use std::collections::HashSet;

use super::Field;
use crate::catalogue;
use crate::model::KeyInfo;

/// Synonyms that are suggested but not accepted. The first three are nvidia-smi names whose values can differ from
/// gpuq's.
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

/// Returns the names to suggest for the unknown name `typed`. `names` lists the candidates in order of preference.
pub fn suggestions(typed: &str, names: &[&'static str]) -> Vec<&'static str> {
    let lowercase = typed.to_lowercase();
    if let Some((_, name)) = SYNONYMS.iter().find(|(other, _)| *other == lowercase) {
        return vec![name];
    }
    let distance = |name: &str| {
        let name = name.to_lowercase();
        let without_prefix = name
            .split_once('.')
            .filter(|(prefix, _)| *prefix != "test")
            .and_then(|(_, field)| typo_distance(&lowercase, field));
        typo_distance(&lowercase, &name).into_iter().chain(without_prefix).min()
    };
    let nearest = names.iter().filter_map(|&name| Some((name, distance(name)?))).min_by_key(|&(_, edits)| edits);
    let first_of_group = || {
        let mut common = catalogue::all().filter(|key| key.is_common()).map(KeyInfo::name);
        common.find(|name| name.split('.').next() == Some(&lowercase))
    };
    match nearest.map(|(name, _)| name).or_else(first_of_group) {
        // `warp_size` is equally close to CUDA's key and to HIP's, and the short name `warpSize` selects both.
        Some(name) if !lowercase.contains('.') => vec![catalogue::find(name).map_or(name, Field::short_name)],
        Some(name) => vec![name],
        None => with_label(&words(typed)),
    }
}

/// Returns the keys whose caption in the report contains the phrase, including the captions that are used for only one
/// vendor. If any vendor-independent key matches, the backends' keys are omitted.
fn with_label(phrase: &[String]) -> Vec<&'static str> {
    let has_phrase = |label: &str| !phrase.is_empty() && words(label).windows(phrase.len()).any(|own| own == phrase);
    let (common, others): (Vec<_>, Vec<_>) =
        catalogue::all().filter(|key| key.labels().any(has_phrase)).partition(|key| key.is_common());
    let mut names: Vec<_> =
        if common.is_empty() { &others } else { &common }.iter().map(|key| Field::short_name(key)).collect();
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(*name));
    // A single word is too vague if it is very short or occurs in many backend keys, such as `mode`.
    let is_vague = common.is_empty() && phrase.len() == 1 && (names.len() > MAX_SUGGESTIONS || phrase[0].len() < 3);
    names.truncate(if is_vague { 0 } else { MAX_SUGGESTIONS });
    names
}

/// Splits text into lowercase words. A dot does not end a word, because nvidia-smi's `power.state` must not match the
/// kernel's unrelated "Power state".
fn words(text: &str) -> Vec<String> {
    text.split([' ', '_', '-', '(', ')', ',']).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Returns the edit distance between `typed` and `name`, if it is small enough to be a typo.
fn typo_distance(typed: &str, name: &str) -> Option<usize> {
    let max_edits = if name.len() < 10 { 1 } else { 2 };
    // A different digit (fp32 and fp16), or "min" instead of "max", means a different key and not a typo.
    let digits = |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>();
    let is_alike = typed.len().abs_diff(name.len()) <= max_edits
        && typed.chars().next() == name.chars().next()
        && digits(typed) == digits(name)
        && !(typed.contains("min") && name.contains("max"));
    is_alike.then(|| strsim::damerau_levenshtein(typed, name)).filter(|&edits| edits <= max_edits)
}

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn every_synonym_names_a_field() {
        SYNONYMS.iter().for_each(|(_, name)| assert_eq!(Field::parse(name, &[]).unwrap().name(), *name));
    }

    #[test]
    fn only_a_close_key_is_suggested() {
        let guess = |typed| suggestions(typed, &Field::names().collect::<Vec<_>>()).first().copied();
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
            ("fan", "fanSpeed"),
        ] {
            assert_eq!(guess(typed), Some(key), "{typed}");
        }
        for far in
            ["power.state", "utilization.jpeg", "clocks.tensor", "pump", "mode", "features.fp32", "pci.min_width", "x"]
        {
            assert_eq!(guess(far), None, "{far}");
        }
    }
}
