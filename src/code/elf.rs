//! A reader for the header and sections of an ELF file. Only 64-bit little-endian files are supported, because other
//! ELF files cannot contain GPU code.

use std::borrow::Cow;
use std::io;

use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, SectionHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian, Pod, pod};

use super::span::{Span, damaged};

pub const MAGIC: &[u8] = b"\x7fELF\x02\x01";
pub const LE: LittleEndian = LittleEndian;
/// The maximum length of a section or library name. Without a limit, searching many long names for their terminating
/// NUL would be slow.
const MAX_NAME_LENGTH: usize = 512;
/// The maximum length of a file's library search path. TensorFlow's has several kilobytes.
const MAX_PATH_LENGTH: usize = 32 << 10;
const MAX_LIBRARIES: usize = 1000;

type Section = SectionHeader64<LittleEndian>;

pub struct Elf<'a> {
    file: Span<'a>,
    pub header: FileHeader64<LittleEndian>,
    sections: Vec<Section>,
}

fn table<T: Pod>(file: Span, offset: u64, count: u64, what: &str) -> io::Result<Vec<T>> {
    let bytes = file.subspan(offset, count.saturating_mul(size_of::<T>() as u64), what)?.load(what)?;
    pod::slice_from_all_bytes(&bytes).map(<[T]>::to_vec).map_err(|()| damaged(what))
}

fn text_at(bytes: &[u8]) -> Cow<'_, str> {
    let near = &bytes[..bytes.len().min(MAX_NAME_LENGTH)];
    String::from_utf8_lossy(&near[..memchr::memchr(0, near).unwrap_or(near.len())])
}

impl<'a> Elf<'a> {
    pub fn open(file: Span<'a>) -> io::Result<Elf<'a>> {
        let header: FileHeader64<LittleEndian> = table(file, 0, 1, "its header")?[0];
        let sections = |count| table::<Section>(file, header.e_shoff(LE), count, "its section table");
        let sections = match (header.e_shoff(LE), header.e_shnum(LE)) {
            (0, _) => Vec::new(),
            // If the section count does not fit in the ELF header, it is stored in `sh_size` of the first section.
            (_, 0) => sections(sections(1)?[0].sh_size(LE))?,
            (_, count) => sections(count.into())?,
        };
        // An interrupted copy or download can leave the end of a file, where the table usually is, filled with zeros.
        if sections.len() > 1 && sections.last().is_some_and(|last| pod::bytes_of(last).iter().all(|&byte| byte == 0)) {
            return Err(damaged("its section table is blank"));
        }
        Ok(Elf { file, header, sections })
    }

    pub fn has_sections(&self) -> bool {
        !self.sections.is_empty()
    }

    fn bytes_of(&self, section: &Section) -> io::Result<Span<'a>> {
        // A section can have no data in the file, as in a separate debug symbol file. Treat such a section as empty.
        let (offset, size) = section.file_range(LE).unwrap_or_default();
        self.file.subspan(offset, size, "a section")
    }

    fn section(&self, index: u32) -> io::Result<Span<'a>> {
        self.bytes_of(self.sections.get(index as usize).ok_or_else(|| damaged("a section index is out of range"))?)
    }

    /// Calls `visit` with the name and contents of each section. If a section extends past the end of the file, `visit`
    /// receives an error instead of the contents, and can ignore it if that section is not needed.
    pub fn each_section(&self, mut visit: impl FnMut(&str, io::Result<Span<'a>>) -> io::Result<()>) -> io::Result<()> {
        let Some(first) = self.sections.first() else { return Ok(()) };
        let index = self.header.e_shstrndx(LE);
        let index = if index == elf::SHN_XINDEX { first.sh_link(LE) } else { index.0.into() };
        let names = self.section(index)?.load("its section name table")?;
        for section in &self.sections {
            let name = names.get(section.sh_name(LE) as usize..).ok_or_else(|| damaged("a section has no name"))?;
            visit(&text_at(name), self.bytes_of(section))?;
        }
        Ok(())
    }

    /// Returns the contents of the first section of this type, and of the string table that it refers to.
    pub fn section_with_names(&self, kind: elf::SectionType) -> io::Result<Option<(Span<'a>, Span<'a>)>> {
        let section = self.sections.iter().find(|section| section.sh_type(LE) == kind);
        section.map(|section| Ok((self.bytes_of(section)?, self.section(section.sh_link(LE))?))).transpose()
    }

    /// Returns the strings of the dynamic section's entries with each of these tags, such as `DT_NEEDED`.
    pub fn dynamic_names<const N: usize>(&self, tags: [elf::DynamicTag; N]) -> io::Result<[Vec<String>; N]> {
        let mut found = [const { Vec::new() }; N];
        let Some((entries, names)) = self.section_with_names(elf::SHT_DYNAMIC)? else { return Ok(found) };
        let entries: Vec<Dyn64<LittleEndian>> = table(entries, 0, entries.size / 16, "its dynamic section")?;
        if entries.first().is_some_and(|entry| entry.d_tag(LE) == elf::DT_NULL) {
            return Err(damaged("its dynamic section is blank"));
        }
        for (tag, list) in tags.into_iter().zip(&mut found) {
            let (count, length) =
                if tag == elf::DT_NEEDED { (MAX_LIBRARIES, MAX_NAME_LENGTH) } else { (1, MAX_PATH_LENGTH) };
            for entry in entries.iter().filter(|entry| entry.d_tag(LE) == tag).take(count) {
                let mut rest = names;
                rest.split_off(entry.d_val(LE), "a library's name")?;
                let bytes = rest.peek(length as u64)?;
                list.push(String::from_utf8_lossy(&bytes[..memchr::memchr(0, &bytes).unwrap_or(bytes.len())]).into());
            }
        }
        Ok(found)
    }

    /// Returns the types of the file's segments, or an error if a segment that is loaded extends past the file's end.
    pub fn segments(file: Span) -> io::Result<Vec<elf::ProgramType>> {
        let header: FileHeader64<LittleEndian> = table(file, 0, 1, "its header")?[0];
        let (offset, count) = (header.e_phoff(LE), header.e_phnum(LE).into());
        let segments: Vec<ProgramHeader64<LittleEndian>> = table(file, offset, count, "its program header table")?;
        for segment in segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD && segment.p_filesz(LE) > 0)
        {
            file.subspan(segment.p_offset(LE), segment.p_filesz(LE), "a segment")?;
        }
        Ok(segments.iter().map(|segment| segment.p_type(LE)).collect())
    }

    /// Returns the size of the ELF image: the end of its last section or of its section table, whichever is later.
    pub fn size(&self) -> u64 {
        let table = (self.header.e_shoff(LE), size_of_val(&self.sections[..]) as u64);
        let ranges = self.sections.iter().filter_map(|section| section.file_range(LE)).chain([table]);
        ranges.map(|(offset, size)| offset.saturating_add(size)).fold(size_of_val(&self.header) as u64, u64::max)
    }
}
