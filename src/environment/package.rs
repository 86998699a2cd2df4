//! Lists the packages of an environment, and the binary files that belong to each.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::known::{Build, Installation, Known};
use super::metadata::{self, entries, normalize, read_text};
use super::python::Environment;
use crate::code::{Problem, names};

/// An installed Python or conda package, a wheel, or a directory on Python's search path that has no metadata.
#[derive(Clone, Debug, Default)]
pub struct Package {
    /// The name in pip's normalized form, such as `llama-cpp-python`.
    pub name: String,
    pub version: Option<String>,
    /// The directory that the package is installed in, such as `site-packages`.
    pub directory: PathBuf,
    /// The position of its environment in the list of environments. A wheel has none.
    pub environment: Option<usize>,
    /// The libraries and kernel files that its metadata lists, each with the recorded size.
    pub binaries: Vec<(PathBuf, Option<u64>)>,
    /// The files and directories that must be searched, because no metadata lists their contents.
    pub trees: Vec<PathBuf>,
    /// The names and versions of the packages whose files were merged into this one.
    pub members: Vec<(String, String)>,
    /// The names under which Python imports it.
    pub top_level: Vec<String>,
    pub requires: Vec<String>,
    pub build: Build,
    pub is_from_conda: bool,
    /// Whether the user asked about this package.
    pub is_named: bool,
    /// Whether the user asked only about other packages of its environment.
    pub is_skipped: bool,
    /// Whether another installed package requires this one.
    pub is_dependency: bool,
    /// The file name of the one build that the package loads, if it contains several.
    pub selected_file: Option<String>,
    /// The platform tag of a wheel, such as `win_amd64`.
    pub platform_tag: Option<String>,
    pub problem: Option<Problem>,
    pub notes: Vec<String>,
    /// The result of `--run` on each GPU, with the GPU's label. `None` means that the operation succeeded.
    pub trials: Vec<(String, Option<Problem>)>,
}

impl Package {
    pub fn known(&self) -> Option<&'static Known> {
        // A wheel of pure Python, such as JAX's, gets its GPU support from other wheels.
        Known::named(&self.name).filter(|_| self.platform_tag.as_deref() != Some("any"))
    }

    pub fn is_framework(&self) -> bool {
        self.known().is_some_and(|known| known.is_framework)
    }

    /// Returns the numbers of the release, such as `[2, 8, 0]` for `2.8.0+cpu`.
    pub fn release(&self) -> Vec<u32> {
        metadata::release(self.version.as_deref().unwrap_or_default())
    }

    /// Returns whether its `RECORD` describes the files that are installed.
    fn is_intact(&self) -> bool {
        let has_size = |(path, size): &(PathBuf, Option<u64>)| {
            path.metadata().is_ok_and(|found| size.is_none_or(|size| size == found.len()))
        };
        !self.top_level.is_empty() && self.binaries.iter().all(has_size)
    }

    /// Returns the name and the version, such as `torch 2.8.0`.
    pub fn title(&self) -> String {
        self.version.iter().fold(self.name.clone(), |name, version| format!("{name} {version}"))
    }

    /// Describes a wheel by its file name, which has the form `NAME-VERSION-PYTHON-ABI-PLATFORM.whl`.
    pub fn of_wheel(path: &str) -> Option<Package> {
        let fields: Vec<&str> = names::file_name(path).strip_suffix(".whl")?.split('-').collect();
        let [name, version, _, _, .., platform] = fields[..] else { return None };
        let (version, platform_tag) = (Some(version.into()), Some(platform.into()));
        Some(Package { name: normalize(name), version, platform_tag, ..Package::default() })
    }
}

