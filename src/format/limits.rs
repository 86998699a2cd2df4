//! Size limits for an input and for each snapshot in it. They are needed because parsed JSON can take a hundred times
//! as much memory as its text.

use std::io;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value as Json;

/// The maximum size of one input, which is enough for about 20,000 nodes with eight GPUs each.
pub const MAX_INPUT_BYTES: usize = 1 << 30;
/// An input that has no JSON within this many bytes is rejected without reading the rest.
pub const MAX_BYTES_BEFORE_JSON: usize = 16 << 20;
/// The maximum number of distinct `HOST: ` line prefixes, of JSON documents, or of error lines in one input.
pub const MAX_HOSTS: usize = 100_000;
/// The maximum size of one snapshot. A snapshot of eight GPUs takes about 60 KiB.
const MAX_SNAPSHOT_BYTES: usize = 16 << 20;
/// The maximum number of JSON values in one snapshot. A snapshot of eight GPUs has about 2,000.
const MAX_VALUES: usize = 500_000;
/// The maximum total length of a snapshot's key names. A key's name is its full JSON path, so a long object name is
/// stored again for every key below that object.
const MAX_BYTES_OF_NAMES: usize = 32 << 20;

pub fn too_many(things: &str) -> io::Error {
    io::Error::other(format!("the input has more {things} than the limit of {MAX_HOSTS}"))
}

pub fn too_large() -> io::Error {
    io::Error::other(format!("the input is larger than the limit of {} GiB", MAX_INPUT_BYTES >> 30))
}

/// Parses the JSON document at the start of `text`, and returns it with its length in bytes. Fails if the document is
/// malformed or exceeds a limit, including serde_json's own limit of 128 nesting levels.
pub fn parse(text: &[u8]) -> Result<(Json, usize), String> {
    let explain = |error: serde_json::Error| match error.is_eof() {
        true if text.len() <= MAX_SNAPSHOT_BYTES => "the snapshot is truncated".into(),
        true => format!("a snapshot is larger than the limit of {} MiB", MAX_SNAPSHOT_BYTES >> 20),
        false if error.to_string().starts_with("recursion limit") => {
            "the JSON nests deeper than the limit of 128 levels".into()
        }
        false => format!("broken JSON: {error}"),
    };
    // Each value takes at least one byte, so a document of at most `MAX_VALUES` bytes is within the limit on values.
    // Only a longer document needs an extra pass to count its values.
    let (json, length) = match first_document(text, MAX_VALUES) {
        Err(error) if error.is_eof() => {
            let (IgnoredAny, length) = first_document(text, MAX_SNAPSHOT_BYTES).map_err(explain)?;
            if memchr::memchr3_iter(b',', b'[', b'{', &text[..length]).count() > MAX_VALUES {
                return Err(format!("a snapshot has more than the limit of {MAX_VALUES} values"));
            }
            first_document(text, length)
        }
        outcome => outcome,
    }
    .map_err(explain)?;
    if bytes_of_names(&json, 0) > MAX_BYTES_OF_NAMES {
        return Err(format!("a snapshot's key names exceed the limit of {} MiB", MAX_BYTES_OF_NAMES >> 20));
    }
    Ok((json, length))
}

fn first_document<T: DeserializeOwned + Default>(text: &[u8], max_length: usize) -> serde_json::Result<(T, usize)> {
    let mut documents = serde_json::Deserializer::from_slice(&text[..text.len().min(max_length)]).into_iter();
    Ok((documents.next().transpose()?.unwrap_or_default(), documents.byte_offset()))
}

/// Returns the total length of the paths of all values in `json`. The path starts again from zero inside an array,
/// because a key's name never continues through one.
fn bytes_of_names(json: &Json, path_length: usize) -> usize {
    let nested = match json {
        Json::Object(fields) => fields.iter().map(|(name, json)| bytes_of_names(json, path_length + name.len())).sum(),
        Json::Array(items) => items.iter().map(|json| bytes_of_names(json, 0)).sum(),
        _ => 0,
    };
    path_length + nested
}
