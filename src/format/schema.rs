//! The JSON Schema of a snapshot. Like gpuq's own reader, the schema allows keys and enumeration values that it does
//! not list.

use serde_json::{Value as Json, json};

use crate::catalogue;
use crate::model::{Access, KeyInfo, Os, SCHEMA, Shape, Snapshot, Status};

impl Snapshot {
    /// Returns the JSON Schema for the output of [`to_json`](Self::to_json), as indented JSON.
    pub(crate) fn json_schema() -> String {
        format!("{:#}", schema())
    }
}

fn schema() -> Json {
    let [text, integer, boolean] = ["string", "integer", "boolean"].map(|kind| json!({"type": kind}));
    let list = |items: &Json| json!({"type": "array", "items": items});
    let object =
        |required: &[&str], properties: Json| json!({"type": "object", "required": required, "properties": properties});
    let enumeration = |known: &[&str]| json!({"type": "string", "examples": known});
    let devices = list(&json!({"$ref": "#/$defs/device"}));

    let mut device = object(&["index", "missing", "subdevices"], json!({}));
    for key in catalogue::all() {
        describe(&mut device, key.name(), key);
    }
    device["properties"]["missing"] =
        json!({"type": "object", "additionalProperties": text, "description": "Why each unknown key is unknown"});
    let kinds = ["not-reported", "not-asked", "asleep", "unsupported", "call-failed", "interrupted", "denied", "other"];
    let cause = object(&["kind"], json!({"kind": enumeration(&kinds), "call": text, "code": integer}));
    device["properties"]["missing_kinds"] =
        json!({"type": "object", "additionalProperties": cause, "description": "The kind of each reason in missing"});
    device["properties"]["subdevices"] = devices.clone();
    let scope = object(
        &[],
        json!({"keys": list(&text), "backends": list(&text), "omitted_vendors": list(&text), "active": boolean}),
    );

    let access = enumeration(Access::WORDS);
    let node = object(
        &["path", "access"],
        json!({"path": text, "access": access, "mode": text, "uid": integer, "gid": integer, "group": text}),
    );
    let nic = object(&["name"], json!({"name": text, "address": text, "numa_node": integer, "bridges": list(&text)}));
    let host = object(
        &[],
        json!({
            "name": text, "kernel": text, "os": enumeration(Os::WORDS), "cpu": text, "distribution": text,
            "gpuq_version": text, "container": boolean, "wsl": boolean, "tegra": boolean, "bus_error": text,
            "uid": integer, "groups": list(&integer), "variables": {"type": "object", "additionalProperties": text},
            "nodes": list(&node), "nics": list(&nic), "address_space_limit": integer,
        }),
    );
    let rejected =
        object(&["library", "error"], json!({"library": text, "error": text, "stub": boolean, "variable": text}));
    let driver =
        object(&["devices"], json!({"name": text, "version": text, "api_version": text, "devices": list(&integer)}));
    let backend = object(
        &["name", "status", "drivers"],
        json!({
            "name": text, "status": enumeration(Status::WORDS), "message": text, "call": text, "code": integer,
            "library": text, "outside_library_path": boolean, "library_version": text, "icd_file": text,
            "rejected": list(&rejected), "drivers": list(&driver),
        }),
    );
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "gpuq snapshot",
        "type": "object",
        "required": ["schema", "host", "backends", "gpus", "unreachable"],
        "properties": {
            "schema": {"const": SCHEMA}, "time": {"type": "string", "format": "date-time"}, "scope": scope,
            "host": host, "backends": list(&backend), "gpus": devices, "unreachable": devices,
        },
        "$defs": {"device": device},
    })
}

fn describe(object: &mut Json, path: &str, key: &KeyInfo) {
    if let Some((head, rest)) = path.split_once('.') {
        object["properties"][head]["type"] = "object".into();
        return describe(&mut object["properties"][head], rest, key);
    }
    let kind = match key.shape {
        Shape::Boolean => "boolean",
        Shape::Integer => "integer",
        Shape::Number => "number",
        Shape::Text => "string",
        Shape::Record => "object",
    };
    let mut value =
        if key.is_list() { json!({"type": "array", "items": {"type": kind}}) } else { json!({"type": kind}) };
    value["description"] = format!("{} ({})", key.meaning(), key.unit().name()).into();
    object["properties"][path] = value;
}
