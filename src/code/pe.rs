//! Windows' programs and DLLs. Their sections' names are cut to eight characters.

use std::io;

use object::LittleEndian as LE;
use object::pe::{self, ImageDosHeader, ImageImportDescriptor, ImageNtHeaders64};
use object::read::pe::{ImageNtHeaders, SectionTable};
use object::{FileKind, pod};

use super::contents::Contents;
use super::span::{Span, damaged};
use super::{bundle, fatbin, sycl};
use crate::model::Vendor;

pub const MAGIC: &[u8] = b"MZ";
/// An object for x86-64 starts so.
pub const OBJECT: &[u8] = &[0x64, 0x86];
/// Room for the headers and the table of sections.
const HEADERS: u64 = 16 << 10;
const SMALLEST: u64 = 512;
const MAX_LIBRARIES: u64 = 1000;

pub fn read(file: Span, contents: &mut Contents) -> io::Result<()> {
    let headers = &file.peek(HEADERS)?[..];
    // A 32-bit program has no GPU code, and nor has a text that starts with these two letters.
    match FileKind::parse(headers) {
        Ok(FileKind::Pe64) => {}
        Err(_) if headers.contains(&0) && file.size < SMALLEST => return Err(damaged("its headers are not whole")),
        _ => return Ok(()),
    }
    let broken = |_| damaged("its headers cannot be read");
    let mut offset = ImageDosHeader::parse(headers).map_err(broken)?.nt_headers_offset().into();
    let (header, directories) = ImageNtHeaders64::parse(headers, &mut offset).map_err(broken)?;
    let sections = header.sections(headers, offset).map_err(broken)?;
    for section in sections.iter() {
        let (offset, size) = section.pe_file_range();
        let bytes = file.part(offset.into(), size.into(), "a section")?;
        match section.raw_name() {
            b".nv_fatb" => fatbin::read(bytes, true, contents)?,
            b"__nv_rel" => fatbin::read(bytes, false, contents)?,
            b".hip_fat" => bundle::read(bytes, contents)?,
            // The rest of the name told the target, so only the images can.
            b"__CLANG_" => sycl::read(bytes, contents)?,
            _ => {}
        }
    }
    if let Some(imports) = directories.get(pe::IMAGE_DIRECTORY_ENTRY_IMPORT).filter(|_| !contents.targets.is_empty()) {
        contents.linked_cuda = cuda_runtime(file, &sections, imports.virtual_address.get(LE))?;
    }
    Ok(())
}

/// An object's code is not read. The names of its sections, at its start and its end, tell whether it has any.
pub fn look_at_object(object: Span, contents: &mut Contents) -> io::Result<()> {
    const NAMES: u64 = 256 << 10;
    let end = object.part(object.size.saturating_sub(NAMES), object.size.min(NAMES), "an object")?;
    let names = [object.peek(NAMES)?, end.load("an object")?].concat();
    for (vendor, name) in [
        (Vendor::Nvidia, ".nv_fatb"),
        (Vendor::Nvidia, "__nv_rel"),
        (Vendor::Amd, ".hip_fat"),
        (Vendor::Intel, "__CLANG_OFFLOAD"),
    ] {
        if memchr::memmem::find(&names, name.as_bytes()).is_some() {
            contents.add_unread(Some(vendor), "has GPU code in an object of Windows, which gpuq does not read");
        }
    }
    Ok(())
}

/// 12 for `cudart64_12.dll`, and 11 for `cudart64_110.dll`.
fn cuda_runtime(file: Span, sections: &SectionTable, imports: u32) -> io::Result<Option<u32>> {
    let bytes_at = |address: u32, most: u64| {
        let (offset, size) =
            sections.pe_file_range_at(address).ok_or_else(|| damaged("an import lies in no section"))?;
        file.part(offset.into(), size.into(), "a section")?.peek(most)
    };
    let table = bytes_at(imports, MAX_LIBRARIES * size_of::<ImageImportDescriptor>() as u64)?;
    let entries =
        table.chunks_exact(size_of::<ImageImportDescriptor>()).flat_map(pod::from_bytes::<ImageImportDescriptor>);
    for (entry, _) in entries.take_while(|(entry, _)| !entry.is_null()) {
        let name = String::from_utf8_lossy(&bytes_at(entry.name.get(LE), 32)?).to_lowercase();
        if let Some(version) =
            name.strip_prefix("cudart64_").and_then(|rest| rest.split(['.', '-', '_']).next()?.parse::<u32>().ok())
        {
            return Ok(Some(if version >= 50 { version / 10 } else { version }));
        }
    }
    Ok(None)
}
