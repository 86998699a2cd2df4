//! Detects the format of one binary file (ELF, PE, archive, fatbin or offload bundle) and finds the GPU code in it.

use std::cell::RefCell;
use std::io;

use object::elf::{DT_NEEDED, EM_AARCH64, EM_AMDGPU, EM_CUDA, EM_PPC64, EM_X86_64};
use object::read::elf::FileHeader;

use super::contents::{Contents, Platform};
use super::elf::{self, Elf, LE};
use super::span::{Meter, Seekable, Span, has_spirv};
use super::target::{Suffix, Target};
use super::{archive, bundle, fatbin, kpack, pe, sycl};
use crate::model::Vendor;

/// The number of bytes at the start of a file that `is_known` needs to recognize its format.
pub const MAGIC_SIZE: u64 = 24;
const OPENMP: &str = "has OpenMP offload code, which gpuq does not read";

/// The AMD chip names (without `gfx`) for consecutive values of `EF_AMDGPU_MACH`, starting at 0x2a. `-` marks a value
/// with no known chip. See LLVM's "User Guide for AMDGPU Backend".
const AMD_CHIPS: &str = "803 810 900 902 904 906 908 909 90c 1010 1011 1012 1030 1031 1032 1033 602 705 805 1035 1034 \
    90a 940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950 1310 9-generic 10-1-generic \
    10-3-generic 11-generic 1152 - 1154 1153 12-generic 1251 12-5-generic 1172 1170 1171 9-4-generic - - 11-7-generic \
    13-generic";

/// Returns whether a file that starts with these bytes has a format that can contain GPU code.
pub fn is_known(start: &[u8]) -> bool {
    let kinds = [elf::MAGIC, pe::MAGIC, archive::MAGIC, fatbin::MAGIC, bundle::PLAIN, bundle::COMPRESSED, kpack::MAGIC];
    kinds.iter().any(|magic| start.starts_with(magic))
}

/// Returns the GPU code found in a file. If the file is damaged, the result has both the error and everything that was
/// read before it.
pub fn read(file: impl Seekable, on_progress: &dyn Fn()) -> Contents {
    let (file, meter, mut contents) = (RefCell::new(file), Meter::new(on_progress), Contents::default());
    let outcome = Span::whole(&file, &meter).and_then(|span| read_any(span, &mut contents));
    Contents { damage: outcome.err().map(|error| error.to_string()), ..contents }
}

fn read_any(mut file: Span, contents: &mut Contents) -> io::Result<()> {
    let start = file.peek(MAGIC_SIZE)?;
    if start.starts_with(elf::MAGIC) {
        read_elf(file, contents)
    } else if start.starts_with(kpack::MAGIC) {
        kpack::read_archive(file, contents)
    } else if start.starts_with(pe::MAGIC) {
        pe::read(file, contents)
    } else if start.starts_with(archive::MAGIC) {
        archive::members(&mut file, |_, member| match member.peek(MAGIC_SIZE)? {
            start if start.starts_with(elf::MAGIC) => read_elf(member, contents),
            start if start.starts_with(pe::OBJECT) => pe::inspect_object(member, contents),
            _ => Ok(()),
        })
    } else {
        contents.is_standalone = true;
        if start.starts_with(fatbin::MAGIC) { fatbin::read(file, true, contents) } else { bundle::read(file, contents) }
    }
}

fn read_elf(file: Span, contents: &mut Contents) -> io::Result<()> {
    let elf = Elf::open(file)?;
    let (flags, version) = (elf.header.e_flags(LE).0, elf.header.e_ident().abi_version);
    let mut lists_images = false;
    match elf.header.e_machine(LE) {
        EM_CUDA => return read_cubin(flags, version, contents),
        EM_AMDGPU => return read_code_object(flags, version, contents),
        _ if !elf.has_sections() => contents.add_unread(None, "has no section table, so GPU code cannot be located"),
        _ => elf.each_section(|name, bytes| {
            lists_images |= name == ".tgtimg";
            read_section(name, bytes, contents)
        })?,
    }
    // Newer versions of Intel's compiler list the GPU images in the `.tgtimg` section, but do not put each image in a
    // named section, so gpuq cannot locate the images.
    if lists_images && contents.is_empty() {
        contents.add_unread(Some(Vendor::Intel), "has offloaded images in a layout that gpuq cannot read");
    }
    let cpus = [(EM_X86_64, "x86_64"), (EM_AARCH64, "aarch64"), (EM_PPC64, "powerpc64")];
    let cpu = cpus.into_iter().find(|(machine, _)| *machine == elf.header.e_machine(LE)).map(|(_, name)| name);
    contents.platform = Some(Platform { os: "linux", cpu });
    let [needed] = elf.dynamic_names([DT_NEEDED])?;
    if needed.iter().any(|library| library.starts_with("libvulkan")) {
        elf.each_section(|name, bytes| {
            contents.has_vulkan |= [".rodata", ".data"].contains(&name) && has_spirv(bytes?)?;
            Ok(())
        })?;
    }
    if !contents.is_empty() {
        (contents.linked_cuda, contents.needed) = (needed.iter().find_map(|library| cuda_runtime(library)), needed);
    }
    Ok(())
}

