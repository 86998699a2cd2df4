//! `gpuq keys`: lists the keys, with their units, meanings and origins.

use serde::Serialize;

use super::answer::Answer;
use crate::cli::args::Format;
use crate::cli::render::{Output, grid, wrap};
use crate::{Backend, Field, KeyInfo, Nature, keys};

const OTHER_KEYS: &str = "\nThese keys are common to all GPUs.\nTo list vendor-specific keys:
  gpuq keys -b cuda   adds the keys of one backend
  gpuq keys cache     searches all keys for a word
  gpuq keys -a        lists all keys
";

#[derive(Serialize)]
struct Entry {
    key: String,
    unit: &'static str,
    list: bool,
    meaning: String,
    /// Where the value comes from: the keys that it is derived from, and then the API call or file that it is read
    /// from, if any.
    sources: Vec<&'static str>,
    nature: &'static str,
    active: bool,
}

impl Entry {
    fn new(key: &KeyInfo) -> Entry {
        Entry {
            key: key.name().into(),
            unit: key.unit().name(),
            list: key.is_list(),
            meaning: key.meaning(),
            sources: key.sources(),
            nature: key.nature().name(),
            active: key.is_active(),
        }
    }

    fn cells(&self) -> [String; 4] {
        let meaning = format!("{}{}", self.meaning, if self.active { " (needs --active)" } else { "" });
        let unit = format!("{}{}", self.unit, if self.list { " list" } else { "" });
        [self.key.clone(), unit, meaning, self.sources.join(", ")]
    }
}

pub fn answer(word: Option<&str>, backends: &[Backend], all: bool, output: Output) -> Answer {
    let is_common_only =
        output.is_terminal && output.format == Format::Text && word.is_none() && backends.is_empty() && !all;
    let word = word.unwrap_or_default().to_lowercase();
    let meaning = "The host name, available for every device".into();
    let host = Entry {
        key: Field::host_name().name().into(),
        unit: "text",
        list: false,
        meaning,
        sources: vec!["uname"],
        nature: Nature::Identifying.name(),
        active: false,
    };
    let keys = keys::all()
        .filter(|key| backends.is_empty() || key.backend().is_none_or(|backend| backends.contains(&backend)));
    let mentions = |text: &str| text.to_lowercase().contains(&word);
    let keys = keys.filter(|key| !is_common_only || key.is_common());
    let keys = keys.filter(|key| mentions(&format!("{} {}", key.name(), key.meaning())) || key.labels().any(mentions));
    let host = Some(host).filter(|host| mentions(&format!("{} {}", host.key, host.meaning)));
    let entries: Vec<Entry> = host.into_iter().chain(keys.map(Entry::new)).collect();

    let grid =
        || [["key", "unit", "meaning", "source"].map(String::from)].into_iter().chain(entries.iter().map(Entry::cells));
    let stdout = match output.format {
        Format::Json => output.json(&entries),
        Format::Csv => grid::csv(grid()),
        _ if entries.is_empty() => String::new(),
        Format::Table => grid::table(grid(), output),
        _ if output.is_terminal => {
            let lines: String = entries.iter().map(|entry| wrapped(entry, !word.is_empty(), output.width)).collect();
            lines + if is_common_only { OTHER_KEYS } else { "" }
        }
        // The last column is not aligned, because the padding would push it off the screen.
        _ => entries.iter().map(Entry::cells).map(line).collect(),
    };
    Answer::new(stdout, !entries.is_empty()).with_notes(entries.is_empty().then(|| format!("no key mentions '{word}'")))
}

fn line([key, unit, meaning, sources]: [String; 4]) -> String {
    let sources = if sources.is_empty() { sources } else { format!("  [{sources}]") };
    format!("{key:36} {unit:12} {meaning}{sources}\n")
}

/// Formats one key, wrapped to the terminal's width. The list of origins is long, so callers request it only for search
/// results.
fn wrapped(entry: &Entry, with_sources: bool, width: usize) -> String {
    const KEY_WIDTH: usize = 26;
    let [key, unit, meaning, sources] = entry.cells();
    let text = if with_sources && !sources.is_empty() { format!("{meaning} [{sources}]") } else { meaning };
    let (own_line, key) = if key.len() > KEY_WIDTH { (format!("{key}\n"), "") } else { (String::new(), &*key) };
    let start = format!("{key:KEY_WIDTH$} {unit:11} ");
    own_line + &wrap::lines(&format!("{start}{text}"), width, wrap::width(&start)).join("\n") + "\n"
}
