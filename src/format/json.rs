//! Converts one snapshot to and from JSON. A dotted key name, such as `memory.total`, becomes nested objects.
//!
//! Keys and fields that this version of gpuq does not recognize are preserved and written back.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Map, Value as Json};

use super::older;
use crate::catalogue::{self, NamedFacts};
use crate::model::{
    BackendReport, Cause, DeviceReport, Entry, Error, Fact, Host, KeyInfo, Missing, SCHEMA, Scope, Snapshot, Value,
    keys,
};

/// The maximum nesting depth of a key in the JSON. Only an unrecognized key can have more components, and the limit
/// keeps the output within the depth that a JSON parser accepts.
const MAX_KEY_DEPTH: usize = 16;

thread_local! {
    /// The facts of one device for each of the last few GPU models that were read from any file. To save memory,
    /// another device of the same model stores only its differences from these facts. The references are weak, so the
    /// facts are freed with the last device that uses them.
    static BASELINES: RefCell<Vec<Weak<[Entry]>>> = RefCell::default();
}

#[derive(Serialize)]
struct Written<'a> {
    schema: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: &'a Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: &'a Option<Scope>,
    host: &'a Host,
    backends: &'a [BackendReport],
    gpus: &'a [DeviceReport],
    unreachable: &'a [DeviceReport],
    #[serde(flatten)]
    unrecognized: &'a Map<String, Json>,
}

#[derive(Deserialize)]
struct Saved {
    time: Option<String>,
    scope: Option<Scope>,
    #[serde(default)]
    host: Host,
    #[serde(default)]
    backends: Vec<BackendReport>,
    #[serde(flatten)]
    unrecognized: Map<String, Json>,
}

impl Serialize for Snapshot {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Snapshot { host, backends, gpus, unreachable, time, scope, unrecognized, title: _ } = self;
        Written { schema: SCHEMA, time, scope, host, backends, gpus, unreachable, unrecognized }.serialize(serializer)
    }
}

