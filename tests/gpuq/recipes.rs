//! The example scripts in the manual, and the commands that they depend on.

use std::fs;

use crate::support::{GPUQ, Machine, Run, project};

/// Returns the first shell code block on the page that contains `words`.
fn script(page: &str, words: &str) -> String {
    let text = fs::read_to_string(project("docs").join(page)).unwrap();
    let mut blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.find(|block| block.contains(words)).unwrap().into()
}

/// Runs the script with `sh`, and replaces `program` with a mock that only echoes `prints`.
fn run_with(machine: &Machine, script: &str, program: &str, prints: &str) -> Run {
    machine.write("script", script);
    machine.write(&format!("bin/{program}"), format!("#!/bin/sh\necho \"{prints}\"\n"));
    machine.shell("chmod +x bin/* && PATH=$PWD/bin:$PATH sh script")
}

/// Runs the manual's Slurm prolog unchanged, with a mock `scontrol` that prints its arguments.
fn prolog(machine: &Machine) -> Run {
    run_with(&machine.env("SLURMD_NODENAME", "n1"), &script("fleets.md", "scontrol"), "scontrol", "$*")
}

#[test]
fn the_prolog_passes_a_healthy_node_and_a_busy_one() {
    let machine = Machine::nvidia(2);
    for state in [
        "",
        "CUDA_VISIBLE_DEVICES=1",
        "MOCK_BUSY=100,100 MOCK_FREE_MIB=50,50 MOCK_EVENTS=4,4",
        "MOCK_MODE=3 MOCK_PROCESSES=1",
    ] {
        prolog(&machine.under(state)).exits(0).prints("");
    }
}

#[test]
fn the_prolog_drains_an_unhealthy_node_with_the_cause_first() {
    let machine = Machine::nvidia(2);
    for (broken, reason) in [
        (Machine::new("h200 h200,driver=none").mock("cuda").mock("nvml"), "fault [no-driver] GPU 1: "),
        (machine.faults("nvmlInit_v2=hang"), "fault [runtime-timed-out] "),
        (machine.faults("cuInit=802"), "fault [fabric-not-ready] GPU 0,1: "),
        (machine.faults("cuInit=crash"), "fault [runtime-crashed] "),
        (machine.env("GPUQ_CUDA_LIBRARY", "/nonexistent"), "fault [library-missing] "),
        (machine.env("MOCK_UNCORRECTED", "1"), "fault [uncorrected-errors] GPU 0: "),
        (Machine::nvidia(1), "count=2 fails: found 1\n"),
    ] {
        let run = prolog(&broken).exits(1).shows(&[&format!("NodeName=n1 State=DRAIN Reason={reason}")]);
        assert_eq!(run.out.lines().count(), 1, "{run}");
    }
}

#[test]
#[ignore = "needs root, to mount /usr/local/bin"]
fn the_prolog_needs_no_path_with_root() {
    let machine = Machine::nvidia(1).env("SLURMD_NODENAME", "n1");
    machine.write("prolog", script("fleets.md", "scontrol"));
    machine.write("bin/scontrol", "#!/bin/sh\necho \"$*\"\n");
    let in_slurmd = "mount --bind bin /usr/local/bin && exec env -u PATH ./prolog";
    machine
        .shell(&format!("cp {GPUQ} bin/gpuq && chmod +x prolog bin/* && unshare --mount sh -c '{in_slurmd}'"))
        .exits(1)
        .prints("update NodeName=n1 State=DRAIN Reason=count=2 fails: found 1\n");
}

/// Returns a machine with an NVIDIA GPU and an integrated Intel GPU.
fn laptop(faults: &str) -> Machine {
    let machine = Machine::new("h200 uhd770,pci=0000:00:02.0").mock("cuda").mock("nvml").mock("level_zero:OLD");
    machine.env("MOCK_FIRST_level_zero", "1").faults(faults)
}

#[test]
fn the_job_script_runs_though_another_vendors_runtime_fails() {
    for (faults, form) in
        [("zeInit=0x78000001", "$(gpuq pick"), ("zeInit=crash", "$(gpuq pick"), ("zeInit=crash", "-- python3")]
    {
        run_with(&laptop(faults), &script("recipes.md", form), "python3", "$CUDA_VISIBLE_DEVICES")
            .exits(0)
            .prints("0\n");
    }
    laptop("zeInit=crash").run("pick -n 2").exits(1).prints("");
    laptop("nvmlInit_v2=crash,zeInit=0x78000001").run("pick").exits(3).shows(&["CUDA_VISIBLE_DEVICES="]);
}

#[test]
fn the_recipe_that_counts_gpus_omits_an_npu() {
    let machine = Machine::new("");
    let devices = r#"[{"index":0,"type":"gpu","usable":true},{"index":1,"type":"npu","usable":true}]"#;
    machine.write("saved.json", format!(r#"{{"schema":1,"gpus":{devices}}}"#));
    let recipe = script("recipes.md", "torchrun").replace("gpuq ", "gpuq --from saved.json ");
    run_with(&machine, &recipe, "torchrun", "$*").shows(&["--nproc-per-node 1 "]);
}

#[test]
fn an_integrated_gpu_does_not_replace_one_whose_runtime_fails() {
    let machine = Machine::new("h200 apu").mock("cuda").mock("nvml").mock("hip").env("MOCK_FIRST_hip", "1");
    machine.faults("cuInit=802").run("pick").exits(3).prints("");
}
