//! Human-readable output fits the terminal, and its last screen shows the GPUs and their health.

use std::collections::HashSet;

use crate::support::{Machine, Run, in_parallel};

const COMMANDS: [&str; 22] = [
    "",
    "-a",
    "-s",
    "--active",
    "-l",
    "-f table",
    "-q compute.*,name,uuid -f table",
    "status",
    "doctor",
    "topo",
    "check health=ok usable=true memory.total:TiB=9",
    "diff -d 0,1",
    "diff a.json b.json",
    "diff a.json a.json b.json",
    "status --from a.json --from b.json",
    "doctor --from a.json --from b.json",
    "can-run a.json",
    "keys",
    "keys -a",
    "--help",
    "check --help",
    "-q shared_memory",
];

fn laptop() -> Machine {
    let machine = Machine::new("h200 uhd770,pci=0000:00:02.0 npu").mock("cuda").mock("nvml");
    machine.env("MOCK_CARDS", "1")
}

fn with_a_fault() -> Machine {
    Machine::nvidia(8).under("MOCK_UNCORRECTED=0,0,0,2,0,0,0,0 MOCK_RUNNING=0:c:2034:2048")
}

fn broken() -> Machine {
    Machine::new("mi300x,partitions=8 mi210,driver=none rx7900xtx h200,driver=nouveau b580 mlx5 mlx5")
}

/// Returns the words of the output, without the punctuation that a layout may add.
fn words(run: &Run) -> HashSet<&str> {
    let all = run.out.split_whitespace().chain(run.err.split_whitespace());
    all.map(|word| word.trim_matches(['[', ']', ',', ':', '.', '(', ')', '`'])).collect()
}

#[test]
fn every_command_fits_80_and_120_columns() {
    let machines = [Machine::nvidia(1), Machine::nvidia(8), laptop(), with_a_fault(), broken()];
    for machine in &machines {
        machine.write("a.json", machine.run("--json").out);
        machine.write("b.json", Machine::new("mi210 mi210").run("--json").out.replace("node1", "node2"));
    }
    let cases: Vec<_> = machines.iter().flat_map(|machine| COMMANDS.map(|command| (machine, command))).collect();
    in_parallel(&cases, 4, |(machine, command)| {
        let wide = machine.on_terminal(4000, &format!("{command} 2>&1").replace('*', "\\*"));
        for columns in [80, 120] {
            let run = machine.on_terminal(columns, &command.replace('*', "\\*"));
            let too_wide = run.out.lines().find(|line| line.chars().count() > columns as usize);
            assert_eq!(too_wide, None, "a line is wider than {columns} columns{run}");
            // A split or truncated word does not appear in the output for a very wide terminal.
            let whole = words(&wide);
            let broken: Vec<_> =
                words(&run).into_iter().filter(|word| !whole.contains(word) && !word.contains(['…', '/'])).collect();
            assert!(broken.is_empty(), "the words {broken:?} are split or truncated at {columns} columns{run}");
        }
    });
}

fn last_screen(run: &Run) -> String {
    let lines: Vec<String> =
        run.out.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    lines[lines.len().saturating_sub(23)..].join("\n")
}

#[test]
fn the_last_screen_shows_a_fault_on_one_of_eight_gpus() {
    let screen = last_screen(&with_a_fault().on_terminal(80, ""));
    for line in [
        "index name arch memory.total memory.free usable health",
        "2 NVIDIA H200 sm_90 140.4 GiB 133.8 GiB yes ok\n3 NVIDIA H200 sm_90 140.4 GiB 134.8 GiB yes fault",
        "GPU 3: FAULT: 2 uncorrected errors since the driver loaded\n`gpuq doctor`",
    ] {
        assert!(screen.contains(line), "'{line}' is missing from the last screen:\n{screen}");
    }
}

#[test]
fn the_last_screen_shows_a_gpu_without_a_driver() {
    let screen = last_screen(&Machine::new("h200 h200,driver=none").mock("cuda").mock("nvml").on_terminal(80, ""));
    assert!(screen.contains("- - - no unknown") && screen.contains("GPU 1: FAULT: no kernel driver"), "{screen}");
}

