//! Reading snapshots in the forms in which users save them. A snapshot must give the same answers as its machine.

use proptest::prelude::*;
use serde_json::json;

use crate::support::{Machine, fetched, seeded};

const COMMANDS: [&str; 19] = [
    "",
    "-l",
    "-c",
    "-a",
    "-s -f table",
    "-f csv",
    "-f flat",
    "-f prometheus",
    "--json",
    "-a -s --json",
    "-q name,peers,memory.free,warpSize,reason",
    "-w usable=true -q index",
    "arch",
    "arch --for torch",
    "pick -w vendor=nvidia",
    "doctor",
    "doctor --json",
    "topo",
    "check count=2 usable=true",
];

/// Asserts that each command gives the same output and exit code for a saved snapshot as for the live machine.
fn assert_replays(machine: &Machine) {
    let complete = machine.run("--json --active");
    let saved = machine.write("saved.json", &complete.out);
    let other_machine = Machine::new("");
    for command in COMMANDS {
        let live = machine.run(&format!("--active {command}"));
        let replayed = other_machine.run(&format!("--from {} {command}", saved.display()));
        assert!(replayed.timeless() == live.timeless() && replayed.code == live.code, "{replayed}{live}");
    }
}

#[test]
fn a_snapshot_replays_its_machine() {
    assert_replays(&Machine::new(""));
    assert_replays(&Machine::new("mi210 mi300x,partitions=4 b580,driver=none h200,driver=vfio-pci"));
    assert_replays(&Machine::nvidia(2).under("MOCK_NVLINK=pairs MOCK_REVERSED=1 CUDA_VISIBLE_DEVICES=1"));
    assert_replays(&Machine::nvidia(2).env("MOCK_MIG", "3"));
    assert_replays(&Machine::new("").mock("opencl"));
}

#[test]
#[ignore = "needs tests/run"]
fn a_snapshot_replays_real_runtimes_with_bookworm_with_hip_6_3() {
    assert_replays(&Machine::new("mi210 rx7900xtx").hip("5.2"));
    assert_replays(&Machine::new("").intel(22, "pvc:4x16x8:2:2"));
    assert_replays(&Machine::new("mi300x,partitions=4 apu").hip("6.3").env("ROCR_VISIBLE_DEVICES", "4,1"));
}

#[test]
fn a_saved_backend_failure_gives_the_same_exit_code_as_a_live_run() {
    let commands = [
        "-c",
        "-s -c",
        "-q name,uuid",
        "-q memory.total",
        "-q compute.units",
        "-q usable",
        "-d cuda:0 -c",
        "-b kernel",
        "-b nvml -c",
        "arch",
        "check pci.width=16",
        "pick",
    ];
    let nvidia = Machine::nvidia(2);
    for machine in [
        nvidia.faults("cuInit=802"),
        nvidia.faults("cuInit=crash").env("MOCK_MIG", "2"),
        nvidia.faults("nvmlInit_v2=crash"),
        Machine::new("mi300x,partitions=2").mock("hip").faults("load-hip=crash"),
    ] {
        machine.write("saved.json", machine.run("--json").exits(3).out);
        for command in commands {
            let (live, saved) = (machine.run(command), machine.run(&format!("--from saved.json {command}")));
            assert_eq!(saved.code, live.code, "{saved}{live}");
        }
    }
    let machine = nvidia.faults("cuInit=802");
    machine.write("saved.json", machine.run("--json").out);
    machine.run("--from saved.json -q memory.total").exits(0).says(&["cuda: failed"]);
}

#[test]
fn an_option_that_changes_nothing_for_a_saved_snapshot_is_accepted() {
    let machine = Machine::nvidia(1);
    machine.write("saved.json", machine.run("--json").out);
    machine.run("--from saved.json --active -c").exits(0).prints("1\n");
    machine.run("diff saved.json saved.json --timeout 1").exits(0);
}

/// Returns the JSON pointer of every value in the document.
fn pointers(json: &serde_json::Value, path: String) -> Vec<String> {
    let children: Vec<(String, &serde_json::Value)> = match json {
        serde_json::Value::Object(object) => object.iter().map(|(name, child)| (name.clone(), child)).collect(),
        serde_json::Value::Array(items) => {
            items.iter().enumerate().map(|(at, child)| (at.to_string(), child)).collect()
        }
        _ => Vec::new(),
    };
    children
        .into_iter()
        .flat_map(|(name, child)| pointers(child, format!("{path}/{name}")))
        .chain([path.clone()])
        .collect()
}

