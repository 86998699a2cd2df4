//! [`DeviceReport`], which holds the data of one GPU or subdevice.

use super::address::PciAddress;
use super::backend::{Backend, Role};
use super::device_type::DeviceType;
use super::facts::Facts;
use super::key::{Key, KeyInfo};
use super::key_type::KeyType;
use super::keys;
use super::missing::Missing;
use super::reservation::Reservation;
use super::runtime_index::RuntimeIndex;
use super::value::Value;
use super::vendor::Vendor;

/// The data that was collected about one GPU, or about one subdevice (a tile, partition or MIG slice).
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceReport {
    pub(crate) facts: Facts,
    pub(crate) subdevices: Vec<DeviceReport>,
}

impl DeviceReport {
    /// Returns the value of a key, or the reason why the value is missing.
    ///
    /// ```
    /// # let snapshot = gpuq::Snapshot::from_json(std::fs::read("examples/h200.json")?)?;
    /// # let gpu = &snapshot.gpus[0];
    /// let bytes: u64 = gpu.get(gpuq::keys::MEMORY_TOTAL)?;
    /// assert_eq!(bytes >> 30, 140);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// The key determines the type of the value, so using the wrong type is a compile error:
    ///
    /// ```compile_fail,E0308
    /// fn total(gpu: &gpuq::DeviceReport) -> Result<String, gpuq::Missing> {
    ///     gpu.get(gpuq::keys::MEMORY_TOTAL)
    /// }
    /// ```
    pub fn get<T: KeyType>(&self, key: Key<T>) -> Result<T, Missing> {
        self.facts.reading(key).unwrap_or_else(|| Err(self.why_absent(&key)))
    }

    /// Returns the reason to report when the device has no entry at all for `key`: the survey did not request the key,
    /// the key does not apply to the device, or an older gpuq saved the snapshot.
    pub(crate) fn why_absent(&self, key: &KeyInfo) -> Missing {
        let is_unasked = self.facts.asked.as_ref().map_or(key.row.is_slow, |asked| !asked.contains(&key));
        if is_unasked && key.applies_to(self.vendor()) { Missing::not_asked("it") } else { key.why_absent() }
    }

    /// Returns the untyped value of a key, or the reason why the value is missing. Use this instead of
    /// [`get`](Self::get) when the key is chosen at run time.
    ///
    /// Returns `None` if this device does not have the key at all, or if the survey did not request the key.
    pub fn fact(&self, key: &KeyInfo) -> Option<Result<&Value, &Missing>> {
        self.facts.fact(key).map(Result::as_ref)
    }

    /// Returns an iterator over the device's keys and their values, in report order. Keys that only a newer gpuq
    /// recognizes come last.
    pub fn facts(&self) -> impl Iterator<Item = (&KeyInfo, Result<&Value, &Missing>)> {
        self.facts.iter().map(|(key, fact)| (key, fact.as_ref()))
    }

    /// Returns the device's tiles, partitions or MIG slices.
    pub fn subdevices(&self) -> &[DeviceReport] {
        &self.subdevices
    }

    /// Returns an iterator over this device followed by its subdevices.
    pub fn with_subdevices(&self) -> impl Iterator<Item = &DeviceReport> + Clone {
        std::iter::once(self).chain(&self.subdevices)
    }

    /// Returns the device's index as gpuq displays it, such as `1` for a GPU or `1.0` for its first subdevice.
    pub fn label(&self) -> String {
        let index = self.index();
        self.subindex().map_or_else(|| index.to_string(), |subindex| format!("{index}.{subindex}"))
    }

    /// Returns the device's name. If the name is unknown, returns a description such as `NVIDIA device 0x2330`.
    pub fn title(&self) -> String {
        match (self.facts.text(keys::NAME), self.facts.get(keys::DEVICE_ID)) {
            (Some(name), _) => name.to_owned(),
            (None, Some(id)) => format!("{} device {id:#06x}", self.vendor_title()),
            (None, None) => format!("{} device", self.vendor_title()),
        }
    }

    /// Returns the device's vendor, or [`Vendor::Other`] if the vendor is unknown.
    pub fn vendor(&self) -> Vendor {
        self.facts.get(keys::VENDOR).unwrap_or(Vendor::Other)
    }

    /// Returns the vendor's name for use in messages, such as `NVIDIA` or `Intel`.
    pub(crate) fn vendor_title(&self) -> String {
        match self.vendor() {
            Vendor::Other => self.facts.value(&keys::VENDOR).map_or("Unknown".into(), Value::to_string),
            vendor => vendor.title(),
        }
    }

    /// Returns `true` if the device is a GPU rather than, for example, an NPU or a CPU. A device of unknown type counts
    /// as a GPU.
    pub fn is_gpu(&self) -> bool {
        self.facts.get(keys::TYPE).is_none_or(|kind| kind == DeviceType::Gpu)
    }

    /// Returns `true` unless the device's driver or device nodes were inaccessible to the process that took the
    /// snapshot.
    pub fn is_reachable(&self) -> bool {
        self.facts.get(keys::REACHABLE) != Some(false)
    }

    pub(crate) fn index(&self) -> u32 {
        self.facts.get(keys::INDEX).unwrap_or_default()
    }

    pub(crate) fn subindex(&self) -> Option<u32> {
        self.facts.get(keys::SUBINDEX)
    }

    /// Returns the device's PCI address, if it has one.
    pub fn address(&self) -> Option<PciAddress> {
        self.facts.get(keys::PCI_ADDRESS)
    }

    pub(crate) fn is_usable(&self) -> bool {
        self.facts.get(keys::USABLE) == Some(true)
    }

    /// Returns the reservations that other commands hold. A reservation under which this process runs is omitted.
    pub(crate) fn foreign_reservations(&self) -> Vec<Reservation> {
        self.facts.items(keys::RESERVATIONS).into_iter().filter(|reservation| !reservation.inherited).collect()
    }

    pub(crate) fn is_hidden(&self) -> bool {
        self.facts.has(&keys::HIDDEN_BY)
    }

    /// Returns the index of this device in each runtime that lists it.
    pub fn seen_by(&self) -> Vec<RuntimeIndex> {
        self.facts.items(keys::SEEN_BY)
    }

    /// Returns `true` if `backend` detected this device. For a library, this is read from the `seen_by` key. The kernel
    /// backend never appears in `seen_by`, so for it the result is whether the device has any key from that backend.
    pub(crate) fn is_seen_by(&self, backend: Backend) -> bool {
        match backend.role() {
            Role::Inventory => self.facts.has_any_from(backend),
            Role::Management | Role::Native | Role::Fallback => self.seen_by().iter().any(|seen| seen.is_of(backend)),
        }
    }

    /// Returns the device's subdevices, or the device itself if it has none.
    pub(crate) fn leaves(&self) -> &[DeviceReport] {
        if self.subdevices.is_empty() { std::slice::from_ref(self) } else { &self.subdevices }
    }

    /// Calls `update` on this device and then on each of its subdevices.
    pub(crate) fn update_all(&mut self, mut update: impl FnMut(&mut DeviceReport)) {
        update(self);
        self.subdevices.iter_mut().for_each(update);
    }
}
