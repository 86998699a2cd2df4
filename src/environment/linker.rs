//! A model of glibc's dynamic linker, which finds the libraries that a file needs without loading any of them.
//!
//! A library is searched for in this order: the libraries that are already loaded, `DT_RPATH` of the file that needs it
//! and of the files that loaded that one (unless the file has `DT_RUNPATH`), `LD_LIBRARY_PATH`, the file's own
//! `DT_RUNPATH`, `ld.so.cache`, and the default directories.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, fs};

use super::ld_cache;
use crate::code::{Dynamic, Unloadable};

const MAX_OBJECTS: usize = 2000;
/// The starts of the names of the libraries that define only versioned symbols, or only those of the GPU driver.
const RUNTIME_LIBRARIES: &str =
    "ld-linux libc. libm. libdl. librt. libpthread. libutil. libgcc_s. libstdc++. libgomp. libcuda. libcudart.";

/// Returns whether a symbol belongs to PyTorch's C++ namespaces or to its stable C interface.
pub fn is_from_pytorch(symbol: &str) -> bool {
    let in_namespace = symbol
        .strip_prefix("_Z")
        .and_then(|rest| rest.split_once('N'))
        .map(|(_, rest)| rest.trim_start_matches(['K', 'R', 'O']));
    symbol.starts_with("aoti_torch_")
        || in_namespace
            .is_some_and(|rest| ["3c10", "2at", "5torch", "6caffe2"].iter().any(|name| rest.starts_with(name)))
}

/// The system's library search path, and the files that have been read so far.
pub struct Linker {
    library_path: Vec<PathBuf>,
    cache: HashMap<String, Vec<PathBuf>>,
    /// Whether the program will run with this machine's libraries. If not, a system library counts as present.
    pub knows_system: bool,
    files: RefCell<HashMap<PathBuf, Rc<Result<Dynamic, Unloadable>>>>,
}

/// Why a file cannot be loaded. Each variant starts with the file or library that needs something.
pub enum Failure {
    Library { by: String, name: String },
    Broken { path: PathBuf, why: String, is_certain: bool },
    Version { by: String, version: String, provider: PathBuf },
    Symbol { by: String, name: String, provider: Option<PathBuf> },
}

#[derive(Clone)]
pub struct Object {
    pub path: PathBuf,
    pub real_path: PathBuf,
    /// The name under which it was requested.
    pub name: String,
    pub is_from_library_path: bool,
    file: Rc<Result<Dynamic, Unloadable>>,
    /// The position of the object that first needed this one.
    loader: Option<usize>,
}

/// The libraries of one process.
#[derive(Clone)]
pub struct Process<'a> {
    pub linker: &'a Linker,
    pub objects: Vec<Object>,
    /// The system libraries that count as present without being checked, each with this machine's copy if it has one.
    pub assumed: Vec<(String, Option<PathBuf>)>,
    /// Returns the environment's own copy of a library, which Python code is assumed to load in advance. The path may
    /// be that of a file which is missing.
    pub own_copy: &'a dyn Fn(&str) -> Option<PathBuf>,
    /// Decides whether a symbol that has no version must be defined. If not, another `dlopen` may provide it.
    pub requires_symbol: fn(&str) -> bool,
}

impl Linker {
    pub fn new(is_local: bool) -> Linker {
        let cache = fs::read("/etc/ld.so.cache").ok().and_then(|bytes| ld_cache::parse(&bytes));
        let text = env::var("LD_LIBRARY_PATH").unwrap_or_default();
        let library_path = text
            .split([':', ';'])
            .filter(|_| !text.is_empty())
            .map(|path| if path.is_empty() { "." } else { path }.into());
        // A system without the cache, such as NixOS or Alpine, has rules of its own.
        let knows_system = is_local && cache.is_some();
        Linker {
            library_path: library_path.collect(),
            cache: cache.unwrap_or_default(),
            knows_system,
            files: RefCell::default(),
        }
    }

    pub fn read(&self, path: &Path) -> Rc<Result<Dynamic, Unloadable>> {
        let real = path.canonicalize().unwrap_or(path.into());
        self.files.borrow_mut().entry(real).or_insert_with_key(|real| Dynamic::read(real).into()).clone()
    }

    pub fn system_paths(&self, name: &str) -> Vec<PathBuf> {
        let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
        let defaults =
            [&multiarch, "/lib64", "/usr/lib64", "/lib", "/usr/lib"].map(|directory| Path::new(directory).join(name));
        self.cache.get(name).into_iter().flatten().cloned().chain(defaults).collect()
    }
}

