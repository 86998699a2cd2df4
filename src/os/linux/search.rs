//! Lists the paths at which to look for the GPU runtimes' libraries. The working directory is never searched.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, iter};

use crate::os::library::{LibraryNames, numbers_in, path_in};

pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// The two characters that glibc accepts as separators in `LD_LIBRARY_PATH`.
const SEPARATORS: &[u8] = b":;";
/// The directory of OpenCL ICD files. Each installed OpenCL driver has a file there that names its library.
pub const ICD_DIRECTORY: Option<&str> = Some("/etc/OpenCL/vendors");

/// Directories that can contain driver libraries. They are searched in case the dynamic linker does not know the
/// directory, or has found a broken copy of the library first.
const SYSTEM_DIRECTORIES: [&str; 10] = [
    "/usr/lib/wsl/lib",
    "/usr/local/nvidia/lib64",
    "/run/opengl-driver/lib",
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    // JetPack 6 and later use `nvidia`, and earlier versions use `tegra`.
    "/usr/lib/aarch64-linux-gnu/nvidia",
    "/usr/lib/aarch64-linux-gnu/tegra",
    "/usr/lib64",
    "/usr/lib",
];

/// Returns the OpenCL drivers that are registered outside `ICD_DIRECTORY`. Linux has none.
pub fn registered_opencl_drivers() -> Vec<(String, String)> {
    Vec::new()
}

pub fn library_names(library: &LibraryNames) -> &'static [&'static str] {
    library.linux
}

/// Returns the names and paths to pass to `dlopen`, in the order in which to try them.
///
/// Directories from environment variables come before system directories. Within each group, the newest library version
/// comes first, so that a distribution's old HIP does not hide a newer ROCm installation.
pub fn library_candidates(library: &LibraryNames) -> impl Iterator<Item = PathBuf> {
    let variables = library.installation.iter().flat_map(|sdk| sdk.variables);
    let sdk_directories = lib_directories(variables.filter_map(|variable| path_in(variable)));
    let library_path = library_path();

    // The plain file name comes before the full paths, so that the dynamic linker selects the same file as it would for
    // any other program.
    let mut candidates = Vec::new();
    for name in library.linux {
        let found = files_in(&library_path, name);
        if !found.is_empty() {
            candidates.push(name.into());
            candidates.extend(found);
        }
    }
    candidates.extend(library.linux.iter().flat_map(|name| files_in(&sdk_directories, name)));
    // The dynamic linker usually finds the library by name, so the system directories are read only after that fails.
    let system_candidates = library.linux.iter().flat_map(move |name| {
        iter::once(name.into()).chain(iter::once_with(move || system_files(library, name)).flatten())
    });
    candidates.into_iter().chain(system_candidates)
}

fn system_files(library: &LibraryNames, name: &str) -> Vec<PathBuf> {
    let base_name = library.installation.as_ref().and_then(|sdk| sdk.on_linux);
    let installed = base_name.into_iter().flat_map(|base_name| installations(Path::new("/opt"), base_name));
    files_in(&[lib_directories(installed), system_directories()].concat(), name)
}

fn lib_directories(roots: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    roots.flat_map(|root| [root.join("lib"), root.join("lib64")]).collect()
}

fn files_in(directories: &[PathBuf], name: &str) -> Vec<PathBuf> {
    directories.iter().map(|directory| directory.join(name)).filter(|file| file.symlink_metadata().is_ok()).collect()
}

/// Returns whether a library exists. `file` is an absolute path, or a name to look up in the library directories.
pub fn library_exists(file: &Path) -> bool {
    // If `file` is absolute, `join` returns it unchanged.
    library_path().into_iter().chain(system_directories()).any(|directory| directory.join(file).exists())
}

fn system_directories() -> Vec<PathBuf> {
    [configured_directories(), SYSTEM_DIRECTORIES.map(PathBuf::from).into()].concat()
}

/// Returns whether a file with this library's name is in a standard library directory. If so, other programs can
/// probably load the library even though gpuq's dynamic linker did not find it by name: they may use a different linker
/// that searches those directories, and on NixOS their `RUNPATH` contains the driver directory.
pub fn is_in_linker_path(library: &Path) -> bool {
    let standard =
        ["/run/opengl-driver/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib"];
    standard.iter().any(|directory| library.file_name().is_some_and(|name| Path::new(directory).join(name).exists()))
}

/// Returns the name `LD_LIBRARY_PATH` if that variable lists the directory that contains `file`.
pub fn search_variable_for(file: &Path) -> Option<&'static str> {
    library_path().iter().any(|directory| Some(directory.as_path()) == file.parent()).then_some(LIBRARY_PATH)
}

/// Returns the `LD_LIBRARY_PATH` for a worker, which has a different working directory. Relative entries are made
/// absolute, and the entries that mean the working directory (empty or `.`) are removed.
pub fn portable_library_path() -> Option<OsString> {
    env::join_paths(library_path()).ok().filter(|path| !path.is_empty())
}

fn library_path() -> Vec<PathBuf> {
    let path = env::var_os(LIBRARY_PATH).unwrap_or_default();
    let entries = path.as_bytes().split(|byte| SEPARATORS.contains(byte)).filter(|entry| !entry.is_empty());
    let directories = entries.map(|entry| Path::new(OsStr::from_bytes(entry)));
    directories.filter(|directory| *directory != Path::new(".")).filter_map(absolute).collect()
}

fn absolute(directory: &Path) -> Option<PathBuf> {
    // Keep entries such as `$ORIGIN` unchanged, because the dynamic linker expands them.
    if directory.as_os_str().as_bytes().starts_with(b"$") {
        return Some(directory.into());
    }
    let full_path = std::path::absolute(directory).ok()?;
    if !full_path.as_os_str().as_bytes().iter().any(|byte| SEPARATORS.contains(byte)) {
        return Some(full_path);
    }
    // The working directory's path contains `:` or `;`, at which the dynamic linker would split it. Refer to the
    // directory as `/proc/PID/cwd` instead.
    Some(fs::canonicalize("/proc/self").ok()?.join("cwd").join(directory))
}

/// Returns the directories in `opt` whose names start with `base_name`. The exact name (the default installation) comes
/// first, followed by the others, newest first.
fn installations(opt: &Path, base_name: &str) -> Vec<PathBuf> {
    let names = fs::read_dir(opt).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let mut names: Vec<String> = names.filter(|name| name.starts_with(base_name)).collect();
    names.sort_by_key(|name| (name != base_name, std::cmp::Reverse(numbers_in(name))));
    names.iter().map(|name| opt.join(name)).collect()
}

/// Returns the directories that the files in `/etc/ld.so.conf.d` list.
fn configured_directories() -> Vec<PathBuf> {
    let entries = fs::read_dir("/etc/ld.so.conf.d").into_iter().flatten().flatten();
    let files: BTreeSet<PathBuf> = entries.map(|entry| entry.path()).collect();
    let text = files.iter().filter_map(|file| fs::read_to_string(file).ok()).collect::<Vec<_>>().join("\n");
    text.lines().map(str::trim).filter(|line| line.starts_with('/')).map(PathBuf::from).collect()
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
