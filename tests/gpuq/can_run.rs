//! Tests of `gpuq can-run`: each vendor's compatibility rules, and results for several files and GPUs.

use serde_json::{Value as Json, json};

use crate::support::Machine;
use crate::support::code::*;

pub fn nvidia(arch: &str, cuda: &str) -> Json {
    json!({"index": 0, "name": "Card", "vendor": "nvidia", "arch": arch, "cuda": {"version": cuda}})
}

pub fn amd(target: &str) -> Json {
    json!({"index": 0, "vendor": "amd", "arch": target.split(':').next(), "hip": {"gcnArchName": target}})
}

pub fn save(machine: &Machine, gpus: &[Json], variables: &str) {
    let variables: Json = variables.split_whitespace().map(|word| word.split_once('=').unwrap()).collect();
    machine
        .write("saved", json!({"schema": 1, "host": {"cpu": cpu(), "variables": variables}, "gpus": gpus}).to_string());
}

/// Runs `can-run` on `file` for `gpu`. `expected` is the verdict, optionally followed by a colon and a substring of the
/// reason or the remedy.
#[track_caller]
fn assert_verdict(machine: &Machine, gpu: Json, variables: &str, file: &[u8], expected: &str) {
    save(machine, &[gpu], variables);
    machine.write("lib.so", file);
    let (verdict, why) = expected.split_once(": ").unwrap_or((expected, ""));
    let run = machine.run("can-run --json --from saved lib.so").exits(i32::from(!["yes", "jit"].contains(&verdict)));
    assert!(run.json()[0]["verdict"] == verdict && run.out.contains(why), "expected {expected}{run}");
}

#[test]
fn nvidia_compatibility_depends_on_the_target_number_and_suffix() {
    let machine = Machine::new("");
    for (arch, targets, expected) in [
        ("sm_90", "sm_80 sm_90", "yes: has sm_90"),
        ("sm_89", "sm_80", "yes"),
        ("sm_80", "sm_86", "no: has sm_86, and no PTX"),
        ("sm_90", "sm_80 sm_89", "no: -arch=sm_90"),
        ("sm_90", "sm_80 compute_80", "jit"),
        ("sm_90", "sm_100 compute_100", "no: PTX only for other chips: compute_100"),
        ("sm_90", "sm_90a", "yes"),
        ("sm_90", "compute_90a", "jit"),
        ("sm_100", "sm_90a compute_90a", "no"),
        ("sm_103", "sm_100a", "no"),
        ("sm_103", "sm_100f", "yes"),
        ("sm_107", "compute_100f", "jit"),
        ("sm_100", "sm_103f", "no"),
        ("sm_120", "sm_100f compute_100f", "no"),
        ("sm_121", "sm_120", "yes"),
        ("sm_87", "sm_80 sm_86", "no"),
        ("sm_89", "sm_87", "no"),
        ("sm_87", "compute_80", "jit"),
        ("sm_110", "sm_101", "yes"),
        ("sm_90", "sm_80 group", "unknown: neither a cubin nor PTX"),
        ("sm_90", "sm_90 group", "yes"),
    ] {
        assert_verdict(&machine, nvidia(arch, "13.0"), "", &cuda_library(targets), expected);
    }
    assert_verdict(&machine, nvidia("sm_87", "13.2"), "", &cuda_library("sm_80"), "yes");
    assert_verdict(&machine, nvidia("sm_90", "13.0"), "", &elf(&[("__nv_relfatbin", &fatbin("compute_80"))]), "jit");
    // The second fatbin imitates NVIDIA's device runtime library.
    for (own, expected) in [("sm_80", "no: has sm_80, and no PTX"), ("sm_80 compute_80", "jit"), ("sm_80 sm_90", "yes")]
    {
        let fatbins = [fatbin(own), fatbin("sm_80 sm_90 compute_121")].concat();
        let program = elf(&[("__nv_relfatbin", &fatbins), (".nv_fatbin", &fatbin("sm_80"))]);
        assert_verdict(&machine, nvidia("sm_90", "13.0"), "", &program, expected);
        assert_verdict(&machine, nvidia("sm_90", "13.0"), "CUDA_FORCE_PTX_JIT=1", &program, "no");
    }
    let two_containers = [fatbin("sm_100a"), vec![0; 8], fatbin("sm_90")].concat();
    assert_verdict(&machine, nvidia("sm_90", "13.0"), "", &elf(&[(".nv_fatbin", &two_containers)]), "yes");
    assert_verdict(
        &machine,
        nvidia("sm_90", "13.0"),
        "",
        &archive(&[("a.o", b"odd"), ("b.o", &cuda_library("sm_90"))]),
        "yes",
    );
}

