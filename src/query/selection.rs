//! Which devices a command works on: the rows that it shows, and the GPUs that its verdict is about.

use super::condition::Condition;
use super::device_selector::DeviceSelector;
use crate::diagnosis::Standing;
use crate::model::{Backend, BackendReport, DeviceReport, DeviceType, KeyInfo, Role, Snapshot, keys};
use crate::{backend, vendor_spec};

/// Some of a snapshot's devices, as gpuq's options choose them. The default is every accessible GPU.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Only the devices that one of these lists, unless it is empty: `--backend`.
    pub backends: Vec<Backend>,
    /// Only the devices that one of these names, unless it is empty: `--device`.
    pub devices: Vec<DeviceSelector>,
    /// Only the devices for which all of these hold: `--where`.
    pub conditions: Vec<Condition>,
    /// Whether a split GPU's subdevices take its place as rows: `--subdevices`.
    pub subdevices: bool,
    /// Whether to judge the devices that a program would see. A MIG GPU's slices take its place, and a condition on
    /// memory or compute units must hold for each partition or tile that a runtime lists as a device.
    pub(crate) slices: bool,
    /// Whether inaccessible GPUs and NPUs are rows too: `--all`.
    pub all: bool,
    /// Whether NPUs are rows without being asked for, as in `gpuq -l` and in a snapshot.
    pub(crate) npus: bool,
}

impl Selection {
    /// Leaves only the chosen rows, and the outcomes of the chosen backends.
    pub fn apply(&self, snapshot: &mut Snapshot) {
        self.record_backends(snapshot);
        let mut rows = Vec::new();
        for card in std::mem::take(&mut snapshot.gpus).into_iter().chain(std::mem::take(&mut snapshot.unreachable)) {
            let mut chosen = self.named_rows(&card);
            // An inaccessible GPU has few values, and a filter must not hide it for lack of one.
            chosen.retain(|row| match self.is_row(row) {
                true => self.matches(snapshot, row),
                false => !row.is_reachable() && !self.conditions.iter().any(|one| self.is_false(one, snapshot, row)),
            });
            match chosen[..] {
                // Moving the device spares a large fleet a copy.
                [row] if std::ptr::eq(row, &card) => rows.push(card),
                _ => rows.extend(chosen.into_iter().cloned()),
            }
        }
        rows.sort_by_key(DeviceReport::index);
        (snapshot.gpus, snapshot.unreachable) = rows.into_iter().partition(|row| self.is_row(row));

        for report in snapshot.backends.iter_mut().filter(|report| !self.has_backend(&report.name)) {
            *report = BackendReport::skipped(&report.name);
        }
    }

    /// A snapshot that is saved after this must not pass for one of the whole machine.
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

    /// The rows that [`apply`](Self::apply) would leave. This and the methods below need the whole snapshot.
    pub(crate) fn rows<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a DeviceReport> {
        self.named(snapshot).filter(|row| self.is_row(row) && self.matches(snapshot, row)).collect()
    }

    /// The number of GPUs, as `gpuq -c` prints it. A broken GPU counts only under `all`, or where a condition looks for
    /// trouble and finds it, as `health=fault` does.
    pub fn count(&self, snapshot: &Snapshot) -> usize {
        let state = [&*keys::HEALTH, &keys::HEALTH_REASON, &keys::USABLE, &keys::REASON, &keys::REACHABLE];
        let asks_for_state = state.iter().any(|key| self.has_condition_on(key));
        let counts = |row: &&DeviceReport| match Standing::of(snapshot, row) {
            Standing::Broken => self.all || asks_for_state,
            Standing::NotAGpu => self.asks_for_other_types() && self.is_row(row),
            _ => self.is_row(row),
        };
        self.named(snapshot).filter(|row| self.matches(snapshot, row)).filter(counts).count()
    }

    /// The devices that a verdict is about: the chosen GPUs that are [primary or broken](Standing), and any others that
    /// the selection asks for.
    pub fn judged<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a DeviceReport> {
        let mut rows = self.eligible(snapshot);
        rows.retain(|row| self.matches(snapshot, row));
        rows
    }

    /// The selectors that name a device that is absent, or that cannot be a row.
    pub fn absent(&self, snapshot: &Snapshot) -> Vec<&DeviceSelector> {
        let devices = snapshot.cards().flat_map(DeviceReport::with_subdevices);
        let present: Vec<_> = devices.filter(|device| self.covers(device) && self.is_row(device)).collect();
        self.devices.iter().filter(|selector| !selector.is_met_by(&present)).collect()
    }

