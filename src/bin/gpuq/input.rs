//! Reading snapshots from files, folders and stdin. One that is broken costs only itself.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use gpuq::Snapshot;
use tempfile::SpooledTempFile;

use crate::blocking::BlockingStream;

/// About 20,000 eight-card nodes. A folder has no limit, but for this on each file.
const MAX_INPUT_BYTES: u64 = 1 << 30;
/// How much of an input is read before it can be refused as no JSON at all.
const FIRST_LOOK: usize = 16 << 20;
/// A longer pipe waits in a file with no name, so that an endless one does not fill the memory.
const MAX_PIPE_IN_MEMORY_BYTES: usize = 64 << 20;

type Outcomes = Vec<Result<Snapshot, gpuq::Error>>;

#[derive(Default)]
pub struct Input {
    /// Each is titled with where it came from.
    pub snapshots: Vec<Snapshot>,
    /// A line for each thing that could not be read.
    pub problems: Vec<String>,
    /// A line for each thing that was passed over on purpose.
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

    /// A folder stands for the files in it. A folder within may hold older snapshots, so it is read only if `given` too.
    fn add_directory(&mut self, directory: &Path, given: &[PathBuf]) -> io::Result<()> {
        let mut entries = fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        let is_hidden =
            |entry: &PathBuf| entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_given = |entry: &PathBuf| given.iter().any(|path| path.canonicalize().ok() == entry.canonicalize().ok());
        let is_an_empty_directory =
            |entry: &PathBuf| fs::read_dir(entry).is_ok_and(|mut within| within.next().is_none());
        for entry in &entries {
            let name = entry.display();
            // A dangling link is read, to be named as unreadable.
            if !is_hidden(entry) && (entry.is_file() || !entry.exists()) {
                self.add_file(entry);
            } else if is_given(entry) || is_an_empty_directory(entry) {
                continue;
            } else if is_hidden(entry) {
                self.notes.push(format!("{name} is hidden, and so was not read"));
            } else {
                self.problems.push(format!("{name}: it is not a plain file; name it too, to have it read"));
            }
        }
        if entries.iter().all(is_hidden) { Err(io::Error::other("the folder holds no file")) } else { Ok(()) }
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

/// Titles each snapshot with its host's name, unless another has that name too.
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

fn too_large() -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} GiB", MAX_INPUT_BYTES >> 30))
}

fn read(path: &Path) -> io::Result<Outcomes> {
    if is_stdin(path) {
        return read_pipe(BlockingStream(io::stdin().lock()));
    }
    let file = File::open(path)?;
    match file.metadata()? {
        metadata if !metadata.is_file() => read_pipe(file),
        metadata if metadata.len() > MAX_INPUT_BYTES => Err(too_large()),
        _ => first_look(&file).map(|_| Snapshot::read_file(&file)),
    }
}

/// The input's start, so that a long stream of something else is refused at once.
fn first_look(input: impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    input.take(FIRST_LOOK as u64).read_to_end(&mut start)?;
    if start.len() == FIRST_LOOK && !start.contains(&b'{') {
        return Err(io::Error::other(format!("its first {} MiB hold no JSON", FIRST_LOOK >> 20)));
    }
    Ok(start)
}

fn read_pipe(mut pipe: impl Read) -> io::Result<Outcomes> {
    let start = first_look(&mut pipe)?;
    if start.len() < FIRST_LOOK {
        return Ok(Snapshot::read_all(start));
    }
    let mut kept = SpooledTempFile::new(MAX_PIPE_IN_MEMORY_BYTES);
    let size =
        io::copy(&mut io::Cursor::new(start).chain(pipe).take(MAX_INPUT_BYTES + 1), &mut kept).map_err(|error| {
            io::Error::other(format!("it cannot be copied to a temporary file ({error}); set TMPDIR, or give a file"))
        })?;
    if size > MAX_INPUT_BYTES { Err(too_large()) } else { Ok(Snapshot::read_file(kept)) }
}
