//! Finding and loading a DLL. Each is loaded by its whole path, so the working directory and `PATH` have no say.
#![allow(unsafe_code)]

use std::cmp::Reverse;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use libloading::os::windows::{LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR, LOAD_LIBRARY_SEARCH_SYSTEM32, Library};
use windows_sys::Win32::System::LibraryLoader::{
    LOAD_LIBRARY_SEARCH_USER_DIRS, SetDefaultDllDirectories, SetDllDirectoryW,
};

use super::host::system_directory;
use super::text::wide;
use crate::os::library::{LibraryNames, LoadError, numbers_in, path_in};

pub fn library_names(library: &LibraryNames) -> &'static [&'static str] {
    library.windows
}

/// The display driver's own copy comes first, as it does for any program. An SDK's can be older than the card.
pub fn library_candidates(library: &LibraryNames) -> impl Iterator<Item = PathBuf> {
    let mut directories = vec![system_directory()];
    if let Some(sdk) = &library.installation {
        directories.extend(sdk.variables.iter().filter_map(|name| Some(path_in(name)?.join("bin"))));
        directories
            .extend(path_in("ProgramFiles").into_iter().flat_map(|root| with_versions(root.join(sdk.on_windows))));
    }
    let files =
        directories.into_iter().flat_map(|directory| library.windows.iter().map(move |name| directory.join(name)));
    files.filter(|file| file.is_absolute() && file.exists())
}

/// The folder, and then the `bin` of each version in it, from the newest.
fn with_versions(directory: PathBuf) -> Vec<PathBuf> {
    let mut versions: Vec<_> = fs::read_dir(&directory).into_iter().flatten().flatten().collect();
    versions.sort_by_key(|entry| Reverse(numbers_in(&entry.file_name().to_string_lossy())));
    [directory].into_iter().chain(versions.iter().map(|entry| entry.path().join("bin"))).collect()
}

/// Whether there is such a file at that path, or with that name in the system's folder.
pub fn library_exists(file: &Path) -> bool {
    system_directory().join(file).exists()
}

/// The library, and its whole path. None is ever closed.
pub fn open_library(file: &Path) -> Result<(libloading::Library, PathBuf), LoadError> {
    let path = std::path::absolute(system_directory().join(file)).unwrap_or_else(|_| file.into());
    // SAFETY: they read one string and take a number. What the library loads later by name is then looked for beside it
    // and in the system's folder, and nowhere else.
    unsafe {
        SetDllDirectoryW(wide(path.parent().unwrap_or(&path)).as_ptr());
        SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_USER_DIRS | LOAD_LIBRARY_SEARCH_SYSTEM32);
    }
    // SAFETY: a library's start-up code can do anything, which is why this is a process of its own.
    let load =
        || unsafe { Library::load_with_flags(&path, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_SYSTEM32) };
    // The first reference is never released.
    let library = load().map(Library::into_raw).and_then(|_| load()).map_err(|error| {
        // Windows says the same of a missing dependency as of a missing library.
        let cause = error.source().map_or(error.to_string(), ToString::to_string);
        let doubt = if path.exists() { " (it, or a DLL that it needs)" } else { "" };
        LoadError { is_absent: !path.exists(), message: format!("{}{doubt}: {cause}", path.display()) }
    })?;
    Ok((library.into(), path))
}