impl Serialize for DeviceReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct WrittenDevice<'a> {
            #[serde(flatten)]
            facts: Map<String, Json>,
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            missing_kinds: BTreeMap<&'a str, Cause>,
            subdevices: &'a [DeviceReport],
        }
        let saved = || self.facts.iter().filter(|(key, _)| !self.facts.is_derived(key));
        let (mut facts, missing) = nest(saved().map(|(key, fact)| (key.name(), fact)));
        facts.insert("missing".into(), missing.into());
        let reasons = saved().filter_map(|(key, fact)| Some((key.name(), fact.as_ref().err()?)));
        let missing_kinds =
            reasons.filter(|(_, reason)| !reason.is_inferred()).map(|(name, reason)| (name, reason.cause())).collect();
        WrittenDevice { facts, missing_kinds, subdevices: &self.subdevices }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Snapshot {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Snapshot, D::Error> {
        snapshot(Json::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// Returns two JSON objects: the known values, nested by key name, and a flat map from each missing key to its reason.
pub fn nest<'a>(facts: impl IntoIterator<Item = (&'a str, &'a Fact)>) -> (Map<String, Json>, Map<String, Json>) {
    let (mut values, mut missing) = (Map::new(), Map::new());
    for (name, fact) in facts {
        match fact {
            Ok(value) => insert_at(&mut values, name, value.to_json()),
            Err(reason) => _ = missing.insert(name.into(), reason.to_string().into()),
        }
    }
    (values, missing)
}

fn insert_at(object: &mut Map<String, Json>, path: &str, value: Json) {
    if let Some((head, rest)) = path.split_once('.')
        && path.matches('.').count() < MAX_KEY_DEPTH
        && let Json::Object(inner) = object.entry(head).or_insert_with(|| Map::new().into())
    {
        return insert_at(inner, rest, value);
    }
    object.insert(path.into(), value);
}

pub fn snapshot(json: Json) -> Result<Snapshot, Error> {
    let problem = match (json.get("schema").map(Json::as_u64), json) {
        (Some(Some(1..=SCHEMA)), Json::Object(object)) => match read_snapshot(object) {
            Ok(snapshot) => return Ok(snapshot),
            Err(cause) => format!("a malformed snapshot: {cause}"),
        },
        (Some(Some(newer @ 1..)), _) => {
            format!("the snapshot's schema is {newer}, and this gpuq reads up to {SCHEMA}: upgrade gpuq")
        }
        (Some(_), _) => "the snapshot's schema is not a version number".into(),
        (None, _) => {
            "the JSON has no \"schema\", so it is not a snapshot (save one with gpuq --json, without -q)".into()
        }
    };
    Err(Error::bad_snapshot(problem))
}

fn read_snapshot(mut object: Map<String, Json>) -> Result<Snapshot, String> {
    let gpus = object.shift_remove("gpus").ok_or("missing field `gpus`")?;
    let unreachable = object.shift_remove("unreachable");
    object.shift_remove("schema");
    let Saved { time, scope, host, backends, unrecognized } =
        serde_json::from_value(object.into()).map_err(|error| error.to_string())?;
    let names = scope.as_ref().and_then(|scope| scope.keys.as_ref());
    let asked = names.map(|names| names.iter().filter_map(|name| catalogue::find(name)).collect());
    let reader = DeviceReader { host: &host, asked };
    let (gpus, unreachable) = (reader.devices(Some(gpus))?, reader.devices(unreachable)?);
    let mut snapshot = Snapshot { host, backends, gpus, unreachable, time, scope, unrecognized, title: String::new() };
    older::add_health_checks(&mut snapshot);
    let share = |device: &mut DeviceReport| {
        device.facts = BASELINES.with_borrow_mut(|models| std::mem::take(&mut device.facts).shared_with(models));
    };
    snapshot.all_gpus_mut().for_each(|gpu| gpu.update_all(share));
    Ok(snapshot)
}

/// Parses the devices of one snapshot, which all have the same host and the same requested keys.
struct DeviceReader<'a> {
    host: &'a Host,
    asked: Option<Arc<[&'static KeyInfo]>>,
}

impl DeviceReader<'_> {
    fn devices(&self, list: Option<Json>) -> Result<Vec<DeviceReport>, String> {
        match list {
            None => Ok(Vec::new()),
            Some(Json::Array(devices)) => devices.into_iter().map(|device| self.device(device)).collect(),
            Some(_) => Err("the GPUs are not a list".into()),
        }
    }

    fn device(&self, json: Json) -> Result<DeviceReport, String> {
        let Json::Object(mut object) = json else { return Err("a GPU is not an object".into()) };
        let subdevices =
            self.devices(object.shift_remove("subdevices")).map_err(|cause| format!("subdevices: {cause}"))?;
        let (mut facts, kinds) = (NamedFacts::default(), object.shift_remove("missing_kinds").unwrap_or_default());
        if let Some(Json::Object(missing)) = object.shift_remove("missing") {
            for (name, message) in missing.iter().filter_map(|(name, message)| Some((name, message.as_str()?))) {
                let cause = kinds.get(name).and_then(|cause| Cause::deserialize(cause).ok());
                let reason = cause.map_or_else(|| older::reason(message), |cause| Missing::with_cause(cause, message));
                facts.push(name, Err(reason));
            }
        }
        flatten(object, &mut String::new(), &mut facts);
        let mut facts = facts.into_facts();
        facts.get(keys::INDEX).ok_or("a GPU has no index")?;
        facts.asked = self.asked.clone().or_else(|| older::asked_keys(&facts));
        let mut device = DeviceReport { facts, subdevices };
        catalogue::derive_absent_keys(&mut device, self.host);
        Ok(device)
    }
}

fn flatten(object: Map<String, Json>, path: &mut String, facts: &mut NamedFacts) {
    let start = path.len();
    for (name, json) in object {
        path.push_str(&name);
        match json {
            Json::Object(inner) if !inner.is_empty() => {
                path.push('.');
                flatten(inner, path, facts);
            }
            Json::Null => {}
            leaf => facts.push(path, Ok(Value::from_json(leaf))),
        }
        path.truncate(start);
    }
}
