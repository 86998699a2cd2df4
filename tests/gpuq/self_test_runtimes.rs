//! `gpuq test` on the real runtimes: HIP with a kernel interpreter, Intel's simulation, and PoCL on the CPU.

use crate::support::Machine;

/// HIP 5.2 is not tested, because its runtime often crashes on the simulated queues when it loads a module.
fn check_hip(version: &str, has_working_peers: bool) {
    let on = |gpus: &str| Machine::new(gpus).hip(version).env("QUEUESIM", "1");
    let machine = on("mi210");
    machine.run("test --memory 2MiB").exits(0).shows(&[" ok ok, 2.0 MiB ", "pass\n"]);
    machine.env("GFXSIM_FLIP", "77").run("test --memory 2MiB").exits(1).shows(&["compute: 1 of 262144 results differ"]);
    machine.env("QUEUESIM_IDLE", "1").run("test --memory 2MiB").exits(1).shows(&["262144 of 262144 results differ"]);
    machine.env("QUEUESIM_HANG", "1").run("test --memory 2MiB --timeout 8").exits(1).shows(&["hung for 8 s in hip"]);
    if has_working_peers {
        let gpus = on("mi210,hive=1 mi210,hive=1").run("test --memory 2MiB --json").exits(0).json()["gpus"].clone();
        assert_eq!([&gpus[0]["test"]["peers_verified"][0], &gpus[1]["test"]["peers_verified"][0]], ["1", "0"]);
    }
}

#[test]
#[ignore = "needs HIP 5.7"]
fn hip_computes_with_hip_5_7() {
    check_hip("5.7", true);
}

#[test]
#[ignore = "needs HIP 6.3"]
fn hip_computes_with_hip_6_3() {
    check_hip("6.3", true);
}

#[test]
#[ignore = "needs HIP 6.4"]
fn hip_computes_with_sid() {
    check_hip("6.4", true);
}

/// HIP 7 copies between GPUs with a kernel that the interpreter cannot run.
#[test]
#[ignore = "needs HIP 7"]
fn hip_computes_with_hip_7() {
    check_hip("7", false);
}

#[test]
#[ignore = "needs Intel's driver 22"]
fn intels_simulation_compiles_the_kernels_but_computes_nothing_with_bookworm() {
    let machine = Machine::new("").intel(22, "dg2:8x4x16:1:1");
    machine.run("test --memory 2MiB").exits(1).shows(&["fail: compute: ", "results differ"]);
}

#[test]
#[ignore = "needs Intel's newest driver"]
fn intels_driver_without_its_compiler_is_unknown_with_sid() {
    Machine::new("").intel(26, "dg2:8x4x16:1:1").run("test --memory 2MiB").exits(3).shows(&["libigc"]);
}

#[test]
#[ignore = "needs PoCL"]
fn pocl_passes_with_bookworm() {
    let machine = Machine::new("").bookworm().opencl(&[crate::oracles::pocl()]);
    let run = machine.run("test -b opencl --memory 32MiB").exits(0).shows(&[" ok ok, 32.0 MiB ", "pass\n"]);
    assert_eq!(run.err, "");
    machine.run("test").exits(1);
}
