//! Reads the software that `can-run` judges: programs with their libraries, wheels, and Python environments.
//!
//! [`Environment`] finds where a Python imports from, [`Package`] describes what is installed there, and `linker`
//! follows the libraries that a file needs. The result is a [`GpuCode`]. Nothing here runs any of the files, and
//! nothing depends on a GPU. `analysis::can_run` compares the result with each GPU.

mod advice;
mod conflicts;
pub mod known;
mod ld_cache;
mod linker;
mod loaders;
mod metadata;
mod package;
mod python;
pub mod trial;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use linker::Linker;
pub use package::Package;
pub use python::Environment;

use crate::code::{CodeFile, MAX_RESULT_BYTES, Walk};

/// The GPU code found in a set of files and directories. Pass it to [`can_run`](crate::can_run) to check it against the
/// GPUs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GpuCode {
    /// The files that contain GPU code, and those that might but could not be read completely.
    pub files: Vec<CodeFile>,
    /// An error message for each path that could not be read.
    pub problems: Vec<String>,
    /// A message for each path that has no GPU code or was skipped.
    pub notes: Vec<String>,
    pub(crate) packages: Vec<Package>,
    pub(crate) environments: Vec<Environment>,
    /// Whether the software will run on this machine, with this process's environment variables.
    pub(crate) is_local: bool,
}

/// One thing that the user asked about.
pub enum Subject {
    Path(PathBuf),
    /// An environment, and the names of the packages to judge. With no names, all its packages are judged.
    Environment(Environment, Vec<String>),
}

impl Subject {
    /// Interprets the arguments of `can-run`. Each is a path, or else a package of the active environment, or else a
    /// program on `PATH`. With no arguments, the subject is the active environment.
    pub fn of_arguments(arguments: &[PathBuf]) -> Result<Vec<Subject>, String> {
        let ask_for_path = |why| format!("{why}; give the path of an environment, as in gpuq can-run .venv");
        if arguments.is_empty() {
            return Ok(vec![Subject::Environment(Environment::active().map_err(ask_for_path)?, Vec::new())]);
        }
        let active = std::cell::LazyCell::new(|| {
            Environment::active()
                .map(|environment| (package::installed(&environment, false, &mut Vec::new()), environment))
        });
        let (mut subjects, mut names) = (Vec::new(), Vec::new());
        for argument in arguments {
            let mut path = argument.clone();
            if let Some(name) = argument.to_str().filter(|name| !name.contains(['/', '\\']) && !argument.exists()) {
                let package = active.as_ref().ok().and_then(|(packages, _)| find_package(packages, name));
                match (package, python::find_program(name), &*active) {
                    (Some(package), ..) => {
                        names.push(package.name.clone());
                        continue;
                    }
                    (None, Some(program), _) => path = program,
                    (None, None, Err(why)) if known::Known::named(name).is_some() => {
                        return Err(ask_for_path(why.clone()));
                    }
                    (None, None, _) => {}
                }
            }
            subjects.push(match python::is_interpreter(&path) && path.is_file() {
                true => Subject::Environment(Environment::of_interpreter(&path).map_err(ask_for_path)?, Vec::new()),
                false => Subject::Path(path),
            });
        }
        if !names.is_empty() {
            subjects
                .extend(active.as_ref().ok().map(|(_, environment)| Subject::Environment(environment.clone(), names)));
        }
        Ok(subjects)
    }
}

/// Finds a package by its own name, by the name of a package that belongs to it, or by the name that Python imports.
fn find_package<'a>(packages: &'a [Package], name: &str) -> Option<&'a Package> {
    let normalized = metadata::normalize(name);
    let is_other_name = |package: &&Package| {
        package.known().is_some_and(|known| known.has_member(&normalized))
            || package.top_level.iter().any(|top| top == name)
    };
    packages.iter().find(|package| package.name == normalized).or_else(|| packages.iter().find(is_other_name))
}

impl GpuCode {
    /// Returns the active environment with only its frameworks, and no files. This reads only package metadata.
    pub(crate) fn of_active_frameworks() -> GpuCode {
        let Ok(environment) = Environment::active() else { return GpuCode::default() };
        let mut packages = package::installed(&environment, true, &mut Vec::new());
        packages.retain(Package::is_framework);
        packages.iter_mut().for_each(|package| package.environment = Some(0));
        GpuCode { packages, environments: vec![environment], is_local: true, ..GpuCode::default() }
    }
    /// Finds the GPU code in programs, libraries, object files, wheels, directories and Python environments, without
    /// loading or running them.
    ///
    /// A damaged or unreadable file does not prevent the other files from being read. As with `gpuq can-run --from`,
    /// the libraries of the system and of the driver count as present.
    pub fn read(paths: &[impl AsRef<Path>]) -> GpuCode {
        let subjects: Vec<_> = paths.iter().map(|path| Subject::Path(path.as_ref().into())).collect();
        GpuCode::read_with_progress(&subjects, false, |_, _| {})
    }

    /// `on_progress` is called repeatedly with the name of the current file and the number of its bytes that have been
    /// decompressed.
    pub(crate) fn read_with_progress(
        subjects: &[Subject],
        is_local: bool,
        on_progress: impl FnMut(&str, u64),
    ) -> GpuCode {
        let on_progress = RefCell::new(on_progress);
        let on_progress = |name: &str, bytes| on_progress.borrow_mut()(name, bytes);
        let code = GpuCode { is_local, ..GpuCode::default() };
        let mut reader = Reader { walk: Walk::new(&on_progress), linker: Linker::new(is_local), code };
        for subject in subjects {
            match subject {
                Subject::Path(path) => reader.read_path(path),
                Subject::Environment(environment, names) => reader.read_environment(environment.clone(), names),
            }
            if reader.walk.is_full() {
                let limit = MAX_RESULT_BYTES >> 20;
                reader
                    .walk
                    .problems
                    .push(format!("the rest was not read, because the list of files exceeds the limit of {limit} MiB"));
                break;
            }
        }
        let Reader { walk: Walk { mut files, problems, notes, .. }, code, .. } = reader;
        files.sort_by(|a, b| a.path.cmp(&b.path));
        GpuCode { files, problems, notes, ..code }
    }
}

