//! Keys, and what a table declares about each of them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Deref;

use super::backend::Backend;
pub(crate) use super::key_table::keys;
use super::key_type::{Convert, Shape};
use super::missing::Missing;
use super::row::{Nature, Privacy, Row, Split};
use super::unit::Unit;
use super::vendor::Vendor;

/// A key whose value is a `T`. The constants are in [`keys`](crate::keys).
pub struct Key<T> {
    info: &'static KeyInfo,
    value: PhantomData<fn() -> T>,
}

impl<T> Key<T> {
    pub(crate) const fn new(info: &'static KeyInfo) -> Key<T> {
        Key { info, value: PhantomData }
    }

    /// The key without its type. `&key` gives the same.
    pub const fn info(self) -> &'static KeyInfo {
        self.info
    }
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Key<T> {
        *self
    }
}

impl<T> Copy for Key<T> {}

impl<T> Deref for Key<T> {
    type Target = KeyInfo;

    fn deref(&self) -> &KeyInfo {
        self.info
    }
}

impl<T> fmt::Debug for Key<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.info.fmt(f)
    }
}

/// Whose keys a table holds, and where they stand in a report.
#[derive(Clone, Copy)]
pub struct Table {
    /// The owner's place, then the table's among the owner's tables.
    order: (u8, u8),
    backend: Option<Backend>,
    vendor: Option<Vendor>,
}

impl Table {
    /// For keys that are derived from others.
    pub const fn derived(report_position: u8) -> Table {
        Table { order: (report_position, 0), backend: None, vendor: None }
    }

    pub const fn of(backend: Backend, number: u8) -> Table {
        Table { order: (backend.0.report_position, number), backend: Some(backend), vendor: backend.0.vendor }
    }

    /// For keys that only one vendor's devices have, of a backend that lists every vendor's.
    pub const fn only(self, vendor: Vendor) -> Table {
        Table { vendor: Some(vendor), ..self }
    }

    const fn order_of(self, position: u16) -> u32 {
        let ((report_position, number), [high, low]) = (self.order, position.to_be_bytes());
        u32::from_be_bytes([report_position, number, high, low])
    }
}

/// What neighbouring rows share.
pub struct Group {
    pub table: Table,
    pub section: &'static str,
    pub origin: &'static str,
}

const COMMON_POSITION: u8 = 0;
const UNRECOGNIZED_POSITION: u8 = u8::MAX;
static UNRECOGNIZED: Group =
    Group { table: Table::derived(UNRECOGNIZED_POSITION), section: "From a newer gpuq", origin: "" };

/// A key without its Rust type: its name, label and unit. Keys are ordered as a report has them.
#[derive(Clone)]
pub struct KeyInfo {
    name: Cow<'static, str>,
    group: &'static Group,
    /// Its place in a report, as one number, since comparing keys is most of what a join does.
    order: u32,
    is_list: bool,
    pub(crate) shape: Shape,
    pub(crate) row: Row,
}

impl KeyInfo {
    /// This runs in the compiler, so a unit that does not fit the type is an error there.
    pub(crate) const fn new<T: Convert>(name: &'static str, group: &'static Group, position: u16, row: Row) -> KeyInfo {
        assert!(row.unit.is_text() == matches!(T::SHAPE, Shape::Text), "only text has a unit of text");
        assert!(matches!(row.unit, Unit::Bool) == matches!(T::SHAPE, Shape::Boolean), "only a bool has the unit Bool");
        let order = group.table.order_of(position);
        KeyInfo { name: Cow::Borrowed(name), group, order, is_list: T::IS_LIST, shape: T::SHAPE, row }
    }

    /// A key that a snapshot has and this gpuq does not know.
    pub(crate) fn unrecognized(name: &str) -> KeyInfo {
        let (name, row) = (Cow::Owned(name.into()), Row::new(Unit::Unknown, ""));
        KeyInfo {
            name,
            group: &UNRECOGNIZED,
            order: UNRECOGNIZED.table.order_of(0),
            is_list: false,
            shape: Shape::Text,
            row,
        }
    }

    /// As `gpuq -q` takes it. It is also the key's path in JSON.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The vendor's own name for it: the name without its backend.
    pub fn field(&self) -> &str {
        match self.name.split_once('.') {
            Some((_, field)) if !self.is_common() && !self.is_unrecognized() => field,
            _ => &self.name,
        }
    }

