//! [`Value`] and [`Record`], which hold the value of a key of any type.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

/// An untyped value, as stored in a snapshot. This is used for keys that are chosen at run time.
///
/// A value is displayed as `gpuq -q` prints it: a list is separated by commas, and a record is written as JSON.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// A boolean.
    Bool(bool),
    /// An integer. The type is wide enough for both `i64` and `u64`.
    Int(i128),
    /// A floating-point number.
    Fraction(f64),
    /// Text, as reported by the driver or read from a file.
    Text(String),
    /// A list of values.
    List(Vec<Value>),
    /// A set of named fields, used as an item of a list.
    Record(Record),
    /// A missing item in a list, or a missing field in a record.
    Null,
}

/// An ordered set of named fields, such as the PID, user, name and memory of a process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Record(pub(crate) Vec<(String, Value)>);

impl Record {
    /// Returns the value of the field with the given name, if there is one.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.fields().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// Returns an iterator over the names and values of the fields.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}

impl Value {
    /// Returns the value if it is an integer.
    pub fn as_int(&self) -> Option<i128> {
        if let Value::Int(number) = self { Some(*number) } else { None }
    }

    /// Returns the value as an `f64` if it is an integer or a floating-point number.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Value::Int(number) => Some(*number as f64),
            Value::Fraction(number) => Some(*number),
            _ => None,
        }
    }

    /// Returns the value if it is text.
    pub fn as_str(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    /// Returns the value if it is a boolean. An integer is treated as a flag, which is `true` unless it is 0.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Value::Bool(flag) => Some(*flag),
            Value::Int(number) => Some(*number != 0),
            _ => None,
        }
    }

    /// Returns the items if the value is a list, or an empty slice otherwise.
    pub fn items(&self) -> &[Value] {
        if let Value::List(items) = self { items } else { &[] }
    }

    /// Converts a float to a value. A whole number such as 700.0 becomes an `Int`, so that equal numbers compare equal.
    /// A float above 2^53 stays a `Fraction`, because it may not be exact.
    pub(crate) fn number(number: f64) -> Value {
        let is_whole = number.fract() == 0.0 && number.abs() <= (1u64 << 53) as f64;
        if is_whole { Value::Int(number as i128) } else { Value::Fraction(number) }
    }

    pub(crate) fn from_json(json: Json) -> Value {
        match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(flag),
            Json::Number(number) => match number.as_i128() {
                Some(integer) => Value::Int(integer),
                None => number.as_f64().map_or(Value::Null, Value::number),
            },
            Json::String(text) => Value::Text(text),
            Json::Array(items) => Value::List(items.into_iter().map(Value::from_json).collect()),
            Json::Object(fields) => {
                Value::Record(Record(fields.into_iter().map(|(name, json)| (name, Value::from_json(json))).collect()))
            }
        }
    }

    pub(crate) fn to_json(&self) -> Json {
        match self {
            Value::Bool(flag) => (*flag).into(),
            Value::Int(number) => serde_json::Number::from_i128(*number).map_or((*number as f64).into(), Json::Number),
            Value::Fraction(number) => (*number).into(),
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Value::to_json).collect(),
            Value::Record(record) => record.fields().map(|(name, value)| (name, value.to_json())).collect(),
            Value::Null => Json::Null,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Bool(flag) => flag.fmt(f),
            Value::Int(number) => number.fmt(f),
            Value::Text(text) => text.fmt(f),
            Value::List(items) => items.iter().map(Value::to_string).collect::<Vec<_>>().join(",").fmt(f),
            Value::Fraction(_) | Value::Record(_) | Value::Null => self.to_json().to_string().fmt(f),
        }
    }
}

/// Floating-point numbers are compared by their bits, so that values can implement `Eq` and `Hash`.
impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Int(a), Value::Int(b)) => a == b,
            (Value::Fraction(a), Value::Fraction(b)) => a.to_bits() == b.to_bits(),
            (Value::Text(a), Value::Text(b)) => a == b,
            (Value::List(a), Value::List(b)) => a == b,
            (Value::Record(a), Value::Record(b)) => a == b,
            (Value::Null, Value::Null) => true,
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Bool(flag) => flag.hash(state),
            Value::Int(number) => number.hash(state),
            Value::Fraction(number) => number.to_bits().hash(state),
            Value::Text(text) => text.hash(state),
            Value::List(items) => items.hash(state),
            Value::Record(record) => record.hash(state),
            Value::Null => {}
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        Json::deserialize(deserializer).map(Value::from_json)
    }
}
