//! Finds the GPUs whose memory bandwidth, as `gpuq test` measured it, is far below that of other GPUs of the same model.

use std::collections::HashMap;

use super::difference::Change;
use super::profile::Subject;
use crate::model::{DeviceReport, Value, grouped, keys, test_keys};

/// A GPU is slow if its bandwidth is less than this percentage of the median.
const SLOW_PERCENT: u128 = 80;

/// What must be equal for two bandwidths to be comparable: the GPU's name, its memory size, its number of subdevices, and
/// whether the timed memory had the usual size, since a cache holds more of a smaller one.
type Model = (String, Option<u64>, usize, bool);

fn measurement(gpu: &DeviceReport) -> Option<(Model, u64)> {
    let speed = gpu.facts.get(test_keys::BANDWIDTH)?;
    // Drivers reserve slightly different amounts of memory.
    let gibibytes = gpu.facts.get(keys::MEMORY_TOTAL).map(|bytes| bytes.div_ceil(4 << 30));
    let is_small =
        gpu.with_subdevices().filter_map(|one| one.facts.get(test_keys::MEMORY_VERIFIED)).any(|bytes| bytes < 1 << 30);
    Some(((gpu.title(), gibibytes, gpu.subdevices.len(), is_small), speed))
}

/// The median bandwidth of each model. Of two middle values, the higher one is used, so the slower of two GPUs is found.
pub struct Medians(HashMap<Model, u64>);

impl Medians {
    pub fn of<'a>(gpus: impl Iterator<Item = &'a DeviceReport>) -> Medians {
        let median = |(model, mut speeds): (Model, Vec<u64>)| {
            let middle = speeds.len() / 2;
            (model, *speeds.select_nth_unstable(middle).1)
        };
        Medians(grouped(gpus.filter_map(measurement)).into_iter().map(median).collect())
    }

    /// Returns a change from the median to the GPU's own bandwidth, if the GPU is slow.
    pub fn shortfall(&self, gpu: &DeviceReport) -> Option<Change> {
        let (model, speed) = measurement(gpu)?;
        let median =
            *self.0.get(&model).filter(|&&median| u128::from(speed) * 100 < u128::from(median) * SLOW_PERCENT)?;
        let [expected, found] = [median, speed].map(|speed| Some(Value::Int(speed.into())));
        let item = (None, Subject::Key(test_keys::BANDWIDTH.info().clone()));
        Some(Change { item, gpu: Some(gpu.label()), expected, found, is_split: false })
    }

    /// Returns the changes for the slow GPUs on either side of a comparison.
    pub fn between(before: &[DeviceReport], after: &[DeviceReport]) -> Vec<Change> {
        let medians = Medians::of(before.iter().chain(after));
        let pairs =
            before.iter().zip(after).filter(|(a, b)| medians.shortfall(a).is_some() != medians.shortfall(b).is_some());
        let change = |(a, b): (&DeviceReport, &DeviceReport)| {
            let [expected, found] = [a, b].map(|gpu| gpu.facts.value(&test_keys::BANDWIDTH).cloned());
            Some(Change { expected, found, ..medians.shortfall(b).or(medians.shortfall(a))? })
        };
        pairs.filter_map(change).collect()
    }
}
