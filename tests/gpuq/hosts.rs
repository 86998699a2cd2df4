//! Tests that no host or file is silently omitted from a fleet, and that a login banner is not mistaken for a host.

use serde_json::{Value as Json, json};

use crate::support::{Machine, Run};

const BANNER: &str = "Welcome, ${USER}! \x1b[1m{ be nice }\x1b[0m\nIPv4: 10.0.0.7\n\
                      Notice: the schema changes on Friday.\nUnauthorized access is denied.\n\
                      Last failed login: Fri\n";

fn snapshot(host: &str) -> Json {
    json!({"schema": 1, "host": {"name": host}, "gpus": [{"index": 0, "usable": true}]})
}

/// Runs `check` twice: with `other` before a valid snapshot of the host alpha, and with `other` after it. `label` is
/// the prefix that a launcher adds to the snapshot's line.
fn check_next_to_snapshot(label: &str, other: impl AsRef<[u8]>) -> [Run; 2] {
    let (machine, good) = (Machine::new(""), format!("\n{label}{}\n", snapshot("alpha")));
    [[other.as_ref(), good.as_bytes()], [good.as_bytes(), other.as_ref()]].map(|parts| {
        machine.write("fleet.out", parts.concat());
        machine.run("--from fleet.out check usable=true")
    })
}

#[test]
fn a_snapshot_that_cannot_be_read_is_reported() {
    let pretty = format!("{:#}\n", snapshot("bravo"));
    let decorated: [Vec<u8>; 5] = [
        pretty.lines().map(|line| format!("> {line}\n")).collect::<String>().into(),
        pretty.replace('{', "\x1b[1;39m{\x1b[0m").into(),
        pretty.replace('"', "\\\"").into(),
        pretty.replace('"', "'").into(),
        pretty.replace('"', "+ACI-").into(),
    ];
    let encoded: [Vec<u8>; 2] = [
        pretty.chars().flat_map(|c| u32::from(c).to_be_bytes()).collect(),
        "eyJzY2hlbWEiOjEsImdwdXMiOlt7ImluZGV4IjowfV19".repeat(50).into(),
    ];
    for (forms, message) in [
        (&decorated[..], "fleet.out: a snapshot is not plain JSON"),
        (&encoded[..], "fleet.out: some bytes are neither JSON nor text"),
    ] {
        for run in forms.iter().flat_map(|form| check_next_to_snapshot("", form)) {
            run.exits(2).says(&[message]);
        }
    }
    let utf16: Vec<u8> = format!("\u{feff}{pretty}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let [_, after] = check_next_to_snapshot("", utf16);
    after.exits(2).says(&["another encoding"]);
}

#[test]
fn a_host_that_returned_no_snapshot_is_reported() {
    for (label, line) in [
        ("", "bravo: gpuq: command not found"),
        ("", "bash: line 1: gpuq: command not found"),
        ("", "ssh: connect to host bravo port 22: No route to host"),
        ("alpha: ", "bravo: gpuq: command not found"),
        ("alpha: ", "BRAVO: Segmentation fault"),
        ("", "bravo: Killed"),
        ("", "bravo: Connection closed by 10.0.0.2 port 22"),
        ("", "env: ‘gpuq’: No such file or directory"),
        ("alpha: ", "bravo: anything else"),
        ("alpha: ", "GPU-02: anything else"),
        ("ALPHA: ", "BRAVO: anything else"),
        ("alpha: ", "clush: bravo: command timeout"),
        ("0: ", "srun: error: bravo: task 1: Exited with exit code 2"),
    ] {
        for run in check_next_to_snapshot(label, line) {
            let run = run.exits(2).says(&[line.rsplit(": ").next().unwrap()]);
            assert_eq!(run.err.lines().count(), 1, "{run}");
        }
    }
}

#[test]
fn a_banner_and_a_launchers_own_lines_change_nothing() {
    let labelled_banner: String = BANNER.lines().map(|line| format!("alpha: {line}\n")).collect();
    for (label, text) in [
        ("", BANNER),
        ("alpha: ", BANNER),
        ("alpha: ", &labelled_banner),
        ("", "\x1e\x1a\0"),
        ("ALPHA: ", BANNER),
        ("alpha: ", &format!("alpha: {}\n", "═".repeat(70)).repeat(9)),
        (
            "alpha: ",
            "bash: warning: setlocale: LC_ALL: cannot change locale\nstty: standard input: Inappropriate ioctl",
        ),
        ("alpha: ", "clush: alpha[1-3] (3): exited with exit code 3"),
        ("0: ", "srun: error: ioctl(TIOCGWINSZ): Inappropriate ioctl for device"),
        ("0: ", "eth0: 10.0.0.7"),
        ("0: ", "srun: job 7 queued and waiting for resources\nsrun: job 7 has been allocated resources"),
        ("0: ", "srun: error: alpha: task 0: Exited with exit code 3"),
        ("alpha: ", "clush: 0/1"),
        ("alpha: ", "alpha: gpuq: cuda: failed\nclush: alpha: exited with exit code 3"),
        ("", "gpuq: hip: failed: libhsa.so: No such file or directory"),
    ] {
        for run in check_next_to_snapshot(label, text) {
            assert_eq!(run.exits(0).err, "", "{text}");
        }
    }
}

#[test]
fn a_compressed_snapshot_is_reported_as_compressed() {
    let machine = Machine::new("");
    machine.write("a.json", snapshot("alpha").to_string());
    machine.shell("gzip < a.json | gpuq --from -").exits(2).prints("").says(&["stdin: ", "compressed"]);
    // LZ4 stores the start of the text literally, and then refers back to it.
    machine.write("a.lz4", b"\x04\x22\x4d\x18{\"schema\":1,\"host\":{\"\x05\0\x12\x06\0\x13");
    machine.run("--from a.lz4").exits(2).prints("").says(&["compressed"]);
}

#[test]
fn every_directory_entry_is_read_or_reported() {
    let machine = Machine::new("");
    for (file, host) in [("fleet/a", "alpha"), ("fleet/rack/b", "bravo"), ("fleet/.c", "charlie")] {
        machine.write(file, snapshot(host).to_string());
    }
    std::fs::create_dir(machine.path("fleet/lost+found")).unwrap();
    machine.run("--from fleet -q host.name").exits(2).prints("alpha\n").says(&["fleet/rack: not a regular file"]);
    machine
        .run("--from fleet --from ./fleet/rack/ -q host.name")
        .exits(0)
        .prints("alpha\nbravo\n")
        .says(&["fleet/.c was skipped because it is hidden"]);
}