    /// The GPUs that a verdict omits only because a condition's value is unknown, each with the reason.
    pub fn left_out<'a>(&self, snapshot: &'a Snapshot) -> Vec<(&'a DeviceReport, String)> {
        let cause = |row: &'a DeviceReport| {
            let failing = self.conditions.iter().filter(|condition| !self.holds(condition, snapshot, row));
            let unknown: Option<Vec<_>> = failing.map(|condition| condition.why_unknown(snapshot, row)).collect();
            Some((row, unknown?.into_iter().next()?))
        };
        if self.conditions.is_empty() {
            Vec::new()
        } else {
            self.eligible(snapshot).into_iter().filter_map(cause).collect()
        }
    }

    /// The backends' failures that can affect a verdict. A runtime whose GPUs are all ignored is not among them.
    pub(crate) fn failures<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a BackendReport> {
        if snapshot.failures().next().is_none() {
            return Vec::new();
        }
        // A GPU that the failure keeps from being listed or filtered still counts.
        let mut counted: Vec<_> = self.with_standing(snapshot).collect();
        counted.retain(|row| !self.conditions.iter().any(|one| one.is_stable() && one.rules_out(snapshot, row)));
        let matters = |report: &&BackendReport| match Backend::named(&report.name) {
            Some(backend) if backend.vendor().is_some() => {
                let is_its_own = |row: &&DeviceReport| backend.covers(row.vendor());
                counted.iter().any(is_its_own) || !snapshot.cards().any(|card| is_its_own(&card))
            }
            Some(backend) if backend.role() == Role::Fallback && self.backends.is_empty() => {
                let is_open =
                    |row: &&DeviceReport| backend::native_runtime(row.vendor()).is_some_and(|own| row.is_seen_by(own));
                let is_needed =
                    self.conditions.iter().flat_map(Condition::keys).any(|key| key.backend() == Some(backend));
                is_needed || counted.is_empty() || !counted.iter().all(is_open)
            }
            _ => true,
        };
        snapshot.failures().filter(|report| self.has_backend(&report.name)).filter(matters).collect()
    }

    /// The devices that a verdict would be about, before the conditions are applied.
    pub(crate) fn eligible<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a DeviceReport> {
        self.with_standing(snapshot).filter(|row| self.is_listed(row) || !row.is_reachable()).collect()
    }

    fn with_standing<'a>(&self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a DeviceReport> {
        let rows: Vec<_> = self.named(snapshot).map(|row| (row, Standing::of(snapshot, row))).collect();
        // `-w vendor=intel` asks for the integrated GPU. `-w 'memory.free>8GiB'` does not, even if no other GPU passes.
        let is_ruled_out = |row: &DeviceReport| {
            // Little is known of a broken GPU, so `-w arch~gfx11` may have been meant for it.
            let is_sure = |one: &Condition| {
                row.is_reachable() || one.keys() == [keys::INTEGRATED.info()] || self.is_false(one, snapshot, row)
            };
            self.conditions.iter().any(|one| one.is_on_identity() && one.rules_out(snapshot, row) && is_sure(one))
        };
        let is_primary = |standing: &Standing| matches!(standing, Standing::Primary | Standing::Broken);
        let is_narrowed = !self.backends.is_empty() || self.conditions.iter().any(Condition::is_on_identity);
        let is_named = !self.devices.is_empty();
        let asks_for_secondary =
            is_named || (is_narrowed && rows.iter().all(|(row, standing)| !is_primary(standing) || is_ruled_out(row)));
        let (all, asks_for_other_types) = (self.all, self.asks_for_other_types());
        let counts = move |standing| match standing {
            Standing::Primary | Standing::Broken => true,
            Standing::Secondary => all || asks_for_secondary,
            Standing::Withheld => all || is_named,
            Standing::NotAGpu => asks_for_other_types,
        };
        rows.into_iter().filter(move |&(_, standing)| counts(standing)).map(|(row, _)| row)
    }

    pub(crate) fn has_condition_on(&self, key: &KeyInfo) -> bool {
        self.conditions.iter().any(|condition| condition.keys().contains(&key))
    }

    fn asks_for_other_types(&self) -> bool {
        self.all || !self.devices.is_empty() || self.has_condition_on(&keys::TYPE)
    }

    fn is_row(&self, device: &DeviceReport) -> bool {
        let is_npu = device.facts.get(keys::TYPE) == Some(DeviceType::Npu);
        let is_shown = if device.is_reachable() { self.is_listed(device) } else { self.all };
        // `pick` needs the NPUs, to tell their Level Zero drivers from those of the GPUs.
        is_shown && (!is_npu || self.npus || self.slices || self.asks_for_other_types())
    }

    fn is_listed(&self, row: &DeviceReport) -> bool {
        let backends = self.narrowing_backends();
        // For `pick`, a runtime stands for its vendor, because the program may bring its own copy of the runtime.
        let own = backend::native_runtime(row.vendor()).filter(|_| self.slices);
        backends.is_empty() || backends.iter().any(|&backend| row.is_seen_by(backend) || own == Some(backend))
    }

    /// Whether a chosen backend is for this vendor.
    fn covers(&self, row: &DeviceReport) -> bool {
        let backends = self.narrowing_backends();
        backends.is_empty() || backends.iter().any(|backend| backend.covers(row.vendor()))
    }

    fn has_backend(&self, name: &str) -> bool {
        let backends = self.narrowing_backends();
        let is_chosen = |backend: Backend| backend.role() == Role::Inventory || backends.contains(&backend);
        backends.is_empty() || backend::named(name).is_some_and(|spec| is_chosen(spec.backend))
    }

    /// Returns the chosen backends, or none if all were chosen, because `-b all` must not omit any device.
    fn narrowing_backends(&self) -> &[Backend] {
        let is_all = backend::ALL.iter().all(|spec| self.backends.contains(&spec.backend));
        if is_all { &[] } else { &self.backends }
    }

    /// The keys that choosing the rows needs.
    pub(crate) fn keys(&self) -> Vec<&KeyInfo> {
        let of_conditions = self.conditions.iter().flat_map(Condition::keys);
        of_conditions.chain(self.devices.iter().filter_map(|selector| -> Option<&KeyInfo> { selector.key() })).collect()
    }

    pub(crate) fn needs_subdevices(&self) -> bool {
        self.subdevices || self.devices.iter().any(DeviceSelector::may_name_a_subdevice)
    }

    /// Whether every condition holds for the device.
    pub(crate) fn matches(&self, snapshot: &Snapshot, row: &DeviceReport) -> bool {
        self.conditions.iter().all(|condition| self.holds(condition, snapshot, row))
    }

    fn holds(&self, condition: &Condition, snapshot: &Snapshot, row: &DeviceReport) -> bool {
        let devices = if self.slices && condition.is_on_capacity() { devices_in_a_program(row) } else { Vec::new() };
        match devices.is_empty() {
            true => condition.holds(snapshot, row),
            false => devices.iter().all(|device| condition.holds(snapshot, device)),
        }
    }

    fn is_false(&self, condition: &Condition, snapshot: &Snapshot, row: &DeviceReport) -> bool {
        !self.holds(condition, snapshot, row) && condition.why_unknown(snapshot, row).is_none()
    }

    /// The devices that `backends` and `devices` choose, whether or not they are accessible.
    pub(crate) fn named<'a>(&self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a DeviceReport> {
        snapshot.cards().flat_map(|card| self.named_rows(card))
    }

    fn named_rows<'a>(&self, card: &'a DeviceReport) -> Vec<&'a DeviceReport> {
        let is_named = |device: &&DeviceReport| self.devices.iter().any(|selector| selector.names(device));
        let mut rows: Vec<&DeviceReport> = if !self.devices.is_empty() && !is_named(&card) {
            card.subdevices.iter().filter(is_named).collect()
        } else if self.subdevices || (self.slices && is_sliced(card)) {
            card.leaves().iter().collect()
        } else {
            vec![card]
        };
        rows.retain(|row| self.covers(row));
        rows
    }
}

/// Whether the GPU's runtime opens its subdevices only one at a time.
fn is_sliced(card: &DeviceReport) -> bool {
    vendor_spec::subdevices(card.vendor()).is_some_and(|subdevices| subdevices.replace_gpu_in.is_some())
}

/// Returns the subdevices that a program sees in place of the GPU, or nothing if it sees the GPU as one device.
fn devices_in_a_program(card: &DeviceReport) -> Vec<&DeviceReport> {
    let is_nested = |subdevice: &DeviceReport| subdevice.seen_by().iter().any(|seen| seen.subindex.is_some());
    let visible = card.subdevices.iter().filter(|subdevice| subdevice.is_reachable() && !subdevice.is_hidden());
    if card.subdevices.iter().any(is_nested) { Vec::new() } else { visible.collect() }
}
