//! Finds the installed OpenCL drivers (ICDs) in the same locations as the ICD loaders do.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::backend::spec::InstalledDriver;
use crate::os::{self, path_in};

pub fn drivers() -> Vec<InstalledDriver> {
    let listed = env::var_os("OCL_ICD_FILENAMES").unwrap_or_default();
    let listed = env::split_paths(&listed).filter_map(|library| icd(library.to_str()?, "OCL_ICD_FILENAMES"));
    let vendors = path_in("OPENCL_VENDOR_PATH").or(os::ICD_DIRECTORY.map(PathBuf::from)).unwrap_or_default();
    // OCL_ICD_VENDORS can be a directory, one .icd file, or a library.
    let found = match path_in("OCL_ICD_VENDORS") {
        None => {
            let registered = os::registered_opencl_drivers();
            registered.iter().filter_map(|(library, key)| icd(library, key)).chain(in_directory(&vendors)).collect()
        }
        Some(directory) if directory.is_dir() => in_directory(&directory),
        Some(file) if is_icd_file(&file) => {
            in_file(&vendors.join(&file)).or_else(|| in_file(&file)).into_iter().collect()
        }
        Some(library) => icd(&library.to_string_lossy(), "OCL_ICD_VENDORS").into_iter().collect(),
    };
    let mut seen = HashSet::new();
    listed.chain(found).filter(|driver| seen.insert(driver.library.clone())).collect()
}

fn is_icd_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "icd")
}

fn in_directory(directory: &Path) -> Vec<InstalledDriver> {
    let mut files: Vec<PathBuf> =
        fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.sort();
    files.iter().filter(|file| is_icd_file(file)).filter_map(|file| in_file(file)).collect()
}

fn in_file(file: &Path) -> Option<InstalledDriver> {
    let text = file.is_file().then(|| fs::read_to_string(file).ok())??;
    icd(text.lines().next()?, &file.to_string_lossy())
}

fn icd(library: &str, named_by: &str) -> Option<InstalledDriver> {
    let library = Some(library.trim()).filter(|library| !library.is_empty() && library.len() < 4096)?;
    // Make a relative path absolute, because the child process that loads it has a different working directory.
    let library =
        if library.contains(std::path::is_separator) { std::path::absolute(library).ok()? } else { library.into() };
    let exists = os::library_exists(&library);
    Some(InstalledDriver { library: library.to_string_lossy().into(), named_by: named_by.into(), exists })
}
