//! A reader for ROCm's kpack format. A library that uses it contains only a marker, and its kernels are in separate
//! `.kpack` archives, usually one for each architecture. Both the marker and an archive's table are MessagePack.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::contents::{Contents, MAX_TARGET_LENGTH, Marker};
use super::span::{Meter, Span, damaged, number};
use super::target::Target;

pub const MAGIC: &[u8] = b"KPAK";
/// The text in a search path that HIP replaces with the GPU's target.
const PLACEHOLDER: &str = "@GFXARCH@";
/// HIP reads no more than this of a marker.
const MAX_MARKER_BYTES: u64 = 64 << 10;
const MAX_TABLE_BYTES: u64 = 4 << 20;
const MAX_SEARCH_PATHS: usize = 16;

#[derive(Deserialize)]
struct RawTable {
    gfx_arches: Vec<String>,
    /// The targets of each code object. Its key is the library's name, `#` and a number.
    toc: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
}

/// An archive's table of contents.
pub struct Table {
    targets: Vec<String>,
    /// The number of code objects for each pair of a library's name and a target.
    kernels: BTreeMap<(String, String), usize>,
}

/// The archives that have been read, because many libraries share each one.
pub type Cache = HashMap<PathBuf, Result<Table, String>>;

fn parse<T: DeserializeOwned>(bytes: &[u8], what: &str) -> io::Result<T> {
    let mut parser = rmp_serde::Deserializer::from_read_ref(bytes);
    parser.set_max_depth(32);
    T::deserialize(&mut parser).map_err(|_| damaged(&format!("{what} cannot be parsed")))
}

pub fn read_marker(section: Span, contents: &mut Contents) -> io::Result<()> {
    contents.kpack = Some(parse(&section.peek(MAX_MARKER_BYTES)?, "its reference to .kpack archives")?);
    Ok(())
}

fn read_table(mut archive: Span) -> io::Result<Table> {
    let header = archive.header(16, "a kpack header")?;
    if !header.starts_with(MAGIC) || number(&header, 4, 4) != 1 {
        return Err(io::Error::other("it is not a kpack archive of version 1"));
    }
    archive.split_off(number(&header, 8, 8), "a kpack archive's table")?;
    if archive.size > MAX_TABLE_BYTES {
        return Err(io::Error::other(format!("its table is larger than the limit of {} MiB", MAX_TABLE_BYTES >> 20)));
    }
    let RawTable { gfx_arches, toc } = parse(&archive.load("its table")?, "a kpack archive's table")?;
    let mut kernels = BTreeMap::new();
    for (object, targets) in toc {
        let library = object.rsplit_once('#').map_or(&*object, |(library, _)| library);
        if library.len() > 4 * MAX_TARGET_LENGTH || targets.len() > 100 {
            return Err(damaged("a kpack archive's entry is too large"));
        }
        targets.into_keys().for_each(|target| *kernels.entry((library.to_owned(), target)).or_default() += 1);
    }
    Ok(Table { targets: gfx_arches, kernels })
}

/// Reads an archive that the user named. Its targets are those for which it has any kernel.
pub fn read_archive(archive: Span, contents: &mut Contents) -> io::Result<()> {
    contents.is_standalone = true;
    read_table(archive)?.kernels.into_keys().try_for_each(|(_, target)| contents.add(Target::Gfx(target)))
}

/// Adds the targets for which the archives beside the library have its kernels.
pub fn resolve(library: &Path, contents: &mut Contents, cache: &mut Cache) -> io::Result<()> {
    let Some(Marker { kernel_name, kpack_search_paths }) = contents.kpack.clone() else { return Ok(()) };
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for path in kpack_search_paths.iter().take(MAX_SEARCH_PATHS).flat_map(|pattern| expand(library, pattern)) {
        match cache.entry(path.canonicalize()?).or_insert_with_key(|path| open(path).map_err(|error| error.to_string()))
        {
            Ok(Table { targets, kernels }) => {
                for target in targets.iter().filter(|target| target.len() <= MAX_TARGET_LENGTH) {
                    let count = kernels.get(&(kernel_name.clone(), target.clone())).copied().unwrap_or(0);
                    if count > 0 || counts.len() < 100 {
                        counts.entry(target.clone()).and_modify(|most| *most = count.max(*most)).or_insert(count);
                    }
                }
            }
            Err(error) => {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                contents.broken_archives.push((name.into(), error.clone()));
            }
        }
    }
    let mut empty = BTreeSet::new();
    for (target, &count) in &counts {
        // An archive for one mode of a chip, such as `gfx90a:xnack-`, may have only some of the chip's code objects.
        let of_chip = target.split(':').next().and_then(|chip| counts.get(chip));
        match count > 0 && of_chip.is_none_or(|&all| count >= all) {
            true => contents.add(Target::Gfx(target.clone()))?,
            false => empty.extend((empty.len() < 100).then(|| target.clone())),
        }
    }
    empty.retain(|target| !contents.targets.contains(&Target::Gfx(target.clone())));
    contents.empty_archives = Some(empty.into_iter().collect());
    Ok(())
}

fn open(path: &Path) -> io::Result<Table> {
    let (file, meter) = (RefCell::new(File::open(path)?), Meter::new(&|| {}));
    read_table(Span::whole(&file, &meter)?)
}

/// Returns the existing files that a search path can name, for any target.
fn expand(library: &Path, pattern: &str) -> Vec<PathBuf> {
    let base = library.parent().unwrap_or(library);
    let mut paths = match pattern.split_once(PLACEHOLDER) {
        None => vec![base.join(pattern)],
        Some((before, after)) => {
            let (directory, prefix) = before.rsplit_once('/').unwrap_or((".", before));
            let (suffix, below) = after.split_at(after.find('/').unwrap_or(after.len()));
            let entries = fs::read_dir(base.join(directory)).into_iter().flatten().flatten();
            let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
            let is_match = |name: &String| name.strip_prefix(prefix).is_some_and(|rest| rest.ends_with(suffix));
            names.filter(is_match).map(|name| base.join(directory).join(name + below)).collect()
        }
    };
    paths.retain(|path| path.is_file());
    paths.sort();
    paths
}
