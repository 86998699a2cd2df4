//! Compares each vendor's full report with the expected output in `tests/reports`. `UPDATE_DOCS=1` updates those files.

use std::collections::BTreeSet;
use std::fs;

use crate::support::{Machine, Run, project};

fn from(vendor: &str) -> String {
    format!("--from {}", project(&format!("tests/reports/{vendor}.json")).display())
}

#[track_caller]
fn assert_matches_file(run: Run, name: &str) {
    let file = project(&format!("tests/reports/{name}.txt"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, &run.out).unwrap();
    }
    run.exits(0).prints(&fs::read_to_string(file).unwrap());
}

#[test]
fn each_vendors_report_matches_the_expected_output() {
    let machine = Machine::new("");
    assert_matches_file(machine.run(&from("nvidia")), "nvidia");
    assert_matches_file(machine.run(&from("intel")), "intel");
    assert_matches_file(machine.run(&format!("{} -d 0", from("amd"))), "amd");
    assert_matches_file(machine.on_terminal(80, &from("amd")), "amd-terminal");
}

#[test]
fn the_columns_are_aligned() {
    let partitioned = Machine::new(&"mi300x,partitions=2 ".repeat(11));
    for run in [Machine::nvidia(1).run("--active"), partitioned.run(""), Machine::new("").run(&from("intel"))] {
        let mut starts = BTreeSet::new();
        for line in run.out.lines().filter(|line| line.starts_with(char::is_numeric)) {
            let line: Vec<char> = line.chars().collect();
            starts.extend((2..line.len()).filter(|&at| line[at - 2..at] == [' ', ' '] && line[at] != ' '));
        }
        assert_eq!(starts.len(), 3, "{starts:?}{run}");
    }
}

#[test]
fn facts_that_no_backend_reports_share_a_line_and_a_failed_call_has_its_own() {
    let bare = Machine::new("b580").run("").shows(&["Other facts unknown: no backend reports it: "]);
    assert_eq!(bare.out.matches("no backend reports").count(), 1, "{bare}");
    let failed = Machine::nvidia(1).faults("nvmlDeviceGetSerial=999").run("");
    failed.shows(&["0 Serial number unknown: nvmlDeviceGetSerial returned 999"]);
}
