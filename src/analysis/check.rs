//! Whether a machine is as it should be.

use crate::diagnosis::{self, Standing};
use crate::model::{DeviceReport, Error, Missing, Snapshot, Value, keys};
use crate::query::{Condition, Field, Selection};

const COUNT: &str = "count";

/// A condition that every GPU must meet, or one on `count`, the number of GPUs.
///
/// Nothing passes by accident: it fails on an unknown value, on a broken GPU, and where there is no GPU.
#[derive(Clone, Debug)]
pub struct Check(Condition);

/// One way in which a [`Check`] fails.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckFailure<'a> {
    /// The row that fails. There is none where the count is wrong, or where there is no GPU.
    pub gpu: Option<&'a DeviceReport>,
    /// The value that was found, or the reason for its absence.
    pub found: Result<Value, Missing>,
}

impl Check {
    /// Reads one, as [`Condition::parse`] does.
    pub fn parse(text: &str, snapshots: &[Snapshot]) -> Result<Check, Error> {
        let field = |name: &str| match name.eq_ignore_ascii_case(COUNT) {
            // The count is read as an index is: a plain number, which no probe is needed for.
            true => Ok(Field::from(keys::INDEX.info()).renamed(COUNT)),
            false => Field::parse(name, snapshots),
        };
        let condition = Condition::parse_with(text, snapshots, field)?;
        if condition.other_field().is_some() && condition.fields().any(|field| field.name() == COUNT) {
            return Err(Error::bad_query(format!(
                "in '{text}': count is the host's, and is compared only with a number"
            )));
        }
        Ok(Check(condition))
    }

    /// The condition, which says which keys a survey must ask for.
    pub fn condition(&self) -> &Condition {
        &self.0
    }

    /// Whether it is about the number of GPUs, and not about each of them.
    pub(crate) fn is_on_count(&self) -> bool {
        self.0.field().name() == COUNT
    }

    /// Each way in which the snapshot fails it. With none, it passes.
    pub fn failures<'a>(&self, snapshot: &'a Snapshot) -> Vec<CheckFailure<'a>> {
        self.failures_among(snapshot, &Selection::default())
    }

    /// As [`failures`](Self::failures), for the devices that `selection` chooses from a whole snapshot.
    pub(crate) fn failures_among<'a>(&self, snapshot: &'a Snapshot, selection: &Selection) -> Vec<CheckFailure<'a>> {
        let Check(condition) = self;
        if self.is_on_count() {
            let count = Value::Int(selection.count(snapshot) as i128);
            return Vec::from_iter(
                (!condition.holds_for(&count)).then_some(CheckFailure { gpu: None, found: Ok(count) }),
            );
        }
        let judged = selection.judged(snapshot);
        // Where a filter's value is unknown, there may well be a GPU to check.
        if judged.is_empty() && selection.left_out(snapshot).is_empty() {
            return vec![CheckFailure { gpu: None, found: Err(Missing::other("there is no GPU")) }];
        }
        let is_excused = |row| selection.all && diagnosis::is_withheld_on_purpose(snapshot, row);
        let is_unavailable = |row| Standing::why_unavailable(snapshot, row).is_some() && !is_excused(row);
        let fails = |row: &&'a DeviceReport| is_unavailable(*row) || !condition.holds(snapshot, row);
        let failing = judged.into_iter().filter(fails);
        failing.map(|row| CheckFailure { gpu: Some(row), found: condition.field().get(snapshot, row) }).collect()
    }
}

impl std::str::FromStr for Check {
    type Err = Error;

    fn from_str(text: &str) -> Result<Check, Error> {
        Check::parse(text, &[])
    }
}
