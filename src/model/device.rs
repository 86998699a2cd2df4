//! One card or subdevice.

use super::address::PciAddress;
use super::backend::{Backend, Role};
use super::device_type::DeviceType;
use super::facts::Facts;
use super::key::{Key, KeyInfo};
use super::key_type::KeyType;
use super::keys;
use super::missing::Missing;
use super::runtime_index::RuntimeIndex;
use super::value::Value;
use super::vendor::Vendor;

/// All that is known of one card, or of one of its tiles, partitions or MIG slices.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceReport {
    pub(crate) facts: Facts,
    pub(crate) subdevices: Vec<DeviceReport>,
}

impl DeviceReport {
    /// The key's value, or the reason for its absence.
    ///
    /// ```
    /// # let snapshot = gpuq::Snapshot::from_json(std::fs::read("examples/h200.json")?)?;
    /// # let gpu = &snapshot.gpus[0];
    /// let bytes: u64 = gpu.get(gpuq::keys::MEMORY_TOTAL)?;
    /// assert_eq!(bytes >> 30, 140);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// A wrong type does not compile:
    ///
    /// ```compile_fail,E0308
    /// fn total(gpu: &gpuq::DeviceReport) -> Result<String, gpuq::Missing> {
    ///     gpu.get(gpuq::keys::MEMORY_TOTAL)
    /// }
    /// ```
    pub fn get<T: KeyType>(&self, key: Key<T>) -> Result<T, Missing> {
        self.facts.reading(key).unwrap_or_else(|| Err(self.why_absent(&key)))
    }

    /// Returns why the device has neither a value nor a reason for the key.
    pub(crate) fn why_absent(&self, key: &KeyInfo) -> Missing {
        let is_unasked = self.facts.asked.as_ref().is_some_and(|asked| !asked.contains(&key));
        if is_unasked && key.applies_to(self.vendor()) { Missing::not_asked("it") } else { key.why_absent() }
    }

    /// As [`get`](Self::get), for a key that is not known until the program runs. `None` is for a key that this device
    /// does not have at all, or that the survey did not ask for.
    pub fn fact(&self, key: &KeyInfo) -> Option<Result<&Value, &Missing>> {
        self.facts.fact(key).map(Result::as_ref)
    }

    /// Every key that the device has, in the report's order. Those of a later gpuq come last.
    pub fn facts(&self) -> impl Iterator<Item = (&KeyInfo, Result<&Value, &Missing>)> {
        self.facts.iter().map(|(key, fact)| (key, fact.as_ref()))
    }

    /// Its tiles, partitions or MIG slices.
    pub fn subdevices(&self) -> &[DeviceReport] {
        &self.subdevices
    }

    /// The card, then its subdevices.
    pub fn with_subdevices(&self) -> impl Iterator<Item = &DeviceReport> + Clone {
        std::iter::once(self).chain(&self.subdevices)
    }

    /// `1` for a card, and `1.0` for a subdevice.
    pub fn label(&self) -> String {
        let index = self.index();
        self.subindex().map_or_else(|| index.to_string(), |subindex| format!("{index}.{subindex}"))
    }

    /// The name, or what is known in its place.
    pub fn title(&self) -> String {
        match (self.facts.text(keys::NAME), self.facts.get(keys::DEVICE_ID)) {
            (Some(name), _) => name.to_owned(),
            (None, Some(id)) => format!("{} device {id:#06x}", self.vendor_title()),
            (None, None) => format!("{} device", self.vendor_title()),
        }
    }

    /// The vendor. One that is not known is [`Vendor::Other`].
    pub fn vendor(&self) -> Vendor {
        self.facts.get(keys::VENDOR).unwrap_or(Vendor::Other)
    }

    /// The vendor as it spells itself.
    pub(crate) fn vendor_title(&self) -> String {
        match self.vendor() {
            vendor @ (Vendor::Amd | Vendor::Nvidia | Vendor::Arm | Vendor::Intel) => vendor.title(),
            _ => self.facts.value(&keys::VENDOR).map_or("Unknown".into(), Value::to_string),
        }
    }

    /// Whether it is a GPU, as against an NPU or a processor.
    pub fn is_gpu(&self) -> bool {
        self.facts.get(keys::TYPE).is_none_or(|kind| kind == DeviceType::Gpu)
    }

    /// Whether its driver and device nodes are open to the process.
    pub fn is_reachable(&self) -> bool {
        self.facts.get(keys::REACHABLE) != Some(false)
    }

    pub(crate) fn index(&self) -> u32 {
        self.facts.get(keys::INDEX).unwrap_or_default()
    }

    pub(crate) fn subindex(&self) -> Option<u32> {
        self.facts.get(keys::SUBINDEX)
    }

    /// Its PCI address, if it has one.
    pub fn address(&self) -> Option<PciAddress> {
        self.facts.get(keys::PCI_ADDRESS)
    }

    pub(crate) fn is_usable(&self) -> bool {
        self.facts.get(keys::USABLE) == Some(true)
    }

    pub(crate) fn is_hidden(&self) -> bool {
        self.facts.has(&keys::HIDDEN_BY)
    }

    /// Each runtime's own index for it.
    pub fn seen_by(&self) -> Vec<RuntimeIndex> {
        self.facts.items(keys::SEEN_BY)
    }

    /// The inventory numbers no devices, so it has no entry in `seen_by`.
    pub(crate) fn is_seen_by(&self, backend: Backend) -> bool {
        match backend.role() {
            Role::Inventory => self.facts.has_any_from(backend),
            Role::Management | Role::Native | Role::Fallback => self.seen_by().iter().any(|seen| seen.is_of(backend)),
        }
    }

    /// The subdevices of a split card, else the card itself.
    pub(crate) fn leaves(&self) -> &[DeviceReport] {
        if self.subdevices.is_empty() { std::slice::from_ref(self) } else { &self.subdevices }
    }

    /// Changes the card, then each subdevice.
    pub(crate) fn update_all(&mut self, mut update: impl FnMut(&mut DeviceReport)) {
        update(self);
        self.subdevices.iter_mut().for_each(update);
    }
}
