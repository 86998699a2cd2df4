//! Reads snapshots from files, directories and stdin. An unreadable input does not prevent reading the others.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::Snapshot;
use crate::cli::blocking::BlockingStream;
use crate::format::{MAX_INPUT_BYTES, too_large};

#[derive(Default)]
pub struct Input {
    /// The snapshots that were read. A snapshot's title is the host name that a tool such as pdsh printed before it, or
    /// else the name of its file.
    pub snapshots: Vec<Snapshot>,
    /// An error message for each input that could not be read.
    pub problems: Vec<String>,
    /// A message for each input that was skipped on purpose, such as a hidden file.
    pub notes: Vec<String>,
}

impl Input {
    pub fn read(paths: &[PathBuf]) -> Input {
        let mut input = Input::default();
        for path in paths {
            if is_stdin(path) || !path.is_dir() {
                input.add_file(path);
            } else if let Err(error) = input.add_directory(path, paths) {
                input.problems.push(format!("{}: {error}", path.display()));
            }
        }
        input
    }

    /// Reads the files in a directory. A subdirectory may contain older snapshots, so it is read only if it is also in
    /// `given`, the paths that the user typed.
    fn add_directory(&mut self, directory: &Path, given: &[PathBuf]) -> io::Result<()> {
        let mut entries = fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        let is_hidden =
            |entry: &PathBuf| entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_given = |entry: &PathBuf| given.iter().any(|path| path.canonicalize().ok() == entry.canonicalize().ok());
        let is_empty_directory =
            |entry: &PathBuf| fs::read_dir(entry).is_ok_and(|mut children| children.next().is_none());
        for entry in &entries {
            let name = entry.display();
            // A dangling symbolic link is treated as a file, so that it is reported as unreadable.
            if !is_hidden(entry) && (entry.is_file() || !entry.exists()) {
                self.add_file(entry);
            } else if is_given(entry) || is_empty_directory(entry) {
                continue;
            } else if is_hidden(entry) {
                self.notes.push(format!("{name} was skipped because it is hidden"));
            } else {
                self.problems.push(format!("{name}: not a regular file; pass its path explicitly to read it"));
            }
        }
        if entries.iter().all(is_hidden) { Err(io::Error::other("the directory contains no files")) } else { Ok(()) }
    }

    fn add_file(&mut self, path: &Path) {
        let name = if is_stdin(path) { "stdin".into() } else { path.to_string_lossy() };
        let outcomes = match read(path) {
            Ok(outcomes) => outcomes,
            Err(error) => return self.problems.push(format!("{name}: {error}")),
        };
        for outcome in outcomes {
            match outcome {
                Ok(mut snapshot) => {
                    if snapshot.title.is_empty() {
                        snapshot.title = name.to_string();
                    }
                    self.snapshots.push(snapshot);
                }
                Err(error) => self.problems.push(format!("{name}: {error}")),
            }
        }
    }
}

/// Sets each snapshot's title to its host name if that name is unique, and otherwise keeps the existing title. A
/// repeated title gets a suffix such as `#2`.
pub fn assign_titles(snapshots: &mut [Snapshot]) {
    let mut uses: HashMap<String, usize> = HashMap::new();
    for name in snapshots.iter().filter_map(|snapshot| snapshot.host.name.clone()) {
        *uses.entry(name).or_default() += 1;
    }
    let mut taken: HashMap<String, usize> = HashMap::new();
    for snapshot in snapshots {
        let title = snapshot.host.name.as_ref().filter(|name| uses[*name] == 1).unwrap_or(&snapshot.title).clone();
        let count = taken.entry(title.clone()).and_modify(|count| *count += 1).or_insert(1);
        snapshot.title = if *count == 1 { title } else { format!("{title}#{count}") };
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn read(path: &Path) -> io::Result<Vec<Result<Snapshot, crate::Error>>> {
    if is_stdin(path) {
        return Ok(Snapshot::read_file(BlockingStream(io::stdin().lock())));
    }
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_INPUT_BYTES as u64 { Err(too_large()) } else { Ok(Snapshot::read_file(file)) }
}
