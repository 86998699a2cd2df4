//! Rules for the structure of the source code that the compiler does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::project;

/// The top-level modules. Each may import only the modules that come before it in this list.
const LAYERS: [&str; 14] = [
    "model",
    "os",
    "runner",
    "backend",
    "code",
    "environment",
    "vendor_spec",
    "catalogue",
    "diagnosis",
    "format",
    "query",
    "analysis",
    "survey",
    "cli",
];

/// Returns the code of each of the library's source files, without tests and comments.
fn library() -> BTreeMap<PathBuf, String> {
    fn visit(directory: &Path, files: &mut BTreeMap<PathBuf, String>) {
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                visit(&path, files);
            } else if path.extension().unwrap() == "rs" && !path.ends_with("tests.rs") && !path.ends_with("testing.rs")
            {
                let text = fs::read_to_string(&path).unwrap();
                let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
                let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
                files.insert(path.strip_prefix(project("src")).unwrap().into(), code);
            }
        }
    }
    let mut files = BTreeMap::new();
    for layer in LAYERS {
        visit(&project("src").join(layer), &mut files);
    }
    files
}

/// Returns the names that follow `prefix` in the code, either as a single name or as a list in braces.
fn named_after<'a>(prefix: &str, code: &'a str) -> BTreeSet<&'a str> {
    let is_not_in_name = |c: char| !c.is_alphanumeric() && c != '_';
    let names = |rest: &'a str| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(is_not_in_name).collect(),
        None => vec![rest.split(is_not_in_name).next().unwrap()],
    };
    code.split(prefix).skip(1).flat_map(names).collect()
}

#[test]
fn imports_point_only_to_earlier_layers() {
    for (file, code) in library() {
        let own = LAYERS.iter().position(|layer| file.starts_with(layer)).unwrap();
        let imported = named_after("crate::", &code);
        assert_eq!(LAYERS[own + 1..].iter().find(|later| imported.contains(*later)), None, "{file:?}");
    }
}

#[test]
fn the_files_of_a_directory_have_no_import_cycle() {
    let files = library();
    let siblings = |file: &PathBuf| -> Vec<PathBuf> {
        let names = named_after("super::", &files[file]).into_iter();
        names.map(|name| file.with_file_name(format!("{name}.rs"))).filter(|other| files.contains_key(other)).collect()
    };
    // Repeatedly remove a file that imports no remaining file. Any file that is left is in a cycle, or depends on one.
    let mut left: Vec<&PathBuf> = files.keys().collect();
    while let Some(free) = left.iter().position(|file| siblings(file).iter().all(|other| !left.contains(&other))) {
        left.remove(free);
    }
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn only_os_and_cli_contain_os_specific_code() {
    for (file, code) in library()
        .into_iter()
        .filter(|(file, _)| !file.starts_with("os") && !file.starts_with("cli") && !file.ends_with("bindings.rs"))
    {
        let marks = ["target_os", "cfg(unix", "cfg(windows", "libc::", "rustix::", "std::os::", "\"sys/", "\"proc/"];
        assert_eq!(marks.iter().find(|mark| code.contains(*mark)), None, "{file:?}");
    }
}
