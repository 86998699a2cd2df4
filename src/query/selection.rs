//! Chooses the devices that a command displays, and the GPUs on which a command such as `gpuq check` bases its verdict
//! (whether the machine passes or fails).

use super::condition::Condition;
use super::device_selector::DeviceSelector;
use crate::diagnosis::Standing;
use crate::model::{Backend, BackendReport, DeviceReport, DeviceType, KeyInfo, Role, Snapshot, keys};
use crate::{backend, vendor_spec};

/// A filter on a snapshot's devices, equivalent to gpuq's selection options. The default selects every accessible GPU.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// If not empty, selects only the devices that one of these backends lists, like `--backend`.
    pub backends: Vec<Backend>,
    /// If not empty, selects only the devices that match one of these selectors, like `--device`.
    pub devices: Vec<DeviceSelector>,
    /// Selects only the devices that meet all of these conditions, like `--where`.
    pub conditions: Vec<Condition>,
    /// Whether a GPU that has subdevices is replaced by them, like `--subdevices`.
    pub subdevices: bool,
    /// Whether to select the devices that a program would see. A MIG GPU is replaced by its slices, and a condition on
    /// memory or compute units must hold for each partition or tile that a runtime lists as a device.
    pub(crate) slices: bool,
    /// Whether to also select NPUs and inaccessible GPUs, like `--all`.
    pub all: bool,
    /// Whether to include NPUs even if no option requests them, as `gpuq -l` and a saved snapshot do.
    pub(crate) npus: bool,
    /// Whether `pick` may choose only GPUs that no other command has reserved, like `--exclusive`.
    pub(crate) unreserved: bool,
    /// Whether a condition on a changing value, such as the utilization, counts as met if it can be met later.
    pub(crate) is_optimistic: bool,
}

impl Selection {
    /// Removes the devices that are not selected from the snapshot, and marks the backends that are not selected as
    /// skipped.
    ///
    /// The other methods need the snapshot with all its devices, so call them before this one.
    pub fn apply(&self, snapshot: &mut Snapshot) {
        self.record_backends(snapshot);
        let mut devices = Vec::new();
        for gpu in std::mem::take(&mut snapshot.gpus).into_iter().chain(std::mem::take(&mut snapshot.unreachable)) {
            let mut chosen = self.named_devices(&gpu);
            // Most values of an inaccessible GPU are unknown. Remove such a GPU only if a condition is known to be
            // false for it, and not because the value is unknown.
            let is_excluded = |device| self.conditions.iter().any(|test| self.is_false(test, snapshot, device));
            chosen.retain(|device| match self.is_shown(device) {
                true => self.matches(snapshot, device),
                false => !device.is_reachable() && !is_excluded(device),
            });
            match chosen[..] {
                // The device is moved instead of cloned, which matters for a large fleet.
                [device] if std::ptr::eq(device, &gpu) => devices.push(gpu),
                _ => devices.extend(chosen.into_iter().cloned()),
            }
        }
        devices.sort_by_key(DeviceReport::index);
        (snapshot.gpus, snapshot.unreachable) = devices.into_iter().partition(|device| self.is_shown(device));

        for report in snapshot.backends.iter_mut().filter(|report| !self.has_backend(&report.name)) {
            *report = BackendReport::skipped(&report.name);
        }
    }

    /// Records the selected backends and the omitted vendors in the snapshot's scope, so that a saved copy is not
    /// mistaken for a snapshot of the whole machine.
    fn record_backends(&self, snapshot: &mut Snapshot) {
        if self.narrowing_backends().is_empty() {
            return;
        }
        let is_kept = |gpu: &DeviceReport| self.covers(gpu) && (self.is_listed(gpu) || !gpu.is_reachable());
        let omitted = snapshot.cards().filter(|gpu| gpu.is_gpu() && !is_kept(gpu));
        let omitted: Vec<String> = omitted.map(|gpu| gpu.vendor().name().into()).collect();
        let scope = snapshot.scope.get_or_insert_default();
        scope.backends = self.backends.iter().map(|backend| backend.name().into()).collect();
        scope.omitted_vendors.extend(omitted);
        scope.omitted_vendors.sort();
        scope.omitted_vendors.dedup();
    }

