//! Choosing and loading a source's library.

use std::fs;
use std::path::{Path, PathBuf};

use super::protocol::{Event, Failure, FailureKind};
use super::reporter::Reporter;
use super::spec::BackendSpec;
use crate::model::Rejected;
use crate::os::{self, LibraryNames};

/// What a snapshot names as the call that failed, when a library did not load.
const LOADING: &str = "dlopen";

/// The first candidate that loads. A file that the user or an installed driver names is the only candidate.
pub fn load(reporter: &Reporter, spec: &BackendSpec, names: &LibraryNames) -> Result<libloading::Library, Failure> {
    let request = &reporter.request;
    let named = spec.named_library().or(request.library.as_ref().map(PathBuf::from));
    let searched = named.is_none().then(|| os::library_candidates(names));
    let candidates = named.clone().into_iter().chain(searched.into_iter().flatten());
    let skipped: Vec<PathBuf> = request.skip.iter().map(|path| real_path(path.as_ref())).collect();
    let (mut absent, mut broken) = (None, None);
    for candidate in candidates.filter(|candidate| !skipped.contains(&real_path(candidate))) {
        reporter.send(&Event::Loading(candidate.to_string_lossy().into()));
        reporter.announce(LOADING);
        match os::open_library(&candidate) {
            Ok((library, path)) => {
                let real_path = real_path(&path).to_string_lossy().into();
                // The linker was given the bare name first, as by any other program.
                let is_unfindable = absent.is_some() && candidate.is_absolute() && !os::is_in_linker_path(&path);
                reporter.send(&Event::Loaded { path: path.to_string_lossy().into(), real_path, is_unfindable });
                return Ok(library);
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
            (FailureKind::NotInstalled, format!("{variable} names no file: {error}"))
        }
        (None, Some(error)) if named.is_some() => (FailureKind::NotInstalled, error),
        (None, _) => (FailureKind::NotInstalled, format!("no {}", os::library_names(names).join(", "))),
    };
    Err(Failure { kind, message, call: Some(LOADING.into()), code: None })
}

/// Records why a library that the runtime needs cannot be loaded, if it cannot.
pub fn check_dependency(reporter: &Reporter, names: &LibraryNames) {
    for name in os::library_names(names) {
        reporter.announce(LOADING);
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
