//! [`Key`] and [`KeyInfo`]. A key names one property of a device, such as `memory.total`.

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

/// The name of a device property whose value has the type `T`. The constants are in the [`keys`](crate::keys) module.
pub struct Key<T> {
    info: &'static KeyInfo,
    value: PhantomData<fn() -> T>,
}

impl<T> Key<T> {
    pub(crate) const fn new(info: &'static KeyInfo) -> Key<T> {
        Key { info, value: PhantomData }
    }

    /// Returns the untyped description of the key. `&key` coerces to the same reference.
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

/// The backend and vendor that a table of keys belongs to, and the table's position in a report.
#[derive(Clone, Copy)]
pub struct Table {
    /// The table's sort key in a report: the `report_position` of the backend or module that declares the table, and
    /// then a number that orders the several tables of one backend.
    order: (u8, u8),
    backend: Option<Backend>,
    vendor: Option<Vendor>,
}

impl Table {
    /// Creates a table for keys that are derived from other keys, and so belong to no backend.
    pub const fn derived(report_position: u8) -> Table {
        Table { order: (report_position, 0), backend: None, vendor: None }
    }

    pub const fn of(backend: Backend, number: u8) -> Table {
        Table { order: (backend.0.report_position, number), backend: Some(backend), vendor: backend.0.vendor }
    }

    /// Makes the table's keys apply only to one vendor's devices. For example, the kernel backend detects the GPUs of
    /// every vendor, but its amdgpu keys apply only to AMD GPUs.
    pub const fn only(self, vendor: Vendor) -> Table {
        Table { vendor: Some(vendor), ..self }
    }

    const fn order_of(self, position: u16) -> u32 {
        let ((report_position, number), [high, low]) = (self.order, position.to_be_bytes());
        u32::from_be_bytes([report_position, number, high, low])
    }
}

/// The attributes that a group of adjacent keys in a table have in common.
pub struct Group {
    pub table: Table,
    pub section: &'static str,
    pub origin: &'static str,
}

const COMMON_POSITION: u8 = 0;
const UNRECOGNIZED_POSITION: u8 = u8::MAX;
static UNRECOGNIZED: Group =
    Group { table: Table::derived(UNRECOGNIZED_POSITION), section: "From a newer gpuq", origin: "" };

/// The untyped description of a key, including its name, label and unit. Keys sort in the order of a report.
#[derive(Clone)]
pub struct KeyInfo {
    name: Cow<'static, str>,
    group: &'static Group,
    /// The key's position in a report. The table's position and the row number are packed into one integer for fast
    /// comparison, because merging the backends' results spends most of its time comparing keys.
    order: u32,
    is_list: bool,
    pub(crate) shape: Shape,
    pub(crate) row: Row,
}

impl KeyInfo {
    /// Creates the description of a key. This is evaluated at compile time, so a unit that does not match the type `T`
    /// is a compile error.
    pub(crate) const fn new<T: Convert>(name: &'static str, group: &'static Group, position: u16, row: Row) -> KeyInfo {
        assert!(row.unit.is_text() == matches!(T::SHAPE, Shape::Text), "unit does not match the type");
        assert!(matches!(row.unit, Unit::Bool) == matches!(T::SHAPE, Shape::Boolean), "unit does not match the type");
        let order = group.table.order_of(position);
        KeyInfo { name: Cow::Borrowed(name), group, order, is_list: T::IS_LIST, shape: T::SHAPE, row }
    }

    /// Creates a key for a name that appears in a snapshot but that this version of gpuq does not recognize.
    pub(crate) fn unrecognized(name: &str) -> KeyInfo {
        let (name, row) = (Cow::Owned(name.into()), Row::new(Unit::Unknown, ""));
        let order = UNRECOGNIZED.table.order_of(0);
        KeyInfo { name, group: &UNRECOGNIZED, order, is_list: false, shape: Shape::Text, row }
    }

    /// Returns the key's name, as accepted by `gpuq -q`. The name is also the path of the value in JSON.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the key's name without the backend prefix, such as `warpSize` for `cuda.warpSize`. The result is the
    /// name that the vendor's API uses. The name of a vendor-independent key, such as `memory.total`, is returned
    /// unchanged.
    pub fn field(&self) -> &str {
        match self.name.split_once('.') {
            Some((_, field)) if !self.is_common() && !self.is_unrecognized() && !self.is_test_result() => field,
            _ => &self.name,
        }
    }