#[test]
fn the_last_screen_shows_doctors_findings_and_no_false_alarm() {
    let machine = Machine::nvidia(1).faults("nvmlInit_v2=11");
    assert!(last_screen(&machine.on_terminal(80, "")).contains("GPU 0: FAULT: "));
    let unused = Machine::new("h200 uhd770,pci=0000:00:02.0,driver=none").mock("cuda").mock("nvml");
    for healthy in [unused, laptop(), Machine::nvidia(2).env("CUDA_VISIBLE_DEVICES", "0")] {
        healthy.on_terminal(80, "").exits(0).lacks(&["FAULT", "warning", "gpuq doctor"]);
    }
}

#[test]
fn a_fleets_last_screen_shows_every_hosts_fault() {
    let machine = Machine::new("");
    machine.write("a.json", with_a_fault().run("--json").out);
    machine.write("b.json", Machine::nvidia(8).run("--json").out.replace("node1", "node2"));
    assert!(
        last_screen(&machine.on_terminal(80, "--from a.json --from b.json")).contains("node1: GPU 3: FAULT: 2 unc")
    );
    assert!(
        last_screen(&machine.run("--from a.json"))
            .ends_with("has a fault: 2 uncorrected errors since the driver loaded")
    );
}

#[test]
fn long_lists_break_after_a_comma_and_long_names_keep_their_model() {
    let uuids = (1..4).map(|gpu| format!("GPU-11111111-2222-3333-4444-00000000000{gpu}")).collect::<Vec<_>>();
    let with_uuids = Machine::nvidia(4).env("CUDA_VISIBLE_DEVICES", uuids.join(","));
    let partitioned = Machine::new(&"mi300x,partitions=8 ".repeat(8));
    for (machine, command) in
        [(&with_uuids, ""), (&with_uuids, "doctor"), (&with_uuids, "status"), (&partitioned, "status -s")]
    {
        let run = machine.on_terminal(80, command);
        assert_eq!(run.out.lines().find(|line| line.chars().count() > 80), None, "{run}");
    }
    let machine = Machine::nvidia(1);
    machine.write("a.json", machine.run("--json").out.replace("NVIDIA H200", "Intel(R) Data Center GPU Max 1550"));
    machine.on_terminal(80, "status --from a.json").shows(&["Max 1550 sm_90"]);
}

#[test]
fn an_unused_integrated_gpu_and_an_npu_get_a_few_lines_after_the_primary_gpu() {
    let machine = laptop();
    let run = machine.on_terminal(80, "").shows(&["(`gpuq -d 0` shows the rest)", "NPU 2: "]);
    assert!(run.out.starts_with("GPU 1: NVIDIA H200"), "{run}");
    for index in ["0 ", "2 "] {
        assert!(run.out.lines().filter(|line| line.starts_with(index)).count() <= 4, "{run}");
    }
    machine.on_terminal(80, "-d 0").shows(&["0 PCI address 0000:00:02.0"]).lacks(&["shows the rest"]);
    for options in ["-d 2", "-w type=npu"] {
        machine.on_terminal(80, options).shows(&["2 Device type npu"]);
    }
    machine.run("").shows(&["0 PCI address 0000:00:02.0"]).omits(&["NPU 2"]);
}

#[test]
fn unknown_values_with_one_cause_share_a_line_on_a_terminal() {
    let run =
        Machine::nvidia(1).on_terminal(300, "").shows(&["unknown: needs --active: Stack size per thread, printf"]);
    assert_eq!(run.out.matches("needs --active").count(), 1, "{run}");
}

#[test]
fn a_suggested_command_is_never_broken() {
    let run = Machine::nvidia(1).faults("cuInit=999").on_terminal(80, "doctor");
    assert!(run.out.contains("sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm"), "{run}");
}

#[test]
fn output_for_scripts_is_not_wrapped() {
    let machine = Machine::nvidia(8);
    for command in ["-q uuid,uuid,uuid", "-q uuid,uuid,uuid -f csv", "pick -n 8", "-f prometheus"] {
        machine.on_terminal(80, command).prints(&machine.run(command).out.replace('\t', "|"));
    }
}

#[test]
fn keys_shows_the_common_keys_on_a_terminal_and_all_in_a_pipe() {
    let machine = Machine::new("");
    machine.on_terminal(80, "keys").shows(&["memory.total", "gpuq keys -a"]).omits(&["cuda.warpSize"]);
    for options in ["-a", "-b cuda", "warp"] {
        machine.on_terminal(80, &format!("keys {options}")).shows(&["cuda.warpSize"]);
    }
    machine.run("keys").shows(&["cuda.warpSize", "ze.numThreadsPerEU"]).lacks(&["gpuq keys -a"]);
    machine.run("keys lds").shows(&["memory.local "]);
}
