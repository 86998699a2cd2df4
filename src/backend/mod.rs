//! The code that asks the machine. Each source runs in a process of its own, reports only its own keys, untouched, and
//! knows no other source.
//!
//! Whatever is `pub` here appears in `gpuq::keys`. So only the sources' folders and their keys are.

mod call;
mod convert;
mod display;
pub(crate) mod intel_figures;
mod loader;
mod owners;
pub(crate) mod protocol;
mod reporter;
pub(crate) mod spec;

pub mod cuda;
pub mod hip;
pub mod kernel;
pub mod level_zero;
pub mod nvml;
pub mod opencl;
pub mod vulkan;

pub(crate) use convert::{positive, same};
use protocol::{Event, Request};
use reporter::Reporter;
use spec::{BackendSpec, Fallback, ProbeMethod};

use crate::model::{Backend, DeviceReport, Key, Role, Vendor};

/// Every source, in the order of its keys. The plan, the join, the help and the completions all go by this list.
#[rustfmt::skip]
pub(crate) static ALL: &[&BackendSpec] = &[
    &level_zero::SPEC,
    &hip::SPEC,
    &cuda::SPEC,
    &nvml::SPEC,
    &opencl::SPEC,
    &vulkan::SPEC,
    &kernel::SPEC,
];

pub(crate) fn named(name: &str) -> Option<&'static BackendSpec> {
    ALL.iter().copied().find(|spec| spec.backend.name() == name)
}

/// What a sentence calls the backend of this name. One from a later gpuq goes by its name.
pub(crate) fn title_of(name: &str) -> &str {
    named(name).map_or(name, |spec| spec.backend.title())
}

/// Returns the titles of the compute runtimes that list the device.
pub(crate) fn runtimes_of(device: &DeviceReport) -> Vec<String> {
    let may_compute = |name: &String| named(name).is_none_or(|spec| spec.backend.computes());
    let names = device.seen_by().into_iter().map(|seen| seen.backend).filter(may_compute);
    let mut titles: Vec<String> = names.map(|name| title_of(&name).into()).collect();
    titles.dedup();
    titles
}

pub(crate) fn with_role(role: Role) -> impl Iterator<Item = &'static BackendSpec> + Clone {
    ALL.iter().copied().filter(move |spec| spec.backend.role() == role)
}

/// The vendor's own source in that role.
pub(crate) fn of_vendor(vendor: Vendor, role: Role) -> Option<&'static BackendSpec> {
    with_role(role).find(|spec| spec.backend.vendor() == Some(vendor))
}

/// The vendor's own compute runtime.
pub(crate) fn native_runtime(vendor: Vendor) -> Option<Backend> {
    of_vendor(vendor, Role::Native).map(|spec| spec.backend)
}

/// What answers for a device that has no runtime of its own vendor.
pub(crate) fn first_fallback() -> &'static BackendSpec {
    with_role(Role::Fallback).next().expect("the list has a fallback")
}

/// The titles of the last resorts that open the device, whether or not they were named.
pub(crate) fn graphics_apis_of(device: &DeviceReport) -> impl Iterator<Item = &'static str> {
    let opens_it = |spec: &&BackendSpec| {
        let has_it = |fallback: &Fallback| device.with_subdevices().any(|part| part.facts.has(&fallback.index));
        spec.is_graphics_api() && spec.fallback.as_ref().is_some_and(has_it)
    };
    ALL.iter().copied().filter(opens_it).map(|spec| spec.backend.title())
}

/// The order in which sources are trusted: the cheapest first, so that a cheap survey gives the values that a full one
/// would.
pub(crate) fn rank(backend: Backend) -> impl Ord {
    (backend.role(), backend.vendor(), backend.0.report_position)
}

/// Answers one request, streaming what it learns to `channel`. This runs in the probe's own process.
pub(crate) fn run(spec: &BackendSpec, request: Request, channel: std::fs::File) {
    let reporter = Reporter::new(request, channel);
    let outcome = match &spec.probe {
        ProbeMethod::System(probe) => probe(&reporter),
        ProbeMethod::Library(names, probe) => {
            loader::load(&reporter, spec, names).and_then(|library| probe(library, &reporter))
        }
    };
    reporter.send_now(&Event::Done(outcome));
}

impl Backend {
    /// Every backend that this gpuq has.
    pub fn all() -> impl Iterator<Item = Backend> + Clone {
        ALL.iter().map(|spec| spec.backend)
    }

    /// The backend of this name or alias, in any letter case.
    pub fn named(name: &str) -> Option<Backend> {
        let is_it = |known: &&str| known.eq_ignore_ascii_case(name);
        Backend::all().find(|backend| is_it(&backend.name()) || backend.0.aliases.iter().any(is_it))
    }

    /// The backend, with the management library of its vendor if it is a runtime: CUDA brings NVML.
    pub(crate) fn with_management(self) -> Vec<Backend> {
        let management =
            self.vendor().filter(|_| self.computes()).and_then(|vendor| of_vendor(vendor, Role::Management));
        [self].into_iter().chain(management.map(|spec| spec.backend)).collect()
    }

    /// The key of the name that it gives a device.
    pub(crate) fn name_key(self) -> Option<Key<String>> {
        named(self.name())?.name
    }
}