struct Reader<'a> {
    walk: Walk<'a>,
    linker: Linker,
    code: GpuCode,
}

impl Reader<'_> {
    fn read_path(&mut self, path: &Path) {
        if let Some((environment, name)) = installed_package_at(path) {
            return self.read_environment(environment, &[name]);
        }
        let (matches, packages) = (self.walk.match_count, self.code.packages.len());
        if let Err(error) = self.walk.read_path(path) {
            let is_bare_name =
                path.components().count() == 1 && !path.is_symlink() && error.kind() == std::io::ErrorKind::NotFound;
            let why = if is_bare_name {
                "there is no such file, installed package or program on PATH".into()
            } else {
                error.to_string()
            };
            return self.walk.problems.push(format!("{}: {why}", path.display()));
        }
        if path.is_file() {
            loaders::check_file(path, &self.linker, &mut self.walk);
        }
        for (wheel, libraries) in std::mem::take(&mut self.walk.wheels) {
            self.add_wheel(&wheel, &libraries, Path::new(&wheel) == path);
        }
        for root in std::mem::take(&mut self.walk.environments) {
            self.read_environment(Environment::at(&root), &[]);
        }
        if self.walk.match_count == matches
            && self.code.packages[packages..].iter().all(|package| package.known().is_none())
        {
            let hint = "it may be a CPU-only build, or compile or load its kernels at run time";
            self.walk.notes.push(format!("{} has no GPU code: {hint}", path.display()));
        }
    }

    fn add_wheel(&mut self, path: &str, libraries: &std::collections::HashSet<String>, is_named: bool) {
        let Some(mut package) = Package::of_wheel(path) else { return };
        let mut absent = std::collections::BTreeSet::new();
        let is_inside = |file: &&mut CodeFile| {
            file.path.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        for file in self.walk.files.iter_mut().filter(is_inside) {
            file.package = Some(self.code.packages.len());
            let is_on_system = |name: &str| self.linker.system_paths(name).iter().any(|path| path.is_file());
            absent.extend(
                file.contents.needed.iter().filter(|name| !libraries.contains(*name) && !is_on_system(name)).cloned(),
            );
        }
        if self.code.is_local && !absent.is_empty() {
            let (count, names) = (absent.len(), Vec::from_iter(absent.into_iter().take(4)).join(", "));
            package
                .notes
                .push(format!("other packages must provide {names}{}", if count > 4 { " and more" } else { "" }));
        }
        self.code.packages.push(Package { is_named, ..package });
    }

    fn read_environment(&mut self, environment: Environment, names: &[String]) {
        let (first, start, walk) = (self.code.packages.len(), self.walk.files.len(), &mut self.walk);
        let mut packages = package::installed(&environment, false, &mut walk.notes);
        conflicts::find(&environment, &mut packages, self.code.is_local, &mut walk.notes);
        // Of two packages that have the same file, the one that is intact and better known gets it.
        packages.sort_by_key(|package| (package.problem.is_some(), package.known().is_none()));
        // A package is of no use on a GPU unless the framework that it requires works there too.
        let named = packages.iter().filter(|package| names.contains(&package.name));
        let required: Vec<String> = named.flat_map(|package| package.requires.clone()).collect();
        for (position, package) in packages.iter_mut().enumerate() {
            package.environment = Some(self.code.environments.len());
            package.is_named =
                names.contains(&package.name) || (package.is_framework() && required.contains(&package.name));
            package.is_skipped = !names.is_empty() && !package.is_named;
            let has_vendor_library = package.binaries.iter().any(|(path, _)| {
                crate::code::names::is_vendor_library(crate::code::names::file_name(&path.to_string_lossy()))
            });
            if names.is_empty() || package.is_named || package.name == "torch" || has_vendor_library {
                walk.package = Some(first + position);
                let listed = package.binaries.iter().map(|(path, _)| path).filter(|path| path.is_file());
                listed.chain(&package.trees).for_each(|path| walk.read_tree(path));
            }
        }
        walk.package = None;
        loaders::check_packages(&environment, &packages, first, &self.linker, &mut walk.files[start..]);
        self.code.packages.extend(packages);
        self.code.environments.push(environment);
    }
}

/// Recognizes the directory of one installed package, such as `.venv/lib/python3.12/site-packages/torch`.
fn installed_package_at(path: &Path) -> Option<(Environment, String)> {
    let site = path.parent().filter(|site| path.is_dir() && site.ends_with("site-packages"))?;
    let root =
        site.ancestors().take(4).find(|root| ["pyvenv.cfg", "conda-meta"].iter().any(|name| root.join(name).exists()));
    let environment = Environment::at(root.unwrap_or(site));
    let (packages, name) = (package::installed(&environment, false, &mut Vec::new()), path.file_name()?.to_str()?);
    let mut owners =
        packages.iter().filter(|package| package.directory == site && package.top_level.iter().any(|top| top == name));
    let owner = owners.next().filter(|_| owners.next().is_none())?;
    Some((environment, owner.name.clone()))
}
