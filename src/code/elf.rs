//! An ELF file's header and sections. Only 64-bit, little-endian files can have GPU code.

use std::borrow::Cow;
use std::io;

use object::elf::{self, Dyn64, FileHeader64, SectionHeader64};
use object::read::elf::{Dyn, FileHeader, SectionHeader};
use object::{LittleEndian, Pod, pod};

use super::span::{Span, damaged};

pub const MAGIC: &[u8] = b"\x7fELF\x02\x01";
pub const LE: LittleEndian = LittleEndian;
/// A name is searched for its end, so that many long ones would be slow.
const MAX_NAME_LENGTH: usize = 512;
const MAX_LIBRARIES: usize = 1000;

type Section = SectionHeader64<LittleEndian>;

pub struct Elf<'a> {
    file: Span<'a>,
    pub header: FileHeader64<LittleEndian>,
    sections: Vec<Section>,
}

fn table<T: Pod>(file: Span, offset: u64, count: u64, what: &str) -> io::Result<Vec<T>> {
    let bytes = file.part(offset, count.saturating_mul(size_of::<T>() as u64), what)?.load(what)?;
    pod::slice_from_all_bytes(&bytes).map(<[T]>::to_vec).map_err(|()| damaged(what))
}

fn text_at(bytes: &[u8]) -> Cow<'_, str> {
    let near = &bytes[..bytes.len().min(MAX_NAME_LENGTH)];
    String::from_utf8_lossy(&near[..memchr::memchr(0, near).unwrap_or(near.len())])
}

impl<'a> Elf<'a> {
    pub fn open(file: Span<'a>) -> io::Result<Elf<'a>> {
        let header: FileHeader64<LittleEndian> = table(file, 0, 1, "its header")?[0];
        let sections = |count| table::<Section>(file, header.e_shoff(LE), count, "its table of sections");
        let sections = match (header.e_shoff(LE), header.e_shnum(LE)) {
            (0, _) => Vec::new(),
            // A count that is too large for the header is in the first section.
            (_, 0) => sections(sections(1)?[0].sh_size(LE))?,
            (_, count) => sections(count.into())?,
        };
        Ok(Elf { file, header, sections })
    }

    pub fn has_sections(&self) -> bool {
        !self.sections.is_empty()
    }

    fn bytes_of(&self, section: &Section) -> io::Result<Span<'a>> {
        // A file of debugging symbols lists its program's sections, and has none of their bytes.
        let (offset, size) = section.file_range(LE).unwrap_or_default();
        self.file.part(offset, size, "a section")
    }

    fn section(&self, index: u32) -> io::Result<Span<'a>> {
        self.bytes_of(self.sections.get(index as usize).ok_or_else(|| damaged("it names a section that it lacks"))?)
    }

    /// Gives `visit` each section's name and bytes. One that runs past the end matters only to a visitor that wants it.
    pub fn each_section(&self, mut visit: impl FnMut(&str, io::Result<Span<'a>>) -> io::Result<()>) -> io::Result<()> {
        let Some(first) = self.sections.first() else { return Ok(()) };
        let index = self.header.e_shstrndx(LE);
        let index = if index == elf::SHN_XINDEX { first.sh_link(LE) } else { index.0.into() };
        let names = self.section(index)?.load("its table of names")?;
        for section in &self.sections {
            let name = names.get(section.sh_name(LE) as usize..).ok_or_else(|| damaged("a section has no name"))?;
            visit(&text_at(name), self.bytes_of(section))?;
        }
        Ok(())
    }

    /// The libraries that it links to.
    pub fn needed(&self) -> io::Result<Vec<String>> {
        let Some(dynamic) = self.sections.iter().find(|section| section.sh_type(LE) == elf::SHT_DYNAMIC) else {
            return Ok(Vec::new());
        };
        let (entries, names) = (self.bytes_of(dynamic)?, self.section(dynamic.sh_link(LE))?);
        let entries: Vec<Dyn64<LittleEndian>> = table(entries, 0, entries.size / 16, "its dynamic section")?;
        let name = |entry: &Dyn64<LittleEndian>| {
            let mut names = names;
            names.split_off(entry.d_val(LE), "a library's name")?;
            Ok(text_at(&names.peek(MAX_NAME_LENGTH as u64)?).into_owned())
        };
        entries.iter().filter(|entry| entry.d_tag(LE) == elf::DT_NEEDED).take(MAX_LIBRARIES).map(name).collect()
    }

    /// Where its last section or its table of them ends.
    pub fn size(&self) -> u64 {
        let table = (self.header.e_shoff(LE), size_of_val(&self.sections[..]) as u64);
        let ranges = self.sections.iter().filter_map(|section| section.file_range(LE)).chain([table]);
        ranges.map(|(offset, size)| offset.saturating_add(size)).fold(size_of_val(&self.header) as u64, u64::max)
    }
}