#[test]
fn no_edit_of_a_snapshot_makes_a_command_panic() {
    let machine =
        Machine::new("h200 h200 mi300x,partitions=2 rx7900xtx mi210,driver=none").mock("cuda").mock("nvml").mock("hip");
    let machine = machine.under("MOCK_CARDS=2 MOCK_FIRST_hip=2 MOCK_MIG=2 MOCK_NVLINK=pairs ROCR_VISIBLE_DEVICES=0,2");
    let original = machine.run("--json").json();
    machine.write("original.json", original.to_string());
    let odd_values = vec![
        json!(0),
        json!(-1),
        json!(u64::MAX),
        json!(i64::MIN),
        json!(1.5),
        json!(""),
        json!("é:9.é"),
        json!(true),
        json!([]),
        json!([[1], "x"]),
        json!(null),
    ];
    let targets = pointers(&original["gpus"], "/gpus".into()).into_iter().filter(|path| {
        path.matches('/').count() > 2
            && !path.ends_with("index")
            && !path.ends_with("/subdevices")
            && !path.rsplit_once('/').unwrap().0.ends_with("/subdevices")
    });
    let edits = prop::collection::vec(
        (prop::sample::select(targets.collect::<Vec<_>>()), prop::sample::select(odd_values)),
        100..600,
    );
    let outcome = seeded(12).run(&edits, |edits| {
        let mut edited = original.clone();
        edits
            .into_iter()
            .for_each(|(path, value)| edited.pointer_mut(&path).into_iter().for_each(|old| *old = value.clone()));
        machine.write("edited.json", edited.to_string());
        for command in COMMANDS
            .iter()
            .filter(|command| !command.contains("--json"))
            .chain(&["diff original.json", "diff original.json original.json"])
        {
            let run = machine.run(&format!("--from edited.json {command}"));
            prop_assert!(matches!(run.code, Some(0 | 1 | 3)), "{}", run);
        }
        Ok(())
    });
    outcome.unwrap();
}

/// Returns the machine's snapshot as JSON, with `host` as the host name.
fn saved(machine: &Machine, host: &str) -> String {
    machine.run("--json").out.replace("\"node1\"", &format!("\"{host}\""))
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let machine = Machine::nvidia(1).env("MOCK_NAME", "Grüße");
    let line = saved(&machine, "node1");
    let pretty = format!("{:#}\n", serde_json::from_str::<serde_json::Value>(&line).unwrap());
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let forms: [Vec<u8>; 8] = [
        pretty.clone().into(),
        format!("\u{feff}{line}").into(),
        pretty.replace('\n', "\r\n").into(),
        utf16(&format!("\u{feff}{}", pretty.replace('\n', "\r\n")), u16::to_le_bytes),
        utf16(&format!("\u{feff}{line}"), u16::to_be_bytes),
        format!("Welcome to {{cluster}}!\nNotice: be {{nice}}\nLast login: Fri\n{line}Connection to node1 closed.\n")
            .into(),
        format!("[{line}]").into(),
        format!("Notice: hello\n{}", pretty.lines().map(|line| format!("node1: {line}\r\n")).collect::<String>())
            .into(),
    ];
    for form in forms {
        machine.write("saved.json", form);
        assert_eq!(machine.run("--from saved.json --json").exits(0).prints(&line).err, "");
    }
}

#[test]
fn a_broken_snapshot_is_reported_and_the_others_are_used() {
    let machine = Machine::nvidia(1);
    let good = saved(&machine, "good");
    for (content, cause) in [
        (String::new(), "the input is empty"),
        (good[..500].into(), "the snapshot is truncated"),
        (good.chars().flat_map(|character| [character, '\0']).collect(), "another encoding"),
        ("bash: gpuq: command not found\n".into(), "the text starts with: bash: gpuq: command not found"),
        (json!({"schema": 2, "gpus": 5}).to_string(), "the snapshot's schema is 2, and this gpuq reads up to 1"),
        (json!({"schema": 1, "gpus": [{}]}).to_string(), "a GPU has no index"),
        (json!({"name": "x"}).to_string(), "no \"schema\""),
        ("{\"a\":".repeat(100_000), "limit of 128 levels"),
        (format!("{{\"a\":\"{}\"}}", "x".repeat(17 << 20)), "limit of 16 MiB"),
    ] {
        machine.write("fleet/bad.json", content);
        machine.write("fleet/good.json", &good);
        machine.run("--from fleet -q host.name").exits(2).prints("good\n").says(&["fleet/bad.json", cause]);
    }
    machine.run("--from /dev/zero").exits(2).says(&["contain no JSON"]);
    machine.write("both.json", format!("{}{good}", &good[..500]));
    machine.run("--from both.json -q host.name").exits(2).prints("good\n");
}

