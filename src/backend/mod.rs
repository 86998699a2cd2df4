//! The backends, which read facts from the kernel and from the vendors' libraries. Each backend runs in a child
//! process, called a probe, and does not depend on other backends. A probe reports only its backend's keys, such as
//! `nvml.*`, with unconverted values.
//!
//! Every `pub` item here is exported as `gpuq::keys`, so only the backend modules and their keys are `pub`.

mod call;
mod cgroup;
mod convert;
mod display;
pub(crate) mod intel_quirks;
mod loader;
mod owners;
pub(crate) mod protocol;
mod reporter;
mod self_test;
pub(crate) mod spec;
pub(crate) mod test_protocol;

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
use test_protocol::Problem;

use crate::model::{Backend, DeviceReport, Key, Role, Vendor};

/// All backends, in the order in which their keys are listed. This list is used to choose the backends to run, to merge
/// their results, and to generate the help and the shell completions.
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

/// Returns the backend's display name for messages, such as "Level Zero". An unknown name, which can occur in a
/// snapshot saved by a newer gpuq, is returned unchanged.
pub(crate) fn title_of(name: &str) -> &str {
    named(name).map_or(name, |spec| spec.backend.title())
}

/// Returns the display names of the compute runtimes that list the device, such as "CUDA".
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

/// Returns the vendor's backend of the given kind. For example, NVIDIA and `Role::Management` give NVML.
pub(crate) fn of_vendor(vendor: Vendor, role: Role) -> Option<&'static BackendSpec> {
    with_role(role).find(|spec| spec.backend.vendor() == Some(vendor))
}

/// Returns the vendor's own compute runtime, such as CUDA for NVIDIA.
pub(crate) fn native_runtime(vendor: Vendor) -> Option<Backend> {
    of_vendor(vendor, Role::Native).map(|spec| spec.backend)
}

/// Returns the backend to use for a device whose vendor has no compute runtime that gpuq supports. This is OpenCL.
pub(crate) fn first_fallback() -> &'static BackendSpec {
    with_role(Role::Fallback).next().expect("the list has a fallback")
}

/// Returns the display names of the graphics APIs (Vulkan) that list the device or one of its subdevices, whether or
/// not the user selected those APIs with `--backend`.
pub(crate) fn graphics_apis_of(device: &DeviceReport) -> impl Iterator<Item = &'static str> {
    let lists_device = |spec: &&BackendSpec| {
        let has_index =
            |fallback: &Fallback| device.with_subdevices().any(|subdevice| subdevice.facts.has(&fallback.index));
        spec.is_graphics_api() && spec.fallback.as_ref().is_some_and(has_index)
    };
    ALL.iter().copied().filter(lists_device).map(|spec| spec.backend.title())
}

/// Returns a sort key that decides whose value is used when several backends report the same fact. The cheapest backend
/// to query comes first, so a value does not change when slower backends are also queried.
pub(crate) fn rank(backend: Backend) -> impl Ord {
    (backend.role(), backend.vendor(), backend.0.report_position)
}

/// Runs the backend's probe for one request, and streams the results to `channel`. This is called in the child process.
pub(crate) fn run(spec: &BackendSpec, request: Request, channel: std::fs::File) {
    let reporter = Reporter::new(request, channel);
    let outcome = match (&spec.probe, spec.compute.zip(reporter.request.test.as_ref())) {
        (ProbeMethod::System(probe), _) => probe(&reporter),
        (ProbeMethod::Library(names, probe), None) => {
            loader::load(&reporter, spec, names).and_then(|(library, _)| probe(library, &reporter))
        }
        (ProbeMethod::Library(names, _), Some((start, request))) => {
            let load = || loader::load(&reporter, spec, names).map_err(|failure| Problem::unknown(failure.message));
            self_test::run(start(&load, &reporter), request, &reporter);
            Ok(())
        }
    };
    reporter.send_now(&Event::Done(outcome));
}

impl Backend {
    /// Returns all backends that this version of gpuq supports.
    pub fn all() -> impl Iterator<Item = Backend> + Clone {
        ALL.iter().map(|spec| spec.backend)
    }

    /// Returns the backend with this name or alias, ignoring case.
    pub fn named(name: &str) -> Option<Backend> {
        let matches_name = |known: &&str| known.eq_ignore_ascii_case(name);
        Backend::all().find(|backend| matches_name(&backend.name()) || backend.0.aliases.iter().any(matches_name))
    }

    /// Returns this backend and, if it is a compute runtime, its vendor's management library. For example, CUDA gives
    /// CUDA and NVML.
    pub(crate) fn with_management(self) -> Vec<Backend> {
        let management =
            self.vendor().filter(|_| self.computes()).and_then(|vendor| of_vendor(vendor, Role::Management));
        [self].into_iter().chain(management.map(|spec| spec.backend)).collect()
    }

    /// Returns the key that holds the device name reported by this backend.
    pub(crate) fn name_key(self) -> Option<Key<String>> {
        named(self.name())?.name
    }
}
