//! Windows-specific behavior, tested with Windows snapshots and files. `wine.rs` runs the Windows build itself.

use serde_json::{Value as Json, json};

use crate::support::Machine;
use crate::support::code::*;

fn saved(gpu: Json) -> Machine {
    let machine = Machine::new("");
    machine
        .write("saved", json!({"schema": 1, "host": {"os": "windows"}, "gpus": [], "unreachable": [gpu]}).to_string());
    machine
}

#[test]
fn doctor_explains_device_managers_problem_codes() {
    for (driver, problem, id, remedy) in [
        (Some("nvlddmkm"), 22, "device-disabled", "Enable-PnpDevice"),
        (Some("nvlddmkm"), 43, "device-stopped", "restart Windows"),
        (Some("BasicDisplay"), 31, "wrong-driver", "driver from NVIDIA"),
        (None, 28, "no-driver", "Windows Update"),
    ] {
        let missing = if driver.is_none() { json!({"kernel.driver": "no driver is bound"}) } else { json!({}) };
        let kernel = json!({"driver": driver, "windows": {"ProblemCode": problem}});
        let machine =
            saved(json!({"index": 0, "vendor": "nvidia", "reachable": false, "kernel": kernel, "missing": missing}));
        machine
            .run("doctor --from saved")
            .exits(1)
            .shows(&[&format!("fault [{id}]"), remedy])
            .lacks(&["dmesg", "modprobe"]);
    }
}

#[test]
fn can_run_reads_a_dll() {
    let machine = Machine::nvidia(1);
    machine.write("saved", machine.run("--json").out.replace(r#""os":"linux""#, r#""os":"windows""#));
    for (runtime, section, bytes, expected) in [
        ("cudart64_110.dll", ".nv_fatb", fatbin("sm_90"), "sm_90 yes"),
        ("cudart64_14.dll", ".nv_fatb", fatbin("sm_90"), "is built with CUDA 14"),
        ("kernel32.dll", ".hip_fat", bundle("gfx1100", 8), "only for AMD"),
        ("kernel32.dll", "__CLANG_", zstd(b"\x03\x02\x23\x07", 17), "only for Intel"),
        ("kernel32.dll", ".text", fatbin("sm_90"), "no GPU code"),
    ] {
        machine.write("k.dll", dll(runtime, section, &bytes));
        machine.run("can-run k.dll --from saved").shows(&[expected]);
    }
    machine.write("k.lib", archive(&[("k.obj", b"\x64\x86 .nv_fatbin")]));
    machine.run("can-run k.lib --from saved").shows(&["sm_90 unknown"]);
}

#[test]
fn a_users_directory_is_redacted() {
    let machine = Machine::new("");
    let backends =
        json!([{"name": "hip", "status": "ok", "library": r"C:\Users\Alice Smith\sdk\amdhip64.dll", "drivers": []}]);
    machine.write("saved", json!({"schema": 1, "backends": backends, "gpus": [{"index": 0}]}).to_string());
    machine.run("--from saved --redact").shows(&[r"C:\Users\user-1\dir-1\amdhip64.dll"]);
}
