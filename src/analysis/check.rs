//! Tests a machine against expected values, for `gpuq check`.

use crate::diagnosis::{self, Standing};
use crate::model::{DeviceReport, Error, Missing, Snapshot, Value, keys};
use crate::query::{Condition, Field, Selection};

const COUNT: &str = "count";

/// A condition that every GPU must meet, or a condition on `count`, the number of GPUs.
///
/// A per-GPU condition also fails if its value is unknown, if a GPU is [broken](crate::Standing::Broken) (for example,
/// it has no driver), or if there is no GPU.
#[derive(Clone, Debug)]
pub struct Check(Condition);

/// One failure of a [`Check`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckFailure<'a> {
    /// The device that failed the check. This is `None` if the count is wrong or if there is no GPU.
    pub gpu: Option<&'a DeviceReport>,
    /// The actual value, or the reason why it is missing.
    pub found: Result<Value, Missing>,
}

impl Check {
    /// Parses a check. The syntax is that of [`Condition::parse`], with the additional name `count`.
    pub fn parse(text: &str, snapshots: &[Snapshot]) -> Result<Check, Error> {
        let field = |name: &str| match name.eq_ignore_ascii_case(COUNT) {
            // `count` is not a real key. It is parsed as the key `index`, which is also a plain integer and requires no
            // extra data to be collected.
            true => Ok(Field::from(keys::INDEX.info()).renamed(COUNT)),
            false => Field::parse(name, snapshots),
        };
        let condition = Condition::parse_with(text, snapshots, field)?;
        if condition.other_field().is_some() && condition.fields().any(|field| field.name() == COUNT) {
            return Err(Error::bad_query(format!("in '{text}': count can be compared only with a number")));
        }
        Ok(Check(condition))
    }

    /// Returns the check's condition, which determines the keys that a survey must request.
    pub fn condition(&self) -> &Condition {
        &self.0
    }

    /// Returns whether the check tests the number of GPUs, as opposed to a key of each GPU.
    pub(crate) fn is_on_count(&self) -> bool {
        self.0.field().name() == COUNT
    }

    /// Runs the check on a snapshot and returns the failures. An empty list means that the check passed.
    pub fn failures<'a>(&self, snapshot: &'a Snapshot) -> Vec<CheckFailure<'a>> {
        self.failures_among(snapshot, &Selection::default())
    }

    /// Runs the check on only the selected devices, and returns the failures. The snapshot must contain every GPU.
    pub(crate) fn failures_among<'a>(&self, snapshot: &'a Snapshot, selection: &Selection) -> Vec<CheckFailure<'a>> {
        let Check(condition) = self;
        if self.is_on_count() {
            let count = Value::Int(selection.count(snapshot) as i128);
            let fails = !condition.holds_for(&count);
            return Vec::from_iter(fails.then_some(CheckFailure { gpu: None, found: Ok(count) }));
        }
        let judged = selection.judged(snapshot);
        // "There is no GPU" would be wrong if a GPU was omitted only because a `--where` value is unknown.
        if judged.is_empty() && selection.left_out(snapshot).is_empty() {
            return vec![CheckFailure { gpu: None, found: Err(Missing::other("there is no GPU")) }];
        }
        let is_excused = |device| selection.all && diagnosis::is_withheld_on_purpose(snapshot, device);
        let is_unavailable = |device| Standing::why_unavailable(snapshot, device).is_some() && !is_excused(device);
        let fails = |device: &&'a DeviceReport| is_unavailable(*device) || !condition.holds(snapshot, device);
        let failing = judged.into_iter().filter(fails);
        failing.map(|gpu| CheckFailure { gpu: Some(gpu), found: condition.field().get(snapshot, gpu) }).collect()
    }
}

impl std::str::FromStr for Check {
    type Err = Error;

    fn from_str(text: &str) -> Result<Check, Error> {
        Check::parse(text, &[])
    }
}
