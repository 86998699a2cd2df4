//! Parsers for the files that describe an installed package: `RECORD`, `METADATA` and conda's JSON records.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;

use crate::code::names;

/// The maximum size of a metadata file. TensorFlow's `RECORD` has about 2 MiB.
const MAX_BYTES: u64 = 32 << 20;

/// Returns the sorted names in a directory, or none if it cannot be read.
pub fn entries(directory: &Path) -> Vec<String> {
    let names = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut names: Vec<String> = names.filter_map(|name| name.into_string().ok()).collect();
    names.sort();
    names
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a FIFO would block.
    match fs::metadata(path)? {
        found if !found.is_file() => Err(io::Error::other("it is not a regular file")),
        found if found.len() > MAX_BYTES => {
            Err(io::Error::other(format!("it exceeds the limit of {} MiB", MAX_BYTES >> 20)))
        }
        found => {
            let mut bytes = Vec::with_capacity(found.len() as usize);
            File::open(path)?.take(found.len()).read_to_end(&mut bytes).map(|_| bytes)
        }
    }
}

pub fn read_text(path: &Path) -> io::Result<String> {
    let text = String::from_utf8(read_bytes(path)?).ok().filter(|text| !text.contains('\0'));
    text.map(|text| text.trim_start_matches('\u{feff}').into()).ok_or_else(|| io::Error::other("it is not UTF-8 text"))
}

/// Returns a package's name in the form that pip compares: lower case, with `-` as the only separator.
pub fn normalize(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// Returns the numbers at the start of a version, such as `[2, 8, 0]` for `2.8.0+cpu` or `2.8.0rc1`.
pub fn release(version: &str) -> Vec<u32> {
    let numbers = version.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    numbers.split('.').map_while(|number| number.parse().ok()).collect()
}

/// What gpuq needs from a package's list of files.
#[derive(Debug, Default, PartialEq)]
pub struct Record {
    /// The paths of the libraries and kernel files, each with its size if that is recorded.
    pub binaries: Vec<(String, Option<u64>)>,
    /// The files and directories that the package has directly in `site-packages`.
    pub top_level: Vec<String>,
}

/// Parses a `RECORD`, in which each line is a path, a hash and a size. A path that contains a comma is quoted.
pub fn parse_record(text: &str) -> io::Result<Record> {
    let mut record = Record::default();
    for (number, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let [size, _hash, path] = line.rsplitn(3, ',').collect::<Vec<_>>()[..] else {
            return Err(io::Error::other(format!("line {} does not have three fields", number + 1)));
        };
        let path = path.trim_matches('"');
        let top = path.split('/').next().unwrap_or(path);
        if record.top_level.last().is_none_or(|last| last != top) {
            record.top_level.push(top.into());
        }
        if names::is_loadable(names::file_name(path)) {
            record.binaries.push((path.into(), size.trim().parse().ok()));
        }
    }
    if record.top_level.is_empty() { Err(io::Error::other("it is empty")) } else { Ok(record) }
}

/// Parses a `METADATA` file, and returns the normalized names of the packages that the package always requires.
pub fn parse_requirements(text: &str) -> io::Result<Vec<String>> {
    let headers = || text.lines().take_while(|line| !line.is_empty());
    if !headers().any(|line| line.starts_with("Name:")) {
        return Err(io::Error::other("it has no Name field"));
    }
    let requirements =
        headers().filter_map(|line| line.strip_prefix("Requires-Dist:")).filter(|rest| !rest.contains("extra =="));
    let name = |rest: &str| {
        normalize(rest.trim().split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next().unwrap_or(""))
    };
    Ok(requirements.map(name).collect())
}

/// One file of `conda-meta`.
#[derive(Deserialize)]
pub struct CondaRecord {
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub depends: Vec<String>,
    #[serde(default)]
    pub files: Vec<String>,
}

pub fn read_conda_record(path: &Path) -> io::Result<CondaRecord> {
    Ok(serde_json::from_slice(&read_bytes(path)?)?)
}

/// Returns the text that a line of Python such as `cuda: Optional[str] = '12.8'` assigns to `name`.
pub fn assigned_text<'a>(source: &'a str, name: &str) -> Option<&'a str> {
    source.lines().find_map(|line| {
        let (target, value) = line.split_once('=')?;
        value
            .trim()
            .strip_prefix(['\'', '"'])
            .filter(|_| target.split(':').next().map(str::trim) == Some(name))?
            .split(['\'', '"'])
            .next()
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_library_is_found_among_any_other_lines(others in prop::collection::vec("[a-z/, ]{1,20}\\.py", 0..9), size: u64, ending in "\r?\n") {
            let lines: String = others.iter().map(|path| format!("\"{path}\",,{ending}")).collect();
            let record = parse_record(&format!("{lines}\"a,b/libx.so.1\",sha256=x,{size}{ending}{lines}")).unwrap();
            prop_assert_eq!(record.binaries, [("a,b/libx.so.1".to_owned(), Some(size))]);
        }

        #[test]
        fn any_text_gives_a_result_or_an_error(text in "(Name:|Requires-Dist:|cuda|[ -~\n'=,é]){0,40}") {
            prop_assert!(parse_record(&text).ok().is_none_or(|record| !record.top_level.is_empty()));
            prop_assert_eq!(parse_requirements(&text).is_ok(), text.lines().take_while(|line| !line.is_empty()).any(|line| line.starts_with("Name:")));
            prop_assert!(assigned_text(&text, "cuda").is_none_or(|value| text.contains(value)));
        }
    }
}