    /// Returns the devices that [`apply`](Self::apply) would leave in `gpus`. Call this before `apply`.
    pub(crate) fn rows<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a DeviceReport> {
        self.named(snapshot).filter(|device| self.is_shown(device) && self.matches(snapshot, device)).collect()
    }

    /// Returns the number of selected GPUs, as `gpuq -c` prints it.
    ///
    /// A [broken](Standing::Broken) GPU is counted only if `all` is set, or if it matches a condition on its health or
    /// usability, such as `health=fault`.
    pub fn count(&self, snapshot: &Snapshot) -> usize {
        let state = [&*keys::HEALTH, &keys::HEALTH_REASON, &keys::USABLE, &keys::REASON, &keys::REACHABLE];
        let asks_for_state = state.iter().any(|key| self.has_condition_on(key));
        let counts = |device: &&DeviceReport| match Standing::of(snapshot, device) {
            Standing::Broken => self.all || asks_for_state,
            Standing::NotAGpu => self.asks_for_other_types() && self.is_shown(device),
            _ => self.is_shown(device),
        };
        self.named(snapshot).filter(|device| self.matches(snapshot, device)).filter(counts).count()
    }

    /// Returns the devices that a command such as `gpuq check` evaluates to decide whether the machine passes. These
    /// are the selected GPUs that are meant for compute work, even if they are broken (see [`Standing`]), and any other
    /// devices that the selection explicitly requests.
    pub fn judged<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a DeviceReport> {
        let mut devices = self.eligible(snapshot);
        devices.retain(|device| self.matches(snapshot, device));
        devices
    }

    /// Returns the selectors that name a device that does not exist or cannot be selected, such as an inaccessible GPU
    /// when `all` is not set.
    pub fn absent(&self, snapshot: &Snapshot) -> Vec<&DeviceSelector> {
        let devices = snapshot.cards().flat_map(DeviceReport::with_subdevices);
        let present: Vec<_> = devices.filter(|device| self.covers(device) && self.is_shown(device)).collect();
        self.devices.iter().filter(|selector| !selector.is_satisfied_by(&present)).collect()
    }

