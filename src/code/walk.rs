//! Searches files and directories for GPU code. Symbolic links are followed, and each file is reported only once.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::found::CodeFile;
use super::{binary, kpack, names, wheel};
use crate::model::Vendor;

/// The memory limit for the results, which is enough for about 100,000 files.
pub const MAX_RESULT_BYTES: usize = 56 << 20;

pub struct Walk<'a> {
    pub files: Vec<CodeFile>,
    /// An error message for each path that could not be read.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    /// The Python environments and `site-packages` directories that were found. The caller reads them by package.
    pub environments: Vec<PathBuf>,
    /// The wheels that were read, each with the names of the libraries in it.
    pub wheels: Vec<(String, HashSet<String>)>,
    /// The package to which the next files belong.
    pub package: Option<usize>,
    /// The number of times that GPU code was found, including repeated visits to the same file.
    pub match_count: usize,
    on_progress: &'a dyn Fn(&str, u64),
    /// The canonical paths of the visited directories, and of the files in which GPU code was found.
    seen: HashSet<PathBuf>,
    archives: kpack::Cache,
    memory_used: usize,
}

/// Returns whether a file is used only for linking, and so must be ignored. A Python package never runs its object
/// files and static libraries, and `libcudadevrt.a` would make any directory appear compatible with the GPU.
fn is_link_time_file(path: &str) -> bool {
    let is_in_package = ["site-packages", "dist-packages", ".whl/"].iter().any(|marker| path.contains(marker));
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| path.ends_with(ending));
    ends_with(&["libcudadevrt.a", "cudadevrt.lib"]) || (is_in_package && ends_with(&[".a", ".o", ".lib"]))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

impl<'a> Walk<'a> {
    /// `on_progress` is called repeatedly with the name of the current file and the number of its bytes that have been
    /// decompressed.
    pub fn new(on_progress: &'a dyn Fn(&str, u64)) -> Walk<'a> {
        let (files, problems, notes, environments, wheels, seen, archives) = Default::default();
        let (package, match_count, memory_used) = Default::default();
        Walk {
            files,
            problems,
            notes,
            environments,
            wheels,
            package,
            match_count,
            on_progress,
            seen,
            archives,
            memory_used,
        }
    }

    pub fn is_full(&self) -> bool {
        self.memory_used > MAX_RESULT_BYTES
    }

    /// Reads a path that the user specified.
    pub fn read_path(&mut self, path: &Path) -> io::Result<()> {
        let (metadata, name, count) = (fs::metadata(path)?, name_of(path), self.files.len());
        if metadata.is_dir() {
            return fs::read_dir(path).map(|_| self.read_tree(path));
        } else if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file or a directory"));
        }
        // A conda package is a zip file too, but its files are in a second archive inside it.
        if name.ends_with(".conda") || !self.read_file(path, true)? {
            self.add_unexamined(path, names::advice_for(&name));
        }
        self.files[count..].iter_mut().for_each(|file| file.is_required = Path::new(&file.path) == path);
        Ok(())
    }

    /// Reads all files under `root`. Symbolic links are visited last, so that a file is reported under its real name if
    /// that name is also in the tree.
    pub fn read_tree(&mut self, root: &Path) {
        // A directory that was already visited counts as a match, so that it is not reported as having no GPU code.
        self.match_count += usize::from(root.canonicalize().is_ok_and(|real| self.seen.contains(&real)));
        let mut queue = VecDeque::from([root.to_owned()]);
        while let Some(path) = queue.pop_front().filter(|_| !self.is_full()) {
            let outcome = match fs::metadata(&path) {
                Ok(metadata) if metadata.is_dir() => self.queue_directory(&path, &mut queue),
                Ok(_) if is_link_time_file(&path.to_string_lossy()) => Ok(()),
                Ok(_) if names::is_archive(&name_of(&path)) => {
                    self.add_unexamined(&path, names::UNPACK);
                    Ok(())
                }
                Ok(metadata) if metadata.is_file() => self.read_file(&path, false).map(drop),
                Ok(_) => self.skip(&path, "it is not a regular file"),
                Err(error) if error.kind() != ErrorKind::PermissionDenied && path.is_symlink() => {
                    self.skip(&path, &format!("the symbolic link is broken: {error}"))
                }
                Err(error) => Err(error),
            };
            if let Err(error) = outcome {
                self.problems.push(format!("{}: {error}", path.display()));
                // Also list the file as damaged, because it might be the one file that cannot run on the GPU.
                self.add_file(
                    path.to_string_lossy().into(),
                    None,
                    Contents::damaged(format!("it cannot be read: {error}")),
                );
            }
        }
    }

    fn add_unexamined(&mut self, path: &Path, advice: &'static str) {
        self.add_file(
            path.to_string_lossy().into(),
            None,
            Contents { unexamined: Some(advice), ..Contents::default() },
        );
    }

