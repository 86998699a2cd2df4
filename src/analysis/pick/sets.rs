//! Chooses among GPUs of nearly equal rank, preferring the best interconnect and then the best health.

use std::cmp::Reverse;

use super::rank::Rank;
use crate::analysis::topo::Link;
use crate::model::{DeviceReport, Health, keys};

/// The distance between two GPUs, where lower is nearer. A pair with more NVLinks is nearer than one with fewer.
type Distance = (Link, Reverse<usize>);

fn distance(from: &DeviceReport, to: &DeviceReport) -> Distance {
    match Link::between(from, to) {
        Link::NvLink(links) => (Link::NvLink(0), Reverse(links)),
        other => (other, Reverse(0)),
    }
}

/// Chooses `wanted` GPUs from `ranked`, which is sorted best first. The GPU at `wanted - 1` is the cutoff. GPUs that
/// rank clearly better than the cutoff are always chosen. The remaining places go to the best connected of the GPUs
/// that rank about the same as the cutoff.
pub fn best_connected<'a>(ranked: &[(Rank, &'a DeviceReport)], wanted: usize) -> Vec<&'a DeviceReport> {
    let (last, _) = ranked[wanted - 1];
    let mut pool: Vec<_> = ranked.iter().filter(|(rank, _)| *rank <= last || rank.is_near(&last)).collect();
    let clearly_better = pool.iter().take_while(|(rank, _)| !rank.is_near(&last)).count();
    pool[clearly_better..].sort_by_key(|(_, device)| device.facts.get(keys::HEALTH) != Some(Health::Ok));
    let distances: Vec<Vec<Distance>> =
        pool.iter().map(|(_, from)| pool.iter().map(|(_, to)| distance(from, to)).collect()).collect();

    // Trying every subset would take too long with 64 partitions, so one set is built greedily from each starting GPU.
    let grown =
        (clearly_better..pool.len()).map(|seed| grow((0..clearly_better).chain([seed]).collect(), wanted, &distances));
    let best = grown.min_by_key(|set| (worst_first(set, &distances), set.clone())).unwrap_or_default();
    best.into_iter().map(|position| pool[position].1).collect()
}

/// Repeatedly adds the GPU that is nearest to `set`, until the set has `wanted` members. In a tie, the GPU that comes
/// first in the ranking is added.
fn grow(mut set: Vec<usize>, wanted: usize, distances: &[Vec<Distance>]) -> Vec<usize> {
    let farthest = |outside: usize| set.iter().map(|&inside| distances[inside][outside]).max();
    let mut outside: Vec<_> =
        (0..distances.len()).filter(|at| !set.contains(at)).map(|at| (farthest(at), at)).collect();
    while set.len() < wanted
        && let Some(&(_, nearest)) = outside.iter().min()
    {
        set.push(nearest);
        outside.retain(|&(_, at)| at != nearest);
        for (distance, at) in &mut outside {
            *distance = (*distance).max(Some(distances[nearest][*at]));
        }
    }
    set.sort_unstable();
    set
}

/// Returns the distances of all pairs in the set, farthest first. Comparing these lists ranks sets by their worst link,
/// then by their second worst, and so on.
fn worst_first(set: &[usize], distances: &[Vec<Distance>]) -> Vec<Distance> {
    let pairs =
        set.iter().flat_map(|&from| set.iter().filter(move |&&to| to > from).map(move |&to| distances[from][to]));
    let mut all: Vec<Distance> = pairs.collect();
    all.sort_unstable_by(|a, b| b.cmp(a));
    all
}