/// Returns the version in the name of a CUDA runtime library, such as (10, 1) for `libcudart.so.10.1`, or (12, 0) for the
/// renamed copy `libcudart-d0da41ae.so.12` in a wheel.
fn cuda_runtime(library: &str) -> Option<(u32, u32)> {
    let mut numbers = library.strip_prefix("libcudart")?.split_once(".so.")?.1.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.flatten().next().unwrap_or(0)))
}

fn read_section(name: &str, bytes: io::Result<Span>, contents: &mut Contents) -> io::Result<()> {
    match (name, name.strip_prefix("__CLANG_OFFLOAD_BUNDLE__")) {
        (".nv_fatbin" | "__nv_relfatbin", _) => fatbin::read(bytes?, name == ".nv_fatbin", contents)?,
        (".hip_fatbin", _) => bundle::read(bytes?, contents)?,
        (".rocm_kpack_ref", _) => kpack::read_marker(bytes?, contents)?,
        (".llvm.offloading", _) => contents.add_unread(None, OPENMP),
        (_, None) => {}
        (_, Some(id)) if id.starts_with("openmp-spir") => contents.add_unread(Some(Vendor::Intel), OPENMP),
        (_, Some(id)) => read_offloaded(id, bytes?, contents)?,
    }
    Ok(())
}

/// Reads a section named `__CLANG_OFFLOAD_BUNDLE__<id>`, where `id` specifies the target. Such sections occur in SYCL
/// binaries and in object files built with `-fgpu-rdc`.
fn read_offloaded(id: &str, bytes: Span, contents: &mut Contents) -> io::Result<()> {
    let start = bytes.peek(MAGIC_SIZE)?;
    match id.strip_prefix("sycl-").and_then(|triple| triple.split('-').next()) {
        _ if start.is_empty() => Ok(()),
        Some("spir64" | "spirv64") => contents.add(Target::Spirv),
        // These targets are CPUs and FPGAs, not GPUs.
        Some("spir64_x86_64" | "spir64_fpga" | "native_cpu") => Ok(()),
        Some("spir64_gen") => sycl::read(bytes, contents),
        Some("nvptx64") => fatbin::read(bytes, true, contents),
        Some("amdgcn") if !id.contains("-gfx") => bundle::read(bytes, contents),
        _ => bundle::add_entry(id, contents),
    }
}

fn read_cubin(flags: u32, version: u8, contents: &mut Contents) -> io::Result<()> {
    contents.is_standalone = true;
    let sm = match version {
        ..=7 => flags & 0xff,
        8 => flags >> 8 & 0xff,
        _ => {
            contents.add_unread(Some(Vendor::Nvidia), "is a cubin in a newer format than gpuq supports");
            return Ok(());
        }
    };
    contents.built_by_cuda = contents.built_by_cuda.max((version == 8).then_some(if sm < 100 { 13 } else { 12 }));
    let suffix = if sm < 90 { Suffix::None } else { Suffix::Unknown };
    contents.add_container(vec![Target::Cubin { sm, suffix }], true)
}

fn read_code_object(flags: u32, version: u8, contents: &mut Contents) -> io::Result<()> {
    contents.is_standalone = true;
    let chip = (flags as usize & 0xff).checked_sub(0x2a).and_then(|position| AMD_CHIPS.split(' ').nth(position));
    // Require code object version 4 (ELF ABI version 2) or later. In earlier versions, the xnack and sramecc bits had a
    // different meaning.
    let Some(chip) = chip.filter(|&chip| chip != "-" && version >= 2) else {
        contents.add_unread(Some(Vendor::Amd), "is an AMD code object with an unrecognized chip or format");
        return Ok(());
    };
    let sramecc = ["", "", ":sramecc-", ":sramecc+"][flags as usize >> 10 & 3];
    let xnack = ["", "", ":xnack-", ":xnack+"][flags as usize >> 8 & 3];
    contents.add(Target::Gfx(format!("gfx{chip}{sramecc}{xnack}")))
}
