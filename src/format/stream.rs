//! The public methods that write a snapshot as JSON and read snapshots from bytes or files.

use std::io::{self, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::limits::{self, MAX_HOSTS};
use super::missing_hosts::MissingHosts;
use super::{documents, labels};
use crate::model::{Error, Snapshot};

impl Snapshot {
    /// Returns the snapshot as one line of JSON, which this and every newer version of gpuq can read.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every map in a snapshot has string keys")
    }

    /// Parses exactly one snapshot, in any of the forms that [`read_all`](Self::read_all) accepts.
    ///
    /// # Errors
    ///
    /// Fails if the input has no snapshot, has several, or has any part for which `read_all` returns an error.
    pub fn from_json(bytes: impl AsRef<[u8]>) -> Result<Snapshot, Error> {
        let snapshots = Snapshot::read_all(bytes).into_iter().collect::<Result<Vec<_>, _>>()?;
        match <[Snapshot; 1]>::try_from(snapshots) {
            Ok([snapshot]) => Ok(snapshot),
            Err(several) => Err(Error::bad_snapshot(format!("expected one snapshot, but found {}", several.len()))),
        }
    }

    /// Parses every snapshot in `bytes`, and returns at least one result. A broken snapshot becomes an error and does
    /// not affect the others.
    ///
    /// The input may be UTF-8 or UTF-16, and may contain a byte-order mark and login banners. Lines that start with
    /// `HOST: ` or `TASK: `, as `clush` and `srun --label` print them, are grouped by that prefix, which becomes the
    /// snapshot's title. A host that returned no snapshot becomes an error.
    pub fn read_all(bytes: impl AsRef<[u8]>) -> Vec<Result<Snapshot, Error>> {
        Snapshot::read_file(bytes.as_ref())
    }

    /// Reads a file or a pipe to its end, and parses it as [`read_all`](Self::read_all) does. An input larger than 1
    /// GiB is an error.
    pub fn read_file(file: impl Read) -> Vec<Result<Snapshot, Error>> {
        let mut outcomes = Vec::new();
        if let Err(error) = read_into(&mut outcomes, file) {
            outcomes.push(Err(Error::bad_snapshot(error.to_string())));
        }
        outcomes
    }
}

fn read_into(outcomes: &mut Vec<Result<Snapshot, Error>>, file: impl Read) -> io::Result<()> {
    // UTF-8 is passed through as bytes, because `srun` may split a character across two lines.
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let mut missing_hosts = MissingHosts::default();
    let on_line = |label: &str, line: &[u8], snapshots| missing_hosts.add_line(label, line, snapshots);
    for (label, text) in labels::split(BufReader::with_capacity(64 << 10, text), on_line)? {
        outcomes.extend(missing_hosts.record(label, &text, documents::read(&text)));
        if outcomes.len() > MAX_HOSTS {
            outcomes.truncate(MAX_HOSTS);
            return Err(limits::too_many("documents"));
        }
    }
    outcomes.extend(missing_hosts.into_errors(outcomes.is_empty()).into_iter().map(Err));
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    fn document(host: &str, name: &str) -> String {
        let gpu = json!({"index": 0, "name": name, "memory": {"total": 5}, "missing": {"uuid": "none"}});
        json!({"schema": 1, "host": {"name": host}, "gpus": [gpu]}).to_string()
    }

    fn names(bytes: &[u8]) -> Vec<Result<String, Error>> {
        Snapshot::read_all(bytes).into_iter().map(|outcome| outcome.map(|snapshot| snapshot.gpus[0].title())).collect()
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_bytes_give_a_snapshot_or_an_error(
            bytes in prop_oneof![any::<Vec<u8>>(), "[{}\\[\\]\":,a1 \n-]{0,60}".prop_map(String::into_bytes)],
        ) {
            prop_assert!(!Snapshot::read_all(bytes).is_empty());
        }

        #[test]
        fn damage_affects_only_one_document(cut: prop::sample::Index, at: prop::sample::Index, byte in 1u8..0xef) {
            let mut first = document("a", "first").into_bytes();
            *at.get_mut(&mut first) = byte;
            first.truncate(cut.index(first.len()) + 1);
            let found = Snapshot::read_all([&first[..], b"\n", document("b", "second").as_bytes()].concat());
            prop_assert!(found.iter().flatten().any(|snapshot| snapshot.host.name.as_deref() == Some("b")));
        }

        #[test]
        fn labeled_pieces_of_any_length_are_joined(first: String, second: String, length in 1usize..80) {
            let [a, b] = [&first, &second].map(|name| document("h", name).into_bytes());
            let (mut a, mut b, mut lines) = (a.chunks(length), b.chunks(length), Vec::new());
            while let pieces @ ([Some(_), _] | [_, Some(_)]) = [a.next(), b.next()] {
                for (label, piece) in [" 9: ", "10: "].iter().zip(pieces) {
                    piece.into_iter().for_each(|piece| lines.extend([label.as_bytes(), piece, b"\n"].concat()));
                }
            }
            prop_assert_eq!(names(&lines), [Ok(first), Ok(second)]);
        }

        #[test]
        fn a_second_snapshot_is_read_or_reported_with_any_line_prefix(prefix in "[ -~]{0,6}", is_first: bool) {
            let pretty = format!("{:#}", document("b", "second").parse::<serde_json::Value>().unwrap());
            let second = pretty.lines().map(|line| format!("{prefix}{line}\n")).collect();
            let mut both = [document("a", "first") + "\n", second];
            both.rotate_left(is_first.into());
            let found = names(both.concat().as_bytes());
            prop_assert!(found.contains(&Ok("second".into())) || found.iter().any(Result::is_err), "{found:?}");
        }

        #[test]
        fn a_snapshot_round_trips(name: String, foreign in "[a-z]{1,4}x(\\.[a-z]{1,3}){0,3}", value: u64) {
            let mut json: serde_json::Value = serde_json::from_str(&document("h", &name)).unwrap();
            json["gpus"][0][&foreign] = value.into();
            let read = |text: String| Snapshot::from_json(text).unwrap();
            let first = read(json.to_string());
            prop_assert_eq!(read(first.to_json()), first);
        }
    }
}
