//! Assertions on keys' values, which also report the keys of the catalogue that no assertion covered.

use serde_json::Value as Json;

use super::{Machine, at};

/// Returns whether a key is read only when it is requested by name, so that no full snapshot has it. `smi.rs` checks the
/// values of these keys, except the InfoROM's.
pub fn is_slow(key: &str) -> bool {
    let keys = "nvml.pciSubSystemId nvml.gpuMaxPcieLinkGeneration nvml.displayActive nvml.displayMode \
        nvml.performanceState nvml.fanSpeed nvml.memoryTemperature nvml.utilization.memory \
        nvml.utilization.encoder nvml.utilization.decoder nvml.encoderStats.sessionCount \
        nvml.encoderStats.averageFps nvml.encoderStats.averageLatency nvml.power.average nvml.power.instant \
        nvml.power.enforcedLimit nvml.power.defaultLimit nvml.power.minLimit nvml.power.maxLimit \
        nvml.clock.graphics nvml.clock.mem nvml.clock.video nvml.maxClock.graphics \
        nvml.aggregateEccErrors.corrected nvml.aggregateEccErrors.uncorrected nvml.computeProcesses \
        nvml.inforomCorrupt kernel.root_port_link_speed kernel.mem_busy_percent kernel.freq2_input \
        kernel.pwm1 \
        kernel.root_port_link_width nvml.applicationsClock.graphics nvml.applicationsClock.mem nvml.pendingMigMode \
        nvml.retiredPages.singleBit nvml.retiredPages.doubleBit";
    keys.split(' ').any(|slow| slow == key)
}

pub struct Checklist {
    /// The prefix that `expect` adds to each key.
    prefix: String,
    required: Vec<String>,
    /// Each key that was checked, with the position in `devices` of the device that it was checked on.
    checked: Vec<(String, usize)>,
    devices: Vec<Json>,
}

impl Checklist {
    /// Returns a checklist of the keys that start with `prefix`, such as `hip.`.
    pub fn of_vendor_keys(prefix: &str) -> Checklist {
        Checklist::new(prefix, |key| key["key"].as_str().unwrap().starts_with(prefix))
    }

    /// Returns a checklist of the common and `sycl.` keys that are derived from a key that starts with `prefix`.
    pub fn of_keys_derived_from(prefix: &str) -> Checklist {
        let is_source = |source: &Json| source.as_str().unwrap().starts_with(prefix);
        Checklist::new("", |key| key["sources"].as_array().unwrap().iter().any(is_source))
    }

    fn new(prefix: &str, is_required: impl Fn(&Json) -> bool) -> Checklist {
        let catalogue = Machine::new("").run("keys --json").exits(0).json();
        let keys = catalogue
            .as_array()
            .unwrap()
            .iter()
            .filter(|key| is_required(key) && !is_slow(key["key"].as_str().unwrap()));
        let required: Vec<String> = keys.map(|key| key["key"].as_str().unwrap().into()).collect();
        assert!(!required.is_empty(), "the catalogue has no such key");
        Checklist { prefix: prefix.into(), required, checked: Vec::new(), devices: Vec::new() }
    }

    /// Removes the keys that start with `prefix`, such as those that only another operating system has.
    pub fn without(mut self, prefix: &str) -> Checklist {
        self.required.retain(|key| !key.starts_with(prefix));
        self
    }

    /// Asserts that `device`, an entry of a snapshot, has each key and value in `expected`.
    #[track_caller]
    pub fn expect(&mut self, device: &Json, expected: Json) {
        if self.devices.last() != Some(device) {
            self.devices.push(device.clone());
        }
        for (name, value) in expected.as_object().unwrap() {
            let key = format!("{}{name}", self.prefix);
            assert!(!value.is_null(), "the expected value of {key} is null");
            assert_eq!(at(device, &key), value, "{key} (reason if missing: {})", device["missing"][&key]);
            self.checked.push((key, self.devices.len() - 1));
        }
    }

    #[track_caller]
    pub fn is_complete(&self) -> &Checklist {
        let unchecked: Vec<_> =
            self.required.iter().filter(|key| self.devices_checked_for(key).next().is_none()).collect();
        assert!(unchecked.is_empty(), "no value is checked for {unchecked:?}");
        self
    }

    /// Asserts that swapping any two keys would have failed a check, except for `twins`, which read the same field.
    #[track_caller]
    pub fn tells_apart_all_but(&self, twins: &[(&str, &str)]) {
        let mut always_equal = Vec::new();
        for (position, first) in self.required.iter().enumerate() {
            for second in &self.required[position + 1..] {
                let mut devices = self.devices_checked_for(first).chain(self.devices_checked_for(second));
                if devices.all(|device| at(device, first) == at(device, second)) {
                    always_equal.push((first.as_str(), second.as_str()));
                }
            }
        }
        assert_eq!(always_equal, twins, "these keys were never given different values");
    }

    fn devices_checked_for(&self, key: &str) -> impl Iterator<Item = &Json> {
        self.checked.iter().filter(move |(checked, _)| checked == key).map(|&(_, device)| &self.devices[device])
    }
}