#[test]
fn the_driver_must_be_new_enough_and_allowed_to_compile() {
    let machine = Machine::new("");
    for (cuda, variables, file, expected) in [
        ("12.4", "", cuda_library("compute_80@8.4"), "jit"),
        ("12.4", "", cuda_library("compute_80@8.5"), "no: from CUDA 12.5 and newer than the driver's 12.4"),
        ("12.6", "", cuda_library("compute_80@8.5"), "jit"),
        ("12.6", "", cuda_library("compute_80@8.6"), "no: CUDA 12.7"),
        ("12.8", "", cuda_library("compute_80@8.7"), "jit"),
        ("13.0", "", cuda_library("compute_80@9.1"), "no"),
        ("12.4", "", cuda_library("sm_90 compute_90@8.8"), "yes"),
        ("12.8", "", linked_to("libcudart.so.13", "sm_90"), "no: 580 or later"),
        ("11.8", "", linked_to("libcudart-d0da41ae.so.12.1", "sm_90"), "no: built with CUDA 12"),
        ("12.0", "", linked_to("libcudart.so.12", "sm_90"), "yes"),
        ("12.8", "", cuda_library("sm_90@1.8"), "no: built with CUDA 13"),
        ("", "", cuda_library("compute_80"), "unknown: the driver's version is unknown"),
        ("13.0", "CUDA_DISABLE_PTX_JIT=1", cuda_library("compute_80"), "no: CUDA_DISABLE_PTX_JIT=1 forbids"),
        ("13.0", "CUDA_DISABLE_PTX_JIT=1", cuda_library("sm_90"), "yes"),
        ("13.0", "CUDA_DISABLE_PTX_JIT=0 CUDA_DISABLE_JIT=1", cuda_library("compute_80"), "jit"),
        ("13.0", "CUDA_FORCE_PTX_JIT=1", cuda_library("sm_90"), "no: CUDA_FORCE_PTX_JIT=1 allows only PTX"),
        ("13.0", "CUDA_FORCE_PTX_JIT=1", cuda_library("sm_90 compute_90"), "jit"),
    ] {
        assert_verdict(&machine, nvidia("sm_90", cuda), variables, &file, expected);
    }
    let mut in_zstd = fatbin("sm_90");
    in_zstd[16 + 41] = 0x80;
    assert_verdict(&machine, nvidia("sm_90", "12.2"), "", &in_zstd, "no: 550 or later");
    assert_verdict(&machine, nvidia("sm_90", "12.4"), "", &in_zstd, "yes");
    let here = Machine::nvidia(1);
    here.write("lib.so", cuda_library("compute_80"));
    here.run("can-run lib.so").exits(0);
    here.under("CUDA_DISABLE_PTX_JIT=1").run("can-run lib.so").exits(1);
}

#[test]
fn hip_loads_the_exact_target_then_the_generic_one_then_spirv() {
    let machine = Machine::new("");
    for (gpu_target, variables, targets, expected) in [
        ("gfx90a:sramecc+:xnack-", "", "gfx90a", "yes"),
        ("gfx90a:sramecc+:xnack-", "", "gfx90a:xnack+ gfx90a:xnack-", "yes: has gfx90a:xnack-"),
        ("gfx90a:sramecc+:xnack-", "", "gfx90a:xnack+", "no: try HSA_XNACK=1"),
        ("gfx90a:sramecc+:xnack-", "", "gfx90a:sramecc-", "no: the GPU is gfx90a:sramecc+:xnack-"),
        ("gfx90a", "", "gfx90a:xnack-", "unknown"),
        ("gfx90a", "", "gfx90a:xnack- gfx90a:xnack+", "yes"),
        ("gfx90a", "", "gfx9-generic gfx908", "no: --offload-arch=gfx90a"),
        ("gfx950:sramecc+:xnack-", "", "gfx9-4-generic:xnack-", "yes"),
        ("gfx1151", "", "gfx11-generic amdgcnspirv", "yes"),
        ("gfx1170", "", "gfx11-generic", "no"),
        ("gfx1159", "", "gfx11-generic", "unknown"),
        ("gfx1201", "", "gfx1200 amdgcnspirv", "jit"),
        ("gfx1031", "", "gfx1030", "no: set HSA_OVERRIDE_GFX_VERSION=10.3.0"),
        ("gfx1031", "HSA_OVERRIDE_GFX_VERSION=10.3.0", "gfx1030", "yes: HIP looks for gfx1030"),
        ("gfx1100", "HSA_OVERRIDE_GFX_VERSION=10.3.0", "gfx1100", "no: unset HSA_OVERRIDE_GFX_VERSION"),
        ("gfx1100", "HSA_OVERRIDE_GFX_VERSION=gfx1030", "gfx1100", "unknown"),
    ] {
        assert_verdict(&machine, amd(gpu_target), variables, &hip_library(targets), expected);
    }
    let many: String = (0..200).map(|number| format!("gfx{number} ")).collect();
    for version in [2, 3] {
        let mut section = compressed_bundle(&bundle("gfx908", 400_000), version);
        section.resize(section.len().next_multiple_of(4096), 0);
        section.extend(compressed_bundle(&bundle(&format!("{many}gfx1100"), 8), version));
        assert_verdict(&machine, amd("gfx1100"), "", &elf(&[(".hip_fatbin", &section)]), "yes");
    }
    let newer_format = compressed_bundle(&bundle("gfx1100", 8), 4);
    assert_verdict(&machine, amd("gfx1100"), "", &elf(&[(".hip_fatbin", &newer_format)]), "unknown: cannot read");
    assert_verdict(
        &machine,
        amd("gfx1100"),
        "",
        &elf(&[(".rocm_kpack_ref", b"x")]),
        "unknown: .kpack archives cannot be parsed",
    );
}

