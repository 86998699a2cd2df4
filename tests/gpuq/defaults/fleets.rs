//! Snapshots and metrics from many hosts: no host is lost, no GPUs are confused, and redaction leaks no names.

use std::fs;

use proptest::prelude::*;
use serde_json::json;

use super::with_library_path;
use crate::support::{Machine, Run, mock, seeded};

/// Runs `check` on `layout`, after replacing each `@` with the snapshot of a different host.
fn check_stream(machine: &Machine, layout: &str) -> Run {
    let snapshot = |number| {
        let name = format!("node{number}");
        json!({"schema": 1, "host": {"name": name}, "gpus": [{"index": 0, "usable": true}]})
    };
    let stream = (0..layout.matches('@').count())
        .fold(layout.to_owned(), |text, number| text.replacen('@', &snapshot(number).to_string(), 1));
    machine.write("stream", stream);
    machine.run("check usable=true --from stream")
}

#[test]
fn text_in_place_of_a_snapshot_is_a_lost_host() {
    let machine = Machine::new("");
    for (layout, code) in [
        ("@\n@\nTimeout, server node3 not responding.\n@\n", 2),
        ("@\n@\nthe system is going down\n", 2),
        ("the system is going down\n@\n@\n", 2),
        ("Welcome\n@\nWelcome\nWelcome\n@\n", 2),
        (&"bash: gpuq: command not found\n@\n".repeat(2), 2),
        (&"Authorized users only.\n@\n".repeat(3), 0),
        ("Last login: 9:59\n@\nLast login: 10:01\n@\n", 0),
        ("srun: job 7 queued and waiting for resources\n@\n@\n", 0),
        ("any text before a single snapshot\n@\n", 0),
    ] {
        check_stream(&machine, layout).exits(code);
    }
}

#[test]
fn any_banner_passes_and_any_extra_line_does_not() {
    let machine = Machine::new("");
    let cases =
        (prop::collection::vec("[A-Z][a-j ]{0,20}", 0..3), "[w-z]{3,12}", 2..5usize, any::<prop::sample::Index>());
    let outcome = seeded(20).run(&cases, |(banner, stray, hosts, position)| {
        let mut parts = vec![banner.iter().map(|line| format!("{line}\n")).collect::<String>() + "@\n"; hosts];
        check_stream(&machine, &parts.concat()).exits(0);
        parts.insert(position.index(hosts + 1), format!("{stray}\n"));
        check_stream(&machine, &parts.concat()).exits(2).says(&[&stray]);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn active_needs_a_snapshot_that_was_saved_with_it() {
    for (options, code) in [("", 3), ("--active", 0)] {
        Machine::nvidia(1)
            .shell(&format!("gpuq --json {options} | gpuq check --active --from - usable=true"))
            .exits(code);
    }
}

#[test]
fn a_counter_stays_in_its_own_gpus_series() {
    let machine = Machine::new("mi210,ras=umc:0:0 mi210,ras=umc:0:900");
    machine.remove("sys/bus/pci/devices/0000:13:00.0/driver");
    let metrics = machine.run("-f prometheus").out;
    assert!(metrics.contains("corrected_errors_total{gpu=\"0\",pci_address=\"0000:23:00.0\"} 900"), "{metrics}");
    for sample in metrics.lines().filter(|line| line.starts_with("gpuq_gpu_")) {
        assert!(sample.contains("pci_address="), "{sample}");
    }
}

#[test]
fn redaction_keeps_only_system_directories() {
    for directory in
        ["lustre/exampleorg/gpu07/otheruser/trainer2024", "usr/local/exampleorg/lib", "Example Org (gpu07)/lib"]
    {
        let machine = Machine::nvidia(1).under("USER=trainer HOME=/home/trainer");
        machine.write("proc/sys/kernel/hostname", "gpu07.exampleorg.com");
        let library = machine.write(&format!("{directory}/libcuda.so.1"), fs::read(mock("cuda")).unwrap());
        let run = machine.env("GPUQ_CUDA_LIBRARY", library).run("--json --redact").exits(0);
        let absent = machine.env("GPUQ_HIP_LIBRARY", format!("/my dir/{directory}/libamdhip64.so"));
        absent.run("--json --redact").omits(&["exampleorg", "Org", "gpu07"]);
        run.shows(&["/libcuda.so.1"]).omits(&["exampleorg", "Example", "Org", "gpu07", "otheruser", "trainer"]);
    }
}

#[test]
fn a_redacted_snapshot_keeps_the_evidence() {
    let machine = with_library_path(["stubs", "driver"]);
    machine.write("redacted.json", machine.run("--json --redact").shows(&["/dev/nvidia0"]).out);
    machine.run("doctor --from redacted.json").exits(1).shows(&["[stub-library]", "libcuda.so.1"]);
}

/// Saves each machine's snapshot under `fleet/`, as node1, node2 and so on.
fn fleet(machines: &[Machine]) -> Machine {
    let login = Machine::new("");
    for (number, machine) in (1..).zip(machines) {
        machine.write("proc/sys/kernel/hostname", format!("node{number}"));
        login.write(&format!("fleet/node{number}.json"), machine.run("--json").out);
    }
    login
}

#[test]
fn different_faults_are_not_folded_together() {
    let faults = ["UNCORRECTED=2", "REMAP_FAILED=1", "LOST=15", "RECOVERY=1", "FABRIC=3 MOCK_FABRIC_STATUS=999"];
    let machines = faults.map(|fault| Machine::nvidia(1).under(&format!("MOCK_{fault}")));
    let run = fleet(&machines).on_terminal(200, "check --from fleet health!=fault").exits(1);
    run.shows(&["node1: ", "node2: ", "node3: ", "node4: ", "node5: "]).lacks(&["values vary"]);
}

#[test]
fn hosts_with_no_match_are_counted_in_one_line() {
    let machines = ["0", "0", "0", "2"].map(|errors| Machine::nvidia(1).env("MOCK_UNCORRECTED", errors));
    let run = fleet(&machines).run("status --from fleet -w health!=ok").exits(0).shows(&["node4"]).omits(&["node1"]);
    assert_eq!(run.err.lines().count(), 1, "{run}");
    fleet(&machines).run("doctor --from fleet -w health!=ok").exits(1).shows(&["node4"]).omits(&["node1", "no-gpu"]);
}

#[test]
fn diff_takes_keys_and_pairs_single_gpus() {
    let machine = fleet(&[Machine::new("mi210,width=8"), Machine::new("rx7900xtx mi210")]);
    let diff = |options| machine.run(&format!("diff fleet/node1.json fleet/node2.json -w arch=gfx90a {options}"));
    diff("-q pci.width").exits(1).shows(&["pci.width 8 16"]);
    diff("-q name,memory.total").exits(0);
}