impl Object {
    fn dynamic(&self) -> Option<&Dynamic> {
        self.file.as_ref().as_ref().ok()
    }

    fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.dynamic().is_some_and(|dynamic| dynamic.soname.as_deref() == Some(name))
    }

    /// Returns the paths of a library in each directory of this object's `DT_RPATH` or `DT_RUNPATH`.
    fn expand(&self, directories: &Option<String>, name: &str) -> Vec<PathBuf> {
        let is_program = self.dynamic().is_some_and(|dynamic| dynamic.is_program);
        let origin =
            if is_program { &self.real_path } else { &self.path }.parent().unwrap_or(Path::new(".")).to_string_lossy();
        let origin = if origin.is_empty() { "." } else { &origin };
        let directories = directories
            .iter()
            .flat_map(|text| text.split(':'))
            .map(|path| path.replace("${ORIGIN}", origin).replace("$ORIGIN", origin));
        directories.map(|directory| Path::new(&directory).join(name)).collect()
    }
}

impl<'a> Process<'a> {
    pub fn new(linker: &'a Linker, own_copy: &'a dyn Fn(&str) -> Option<PathBuf>) -> Process<'a> {
        Process { linker, objects: Vec::new(), assumed: Vec::new(), own_copy, requires_symbol: |_| true }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.objects.iter().position(|object| object.answers_to(name))
    }

    /// Loads a file and the libraries that it needs, as `dlopen` does with a path. Returns the file's position.
    pub fn open_path(&mut self, path: &Path) -> Result<usize, Failure> {
        let (start, name) = (self.objects.len(), path.file_name().unwrap_or_default().to_string_lossy());
        let position = self.add(path, &name, (start > 0).then_some(0), false)?;
        if start == 0 && self.linker.knows_system {
            // The dynamic linker ignores a library in `LD_PRELOAD` that it cannot load.
            let preloaded = env::var("LD_PRELOAD").unwrap_or_default();
            preloaded.split([':', ' ']).filter(|name| !name.is_empty()).for_each(|name| _ = self.require(name, 0));
        }
        self.complete(start).map(|()| position)
    }

    /// Loads a library by name, as `dlopen` does when the object at position `by` calls it.
    pub fn open_name(&mut self, name: &str, by: usize) -> Result<(), Failure> {
        let start = self.objects.len();
        self.require(name, by).and_then(|()| self.complete(start))
    }

    /// Returns the first file that the dynamic linker would try to load, and whether `LD_LIBRARY_PATH` leads to it. The
    /// third value says whether the file comes from the system, as opposed to a search path in the objects.
    pub fn search(&self, name: &str, by: usize) -> Option<(PathBuf, bool, bool)> {
        let (requester, dynamic) = (&self.objects[by], self.objects[by].dynamic()?);
        let is_suitable = |path: &PathBuf| {
            path.is_file()
                && match &*self.linker.read(path) {
                    Ok(other) => other.machine == dynamic.machine,
                    Err(error) => !matches!(error, Unloadable::OtherClass),
                }
        };
        if name.contains('/') {
            return requester
                .expand(&Some(name.into()), "")
                .pop()
                .map(|path| path.components().collect())
                .filter(is_suitable)
                .map(|path| (path, false, false));
        }
        let loaders = std::iter::successors(Some(requester), |object| Some(&self.objects[object.loader?]));
        let with_rpath =
            loaders.filter_map(|object| Some((object, object.dynamic().filter(|own| own.runpath.is_none())?)));
        let rpath =
            with_rpath.filter(|_| dynamic.runpath.is_none()).flat_map(|(object, own)| object.expand(&own.rpath, name));
        let library_path = self.linker.library_path.iter().map(|directory| (directory.join(name), true, true));
        let (early, late) = if self.linker.knows_system { (usize::MAX, 0) } else { (0, usize::MAX) };
        let own = |path| (path, false, false);
        let candidates = rpath
            .map(own)
            .chain(library_path.clone().take(early))
            .chain(requester.expand(&dynamic.runpath, name).into_iter().map(own));
        let system = self.linker.system_paths(name).into_iter().map(|path| (path, false, true));
        candidates.chain(library_path.take(late)).chain(system).find(|(path, ..)| is_suitable(path))
    }

    fn require(&mut self, name: &str, by: usize) -> Result<(), Failure> {
        if self.position(name).is_some() || self.assumed.iter().any(|(known, _)| known == name) {
            return Ok(());
        }
        let (found, own) = (self.search(name, by), (self.own_copy)(name));
        let (path, is_from_library_path) = match (found, own) {
            (Some((path, is_from_library_path, is_system)), _) if self.linker.knows_system || !is_system => {
                (path, is_from_library_path)
            }
            (_, Some(path)) if path.is_file() => (path, false),
            (found, None) if !self.linker.knows_system => {
                self.assumed.push((name.into(), found.map(|(path, ..)| path)));
                return Ok(());
            }
            _ => return Err(Failure::Library { by: self.objects[by].name.clone(), name: name.into() }),
        };
        self.add(&path, name, Some(by), is_from_library_path).map(drop)
    }

    fn add(
        &mut self,
        path: &Path,
        name: &str,
        loader: Option<usize>,
        is_from_library_path: bool,
    ) -> Result<usize, Failure> {
        let real_path = path.canonicalize().unwrap_or(path.into());
        if let Some(position) = self.objects.iter().position(|object| object.real_path == real_path) {
            return Ok(position);
        }
        let file = self.linker.read(path);
        let failure = match &*file {
            _ if self.objects.len() >= MAX_OBJECTS => {
                Some((format!("is past the limit of {MAX_OBJECTS} libraries"), false))
            }
            Err(Unloadable::Broken(why)) => Some(((*why).into(), true)),
            Err(Unloadable::Unreadable(error)) => Some((format!("cannot be read ({error})"), false)),
            Ok(_) | Err(Unloadable::OtherClass) => None,
        };
        self.objects.push(Object {
            path: path.into(),
            real_path,
            name: name.into(),
            is_from_library_path,
            file,
            loader,
        });
        failure.map_or(Ok(self.objects.len() - 1), |(why, is_certain)| {
            Err(Failure::Broken { path: path.into(), why, is_certain })
        })
    }

    /// Loads the libraries of the objects from position `start` on, breadth first, and then checks their symbols.
    fn complete(&mut self, start: usize) -> Result<(), Failure> {
        let (mut next, mut outcome) = (start, Ok(()));
        // The search continues after a failure, so that the caller learns of all the libraries with GPU code.
        while next < self.objects.len().min(MAX_OBJECTS) {
            let file = self.objects[next].file.clone();
            for name in file.iter().flat_map(|dynamic| &dynamic.needed) {
                outcome = outcome.and(self.require(name, next));
            }
            next += 1;
        }
        outcome.and_then(|()| self.objects[start..].iter().try_for_each(|object| self.check_symbols(object)))
    }

    fn check_symbols(&self, object: &Object) -> Result<(), Failure> {
        let Some(symbols) = object.dynamic().and_then(|dynamic| dynamic.symbols.as_ref()) else { return Ok(()) };
        let provider = |library: &str| self.position(library).map(|position| &self.objects[position]);
        for (library, version) in &symbols.required_versions {
            let Some(provider) = provider(library) else { continue };
            // The dynamic linker only warns about a library that has no versions at all.
            let defined =
                provider.dynamic().and_then(|dynamic| dynamic.symbols.as_ref()).map(|own| &own.defined_versions);
            if defined.is_some_and(|defined| !defined.is_empty() && !defined.contains(version)) {
                return Err(Failure::Version {
                    by: object.name.clone(),
                    version: version.clone(),
                    provider: provider.path.clone(),
                });
            }
        }
        let tables: Vec<_> =
            self.objects.iter().map(|other| other.dynamic().and_then(|dynamic| dynamic.symbols.as_ref())).collect();
        let is_runtime = |name: &str| RUNTIME_LIBRARIES.split(' ').any(|start| name.starts_with(start));
        let has_unknown_library =
            tables.iter().any(Option::is_none) || self.assumed.iter().any(|(name, _)| !is_runtime(name));
        for (name, library) in &symbols.imports {
            if tables.iter().flatten().any(|table| table.defines(name)) {
                continue;
            }
            let expected = library.as_deref().and_then(provider);
            let is_missing = match library {
                Some(_) => {
                    expected.and_then(Object::dynamic).is_some_and(|dynamic| dynamic.symbols.is_some())
                        && tables.iter().all(Option::is_some)
                }
                // A library that counts as present may define any symbol of C or of the C++ standard library.
                None if !self.assumed.is_empty() && !is_from_pytorch(name) => false,
                None => !has_unknown_library && (self.requires_symbol)(name),
            };
            if is_missing {
                return Err(Failure::Symbol {
                    by: object.name.clone(),
                    name: name.clone(),
                    provider: expected.map(|own| own.path.clone()),
                });
            }
        }
        Ok(())
    }
}
