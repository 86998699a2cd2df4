//! Output that differs between a terminal and a pipe.

use std::collections::BTreeSet;

use crate::support::{Machine, Run, fetched};

#[test]
fn gpus_of_one_model_share_a_block_and_the_overview_comes_last() {
    let machine = Machine::new("h200 h200 mi210 h200").mock("nvml").under("MOCK_CARDS=2");
    let run =
        machine.on_terminal(100, "").shows(&["GPU 0-1,3: NVIDIA H200\n", "GPU 2: ", "\n0-1,3 Kernel driver nvidia"]);
    let run = run.shows(&["\n0 PCI address 0000:13:00.0", "\n3 PCI address 0000:43:00.0", "\n0-1 Architecture sm_90"]);
    run.shows(&["usable health\n0 NVIDIA H200"]);

    let (eight, one) = (Machine::nvidia(8), Machine::nvidia(1).run("").out.lines().count());
    assert!(eight.on_terminal(100, "").out.lines().count() < 2 * one && eight.run("").out.lines().count() > 7 * one);
    assert!(eight.on_terminal(100, "").out.ends_with("yes     ok\n"));
    Machine::new("mi300x,partitions=4 mi300x,partitions=4")
        .on_terminal(100, "")
        .shows(&["\n0.0-1.3 Compute units 76 CUs"]);
    Machine::new("mi300x,partitions=4 mi300x,partitions=4")
        .on_terminal(100, "-s -d 0.0,0.1,0.3,1.2")
        .shows(&["GPU 0.0-0.1,0.3,1.2: "]);
}

#[test]
fn the_keys_fit_the_terminal() {
    let machine = Machine::new("");
    for (columns, arguments) in [(80, "keys"), (60, "keys"), (120, "keys memory")] {
        let run = machine.on_terminal(columns, arguments).exits(0).shows(&["memory.total bytes Total memory"]);
        assert_eq!(run.out.lines().find(|line| line.chars().count() > columns as usize), None);
    }
}

/// Saves 200 hosts in the file `fleet`. node100 to node129 and `login` have a narrow link and an uncorrected error.
fn fleet() -> Machine {
    let machine = Machine::nvidia(1);
    let healthy = machine.run("--json").out;
    let unhealthy = machine.under("MOCK_UNCORRECTED=1").run("--json").out.replace("\"width\":16", "\"width\":8");
    let node = |number: u32| {
        if (100..130).contains(&number) { &unhealthy } else { &healthy }.replace("node1", &format!("node{number}"))
    };
    machine.write("fleet", (1..200).map(node).collect::<String>() + &unhealthy.replace("node1", "login"));
    machine
}

#[test]
fn hosts_with_the_same_failure_are_folded_and_counted() {
    let machine = fleet();
    machine.on_terminal(120, "check --from fleet pci.width=pci.max_width").exits(1).prints(
        "node[100-129],login: GPU 0 (0000:13:00.0): pci.width=pci.max_width fails: found 8, and pci.max_width is 16\n\
         31 of 200 hosts fail\n",
    );
    let doctor = machine.on_terminal(160, "doctor --from fleet").exits(1);
    let doctor = doctor.shows(&["node[100-129],login\nfault [uncorrected-errors] GPU 0: ", "\nwarning [narrow-link]"]);
    assert!(doctor.out.ends_with("\n31 of 200 hosts have a fault.\n") && doctor.out.lines().count() < 15, "{doctor}");
    machine.run("diff fleet").shows(&["node[100-129],login\n"]);

    let piped = machine.run("check --from fleet pci.width=16").exits(1);
    assert_eq!(piped.out.lines().filter(|line| line.starts_with("node1") || line.starts_with("login: ")).count(), 31);
}

#[test]
#[ignore = "needs tests/run"]
fn clustershell_reads_the_folded_names_with_cluster_tools() {
    let names = "p08 p09 p10 p98 p99 p100 n8 n9 n10 n08 n09 n010 n \
                 gpu01.r1.example gpu02.r1.example gpu02.r2.example a1b1 a2b1 10.0.0.1 10.0.0.2 x-0";
    let machine = Machine::nvidia(1);
    let snapshot = machine.run("--json").out;
    machine.write("fleet", names.split(' ').map(|name| snapshot.replace("node1", name)).collect::<String>());
    let run = machine.on_terminal(80, "check --from fleet count=2");
    let folded = run.out.split(':').next().unwrap();
    let program = format!("from ClusterShell.NodeSet import NodeSet; print(*NodeSet('{folded}'))");
    let modules = fetched("cluster_tools/usr/lib/python3/dist-packages");
    let read = Run::of(machine.env("PYTHONPATH", modules).command("python3").args(["-c", &program])).exits(0);
    let set = |text: &str| text.split_whitespace().map(String::from).collect::<BTreeSet<_>>();
    assert_eq!(set(&read.out), set(names), "{folded}");
    assert!(folded.contains('['));
    machine
        .write("fleet", (8..103).map(|number| snapshot.replace("node1", &format!("n{number:02}"))).collect::<String>());
    machine.on_terminal(80, "check --from fleet count=2").shows(&["n[08-99,100-102]: "]);
}

#[test]
fn hosts_that_differ_only_in_a_number_are_folded_and_missing_snapshots_are_counted() {
    let machine = Machine::nvidia(3);
    let snapshot = machine.run("--json").out;
    let node = |number| {
        snapshot.replace("node1", &format!("n{number}")).replace("\"width\":16", &format!("\"width\":{number}"))
    };
    machine.write("fleet", (1..9).map(node).collect::<String>());
    machine.write("empty", "");
    machine.on_terminal(120, "check --from fleet --from empty pci.width=16").shows(&[
        "n[1-8] (values vary; showing n1): GPU 0 (0000:13:00.0): pci.width=16 fails: found 1; \
         it also fails on GPU 1,2\n\
         8 of 8 hosts fail, and 1 more returned no snapshot\n",
    ]);
    assert_eq!(machine.on_terminal(80, "doctor --from fleet").out.matches("[narrow-link]").count(), 1);
}
