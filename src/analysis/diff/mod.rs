//! Compares two snapshots or two GPUs, or finds the outliers in a fleet, for `gpuq diff`.

mod difference;
mod majority;
mod profile;
mod speed;
mod ties;

pub use difference::Difference;
use difference::{Change, changes, differences};
use majority::Majority;
pub use profile::Subject;
use profile::{Layout, Profile};
use speed::Medians;

use crate::model::{DeviceReport, KeyInfo, Snapshot, grouped, most_common};

/// A group of snapshots that differ from the majority in the same way.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outliers<'a> {
    /// The snapshots, in the order given.
    pub snapshots: Vec<&'a Snapshot>,
    /// The differences from the majority, which all of these snapshots share.
    pub differences: Vec<Difference>,
}

/// Returns the differences between two snapshots, as `gpuq diff` does.
///
/// Volatile values, such as the temperature, are ignored. Values that only identify a card, such as its UUID, are
/// compared only if both snapshots come from the same host.
pub fn compare(before: &Snapshot, after: &Snapshot) -> Vec<Difference> {
    Comparison::default().snapshots(before, after)
}

/// Returns the differences between two GPUs, as `gpuq diff -d 0,3` does. Volatile values and values that only identify
/// a card are ignored.
pub fn compare_gpus(first: &DeviceReport, second: &DeviceReport) -> Vec<Difference> {
    Comparison::default().gpus(first, second)
}

/// Returns the snapshots that differ from the majority, grouped by their differences.
///
/// If no value of a key has a majority, each snapshot is returned with its own value. See [`Difference::is_split`].
pub fn outliers(snapshots: &[Snapshot]) -> Vec<Outliers<'_>> {
    Comparison::default().outliers(snapshots)
}

/// A comparison that can be limited to some keys, as with `gpuq diff -q`. The default compares every key.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    keys: Vec<KeyInfo>,
}

impl Comparison {
    /// Creates a comparison of these keys, even volatile ones, and of which GPUs are present. An empty list gives the
    /// default comparison.
    pub fn of(keys: &[&KeyInfo]) -> Comparison {
        Comparison { keys: keys.iter().map(|&key| key.clone()).collect() }
    }

    /// Returns the differences between two snapshots. See [`compare`].
    pub fn snapshots(&self, before: &Snapshot, after: &Snapshot) -> Vec<Difference> {
        let is_same_host = before.host.name.is_some() && before.host.name == after.host.name;
        // If each snapshot has one GPU and their indices differ, as when they were saved with `-d 0` and `-d 3`,
        // compare the two GPUs directly and ignore the hosts.
        if let ([first], [second]) = (&before.gpus[..], &after.gpus[..])
            && first.label() != second.label()
        {
            return self.gpus(first, second);
        }
        let layout = Layout::of(before);
        let changes = changes(&layout.profile(before), &layout.profile(after), is_same_host, &self.keys);
        self.with_speeds(changes, &before.gpus, &after.gpus)
    }

    /// Returns the differences between two GPUs. See [`compare_gpus`].
    pub fn gpus(&self, first: &DeviceReport, second: &DeviceReport) -> Vec<Difference> {
        let changes = changes(&Profile::of_gpu(first), &Profile::of_gpu(second), false, &self.keys);
        self.with_speeds(changes, std::slice::from_ref(first), std::slice::from_ref(second))
    }

    /// Returns the differences, including those in the measured bandwidth. A comparison of named keys has no tolerance.
    fn with_speeds(
        &self,
        mut changes: Vec<Change>,
        before: &[DeviceReport],
        after: &[DeviceReport],
    ) -> Vec<Difference> {
        if self.keys.is_empty() {
            changes.extend(Medians::between(before, after));
        }
        differences(changes)
    }

    /// Returns the snapshots that differ from the majority. See [`outliers`].
    pub fn outliers<'a>(&self, snapshots: &'a [Snapshot]) -> Vec<Outliers<'a>> {
        // GPUs are matched against a reference list of PCI addresses (a `Layout`). The hosts with the most common list
        // may themselves be missing a GPU, so a list that has all of those addresses and more is preferred.
        let (most_common_layout, _) = most_common(snapshots.iter().map(Layout::of)).unwrap_or_default();
        let layout = snapshots.iter().map(Layout::of).fold(most_common_layout, Layout::or_superset);
        let profiles: Vec<_> = snapshots.iter().map(|snapshot| layout.profile(snapshot)).collect();
        let majority = Majority::of(&profiles, &self.keys);
        let majority = majority.profile();
        let mut changes: Vec<_> =
            profiles.iter().map(|profile| changes(&majority, profile, false, &self.keys)).collect();
        ties::mark_ties(&majority, &profiles, &mut changes);
        let medians =
            Medians::of(snapshots.iter().flat_map(|snapshot| &snapshot.gpus).filter(|_| self.keys.is_empty()));
        for (changes, snapshot) in changes.iter_mut().zip(snapshots) {
            changes.extend(snapshot.gpus.iter().filter_map(|gpu| medians.shortfall(gpu)));
        }
        let differing = changes.into_iter().map(differences).zip(snapshots).filter(|(own, _)| !own.is_empty());
        grouped(differing).into_iter().map(|(differences, snapshots)| Outliers { snapshots, differences }).collect()
    }
}
