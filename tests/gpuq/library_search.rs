//! How gpuq finds each vendor's library and its own executable.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{GPUQ, Machine, Run, mock};

/// A HIP version that is newer than any release, so that a HIP installed on the test machine is never preferred to it.
const NEWEST: &str = "libamdhip64.so.8";

/// Returns a machine that has the named mock library at each path. An empty name creates an empty file.
fn machine_with(files: &[(&str, &str)]) -> Machine {
    let machine = Machine::new("mi210").unset("GPUQ_HIP_LIBRARY");
    for (path, variant) in files {
        machine.write(path, if variant.is_empty() { Vec::new() } else { fs::read(mock(variant)).unwrap() });
    }
    machine
}

fn loaded(machine: &Machine) -> String {
    let library = machine.run("--json -b hip").backend("hip")["library"].as_str().unwrap_or_default().to_owned();
    library.strip_prefix(machine.path("").to_str().unwrap()).unwrap_or_default().into()
}

#[test]
fn rocm_is_found_outside_the_linkers_path_and_the_newest_wins() {
    let machine = machine_with(&[
        ("rocm/lib/libamdhip64.so.6", "hip"),
        ("rocm/lib/libamdhip64.so.8", "hip"),
        ("old/libamdhip64.so.6", "hip"),
    ]);
    assert_eq!(loaded(&machine.env("ROCM_PATH", "rocm")), format!("rocm/lib/{NEWEST}"));
    assert_eq!(loaded(&machine.env("HIP_PATH", machine.path("rocm"))), format!("rocm/lib/{NEWEST}"));
    // gpuq prefers the library that the user's own programs would load.
    assert_eq!(loaded(&machine.under("ROCM_PATH=rocm LD_LIBRARY_PATH=old")), "old/libamdhip64.so.6");
}

#[test]
fn a_broken_library_before_a_good_one_is_skipped() {
    for (broken, faults) in [("", ""), ("cuda:UNRESOLVED", ""), ("nvml", ""), ("nvml", "load-nvml=crash")] {
        let machine = machine_with(&[(&format!("a/{NEWEST}"), broken), (&format!("b/{NEWEST}"), "hip")])
            .env("LD_LIBRARY_PATH", "a:b")
            .faults(faults);
        assert_eq!(loaded(&machine), format!("b/{NEWEST}"), "{broken} {faults}");
        let doctor = machine.run("doctor").exits(0).shows(&["[library-passed-over]", &format!("a/{NEWEST} is broken")]);
        assert_eq!(doctor.out.matches("is broken").count(), 1, "{doctor}");
    }
}

#[test]
fn the_working_directory_is_never_searched() {
    let machine = machine_with(&[(NEWEST, "hip")]);
    for path in ["", ":", ".", "./", "/nonexistent:", ";/x", "/x;", "/x;.;/y"] {
        assert_eq!(loaded(&machine.env("LD_LIBRARY_PATH", path)), "", "LD_LIBRARY_PATH={path}");
    }
    assert_eq!(loaded(&machine.env("GPUQ_HIP_LIBRARY", NEWEST)), NEWEST);
}

#[test]
fn a_separator_in_the_working_directorys_name_does_not_break_the_search_path() {
    for directory in ["a:b", "a;b"] {
        let machine =
            machine_with(&[(&format!("{directory}/lib/{NEWEST}"), "hip"), (&format!("other/{NEWEST}"), "hip")]);
        let under = |path: &str| machine.shell(&format!("cd '{directory}' && LD_LIBRARY_PATH='{path}' gpuq -v -b hip"));
        let other = machine.path("other").display().to_string();
        under(&format!("absent;{other}")).exits(0).says(&[&format!("loaded {other}/{NEWEST}")]);
        under(&format!("lib:{other}")).exits(0).says(&[&format!("/cwd/lib/{NEWEST}")]);
    }
}

#[test]
fn a_library_set_by_variable_is_the_only_one_tried() {
    let machine = machine_with(&[("empty.so", ""), (&format!("b/{NEWEST}"), "hip")])
        .under("LD_LIBRARY_PATH=b GPUQ_HIP_LIBRARY=empty.so");
    machine.run("doctor").exits(1).shows(&["[library-broken]", "file too short"]);
}

#[test]
fn gpuq_starts_its_probes_through_a_symlink_or_the_dynamic_loader() {
    let machine = Machine::nvidia(1);
    symlink(GPUQ, machine.path("other-name")).unwrap();
    machine.shell("./other-name -q usable").exits(0).prints("true\n");
    machine
        .shell("$(ldd other-name | grep -o '/[^ ]*ld-linux[^ ]*' | tail -1) ./other-name -q usable")
        .exits(0)
        .prints("true\n");
}

#[test]
#[ignore = "needs root, to mount"]
fn gpuq_runs_without_proc_and_searches_the_system_directories_with_root() {
    let machine = Machine::nvidia(1);
    let in_own_mounts =
        |machine: &Machine, line: &str| Run::of(machine.command("unshare").args(["--mount", "sh", "-c", line]));
    in_own_mounts(&machine, &format!("mount -t tmpfs none /proc && {GPUQ} -q usable")).exits(0).prints("true\n");

    machine.write("lib/wsl/lib/libcuda.so.1", fs::read(mock("cuda")).unwrap());
    // A distribution's old HIP, which the linker finds, does not hide a newer ROCm.
    let amd = machine_with(&[("lib/libamdhip64.so.5", "hip"), ("opt/rocm-9.0.0/lib/libamdhip64.so.8", "hip")]);
    let line =
        format!("mount -t overlay none -o lowerdir=lib:/usr/lib /usr/lib && mount --bind opt /opt && {GPUQ} -v -b hip");
    in_own_mounts(&amd, &line).says(&["loaded /opt/rocm-9.0.0/lib/libamdhip64.so.8"]);

    let line = format!("mount -t overlay none -o lowerdir=lib:/usr/lib /usr/lib && {GPUQ} -v -q seen_by");
    in_own_mounts(&machine.unset("GPUQ_CUDA_LIBRARY"), &line)
        .prints("cuda:0,nvml:0\n")
        .says(&["loaded /usr/lib/wsl/lib/libcuda.so.1"]);
}