/// Returns the environment's packages, and adds a line to `notes` for each metadata file that is broken.
///
/// With `only_frameworks`, the other packages are not read, which is much faster.
pub fn installed(environment: &Environment, only_frameworks: bool, notes: &mut Vec<String>) -> Vec<Package> {
    let is_wanted = |name: &str| {
        !only_frameworks || super::known::ALL.iter().any(|known| known.has_member(name)) || Known::named(name).is_some()
    };
    let mut packages: Vec<Package> = Vec::new();
    for (directory, is_site) in &environment.search_path {
        for package in in_directory(directory, *is_site, &is_wanted, notes) {
            match packages.iter_mut().find(|first| first.name == package.name) {
                // Packages without metadata, such as the parts of a namespace package, do not hide each other.
                Some(first) if first.version.is_none() && package.version.is_none() => {
                    first.trees.extend(package.trees)
                }
                // Python imports a directory only if it has an `__init__.py`, or if no other has.
                Some(first)
                    if first.version.is_none() && !first.trees.iter().any(|tree| tree.join("__init__.py").exists()) =>
                {
                    *first = package
                }
                Some(first) if first.version.is_some() && first.version == package.version => {}
                // An interrupted upgrade can leave the metadata of two versions in one directory.
                Some(first) if first.directory == package.directory => {
                    let rank = |one: &Package| (one.version.is_some(), one.is_intact(), one.release());
                    if rank(&package) > rank(first) {
                        *first = package;
                    }
                }
                // An editable install has only a `.pth` file, which leads to the project's directory.
                Some(first)
                    if package.version.is_none()
                        && first.top_level.iter().any(|name| name.ends_with(".pth"))
                        && first.binaries.is_empty() =>
                {
                    (first.directory, first.trees) = (package.directory, package.trees);
                }
                Some(first) => first.notes.push(format!(
                    "it is imported from {}, and hides {} in {}",
                    first.directory.display(),
                    package.title(),
                    directory.display()
                )),
                None => packages.push(package),
            }
        }
    }
    if !only_frameworks {
        add_conda_packages(&environment.root, &mut packages, notes);
    }
    let required: HashSet<String> = packages.iter().flat_map(|package| package.requires.clone()).collect();
    packages.iter_mut().for_each(|package| package.is_dependency = required.contains(&package.name));
    merge_members(&mut packages);
    for package in &mut packages {
        let (directory, members, binaries) = (&package.directory, &package.members, &package.binaries);
        let installation = Installation { directory, members, binaries };
        package.build = package.known().map_or(Build::Unknown, |known| (known.build)(&installation));
        // A RECORD that was cut at the end of a line looks complete.
        if matches!(package.build, Build::For(..))
            && package.trees.is_empty()
            && package.known().is_some_and(|known| known.lacks_main_file(binaries))
        {
            package.trees.extend(Some(directory.join(&package.name)).filter(|path| path.is_dir()));
        }
    }
    packages
}

fn in_directory(
    directory: &Path,
    is_site: bool,
    is_wanted: &dyn Fn(&str) -> bool,
    notes: &mut Vec<String>,
) -> Vec<Package> {
    let (names, mut packages) = (entries(directory), Vec::new());
    let new = |name: &str| Package { name: normalize(name), directory: directory.into(), ..Package::default() };
    for name in &names {
        let path = directory.join(name);
        if is_site
            && name.ends_with(".pth")
            && is_wanted(name)
            && let Err(error) = read_text(&path)
        {
            notes.push(format!("{} was ignored: {error}", path.display()));
        }
        // pip renames a package to start with `~` while it removes it, and leaves that behind if it is interrupted.
        let Some(stem) =
            name.strip_suffix(".dist-info").or(name.strip_suffix(".egg-info")).filter(|_| !name.starts_with('~'))
        else {
            continue;
        };
        let mut fields = stem.split('-');
        let mut package = Package { version: None, ..new(fields.next().unwrap_or_default()) };
        package.version = fields.next().map(String::from);
        if is_wanted(&package.name) && (package.version.is_some() || name.ends_with(".dist-info")) {
            if name.ends_with(".dist-info") {
                read_distribution(&path, &mut package, notes);
            }
            packages.push(package);
        }
    }
    let owned: HashSet<String> = packages.iter().flat_map(|package| package.top_level.clone()).collect();
    for name in
        names.iter().filter(|name| !owned.contains(*name) && !name.starts_with(['.', '~']) && *name != "__pycache__")
    {
        let (path, stem) = (directory.join(name), name.split('.').next().unwrap_or_default());
        let is_package = || {
            let is_sign = |name: &String| name == "__init__.py" || name == "lib" || names::is_loadable(name);
            path.is_dir() && (is_site || entries(&path).iter().any(is_sign))
        };
        if name.ends_with("-info")
            || !is_wanted(&normalize(stem))
            || !(names::is_loadable(name) || (!names::cannot_hold_code(name) && is_package()))
        {
            continue;
        }
        // A package whose RECORD is missing or broken gets the directories that are named after it.
        let prefix = normalize(stem) + "-";
        let is_owner =
            |package: &Package| package.top_level.is_empty() && (package.name.clone() + "-").starts_with(&prefix);
        let position = packages.iter().position(is_owner).unwrap_or_else(|| {
            packages.push(new(stem));
            packages.len() - 1
        });
        packages[position].trees.push(path);
    }
    packages
}

