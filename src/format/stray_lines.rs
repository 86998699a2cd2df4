//! Finds the lines between snapshots that are not part of a login banner, in input that has no `HOST: ` prefixes. Such
//! a stray line may be the only output of a failed host.

use std::collections::BTreeMap;

use super::limits::MAX_HOSTS;

/// Maps a line, with its digits and spaces removed, to its number of occurrences and the full text of the first one.
type Lines = BTreeMap<String, (usize, String)>;

/// Separates stray lines from the login banner, which is the text that precedes every snapshot and varies only in its
/// digits.
#[derive(Default)]
pub struct StrayLines {
    /// The number of snapshots before the `current` lines.
    position: usize,
    current: Lines,
    /// The lines that were repeated before each of the snapshots so far.
    banner: Lines,
    /// One stray line from each gap between snapshots that has any.
    strays: Vec<String>,
}

impl StrayLines {
    /// Records a line that is not JSON. `snapshots_before` is the number of snapshots that precede the line.
    pub fn add_line(&mut self, line: String, snapshots_before: usize) {
        self.advance_to(snapshots_before);
        if self.current.len() < MAX_HOSTS {
            self.current.entry(line.replace(|c: char| c.is_ascii_digit() || c == ' ', "")).or_insert((0, line)).0 += 1;
        }
    }

    /// Returns the stray lines, given the total number of snapshots. Any text after the last snapshot is stray, because
    /// a banner only precedes a snapshot.
    pub fn finish(mut self, snapshots: usize) -> Vec<String> {
        self.advance_to(snapshots);
        self.strays.extend(self.current.into_values().next().map(|(_, line)| line));
        self.strays.dedup();
        self.strays
    }

    fn advance_to(&mut self, position: usize) {
        while self.position < position {
            let current = std::mem::take(&mut self.current);
            if self.position == 0 {
                self.banner = current;
            } else {
                let count = |lines: &Lines, key: &str| lines.get(key).map_or(0, |&(count, _)| count);
                let mut all = current.iter().chain(&self.banner);
                let stray = all.find(|(key, _)| count(&current, key) != count(&self.banner, key));
                self.strays.extend(stray.map(|(_, (_, line))| line.clone()));
                self.banner.retain(|key, (min_count, _)| {
                    *min_count = count(&current, key).min(*min_count);
                    *min_count > 0
                });
            }
            self.position += 1;
        }
    }
}
