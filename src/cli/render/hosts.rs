//! Many hosts' names in the short form that ClusterShell and Slurm read.

use super::human::runs;
use crate::model::grouped;

/// A name's text before one of its numbers, and after it.
type Pattern<'a> = (&'a str, &'a str);

/// `node[1-3,7],login` for node1, node2, node3, node7 and login.
pub fn fold(names: &[&str]) -> String {
    // In node1.rack2, either number can be the one that differs.
    let most_numbers = names.iter().map(|name| numbers_in(name).len()).max().unwrap_or_default();
    (0..most_numbers.max(1)).map(|nth| fold_at(names, nth)).min_by_key(String::len).unwrap_or_default()
}

/// Each run of digits, from the last, with the text around it.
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
    // A host with no number must not be taken for the start of those that have one.
    let groups = grouped(split.map(|(pattern, digits)| ((pattern, digits.is_empty()), digits)));
    let folded = groups.into_iter().map(|(((before, after), _), numbers)| match numbers[..] {
        [only] => format!("{before}{only}{after}"),
        _ => format!("{before}[{}]{after}", ranges(numbers)),
    });
    folded.collect::<Vec<_>>().join(",")
}

/// Zeros in front are part of a name, so 08 follows 07, and not 7.
fn ranges(mut numbers: Vec<&str>) -> String {
    numbers.sort_by_key(|digits| (digits.len(), *digits));
    // ClusterShell refuses a range whose ends differ in width if it starts with a zero, as 08-102 does.
    let is_padded = numbers.iter().any(|digits| digits.len() > 1 && digits.starts_with('0'));
    let follows = |a: &str, b: &str| {
        (!is_padded || a.len() == b.len())
            && a.parse::<u64>().is_ok_and(|number| format!("{:0width$}", number + 1, width = a.len()) == b)
    };
    runs(&numbers, 2, follows).join(",")
}

/// Each text, after the hosts that have it.
fn by_text<'a>(said: impl Iterator<Item = (&'a str, String)>) -> Vec<(String, String)> {
    let folded = |(text, mut hosts): (String, Vec<&str>)| {
        hosts.dedup();
        (fold(&hosts), text)
    };
    grouped(said.map(|(host, text)| (text, host))).into_iter().map(folded).collect()
}

/// A line for each text, after the hosts that have it.
pub fn alike<'a>(said: impl Iterator<Item = (&'a str, String)>) -> Vec<String> {
    by_text(said).into_iter().map(|(hosts, text)| format!("{hosts}: {text}")).collect()
}

/// The hosts and the text of each variant of one complaint. Where many differ only in their numbers, as when each host
/// has a temperature of its own, the first host's text stands for them all.
pub fn with_variants<'a>(said: impl Iterator<Item = (&'a str, String)>) -> Vec<(String, String)> {
    let kinds = grouped(said.map(|(host, text)| (without_measurements(&text), (host, text))));
    kinds.into_iter().flat_map(|(_, said)| of_one_kind(said.into_iter())).collect()
}

/// Drops each word that has a digit, apart from an error code, which tells one failure from another.
fn without_measurements(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    let is_a_code = |at: usize| at > 0 && ["returned", "Xid", "code", "signal"].contains(&words[at - 1]);
    let is_kept = |&at: &usize| is_a_code(at) || !words[at].contains(|c: char| c.is_ascii_digit());
    (0..words.len()).filter(is_kept).map(|at| words[at].trim_end_matches('s')).collect()
}

fn of_one_kind<'a>(said: impl Iterator<Item = (&'a str, String)> + Clone) -> Vec<(String, String)> {
    const MAX_VARIANTS: usize = 3;
    let mut variants = by_text(said.clone());
    let mut hosts: Vec<&str> = said.map(|(host, _)| host).collect();
    hosts.dedup();
    if variants.len() > MAX_VARIANTS && hosts.len() > MAX_VARIANTS {
        variants.truncate(1);
        variants[0].0 = format!("{} (each in its own way, as {})", fold(&hosts), hosts[0]);
    }
    variants
}
