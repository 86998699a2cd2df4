//! Which probes a question needs. There are three tiers: the inventory alone, the inventory and a management library,
//! and every runtime. The first that answers every asked key for every GPU is enough. The fallbacks and the active
//! probes follow, where they are due. A glance asks the inventory, and then only the libraries that tell of health.

#[cfg(test)]
mod tests;

use super::job::{Job, ProbeReport, Purpose};
use super::requirements::{Cost, Requirements};
use crate::backend::protocol::Request;
use crate::backend::spec::{BackendSpec, Fallback, InstalledDriver};
use crate::diagnosis::Standing;
use crate::model::{Backend, DeviceReport, Host, KeyInfo, Role, Snapshot, Status, keys};
use crate::{backend, catalogue, diagnosis, vendor_spec};

/// What the plan has to go by.
pub struct State<'a> {
    pub requirements: &'a Requirements,
    pub host: &'a Host,
    /// Every probe that has been started.
    pub probes: &'a [&'a ProbeReport],
    /// Joins what they have said. That takes a moment, so it is done only when the plan needs it.
    pub known: &'a dyn Fn() -> &'a Snapshot,
    pub installed_drivers: &'a dyn Fn(&BackendSpec, &Fallback) -> Vec<InstalledDriver>,
}

/// The probes to start now. With none, the plan is done until a running one says more.
pub fn next(state: &State) -> Vec<Job> {
    [State::tier_jobs, State::fallback_jobs, State::active_jobs, State::graphics_api_jobs]
        .into_iter()
        .map(|step| step(state))
        .find(|jobs| !jobs.is_empty())
        .unwrap_or_default()
}

/// The management libraries and native runtimes. A native one is the slowest to start, and so goes first.
fn vendor_backends() -> Vec<&'static BackendSpec> {
    let mut specs: Vec<_> = backend::with_role(Role::Native).chain(backend::with_role(Role::Management)).collect();
    specs.sort_by_key(|spec| spec.backend.vendor());
    specs
}

