//! Finding the files under the given paths. Links are followed, and each file is read once.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::found::{CodeFile, GpuCode};
use super::{binary, wheel};

/// The memory for what is kept of the files. That is enough for about 100,000.
const MAX_KEPT: usize = 40 << 20;

struct Walk<'a> {
    code: GpuCode,
    watch: &'a dyn Fn(&str, u64),
    /// The real paths of the folders, and of the files that had code.
    seen: HashSet<PathBuf>,
    /// How often code was found, also in a file that had been read before.
    finds: usize,
    kept: usize,
}

pub fn read(paths: &[&Path], watch: &mut dyn FnMut(&str, u64)) -> GpuCode {
    let watch = RefCell::new(watch);
    let watch = &|name: &str, bytes| watch.borrow_mut()(name, bytes);
    let mut walk = Walk { code: GpuCode::default(), watch, seen: HashSet::new(), finds: 0, kept: 0 };
    for path in paths {
        let finds = walk.finds;
        match walk.given(path) {
            Err(error) => walk.code.problems.push(format!("{}: {error}", path.display())),
            Ok(hint) if walk.finds == finds => {
                walk.code.notes.push(format!("{} has no GPU code: {hint}", path.display()))
            }
            Ok(_) => {}
        }
        if walk.is_full() {
            let limit = format!("its list of files is past the limit of {} MiB", MAX_KEPT >> 20);
            walk.code.problems.push(format!("{}: the rest was not read, since {limit}", path.display()));
            break;
        }
    }
    walk.code.files.sort_by(|a, b| a.path.cmp(&b.path));
    walk.code
}

/// A Python package never runs its objects and static libraries. `libcudadevrt.a` would make any environment look right.
fn is_for_the_linker(path: &str) -> bool {
    let is_in_a_package = ["site-packages", "dist-packages", ".whl/"].iter().any(|part| path.contains(part));
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| path.ends_with(ending));
    ends_with(&["libcudadevrt.a", "cudadevrt.lib"]) || (is_in_a_package && ends_with(&[".a", ".o", ".lib"]))
}

impl Walk<'_> {
    fn is_full(&self) -> bool {
        self.kept > MAX_KEPT
    }

    /// Returns what it would mean if the path had no GPU code.
    fn given(&mut self, path: &Path) -> io::Result<&'static str> {
        const CPU_ONLY: &str = "it may be a CPU-only build, or make or load its kernels as it runs";
        let kind = fs::metadata(path)?;
        if kind.is_dir() {
            fs::read_dir(path)?;
            self.tree(path);
            Ok(CPU_ONLY)
        } else if !kind.is_file() {
            Err(io::Error::other("it is not a plain file or a folder"))
        } else if self.file(path, true)? {
            Ok(CPU_ONLY)
        } else {
            Ok("none that gpuq can read, since it is not a 64-bit program, a library, an ELF object or a wheel")
        }
    }

    /// Links wait until the end, so that a file goes by its own name where it has one here.
    fn tree(&mut self, root: &Path) {
        // A folder that was given twice has been judged, and is not one without code.
        self.finds += usize::from(root.canonicalize().is_ok_and(|real| self.seen.contains(&real)));
        let mut waiting = VecDeque::from([root.to_owned()]);
        while let Some(path) = waiting.pop_front().filter(|_| !self.is_full()) {
            let outcome = match fs::metadata(&path) {
                Ok(kind) if kind.is_dir() => self.directory(&path, &mut waiting),
                Ok(_) if is_for_the_linker(&path.to_string_lossy()) => Ok(()),
                Ok(kind) if kind.is_file() => self.file(&path, false).map(drop),
                Ok(_) => self.pass_over(&path, "it is not a plain file"),
                Err(error) if error.kind() != ErrorKind::PermissionDenied && path.is_symlink() => {
                    self.pass_over(&path, &format!("the link leads nowhere: {error}"))
                }
                Err(error) => Err(error),
            };
            if let Err(error) = outcome {
                self.code.problems.push(format!("{}: {error}", path.display()));
                // It may be just the file that does not run.
                self.keep(path.to_string_lossy().into(), Contents::damaged(format!("it cannot be read: {error}")));
            }
        }
    }

    fn pass_over(&mut self, path: &Path, why: &str) -> io::Result<()> {
        let note = format!("{} was passed over, since {why}", path.display());
        self.kept += note.len();
        self.code.notes.push(note);
        Ok(())
    }

    fn directory(&mut self, path: &Path, waiting: &mut VecDeque<PathBuf>) -> io::Result<()> {
        let real = path.canonicalize()?;
        if path.is_symlink()
            && self.seen.contains(&real)
            && path.parent().unwrap_or(path).canonicalize()?.starts_with(&real)
        {
            return self.pass_over(path, "it is a loop of links");
        }
        if !self.seen.insert(real) {
            return Ok(());
        }
        let entries = fs::read_dir(path)?
            .map(|entry| entry.and_then(|entry| Ok((entry.path(), entry.file_type()?.is_symlink()))));
        let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        for (entry, is_link) in entries {
            if is_link { waiting.push_back(entry) } else { waiting.push_front(entry) }
        }
        Ok(())
    }

    /// Says whether it is of a kind that can have GPU code.
    fn file(&mut self, path: &Path, is_given: bool) -> io::Result<bool> {
        let name = path.to_string_lossy();
        (self.watch)(&name, 0);
        let (file, mut start) = (File::open(path)?, Vec::new());
        // The kernel's own files have no size, and a read of some never ends.
        (&file).take(binary::START.min(file.metadata()?.len())).read_to_end(&mut start)?;
        let is_wheel = name.ends_with(".whl") || (is_given && start.starts_with(wheel::MAGIC));
        if !is_wheel && !binary::is_known(&start) {
            return Ok(false);
        }
        let (real, finds, watch) = (path.canonicalize()?, self.finds, self.watch);
        if self.seen.contains(&real) {
            self.finds += 1;
        } else if !is_wheel {
            self.keep(name.to_string(), binary::read(file, &|| watch(&name, 0)));
        } else if let Err(error) =
            wheel::read(file, watch, |entry, contents| self.keep(format!("{name}/{entry}"), contents))
        {
            self.keep(name.to_string(), Contents::damaged(format!("it is damaged or cut off, or is no zip: {error}")));
        }
        self.seen.extend((self.finds > finds).then_some(real));
        Ok(true)
    }

    /// Says whether there is room for more.
    fn keep(&mut self, path: String, contents: Contents) -> bool {
        let is_left_out = path.contains(".whl/") && is_for_the_linker(&path);
        if !contents.is_empty() && !is_left_out {
            self.kept += size_of::<CodeFile>() + 2 * path.len() + contents.weight();
            self.finds += 1;
            self.code.files.push(CodeFile { path, contents });
        }
        !self.is_full()
    }
}