    /// Returns the GPUs that [`judged`](Self::judged) omits only because a value in a condition is unknown, each with
    /// the reason.
    pub fn left_out<'a>(&self, snapshot: &'a Snapshot) -> Vec<(&'a DeviceReport, String)> {
        let cause = |device: &'a DeviceReport| {
            let failing = self.conditions.iter().filter(|condition| !self.holds(condition, snapshot, device));
            let unknown: Option<Vec<_>> = failing.map(|condition| condition.why_unknown(snapshot, device)).collect();
            Some((device, unknown?.into_iter().next()?))
        };
        let eligible = if self.conditions.is_empty() { Vec::new() } else { self.eligible(snapshot) };
        eligible.into_iter().filter_map(cause).collect()
    }

    /// Returns the backend failures that can affect the result of a command such as `gpuq check`. For example, a
    /// failure of HIP is ignored if the machine has AMD GPUs but the command evaluates none of them.
    pub(crate) fn failures<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a BackendReport> {
        if snapshot.failures().next().is_none() {
            return Vec::new();
        }
        // Keep a GPU that no selected backend reports, or that does not meet a condition, if the backend's failure may
        // be the cause.
        let counted: Vec<_> = self.with_standing(snapshot).filter(|gpu| !self.rules_out(snapshot, gpu)).collect();
        let matters = |report: &&BackendReport| match Backend::named(&report.name) {
            Some(backend) if backend.vendor().is_some() => {
                let is_covered = |device: &&DeviceReport| backend.covers(device.vendor());
                counted.iter().any(is_covered) || !snapshot.cards().any(|gpu| is_covered(&gpu))
            }
            Some(backend) if backend.role() == Role::Fallback && self.backends.is_empty() => {
                let is_open =
                    |gpu: &&DeviceReport| backend::native_runtime(gpu.vendor()).is_some_and(|own| gpu.is_seen_by(own));
                let is_needed =
                    self.conditions.iter().flat_map(Condition::keys).any(|key| key.backend() == Some(backend));
                is_needed || counted.is_empty() || !counted.iter().all(is_open)
            }
            _ => true,
        };
        snapshot.failures().filter(|report| self.has_backend(&report.name)).filter(matters).collect()
    }

    /// Returns the devices that [`judged`](Self::judged) returns, plus those that it omits for not meeting a condition.
    pub(crate) fn eligible<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a DeviceReport> {
        self.with_standing(snapshot).filter(|device| self.is_listed(device) || !device.is_reachable()).collect()
    }

    fn with_standing<'a>(&self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a DeviceReport> {
        let devices: Vec<_> = self.named(snapshot).map(|device| (device, Standing::of(snapshot, device))).collect();
        // An integrated GPU next to a discrete one is normally skipped. It is included if a condition on identity, such
        // as `-w vendor=intel`, rules out all the main GPUs. A condition such as `-w 'memory.free>8GiB'` does not have
        // this effect, even if only the integrated GPU meets it.
        let is_ruled_out = |gpu: &DeviceReport| {
            // Most values of an inaccessible GPU are unknown. With `-w arch~gfx11`, a GPU whose `arch` cannot be read
            // may be the one that the user means, so an unknown value does not rule it out.
            let is_certain = |test: &Condition| {
                gpu.is_reachable() || test.keys() == [keys::INTEGRATED.info()] || self.is_false(test, snapshot, gpu)
            };
            self.conditions
                .iter()
                .any(|test| test.is_on_identity() && test.rules_out(snapshot, gpu) && is_certain(test))
        };
        let is_primary = |standing: &Standing| matches!(standing, Standing::Primary | Standing::Broken);
        let is_narrowed = !self.backends.is_empty() || self.conditions.iter().any(Condition::is_on_identity);
        let is_named = !self.devices.is_empty();
        let asks_for_secondary = is_named
            || (is_narrowed && devices.iter().all(|(device, standing)| !is_primary(standing) || is_ruled_out(device)));
        let (all, asks_for_other_types) = (self.all, self.asks_for_other_types());
        let counts = move |standing| match standing {
            Standing::Primary | Standing::Broken => true,
            Standing::Secondary => all || asks_for_secondary,
            Standing::Withheld => all || is_named,
            Standing::NotAGpu => asks_for_other_types,
        };
        devices.into_iter().filter(move |&(_, standing)| counts(standing)).map(|(device, _)| device)
    }

    pub(crate) fn has_condition_on(&self, key: &KeyInfo) -> bool {
        self.conditions.iter().any(|condition| condition.keys().contains(&key))
    }

    fn asks_for_other_types(&self) -> bool {
        self.all || !self.devices.is_empty() || self.has_condition_on(&keys::TYPE)
    }

    fn is_shown(&self, device: &DeviceReport) -> bool {
        let is_npu = device.facts.get(keys::TYPE) == Some(DeviceType::Npu);
        let is_included = if device.is_reachable() { self.is_listed(device) } else { self.all };
        // `pick` needs the NPUs, to distinguish their Level Zero drivers from those of the GPUs.
        is_included && (!is_npu || self.npus || self.slices || self.asks_for_other_types())
    }

    fn is_listed(&self, device: &DeviceReport) -> bool {
        let backends = self.narrowing_backends();
        // For `pick`, selecting a runtime selects all GPUs of its vendor, because the program may bundle its own copy
        // of the runtime.
        let own = backend::native_runtime(device.vendor()).filter(|_| self.slices);
        backends.is_empty() || backends.iter().any(|&backend| device.is_seen_by(backend) || own == Some(backend))
    }

    /// Returns whether any selected backend supports the device's vendor.
    fn covers(&self, device: &DeviceReport) -> bool {
        let backends = self.narrowing_backends();
        backends.is_empty() || backends.iter().any(|backend| backend.covers(device.vendor()))
    }

    fn has_backend(&self, name: &str) -> bool {
        let backends = self.narrowing_backends();
        let is_chosen = |backend: Backend| backend.role() == Role::Inventory || backends.contains(&backend);
        backends.is_empty() || backend::named(name).is_some_and(|spec| is_chosen(spec.backend))
    }

    /// Returns the selected backends, or an empty list if all are selected, because `-b all` must not omit any device.
    fn narrowing_backends(&self) -> &[Backend] {
        let is_all = backend::ALL.iter().all(|spec| self.backends.contains(&spec.backend));
        if is_all { &[] } else { &self.backends }
    }

    /// Returns the keys that a survey must request to evaluate the selection.
    pub(crate) fn keys(&self) -> Vec<&KeyInfo> {
        let selector_keys = self.devices.iter().filter_map(|selector| -> Option<&KeyInfo> { selector.key() });
        self.conditions.iter().flat_map(Condition::keys).chain(selector_keys).collect()
    }

    pub(crate) fn needs_subdevices(&self) -> bool {
        self.subdevices || self.devices.iter().any(DeviceSelector::may_name_a_subdevice)
    }

    /// Returns whether the device meets every condition.
    pub(crate) fn matches(&self, snapshot: &Snapshot, device: &DeviceReport) -> bool {
        self.conditions.iter().all(|condition| self.holds(condition, snapshot, device))
    }

    /// Returns whether a condition that does not depend on load or health definitely excludes the device.
    pub(crate) fn rules_out(&self, snapshot: &Snapshot, device: &DeviceReport) -> bool {
        self.conditions.iter().any(|condition| condition.is_stable() && condition.rules_out(snapshot, device))
    }

    fn holds(&self, condition: &Condition, snapshot: &Snapshot, device: &DeviceReport) -> bool {
        let visible = if self.slices && condition.is_on_capacity() { devices_in_a_program(device) } else { Vec::new() };
        match visible.is_empty() {
            _ if self.is_optimistic && condition.may_hold_later(snapshot, device) => true,
            true => condition.holds(snapshot, device),
            false => visible.iter().all(|subdevice| condition.holds(snapshot, subdevice)),
        }
    }

    fn is_false(&self, condition: &Condition, snapshot: &Snapshot, device: &DeviceReport) -> bool {
        !self.holds(condition, snapshot, device) && condition.why_unknown(snapshot, device).is_none()
    }

    /// Returns the devices that `backends` and `devices` select, whether or not they are accessible.
    pub(crate) fn named<'a>(&self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a DeviceReport> {
        snapshot.cards().flat_map(|gpu| self.named_devices(gpu))
    }

    fn named_devices<'a>(&self, gpu: &'a DeviceReport) -> Vec<&'a DeviceReport> {
        let is_named = |device: &&DeviceReport| self.devices.iter().any(|selector| selector.matches(device));
        let mut devices: Vec<&DeviceReport> = if !self.devices.is_empty() && !is_named(&gpu) {
            gpu.subdevices.iter().filter(is_named).collect()
        } else if self.subdevices || (self.slices && is_sliced(gpu)) {
            gpu.leaves().iter().collect()
        } else {
            vec![gpu]
        };
        devices.retain(|device| self.covers(device));
        devices
    }
}

/// Returns whether the vendor's runtime opens the GPU's subdevices only one at a time, as CUDA does with MIG slices.
fn is_sliced(gpu: &DeviceReport) -> bool {
    vendor_spec::subdevices(gpu.vendor()).is_some_and(|subdevices| subdevices.replace_gpu_in.is_some())
}

/// Returns the subdevices that a program sees instead of the GPU. The list is empty if it sees the GPU as one device.
fn devices_in_a_program(gpu: &DeviceReport) -> Vec<&DeviceReport> {
    let is_nested = |subdevice: &DeviceReport| subdevice.seen_by().iter().any(|seen| seen.subindex.is_some());
    let visible = gpu.subdevices.iter().filter(|subdevice| subdevice.is_reachable() && !subdevice.is_hidden());
    if gpu.subdevices.iter().any(is_nested) { Vec::new() } else { visible.collect() }
}
