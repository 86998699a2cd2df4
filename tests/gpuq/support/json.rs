//! Reads keys from JSON.

use serde_json::Value as Json;

pub fn at<'a>(device: &'a Json, key: &str) -> &'a Json {
    key.split('.').fold(device, |json, name| &json[name])
}

/// Formats a value as `-q` prints it.
pub fn bare(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        Json::Array(items) => items.iter().map(bare).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
