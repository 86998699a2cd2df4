//! Finding the lines between unlabelled snapshots that are not a banner. Each may be all that a failed host printed.

use std::collections::BTreeMap;

use super::limits::MAX_HOSTS;

/// Lines without their digits, each with its count and its first full text.
type Lines = BTreeMap<String, (usize, String)>;

/// A banner is text that comes before every snapshot, and varies only in its digits.
#[derive(Default)]
pub struct StrayLines {
    /// How many snapshots come before the `current` lines.
    position: usize,
    current: Lines,
    /// The lines that came before every snapshot so far.
    banner: Lines,
    /// The first stray line between each two snapshots.
    strays: Vec<String>,
}

impl StrayLines {
    /// Takes a line that is not JSON, and that follows this many snapshots.
    pub fn see(&mut self, line: String, snapshots_before: usize) {
        self.advance_to(snapshots_before);
        if self.current.len() < MAX_HOSTS {
            self.current.entry(line.replace(|c: char| c.is_ascii_digit() || c == ' ', "")).or_insert((0, line)).0 += 1;
        }
    }

    /// Returns the stray lines of an input that has this many snapshots. No banner follows the last one.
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
                self.banner.retain(|key, (usual, _)| {
                    *usual = count(&current, key).min(*usual);
                    *usual > 0
                });
            }
            self.position += 1;
        }
    }
}
