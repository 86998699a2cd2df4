//! Grouping and counting that keep the order of the input, so that the output does not depend on hashing.

use std::hash::Hash;

type OrderedMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;

/// Collects the values of each key. The keys are in the order of their first occurrence.
pub fn grouped<K: Eq + Hash, V>(pairs: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups: OrderedMap<K, Vec<V>> = OrderedMap::default();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups.into_iter().collect()
}

/// Returns the most common item and its count. In a tie, the item that occurs first is returned.
pub fn most_common<T: Eq + Hash>(items: impl Iterator<Item = T>) -> Option<(T, usize)> {
    let mut counts: OrderedMap<T, usize> = OrderedMap::default();
    for item in items {
        match counts.first_mut() {
            // In a fleet, nearly every item equals the first one, and comparing is faster than hashing.
            Some((first, count)) if *first == item => *count += 1,
            _ => *counts.entry(item).or_default() += 1,
        }
    }
    counts.into_iter().rev().max_by_key(|&(_, count)| count)
}