impl State<'_> {
    fn was_started(&self, backend: Backend) -> bool {
        self.probes.iter().any(|probe| probe.backend() == backend)
    }

    fn job(&self, spec: &'static BackendSpec, needed: &Option<Vec<&KeyInfo>>) -> Job {
        let own = |keys: &Vec<&KeyInfo>| {
            keys.iter().filter(|key| key.backend() == Some(spec.backend)).map(|key| key.name().into()).collect()
        };
        let request = Request {
            keys: needed.as_ref().map(own),
            samples: self.requirements.needs_samples(),
            slow: self.requirements.named().any(|key| key.row.is_slow),
            ..Request::default()
        };
        Job { request, ..Job::new(spec) }
    }

    fn tier_jobs(&self) -> Vec<Job> {
        let requirements = self.requirements;
        let is_due = |spec: &&BackendSpec| match &requirements.backends[..] {
            [] => requirements.everything || self.is_needed(spec),
            named => named.contains(&spec.backend),
        };
        // The inventory goes last, because it finishes long before any library does.
        let due: Vec<_> = vendor_backends()
            .into_iter()
            .filter(is_due)
            .chain(backend::with_role(Role::Inventory))
            .filter(|spec| !self.was_started(spec.backend))
            .collect();
        if due.is_empty() {
            return Vec::new();
        }
        let needed = requirements.needed_keys();
        let with_wait =
            |spec: &&'static BackendSpec| Job { waits_for: awaited(spec, &due, &needed), ..self.job(spec, &needed) };
        due.iter().map(with_wait).collect()
    }

    /// Whether the requested keys need this library, judging by what the earlier probes have reported.
    fn is_needed(&self, spec: &BackendSpec) -> bool {
        let is_passive = self.requirements.cost == Cost::Passive;
        if self.probes.is_empty() {
            // A passive survey waits for the inventory, which reports whether a GPU is asleep.
            return !is_passive && spec.backend.role() == Role::Management && self.is_sure_to_be_enough(spec);
        }
        let may_start_any = !is_passive || self.requirements.unlimited_keys().next().is_some();
        !self.was_started(spec.backend)
            && ((is_passive && self.is_passive(spec)) || (may_start_any && self.is_in_next_tier(spec.backend)))
    }

    /// Whether the management library can start beside the inventory, since it is sure to be needed and likely to do.
    fn is_sure_to_be_enough(&self, management: &BackendSpec) -> bool {
        let Some(vendor) = management.backend.vendor().and_then(vendor_spec::of) else { return false };
        if !(vendor.driver.shows_a_gpu)(self.host) || !self.requirements.concerns(vendor.vendor) {
            return false;
        }
        let cheapest_role = |key: &'static KeyInfo| {
            if key.row.needs_runtimes {
                return Role::Native;
            }
            let inputs = catalogue::first_inputs_of(key).chain([key]);
            let backend = inputs.filter(|input| input.applies_to(vendor.vendor)).find_map(KeyInfo::backend);
            backend.map_or(Role::Inventory, Backend::role)
        };
        self.requirements.named().map(cheapest_role).max() == Some(Role::Management)
    }

    /// Whether the library reports health, and starting it wakes no GPU. A library wakes all of its vendor's GPUs.
    fn is_passive(&self, spec: &BackendSpec) -> bool {
        let known = (self.known)();
        // In WSL the kernel lists no GPU, so where NVML lists none either, only the runtimes can.
        let is_only_witness = self.host.wsl
            && backend::with_role(Role::Management).all(|spec| {
                known.was_asked(spec.backend) && !known.gpus.iter().any(|gpu| gpu.is_seen_by(spec.backend))
            });
        let Some(vendor) = spec.backend.vendor().and_then(vendor_spec::of) else { return false };
        let reports_health = vendor.health.keys().any(|key| key.backend() == Some(spec.backend));
        let may_have_gpus = known.gpus_of(vendor.vendor).next().is_some() || !has_every_gpu(known);
        let would_wake = known.gpus_of(vendor.vendor).any(DeviceReport::is_asleep);
        (reports_health && may_have_gpus && !would_wake) || (is_only_witness && spec.backend.computes())
    }

    fn is_in_next_tier(&self, backend: Backend) -> bool {
        let known = (self.known)();
        if !has_every_gpu(known) {
            return true;
        }
        // For each thing that is still unknown, these are the backends that could tell it.
        let mut open: Vec<Vec<Backend>> = Vec::new();
        for card in known.gpus.iter().filter(|card| self.requirements.concerns(card.vendor())) {
            let rows = if self.requirements.subdevices { card.with_subdevices().collect() } else { vec![card] };
            for row in rows {
                open.extend(self.requirements.unlimited_keys().map(|key| backends_that_may_report(key, row)));
            }
            if self.requirements.subdevices {
                open.extend(vendor_spec::subdevices(card.vendor()).map(|subdevices| vec![subdevices.listed_by]));
            }
        }
        for backends in &mut open {
            backends.retain(|&backend| !self.was_started(backend));
        }
        open.retain(|backends| !backends.is_empty());

        let is_cheap = |backend: &Backend| backend.role() == Role::Management;
        !open.iter().all(|backends| backends.iter().any(is_cheap))
            || (is_cheap(&backend) && open.iter().any(|backends| backends.contains(&backend)))
    }

    fn fallback_jobs(&self) -> Vec<Job> {
        let named = &self.requirements.backends;
        let natives_were_asked = backend::with_role(Role::Native).all(|spec| self.was_started(spec.backend));
        let mut jobs = Vec::new();
        for spec in backend::with_role(Role::Fallback).filter(|spec| !self.was_started(spec.backend)) {
            if let Some(fallback) = &spec.fallback
                && (named.contains(&spec.backend)
                    || (named.is_empty() && natives_were_asked && !fallback.is_graphics_api))
            {
                jobs.extend(self.driver_jobs(spec, fallback));
            }
        }
        jobs
    }

    /// These come after the other fallbacks, which may yet open the GPU.
    fn graphics_api_jobs(&self) -> Vec<Job> {
        let requirements = self.requirements;
        let mut specs = backend::with_role(Role::Fallback);
        let Some(spec) = specs.find(|spec| spec.is_graphics_api() && !self.was_started(spec.backend)) else {
            return Vec::new();
        };
        let may_choose = requirements.backends.is_empty();
        let natives_were_asked = backend::with_role(Role::Native).all(|spec| self.was_started(spec.backend));
        let without_runtime =
            if may_choose && natives_were_asked { gpus_without_runtime((self.known)()) } else { Vec::new() };
        // The name alone is not worth a library, since `pci.ids` has one.
        let is_wanted_from = |card: &&DeviceReport| {
            let is_open = |key: &KeyInfo| key.row.needs_runtimes || !card.facts.has(key);
            let could_give = |key: &KeyInfo| {
                key.row.needs_runtimes
                    || catalogue::inputs_of(key).iter().any(|input| input.backend() == Some(spec.backend))
            };
            requirements.concerns(card.vendor())
                && requirements.unlimited_keys().any(|key| key != keys::NAME.info() && is_open(key) && could_give(key))
        };
        if may_choose && natives_were_asked && !(self.known)().cards().any(DeviceReport::is_gpu) {
            return vec![Job { purpose: Purpose::RowsButCpus, ..self.job(spec, &requirements.needed_keys()) }];
        }
        let is_due = (may_choose && requirements.named().any(|key| key.backend() == Some(spec.backend)))
            || (may_choose && requirements.everything && unopened_gpus((self.known)()).next().is_some())
            || without_runtime.iter().any(is_wanted_from)
            || (requirements.picks && (self.known)().cards().filter(|card| card.is_gpu()).count() > 1);
        let opens = without_runtime.iter().map(|card| card.vendor()).collect();
        let job = || Job { purpose: Purpose::KeysOnly, opens, ..self.job(spec, &requirements.needed_keys()) };
        is_due.then(job).into_iter().collect()
    }

    /// One job for each of a fallback's drivers that is worth loading.
    fn driver_jobs(&self, spec: &'static BackendSpec, fallback: &Fallback) -> Vec<Job> {
        let requirements = self.requirements;
        let installed = || (self.installed_drivers)(spec, fallback);
        let job = |purpose, driver| Job { purpose, driver, ..self.job(spec, &requirements.needed_keys()) };
        let purpose = if !requirements.backends.is_empty() {
            Purpose::Rows
        } else if needs_fallback((self.known)()) {
            Purpose::RowsButCpus
        } else if requirements.named().any(|key| key.backend() == Some(spec.backend)) {
            Purpose::KeysOnly
        } else if requirements.everything {
            // Trying a missing library loads nothing, and gives the diagnosis the linker's own words.
            let missing = installed().into_iter().filter(|driver| !driver.exists);
            return missing.map(|driver| job(Purpose::KeysOnly, Some(driver))).collect();
        } else {
            return Vec::new();
        };
        match installed() {
            // The source's own library may be a driver that stands alone.
            none if none.is_empty() => vec![job(purpose, None)],
            drivers => drivers.into_iter().map(|driver| job(purpose, Some(driver))).collect(),
        }
    }

    /// By now the other probes have ended, or are slow enough that waiting for them could use up the time.
    fn active_jobs(&self) -> Vec<Job> {
        let has_active_probe =
            |backend| self.probes.iter().any(|other| other.backend() == backend && other.job.request.active);
        let is_due = |probe: &&&ProbeReport| {
            matches!(probe.outcome.status, Status::Ok | Status::Failed)
                && !probe.devices.is_empty()
                && self.requirements.is_active_for(probe.job.spec)
                && !has_active_probe(probe.backend())
        };
        let mut jobs: Vec<Job> = self.probes.iter().filter(is_due).map(|probe| probe.job.clone()).collect();
        for job in &mut jobs {
            job.request.active = true;
        }
        jobs
    }
}