    fn skip(&mut self, path: &Path, reason: &str) -> io::Result<()> {
        let note = format!("{} was skipped because {reason}", path.display());
        self.memory_used += note.len();
        self.notes.push(note);
        Ok(())
    }

    fn queue_directory(&mut self, path: &Path, queue: &mut VecDeque<PathBuf>) -> io::Result<()> {
        let real = path.canonicalize()?;
        let is_link_to_visited = path.is_symlink() && self.seen.contains(&real);
        if is_link_to_visited && path.parent().unwrap_or(path).canonicalize()?.starts_with(&real) {
            return self.skip(path, "it is a symbolic link loop");
        }
        let own_name = name_of(&real);
        if !self.seen.insert(real) {
            return Ok(());
        }
        let entries = fs::read_dir(path)?.map(|entry| entry.and_then(|entry| Ok((entry.path(), entry.file_type()?))));
        let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
        let marks_environment =
            |name: String| ["pyvenv.cfg", "conda-meta"].contains(&&*name) || name.ends_with(".dist-info");
        if self.package.is_none()
            && (["site-packages", "dist-packages"].contains(&&*own_name)
                || entries.iter().any(|(entry, _)| marks_environment(name_of(entry))))
        {
            self.environments.push(path.into());
            return Ok(());
        }
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        for (entry, kind) in entries {
            // A `.kpack` archive is read through the library that refers to it.
            let name = name_of(&entry);
            let is_skipped = names::cannot_hold_code(&name) || name.ends_with(".kpack");
            if kind.is_symlink() && (!is_skipped || entry.is_dir()) {
                queue.push_back(entry);
            } else if if kind.is_dir() { !names::is_irrelevant_directory(&own_name, &name) } else { !is_skipped } {
                queue.push_front(entry);
            }
        }
        Ok(())
    }

    /// Reads one file, and returns whether its format can contain GPU code. `is_explicit` means that the user named the
    /// file, in which case any zip file is read as a wheel.
    fn read_file(&mut self, path: &Path, is_explicit: bool) -> io::Result<bool> {
        let name = path.to_string_lossy();
        (self.on_progress)(&name, 0);
        let (file, mut start) = (File::open(path)?, Vec::new());
        // Read no more than the file's reported size. Files in procfs report a size of 0, and reading some of them
        // blocks forever.
        (&file).take(binary::MAGIC_SIZE.min(file.metadata()?.len())).read_to_end(&mut start)?;
        let is_wheel = name.ends_with(".whl") || (is_explicit && start.starts_with(wheel::MAGIC));
        if !is_wheel && !binary::is_known(&start) {
            return Ok(false);
        }
        let (real, match_count, on_progress) = (path.canonicalize()?, self.match_count, self.on_progress);
        if self.seen.contains(&real) {
            self.match_count += 1;
        } else if is_wheel {
            self.read_wheel(file, &name);
        } else {
            let mut contents = binary::read(file, &|| on_progress(&name, 0));
            if let Err(error) = kpack::resolve(&real, &mut contents, &mut self.archives) {
                contents.damage = Some(error.to_string());
            }
            self.add_file(name.to_string(), Some(real.clone()), contents);
        }
        self.seen.extend((self.match_count > match_count).then_some(real));
        Ok(true)
    }

    fn read_wheel(&mut self, file: File, name: &str) {
        let mut libraries = HashSet::new();
        let outcome = wheel::read(file, self.on_progress, |entry, mut contents| {
            if names::is_loadable(entry) {
                self.memory_used += entry.len() + 32;
                libraries.insert(names::file_name(entry).to_owned());
            } else if names::is_archive(entry) && contents.is_empty() && !name.ends_with(".whl") {
                contents.unexamined = Some(names::UNPACK);
            }
            if contents.kpack.is_some() {
                contents.add_unread(
                    Some(Vendor::Amd),
                    "has its code in .kpack archives of other wheels; check the installed package",
                );
            }
            self.add_file(format!("{name}/{entry}"), None, contents)
        });
        if let Err(error) = outcome {
            self.add_file(
                name.into(),
                None,
                Contents::damaged(format!("it is damaged, truncated or not a zip file: {error}")),
            );
        }
        self.wheels.push((name.into(), libraries));
    }

    /// Adds a file to the results, unless it has no GPU code or is used only for linking. Returns false once the memory
    /// limit is exceeded.
    fn add_file(&mut self, path: String, real_path: Option<PathBuf>, contents: Contents) -> bool {
        let is_skipped = path.contains(".whl/") && is_link_time_file(&path);
        if !contents.is_empty() && !is_skipped {
            self.memory_used += size_of::<CodeFile>() + 3 * path.len() + contents.memory_size();
            self.match_count += 1;
            self.files.push(CodeFile { path, contents, real_path, package: self.package, ..CodeFile::default() });
        }
        !self.is_full()
    }
}