fn read_distribution(info: &Path, package: &mut Package, notes: &mut Vec<String>) {
    let mut report =
        |name: &str, error: std::io::Error| notes.push(format!("{} was ignored: {error}", info.join(name).display()));
    match read_text(&info.join("RECORD")).and_then(|text| metadata::parse_record(&text)) {
        Ok(record) => {
            package.binaries =
                record.binaries.into_iter().map(|(path, size)| (package.directory.join(path), size)).collect();
            package.top_level = record.top_level;
        }
        // A distribution's packages have no RECORD, so that pip cannot remove them.
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
        Err(error) => report("RECORD", error),
    }
    match read_text(&info.join("METADATA")).and_then(|text| metadata::parse_requirements(&text)) {
        Ok(requires) => package.requires = requires,
        Err(error) => report("METADATA", error),
    }
    // An editable install keeps its files in the project's directory, and finds them with an import hook.
    if package.top_level.iter().any(|name| name.contains("editable") && name.ends_with(".py")) {
        let origin =
            read_text(&info.join("direct_url.json")).ok().and_then(|text| text.parse::<serde_json::Value>().ok());
        if let Some(project) = origin.as_ref().and_then(|origin| origin["url"].as_str()?.strip_prefix("file://")) {
            let project = percent_encoding::percent_decode_str(project).decode_utf8_lossy();
            let modules = read_text(&info.join("top_level.txt")).unwrap_or_else(|_| package.name.replace('-', "_"));
            let paths = modules
                .split_whitespace()
                .flat_map(|module| ["", "src", "python"].map(|parent| Path::new(&*project).join(parent).join(module)));
            package.trees.extend(paths.filter(|path| path.is_dir()));
            if let Some(parent) = package.trees.first().and_then(|tree| tree.parent()) {
                package.directory = parent.into();
            }
        }
    }
}

fn add_conda_packages(root: &Path, packages: &mut Vec<Package>, notes: &mut Vec<String>) {
    for name in entries(&root.join("conda-meta")).iter().filter(|name| name.ends_with(".json")) {
        let path = root.join("conda-meta").join(name);
        let Ok(record) = metadata::read_conda_record(&path)
            .map_err(|error| notes.push(format!("{} was ignored: {error}", path.display())))
        else {
            continue;
        };
        let uses_gpu = record
            .depends
            .iter()
            .any(|name| ["cuda", "hip", "rocm", "libvulkan"].iter().any(|word| name.contains(word)));
        let is_binary = |file: &&String| {
            names::is_loadable(names::file_name(file)) || (uses_gpu && file.starts_with("bin/") && !file.contains('.'))
        };
        let binaries = record.files.iter().filter(is_binary).map(|file| (root.join(file), None));
        // A conda package can contain a Python package of another name, as `pytorch` contains `torch`.
        let info = record.files.iter().find_map(|file| {
            file.split_once("site-packages/")?.1.strip_suffix("/METADATA").filter(|info| !info.contains('/'))
        });
        let name = normalize(info.and_then(|info| info.split('-').next()).unwrap_or(&record.name));
        let requires = record.depends.iter().map(|name| normalize(name.split(' ').next().unwrap_or_default()));
        match packages.iter_mut().find(|package| package.name == name && info.is_some()) {
            Some(package)
                if package.directory.starts_with(root)
                    && package
                        .version
                        .as_ref()
                        .is_some_and(|version| info.is_some_and(|info| info.contains(version))) =>
            {
                package.binaries.extend(binaries);
                package.requires.extend(requires);
                package.is_from_conda = true;
            }
            // pip has replaced or hidden the package.
            Some(_) => {}
            None if info.is_some() => {}
            None if Known::named(&name).is_some() => {}
            None => packages.push(Package {
                name,
                version: Some(record.version.clone()),
                directory: root.into(),
                binaries: binaries.collect(),
                requires: requires.collect(),
                is_from_conda: true,
                ..Package::default()
            }),
        }
    }
}

/// Moves the files of packages such as `jaxlib` into the package that users know them by.
fn merge_members(packages: &mut Vec<Package>) {
    for known in super::known::ALL {
        let is_owner = |package: &Package| package.known().is_some_and(|own| std::ptr::eq(own, known));
        let Some(is_from_conda) = packages.iter().find(|package| is_owner(package)).map(|owner| owner.is_from_conda)
        else {
            continue;
        };
        // A package from pip does not load the libraries of a conda package that was left behind.
        let is_member = |package: &mut Package| {
            known.has_member(&package.name)
                && (is_from_conda || !package.is_from_conda || !package.top_level.is_empty())
        };
        let members: Vec<Package> = packages.extract_if(.., is_member).collect();
        let Some(owner) = packages.iter_mut().find(|package| is_owner(package)) else { continue };
        for member in members {
            owner.binaries.extend(member.binaries);
            owner.trees.extend(member.trees);
            owner.members.push((member.name, member.version.unwrap_or_default()));
        }
    }
}