#[test]
fn intels_driver_loads_the_image_for_its_chip_or_compiles_spirv() {
    let machine = Machine::new("");
    let [pvc, arc, with_spirv] =
        ["64.12.60.7", "64.12.55.8", "generic_ir"].map(|name| archive(&[("pad_0", b"x"), (name, b"code")]));
    for (arch, file, expected) in [
        ("12.60.7", sycl_library(&[&arc[..], &[0; 6], &pvc].concat()), "yes"),
        ("12.60.7", sycl_library(&[zstd(&arc, 20), vec![0; 3], zstd(&pvc, 20)].concat()), "yes"),
        ("20.1.0", sycl_library(&pvc), "no: has 12.60.7, and no SPIR-V"),
        ("12.56.5", sycl_library(&arc), "unknown: only some drivers"),
        ("20.1.0", sycl_library(&with_spirv), "jit"),
        ("20.2.0", sycl_library(&archive(&[("64.bmg", b"x")])), "yes"),
        ("20.1.0", sycl_library(&archive(&[("64.dg2", b"x")])), "no"),
        ("20.1.0", elf(&[("__CLANG_OFFLOAD_BUNDLE__sycl-spir64", b"\x03\x02\x23\x07")]), "jit"),
        ("20.1.0", sycl_library(b"something new"), "unknown"),
    ] {
        assert_verdict(&machine, json!({"index": 0, "vendor": "intel", "arch": arch}), "", &file, expected);
    }
}

fn environment() -> Machine {
    let machine = Machine::new("");
    for (name, file) in [
        ("torch/lib/libtorch_cuda.so", cuda_library("sm_75 sm_100 sm_80")),
        ("b/libb_cuda118.so", cuda_library("sm_60 sm_80")),
        ("b/libb_cuda130.so", cuda_library("sm_80 sm_120")),
        ("b/libb_rocm72.so", hip_library("gfx90a")),
        ("c/conv2d.so", cuda_library("sm_61 sm_80")),
        ("nvidia/lib/libcudadevrt.a", archive(&[("a.o", &cuda_library("sm_75"))])),
        ("c/cpu.so", elf(&[(".text", b"x")])),
        ("c/__init__.py", "import c".into()),
    ] {
        machine.write(&format!("venv/lib/python3.12/site-packages/{name}"), file);
    }
    std::os::unix::fs::symlink("lib", machine.path("venv/lib64")).unwrap();
    machine
}

#[test]
fn each_package_is_judged_and_one_of_several_alternatives_is_enough() {
    let machine = environment();
    save(&machine, &[nvidia("sm_61", "12.8")], "");
    machine.run("can-run venv --from saved").exits(1).prints(
        "Environment: venv/lib/python3.12/site-packages\n\
         GPU 0  Card  sm_61  no\n  \
           no   torch  libtorch_cuda.so has sm_75 sm_80 sm_100, and no PTX\n       \
           get a build that has sm_61: https://pytorch.org/get-started/locally/\n  \
           yes  b  libb_cuda118.so has sm_60\n  \
           yes  c  conv2d.so has sm_61\n",
    );
    let files = machine.run("can-run venv --from saved --json").json()[0]["files"].clone();
    let counts: Vec<bool> = files.as_array().unwrap().iter().map(|file| file["counts"] == true).collect();
    assert_eq!(counts, [true, false, true, true]);
    assert_eq!(files[1]["path"], "venv/lib/python3.12/site-packages/b/libb_cuda130.so");
    assert_eq!(files[1]["targets"], json!(["sm_80", "sm_120"]));

    save(&machine, &[nvidia("sm_86", "12.8")], "");
    machine.run("can-run venv --from saved").exits(0);
    machine.write("venv/lib/python3.12/site-packages/c/conv3d.so", cuda_library("sm_90 sm_100"));
    machine.run("can-run venv --from saved").exits(1).shows(&["partial\n", "partial c conv3d.so has sm_90 sm_100"]);

    save(&machine, &[amd("gfx90a")], "");
    let run = machine.run("can-run venv --from saved").exits(1);
    run.shows(&["no torch libtorch_cuda.so has code only for NVIDIA GPUs", "yes b libb_rocm72.so has gfx90a"]);
}

