//! Tests common commands as a script uses them, through stdout and the exit code.
//!
//! Each refusal or failure is tested together with a similar case that must still pass.

mod arch;
mod conditions;
mod fleets;
mod pick;
mod process_limits;
mod standing;

use std::fs;

use crate::support::{Machine, mock};

/// Returns a machine with one working H200, which is first on the bus, and the devices in `others`.
fn h200_beside(others: &str) -> Machine {
    Machine::new(&format!("h200 {others}")).mock("cuda").mock("nvml")
}

/// Returns a Slurm job that was allocated the first of two GPUs. A device cgroup blocks the second.
fn slurm_job() -> Machine {
    let machine = h200_beside("h200").env("LD_PRELOAD", mock("device_cgroup"));
    machine.under("MOCK_BLOCKED=/dev/nvidia1 CUDA_VISIBLE_DEVICES=0 SLURM_JOB_ID=7")
}

/// Returns a machine with an H200, CUDA's driver library in `driver/` and a link-time stub in `stubs/`.
/// `directories` gives their order in `LD_LIBRARY_PATH`.
fn with_library_path(directories: [&str; 2]) -> Machine {
    let machine = Machine::nvidia(1).unset("GPUQ_CUDA_LIBRARY");
    machine.write("driver/libcuda.so.1", fs::read(mock("cuda")).unwrap());
    machine.write("stubs/libcuda.so.1", fs::read(mock("cuda:STUB")).unwrap());
    machine.env("LD_LIBRARY_PATH", std::env::join_paths(directories.map(|name| machine.path(name))).unwrap())
}

#[track_caller]
fn assert_runs(machine: &Machine, options: &str) {
    machine.run(&format!("pick {options} -- echo ran")).exits(0).prints("ran\n");
}

#[track_caller]
fn assert_does_not_run(machine: &Machine, options: &str, code: i32) -> crate::support::Run {
    machine.run(&format!("pick {options} -- echo ran")).exits(code).prints("")
}

/// Asserts that `check`, `-c`, `doctor`, `arch` and `pick` all find exactly one working GPU.
#[track_caller]
fn assert_one_good_gpu(machine: &Machine) {
    machine.run("check count=1 usable=true health!=fault").exits(0).prints("");
    machine.run("-c").exits(0).prints("1\n");
    machine.run("doctor").exits(0);
    machine.run("arch").exits(0).prints("sm_90\n");
    assert_runs(machine, "");
}
