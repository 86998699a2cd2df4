//! [`BackendSpec`], in which each backend declares its keys, its rules and how to run it.

use std::path::PathBuf;

use super::protocol::Failure;
use super::reporter::Reporter;
use super::self_test::device::Start;
use crate::model::rule::Rule;
use crate::model::{Backend, Facts, Key, KeyInfo, Role};
use crate::os::{self, LibraryNames};

pub struct BackendSpec {
    pub backend: Backend,
    pub probe: ProbeMethod,
    /// The backend's key tables, in the order in which a report shows them.
    pub tables: &'static [&'static [KeyInfo]],
    /// The rules that derive vendor-independent keys, such as `memory.total`, from the backend's own keys.
    pub rules: &'static [&'static dyn Rule],
    /// The key that holds the device name.
    pub name: Option<Key<String>>,
    /// The key that lists the peer devices whose memory a device can access, as indices in this backend's numbering.
    pub peers: Option<Key<Vec<u32>>>,
    /// Environment variables to set, or to remove if the value is `None`. They apply to the processes of all backends,
    /// because one runtime's library can load another's.
    pub variables: &'static [(&'static str, Option<&'static str>)],
    /// Starts the runtime for `gpuq test`. `None` if the backend cannot run kernels.
    pub compute: Option<Start>,
    pub wait: Option<Wait>,
    /// Whether to try the next installed version of the library if the loaded version lists no devices.
    pub tries_older_libraries: bool,
    /// The additional settings of a cross-vendor backend (OpenCL or Vulkan). `None` for other backends.
    pub fallback: Option<Fallback>,
}

pub enum ProbeMethod {
    /// The probe function queries the operating system.
    System(fn(&Reporter) -> Result<(), Failure>),
    /// The probe function queries the first of these libraries that can be loaded.
    Library(LibraryNames, fn(libloading::Library, &Reporter) -> Result<(), Failure>),
}

/// Makes this backend's process pause until another backend's process has exited. Starting a runtime allocates a little
/// GPU memory, and the pause keeps that allocation out of the used memory that gpuq reports. See
/// `Reporter::wait_for_turn`.
pub struct Wait {
    /// The kind of backend to wait for, among those that list this vendor's GPUs. For NVML, `Role::Native` means CUDA.
    pub until: Role,
    /// The probe pauses only if one of these keys is requested. If this list is empty, the probe pauses whichever keys
    /// are requested.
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
    /// Whether the backend is a graphics API (Vulkan). Unless the user selects it with `--backend`, such a backend is
    /// loaded only in special cases, such as a request for `vulkan.*` keys or a GPU that no compute runtime can open.
    /// `graphics_api_jobs` in `survey::plan` has all the cases.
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
            compute: None,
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
