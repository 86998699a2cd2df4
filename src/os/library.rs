//! The types that describe where to find a backend's shared library, and why loading it failed.

use std::path::PathBuf;

pub struct LibraryNames {
    /// The library's file names on Linux, newest version first. Names without a version, such as `libcuda.so`, are
    /// omitted, because those files are often absent or are stubs that are only for linking.
    pub linux: &'static [&'static str],
    pub windows: &'static [&'static str],
    pub installation: Option<Installation>,
}

impl LibraryNames {
    /// Describes a library that is installed in the system's standard directories.
    pub const fn of(linux: &'static [&'static str], windows: &'static [&'static str]) -> LibraryNames {
        LibraryNames { linux, windows, installation: None }
    }

    /// Returns whether `name` is one of the library's file names on any operating system.
    pub fn includes(&self, name: &str) -> bool {
        self.linux.contains(&name) || self.windows.contains(&name)
    }
}

/// A vendor's installation directory that is outside the dynamic linker's search path, such as `/opt/rocm`.
pub struct Installation {
    /// The environment variables that can specify the installation directory.
    pub variables: &'static [&'static str],
    /// The directory's name under `/opt`. Versioned installations add a suffix, as in `rocm-6.4.1`.
    pub on_linux: Option<&'static str>,
    /// The directory under Program Files. It contains either the library or one subdirectory for each version.
    #[cfg_attr(not(windows), allow(dead_code, reason = "only Windows reads it"))]
    pub on_windows: &'static str,
}

pub struct LoadError {
    /// True if the library file does not exist. False if the file is broken or a dependency is missing.
    pub is_absent: bool,
    pub message: String,
}

/// Returns the path in an environment variable. An empty variable counts as unset.
pub fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Returns the numbers in a directory name, such as `[6, 4, 1]` for `rocm-6.4.1`, for sorting by version.
pub fn numbers_in(name: &str) -> Vec<u32> {
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