#[test]
fn each_source_file_of_a_program_needs_code_for_the_gpu() {
    let (machine, gpu) = (Machine::new(""), nvidia("sm_90", "13.0"));
    let linked =
        |lists: &[&str]| elf(&[(".nv_fatbin", &lists.iter().flat_map(|list| fatbin(list)).collect::<Vec<_>>())]);
    assert_verdict(
        &machine,
        gpu.clone(),
        "",
        &linked(&["sm_80", "sm_90"]),
        "partial: from only 1 of its 2 source files",
    );
    assert_verdict(&machine, gpu.clone(), "", &linked(&["sm_80 compute_80", "sm_90"]), "yes");
    let mut lists = vec!["sm_100 sm_120"; 20];
    lists.extend(["sm_100", "sm_120", "sm_100 compute_80"]);
    assert_verdict(&machine, gpu, "", &linked(&lists), "no: from only 1 of its 23 source files");
    assert_verdict(&machine, nvidia("sm_120", "13.0"), "", &linked(&lists), "yes");

    machine.write("libcublas.so.13", linked(&["sm_100", "sm_120"]));
    machine.run("can-run libcublas.so.13 --from saved").exits(0);
}

#[test]
fn only_the_entry_that_the_gpu_loads_must_suit_the_driver() {
    let (machine, mut file) = (Machine::new(""), fatbin("sm_100 sm_80"));
    file[16 + 41] = 0x80;
    assert_verdict(&machine, nvidia("sm_80", "12.2"), "", &file, "yes");
    let old = linked_to("libcudart.so.10.1", "sm_70");
    assert_verdict(&machine, nvidia("sm_70", "10.0"), "", &old, "no: built with CUDA 10.1");
    assert_verdict(&machine, nvidia("sm_70", "10.2"), "", &old, "yes");
}

#[test]
fn a_file_for_another_system_or_cpu_does_not_run() {
    let (other, number) = if cpu() == "x86_64" { ("aarch64", 183) } else { ("x86_64", 62) };
    let (machine, gpu, mut foreign) = (Machine::new(""), nvidia("sm_90", "13.0"), cuda_library("sm_90"));
    foreign[18] = number;
    assert_verdict(
        &machine,
        gpu.clone(),
        "",
        &foreign,
        &format!("no: built for linux {other}, and this machine is linux {}", cpu()),
    );
    assert_verdict(&machine, gpu, "", &dll("cudart64_12.dll", ".nv_fatb", &fatbin("sm_90")), "no: built for windows");
    machine.write("k-1-py3-none-win_amd64.whl", wheel("k/k.cubin", &fatbin("sm_90")));
    machine.run("can-run k-1-py3-none-win_amd64.whl --from saved").exits(1).shows(&["no k 1 is built for win_amd64"]);
}

#[test]
fn a_file_that_is_not_examined_is_named_and_never_called_cpu_only() {
    let machine = Machine::nvidia(1);
    for (name, advice) in [
        ("a.conda", "unpack"),
        ("a.deb", "unpack"),
        ("a.tar.gz", "unpack"),
        ("a.ptx", "compiled later"),
        ("a.py", "Python"),
    ] {
        machine.write(name, "text");
        let run = machine.run(&format!("can-run {name}")).exits(1).shows(&["sm_90 unknown", advice]);
        assert_eq!(run.err, "");
    }
    machine.write("downloads/a.zip", "text");
    machine.run("can-run downloads").exits(1).shows(&["unknown a.zip is an archive"]);
    machine.write("downloads/k.so", cuda_library("sm_90"));
    machine.run("can-run downloads").exits(0).shows(&["note: a.zip is an archive"]);
}

