//! A snapshot records when it was taken, what was queried, and the kind of reason for each missing value.

use std::time::{Duration, SystemTime};

use serde_json::Value as Json;

use crate::support::{Machine, project};

#[test]
fn rewording_a_reason_changes_no_verdict() {
    for (faults, command, code) in [
        ("nvmlDeviceGetTemperature=15", "doctor", 1),
        ("nvmlDeviceGetTotalEccErrors=3", "doctor", 0),
        ("cuDevicePrimaryCtxRetain=46", "doctor --active", 1),
    ] {
        let machine = Machine::nvidia(1).faults(faults);
        let mut snapshot = machine.run("--json --active").json();
        let findings = |snapshot: &Json| {
            machine.write("saved.json", snapshot.to_string());
            machine.run(&format!("{command} --json --from saved.json")).exits(code).json()["gpus"][0]["findings"]
                .clone()
        };
        let before = findings(&snapshot);
        for message in snapshot["gpus"][0]["missing"].as_object_mut().unwrap().values_mut() {
            *message = "something returned 15 things".into();
        }
        assert_eq!(findings(&snapshot), before, "{faults}");
    }
}

#[test]
fn a_command_that_needs_more_than_was_saved_exits_3() {
    let machine = Machine::nvidia(1).faults("cuInit=999");
    for saved in ["status --json", "--json -b kernel", "--json -b nvml"] {
        machine.write("saved.json", machine.run(saved).out);
        for command in ["doctor", "pick", "check usable=true", "-l", "-q cuda.name", "diff saved.json"] {
            let run = machine.run(&format!("{command} --from saved.json")).exits(3);
            assert!((run.out.clone() + &run.err).contains("the snapshot was saved without"), "{run}");
            run.lacks(&["No fault found", "fails"]);
        }
        machine.run("-q name --from saved.json").exits(0);
        machine.run("--from saved.json").exits(0);
    }
    machine.write("status.json", machine.run("status --json").out);
    machine.run("check health=ok --from status.json").exits(0);
    machine.run("check pci.width=16 --from status.json").exits(3);
    assert_eq!(machine.run("doctor --json --from status.json").json()["healthy"], Json::Null);
}

#[test]
fn a_snapshot_of_one_backend_is_complete_only_if_it_omits_no_gpu() {
    for (others, code) in [("", 0), ("mi210", 3)] {
        let machine = Machine::new(&format!("h200 {others}")).mock("cuda").mock("nvml");
        machine.write("saved.json", machine.run("--json -b cuda").out);
        machine.run("doctor --from saved.json").exits(code);
        machine.run("doctor -b cuda --from saved.json").exits(0);
    }
}

#[test]
fn the_scope_of_an_older_snapshot_is_inferred() {
    for vendor in ["amd", "intel", "nvidia"] {
        let file = project(&format!("tests/snapshots/0.2.0-{vendor}-status.json"));
        Machine::new("").run(&format!("doctor --from {}", file.display())).exits(3).lacks(&["No fault found"]);
    }
}

#[test]
fn a_saved_snapshot_shows_its_time() {
    let machine = Machine::nvidia(1);
    let mut snapshot = machine.run("--json").json();
    let time = humantime::parse_rfc3339(snapshot["time"].as_str().unwrap()).unwrap();
    assert!(SystemTime::now().duration_since(time).unwrap() < Duration::from_secs(3600));
    machine.write("new.json", snapshot.to_string());
    snapshot["time"] = "2025-01-02T03:04:05Z".into();
    machine.write("old.json", snapshot.to_string());
    for command in ["", "status", "doctor"] {
        machine.run(&format!("{command} --from old.json")).exits(0).shows(&["2025-01-02T03:04:05Z"]);
        machine.run(command).lacks(&["Saved"]);
    }
    machine.run("diff old.json new.json").exits(0);
}

#[test]
fn an_older_snapshot_gets_each_key_that_can_be_derived_and_a_reason_for_the_others() {
    let machine = Machine::nvidia(1);
    let mut snapshot = machine.run("--json").json();
    let lacking = ["arch_name", "temperature", "health_checked", "nic"];
    snapshot["gpus"][0].as_object_mut().unwrap().retain(|key, _| !lacking.contains(&key.as_str()));
    machine.write("old.json", snapshot.to_string());
    machine.run("--from old.json -q arch_name,temperature,health_checked").shows(&["Hopper\t31\tecc,"]);
    assert_eq!(machine.run("--from old.json --json").json(), snapshot);

    let first = project("tests/snapshots/0.1.0-nvidia.json");
    for key in ["health", "nvml.recoveryAction", "hip.name"] {
        let run = machine.run(&format!("--from {} -q {key} --json", first.display()));
        assert!(run.json()[0]["missing"][key].is_string(), "{run}");
    }
}
