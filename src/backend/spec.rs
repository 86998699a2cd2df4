//! [`BackendSpec`], in which each backend declares its keys, its rules and how to run it.

use std::path::PathBuf;

use super::protocol::Failure;
use super::reporter::Reporter;
use crate::model::rule::Rule;
use crate::model::{Backend, Facts, Key, KeyInfo, Role};
use crate::os::{self, LibraryNames};

pub struct BackendSpec {
    pub backend: Backend,
    pub probe: ProbeMethod,
    /// The backend's key tables, in the order in which a report shows them.
    pub tables: &'static [&'static [KeyInfo]],
    /// The rules that derive the common (vendor-independent) keys from the backend's keys.
    pub rules: &'static [&'static dyn Rule],
    /// The key that holds the device name.
    pub name: Option<Key<String>>,
    /// The key that lists the peer devices whose memory a device can access, as indices in this backend's numbering.
    pub peers: Option<Key<Vec<u32>>>,
    /// Environment variables to set, or to remove if the value is `None`. They apply to the processes of all backends,
    /// because one runtime's library can load another's.
    pub variables: &'static [(&'static str, Option<&'static str>)],
    pub wait: Option<Wait>,
    /// Whether to try the next candidate library if the loaded one lists no devices.
    pub tries_older_libraries: bool,
    /// The additional settings of a backend with `Role::Fallback`. `None` for other backends.
    pub fallback: Option<Fallback>,
}

pub enum ProbeMethod {
    /// The probe function queries the operating system.
    System(fn(&Reporter) -> Result<(), Failure>),
    /// The probe function queries the first of these libraries that can be loaded.
    Library(LibraryNames, fn(libloading::Library, &Reporter) -> Result<(), Failure>),
}

/// Makes a probe pause until another probe has exited. Starting a runtime allocates a little GPU memory, which must not
/// be reported as used memory. See `Reporter::wait_for_turn`.
pub struct Wait {
    /// The role of the backend to wait for, among the backends that cover the same vendor.
    pub until: Role,
    /// The probe pauses only if one of these keys is requested. If the list is empty, the probe always pauses.
    pub for_keys: &'static [&'static KeyInfo],
}

/// Settings for a cross-vendor backend (OpenCL or Vulkan). Each driver that `installed_drivers` returns is probed in
/// its own process.
pub struct Fallback {
    pub installed_drivers: fn() -> Vec<InstalledDriver>,
    /// The key that holds the device index. Devices are renumbered across all drivers when the results are merged.
    pub index: Key<u32>,
    /// Returns whether a device is a CPU. CPU devices are listed only if the user selects this backend with
    /// `--backend`.
    pub is_cpu: fn(&Facts) -> bool,
    /// The advice to show for a GPU that none of this backend's drivers lists.
    pub remedy: &'static str,
    /// Whether the backend is a graphics API (Vulkan). Unless the user selects such a backend, it only adds its own
    /// keys, and is loaded only for those keys or for a GPU that no other runtime can open.
    pub is_graphics_api: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InstalledDriver {
    pub library: String,
    /// The file, registry key or environment variable that refers to the library.
    pub named_by: String,
    /// Whether the library file exists in a location that the dynamic linker searches.
    pub exists: bool,
}

impl BackendSpec {
    /// Returns a spec with no keys, rules or options, as a base for struct update syntax.
    pub const fn new(backend: Backend, probe: ProbeMethod) -> BackendSpec {
        BackendSpec {
            backend,
            probe,
            tables: &[],
            rules: &[],
            name: None,
            peers: None,
            variables: &[],
            wait: None,
            tries_older_libraries: false,
            fallback: None,
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &'static KeyInfo> + Clone {
        self.tables.iter().copied().flatten()
    }

    pub fn is_graphics_api(&self) -> bool {
        self.fallback.as_ref().is_some_and(|fallback| fallback.is_graphics_api)
    }

    /// Returns the library that the user selected with `GPUQ_<BACKEND>_LIBRARY`.
    pub fn named_library(&self) -> Option<PathBuf> {
        os::path_in(&self.backend.library_variable()?)
    }

    /// Returns the environment variables that may point to the backend's SDK directory.
    pub fn installation_variables(&self) -> &'static [&'static str] {
        match &self.probe {
            ProbeMethod::Library(LibraryNames { installation: Some(sdk), .. }, _) => sdk.variables,
            ProbeMethod::Library(..) | ProbeMethod::System(_) => &[],
        }
    }
}