#[test]
fn the_compiler_probe_of_a_cmake_build_is_ignored() {
    let machine = Machine::nvidia(1);
    machine.write("build/CMakeFiles/3.28.3/CompilerIdCUDA/a.out", cuda_library("sm_52"));
    machine.write("build/CMakeFiles/app.dir/main.cu.o", cuda_library("sm_90"));
    machine.run("can-run build").exits(0).shows(&["1 file runs"]);
}

#[test]
fn a_hidden_gpu_does_not_count_but_one_must_be_visible() {
    let (machine, mut old) = (Machine::new(""), nvidia("sm_61", "12.8"));
    (old["index"], old["hidden_by"]) = (1.into(), "CUDA_VISIBLE_DEVICES".into());
    machine.write("lib.so", cuda_library("sm_90"));
    save(&machine, &[nvidia("sm_90", "12.8"), old], "CUDA_VISIBLE_DEVICES=0");
    machine.run("can-run lib.so --from saved").exits(0).shows(&["sm_61 no (hidden by CUDA_VISIBLE_DEVICES"]);

    let here = Machine::nvidia(1).env("CUDA_VISIBLE_DEVICES", "").faults("cuInit=100");
    here.write("lib.so", cuda_library("sm_90"));
    here.run("can-run lib.so").exits(1).says(&["no GPU is visible, because of CUDA_VISIBLE_DEVICES=\"\""]);
}

#[test]
fn kernels_that_are_named_after_their_chips_are_alternatives() {
    let machine = Machine::new("");
    for chip in ["gfx90a", "gfx942"] {
        machine.write(&format!("lib/library/Kernels_{chip}.co"), bundle(chip, 8));
        machine.write(&format!("lib/hsa/{chip}/attention.co"), bundle(chip, 8));
    }
    save(&machine, &[amd("gfx942")], "");
    machine.run("can-run lib --from saved").exits(0).shows(&["2 files run"]);
    machine.write("build_gfx942/conv2d.co", bundle("gfx90a", 8));
    machine.write("build_gfx942/conv3d.co", bundle("gfx942", 8));
    machine.run("can-run build_gfx942 --from saved").exits(1).shows(&["partial"]);
    machine.run("can-run absent --from saved").exits(2).shows(&["gfx942 unknown\n"]);
}

#[test]
fn a_wheel_is_read_as_a_directory() {
    let machine = Machine::nvidia(2);
    machine.write("dist/k.whl", wheel("k/k.so", &cuda_library("sm_80")));
    machine.run("can-run dist/k.whl").exits(1).shows(&["sm_90 no\nGPU 1 NVIDIA H200 sm_90 no\n no k/k.so has sm_80"]);
    assert_eq!(machine.run("can-run dist --json").json()[1]["files"][0]["path"], "dist/k.whl/k/k.so");
}

#[test]
fn missing_gpu_code_and_a_missing_gpu_are_reported() {
    let machine = environment();
    machine.run("can-run venv").exits(1).shows(&["b/libb_rocm72.so gfx90a\n"]).says(&["no GPU found"]);
    machine.run("can-run venv --json").exits(1).prints("[]\n");
    Machine::nvidia(1).run("can-run /bin/sh").exits(1).says(&["/bin/sh has no GPU code: it may be a CPU-only build"]);
}

#[test]
fn an_integrated_gpu_next_to_a_discrete_gpu_counts_only_when_selected() {
    let machine = Machine::new("rx7900xtx apu").mock("hip").faults("hipGetDeviceCount=crash");
    machine.write("lib.so", hip_library("gfx1100"));
    machine.run("can-run lib.so").exits(0).shows(&["gfx1036 no (integrated"]);
    for options in ["-d 0,1", "-w integrated=true", "-d 0,7"] {
        machine.run(&format!("can-run lib.so {options}")).exits(1);
    }
}

#[test]
fn a_build_is_checked_against_a_fleet() {
    let machine = Machine::new("");
    let node = |(number, arch)| {
        json!({"schema": 1, "host": {"name": format!("n{number}")}, "gpus": [nvidia(arch, "13.0")]}).to_string()
    };
    machine.write("fleet", [(1, "sm_90"), (2, "sm_90"), (3, "sm_80")].map(node).join("\n"));
    machine.write("lib.so", cuda_library("sm_90"));
    machine
        .run("can-run lib.so --from fleet")
        .exits(1)
        .shows(&["n2: GPU 0 Card sm_90 yes\n", "n3: no lib.so has sm_90"]);
    machine.on_terminal(80, "can-run lib.so --from fleet").shows(&["n[1-2]\nGPU 0", "1 of 3 hosts fail\n"]);
    assert_eq!(machine.run("can-run lib.so --from fleet --json").json()[2]["host"], "n3");
}