/// The backend among those that start with it whose end this source is to wait for.
fn awaited(spec: &BackendSpec, due: &[&BackendSpec], needed: &Option<Vec<&KeyInfo>>) -> Option<Backend> {
    let wait = spec.wait.as_ref()?;
    if let Some(needed) = needed
        && !wait.for_keys.is_empty()
        && !wait.for_keys.iter().any(|key| needed.contains(key))
    {
        return None;
    }
    let vendor = spec.backend.vendor()?;
    due.iter().map(|other| other.backend).find(|other| other.role() == wait.until && other.covers(vendor))
}

/// The backends that might give a value that the row lacks.
fn backends_that_may_report(key: &KeyInfo, row: &DeviceReport) -> Vec<Backend> {
    if key.row.needs_runtimes {
        return backend::with_role(Role::Native).map(|spec| spec.backend).collect();
    }
    if row.facts.has(key) {
        return Vec::new();
    }
    let of_inputs = catalogue::inputs_of(key).into_iter().filter_map(KeyInfo::backend);
    // A last resort needs no other library to go before it.
    let is_in_a_tier = |backend: &Backend| backend::named(backend.name()).is_some_and(|own| !own.is_graphics_api());
    of_inputs.filter(|backend| backend.covers(row.vendor())).chain(key.backend()).filter(is_in_a_tier).collect()
}

