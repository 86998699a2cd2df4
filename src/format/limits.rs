//! How large a snapshot may be. It is measured before anything is built, since JSON can grow a hundredfold in memory.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;

/// A snapshot of eight cards is about 60 KiB. Nesting is limited to 128 levels, by serde_json.
pub const MAX_SNAPSHOT_BYTES: usize = 16 << 20;
/// A snapshot of eight cards has about 2,000.
const MAX_VALUES: usize = 500_000;
/// A key's name is its whole path, so one long name above many keys is paid for many times.
const MAX_BYTES_OF_NAMES: usize = 32 << 20;
/// The most labels, documents or error lines in one input.
pub const MAX_HOSTS: usize = 100_000;

pub fn too_many(things: &str) -> String {
    format!("it has more {things} than the limit of {MAX_HOSTS}")
}

/// The JSON document that starts the text, with its length, or why it cannot be built.
pub fn build(text: &[u8]) -> Result<(Json, usize), String> {
    // A short one cannot have too many values, so the usual snapshot is parsed only once.
    let short = first_document(&text[..text.len().min(MAX_VALUES)]).ok();
    match short.filter(|(json, _)| bytes_of_names(json, 0) <= MAX_BYTES_OF_NAMES) {
        Some(built) => Ok(built),
        None => check(text).and_then(|()| first_document(text)),
    }
}

fn first_document(text: &[u8]) -> Result<(Json, usize), String> {
    let mut documents = serde_json::Deserializer::from_slice(text).into_iter();
    let json = documents.next().transpose().map_err(|error| error.to_string())?;
    Ok((json.unwrap_or_default(), documents.byte_offset()))
}

/// What `Measure` would add up.
fn bytes_of_names(json: &Json, path_length: usize) -> usize {
    path_length
        + match json {
            Json::Object(fields) => {
                fields.iter().map(|(name, json)| bytes_of_names(json, path_length + name.len())).sum()
            }
            Json::Array(items) => items.iter().map(|json| bytes_of_names(json, 0)).sum(),
            _ => 0,
        }
}

fn check(text: &[u8]) -> Result<(), String> {
    let totals = Totals::default();
    let mut json = serde_json::Deserializer::from_slice(&text[..text.len().min(MAX_SNAPSHOT_BYTES)]);
    Measure { totals: &totals, path_length: 0 }.deserialize(&mut json).map_err(|error| {
        if let Some(excess) = totals.excess() {
            excess
        } else if error.is_eof() && text.len() > MAX_SNAPSHOT_BYTES {
            format!("a snapshot is larger than the limit of {} MiB", MAX_SNAPSHOT_BYTES >> 20)
        } else if error.is_eof() {
            "the snapshot is cut short".into()
        } else if error.to_string().starts_with("recursion limit") {
            "it nests deeper than the limit of 128 levels".into()
        } else {
            format!("broken JSON: {error}")
        }
    })
}

#[derive(Default)]
struct Totals {
    values: Cell<usize>,
    bytes_of_names: Cell<usize>,
}

impl Totals {
    fn excess(&self) -> Option<String> {
        if self.values.get() > MAX_VALUES {
            Some(format!("a snapshot is past the limit of {} MiB or {MAX_VALUES} values", MAX_SNAPSHOT_BYTES >> 20))
        } else if self.bytes_of_names.get() > MAX_BYTES_OF_NAMES {
            Some(format!("a snapshot's keys, written in full, are past the limit of {} MiB", MAX_BYTES_OF_NAMES >> 20))
        } else {
            None
        }
    }
}

/// Walks one value, and adds it and all that it holds to the totals.
#[derive(Clone, Copy)]
struct Measure<'a> {
    totals: &'a Totals,
    path_length: usize,
}

impl<'de> DeserializeSeed<'de> for Measure<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        self.totals.values.update(|values| values + 1);
        self.totals.bytes_of_names.update(|bytes| bytes + self.path_length);
        match self.totals.excess() {
            Some(excess) => Err(D::Error::custom(excess)),
            None => json.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Measure<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some(name) = object.next_key::<String>()? {
            object.next_value_seed(Measure { path_length: self.path_length + name.len(), ..self })?;
        }
        Ok(())
    }

    /// A list ends a key's path.
    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(Measure { path_length: 0, ..self })?.is_some() {}
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }
}
