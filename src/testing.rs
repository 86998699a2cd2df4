//! Helpers for the unit tests.

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value as Json;

use crate::catalogue;
use crate::model::{Facts, Host, KeyInfo, Missing, Value};

/// Returns a proptest configuration with a fixed seed and few cases, so that tests are fast and reproducible.
pub fn seeded() -> Config {
    Config { cases: 256, rng_seed: RngSeed::Fixed(0x6770_7571), failure_persistence: None, ..Config::default() }
}

fn key(name: &str) -> &'static KeyInfo {
    catalogue::find(name).unwrap_or_else(|| panic!("there is no key {name}"))
}

/// Builds facts from a JSON object of key names and values. A string that starts with `?` becomes the reason for a
/// missing value.
pub fn facts(json: Json) -> Facts {
    let mut facts = Facts::default();
    for (name, value) in json.as_object().unwrap() {
        let reason = value.as_str().and_then(|text| text.strip_prefix('?')).map(Missing::other);
        facts.insert(key(name), reason.map_or_else(|| Ok(Value::from_json(value.clone())), Err));
    }
    facts
}

/// Formats the values of the space-separated keys in `names`, joined by `|`. A missing value is shown as `?` and its
/// reason, and a key with no entry as `-`.
pub fn show(facts: &Facts, names: &str) -> String {
    let show_one = |name: &str| match facts.fact(key(name)) {
        Some(Ok(value)) => value.to_string(),
        Some(Err(reason)) => format!("?{reason}"),
        None => "-".into(),
    };
    names.split(' ').map(show_one).collect::<Vec<_>>().join("|")
}

/// Returns a host whose environment variables are the given space-separated `NAME=value` pairs.
pub fn host(assignments: &str) -> Host {
    let pairs = assignments.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    Host { variables: pairs.map(|(name, value)| (name.into(), value.into())).collect(), ..Host::default() }
}
