//! Where the runtimes' libraries are looked for. The working directory is never among the places.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::iter;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::os::library::{LibraryNames, numbers_in, path_in};

pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// glibc splits that variable at both.
const SEPARATORS: &[u8] = b":;";
/// Where each installed OpenCL driver has a file that names its library.
pub const ICD_DIRECTORY: Option<&str> = Some("/etc/OpenCL/vendors");

/// Where drivers live that the linker may not know of, or may have passed over for a broken copy.
const SYSTEM_DIRECTORIES: [&str; 10] = [
    "/usr/lib/wsl/lib",
    "/usr/local/nvidia/lib64",
    "/run/opengl-driver/lib",
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    // JetPack 6 and later, and then the earlier ones.
    "/usr/lib/aarch64-linux-gnu/nvidia",
    "/usr/lib/aarch64-linux-gnu/tegra",
    "/usr/lib64",
    "/usr/lib",
];

/// The OpenCL drivers that the system lists elsewhere than in that folder.
pub fn registered_opencl_drivers() -> Vec<(String, String)> {
    Vec::new()
}

pub fn library_names(library: &LibraryNames) -> &'static [&'static str] {
    library.linux
}

/// What to hand to the linker, in order. What the user's variables name comes before what the system has, and within
/// each the newest comes first: a distribution's old HIP must not hide the ROCm that was installed beside it.
pub fn library_candidates(library: &LibraryNames) -> impl Iterator<Item = PathBuf> {
    let variables = library.installation.iter().flat_map(|sdk| sdk.variables);
    let (library_path, named) = (library_path(), lib_directories(variables.filter_map(|variable| path_in(variable))));

    // The bare name comes before the files, so that the linker chooses as it would for any other program.
    let mut candidates = Vec::new();
    for name in library.linux {
        let found = files_in(&library_path, name);
        if !found.is_empty() {
            candidates.push(name.into());
            candidates.extend(found);
        }
    }
    for name in library.linux {
        candidates.extend(files_in(&named, name));
    }
    // The linker mostly finds the library, so the system's folders are read only once it has not.
    let of_system = library.linux.iter().flat_map(move |name| {
        iter::once(name.into()).chain(iter::once_with(move || files_of_system(library, name)).flatten())
    });
    candidates.into_iter().chain(of_system)
}

fn files_of_system(library: &LibraryNames, name: &str) -> Vec<PathBuf> {
    let installed = library
        .installation
        .iter()
        .flat_map(|sdk| sdk.on_linux)
        .flat_map(|name| installations(Path::new("/opt"), name));
    files_in(&[lib_directories(installed), system_directories()].concat(), name)
}

fn lib_directories(roots: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    roots.flat_map(|root| [root.join("lib"), root.join("lib64")]).collect()
}

fn files_in(directories: &[PathBuf], name: &str) -> Vec<PathBuf> {
    directories.iter().map(|directory| directory.join(name)).filter(|file| file.symlink_metadata().is_ok()).collect()
}

/// Whether there is such a file at that path, or with that name where the linker would look.
pub fn library_exists(file: &Path) -> bool {
    // Joining a folder leaves an absolute path as it is.
    library_path().into_iter().chain(system_directories()).any(|directory| directory.join(file).exists())
}

fn system_directories() -> Vec<PathBuf> {
    [configured_directories(), SYSTEM_DIRECTORIES.map(PathBuf::from).into()].concat()
}

/// Whether programs find a library that gpuq's own linker did not. They may have another linker, which searches the
/// standard directories, and on NixOS they have the driver's directory in their `RUNPATH`.
pub fn is_in_linker_path(library: &Path) -> bool {
    let usual =
        ["/run/opengl-driver/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib"];
    usual.iter().any(|directory| library.file_name().is_some_and(|name| Path::new(directory).join(name).exists()))
}

/// The system's variable that led to this file, if one did.
pub fn variable_behind(file: &Path) -> Option<&'static str> {
    library_path().iter().any(|directory| Some(directory.as_path()) == file.parent()).then_some(LIBRARY_PATH)
}

/// `LD_LIBRARY_PATH` for a process that runs elsewhere: absolute, and without the entries for the working directory.
pub fn portable_library_path() -> Option<OsString> {
    env::join_paths(library_path()).ok().filter(|path| !path.is_empty())
}

fn library_path() -> Vec<PathBuf> {
    let path = env::var_os(LIBRARY_PATH).unwrap_or_default();
    let entries =
        path.as_bytes().split(|byte| SEPARATORS.contains(byte)).map(|entry| Path::new(OsStr::from_bytes(entry)));
    entries
        .filter(|directory| !directory.as_os_str().is_empty() && *directory != Path::new("."))
        .filter_map(absolute)
        .collect()
}

fn absolute(directory: &Path) -> Option<PathBuf> {
    // The linker expands $ORIGIN itself.
    if directory.as_os_str().as_bytes().starts_with(b"$") {
        return Some(directory.into());
    }
    let whole = std::path::absolute(directory).ok()?;
    if !whole.as_os_str().as_bytes().iter().any(|byte| SEPARATORS.contains(byte)) {
        return Some(whole);
    }
    // The linker would split the working directory's name, so it gets the kernel's link to that folder.
    Some(fs::canonicalize("/proc/self").ok()?.join("cwd").join(directory))
}

/// The default one, then the others from the newest.
fn installations(opt: &Path, usual: &str) -> Vec<PathBuf> {
    let names = fs::read_dir(opt).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let mut names: Vec<String> = names.filter(|name| name.starts_with(usual)).collect();
    names.sort_by_key(|name| (name != usual, std::cmp::Reverse(numbers_in(name))));
    names.iter().map(|name| opt.join(name)).collect()
}

fn configured_directories() -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir("/etc/ld.so.conf.d").into_iter().flatten().flatten().map(|e| e.path()).collect();
    files.sort();
    let text: Vec<String> = files.iter().filter_map(|file| fs::read_to_string(file).ok()).collect();
    text.iter()
        .flat_map(|text| text.lines())
        .map(str::trim)
        .filter(|line| line.starts_with('/'))
        .map(PathBuf::from)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_rocm_comes_before_the_newest() {
        let opt = tempfile::tempdir().unwrap();
        for name in ["rocm-6.4.1", "rocm", "rocm-6.10.0", "cuda", "rocm-5.7.1"] {
            std::fs::create_dir(opt.path().join(name)).unwrap();
        }
        let directories = super::installations(opt.path(), "rocm");
        let found = directories.iter().filter_map(|directory| directory.strip_prefix(opt.path()).ok()?.to_str());
        assert_eq!(found.collect::<Vec<_>>(), ["rocm", "rocm-6.10.0", "rocm-6.4.1", "rocm-5.7.1"]);
    }
}
