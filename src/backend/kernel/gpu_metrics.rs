//! Parses amdgpu's binary sysfs file `gpu_metrics`, whose layout depends on the version in its header.

const HEADER_BYTES: usize = 4;
const XGMI_LINKS: usize = 8;
/// The byte offset of the xGMI link states in versions 1.7 and 1.8 of the file.
const XGMI_STATUS_OFFSET: usize = 264;
/// The ID of the attribute that holds the xGMI link states in version 1.9, where the file is a list of attributes.
const XGMI_STATUS_ATTRIBUTE: u64 = 31;

/// Returns the state of each xGMI link, if this version of the file has them.
pub fn xgmi_link_status(file: &[u8]) -> Option<Vec<u32>> {
    let states = match file.get(2..HEADER_BYTES)? {
        [1, 7 | 8] => file.get(XGMI_STATUS_OFFSET..XGMI_STATUS_OFFSET + 2 * XGMI_LINKS)?,
        [1, 9] => attribute(file.get(HEADER_BYTES + 4..)?, XGMI_STATUS_ATTRIBUTE)?,
        _ => return None,
    };
    Some(states.chunks_exact(2).map(|bytes| u16::from_le_bytes([bytes[0], bytes[1]]).into()).collect())
}

/// Returns the bytes of the attribute with the given ID, if its values are 16-bit. Each attribute has a 64-bit header
/// with its count, ID and type, followed by its values.
fn attribute(mut list: &[u8], wanted: u64) -> Option<&[u8]> {
    loop {
        let (encoding, rest) = list.split_first_chunk()?;
        let encoding = u64::from_le_bytes(*encoding);
        // Types 0 to 7 are u8, i8, u16, i16, u32, i32, u64 and i64, so a value has `1 << (type / 2)` bytes.
        let (count, id, size) = (encoding & 0x3ff, encoding >> 10 & 0x3ff, 1 << ((encoding >> 20 & 0xf) / 2));
        let (values, rest) = rest.split_at_checked(count as usize * size)?;
        if id == wanted {
            return (size == 2).then_some(values);
        }
        list = rest;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_states_are_found_after_any_attributes(
            others in prop::collection::vec((0..31u64, 0..8u64, 0..9u64), 0..9),
            states: [u16; 8],
            cut: prop::sample::Index,
        ) {
            let mut file = vec![0, 0, 1, 9, 0, 0, 0, 0];
            for (id, kind, count) in others {
                file.extend((count | id << 10 | kind << 20).to_le_bytes());
                file.extend(vec![0xff; (count as usize) << (kind / 2)]);
            }
            file.extend((8 | XGMI_STATUS_ATTRIBUTE << 10 | 2 << 20).to_le_bytes());
            file.extend(states.iter().flat_map(|state| state.to_le_bytes()));
            prop_assert_eq!(xgmi_link_status(&file), Some(states.map(u32::from).into()));
            prop_assert_eq!(xgmi_link_status(&file[..cut.index(file.len())]), None);
        }
    }
}
