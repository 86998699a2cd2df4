//! `gpuq can-run` on real libraries, and on the output of real compilers.

use std::collections::BTreeSet;
use std::path::Path;

use gpuq::GpuCode;

use crate::compilers::among_compilers;
use crate::support::{Machine, Run, fetched};

#[track_caller]
fn targets(file: &Path) -> String {
    let code = GpuCode::read(&[file]);
    assert!(code.files.len() == 1 && code.files[0].doubt().is_none(), "{code:?}");
    code.files[0].targets().join(" ")
}

#[test]
#[ignore = "needs tests/run"]
fn the_targets_match_cuobjdump_with_gpu_code() {
    let machine = Machine::new("");
    for (toolkit, library) in [
        (".", "nvidia/nvjpeg/lib/libnvjpeg.so.12"),
        (".", "bitsandbytes/libbitsandbytes_cuda118.so"),
        ("nvidia/cu13", "nvidia/cu13/lib/libnvjpeg.so.13"),
        ("nvidia/cu13", "bitsandbytes/libbitsandbytes_cuda132.so"),
    ] {
        let cuobjdump = fetched(&format!("gpu_code/{toolkit}/bin/cuobjdump"));
        let (library, mut expected) = (fetched(&format!("gpu_code/{library}")), BTreeSet::new());
        for (option, prefix) in [("-lelf", "sm"), ("-lptx", "compute")] {
            let listing = Run::of(machine.command(&cuobjdump).args(["-all", option]).arg(&library)).exits(0).out;
            let numbers = listing.lines().filter_map(|line| line.rsplit_once(".sm_")?.1.split('.').next());
            expected.extend(numbers.map(|number| format!("{prefix}_{number}")));
        }
        assert_eq!(targets(&library).split(' ').map(String::from).collect::<BTreeSet<_>>(), expected, "{library:?}");
    }
}

#[test]
#[ignore = "needs tests/run"]
fn the_suffixes_are_those_that_nvidias_tools_were_given_with_gpu_code() {
    let machine = Machine::nvidia(1).env("BIN", fetched("gpu_code/nvidia/cu13/bin"));
    machine.write("k.ptx", ".version 8.8\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n");
    let script = "set -e; for sm in 80 90a 100f 120; do $BIN/ptxas -arch=sm_$sm k.ptx -o $sm.cubin; \
        images+=\" --image3=kind=elf,sm=$sm,file=$sm.cubin\"; done; \
        $BIN/fatbinary --create=k.fatbin $images --image3=kind=ptx,sm=80,file=k.ptx";
    machine.shell(script).exits(0);
    assert_eq!(targets(&machine.path("k.fatbin")), "sm_80 sm_90a sm_100f sm_120 compute_80");
    assert_eq!(targets(&machine.path("120.cubin")), "sm_120");
    machine.run("can-run 90a.cubin").exits(0);
}

#[test]
#[ignore = "needs tests/run"]
fn a_wheel_of_alternatives_runs_on_each_vendors_gpu_with_gpu_code() {
    let (machine, directory) =
        (Machine::new("h200 mi210 rx7900xtx").mock("cuda").mock("nvml"), fetched("gpu_code/bitsandbytes"));
    let wheel = fetched("gpu_code/bitsandbytes-0.50.2-py3-none-manylinux_2_24_x86_64.whl");
    for path in [&wheel, &directory] {
        machine.run(&format!("can-run {}", path.display())).exits(0).shows(&["sm_90 yes", "gfx90a yes", "gfx1100 yes"]);
    }
    assert_eq!(targets(&directory.join("libbitsandbytes_xpu2026.so")), "12.55.8 12.60.7 12.70.4 12.71.4 spir64");
}

#[test]
#[ignore = "needs tests/run"]
fn the_targets_are_those_that_hipcc_and_ocloc_were_given_with_compilers() {
    let machine = Machine::new("");
    machine.write("k.cl", "kernel void k(global float *x) { *x = 1; }\n");
    among_compilers(
        &machine,
        "for=\"--offload-arch=gfx90a:xnack- --offload-arch=gfx11-generic --offload-arch=gfx1201 k.hip\"
         hipcc $for -c -o plain.o; hipcc $for --offload-compress -fPIC -shared -o packed.so
         hipcc $for -fgpu-rdc -c -o rdc.o; hipcc $for --genco -o loose.co
         hipcc --offload-arch=gfx942:sramecc+:xnack- k.hip --cuda-device-only --no-gpu-bundle-output -c -o one.hsaco
         ocloc compile -q -file k.cl -device 12.60.7 -o one.bin; ocloc compile -q -file k.cl -device 12.60.7,20.1.0 -exclude_ir -o two.ar",
    );
    for file in ["plain.o", "packed.so", "rdc.o", "loose.co"] {
        assert_eq!(targets(&machine.path(file)), "gfx11-generic gfx1201 gfx90a:xnack-", "{file}");
    }
    assert_eq!(targets(&machine.path("one.hsaco")), "gfx942:sramecc+:xnack-");
    for (image, expected) in [("one.bin", "12.60.7"), ("two.ar", "12.60.7 20.1.0")] {
        let library = crate::support::code::sycl_library(&std::fs::read(machine.path(image)).unwrap());
        assert_eq!(GpuCode::read(&[machine.write("sycl.so", library)]).files[0].targets().join(" "), expected);
    }
}

#[test]
#[ignore = "needs tests/run"]
fn a_fatbin_without_kernels_does_not_count_as_code_with_gpu_code() {
    let machine = Machine::nvidia(1).env("BIN", fetched("gpu_code/nvidia/cu13/bin"));
    machine.write("empty.ptx", ".version 8.8\n.target sm_80\n.address_size 64\n");
    machine.shell("$BIN/ptxas -arch=sm_90 empty.ptx -o empty.cubin").exits(0);
    for packing in ["--compress=false", "--compress-all --compress-mode=speed", "--compress-all --compress-mode=size"] {
        machine
            .shell(&format!("$BIN/fatbinary {packing} --create=empty --image3=kind=elf,sm=90,file=empty.cubin"))
            .exits(0);
        machine.run("can-run empty").exits(1).says(&["empty has no GPU code"]);
        machine.write(
            "both",
            [std::fs::read(machine.path("empty")).unwrap(), crate::support::code::fatbin("sm_80")].concat(),
        );
        machine.run("can-run both").exits(1).shows(&["has sm_80, and no PTX"]);
        assert_eq!(targets(&machine.path("both")), "sm_80 sm_90");
    }
}
