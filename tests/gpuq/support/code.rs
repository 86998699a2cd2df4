//! Builds files that contain GPU code, byte by byte. `real_code.rs` checks these layouts against real files.

use std::io::Write;
use std::process::{Command, Stdio};

fn bytes(fields: &[(u64, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|&(value, size)| value.to_le_bytes().into_iter().take(size)).collect()
}

/// Returns an ELF library with these sections. A `.dynamic` section uses the section before it as its string table.
pub fn elf(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let names: String = sections.iter().map(|(name, _)| format!("\0{name}")).collect::<String>() + "\0.shstrtab\0";
    let (mut body, mut table, mut name_at) = (Vec::new(), vec![0; 64], 1);
    for (position, (name, content)) in sections.iter().copied().chain([(".shstrtab", names.as_bytes())]).enumerate() {
        let kind = if name == ".dynamic" { 6 } else { 1 };
        let (offset, size) = (64 + body.len() as u64, content.len() as u64);
        table.extend(bytes(&[
            (name_at, 4),
            (kind, 4),
            (0, 8),
            (0, 8),
            (offset, 8),
            (size, 8),
            (position as u64, 8),
            (1, 8),
            (0, 8),
        ]));
        body.extend(content);
        name_at += name.len() as u64 + 1;
    }
    let (table_at, count) = (64 + body.len() as u64, sections.len() as u64 + 2);
    let header = bytes(&[
        (3, 2),
        (if cpu() == "aarch64" { 183 } else { 62 }, 2),
        (1, 4),
        (0, 8),
        (0, 8),
        (table_at, 8),
        (0, 4),
        (64, 2),
        (0, 4),
        (64, 2),
        (count, 2),
        (count - 1, 2),
    ]);
    [b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(), header, body, table].concat()
}

/// Returns an NVIDIA fatbin with an entry for each word, such as `sm_90a`, `compute_80@8.7` and `group`.
pub fn fatbin(targets: &str) -> Vec<u8> {
    let entry = |word: &str| {
        let (word, version) =
            word.split_once('@').unwrap_or((word, if word.starts_with("sm") { "1.7" } else { "7.8" }));
        let (kind, chip) = word.split_once('_').unwrap_or((word, "0"));
        let kind = [("compute", 1), ("sm", 2)].iter().find(|(name, _)| *name == kind).map_or(0x100, |(_, kind)| *kind);
        let flags = [('a', 0x10_0000), ('f', 0x20_0000)]
            .iter()
            .find(|(letter, _)| chip.ends_with(*letter))
            .map_or(0, |(_, flag)| *flag);
        let (major, minor) = version.split_once('.').unwrap();
        let [major, minor, sm] = [major, minor, chip.trim_end_matches(['a', 'f'])].map(|text| text.parse().unwrap());
        let header = bytes(&[
            (kind, 2),
            (0x101, 2),
            (64, 4),
            (8, 8),
            (0, 8),
            (minor, 2),
            (major, 2),
            (sm, 4),
            (0, 8),
            (flags | 0x11, 8),
        ]);
        [header, vec![0; 16], b"payload!".to_vec()].concat()
    };
    let entries: Vec<u8> = targets.split(' ').flat_map(entry).collect();
    [bytes(&[(0xba55_ed50, 4), (1, 2), (16, 2), (entries.len() as u64, 8)]), entries].concat()
}

pub fn cuda_library(targets: &str) -> Vec<u8> {
    elf(&[(".nv_fatbin", &fatbin(targets))])
}

/// Returns a CUDA library that depends on the shared library `runtime`.
pub fn linked_to(runtime: &str, targets: &str) -> Vec<u8> {
    let (names, dynamic) = (format!("\0{runtime}\0"), bytes(&[(1, 8), (1, 8), (0, 8), (0, 8)]));
    elf(&[(".dynstr", names.as_bytes()), (".dynamic", &dynamic), (".nv_fatbin", &fatbin(targets))])
}

/// Returns an uncompressed AMD offload bundle, whose code objects all share the same `size` bytes.
pub fn bundle(targets: &str, size: usize) -> Vec<u8> {
    let of_gpus = targets.split(' ').map(|target| format!("hipv4-amdgcn-amd-amdhsa--{target}"));
    let ids: Vec<String> = of_gpus.chain(["host-x86_64-unknown-linux--".into()]).collect();
    let end = 32 + ids.iter().map(|id| 24 + id.len() as u64).sum::<u64>();
    let entries = ids
        .iter()
        .flat_map(|id| [bytes(&[(end, 8), (size as u64, 8), (id.len() as u64, 8)]), id.clone().into()].concat());
    [b"__CLANG_OFFLOAD_BUNDLE__".to_vec(), bytes(&[(ids.len() as u64, 8)]), entries.collect(), vec![7; size]].concat()
}

pub fn hip_library(targets: &str) -> Vec<u8> {
    elf(&[(".hip_fatbin", &bundle(targets, 8))])
}

/// Returns a zstd frame of uncompressed blocks, whose header declares a window of 2^`window` bytes.
pub fn zstd(plain: &[u8], window: u8) -> Vec<u8> {
    let blocks = plain.chunks(100_000).flat_map(|block| [&bytes(&[((block.len() as u64) << 3, 3)]), block].concat());
    [0x28, 0xb5, 0x2f, 0xfd, 0, (window - 10) << 3].into_iter().chain(blocks).chain([1, 0, 0]).collect()
}

pub fn compressed_bundle(plain: &[u8], version: u64) -> Vec<u8> {
    let (packed, width) = (zstd(plain, 31), if version == 3 { 8 } else { 4 });
    let size = (16 + 2 * width + packed.len()) as u64;
    [b"CCOB".to_vec(), bytes(&[(version, 2), (1, 2), (size, width), (plain.len() as u64, width), (0, 8)]), packed]
        .concat()
}

pub fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let member = |&(name, content): &(&str, &[u8])| {
        let header = format!("{:<48}{:<10}`\n", format!("{name}/"), content.len());
        [header.as_bytes(), content, &b"\n"[..content.len() % 2]].concat()
    };
    b"!<arch>\n".iter().copied().chain(members.iter().flat_map(member)).collect()
}

