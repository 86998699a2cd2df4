//! Loads shared libraries with `dlopen`. No library is ever closed, because HIP 5.2 crashes when it is closed.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use crate::os::library::LoadError;

/// The first two fields of `struct link_map`, which are the same in glibc and musl.
#[repr(C)]
struct LinkMap {
    _address: usize,
    name: *const c_char,
}

/// Loads a library, and returns it together with the path at which the dynamic linker found it.
pub fn open_library(file: &Path) -> Result<(libloading::Library, PathBuf), LoadError> {
    // This handle is leaked on purpose. It keeps the library loaded even after the returned handle is dropped.
    let handle = dlopen(file)?.into_raw();
    let mut map: *const LinkMap = std::ptr::null();
    // SAFETY: `handle` is never closed. RTLD_DI_LINKMAP writes one pointer to `map`, which is dereferenced only on
    // success and then points to a `link_map` whose name is a NUL-terminated string.
    let path = unsafe {
        let found = libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast::<c_void>()) == 0;
        found.then(|| PathBuf::from(CStr::from_ptr((*map).name).to_string_lossy().as_ref()))
    };
    Ok((dlopen(file)?.into(), path.unwrap_or_else(|| file.into())))
}

fn dlopen(file: &Path) -> Result<Library, LoadError> {
    // SAFETY: loading a library runs its constructors, which Rust cannot check. Libraries are therefore loaded only in
    // a worker process, where a fault cannot affect the main process. RTLD_NOW reports an unresolved symbol as an error
    // here, whereas lazy binding would end the process during a later call.
    unsafe { Library::open(Some(file), RTLD_NOW | RTLD_LOCAL) }.map_err(|error| {
        let message = error.to_string();
        // `dlopen` has no error codes, so the message is examined. A missing dependency also produces "No such file",
        // but that message starts with the dependency's name.
        let is_absent = message.starts_with(&format!("{}: ", file.display())) && message.contains("No such file");
        LoadError { is_absent, message }
    })
}

/// Returns the version in a library's file name, such as `580.178.04` for `libcuda.so.580.178.04`.
pub fn library_version(file: &Path) -> Option<String> {
    let (_, version) = file.to_str()?.rsplit_once(".so.")?;
    version.contains('.').then(|| version.into())
}