#[test]
fn unrecognized_keys_are_kept_and_absent_keys_are_unknown() {
    let machine = Machine::new("");
    let snapshot = json!({
        "schema": 1,
        "host": {"name": "n", "rack": 4},
        "backends": [{"name": "metal", "status": "ok", "drivers": [], "speed": 2}],
        "gpus": [{"index": 0, "memory": {"latency": 4.8}, "metal": {"family": "x"}, "missing": {"fan": "none"}, "subdevices": []}],
        "unreachable": [],
        "fabric": {"links": []},
    });
    machine.write("newer.json", snapshot.to_string());
    let kept = machine.run("--from newer.json --json").exits(0).json();
    assert!(
        ["gpus", "backends", "fabric"].iter().all(|field| kept[field] == snapshot[field]) && kept["host"]["rack"] == 4,
        "{kept}"
    );
    machine.run("--from newer.json -w memory.latency>4 -q metal.family,memory.total").exits(0).prints("x|\n");
    machine.run("--from newer.json").exits(0).shows(&["memory.latency 4.8"]);
    machine.run("--from newer.json check usable=true").exits(1).shows(&["unknown"]);
}

#[test]
fn several_snapshots_are_distinguished_by_host() {
    let machine = Machine::nvidia(2);
    machine.write("a.json", saved(&machine, "a") + &saved(&machine, "b"));
    machine.write("c.json", saved(&machine, "c"));
    let run = |arguments: &str| machine.shell(&format!("gpuq --from a.json --from - < c.json {arguments}"));
    run("-d 1 -q host.name,index").exits(0).prints("a|1\nb|1\nc|1\n");
    run("-c").prints("6\n");
    run("arch").prints("sm_90\n");
    run("| grep warpSize | cut -d' ' -f1 | xargs").prints("a:0 a:1 b:0 b:1 c:0 c:1\n");
    run("-f table").shows(&["host.name index", "c 1 NVIDIA H200"]);
    run("doctor").exits(0).shows(&["Host b"]);
    assert_eq!(run("--json").out.lines().count(), 3);
    run("pick").exits(2).says(&["pick needs exactly one snapshot"]);
}

#[test]
fn two_hosts_with_the_same_name_are_distinguished_in_tables_and_csv() {
    let machine = Machine::nvidia(1);
    ["a", "b"].iter().for_each(|file| _ = machine.write(file, saved(&machine, "twin")));
    let run = |arguments: &str| machine.run(&format!("--from a --from b {arguments}")).exits(0);
    run("-f csv").shows(&["\na,0,", "\nb,0,"]);
    run("-f table").shows(&["\na 0 ", "\nb 0 "]);
    run("-q host.name,index -f csv").prints("host.name,index\na,0\nb,0\n");
    run("-q host.name").prints("twin\ntwin\n");
}

#[test]
fn srun_may_split_a_line_inside_a_character() {
    let machine = Machine::nvidia(1).env("MOCK_NAME", "é".repeat(100));
    let [a, b] = ["a", "bb"].map(|host| saved(&machine, host).trim_end().as_bytes().to_vec());
    let labelled = |label: &str, text: &[u8]| {
        text.chunks(101).map(|piece| [label.as_bytes(), piece, b"\n"].concat()).collect::<Vec<_>>()
    };
    let mut lines: Vec<_> =
        labelled(" 9: ", &a).into_iter().enumerate().chain(labelled("10: ", &b).into_iter().enumerate()).collect();
    lines.sort_by_key(|(position, _)| *position);
    machine.write(
        "srun.out",
        lines.into_iter().flat_map(|(_, line)| line).chain(*b"11: execve(): gpuq: No such file\n").collect::<Vec<u8>>(),
    );
    machine
        .run("--from srun.out -q host.name,cuda.name")
        .exits(2)
        .prints(&format!("a|{0}\nbb|{0}\n", "é".repeat(100)))
        .says(&["srun.out: 11:", "No such file"]);
}

#[test]
#[ignore = "needs tests/run"]
fn diff_reads_the_output_of_clush_with_cluster_tools() {
    let machine = Machine::nvidia(2).env("PYTHONPATH", fetched("cluster_tools/usr/lib/python3/dist-packages"));
    let clush = format!("python3 {} --worker=exec -w 'node[1-4]'", fetched("cluster_tools/usr/bin/clush").display());
    machine.shell(&format!("{clush} gpuq --json | gpuq diff -")).exits(0).prints("");
    machine.shell(&format!("{clush} gpuq --json | gpuq --from - -c")).exits(0).prints("8\n");
    machine.shell(&format!("{clush} -b gpuq --json | gpuq --from - -q name")).exits(0).shows(&["NVIDIA H200"]);
    machine.write("node", "[ $1 != node3 ] || export CUDA_VISIBLE_DEVICES=0\nexec gpuq --json");
    machine.shell(&format!("{clush} -b sh node %h | gpuq --from - -q name")).exits(0).shows(&["NVIDIA H200"]);
    machine
        .shell(&format!("{clush} sh node %h | gpuq diff -"))
        .exits(1)
        .shows(&["node3\n GPU 1 usable no, where most have yes", "1 of 4 hosts"]);
    machine.write("node", "[ $1 != node3 ] || exit 255\nexec gpuq --json");
    machine.shell(&format!("{clush} sh node %h 2>&1 | gpuq diff -")).exits(2).says(&["node3: exited"]);
}
