//! Finds the GPU code in Windows programs and DLLs (PE files). PE section names are truncated to eight characters.

use std::io;

use object::LittleEndian as LE;
use object::pe::{self, ImageDosHeader, ImageImportDescriptor, ImageNtHeaders64};
use object::read::pe::{ImageNtHeaders, SectionTable};
use object::{FileKind, pod};

use super::contents::{Contents, Platform};
use super::span::{Span, damaged, has_spirv};
use super::{bundle, fatbin, kpack, sycl};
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
            b".kpackrf" => kpack::read_marker(bytes, contents)?,
            // The full section name, `__CLANG_OFFLOAD_BUNDLE__<target>`, was truncated to eight characters, so the
            // target must be read from the GPU images in the section.
            b"__CLANG_" => sycl::read(bytes, contents)?,
            _ => {}
        }
    }
    let is_arm = header.file_header().machine.get(LE) == pe::IMAGE_FILE_MACHINE_ARM64;
    contents.platform = Some(Platform { os: "windows", cpu: Some(if is_arm { "aarch64" } else { "x86_64" }) });
    let Some(imports) = directories.get(pe::IMAGE_DIRECTORY_ENTRY_IMPORT) else { return Ok(()) };
    let libraries = match imported_libraries(file, &sections, imports.virtual_address.get(LE)) {
        // A packed program's imports can be unreadable, which matters only if it has GPU code.
        Err(_) if contents.is_empty() => return Ok(()),
        libraries => libraries?,
    };
    contents.linked_cuda = libraries.iter().find_map(|name| cuda_runtime(name));
    if libraries.iter().any(|name| name == "vulkan-1.dll") {
        for (offset, size) in sections.iter().map(|section| section.pe_file_range()) {
            contents.has_vulkan |= has_spirv(file.subspan(offset.into(), size.into(), "a section")?)?;
        }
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

/// Returns the version in the name of a CUDA runtime DLL, such as (12, 0) for `cudart64_12.dll` or (10, 1) for
/// `cudart64_101.dll`.
fn cuda_runtime(name: &str) -> Option<(u32, u32)> {
    let version: u32 = name.strip_prefix("cudart64_")?.split(['.', '-', '_']).next()?.parse().ok()?;
    Some(if version >= 50 { (version / 10, version % 10) } else { (version, 0) })
}

/// Returns the names of the imported DLLs, in lower case.
fn imported_libraries(file: Span, sections: &SectionTable, imports: u32) -> io::Result<Vec<String>> {
    let bytes_at = |address: u32, max_size: u64| {
        let (offset, size) =
            sections.pe_file_range_at(address).ok_or_else(|| damaged("an import address is outside every section"))?;
        file.subspan(offset.into(), size.into(), "a section")?.peek(max_size)
    };
    let entry_size = size_of::<ImageImportDescriptor>();
    let table = bytes_at(imports, MAX_LIBRARIES * entry_size as u64)?;
    let entries = table.chunks_exact(entry_size).flat_map(pod::from_bytes::<ImageImportDescriptor>);
    let name = |(entry, _): (&ImageImportDescriptor, _)| {
        let text = String::from_utf8_lossy(&bytes_at(entry.name.get(LE), 32)?).to_lowercase();
        Ok(text.split('\0').next().unwrap_or_default().into())
    };
    entries.take_while(|(entry, _)| !entry.is_null()).map(name).collect()
}