    /// A few words that make sense alone.
    pub fn label(&self) -> &str {
        if self.is_unrecognized() { &self.name } else { self.row.label }
    }

    /// Returns the label in this vendor's terms, such as "Warp size" for NVIDIA and "Wavefront size" for AMD.
    pub(crate) fn label_for(&self, vendor: Vendor) -> &str {
        self.row.vendor_labels.iter().find(|(own, _)| *own == vendor).map_or(self.label(), |(_, label)| label)
    }

    /// Returns the label, followed by the vendors' own labels.
    pub(crate) fn labels(&self) -> impl Iterator<Item = &str> {
        [self.label()].into_iter().chain(self.row.vendor_labels.iter().map(|&(_, label)| label))
    }

    /// The label, with what it leaves unsaid.
    pub fn meaning(&self) -> String {
        if self.row.remark.is_empty() { self.label().into() } else { format!("{}: {}", self.label(), self.row.remark) }
    }

    /// What the value measures.
    pub fn unit(&self) -> Unit {
        self.row.unit
    }

    /// Whether the value is a list.
    pub fn is_list(&self) -> bool {
        self.is_list
    }

    /// How the value behaves over time and between hosts.
    pub fn nature(&self) -> Nature {
        self.row.nature
    }

    /// Whether reading it needs a context, or runs work on the GPU.
    pub fn is_active(&self) -> bool {
        self.row.is_active
    }

    /// Whether `--redact` replaces its value, or the names in its records.
    pub(crate) fn is_redacted(&self) -> bool {
        !matches!(self.privacy(), Privacy::Public | Privacy::Message)
    }

    /// A newer gpuq's key has no declaration here, so its name is all there is to go by.
    pub(crate) fn privacy(&self) -> Privacy {
        let has = |word| self.is_unrecognized() && self.name.to_lowercase().contains(word);
        match self.row.privacy {
            _ if has("uuid") || has("unique_id") => Privacy::Id,
            _ if has("serial") => Privacy::Serial,
            _ if has("reason") => Privacy::Message,
            declared => declared,
        }
    }

    /// Whether it means the same for every vendor.
    pub fn is_common(&self) -> bool {
        self.group.table.order.0 == COMMON_POSITION
    }

    /// The backend that reads it. A key that is derived from others has none.
    pub fn backend(&self) -> Option<Backend> {
        self.group.table.backend
    }

    /// The heading under which the report has it.
    pub fn section(&self) -> &'static str {
        self.group.section
    }

    /// The call or file that gives the value, beside any other keys.
    pub(crate) fn origin(&self) -> Option<&'static str> {
        Some(self.group.origin).filter(|origin| !origin.is_empty())
    }

    /// Whether it is a common key for memory or compute of which each subdevice has only its share.
    pub(crate) fn is_capacity(&self) -> bool {
        let is_divided = matches!(self.row.split, Some(Split::Sum | Split::Own));
        let is_a_reading = self.row.split == Some(Split::Own) && self.row.nature == Nature::Volatile;
        is_divided && !is_a_reading && (self.name.starts_with("memory.") || self.name.starts_with("compute."))
    }

    pub(crate) fn is_unrecognized(&self) -> bool {
        self.group.table.order.0 == UNRECOGNIZED_POSITION
    }

    /// Why a row has neither a value nor a reason for it. A survey gives every row one of the two for a derived key.
    pub(crate) fn why_absent(&self) -> Missing {
        match self.row.split {
            Some(_) => Missing::other("the snapshot is from an older gpuq that did not have this key"),
            None => Missing::not_applicable(),
        }
    }

    pub(crate) fn applies_to(&self, vendor: Vendor) -> bool {
        self.group.table.vendor.is_none_or(|own| own == vendor)
    }
}

impl Ord for KeyInfo {
    #[inline]
    fn cmp(&self, other: &KeyInfo) -> Ordering {
        // The keys of a later gpuq all have one place.
        match self.order.cmp(&other.order) {
            Ordering::Equal if !std::ptr::eq(self, other) => self.name.cmp(&other.name),
            ordering => ordering,
        }
    }
}

impl PartialOrd for KeyInfo {
    fn partial_cmp(&self, other: &KeyInfo) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for KeyInfo {
    fn eq(&self, other: &KeyInfo) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for KeyInfo {}

impl Hash for KeyInfo {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for KeyInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}
