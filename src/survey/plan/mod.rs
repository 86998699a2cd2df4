//! Chooses the probes that a survey must start to meet its requirements.
//!
//! The backends are started in three tiers of increasing cost: the kernel's device list alone, then also a management
//! library such as NVML, and then every vendor's runtime. The plan stops at the first tier that reports every requested
//! key for every GPU. OpenCL, the active probes (which create a context) and Vulkan follow if they are needed.
//!
//! A passive survey, such as that of `gpuq status`, reads the kernel's device list and then loads only the libraries
//! that report health.

#[cfg(test)]
mod tests;

use super::job::{Job, ProbeReport, Purpose};
use super::requirements::{Cost, Requirements};
use crate::backend::protocol::Request;
use crate::backend::spec::{BackendSpec, Fallback, InstalledDriver};
use crate::diagnosis::Standing;
use crate::model::{Backend, DeviceReport, Host, KeyInfo, Role, Snapshot, Status, keys};
use crate::{backend, catalogue, diagnosis, vendor_spec};

/// The inputs from which the plan chooses the next probes.
pub struct State<'a> {
    pub requirements: &'a Requirements,
    pub host: &'a Host,
    /// Every probe that has been started.
    pub probes: &'a [&'a ProbeReport],
    /// Returns a snapshot built from the probes' reports so far. Building it is slow, so that is done only on demand.
    pub known: &'a dyn Fn() -> &'a Snapshot,
    pub installed_drivers: &'a dyn Fn(&BackendSpec, &Fallback) -> Vec<InstalledDriver>,
}

/// Returns the probes to start now. An empty list means that no other probe is needed so far. That can change when a
/// running probe reports its results.
pub fn next(state: &State) -> Vec<Job> {
    [State::tier_jobs, State::fallback_jobs, State::active_jobs, State::graphics_api_jobs]
        .into_iter()
        .map(|step| step(state))
        .find(|jobs| !jobs.is_empty())
        .unwrap_or_default()
}

/// Returns the vendors' runtimes and management libraries, grouped by vendor. Each vendor's runtime comes before its
/// management library, because the runtime is slower to start.
fn vendor_backends() -> Vec<&'static BackendSpec> {
    let mut specs: Vec<_> = backend::with_role(Role::Native).chain(backend::with_role(Role::Management)).collect();
    specs.sort_by_key(|spec| spec.backend.vendor());
    specs
}

