//! How a source describes itself.

use std::path::PathBuf;

use super::protocol::Failure;
use super::reporter::Reporter;
use crate::model::rule::Rule;
use crate::model::{Backend, Facts, Key, KeyInfo, Role};
use crate::os::{self, LibraryNames};

pub struct BackendSpec {
    pub backend: Backend,
    pub probe: ProbeMethod,
    /// Its keys, in the order of a report.
    pub tables: &'static [&'static [KeyInfo]],
    /// How its keys give the common ones.
    pub rules: &'static [&'static dyn Rule],
    /// The key of the name that it gives a device.
    pub name: Option<Key<String>>,
    /// The key that lists the devices whose memory a device can access, by this source's own indices.
    pub peers: Option<Key<Vec<u32>>>,
    /// The variables to set in every probe, or with no value to remove. One runtime's library can load another's.
    pub variables: &'static [(&'static str, Option<&'static str>)],
    pub wait: Option<Wait>,
    /// Whether to try the next library when one lists no device.
    pub tries_older_libraries: bool,
    /// Present if its role is that of a fallback.
    pub fallback: Option<Fallback>,
}

pub enum ProbeMethod {
    /// It asks the operating system.
    System(fn(&Reporter) -> Result<(), Failure>),
    /// It asks the first of these libraries that loads.
    Library(LibraryNames, fn(libloading::Library, &Reporter) -> Result<(), Failure>),
}

/// Starting a runtime takes a little GPU memory, which must not show as used. So a probe can pause until another has
/// ended: see `Reporter::wait_for_turn`.
pub struct Wait {
    /// The role of the other probe, which covers the same vendor.
    pub until: Role,
    /// It pauses only when one of these keys is wanted. With none, it always does.
    pub for_keys: &'static [&'static KeyInfo],
}

/// A source whose devices come from many vendors' drivers. Each driver gets a probe of its own.
pub struct Fallback {
    pub installed_drivers: fn() -> Vec<InstalledDriver>,
    /// The key of a device's number, which the join counts across the drivers.
    pub index: Key<u32>,
    /// Its processors are rows only when the source is named.
    pub is_cpu: fn(&Facts) -> bool,
    /// What to do about a card that none of its drivers lists.
    pub remedy: &'static str,
    /// Whether it is made for graphics. Unless it is named, it then only adds its keys, and is loaded only for those or
    /// for a GPU that nothing else opens.
    pub is_graphics_api: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InstalledDriver {
    pub library: String,
    /// The file or variable that names it.
    pub named_by: String,
    /// Whether a file of that name is where the linker would look.
    pub exists: bool,
}

impl BackendSpec {
    /// A source with no keys, for the rest to be filled in.
    pub const fn new(backend: Backend, probe: ProbeMethod) -> BackendSpec {
        let (name, peers, wait, fallback) = (None, None, None, None);
        BackendSpec {
            backend,
            probe,
            tables: &[],
            rules: &[],
            name,
            peers,
            variables: &[],
            wait,
            tries_older_libraries: false,
            fallback,
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &'static KeyInfo> + Clone {
        self.tables.iter().copied().flatten()
    }

    pub fn is_graphics_api(&self) -> bool {
        self.fallback.as_ref().is_some_and(|fallback| fallback.is_graphics_api)
    }

    /// The one file that the user wants loaded.
    pub fn named_library(&self) -> Option<PathBuf> {
        os::path_in(&self.backend.library_variable()?)
    }

    /// The variables that may name the folder of its SDK.
    pub fn installation_variables(&self) -> &'static [&'static str] {
        match &self.probe {
            ProbeMethod::Library(LibraryNames { installation: Some(sdk), .. }, _) => sdk.variables,
            ProbeMethod::Library(..) | ProbeMethod::System(_) => &[],
        }
    }
}
