//! Where the runtimes' libraries are looked for. The working directory is never among the places.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::model::Backend;

pub const ROCM_VARIABLES: [&str; 2] = ["ROCM_PATH", "HIP_PATH"];

/// Where drivers live that the linker may not know of, or may have passed over for a broken copy.
const SYSTEM_FOLDERS: [&str; 9] = [
    "/usr/lib/wsl/lib",
    "/usr/local/nvidia/lib64",
    "/run/opengl-driver/lib",
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu/tegra",
    "/usr/lib64",
    "/usr/lib",
];

/// Newest first. The unversioned names are left out: they are often absent, or link-time stubs.
pub fn sonames(backend: Backend) -> &'static [&'static str] {
    match backend {
        Backend::Kernel => &[],
        Backend::LevelZero => &["libze_loader.so.1"],
        Backend::Hip => &["libamdhip64.so.8", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"],
        Backend::Cuda => &["libcuda.so.1"],
        Backend::Nvml => &["libnvidia-ml.so.1"],
        Backend::OpenCl => &["libOpenCL.so.1"],
    }
}

pub fn override_variable(backend: Backend) -> String {
    format!("GPUQ_{}_LIBRARY", backend.name().to_uppercase().replace('-', "_"))
}

/// The one file that the user wants loaded.
pub fn override_file(backend: Backend) -> Option<PathBuf> {
    path_in(&override_variable(backend))
}

pub fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// What to hand to the linker, in order: what it finds by itself, then the files in each folder. Lazy, so a library
/// in its usual place costs no search.
pub fn candidates(backend: Backend) -> impl Iterator<Item = PathBuf> {
    let names = sonames(backend);
    let folders = std::iter::once(backend).flat_map(folders);
    let files = folders.flat_map(move |folder| names.iter().map(move |name| folder.join(name)));
    names.iter().map(PathBuf::from).chain(files.filter(|file| file.symlink_metadata().is_ok()))
}

pub fn folders(backend: Backend) -> Vec<PathBuf> {
    let rocm = if backend == Backend::Hip { rocm_folders(Path::new("/opt")) } else { Vec::new() };
    [library_path(), rocm, configured_folders(), SYSTEM_FOLDERS.map(PathBuf::from).into()].concat()
}

/// The variable that led to this file, if one did.
pub fn variable_behind(backend: Backend, file: &Path) -> Option<String> {
    if override_file(backend).is_some() {
        return Some(override_variable(backend));
    }
    library_path().iter().any(|folder| Some(folder.as_path()) == file.parent()).then(|| "LD_LIBRARY_PATH".into())
}

/// `LD_LIBRARY_PATH` for a process that runs elsewhere: absolute, and without the entries for the working directory.
pub fn portable_library_path() -> Option<OsString> {
    env::join_paths(library_path()).ok().filter(|path| !path.is_empty())
}

fn library_path() -> Vec<PathBuf> {
    let path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let named = env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty() && folder != Path::new("."));
    // The linker expands $ORIGIN itself.
    let absolute = |folder: PathBuf| match folder.to_string_lossy().starts_with('$') {
        true => Some(folder),
        false => std::path::absolute(folder).ok(),
    };
    named.filter_map(absolute).collect()
}

/// The ROCm that the user names, then the default one, then the others from the newest.
fn rocm_folders(opt: &Path) -> Vec<PathBuf> {
    let version =
        |name: &str| name.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok()).collect::<Vec<u32>>();
    let names = fs::read_dir(opt).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let mut names: Vec<String> = names.filter(|name| name.starts_with("rocm")).collect();
    names.sort_by_key(|name| (name != "rocm", std::cmp::Reverse(version(name))));
    let roots = ROCM_VARIABLES.into_iter().filter_map(path_in).chain(names.iter().map(|name| opt.join(name)));
    roots.flat_map(|root| [root.join("lib"), root.join("lib64")]).collect()
}

fn configured_folders() -> Vec<PathBuf> {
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
        let folders = super::rocm_folders(opt.path());
        let found =
            folders.iter().filter_map(|folder| folder.strip_prefix(opt.path()).ok()?.to_str()?.strip_suffix("/lib"));
        assert_eq!(found.collect::<Vec<_>>(), ["rocm", "rocm-6.10.0", "rocm-6.4.1", "rocm-5.7.1"]);
    }
}
