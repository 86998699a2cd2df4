//! Finds and loads DLLs. Each DLL is loaded by its absolute path, so the working directory and `PATH` are never
//! searched.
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

/// Returns the DLL paths to try, in order. The display driver's copy in the system directory comes first, because other
/// programs load that copy, and because the copy in an SDK can be too old for the GPU.
pub fn library_candidates(library: &LibraryNames) -> impl Iterator<Item = PathBuf> {
    let mut directories = vec![system_directory()];
    if let Some(sdk) = &library.installation {
        directories.extend(sdk.variables.iter().filter_map(|name| Some(path_in(name)?.join("bin"))));
        if let Some(root) = path_in("ProgramFiles") {
            directories.extend(with_versions(root.join(sdk.on_windows)));
        }
    }
    let files =
        directories.into_iter().flat_map(|directory| library.windows.iter().map(move |name| directory.join(name)));
    files.filter(|file| file.is_absolute() && file.exists())
}

/// Returns `directory`, followed by the `bin` directory of each version that is installed in it, newest first.
fn with_versions(directory: PathBuf) -> Vec<PathBuf> {
    let mut versions: Vec<_> = fs::read_dir(&directory).into_iter().flatten().flatten().collect();
    versions.sort_by_key(|entry| Reverse(numbers_in(&entry.file_name().to_string_lossy())));
    [directory].into_iter().chain(versions.iter().map(|entry| entry.path().join("bin"))).collect()
}

/// Returns whether a DLL exists. `file` is an absolute path, or a name to look up in the system directory.
pub fn library_exists(file: &Path) -> bool {
    system_directory().join(file).exists()
}

/// Loads a DLL, and returns it together with its absolute path. No DLL is ever unloaded.
pub fn open_library(file: &Path) -> Result<(libloading::Library, PathBuf), LoadError> {
    let path = std::path::absolute(system_directory().join(file)).unwrap_or_else(|_| file.into());
    // Restrict the search for any DLL that the library later loads by name to the library's own directory and the
    // system directory.
    //
    // SAFETY: the first call reads a NUL-terminated UTF-16 string that outlives it, and the second takes only flags.
    unsafe {
        SetDllDirectoryW(wide(path.parent().unwrap_or(&path)).as_ptr());
        SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_USER_DIRS | LOAD_LIBRARY_SEARCH_SYSTEM32);
    }
    // SAFETY: loading a DLL runs its initialization code, which Rust cannot check. DLLs are therefore loaded only in a
    // worker process, where a fault cannot affect the main process.
    let load =
        || unsafe { Library::load_with_flags(&path, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_SYSTEM32) };
    // Load the DLL twice and leak the first handle, so that the DLL is never unloaded.
    let library = load().map(Library::into_raw).and_then(|_| load()).map_err(|error| {
        // Windows reports the same error for a missing dependency as for a missing DLL, so check whether the file
        // exists.
        let cause = error.source().map_or(error.to_string(), ToString::to_string);
        let hint = if path.exists() { " (it, or a DLL that it needs)" } else { "" };
        LoadError { is_absent: !path.exists(), message: format!("{}{hint}: {cause}", path.display()) }
    })?;
    Ok((library.into(), path))
}
