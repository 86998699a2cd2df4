//! What a snapshot records about its origin, and how gpuq reads snapshots from a newer gpuq.

use serde_json::{Value as Json, json};

use crate::support::{Machine, project};

/// Saves the machine's snapshot as `current.json` and an edited copy as `newer.json`, and returns the machine.
fn edited(machine: &Machine, edit: impl Fn(&mut Json)) -> Machine {
    let mut snapshot = machine.run("--json").json();
    machine.write("current.json", snapshot.to_string());
    edit(&mut snapshot);
    machine.write("newer.json", snapshot.to_string());
    assert_eq!(machine.run("--from newer.json --json").json(), snapshot);
    machine.clone()
}

#[test]
fn a_snapshot_records_the_os_and_the_gpuq_version() {
    let machine = Machine::nvidia(1);
    machine.write("usr/lib/os-release", "NAME=Other\n");
    let fields = "-q host.os,host.cpu,host.gpuq_version,host.distribution";
    let start = format!("linux|{}|{}|", std::env::consts::ARCH, env!("CARGO_PKG_VERSION"));
    machine.run(fields).prints(&format!("{start}Other\n"));
    machine.write("etc/os-release", "NAME=\"Rocky Linux\"\nPRETTY_NAME=\"Rocky Linux 9.4 (Blue Onyx)\"\n");
    machine.run(fields).prints(&format!("{start}Rocky Linux 9.4 (Blue Onyx)\n"));
    let snapshot = machine.run("--json").json();
    assert_eq!((&snapshot["schema"], &snapshot["host"]["os"]), (&json!(1), &json!("linux")));

    let released = project("tests/snapshots/0.1.0-nvidia.json");
    machine.run(&format!("--from {} {fields}", released.display())).exits(0).prints("linux|||\n");
}

#[test]
fn remedies_depend_on_the_snapshots_os() {
    let machine = Machine::new("mi210");
    edited(&machine, |snapshot| _ = snapshot["host"].as_object_mut().unwrap().remove("os"))
        .run("--from newer.json doctor")
        .shows(&["[library-missing]", "libamdhip64"]);
    edited(&machine, |snapshot| snapshot["host"]["os"] = "plan9".into())
        .run("--from newer.json doctor")
        .exits(1)
        .shows(&["[library-missing]"])
        .lacks(&["libamdhip64"]);
}

#[test]
fn an_unrecognized_backend_status_is_shown_but_not_interpreted() {
    let machine = edited(&Machine::nvidia(1), |snapshot| snapshot["backends"][4]["status"] = "degraded".into());
    machine.run("--from newer.json").exits(0).shows(&["Backend nvml degraded"]).says(&["nvml: degraded"]);
    machine.run("--from newer.json doctor").exits(0).says(&["nvml: degraded"]);
    machine.run("diff current.json newer.json").exits(1).shows(&["backend nvml ok degraded"]);
    machine.run("--from newer.json -f prometheus").exits(0).shows(&["backend=\"cuda\""]).omits(&["backend=\"nvml\""]);

    edited(&Machine::nvidia(1).faults("cuInit=1"), |snapshot| snapshot["backends"][3]["status"] = "banned".into())
        .run("--from newer.json doctor")
        .exits(1)
        .shows(&["CUDA does not open it (cuda: banned: cuInit returned 1"]);
}

#[test]
fn an_unrecognized_access_state_of_a_device_node_is_still_a_fault() {
    let machine = Machine::new("mi210");
    machine.remove("dev/kfd");
    edited(&machine, |snapshot| snapshot["host"]["nodes"][1]["access"] = "revoked".into())
        .run("--from newer.json doctor")
        .exits(1)
        .shows(&["/dev/kfd cannot be opened: revoked"]);
}

