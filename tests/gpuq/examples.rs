//! The scripts in `examples/`, checked against the documented interfaces of Docker, node-problem-detector and Node
//! Feature Discovery. None of those programs runs here.

use std::fs;

use crate::support::{Machine, Run, project};

fn run(machine: &Machine, script: &str, arguments: &str) -> Run {
    machine.write("bin/docker", "#!/bin/sh\necho \"$* $ROCR_VISIBLE_DEVICES\"; gpuq -c -w reserved=true\n");
    machine.shell(&format!(
        "chmod +x bin/*; PATH=$PWD/bin:$PATH {} {arguments}",
        project("examples").join(script).display()
    ))
}

#[test]
fn docker_gets_the_reserved_gpu() {
    run(&Machine::nvidia(2), "docker-run", "image train").prints("run --rm --gpus \"device=1\" image train \n1\n");
    let amd = run(&Machine::new("mi210"), "docker-run", "image");
    amd.shows(&["--device /dev/kfd --device /dev/dri --env ROCR_VISIBLE_DEVICES", "image GPU-abcdef0123456701\n1\n"]);
    run(&Machine::new(""), "docker-run", "image").exits(1).prints("");
}

#[test]
fn the_problem_check_distinguishes_healthy_faulty_and_unknown() {
    let machine = Machine::nvidia(2);
    for (machine, code) in [
        (machine.clone(), 0),
        (machine.under("MOCK_BUSY=100,100 MOCK_FREE_MIB=50,50"), 0),
        (machine.env("MOCK_UNCORRECTED", "0,2"), 1),
        (Machine::new("h200 h200,driver=none").mock("nvml"), 1),
        (Machine::new("h200"), 2),
    ] {
        let run = run(&machine, "node-problem-check", "").exits(code);
        assert!(run.out.lines().count() == 1 && (2..=81).contains(&run.out.len()), "{run}");
    }
}

#[test]
fn node_labels_have_valid_values() {
    let labels = |machine: &Machine| {
        run(machine, "node-labels", "tmp").exits(0);
        assert_eq!(fs::read_dir(machine.path("tmp")).unwrap().count(), 1);
        fs::read_to_string(machine.path("tmp/gpuq")).unwrap().replace("feature.node.kubernetes.io/gpu.", "")
    };
    assert_eq!(
        labels(&Machine::nvidia(2)),
        "count=2\nvendor=nvidia\nproduct=NVIDIA-H200\narch=sm_90\nmemory-mib=143771\n"
    );
    assert_eq!(labels(&Machine::new("")), "count=0\n");
    assert!(labels(&Machine::new("mi210")).starts_with("count=1\nvendor=amd\n"));
    assert!(!labels(&Machine::nvidia(2).env("MOCK_TOTAL_MIB", "100000,120000")).contains("memory"));
    let awkward = Machine::new("").mock("cuda").env("MOCK_NAME", format!("(R) {} é=x", "a".repeat(60)));
    assert!(labels(&awkward).contains(&format!("product=R-{}\n", "a".repeat(60))));
    run(&Machine::nvidia(1).faults("nvmlInit_v2=crash"), "node-labels", "tmp").exits(1);
}
