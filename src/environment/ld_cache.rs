//! A parser for `/etc/ld.so.cache`, glibc's index of the system's libraries.

use std::collections::HashMap;
use std::path::PathBuf;

const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const HEADER_SIZE: usize = 48;
const ENTRY_SIZE: usize = 24;

/// Returns the paths of each library name, in the order in which the dynamic linker tries them.
pub fn parse(file: &[u8]) -> Option<HashMap<String, Vec<PathBuf>>> {
    // Before glibc 2.32, a table in an older format comes first.
    let cache = &file[memchr::memmem::find(file, MAGIC)?..];
    let number = |at: usize| Some(u32::from_ne_bytes(*cache.get(at..)?.first_chunk()?) as usize);
    let text = |at: usize| std::ffi::CStr::from_bytes_until_nul(cache.get(number(at)?..)?).ok()?.to_str().ok();
    let mut libraries: HashMap<String, Vec<PathBuf>> = HashMap::new();
    for entry in (0..number(MAGIC.len())?).map(|position| HEADER_SIZE + position * ENTRY_SIZE) {
        // An entry holds flags, and then the offsets of the library's name and of its path.
        libraries.entry(text(entry + 4)?.into()).or_default().push(text(entry + 8)?.into());
    }
    Some(libraries)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_cache_is_read_whole_or_not_at_all(old_table in "[a-z]{0,9}", cut in 1usize..90) {
            let numbers = [1, 0, 0, 0, 0, 0, 0, 0x303, 72, 77, 0, 0, 0].map(u32::to_ne_bytes).concat();
            let file = [old_table.as_bytes(), MAGIC, &numbers, b"a.so\0/lib/a.so\0"].concat();
            prop_assert_eq!(&parse(&file).unwrap()["a.so"], &[PathBuf::from("/lib/a.so")]);
            prop_assert!(parse(&file[..file.len().saturating_sub(cut)]).is_none());
        }
    }
}