#[test]
fn an_unrecognized_backend_is_shown_wherever_a_known_one_would_be() {
    let machine = edited(&Machine::new("mi210 mi210"), |snapshot| {
        let backend = json!({"name": "metal", "status": "ok", "drivers": [{"version": "3", "devices": [0, 1]}]});
        snapshot["backends"].as_array_mut().unwrap().push(backend);
        for (index, gpu) in snapshot["gpus"].as_array_mut().unwrap().iter_mut().enumerate() {
            gpu.as_object_mut().unwrap().remove("reason");
            gpu["missing"].as_object_mut().unwrap().remove("name");
            gpu["missing_kinds"].as_object_mut().unwrap().remove("name");
            gpu["name"] = "M9".into();
            gpu["usable"] = true.into();
            gpu["seen_by"] = json!([format!("metal:{index}")]);
        }
        snapshot["gpus"][1]["vendor"] = "acme".into();
    });
    machine.run("--from newer.json doctor").exits(0).shows(&[
        "0000:13:00.0 usable through metal, on amdgpu",
        "0000:23:00.0 usable through metal, on amdgpu",
        "GPU 0: usable only through metal: HIP is not installed",
    ]);
    machine
        .run("--from newer.json -l")
        .prints("metal: driver 3\n├─ metal:0  M9  0000:13:00.0\n└─ metal:1  M9  0000:23:00.0\n");
    machine.run("--from newer.json -d metal:1 -q index,vendor").prints("1|acme\n");
    machine.run("--from newer.json").shows(&["Backend metal ok", "Vendor ID 0x1002 (acme)"]);
    machine.run("-d metal:1").exits(2);
}

#[test]
fn fractions_and_records_are_values() {
    let jobs = json!([{"pid": 7, "user": "a\u{1b}", "share": 0.25, "name": null}, {"pid": 8, "user": "b"}]);
    let machine = edited(&Machine::nvidia(1), |snapshot| {
        snapshot["gpus"][0]["power"] = json!({"limit": 699, "drift": -0.5, "third": 0.21291890726713458});
        snapshot["gpus"][0]["jobs"] = jobs.clone();
    });
    // The current schema requires an integer for this key, so the fraction is inserted after the schema check.
    let newer = std::fs::read_to_string(machine.path("newer.json")).unwrap();
    machine.write("newer.json", newer.replace("\"limit\":699,", "\"limit\":699.5,"));
    let run = |arguments: &str| machine.run(&format!("--from newer.json {arguments}")).exits(0);
    run("-q power.limit,power.limit:mW,power.third").prints("699.5|699500|0.21291890726713458\n");
    run("-q power.drift -f csv").prints("power.drift\n-0.5\n");
    run("check power.limit>699 power.limit<700W power.drift<0 jobs~8").prints("");
    run("-f prometheus").shows(&["gpuq_gpu_power_limit_watts{gpu=\"0\",pci_address=\"0000:13:00.0\"} 699.5\n"]);
    run("").shows(&["699.5 W", "jobs pid 7, user a\\u{1b}, share 0.25, name unknown", "jobs pid 8, user b"]);
    assert_eq!(run("-q jobs --json").json(), json!([{"jobs": jobs}]));
    machine.run("diff current.json newer.json").exits(1).shows(&["power.limit 700 W 699.5 W"]);
    run("check power.drift=-0.50").prints("");

    let current = std::fs::read_to_string(machine.path("current.json")).unwrap();
    machine.write("whole.json", current.replace("\"limit\":700", "\"limit\":700.0"));
    machine.run("diff current.json whole.json").exits(0);
}

#[test]
fn an_unrecognized_reason_is_a_fault_that_quotes_the_snapshot() {
    let machine = edited(&Machine::nvidia(1), |snapshot| {
        snapshot["gpus"][0]["usable"] = false.into();
        snapshot["gpus"][0]["reason"] = "its licence ran out".into();
    });
    machine.run("--from newer.json doctor").exits(1).shows(&["[runtime-failed] GPU 0: its licence ran out"]);
}
