//! Groups hosts that have the same message, and abbreviates their names in the range syntax of ClusterShell and Slurm.

use super::human::runs;
use crate::Snapshot;
use crate::model::grouped;

/// The text of a host name before and after one of its numbers.
type Pattern<'a> = (&'a str, &'a str);

/// Returns `HOST: ` for the start of a message if there are several snapshots, and otherwise an empty string.
pub fn prefix(snapshots: &[Snapshot], snapshot: &Snapshot) -> String {
    if snapshots.len() > 1 { format!("{}: ", snapshot.title) } else { String::new() }
}

/// Abbreviates host names. For example, node1, node2, node3, node7 and login become `node[1-3,7],login`.
pub fn fold(names: &[&str]) -> String {
    // In a name such as node1.rack2, either number can vary between hosts, so try each and keep the shortest result.
    let max_numbers = names.iter().map(|name| numbers_in(name).len()).max().unwrap_or_default();
    (0..max_numbers.max(1)).map(|nth| fold_at(names, nth)).min_by_key(String::len).unwrap_or_default()
}

/// Returns each number in the name with the text around it, from the last number to the first.
fn numbers_in(name: &str) -> Vec<(Pattern<'_>, &str)> {
    let (mut found, mut start) = (Vec::new(), 0);
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        let end = start + run.len();
        if run[0].is_ascii_digit() && name[start..end].parse::<u32>().is_ok() {
            found.insert(0, ((&name[..start], &name[end..]), &name[start..end]));
        }
        start = end;
    }
    found
}

fn fold_at(names: &[&str], nth: usize) -> String {
    let split = names.iter().map(|&name| numbers_in(name).get(nth).copied().unwrap_or(((name, ""), "")));
    // Keep a name without a number, such as `node`, out of the group of `node1` and `node2`.
    let groups = grouped(split.map(|(pattern, digits)| ((pattern, digits.is_empty()), digits)));
    let folded = groups.into_iter().map(|(((before, after), _), numbers)| match numbers[..] {
        [only] => format!("{before}{only}{after}"),
        _ => format!("{before}[{}]{after}", ranges(numbers)),
    });
    folded.collect::<Vec<_>>().join(",")
}

/// Joins numbers into ranges, such as `1-3,7`. Leading zeros are part of a host name, so 08 follows 07 but not 7.
fn ranges(mut numbers: Vec<&str>) -> String {
    numbers.sort_by_key(|digits| (digits.len(), *digits));
    // ClusterShell rejects a zero-padded range whose ends have different widths, such as 08-102.
    let is_padded = numbers.iter().any(|digits| digits.len() > 1 && digits.starts_with('0'));
    let follows = |a: &str, b: &str| {
        (!is_padded || a.len() == b.len())
            && a.parse::<u64>().is_ok_and(|number| format!("{:0width$}", number + 1, width = a.len()) == b)
    };
    runs(&numbers, 2, follows).join(",")
}

/// Groups `(host, text)` pairs by text, and returns `(abbreviated hosts, text)` pairs.
fn by_text<'a>(messages: impl Iterator<Item = (&'a str, String)>) -> Vec<(String, String)> {
    let folded = |(text, mut hosts): (String, Vec<&str>)| {
        hosts.dedup();
        (fold(&hosts), text)
    };
    grouped(messages.map(|(host, text)| (text, host))).into_iter().map(folded).collect()
}

/// Returns a `HOSTS: TEXT` line for each distinct text.
pub fn alike<'a>(messages: impl Iterator<Item = (&'a str, String)>) -> Vec<String> {
    by_text(messages).into_iter().map(|(hosts, text)| format!("{hosts}: {text}")).collect()
}

/// Groups `(host, text)` pairs into `(abbreviated hosts, text)` pairs. If more than three texts from more than three
/// hosts differ only in their numbers, such as a temperature, only the first text is returned, for all those hosts.
pub fn group_similar<'a>(messages: impl Iterator<Item = (&'a str, String)>) -> Vec<(String, String)> {
    let kinds = grouped(messages.map(|(host, text)| (without_measurements(&text), (host, text))));
    kinds.into_iter().flat_map(|(_, messages)| collapse_variants(messages.into_iter())).collect()
}

/// Returns the text without plural endings and without the words that contain digits, so that messages that differ only
/// in a measured value compare equal. Error codes are kept, because they distinguish different failures.
fn without_measurements(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    let is_a_code = |at: usize| at > 0 && ["returned", "Xid", "code", "signal"].contains(&words[at - 1]);
    let is_kept = |&at: &usize| is_a_code(at) || !words[at].contains(|c: char| c.is_ascii_digit());
    (0..words.len()).filter(is_kept).map(|at| words[at].trim_end_matches('s')).collect()
}

fn collapse_variants<'a>(messages: impl Iterator<Item = (&'a str, String)> + Clone) -> Vec<(String, String)> {
    const MAX_VARIANTS: usize = 3;
    let mut variants = by_text(messages.clone());
    let mut hosts: Vec<&str> = messages.map(|(host, _)| host).collect();
    hosts.dedup();
    if variants.len() > MAX_VARIANTS && hosts.len() > MAX_VARIANTS {
        variants.truncate(1);
        variants[0].0 = format!("{} (values vary; showing {})", fold(&hosts), hosts[0]);
    }
    variants
}
