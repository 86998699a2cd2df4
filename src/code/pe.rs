//! Finds the GPU code in Windows programs and DLLs (PE files). PE section names are truncated to eight characters.

use std::io;

use object::LittleEndian as LE;
use object::pe::{self, ImageDosHeader, ImageImportDescriptor, ImageNtHeaders64};
use object::read::pe::{ImageNtHeaders, SectionTable};
use object::{FileKind, pod};

use super::contents::Contents;
use super::span::{Span, damaged};
use super::{bundle, fatbin, sycl};
use crate::model::Vendor::{Amd, Intel, Nvidia};

pub const MAGIC: &[u8] = b"MZ";
/// The first two bytes of a COFF object file for x86-64.
pub const OBJECT: &[u8] = &[0x64, 0x86];
/// The number of bytes to read from the start of the file, which is enough for the headers and the section table.
const HEADERS_SIZE: u64 = 16 << 10;
const MIN_SIZE: u64 = 512;
const MAX_LIBRARIES: u64 = 1000;

pub fn read(file: Span, contents: &mut Contents) -> io::Result<()> {
    let headers = &file.peek(HEADERS_SIZE)?[..];
    // Skip 32-bit programs, which have no GPU code, and text files that happen to start with "MZ".
    match FileKind::parse(headers) {
        Ok(FileKind::Pe64) => {}
        Err(_) if headers.contains(&0) && file.size < MIN_SIZE => return Err(damaged("its headers are incomplete")),
        _ => return Ok(()),
    }
    let broken = |_| damaged("its headers cannot be read");
    let mut offset = ImageDosHeader::parse(headers).map_err(broken)?.nt_headers_offset().into();
    let (header, directories) = ImageNtHeaders64::parse(headers, &mut offset).map_err(broken)?;
    let sections = header.sections(headers, offset).map_err(broken)?;
    for section in sections.iter() {
        let (offset, size) = section.pe_file_range();
        let bytes = file.subspan(offset.into(), size.into(), "a section")?;
        match section.raw_name() {
            b".nv_fatb" => fatbin::read(bytes, true, contents)?,
            b"__nv_rel" => fatbin::read(bytes, false, contents)?,
            b".hip_fat" => bundle::read(bytes, contents)?,
            // The full section name, `__CLANG_OFFLOAD_BUNDLE__<target>`, was truncated to eight characters, so the
            // target must be read from the GPU images in the section.
            b"__CLANG_" => sycl::read(bytes, contents)?,
            _ => {}
        }
    }
    if let Some(imports) = directories.get(pe::IMAGE_DIRECTORY_ENTRY_IMPORT).filter(|_| !contents.targets.is_empty()) {
        contents.linked_cuda = cuda_runtime(file, &sections, imports.virtual_address.get(LE))?;
    }
    Ok(())
}

/// Records whether a COFF object file contains GPU code, without reading its targets. GPU code is detected by searching
/// the start and the end of the file for known section names.
pub fn inspect_object(object: Span, contents: &mut Contents) -> io::Result<()> {
    const SEARCH_SIZE: u64 = 256 << 10;
    let end = object.subspan(object.size.saturating_sub(SEARCH_SIZE), object.size.min(SEARCH_SIZE), "an object")?;
    let names = [object.peek(SEARCH_SIZE)?, end.load("an object")?].concat();
    for (vendor, name) in [(Nvidia, ".nv_fatb"), (Nvidia, "__nv_rel"), (Amd, ".hip_fat"), (Intel, "__CLANG_OFFLOAD")] {
        if memchr::memmem::find(&names, name.as_bytes()).is_some() {
            contents.add_unread(Some(vendor), "has GPU code in a Windows object file, which gpuq does not read");
        }
    }
    Ok(())
}

/// Returns the major version of the imported CUDA runtime DLL, such as 12 for `cudart64_12.dll` or 11 for
/// `cudart64_110.dll`.
fn cuda_runtime(file: Span, sections: &SectionTable, imports: u32) -> io::Result<Option<u32>> {
    let bytes_at = |address: u32, max_size: u64| {
        let (offset, size) =
            sections.pe_file_range_at(address).ok_or_else(|| damaged("an import address is outside every section"))?;
        file.subspan(offset.into(), size.into(), "a section")?.peek(max_size)
    };
    let entry_size = size_of::<ImageImportDescriptor>();
    let table = bytes_at(imports, MAX_LIBRARIES * entry_size as u64)?;
    let entries = table.chunks_exact(entry_size).flat_map(pod::from_bytes::<ImageImportDescriptor>);
    for (entry, _) in entries.take_while(|(entry, _)| !entry.is_null()) {
        let name = String::from_utf8_lossy(&bytes_at(entry.name.get(LE), 32)?).to_lowercase();
        let digits = name.strip_prefix("cudart64_").and_then(|rest| rest.split(['.', '-', '_']).next());
        if let Some(Ok(version)) = digits.map(str::parse::<u32>) {
            return Ok(Some(if version >= 50 { version / 10 } else { version }));
        }
    }
    Ok(None)
}
