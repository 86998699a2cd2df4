//! Searches the given files and directories recursively for GPU code. Symbolic links are followed, and each file is
//! reported only once.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::found::{CodeFile, GpuCode};
use super::{binary, wheel};

/// The memory limit for the results, which is enough for about 100,000 files.
const MAX_RESULT_BYTES: usize = 40 << 20;

struct Walk<'a> {
    code: GpuCode,
    on_progress: &'a dyn Fn(&str, u64),
    /// The canonical paths of the visited directories, and of the files in which GPU code was found.
    seen: HashSet<PathBuf>,
    /// The number of times that GPU code was found, including repeated visits to the same file.
    match_count: usize,
    memory_used: usize,
}

pub fn read(paths: &[&Path], on_progress: &mut dyn FnMut(&str, u64)) -> GpuCode {
    let on_progress = RefCell::new(on_progress);
    let on_progress = &|name: &str, bytes| on_progress.borrow_mut()(name, bytes);
    let mut walk = Walk { code: GpuCode::default(), on_progress, seen: HashSet::new(), match_count: 0, memory_used: 0 };
    for path in paths {
        let match_count = walk.match_count;
        match walk.read_path(path) {
            Err(error) => walk.code.problems.push(format!("{}: {error}", path.display())),
            Ok(hint) if walk.match_count == match_count => {
                walk.code.notes.push(format!("{} has no GPU code: {hint}", path.display()))
            }
            Ok(_) => {}
        }
        if walk.is_full() {
            let reason = format!("the list of files exceeds the limit of {} MiB", MAX_RESULT_BYTES >> 20);
            walk.code.problems.push(format!("{}: the rest was not read, because {reason}", path.display()));
            break;
        }
    }
    walk.code.files.sort_by(|a, b| a.path.cmp(&b.path));
    walk.code
}

/// Returns whether a file is used only for linking, and so must be ignored. A Python package never runs its object
/// files and static libraries. CUDA's `libcudadevrt.a` has code for every architecture, so it would make any directory
/// that contains it appear compatible with the GPU.
fn is_link_time_file(path: &str) -> bool {
    let is_in_package = ["site-packages", "dist-packages", ".whl/"].iter().any(|marker| path.contains(marker));
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| path.ends_with(ending));
    ends_with(&["libcudadevrt.a", "cudadevrt.lib"]) || (is_in_package && ends_with(&[".a", ".o", ".lib"]))
}

impl Walk<'_> {
    fn is_full(&self) -> bool {
        self.memory_used > MAX_RESULT_BYTES
    }

    /// Reads a path that the user specified. Returns the explanation to show if the path turns out to have no GPU code.
    fn read_path(&mut self, path: &Path) -> io::Result<&'static str> {
        const CPU_ONLY: &str = "it may be a CPU-only build, or compile or load its kernels at run time";
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            fs::read_dir(path)?;
            self.read_tree(path);
            Ok(CPU_ONLY)
        } else if !metadata.is_file() {
            Err(io::Error::other("it is not a regular file or a directory"))
        } else if self.read_file(path, true)? {
            Ok(CPU_ONLY)
        } else {
            Ok("gpuq reads only 64-bit programs, libraries, ELF objects and wheels")
        }
    }

    /// Reads all files under `root`. Symbolic links are visited last, so that a file is reported under its real name if
    /// that name is also in the tree.
    fn read_tree(&mut self, root: &Path) {
        // If an earlier path already covered this directory, increase `match_count`. Otherwise the caller would see no
        // new matches, and would report that the directory has no GPU code.
        self.match_count += usize::from(root.canonicalize().is_ok_and(|real| self.seen.contains(&real)));
        let mut queue = VecDeque::from([root.to_owned()]);
        while let Some(path) = queue.pop_front().filter(|_| !self.is_full()) {
            let outcome = match fs::metadata(&path) {
                Ok(metadata) if metadata.is_dir() => self.queue_directory(&path, &mut queue),
                Ok(_) if is_link_time_file(&path.to_string_lossy()) => Ok(()),
                Ok(metadata) if metadata.is_file() => self.read_file(&path, false).map(drop),
                Ok(_) => self.skip(&path, "it is not a regular file"),
                Err(error) if error.kind() != ErrorKind::PermissionDenied && path.is_symlink() => {
                    self.skip(&path, &format!("the symbolic link is broken: {error}"))
                }
                Err(error) => Err(error),
            };
            if let Err(error) = outcome {
                self.code.problems.push(format!("{}: {error}", path.display()));
                // Also add the file to the results as damaged. The file might lack code for the GPU, so the answer must
                // not be based on the readable files alone.
                self.add_file(path.to_string_lossy().into(), Contents::damaged(format!("it cannot be read: {error}")));
            }
        }
    }

    fn skip(&mut self, path: &Path, reason: &str) -> io::Result<()> {
        let note = format!("{} was skipped because {reason}", path.display());
        self.memory_used += note.len();
        self.code.notes.push(note);
        Ok(())
    }

    fn queue_directory(&mut self, path: &Path, queue: &mut VecDeque<PathBuf>) -> io::Result<()> {
        let real = path.canonicalize()?;
        let is_link_to_visited = path.is_symlink() && self.seen.contains(&real);
        if is_link_to_visited && path.parent().unwrap_or(path).canonicalize()?.starts_with(&real) {
            return self.skip(path, "it is a symbolic link loop");
        }
        if !self.seen.insert(real) {
            return Ok(());
        }
        let entries = fs::read_dir(path)?
            .map(|entry| entry.and_then(|entry| Ok((entry.path(), entry.file_type()?.is_symlink()))));
        let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        for (entry, is_link) in entries {
            if is_link { queue.push_back(entry) } else { queue.push_front(entry) }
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
        } else if !is_wheel {
            self.add_file(name.to_string(), binary::read(file, &|| on_progress(&name, 0)));
        } else if let Err(error) =
            wheel::read(file, on_progress, |entry, contents| self.add_file(format!("{name}/{entry}"), contents))
        {
            let cause = format!("it is damaged, truncated or not a zip file: {error}");
            self.add_file(name.to_string(), Contents::damaged(cause));
        }
        self.seen.extend((self.match_count > match_count).then_some(real));
        Ok(true)
    }

    /// Adds a file to the results, unless it has no GPU code or is used only for linking. Returns false once the memory
    /// limit is exceeded.
    fn add_file(&mut self, path: String, contents: Contents) -> bool {
        let is_skipped = path.contains(".whl/") && is_link_time_file(&path);
        if !contents.is_empty() && !is_skipped {
            self.memory_used += size_of::<CodeFile>() + 2 * path.len() + contents.memory_size();
            self.match_count += 1;
            self.code.files.push(CodeFile { path, contents });
        }
        !self.is_full()
    }
}
