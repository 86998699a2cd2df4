//! `--redact` removes everything that identifies a machine or its users, and does not change the results.

use crate::support::Machine;

const SECRETS: [&str; 9] =
    ["hal9000", "trainer", "llama-serve", "11111111", "abcdef01", "S123", "\"1001\"", "/vault", "carol"];

fn private_machine() -> Machine {
    let machine = Machine::new("h200 h200 mi210,serial_number=S123,processes=20:llama-serve:1000:500 mi210");
    machine.write("proc/sys/kernel/hostname", "hal9000");
    machine.add_process(10, "llama-serve", 1000, &[("/dev/nvidia0", "")]);
    let visibility =
        "CUDA_VISIBLE_DEVICES=GPU-11111111-2222-3333-4444-000000000002 ROCR_VISIBLE_DEVICES=GPU-abcdef0123456704";
    let paths = "HOME=/vault/team/trainer GPUQ_HIP_LIBRARY=/vault/team/trainer/hip.so GPUQ_LEVEL_ZERO_LIBRARY=/home/carol/ze.so";
    machine.mock("cuda").mock("nvml").under(visibility).under(paths).under("MOCK_CARDS=2 MOCK_RUNNING=0:c:10:100")
}

#[test]
fn no_output_has_a_name_or_an_id() {
    let machine = private_machine();
    let plain = machine.run("--json");
    assert_eq!(SECRETS.iter().find(|secret| !plain.out.contains(**secret)), None);
    for arguments in [
        "",
        "--json",
        "-f flat",
        "-f prometheus",
        "-l",
        "-v -q *",
        "-q uuid,host.name -f csv",
        "status",
        "status --json",
        "doctor",
        "doctor --json",
        "pick",
        "topo --json",
        "check usable=true",
        "-b hip",
        "-d GPU-11111111 -q name",
    ] {
        let run = machine.run(&format!("--redact {arguments}"));
        assert!(!run.out.is_empty() || arguments == "-b hip", "{run}");
        assert_eq!(
            SECRETS.iter().find(|secret| run.out.contains(**secret) || run.err.contains(**secret)),
            None,
            "{run}"
        );
    }
}

#[test]
fn a_redacted_snapshot_opens_and_gives_the_same_diagnosis() {
    let machine = private_machine();
    machine.write("plain", machine.run("--json").out);
    machine.write("redacted", machine.run("--json --redact").out);
    let findings = |file: &str| machine.run(&format!("doctor --json --from {file}")).json()["gpus"].clone();
    assert_eq!(findings("redacted"), findings("plain"));
    assert_eq!(machine.run("doctor --from redacted").timeless(), machine.run("doctor --redact").out);
    assert_eq!(machine.run("doctor --redact --from plain").timeless(), machine.run("doctor --redact").out);
    machine
        .run("-q hidden_by,usable --from redacted")
        .prints(&machine.run("-q hidden_by,usable").out.replace('\t', "|"));
}

#[test]
fn a_value_has_the_same_placeholder_in_every_command() {
    let machine = private_machine();
    let uuids = machine.run("--redact -q uuid").out;
    let uuids: Vec<&str> = uuids.lines().collect();
    assert!((1..4).all(|gpu| !uuids[..gpu].contains(&uuids[gpu])), "{uuids:?}");
    machine.run("--redact -d 1 -q uuid").prints(&format!("{}\n", uuids[1]));
    let line = "user-1 100.0 MiB program-1\n";
    machine.run("--redact status").shows(&[
        &format!("CUDA_VISIBLE_DEVICES={}", uuids[1]),
        line,
        "user-1 500.0 MiB program-1\n",
    ]);

    machine.write("fleet", ["a", "b"].map(|name| machine.run("--json").out.replace("hal9000", name)).concat());
    machine.run("--redact --from fleet -d 0 -q host.name,serial").prints("host-1|serial-1\nhost-2|serial-1\n");
}

#[test]
fn a_user_or_a_host_with_a_vendors_name_changes_no_answer() {
    let machine = Machine::nvidia(1).under("USER=nvidia HOME=/home/nvidia").faults("cuInit=999");
    machine.write("proc/sys/kernel/hostname", "cuda");
    machine.run("doctor --redact").prints(&machine.run("doctor").out);
}

#[test]
fn redact_is_refused_where_it_would_change_the_outcome() {
    let machine = private_machine();
    for arguments in ["check serial!=1001", "doctor -d GPU-1111", "doctor -w host.name=hal9000", "pick -- true"] {
        machine.run(&format!("--redact {arguments}")).exits(2).prints("").says(&["--redact"]);
    }
    machine.write("fleet", "hal9000: ssh: connect to host hal9000 port 22: No route to host\n");
    assert!(!machine.run("--redact --from fleet").exits(2).err.contains("hal9000"));
}

#[test]
fn a_name_is_removed_from_every_path_and_from_the_log() {
    let machine = private_machine().env("USER", "alice").env("HOME", "/vault/John Smith");
    for directory in ["/scratch/alice_env", "/usr/local/home/bob", "/vault/John Smith", "/build/hal9000"] {
        let run = machine.env("GPUQ_HIP_LIBRARY", format!("{directory}/hip.so")).run("--redact -v --json");
        let output = format!("{}{}", run.out, run.err);
        assert!(
            output.contains("/hip.so")
                && !["alice", "bob", "Smith", "hal9000"].iter().any(|name| output.contains(name)),
            "{run}"
        );
    }
}
