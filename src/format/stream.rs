//! Reading and writing snapshots as bytes.

use std::io::{self, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::limits::{self, MAX_HOSTS};
use super::missing_hosts::MissingHosts;
use super::{documents, labels};
use crate::model::{Error, Snapshot};

impl Snapshot {
    /// The snapshot as one line of JSON, which every later gpuq can read.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every map in a snapshot has text for keys")
    }

    /// Reads one snapshot, however it was saved: see [`read_all`](Self::read_all).
    pub fn from_json(bytes: impl AsRef<[u8]>) -> Result<Snapshot, Error> {
        let snapshots = Snapshot::read_all(bytes).into_iter().collect::<Result<Vec<_>, _>>()?;
        match <[Snapshot; 1]>::try_from(snapshots) {
            Ok([snapshot]) => Ok(snapshot),
            Err(several) => Err(Error::bad_snapshot(format!("it holds {} snapshots, and not one", several.len()))),
        }
    }

    /// Reads every snapshot in a file's bytes. One that is broken costs only itself, and there is one outcome at least.
    ///
    /// A byte-order mark, UTF-16 and a login banner change nothing. The labelled lines of `clush` and `srun --label`
    /// are pulled apart, and a label becomes its snapshot's title. A host that gave no snapshot is an error.
    pub fn read_all(bytes: impl AsRef<[u8]>) -> Vec<Result<Snapshot, Error>> {
        Snapshot::read_file(bytes.as_ref())
    }

    /// Like [`read_all`](Self::read_all), but reads a file or a pipe to its end. The limit on its size is 1 GiB.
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
    let see = |label: &str, line: &[u8], snapshots| missing_hosts.see(label, line, snapshots);
    for (label, text) in labels::split(BufReader::with_capacity(64 << 10, text), see)? {
        outcomes.extend(missing_hosts.record(label, &text, documents::read(&text)));
        if outcomes.len() > MAX_HOSTS {
            outcomes.truncate(MAX_HOSTS);
            return Err(limits::too_many("documents"));
        }
    }
    let has_no_document = outcomes.is_empty();
    outcomes.extend(missing_hosts.absences(has_no_document).into_iter().map(Err));
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    fn document(host: &str, name: &str) -> String {
        json!({"schema": 1, "host": {"name": host}, "gpus": [{"index": 0, "name": name, "memory": {"total": 5}, "missing": {"uuid": "none"}}]}).to_string()
    }

    fn names(bytes: &[u8]) -> Vec<Result<String, Error>> {
        Snapshot::read_all(bytes).into_iter().map(|outcome| outcome.map(|snapshot| snapshot.gpus[0].title())).collect()
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_bytes_give_a_snapshot_or_a_cause(bytes in prop_oneof![any::<Vec<u8>>(), "[{}\\[\\]\":,a1 \n-]{0,60}".prop_map(String::into_bytes)]) {
            prop_assert!(!Snapshot::read_all(bytes).is_empty());
        }

        #[test]
        fn damage_to_one_document_spares_the_next(cut: prop::sample::Index, at: prop::sample::Index, byte in 1u8..0xef) {
            let mut first = document("a", "first").into_bytes();
            *at.get_mut(&mut first) = byte;
            first.truncate(cut.index(first.len()) + 1);
            let found = Snapshot::read_all([&first[..], b"\n", document("b", "second").as_bytes()].concat());
            prop_assert!(found.iter().flatten().any(|snapshot| snapshot.host.name.as_deref() == Some("b")));
        }

        #[test]
        fn labelled_pieces_of_any_length_are_joined(first: String, second: String, length in 1usize..80) {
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
        fn a_second_snapshot_is_read_or_named_whatever_starts_its_lines(prefix in "[ -~]{0,6}", is_first: bool) {
            let pretty = format!("{:#}", document("b", "second").parse::<serde_json::Value>().unwrap());
            let mut both = [document("a", "first") + "\n", pretty.lines().map(|line| format!("{prefix}{line}\n")).collect()];
            both.rotate_left(is_first.into());
            let found = names(both.concat().as_bytes());
            prop_assert!(found.contains(&Ok("second".into())) || found.iter().any(Result::is_err), "{found:?}");
        }

        #[test]
        fn a_snapshot_survives_being_written_again(name: String, foreign in "[a-z]{1,4}x(\\.[a-z]{1,3}){0,3}", value: u64) {
            let mut json: serde_json::Value = serde_json::from_str(&document("h", &name)).unwrap();
            json["gpus"][0][&foreign] = value.into();
            let read = |text: String| Snapshot::from_json(text).unwrap();
            let first = read(json.to_string());
            prop_assert_eq!(read(first.to_json()), first);
        }
    }
}
