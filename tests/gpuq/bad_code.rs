//! Tests of `gpuq can-run` on damaged files, huge files and paths that are not regular files.

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};

use gpuq::GpuCode;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::support::code::*;
use crate::support::{Machine, as_another_user, seeded};

fn with_a_good_file() -> Machine {
    let machine = Machine::nvidia(1);
    machine.write("env/good.so", cuda_library("sm_90"));
    machine
}

fn changed(mut bytes: Vec<u8>, at: usize, new: &[u8]) -> Vec<u8> {
    bytes[at..at + new.len()].copy_from_slice(new);
    bytes
}

#[test]
fn a_damaged_file_is_reported_and_the_other_files_are_still_checked() {
    let (machine, good, huge) = (with_a_good_file(), cuda_library("sm_90"), u64::MAX.to_le_bytes());
    let zipped = wheel("k.so", &good);
    let size_in_list = zipped.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap() + 24;
    let many_targets: String = (0..1001).map(|number| format!("sm_{number} ")).collect();
    for (name, bytes, cause) in [
        ("bad.so", good[..good.len() / 2].to_vec(), "damaged or truncated: its section table runs past the end"),
        ("bad.so", changed(good.clone(), good.len() / 2, &vec![0; good.len() - good.len() / 2]), "is blank"),
        ("bad.so", changed(good.clone(), 64 + 8, &huge), "a container of NVIDIA code runs past the end"),
        ("bad.so", changed(good.clone(), 64 + 20, &[0; 12]), "an entry's header is too short"),
        ("bad.so", changed(hip_library("gfx90a"), 64 + 24, &huge), "damaged"),
        ("bad.so", cuda_library(many_targets.trim()), "more targets than the limit of 1000"),
        ("bad.so", sycl_library(&zstd(b"x", 31)), "a SYCL image cannot be unpacked"),
        ("bad.whl", zipped[..zipped.len() - 30].to_vec(), "not a zip file"),
        ("bad.whl", changed(zipped.clone(), size_in_list - 4, &[0, 0, 1, 0]), "its entries exceed the file size"),
        ("bad.whl", changed(zipped.clone(), size_in_list, &[40, 0, 0, 0]), "cannot be unpacked"),
        (
            "bad.whl",
            changed(zipped.clone(), size_in_list, &[0, 0, 0, 0xf0]),
            "exceeds the limit of 2 GiB plus 50 times",
        ),
    ] {
        machine.write(&format!("env/{name}"), bytes);
        machine.run("can-run env").exits(1).shows(&["sm_90 unknown\n unknown bad.", cause, "1 other file runs"]);
        machine.remove(&format!("env/{name}"));
    }
}

#[test]
fn a_fifo_or_symlink_loop_is_skipped_and_is_an_error_only_as_an_argument() {
    let machine = with_a_good_file();
    machine.shell("mkfifo env/fifo").exits(0);
    symlink(".", machine.path("env/here")).unwrap();
    symlink("itself", machine.path("env/itself")).unwrap();
    let lines =
        ["env/fifo was skipped", "env/here was skipped because it is a symbolic link loop", "env/itself was skipped"];
    machine.run("can-run env").exits(0).shows(&["1 file runs"]).says(&lines);
    for path in ["env/fifo", "env/itself", "absent", "/dev/zero"] {
        machine
            .run(&format!("can-run {path} env/good.so"))
            .exits(2)
            .shows(&["sm_90 yes"])
            .says(&[&format!("{path}: ")]);
    }
}

#[test]
#[ignore = "needs tests/run"]
fn an_unreadable_file_is_an_error_with_root() {
    let machine = with_a_good_file();
    machine.write("saved", machine.run("--json").out);
    fs::set_permissions(machine.write("env/secret.so", "x"), fs::Permissions::from_mode(0o600)).unwrap();
    let run = as_another_user(&machine, 65534, "can-run env --from saved").exits(2);
    run.shows(&["1 other file runs"]).says(&["env/secret.so: Permission denied"]);
}

#[test]
fn control_characters_in_file_names_and_targets_are_not_printed() {
    let machine = Machine::new("mi210");
    machine.write("env/a\x1b[2J\nb.so", hip_library("gfx\x1b]0;x"));
    for arguments in ["", "--json", "-d 9"] {
        machine.run(&format!("can-run env {arguments}")).exits(1).omits(&["\x1b", "\nb.so"]);
    }
}

#[test]
fn a_huge_file_takes_little_memory() {
    let (machine, size) = (with_a_good_file(), 6_u64 << 30);
    machine.write("saved", machine.run("--json").out);
    // The first file is a fatbin with one 6 GiB entry. The second is a library with a 6 GiB section table.
    let container = changed(changed(fatbin("sm_90"), 8, &(size + 64).to_le_bytes()), 24, &size.to_le_bytes());
    let library = changed(changed(elf(&[]), 60, &[0, 0]), 75 + 32, &(size / 64).to_le_bytes());
    for (name, start) in [("big.fatbin", container), ("big.so", library)] {
        let file = fs::File::options().write(true).open(machine.write(name, start)).unwrap();
        file.write_all_at(b"x", size + if name == "big.so" { 100 } else { 79 }).unwrap();
    }
    let run = machine.shell("ulimit -d 150000; gpuq can-run big.fatbin big.so --from saved").exits(1);
    run.shows(&["its section table is larger than the limit of 32 MiB", "1 other file runs"]);
}

/// Set `CODE_CASES=1000000` to use this test as a fuzzer.
#[test]
fn corrupt_files_cause_no_panic_and_truncation_is_detected() {
    let image = archive(&[("64.12.60.7", b"abc"), ("generic_ir", b"de")]);
    let note = [&[8, 0, 0, 0, 4, 0, 0, 0, 6, 0, 0, 0][..], b"IntelGT\0", &[7, 0, 15, 3]].concat();
    let samples = [
        linked_to("libcudart.so.12", "sm_90a compute_80"),
        hip_library("gfx90a:xnack- amdgcnspirv"),
        elf(&[(".hip_fatbin", &compressed_bundle(&bundle("gfx1100", 8), 3))]),
        sycl_library(&[zstd(&image, 17), image].concat()),
        sycl_library(&elf(&[(".note.intelgt.compat", &note)])),
        archive(&[("a.o", &cuda_library("sm_90"))]),
        wheel("k.so", &cuda_library("sm_90")),
        dll("cudart64_12.dll", ".nv_fatb", &fatbin("sm_90")),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        GpuCode::read(&[&file]).files
    };
    assert!(samples.iter().all(|sample| read(sample)[0].doubt().is_none()));
    let word = prop_oneof![
        any::<u8>().prop_map(|byte| vec![byte]),
        Just(vec![0; 8]),
        Just(vec![0xff; 8]),
        any::<[u8; 4]>().prop_map(Vec::from)
    ];
    let cases = (any::<Index>(), prop::collection::vec((any::<Index>(), word), 1..4), any::<Index>());
    let count = std::env::var("CODE_CASES").map_or(2000, |text| text.parse().unwrap());
    let outcome = seeded(count).run(&cases, |(sample, changes, cut)| {
        let sample = sample.get(&samples);
        read(&changes.iter().fold(sample.clone(), |bytes, (at, new)| changed(bytes, at.index(sample.len() - 8), new)));
        let found = read(&sample[..9 + cut.index(sample.len() - 10)]);
        prop_assert!(found[0].doubt().is_some());
        Ok(())
    });
    outcome.unwrap();
}
