//! Reads what the dynamic linker needs to know about an ELF file: its libraries, search paths, symbols and versions.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::path::Path;

use object::LittleEndian;
use object::elf::{self, Sym64};
use object::read::elf::{FileHeader, Sym};

use super::elf::{Elf, LE, MAGIC};
use super::span::{Meter, Span, damaged, number};

/// The maximum number of symbol versions that one file can define or require.
const MAX_VERSIONS: usize = 10_000;
/// The maximum total length of one file's symbol names, which can overlap in its string table.
const MAX_NAME_BYTES: usize = 64 << 20;
const MAX_IMPORT_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Dynamic {
    pub machine: u16,
    pub is_program: bool,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    /// `None` if the file has no symbol table, or one that is too large to load. Such a file may define any symbol.
    pub symbols: Option<Symbols>,
}

#[derive(Default)]
pub struct Symbols {
    /// The sorted hashes of the names that the file defines. PyTorch alone defines over 100,000.
    defined: Vec<u64>,
    /// The names that other files must define, each with the library that its symbol version belongs to.
    pub imports: Vec<(String, Option<String>)>,
    pub defined_versions: Vec<String>,
    /// The required symbol versions, as (library, version).
    pub required_versions: Vec<(String, String)>,
}

/// Why a file cannot be loaded.
pub enum Unloadable {
    /// The file is for a 32-bit or big-endian CPU. The dynamic linker skips it and continues its search.
    OtherClass,
    /// Loading the file is certain to fail, for the given reason.
    Broken(&'static str),
    /// The file cannot be read completely, so it may or may not load.
    Unreadable(String),
}

fn hash(name: &[u8]) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), name)
}

impl Symbols {
    pub fn defines(&self, name: &str) -> bool {
        self.defined.binary_search(&hash(name.as_bytes())).is_ok()
    }
}

impl Dynamic {
    pub fn read(path: &Path) -> Result<Dynamic, Unloadable> {
        let unreadable = |error: io::Error| Unloadable::Unreadable(error.to_string());
        let (file, meter) = (RefCell::new(File::open(path).map_err(unreadable)?), Meter::new(&|| {}));
        let file = Span::whole(&file, &meter).map_err(unreadable)?;
        match file.peek(64).map_err(unreadable)? {
            start if start.len() < 64 => Err(Unloadable::Broken("is truncated")),
            start if !start.starts_with(&MAGIC[..4]) => Err(Unloadable::Broken("is not an ELF library")),
            start if !start.starts_with(MAGIC) => Err(Unloadable::OtherClass),
            _ if Elf::segments(file).is_err() => Err(Unloadable::Broken("is truncated")),
            _ => read(file).map_err(unreadable),
        }
    }
}

fn read(file: Span) -> io::Result<Dynamic> {
    let elf = Elf::open(file)?;
    let [needed, soname, rpath, runpath] =
        elf.dynamic_names([elf::DT_NEEDED, elf::DT_SONAME, elf::DT_RPATH, elf::DT_RUNPATH])?;
    let [soname, rpath, runpath] = [soname, rpath, runpath].map(|names| names.into_iter().next());
    // Some libraries, such as libc, can also be executed, and so name an interpreter.
    let is_program = Elf::segments(file)?.contains(&elf::PT_INTERP) && soname.is_none();
    let (machine, symbols) = (elf.header.e_machine(LE).0, symbols(&elf).ok().flatten());
    Ok(Dynamic { machine, is_program, soname, needed, rpath, runpath, symbols })
}

fn symbols(elf: &Elf) -> io::Result<Option<Symbols>> {
    let Some((table, names)) = elf.section_with_names(elf::SHT_DYNSYM)? else { return Ok(None) };
    let (table, names) = (table.load("its symbol table")?, names.load("its symbol names")?);
    let load = |kind| elf.section_with_names(kind)?.map_or(Ok(Vec::new()), |(bytes, _)| bytes.load("its versions"));
    let name_at = |offset: u64| {
        let rest = names.get(offset as usize..).ok_or_else(|| damaged("a name is out of range"))?;
        io::Result::Ok(&rest[..memchr::memchr(0, rest).unwrap_or(rest.len())])
    };
    let text_at =
        |offset| name_at(offset).map(|name| String::from_utf8_lossy(&name[..name.len().min(256)]).into_owned());
    let mut symbols = Symbols::default();

    // The layouts are those of `Elf64_Verdef`, `Elf64_Verdaux`, `Elf64_Verneed` and `Elf64_Vernaux`.
    for definition in chain(&load(elf::SHT_GNU_VERDEF)?, 20) {
        let name = definition.get(number(definition, 12, 4) as usize..).filter(|name| name.len() >= 4);
        symbols.defined_versions.push(text_at(number(name.ok_or_else(|| damaged("a version has no name"))?, 0, 4))?);
    }
    let (requirements, mut library_by_index) = (load(elf::SHT_GNU_VERNEED)?, std::collections::HashMap::new());
    let versions = chain(&requirements, 16).flat_map(|library| {
        chain(library.get(number(library, 8, 4) as usize..).unwrap_or_default(), 16).map(move |one| (library, one))
    });
    for (library, version) in versions.take(MAX_VERSIONS) {
        let (library, is_weak) = (text_at(number(library, 4, 4))?, number(version, 4, 2) & 2 != 0);
        library_by_index.insert(number(version, 6, 2), library.clone());
        if !is_weak {
            symbols.required_versions.push((library, text_at(number(version, 8, 4))?));
        }
    }

    let (indices, mut name_bytes, mut import_bytes) = (load(elf::SHT_GNU_VERSYM)?, 0, 0);
    let table: &[Sym64<LittleEndian>] =
        object::pod::slice_from_all_bytes(&table).map_err(|()| damaged("its symbols"))?;
    for (position, symbol) in table.iter().enumerate().skip(1) {
        let name = name_at(symbol.st_name(LE).into())?;
        name_bytes += name.len();
        if !symbol.is_undefined(LE) {
            symbols.defined.push(hash(name));
        } else if !symbol.is_weak() && !name.is_empty() {
            let index = indices.get(2 * position..2 * position + 2).map(|index| number(index, 0, 2) & 0x7fff);
            let library = index.and_then(|index| library_by_index.get(&index)).cloned();
            import_bytes += name.len() + library.as_ref().map_or(0, String::len) + 48;
            symbols.imports.push((String::from_utf8_lossy(name).into(), library));
        }
        if name_bytes > MAX_NAME_BYTES || import_bytes > MAX_IMPORT_BYTES {
            return Ok(None);
        }
    }
    symbols.defined.sort_unstable();
    Ok(Some(symbols))
}

/// Follows a list of records of `size` bytes. The last four bytes of each record are the distance to the next one, or 0
/// in the last record. Each item is the rest of `bytes`, starting at the record.
fn chain(bytes: &[u8], size: usize) -> impl Iterator<Item = &[u8]> {
    let is_whole = move |rest: &&[u8]| rest.len() >= size;
    let records = std::iter::successors(Some(bytes).filter(is_whole), move |record| {
        let distance = Some(number(record, size - 4, 4) as usize).filter(|&distance| distance > 0)?;
        record.get(distance..).filter(is_whole)
    });
    records.take(MAX_VERSIONS)
}
