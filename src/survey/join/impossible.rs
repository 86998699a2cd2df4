//! Discards impossible values of vendor-independent keys such as `temperature`. Such values come from counters that
//! wrap around and from drivers' placeholder values.

use crate::backend::nvml;
use crate::model::{Facts, KeyInfo, Missing, Value, keys};
use crate::vendor_spec::health::{PLAUSIBLE_TEMPERATURES, is_plausible_count};

/// An upper bound for any memory size, based on the widest virtual address space.
const MAX_BYTES: u64 = 1 << 57;

/// The greatest plausible value of each key, in the key's own unit.
const MAXIMUMS: [(&KeyInfo, f64); 8] = [
    (keys::TEMPERATURE.info(), *PLAUSIBLE_TEMPERATURES.end() as f64),
    (keys::POWER_DRAW.info(), 1e4),
    (keys::POWER_LIMIT.info(), 1e4),
    (keys::COMPUTE_CLOCK_NOW.info(), 2e4),
    (keys::MEMORY_TOTAL.info(), MAX_BYTES as f64),
    (keys::MEMORY_SHARED.info(), MAX_BYTES as f64),
    (keys::MEMORY_USED.info(), MAX_BYTES as f64),
    (keys::MEMORY_FREE.info(), MAX_BYTES as f64),
];

pub fn discard(facts: &mut Facts, is_container: bool) {
    let number = |facts: &Facts, key: &KeyInfo| match facts.value(key)? {
        Value::Fraction(number) => Some(*number),
        other => other.as_int().map(|number| number as f64),
    };
    for (key, maximum) in MAXIMUMS {
        discard_if(facts, key, number(facts, key) > Some(maximum));
    }
    let total = facts.get(keys::MEMORY_TOTAL);
    for key in [keys::MEMORY_USED, keys::MEMORY_FREE] {
        discard_if(facts, key.info(), total.is_some() && facts.get(key) > total);
    }
    for key in [keys::ECC_CORRECTED, keys::ECC_UNCORRECTED] {
        discard_if(facts, key.info(), facts.get(key).is_some_and(|count| !is_plausible_count(count)));
    }
    discard_process_memory(facts);
    if is_container {
        discard_empty_process_list(facts);
    }
}

fn discard_if(facts: &mut Facts, key: &'static KeyInfo, is_impossible: bool) {
    if let Some(value) = facts.value(key).filter(|_| is_impossible) {
        facts.insert(key, Err(Missing::impossible(value)));
    }
}

/// Discards a process's memory usage if it is implausibly large. The limit is higher than the GPU's memory, because
/// some drivers also count the buffers that they have evicted to system memory.
fn discard_process_memory(facts: &mut Facts) {
    let Some(mut processes) = facts.get(keys::PROCESSES) else { return };
    let total = facts.get(keys::MEMORY_TOTAL);
    let maximum = total.map_or(MAX_BYTES, |total| total + facts.get(keys::MEMORY_SHARED).unwrap_or(0).max(total));
    for process in &mut processes {
        process.memory.take_if(|bytes| *bytes > maximum);
    }
    facts.set(keys::PROCESSES, processes);
}

/// Marks an empty process list as unknown if GPU memory is in use. This is for containers, where NVML omits the
/// processes of other PID namespaces.
fn discard_empty_process_list(facts: &mut Facts) {
    /// A threshold above the memory that the driver uses by itself, and below the memory that one context uses.
    const MIN_USED: u64 = 256 << 20;
    let is_in_use = facts.get(nvml::MEMORY_USED) > Some(MIN_USED) && facts.has(&nvml::MEMORY_RESERVED);
    if is_in_use && facts.get(keys::PROCESS_COUNT) == Some(0) {
        for key in [keys::PROCESS_COUNT.info(), keys::PROCESSES.info()] {
            facts.insert(key, Err(Missing::other("its memory is in use by processes outside this container")));
        }
    }
}
