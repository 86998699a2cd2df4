//! The Rust types that a key's value can have, and their conversions to and from [`Value`].

use super::address::PciAddress;
use super::arch::Arch;
use super::device_type::DeviceType;
use super::health::Health;
use super::process::Process;
use super::reservation::Reservation;
use super::runtime_index::RuntimeIndex;
use super::value::{Record, Value};
use super::vendor::Vendor;

/// A type that the value of a [`Key`](crate::Key) can have. This trait is sealed, and cannot be implemented outside
/// gpuq.
pub trait KeyType: Convert {}

impl<T: Convert> KeyType for T {}

/// The JSON type of a value, or of each item if the value is a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Boolean,
    Integer,
    Number,
    Text,
    Record,
}

pub trait Convert: Sized {
    const SHAPE: Shape;
    const IS_LIST: bool = false;

    /// Converts an untyped value. Returns `None` if the value has a different type, which happens only in an edited
    /// snapshot.
    fn from_value(value: &Value) -> Option<Self>;

    fn into_value(self) -> Value;
}

/// Implements `Convert`. Each line gives a type, its JSON shape, the conversion from `Value` and the conversion to
/// `Value`.
macro_rules! convert {
    ($($type:ty: $shape:ident, $from:expr, $into:expr;)*) => {$(
        impl Convert for $type {
            const SHAPE: Shape = Shape::$shape;

            fn from_value(value: &Value) -> Option<$type> {
                let from: fn(&Value) -> Option<$type> = $from;
                from(value)
            }

            fn into_value(self) -> Value {
                let into: fn($type) -> Value = $into;
                into(self)
            }
        }
    )*};
}

convert! {
    bool: Boolean, Value::as_bool, Value::Bool;
    i32: Integer, integer, |number| Value::Int(number.into());
    u32: Integer, integer, |number| Value::Int(number.into());
    i64: Integer, integer, |number| Value::Int(number.into());
    u64: Integer, integer, |number| Value::Int(number.into());
    usize: Integer, integer, |number| Value::Int(number as i128);
    f64: Number, Value::as_f64, Value::number;
    String: Text, |value| value.as_str().map(Into::into), Value::Text;
    Arch: Text, |value| Arch::new(value.as_str()?), text;
    PciAddress: Text, |value| PciAddress::parse(value.as_str()?), text;
    RuntimeIndex: Text, |value| RuntimeIndex::parse(value.as_str()?), text;
    Vendor: Text, |value| value.as_str().map(Vendor::named), text;
    DeviceType: Text, |value| value.as_str().map(DeviceType::named), |kind| text(kind.name());
    Health: Text, |value| value.as_str().map(Health::named), |health| text(health.name());
    Record: Record, record, Value::Record;
        Process: Record, |value| Process::of(&record(value)?), |process| Value::Record(process.into_record());
    Reservation: Record, reservation, reservation_record;
}

impl Record {
    /// Returns the value of a field, converted to `T`.
    pub(crate) fn field<T: Convert>(&self, name: &str) -> Option<T> {
        T::from_value(self.get(name)?)
    }

    /// Appends a field. `None` is stored as `Value::Null`, so that all records in a list have the same fields.
    pub(crate) fn with<T: Convert>(mut self, name: &str, value: Option<T>) -> Record {
        self.0.push((name.into(), value.map_or(Value::Null, T::into_value)));
        self
    }
}

impl<T: Convert> Convert for Vec<T> {
    const SHAPE: Shape = T::SHAPE;
    const IS_LIST: bool = true;

    fn from_value(value: &Value) -> Option<Vec<T>> {
        let Value::List(items) = value else { return None };
        items.iter().map(T::from_value).collect()
    }

    fn into_value(self) -> Value {
        Value::List(self.into_iter().map(T::into_value).collect())
    }
}

fn integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    value.as_int()?.try_into().ok()
}

fn record(value: &Value) -> Option<Record> {
    if let Value::Record(record) = value { Some(record.clone()) } else { None }
}

impl Process {
    pub(crate) fn of(record: &Record) -> Option<Process> {
        let [user, name, job, container, started] =
            ["user", "name", "job", "container", "started"].map(|name| record.field(name));
        Some(Process { pid: record.field("pid")?, user, name, memory: record.field("memory"), job, container, started })
    }

    fn into_record(self) -> Record {
        let memory = self.memory;
        self.record_with(&[("memory", memory)])
    }

    /// Returns a record in which the given sizes take the place of the field `memory`.
    pub(crate) fn record_with(self, sizes: &[(&str, Option<u64>)]) -> Record {
        let record = Record::default().with("pid", Some(self.pid)).with("user", self.user).with("name", self.name);
        let record = sizes.iter().fold(record, |record, &(name, bytes)| record.with(name, bytes));
        record.with("job", self.job).with("container", self.container).with("started", self.started)
    }
}

fn reservation(value: &Value) -> Option<Reservation> {
    let record = record(value)?;
    let (pid, user, name) = (record.field("pid"), record.field("user"), record.field("name"));
    Some(Reservation { pid, user, name, exclusive: record.field("exclusive")?, inherited: record.field("inherited")? })
}

fn reservation_record(Reservation { pid, user, name, exclusive, inherited }: Reservation) -> Value {
    let holder = Record::default().with("pid", pid).with("user", user).with("name", name);
    Value::Record(holder.with("exclusive", Some(exclusive)).with("inherited", Some(inherited)))
}

fn text(shown: impl ToString) -> Value {
    Value::Text(shown.to_string())
}
