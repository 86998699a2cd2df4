//! Input that exceeds a limit is refused with a message that names the limit, even if memory is short.

use crate::support::{Machine, Run};

const GOOD: &str = r#"{"schema":1,"host":{"name":"good"},"gpus":[{"index":0}]}"#;

/// Runs a shell command with a limit on virtual memory.
fn capped(machine: &Machine, line: &str) -> Run {
    machine.shell(&format!("set +o pipefail; ulimit -v 290000; {line}"))
}

#[test]
fn an_oversized_snapshot_of_any_shape_is_refused_and_the_next_is_used() {
    let machine = Machine::new("");
    let keys: String = (0..600_000).map(|number| format!("\"{number}\":0,")).collect();
    for (value, cause) in [
        (format!("[{}0]", "0,".repeat(9 << 20)), "limit of 16 MiB"),
        (format!("[{}0]", "{\"a\":[0]},".repeat(1 << 20)), "500000 values"),
        (format!("{{{keys}\"a\":0}}"), "500000 values"),
        (
            format!("{{\"{}\":{{{}\"a\":0}}}}", "k".repeat(1 << 20), &keys[..keys.find("\"1000\"").unwrap()]),
            "key names exceed the limit",
        ),
        (format!("\"{}\"", "x".repeat(40 << 20)), "limit of 16 MiB"),
        ("[".repeat(1 << 20), "limit of 128 levels"),
    ] {
        machine.write("big.json", format!("{{\"schema\":1,\"gpus\":[{{\"index\":0,\"x\":{value}}}]}}\n{GOOD}\n"));
        capped(&machine, "gpuq --from big.json -q host.name").exits(2).prints("good\n").says(&[cause]);
    }
}

#[test]
fn an_endless_pipe_is_refused() {
    let machine = Machine::new("");
    capped(&machine, &format!("yes '{GOOD}' | gpuq --from - -c")).exits(2).says(&["more documents than the limit"]);
    capped(&machine, "(echo '{'; cat /dev/zero) | gpuq --from - -c").exits(2).says(&["not enough memory"]);
    machine.shell("truncate -s 2G large.json; gpuq --from large.json -c").exits(2).says(&["limit of 1 GiB"]);
    capped(&machine, "yes | gpuq --from - -c").exits(2).says(&["contain no JSON"]);
}

#[test]
fn a_pipe_that_exceeds_the_size_limit_is_refused() {
    let line = "set +o pipefail; (echo '{'; cat /dev/zero) | gpuq --from - -c";
    Machine::new("").shell(line).exits(2).says(&["limit of 1 GiB"]);
}

#[test]
fn too_many_labels_or_documents_are_refused() {
    let machine = Machine::new("");
    capped(&machine, "seq -f '%.0f: x' 100001 | gpuq --from - -c").exits(2).says(&["more labels than the limit"]);
    capped(&machine, "yes '{\"schema\":1,\"gpus\":[]}' | head -100001 | gpuq diff -")
        .exits(2)
        .says(&["more documents than the limit"]);
}
