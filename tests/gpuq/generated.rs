//! Tests of what is generated from the key catalog and the command-line definition: the help, the man page, the schema,
//! shell completions and the tables in the manual.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::support::{Machine, project};

#[test]
fn help_starts_with_examples_and_fits_a_screen() {
    let help = Machine::new("").run("--help").exits(0).out;
    assert!(
        help.starts_with("Examples:") && help.lines().count() <= 48 && help.lines().all(|line| line.len() <= 80),
        "{help}"
    );
    Machine::new("").run("--version").exits(0).prints(&format!("gpuq {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn each_command_has_its_own_help_with_examples_that_parse() {
    let machine = crate::environments::activated();
    crate::environments::cuda_torch(&machine, "12.8", &crate::support::code::cuda_library("sm_90"));
    std::os::unix::fs::symlink("/bin/false", machine.write("venv/bin/activate", "").with_file_name("python3")).unwrap();
    let overview = machine.run("help").exits(0).out;
    let section = |help: &str, heading: &str| -> Vec<String> {
        let lines = help.lines().skip_while(|line| *line != heading).skip(1).take_while(|line| !line.is_empty());
        lines.map(|line| line.trim().split("  ").next().unwrap().into()).collect()
    };
    let commands = section(&overview, "Commands:");
    assert!(commands.len() > 10, "{overview}");
    for command in commands.iter().filter(|command| *command != "help") {
        let help = machine.run(&format!("{command} --help")).exits(0).out;
        assert_eq!(machine.run(&format!("help {command}")).exits(0).out, help);
        assert!(help.lines().all(|line| line.len() <= 80) && help.find("Usage:") > Some(40), "{help}");
        assert!(section(&help, "Exit codes:").starts_with(&["0".into()]), "{help}");
        let examples = section(&help, "Examples:");
        assert!(examples.len() >= 2, "{help}");
        for example in examples.iter().filter(|example| {
            example.starts_with("gpuq")
                && !example.contains('|')
                && !example.contains("--loop")
                && !example.starts_with("gpuq test")
        }) {
            let run = machine.shell(example);
            assert!(run.code != Some(2) || run.err.contains("No such file"), "{run}");
        }
    }
    let pick = machine.run("pick --help").out;
    assert!(pick.find("  -n <N>").unwrap() < pick.find("--backend").unwrap(), "{pick}");
    machine.run("keys --help").shows(&["--backend"]).omits(&["--device", "--from", "--where", "prometheus"]);
    machine.run("generate --help").omits(&["--json", "--format", "--backend"]);
}

#[test]
fn the_manual_lists_every_metric_and_no_other() {
    let names = |text: &str| -> BTreeSet<String> {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        words
            .filter(|word| word.starts_with("gpuq_gpu") || word.starts_with("gpuq_backend"))
            .map(String::from)
            .collect()
    };
    // This GPU has a value for every key, so it has a sample of every metric.
    let mut gpu = json!({"health": "ok", "throttled_by": ["thermal"], "subdevices": []});
    for key in gpuq::keys::all().filter(|key| !["health", "throttled_by"].contains(&key.name())) {
        gpu[key.name()] = json!(1);
    }
    let machine = Machine::new("");
    gpu["test.result"] = json!("pass");
    gpu["reachable"] = json!(true);
    let backends = json!([{"name": "cuda", "status": "ok", "drivers": []}]);
    machine.write("all.json", json!({"schema": 1, "backends": backends, "gpus": [gpu]}).to_string());
    let printed = machine.run("--from all.json -f prometheus").exits(0).out;
    assert_eq!(names(&printed), names(&fs::read_to_string(project("docs/fleets.md")).unwrap()));
}

#[test]
fn the_man_page_has_every_command() {
    Machine::new("").run("generate man").exits(0).shows(&[
        ".TH gpuq 1",
        "gpuq doctor",
        "gpuq arch \\-\\-for",
        "EXIT STATUS",
        "memory.total",
    ]);
}

#[test]
fn the_schema_refuses_a_wrong_type() {
    let schema = Machine::new("").run("generate schema").exits(0).json();
    let mut snapshot = Machine::nvidia(1).run("--json").json();
    snapshot["gpus"][0]["memory"]["total"] = "141 GB".into();
    assert!(!jsonschema::is_valid(&schema, &snapshot));
}

#[test]
fn bash_completes_keys_in_a_list() {
    let machine = Machine::new("");
    let complete = |words: &str| {
        machine.shell(&format!(
            "source <(gpuq generate bash); COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _gpuq gpuq \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[@]}}\""
        ))
    };
    complete("gpuq -q name,memory.fr").prints("name,memory.free\n");
    complete("gpuq check pci.wi").prints("pci.width\n");
    complete("gpuq doc").prints("doctor\n");
    for shell in ["zsh", "fish"] {
        machine.run(&format!("generate {shell}")).exits(0).shows(&["memory.free"]).lacks(&["GPUQ_KEY"]);
    }
}

/// Run with `UPDATE_DOCS=1` to rewrite the table.
#[test]
fn the_keys_page_matches_the_catalog() {
    const HEADER: &str = "| Key | Unit | Meaning | From |\n|---|---|---|---|\n";
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let row = |key: &serde_json::Value| {
        let sources: Vec<String> =
            key["sources"].as_array().unwrap().iter().map(|source| format!("`{}`", text(source))).collect();
        let list = if key["list"] == true { " list" } else { "" };
        let marks = [(key["nature"] != "static", text(&key["nature"])), (key["active"] == true, "active".into())];
        let marks: String = marks.into_iter().filter(|mark| mark.0).map(|mark| format!(" *({})*", mark.1)).collect();
        format!(
            "| `{}` | {}{list} | {}{marks} | {} |\n",
            text(&key["key"]),
            text(&key["unit"]),
            text(&key["meaning"]),
            sources.join(", ")
        )
    };
    let table: String = Machine::new("").run("keys --json").json().as_array().unwrap().iter().map(row).collect();
    let page = fs::read_to_string(project("docs/keys.md")).unwrap();
    let expected = format!("{}{HEADER}{table}", page.split(HEADER).next().unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(project("docs/keys.md"), &expected).unwrap();
    } else {
        assert!(page == expected, "docs/keys.md is out of date: run UPDATE_DOCS=1 cargo test keys_page");
    }
}
