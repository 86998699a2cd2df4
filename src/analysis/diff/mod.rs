//! Two snapshots side by side, or the odd ones out of many.

mod difference;
mod majority;
mod profile;

mod ties;

pub use difference::Difference;
use difference::{changes, differences};
use majority::Majority;
pub use profile::Subject;
use profile::{Layout, Profile};

use crate::model::{DeviceReport, KeyInfo, Snapshot, grouped, most_common};

/// Some snapshots that differ from the majority in the same way.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outliers<'a> {
    /// The snapshots, in the order given.
    pub snapshots: Vec<&'a Snapshot>,
    /// How each of them differs from what most have.
    pub differences: Vec<Difference>,
}

/// How one snapshot differs from another, as `gpuq diff` has it.
///
/// What moves by itself is left out. So is what only identifies a card, unless both are of one host.
pub fn compare(before: &Snapshot, after: &Snapshot) -> Vec<Difference> {
    Comparison::default().snapshots(before, after)
}

/// How one GPU differs from another, as `gpuq diff -d 0,3` has it. What only identifies a card is left out.
pub fn compare_gpus(first: &DeviceReport, second: &DeviceReport) -> Vec<Difference> {
    Comparison::default().gpus(first, second)
}

/// The snapshots that differ from the majority, with those that differ alike together.
///
/// Where no value has a majority, every side is among them: see [`Difference::is_split`].
pub fn outliers(snapshots: &[Snapshot]) -> Vec<Outliers<'_>> {
    Comparison::default().outliers(snapshots)
}

/// A comparison of some keys only, as `gpuq diff -q` makes it. The default compares every key.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    keys: Vec<KeyInfo>,
}

impl Comparison {
    /// Compares these keys, even if they change by themselves, and which GPUs are present. With none, it is the default.
    pub fn of(keys: &[&KeyInfo]) -> Comparison {
        Comparison { keys: keys.iter().map(|&key| key.clone()).collect() }
    }

    /// As [`compare`].
    pub fn snapshots(&self, before: &Snapshot, after: &Snapshot) -> Vec<Difference> {
        let is_one_host = before.host.name.is_some() && before.host.name == after.host.name;
        // One GPU on each side is a pair, even where they are different GPUs of one host.
        if let ([first], [second]) = (&before.gpus[..], &after.gpus[..])
            && first.label() != second.label()
        {
            return self.gpus(first, second);
        }
        let layout = Layout::of(before);
        differences(changes(&layout.profile(before), &layout.profile(after), is_one_host, &self.keys))
    }

    /// As [`compare_gpus`].
    pub fn gpus(&self, first: &DeviceReport, second: &DeviceReport) -> Vec<Difference> {
        differences(changes(&Profile::of_gpu(first), &Profile::of_gpu(second), false, &self.keys))
    }

    /// As [`outliers`].
    pub fn outliers<'a>(&self, snapshots: &'a [Snapshot]) -> Vec<Outliers<'a>> {
        // The commonest layout may itself lack a card, which would then have no place.
        let (commonest, _) = most_common(snapshots.iter().map(Layout::of)).unwrap_or_default();
        let layout = snapshots.iter().map(Layout::of).fold(commonest, Layout::or_fuller);
        let profiles: Vec<_> = snapshots.iter().map(|snapshot| layout.profile(snapshot)).collect();
        let usual = Majority::of(&profiles, &self.keys);
        let usual = usual.profile();
        let mut changes: Vec<_> = profiles.iter().map(|profile| changes(&usual, profile, false, &self.keys)).collect();
        ties::settle(&usual, &profiles, &mut changes);
        let differing = changes.into_iter().map(differences).zip(snapshots).filter(|(own, _)| !own.is_empty());
        grouped(differing).into_iter().map(|(differences, snapshots)| Outliers { snapshots, differences }).collect()
    }
}
