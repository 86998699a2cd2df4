//! Finds and loads a backend's shared library.

use std::fs;
use std::path::{Path, PathBuf};

use super::protocol::{Event, Failure, FailureKind};
use super::reporter::Reporter;
use super::spec::BackendSpec;
use crate::model::Rejected;
use crate::os::{self, LibraryNames};

/// The name that a snapshot records as the failed call when a library cannot be loaded.
const LOAD_CALL: &str = "dlopen";

/// Tries each candidate library in order, and returns the first that loads, with its path.
/// If `GPUQ_<BACKEND>_LIBRARY` or the request
/// names a file, such as the library of one OpenCL driver, only that file is tried.
pub fn load(
    reporter: &Reporter,
    spec: &BackendSpec,
    names: &LibraryNames,
) -> Result<(libloading::Library, PathBuf), Failure> {
    let request = &reporter.request;
    let explicit = spec.named_library().or(request.library.as_ref().map(PathBuf::from));
    let searched = explicit.is_none().then(|| os::library_candidates(names));
    let candidates = explicit.clone().into_iter().chain(searched.into_iter().flatten());
    let skipped: Vec<PathBuf> = request.skip.iter().map(|path| real_path(path.as_ref())).collect();
    let (mut absent, mut broken) = (None, None);
    for candidate in candidates.filter(|candidate| !skipped.contains(&real_path(candidate))) {
        reporter.send(&Event::Loading(candidate.to_string_lossy().into()));
        reporter.announce(LOAD_CALL);
        match os::open_library(&candidate) {
            Ok((library, path)) => {
                let real_path = real_path(&path).to_string_lossy().into();
                // The bare library name was tried first. If that failed and a full path works, other programs will not
                // find this library.
                let is_outside_library_path =
                    absent.is_some() && candidate.is_absolute() && !os::is_in_linker_path(&path);
                reporter.send(&Event::Loaded {
                    path: path.to_string_lossy().into(),
                    real_path,
                    is_outside_library_path,
                });
                return Ok((library, path));
            }
            Err(error) if error.is_absent => absent = Some(error.message),
            Err(error) => {
                reject(reporter, &candidate, &error.message);
                broken.get_or_insert(error.message);
            }
        }
    }
    let (kind, message) = match (broken, absent) {
        (Some(error), _) => (FailureKind::Unloadable, error),
        (None, Some(error)) if spec.named_library().is_some() => {
            let variable = spec.backend.library_variable().unwrap_or_default();
            (FailureKind::NotInstalled, format!("{variable} points to a missing file: {error}"))
        }
        (None, Some(error)) if explicit.is_some() => (FailureKind::NotInstalled, error),
        (None, _) => (FailureKind::NotInstalled, format!("no {}", os::library_names(names).join(", "))),
    };
    Err(Failure { kind, message, call: Some(LOAD_CALL.into()), code: None })
}

/// Tries to load a library that the runtime depends on, and reports the error if that fails.
pub fn check_dependency(reporter: &Reporter, names: &LibraryNames) {
    for name in os::library_names(names) {
        reporter.announce(LOAD_CALL);
        if let Err(error) = os::open_library(name.as_ref()) {
            reject(reporter, name.as_ref(), &error.message);
        }
    }
}

fn reject(reporter: &Reporter, library: &Path, error: &str) {
    let rejected = Rejected { library: library.to_string_lossy().into(), error: error.into(), ..Rejected::default() };
    reporter.send(&Event::Rejected(rejected));
}

fn real_path(path: &Path) -> PathBuf {
    if path.is_absolute() { fs::canonicalize(path).unwrap_or_else(|_| path.into()) } else { path.into() }
}
