//! Parses the stream of events from a probe process into a report. Size limits protect against a corrupt or endless
//! stream.

use super::job::{Job, ProbeReport};
use crate::backend::protocol::{DeviceId, Event, Failure, FailureKind, MAX_DEVICES};
use crate::model::{Driver, Fact, Missing, Status};
use crate::runner::Listener;
use crate::{catalogue, os};

/// The limit on a probe's total output. It is many times the output for the maximum number of devices and their
/// processes.
const MAX_BYTES: usize = 32 << 20;
/// The limit on one line. A GPU's process list is sent as one line, and this limit allows 40,000 processes.
const MAX_LINE_LENGTH: usize = 4 << 20;

pub struct Collector {
    pub report: ProbeReport,
    /// The library name that the probe most recently passed to the dynamic linker.
    pub loading: Option<String>,
    pub call: Option<String>,
    pub is_paused: bool,
    unfinished_line: Vec<u8>,
    bytes: usize,
}

impl Listener for Collector {
    fn has_ended(&self) -> bool {
        self.report.outcome.status != Status::Skipped
    }

    fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.has_ended() {
                return;
            }
            self.bytes += piece.len();
            self.unfinished_line.extend(piece);
            if self.bytes > MAX_BYTES || self.unfinished_line.len() > MAX_LINE_LENGTH {
                return self.abort(Status::Crashed, "exceeded the output limit");
            }
            if piece.ends_with(b"\n") {
                // Ignore a line that is not an event, because a vendor's library may write its own text to gpuq's pipe.
                if let Ok(event) = serde_json::from_slice(&self.unfinished_line) {
                    self.apply(event);
                }
                self.unfinished_line.clear();
            }
        }
    }
}

impl Collector {
    pub fn new(job: Job) -> Collector {
        let report = ProbeReport::new(job);
        Collector { report, loading: None, call: None, is_paused: false, unfinished_line: Vec::new(), bytes: 0 }
    }

    /// Ends the report of a probe that crashed or timed out, and records the call that the probe was in.
    pub fn abort(&mut self, status: Status, what_happened: &str) {
        if self.has_ended() {
            return;
        }
        // A paused probe that has already reported its devices is treated as successful. After the pause, it would only
        // have read some values a second time.
        if self.is_paused && !self.report.devices.is_empty() {
            return self.finish(Ok(()));
        }
        self.report.never_started = status == Status::Crashed && self.call.is_none() && self.loading.is_none();
        let backend = &mut self.report.outcome;
        backend.library = backend.library.take().or_else(|| self.loading.clone());
        backend.message = Some(match &self.call {
            Some(call) => format!("{what_happened} in {call}"),
            None => format!("{what_happened} before its first call"),
        });
        backend.status = status;
        backend.call = self.call.clone();
    }

    fn apply(&mut self, event: Event) {
        let report = &mut self.report;
        match event {
            Event::Call(call) => self.call = Some(call),
            Event::Loading(candidate) => self.loading = Some(candidate),
            Event::Rejected(rejected) => {
                // A library gives the same error when it is loaded by name and then by full path. Keep only the later
                // attempt, because the path is more informative.
                report.outcome.rejected.retain(|earlier| earlier.error != rejected.error);
                report.outcome.rejected.push(rejected);
            }
            Event::Loaded { path, real_path, is_outside_library_path } => {
                report.outcome.outside_library_path = is_outside_library_path;
                report.outcome.library = Some(path);
                report.outcome.library_version = os::library_version(real_path.as_ref());
                report.real_library = Some(real_path.into());
            }
            Event::Driver(position, driver) => {
                let (drivers, position) = (&mut report.outcome.drivers, position.min(MAX_DEVICES) as usize);
                drivers.resize(drivers.len().max(position + 1), Driver::default());
                drivers[position] = driver;
            }
            Event::Known(device, name, value) => self.record(device, &name, Ok(value)),
            Event::Unknown(device, name, cause, message) => {
                self.record(device, &name, Err(Missing::with_cause(cause, message)))
            }
            Event::Node(node) => _ = report.nodes.insert(node.path.clone(), node),
            Event::Nics(nics) => report.nics = nics,
            Event::Paused => self.is_paused = true,
            Event::Test(_) => {}
            Event::Done(outcome) => self.finish(outcome),
        }
    }

    /// Stores a fact about a device. A key that does not belong to the probe's own backend is ignored.
    fn record(&mut self, device: DeviceId, name: &str, fact: Fact) {
        if let Some(key) = catalogue::find(name).filter(|key| key.backend() == Some(self.report.backend())) {
            self.report.devices.entry(device).or_default().insert(key, fact);
        }
    }

    fn finish(&mut self, outcome: Result<(), Failure>) {
        let backend = &mut self.report.outcome;
        backend.status = Status::Ok;
        if let Err(Failure { kind, message, call, code }) = outcome {
            backend.status = if kind == FailureKind::NotInstalled { Status::NotInstalled } else { Status::Failed };
            (backend.message, backend.call, backend.code) = (Some(message), call, code);
            self.report.failure = Some(kind);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::backend::hip;
    use crate::model::{Facts, Value};
    use crate::testing::seeded;

    fn collect(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> ProbeReport {
        let mut collector = Collector::new(Job::new(&hip::SPEC));
        pieces.into_iter().for_each(|piece| collector.feed(piece.as_ref()));
        collector.abort(Status::Crashed, "ended");
        collector.report
    }

    fn line(event: &Event) -> Vec<u8> {
        format!("{}\n", serde_json::json!(event)).into_bytes()
    }

    fn any_event() -> impl Strategy<Value = Event> {
        let key = prop::sample::select(vec!["hip.name", "hip.index", "cuda.name", "name", "nonsense"]);
        prop_oneof![
            any::<String>().prop_map(Event::Call),
            any::<u32>().prop_map(|position| Event::Driver(position, Driver::default())),
            (any::<(u32, Option<u32>, i64)>(), key).prop_map(|((index, sub, value), key)| Event::Known(
                DeviceId(index, sub),
                key.into(),
                Value::Int(value.into())
            )),
            Just(Event::Paused),
            Just(Event::Done(Ok(()))),
        ]
    }

    #[test]
    fn an_endless_line_ends_the_probe() {
        let report = collect(std::iter::repeat_n([b'x'; 4096], 2048));
        assert!(report.outcome.message.unwrap().contains("output limit"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_stream_yields_only_the_backends_own_keys(
            events in prop::collection::vec(any_event(), 1..12),
            damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..6),
        ) {
            let mut stream: Vec<u8> = events.iter().flat_map(line).collect();
            for (at, byte) in damage {
                *at.get_mut(&mut stream) = byte;
            }
            let report = collect([stream]);
            prop_assert!(report.devices.values().flat_map(Facts::iter).all(|(key, _)| key.backend() == Some(hip::BACKEND)));
        }

        #[test]
        fn a_fact_survives_noise_and_any_split(name: String, noise: Vec<u8>, size in 1usize..50) {
            let fact = line(&Event::Known(DeviceId(0, None), "hip.name".into(), Value::Text(name.clone())));
            let report = collect([&noise, &b"\n"[..], &fact, &noise].concat().chunks(size));
            prop_assert_eq!(report.devices[&DeviceId(0, None)].text(hip::NAME), Some(name.as_str()));
        }
    }
}