/// Whether the runtimes could show no card that the inventory has not.
fn has_every_gpu(known: &Snapshot) -> bool {
    backend::with_role(Role::Inventory).all(|spec| *known.status(spec.backend) == Status::Ok)
        && !known.gpus.is_empty()
        && !known.host.wsl
        && !vendor_spec::all().any(|vendor| (vendor.driver.may_omit_a_gpu)(&known.host))
}

/// Whether some GPU has no native runtime to answer for it. A runtime that hangs would hang its OpenCL driver too.
fn needs_fallback(known: &Snapshot) -> bool {
    let is_unanswered = |card: &DeviceReport| match backend::native_runtime(card.vendor()) {
        _ if !card.is_gpu() || card.is_hidden() => false,
        Some(native) => !card.is_seen_by(native) && !matches!(known.status(native), Status::Skipped | Status::TimedOut),
        None => true,
    };
    known.gpus.is_empty() || known.gpus.iter().any(is_unanswered)
}

/// A card that was kept from this process on purpose is not tried, nor is one whose driver hangs.
fn unopened_gpus(known: &Snapshot) -> impl Iterator<Item = &DeviceReport> {
    let is_unopened = |card: &&DeviceReport| {
        let hangs = *known.status(diagnosis::runtime_for(card)) == Status::TimedOut;
        card.is_gpu()
            && !card.is_usable()
            && backend::runtimes_of(card).is_empty()
            && !(card.is_hidden() || diagnosis::is_withheld_on_purpose(known, card) || hangs)
    };
    known.cards().filter(is_unopened)
}

/// The GPUs that a last resort makes usable if it opens them: their vendor's runtime is optional, and is not installed.
fn gpus_without_runtime(known: &Snapshot) -> Vec<&DeviceReport> {
    let lacks_runtime = |card: &&DeviceReport| {
        backend::native_runtime(card.vendor()).is_none_or(|native| *known.status(native) == Status::NotInstalled)
            && !vendor_spec::of(card.vendor()).is_some_and(|vendor| vendor.runtime.is_part_of_driver)
            && Standing::of(known, card) != Standing::Secondary
    };
    unopened_gpus(known).filter(lacks_runtime).collect()
}
