//! Passes the output of `gpuq arch` to the real compilers.

use std::fs;

use crate::support::{Machine, Run, project};

/// Runs a shell command in the machine's directory, with the real hipcc, CMake and ocloc available.
pub fn among_compilers(machine: &Machine, line: &str) -> Run {
    machine.write("k.hip", "#include <hip/hip_runtime.h>\n__global__ void k(float *x) { *x = 1; }\n");
    Run::of(machine.command(project("tests/sim/in-root")).args(["compilers", "sh", "-ec", line])).exits(0)
}

fn two_intel_gpus() -> Machine {
    let machine = Machine::new("");
    let gpus = r#"[{"index":0,"vendor":"intel","arch":"12.60.7"},{"index":1,"vendor":"intel","arch":"20.1.0"}]"#;
    machine.write("saved", format!(r#"{{"schema":1,"gpus":{gpus}}}"#));
    machine
}

#[test]
fn intels_compilers_each_get_one_option() {
    let machine = two_intel_gpus();
    machine.run("arch --for ocloc --from saved").prints("-device 12.60.7,20.1.0\n");
    machine.run("arch --for icpx --from saved").prints("-fsycl-targets=intel_gpu_pvc,intel_gpu_bmg_g21\n");
    Machine::new("mi210").run("arch --for ocloc --fallback=-device=pvc").prints("-device=pvc\n");
}

#[test]
#[ignore = "needs tests/run --newest"]
fn hipcc_and_cmake_build_for_both_gpus_with_compilers() {
    let machine = Machine::new("mi210 rx7900xtx");
    let [flags, list] =
        ["hipcc", "cmake-hip"].map(|tool| machine.run(&format!("arch --for {tool}")).out.trim().to_owned());
    machine
        .write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.21)\nproject(k HIP)\nadd_library(k STATIC k.hip)\n");
    let cmake = format!("HIPCXX=$(ls /usr/bin/clang++-* | tail -1) cmake -B . '-DCMAKE_HIP_ARCHITECTURES={list}'");
    among_compilers(&machine, &format!("hipcc {flags} -c k.hip; {cmake}; make"));
    for file in ["k.o", "libk.a"] {
        let built = String::from_utf8_lossy(&fs::read(machine.path(file)).unwrap()).into_owned();
        assert!(built.contains("amdhsa--gfx90a") && built.contains("amdhsa--gfx1100"), "{file}");
    }
}

#[test]
#[ignore = "needs tests/run --newest"]
fn ocloc_builds_for_both_gpus_with_compilers() {
    let machine = two_intel_gpus();
    machine.write("k.cl", "kernel void k(global float *x) { *x = 1; }\n");
    let line = format!("ocloc compile -file k.cl {}", machine.run("arch --for ocloc --from saved").out);
    among_compilers(&machine, &line).shows(&["succeeded for : 12.60.7", "succeeded for : 20.1.0"]);
}