    /// Returns a short human-readable label, such as `Total memory`.
    pub fn label(&self) -> &str {
        if self.is_unrecognized() { &self.name } else { self.row.label }
    }

    /// Returns the key's human-readable name in this vendor's terms, such as "Warp size" for NVIDIA and "Wavefront
    /// size" for AMD.
    pub(crate) fn label_for(&self, vendor: Vendor) -> &str {
        self.row.vendor_labels.iter().find(|(own, _)| *own == vendor).map_or(self.label(), |(_, label)| label)
    }

    /// Returns all human-readable names of the key: the general one, such as "Subgroup sizes", and then each vendor's
    /// own, such as "Warp size".
    pub(crate) fn labels(&self) -> impl Iterator<Item = &str> {
        [self.label()].into_iter().chain(self.row.vendor_labels.iter().map(|&(_, label)| label))
    }

    /// Returns the key's [`label`](Self::label), followed by a longer explanation if the key has one, as in
    /// `Integrated: the GPU shares the system's memory`.
    pub fn meaning(&self) -> String {
        if self.row.remark.is_empty() { self.label().into() } else { format!("{}: {}", self.label(), self.row.remark) }
    }

    /// Returns the unit of the key's value.
    pub fn unit(&self) -> Unit {
        self.row.unit
    }

    /// Returns `true` if the key's value is a list.
    pub fn is_list(&self) -> bool {
        self.is_list
    }

    /// Returns whether the key's value is static, changes over time, or only identifies a device.
    pub fn nature(&self) -> Nature {
        self.row.nature
    }

    /// Returns `true` if reading the key creates a context or runs work on the GPU.
    pub fn is_active(&self) -> bool {
        self.row.is_active
    }

    /// Returns `true` if `--redact` replaces the key's value, or the user and program names in it.
    pub(crate) fn is_redacted(&self) -> bool {
        !matches!(self.privacy(), Privacy::Public | Privacy::Message)
    }

    /// Returns how `--redact` treats the key's value. For a key that only a newer gpuq recognizes, this is inferred
    /// from the key's name.
    pub(crate) fn privacy(&self) -> Privacy {
        let has = |word| self.is_unrecognized() && self.name.to_lowercase().contains(word);
        match self.row.privacy {
            _ if has("uuid") || has("unique_id") => Privacy::Id,
            _ if has("serial") => Privacy::Serial,
            _ if has("reason") => Privacy::Message,
            declared => declared,
        }
    }

    /// Returns `true` if this is a common key, which has the same meaning for every vendor.
    pub fn is_common(&self) -> bool {
        self.group.table.order.0 == COMMON_POSITION
    }

    /// Returns the backend that reads the key, or `None` if the key is derived from other keys.
    pub fn backend(&self) -> Option<Backend> {
        self.group.table.backend
    }

    /// Returns the title of the report section that contains the key.
    pub fn section(&self) -> &'static str {
        self.group.section
    }

    /// Returns the API call or file that the value is read from, or `None` if the value is only derived from other
    /// keys.
    pub(crate) fn origin(&self) -> Option<&'static str> {
        Some(self.group.origin).filter(|origin| !origin.is_empty())
    }

    /// Returns `true` if this is a vendor-independent key for a memory or compute resource that is divided among a
    /// GPU's subdevices, such as `memory.total` or `compute.units`.
    pub(crate) fn is_capacity(&self) -> bool {
        let is_divided = matches!(self.row.split, Some(Split::Sum | Split::Own));
        let is_measurement = self.row.split == Some(Split::Own) && self.row.nature == Nature::Volatile;
        is_divided && !is_measurement && (self.name.starts_with("memory.") || self.name.starts_with("compute."))
    }

    pub(crate) fn is_test_result(&self) -> bool {
        self.name.starts_with("test.")
    }

    pub(crate) fn is_unrecognized(&self) -> bool {
        self.group.table.order.0 == UNRECOGNIZED_POSITION
    }

    /// Returns the reason to report when a device has no entry for this key. A survey gives every device an entry for
    /// each vendor-independent key that declares a `split`, so if such a key is absent, an older gpuq saved the
    /// snapshot. Any other absent key does not apply to the device.
    pub(crate) fn why_absent(&self) -> Missing {
        match self.row.split {
            Some(_) => Missing::other("the snapshot is from an older gpuq that did not have this key"),
            None if self.is_test_result() => {
                Missing::new(super::missing::MissingKind::NotAsked, "gpuq test did not measure it")
            }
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
        // All unrecognized keys have the same `order`, so they are compared by name.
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