impl State<'_> {
    fn was_started(&self, backend: Backend) -> bool {
        self.probes.iter().any(|probe| probe.backend() == backend)
    }

    /// Whether the user named no backend, and every vendor's runtime (CUDA, HIP and Level Zero) has been started.
    fn has_tried_all_runtimes(&self) -> bool {
        self.requirements.backends.is_empty()
            && backend::with_role(Role::Native).all(|spec| self.was_started(spec.backend))
    }

    fn job(&self, spec: &'static BackendSpec, needed: &Option<Vec<&KeyInfo>>) -> Job {
        let own = |keys: &Vec<&KeyInfo>| {
            keys.iter().filter(|key| key.backend() == Some(spec.backend)).map(|key| key.name().into()).collect()
        };
        let request = Request {
            keys: needed.as_ref().map(own),
            samples: self.requirements.needs_samples(),
            slow: own(&self.requirements.named().filter(|key| key.row.is_slow).collect()),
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
        // The probes are started one by one and then run in parallel. Start the slow libraries first, and the quick
        // probe for the kernel's device list last, so that it does not delay them.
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
            // A passive survey must not wake a GPU, so it loads no library until the kernel has reported which GPUs are
            // asleep.
            return !is_passive && spec.backend.role() == Role::Management && self.is_sure_to_be_enough(spec);
        }
        let may_start_any = !is_passive || self.requirements.unlimited_keys().next().is_some();
        !self.was_started(spec.backend)
            && ((is_passive && self.is_passive(spec)) || (may_start_any && self.is_in_next_tier(spec.backend)))
    }

    /// Whether to start a management library such as NVML without waiting for the kernel's device list. This is done if
    /// the requested keys certainly need that library, and probably need no runtime.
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

    /// Whether a survey that must wake no GPU should start this library. The library must report health, and none of
    /// its vendor's GPUs may be asleep, because starting it wakes them all.
    fn is_passive(&self, spec: &BackendSpec) -> bool {
        let known = (self.known)();
        // In WSL the kernel lists no GPU. If NVML lists none either, only the runtimes can find the GPUs.
        let needs_runtimes_to_list = self.host.wsl
            && backend::with_role(Role::Management).all(|spec| {
                known.was_asked(spec.backend) && !known.gpus.iter().any(|gpu| gpu.is_seen_by(spec.backend))
            });
        let Some(vendor) = spec.backend.vendor().and_then(vendor_spec::of) else { return false };
        let reports_health = vendor.health.keys().any(|key| key.backend() == Some(spec.backend));
        let may_have_gpus = known.gpus_of(vendor.vendor).next().is_some() || !has_every_gpu(known);
        let would_wake = known.gpus_of(vendor.vendor).any(DeviceReport::is_asleep);
        (reports_health && may_have_gpus && !would_wake) || (needs_runtimes_to_list && spec.backend.computes())
    }

    /// Whether to start this backend for the values that are still missing. If management libraries such as NVML may
    /// report all of those values, only the libraries that are needed are started. Otherwise every vendor's backend is.
    fn is_in_next_tier(&self, backend: Backend) -> bool {
        let known = (self.known)();
        if !has_every_gpu(known) {
            return true;
        }
        // Each entry lists the backends that could report one value that is still missing.
        let mut open: Vec<Vec<Backend>> = Vec::new();
        for gpu in known.gpus.iter().filter(|gpu| self.requirements.concerns(gpu.vendor())) {
            let devices = if self.requirements.subdevices { gpu.with_subdevices().collect() } else { vec![gpu] };
            for device in devices {
                open.extend(self.requirements.unlimited_keys().map(|key| backends_that_may_report(key, device)));
            }
            if self.requirements.subdevices {
                open.extend(vendor_spec::subdevices(gpu.vendor()).map(|subdevices| vec![subdevices.listed_by]));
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
        let is_due = |spec: &&BackendSpec| {
            self.requirements.backends.contains(&spec.backend)
                || (self.has_tried_all_runtimes() && !spec.is_graphics_api())
        };
        let due = backend::with_role(Role::Fallback).filter(|spec| !self.was_started(spec.backend)).filter(is_due);
        due.filter_map(|spec| Some(self.driver_jobs(spec, spec.fallback.as_ref()?))).flatten().collect()
    }

    /// Returns the job for Vulkan, if it is needed. This step comes after OpenCL's, because Vulkan may be unnecessary
    /// if OpenCL opens the GPU.
    fn graphics_api_jobs(&self) -> Vec<Job> {
        let requirements = self.requirements;
        let mut specs = backend::with_role(Role::Fallback);
        let Some(spec) = specs.find(|spec| spec.is_graphics_api() && !self.was_started(spec.backend)) else {
            return Vec::new();
        };
        let may_choose = requirements.backends.is_empty();
        let job = |purpose, opens| Job { purpose, opens, ..self.job(spec, &requirements.needed_keys()) };
        let known = self.has_tried_all_runtimes().then(self.known);
        if known.is_some_and(|known| !known.cards().any(DeviceReport::is_gpu)) {
            return vec![job(Purpose::DevicesExceptCpus, Vec::new())];
        }
        let without_runtime = known.map(gpus_without_runtime).unwrap_or_default();
        // Do not load Vulkan only for a GPU's name, because `pci.ids` provides a name.
        let is_wanted_from = |gpu: &&DeviceReport| {
            let is_open = |key: &KeyInfo| key.row.needs_runtimes || !gpu.facts.has(key);
            let could_give = |key: &KeyInfo| {
                key.row.needs_runtimes
                    || catalogue::inputs_of(key).iter().any(|input| input.backend() == Some(spec.backend))
            };
            requirements.concerns(gpu.vendor())
                && requirements.unlimited_keys().any(|key| key != keys::NAME.info() && is_open(key) && could_give(key))
        };
        let is_due = (may_choose && requirements.named().any(|key| key.backend() == Some(spec.backend)))
            || (may_choose && requirements.everything && unopened_gpus((self.known)()).next().is_some())
            || without_runtime.iter().any(is_wanted_from)
            || (requirements.picks && (self.known)().cards().filter(|gpu| gpu.is_gpu()).count() > 1);
        let opens = without_runtime.iter().map(|gpu| gpu.vendor()).collect();
        Vec::from_iter(is_due.then(|| job(Purpose::KeysOnly, opens)))
    }

    /// Returns one job for each installed OpenCL or Vulkan driver that should be loaded.
    fn driver_jobs(&self, spec: &'static BackendSpec, fallback: &Fallback) -> Vec<Job> {
        let requirements = self.requirements;
        let installed = || (self.installed_drivers)(spec, fallback);
        let job = |purpose, driver| Job { purpose, driver, ..self.job(spec, &requirements.needed_keys()) };
        let purpose = if !requirements.backends.is_empty() {
            Purpose::Devices
        } else if needs_fallback((self.known)()) {
            Purpose::DevicesExceptCpus
        } else if requirements.named().any(|key| key.backend() == Some(spec.backend)) {
            Purpose::KeysOnly
        } else if requirements.everything {
            // Try only the drivers whose library files are missing. Each attempt fails without loading anything, and
            // the dynamic linker's error message is kept to explain the problem to the user.
            let missing = installed().into_iter().filter(|driver| !driver.exists);
            return missing.map(|driver| job(Purpose::KeysOnly, Some(driver))).collect();
        } else {
            return Vec::new();
        };
        match installed() {
            // With no registered driver, load the backend's default library, which may itself be a driver.
            none if none.is_empty() => vec![job(purpose, None)],
            drivers => drivers.into_iter().map(|driver| job(purpose, Some(driver))).collect(),
        }
    }

    /// Returns the active probes, which create a context or run work on the GPU. When this step is reached, the other
    /// probes have ended, or are so slow that waiting for them could use up the timeout.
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

/// Returns the backend in `due` whose probe must exit before the probe for `spec` continues, if there is one.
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

/// Returns the backends that might report this key, if the device still needs a value for it.
fn backends_that_may_report(key: &KeyInfo, device: &DeviceReport) -> Vec<Backend> {
    if key.row.needs_runtimes {
        return backend::with_role(Role::Native).map(|spec| spec.backend).collect();
    }
    if device.facts.has(key) {
        return Vec::new();
    }
    let input_backends = catalogue::inputs_of(key).into_iter().filter_map(KeyInfo::backend);
    // Exclude Vulkan, so that a key that Vulkan reports does not start the vendors' runtimes. `graphics_api_jobs`
    // decides separately whether to load Vulkan.
    let is_in_a_tier = |backend: &Backend| backend::named(backend.name()).is_some_and(|own| !own.is_graphics_api());
    input_backends.filter(|backend| backend.covers(device.vendor())).chain(key.backend()).filter(is_in_a_tier).collect()
}

/// Whether the kernel's device list is certain to include every GPU that a runtime could report.
fn has_every_gpu(known: &Snapshot) -> bool {
    backend::with_role(Role::Inventory).all(|spec| *known.status(spec.backend) == Status::Ok)
        && !known.gpus.is_empty()
        && !known.host.wsl
        && !vendor_spec::all().any(|vendor| (vendor.driver.may_omit_a_gpu)(&known.host))
}

/// Whether OpenCL is needed, because no GPU was found or a GPU is not reported by its vendor's runtime. If that runtime
/// timed out, OpenCL is not tried for the GPU, because the vendor's OpenCL driver would hang too.
fn needs_fallback(known: &Snapshot) -> bool {
    let is_unanswered = |gpu: &DeviceReport| match backend::native_runtime(gpu.vendor()) {
        _ if !gpu.is_gpu() || gpu.is_hidden() => false,
        Some(native) => !gpu.is_seen_by(native) && !matches!(known.status(native), Status::Skipped | Status::TimedOut),
        None => true,
    };
    known.gpus.is_empty() || known.gpus.iter().any(is_unanswered)
}

/// Returns the GPUs that no runtime has opened and that Vulkan might open. A GPU is excluded if a visibility variable
/// hides it, if it is deliberately inaccessible (for example, assigned to another job), or if its runtime timed out.
fn unopened_gpus(known: &Snapshot) -> impl Iterator<Item = &DeviceReport> {
    let is_unopened = |gpu: &&DeviceReport| {
        let hangs = *known.status(diagnosis::runtime_for(gpu)) == Status::TimedOut;
        gpu.is_gpu()
            && !gpu.is_usable()
            && backend::runtimes_of(gpu).is_empty()
            && !(gpu.is_hidden() || diagnosis::is_withheld_on_purpose(known, gpu) || hangs)
    };
    known.cards().filter(is_unopened)
}

/// Returns the GPUs that are reported as usable if Vulkan opens them, because their vendor has no runtime, or has an
/// optional one that is not installed.
fn gpus_without_runtime(known: &Snapshot) -> Vec<&DeviceReport> {
    let lacks_runtime = |gpu: &&DeviceReport| {
        backend::native_runtime(gpu.vendor()).is_none_or(|native| *known.status(native) == Status::NotInstalled)
            && !vendor_spec::of(gpu.vendor()).is_some_and(|vendor| vendor.runtime.is_part_of_driver)
            && Standing::of(known, gpu) != Standing::Secondary
    };
    unopened_gpus(known).filter(lacks_runtime).collect()
}
