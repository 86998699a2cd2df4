//! The job, container and start time of a GPU's processes, and `--loop`.

use serde_json::{Value as Json, json};

use crate::support::Machine;

const ID: &str = "3f4e8a1b2c9d00112233445566778899aabbccddeeff00112233445566778899";

/// Gives a process a cgroup, and a start time 1,000 seconds after the boot at 2026-01-01T00:00:00Z.
fn place(machine: &Machine, pid: u32, cgroup: &str) {
    machine.write("proc/stat", "cpu 1 2 3\nbtime 1767225600\n");
    machine.write(&format!("proc/{pid}/stat"), format!("{pid} (a) S (b) R {}100050 9 9\n", "0 ".repeat(18)));
    machine.write(&format!("proc/{pid}/cgroup"), format!("0::{cgroup}\n"));
}

#[test]
fn a_process_has_its_job_container_and_start_time() {
    let nvidia = Machine::nvidia(1).env("MOCK_RUNNING", "0:c:10:700+0:c:11:30");
    [10, 11].iter().for_each(|&pid| nvidia.add_process(pid, "python3", 1000, &[("/dev/nvidia0", "")]));
    for machine in [nvidia, Machine::new("mi210,processes=10:python3:1000:700+11:python3:1000:30")] {
        machine.run("status").shows(&["MEMORY PROGRAM\n"]);
        place(&machine, 10, "/system.slice/slurmstepd.scope/job_4211/step_0/user/task_0");
        place(&machine, 11, &format!("/system.slice/docker-{ID}.scope"));
        let fields = |process: &Json| json!([process["job"], process["container"], process["started"]]);
        let processes = &machine.gpus("")[0]["processes"];
        assert_eq!(fields(&processes[0]), json!(["4211", null, "2026-01-01T00:16:40Z"]));
        assert_eq!(fields(&processes[1]), json!([null, "3f4e8a1b2c9d", "2026-01-01T00:16:40Z"]));
        machine.run("-c -w processes~4211").prints("1\n");

        let mut saved = machine.run("status --json").omits(&["SECRET"]).json();
        saved["time"] = "2026-01-01T03:24:00Z".into();
        machine.write("saved.json", saved.to_string());
        let table =
            ["MEMORY JOB CONTAINER TIME PROGRAM\n", " 4211 - 3h07m python3\n", " - 3f4e8a1b2c9d 3h07m python3\n"];
        machine.run("status --from saved.json").shows(&table);
        machine.run("--json --redact").shows(&["job-1", "container-1"]).omits(&["\"4211", "3f4e8a1b", "00:16:40"]);
    }
}

#[test]
fn a_loop_prints_one_header_and_ends_with_its_reader() {
    let machine = Machine::nvidia(1);
    machine
        .shell("gpuq -q index,name -f csv --loop 0.01 | head -3")
        .exits(0)
        .prints("index,name\n0,NVIDIA H200\n0,NVIDIA H200\n");
    let samples = machine.shell("gpuq status --json --loop 0.01 | head -2").exits(0).out;
    assert_eq!(samples.lines().filter(|line| line.starts_with("{\"schema\":")).count(), 2);
    let time = machine.shell("gpuq -q time --loop 0.01 | head -1").out;
    assert!(humantime::parse_rfc3339(time.trim()).is_ok(), "{time}");
    let screens = machine.shell("gpuq --loop 0.01 status | head -20").exits(0).out;
    assert!(screens.matches("Z\nnvidia 580").count() > 2 && !screens.contains('\x1b'), "{screens}");
    for arguments in
        ["--loop 1", "-c --loop 1", "--loop 1 doctor", "status --loop 0", "status --loop 1 --from x", "-q x --loop 1"]
    {
        machine.run(arguments).exits(2).prints("");
    }
}

#[test]
fn a_loop_survives_a_failed_sample_and_reports_it_once() {
    let machine = Machine::nvidia(1).faults("nvmlDeviceGetTemperature=crash");
    let run = machine.shell("gpuq -b nvml -q index,temperature --loop 0.01 | head -3").exits(0).prints("0|\n0|\n0|\n");
    assert_eq!(run.err.lines().filter(|line| line.starts_with("gpuq: nvml")).count(), 1, "{run}");
}
