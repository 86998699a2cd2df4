//! Standard streams: non-blocking pipes, and escaping of control characters in error messages.

use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::json;

use crate::support::{GPUQ, Machine, Run};

#[test]
fn non_blocking_pipes_carry_the_whole_input_and_output() {
    let name = "x".repeat(1 << 20);
    let ((stdin, mut feed), (mut drain, stdout)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
    rustix::io::ioctl_fionbio(&stdin, true).unwrap();
    rustix::io::ioctl_fionbio(&stdout, true).unwrap();
    let machine = Machine::new("");
    let arguments = ["--from", "-", "-q", "name"];
    let mut gpuq =
        machine.command(GPUQ).args(arguments).stdin(stdin).stdout(stdout).stderr(Stdio::null()).spawn().unwrap();
    feed.write_all(json!({"schema": 1, "gpus": [{"index": 0, "name": name}]}).to_string().as_bytes()).unwrap();
    drop(feed);
    // Reading a byte at a time lets the pipe fill.
    let mut length = 0;
    while drain.read(&mut [0]).unwrap() == 1 {
        length += 1;
    }
    assert_eq!((length, gpuq.wait().unwrap().code()), (name.len() + 1, Some(0)));
}

#[test]
fn an_error_escapes_the_arguments_that_it_quotes() {
    let machine = Machine::new("");
    let word = "x\x1b[2j\u{200f}\u{61c}\ny";
    for start in ["", "--", "-b ", "-f ", "-q ", "-d ", "-w ", "--from ", "--timeout ", "check --", "pick -n ", "keys "]
    {
        let run = Run::of(machine.command(GPUQ).args(format!("{start}{word}").split(' ')));
        assert!(run.err.is_ascii() && !run.err.contains('\x1b') && !run.err.contains("\ny"), "{run}");
        run.says(&[r"x\u{1b}[2j\u{200f}\u{61c}\ny"]);
    }
}