pub fn sycl_library(image: &[u8]) -> Vec<u8> {
    elf(&[("__CLANG_OFFLOAD_BUNDLE__sycl-spir64_gen", image)])
}

/// Returns a wheel that contains one file, written by Python's `zipfile`.
pub fn wheel(name: &str, content: &[u8]) -> Vec<u8> {
    let script = "import io, sys, zipfile\nout = io.BytesIO()\n\
        with zipfile.ZipFile(out, 'w', zipfile.ZIP_DEFLATED) as z: z.writestr(zipfile.ZipInfo(sys.argv[1]), sys.stdin.buffer.read(), 8)\n\
        sys.stdout.buffer.write(out.getvalue())";
    let mut python = Command::new("python3")
        .args(["-c", script, name])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    python.stdin.take().unwrap().write_all(content).unwrap();
    python.wait_with_output().unwrap().stdout
}

/// Returns a Windows DLL that imports `library` and has one additional section.
pub fn dll(library: &str, section: &str, content: &[u8]) -> Vec<u8> {
    let imports = [bytes(&[(0, 8), (0, 4), (0x1028, 4), (0, 4)]), vec![0; 20], format!("{library}\0").into()].concat();
    let entry = |name: &str, size: usize, address, offset| {
        [
            format!("{name:\0<8}").into(),
            bytes(&[(size as u64, 4), (address, 4), (size as u64, 4), (offset, 4), (0, 8), (0, 8)]),
        ]
        .concat()
    };
    let mut file = [
        [&b"MZ"[..], &[0; 58], &[64, 0, 0, 0], b"PE\0\0"].concat(),
        bytes(&[(0x8664, 2), (2, 2), (0, 8), (0, 4), (128, 2), (0x2022, 2), (0x20b, 2)]),
        vec![0; 106],
        bytes(&[(2, 4), (0, 8), (0x1000, 4), (40, 4)]),
        entry(".idata", imports.len(), 0x1000, 512),
        entry(section, content.len(), 0x2000, 1024),
    ]
    .concat();
    for (offset, part) in [(512, &imports[..]), (1024, content)] {
        file.resize(offset, 0);
        file.extend(part);
    }
    file
}

/// Returns the CPU of the binary under test, for which the ELF files here are built.
pub fn cpu() -> &'static str {
    option_env!("GPUQ_TARGET_UNDER_TEST").and_then(|target| target.split('-').next()).unwrap_or("x86_64")
}
