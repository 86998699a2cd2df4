//! How tiles relate to their card. A tile's UUID is its card's, but for the last byte: 0 for the card, and the tile's
//! number plus one for a tile.

use super::chips;
use super::visibility::{self, VISIBILITY_VARIABLE};
use crate::model::{DeviceReport, Host, Missing, Reading, Snapshot, Vendor, keys};

/// No Intel card has more.
const MAX_TILES: u32 = 4;

pub fn tile_in_uuid(digits: &str) -> Option<(u32, String)> {
    let (start, last_byte) = digits.split_at_checked(30)?;
    let last_byte = u32::from_str_radix(last_byte, 16).ok()?;
    (1..=MAX_TILES).contains(&last_byte).then(|| (last_byte - 1, format!("{start}00")))
}

pub fn card_uuid(card: &DeviceReport) -> Option<String> {
    let with_dashes = card.subdevices.first()?.facts.text(keys::UUID)?;
    Some(format!("{}00", with_dashes.get(..34)?))
}

pub fn add_up(card: &DeviceReport, host: &Host) -> Reading<()> {
    if card.subdevices.len() == 1 {
        return Err(Missing::other(format!("only one tile is in sight ({})", host.assignment(VISIBILITY_VARIABLE.0))));
    }
    Ok(())
}

/// The driver presents the one tile that a mask leaves as if it were its whole card, and only some say so in its UUID.
pub fn is_whole_card(card: &DeviceReport, host: &Host) -> Reading<()> {
    if chips::has_two_tiles(card) && visibility::may_name_a_tile(host) {
        return Err(Missing::other(format!(
            "under {} this may be one tile of the card",
            host.assignment(VISIBILITY_VARIABLE.0)
        )));
    }
    Ok(())
}

/// Under `EnableImplicitScaling=0`, the driver gives one tile's figures for a card that has more.
pub fn count_every_tile(snapshot: &mut Snapshot) {
    for card in snapshot.gpus.iter_mut().filter(|card| card.vendor() == Vendor::Intel && card.subdevices.len() > 1) {
        for key in [keys::COMPUTE_UNITS, keys::MEMORY_TOTAL] {
            let of_tiles: Option<Vec<u64>> = card.subdevices.iter().map(|tile| tile.facts.get(key)).collect();
            if let Some(of_tiles) = of_tiles.filter(|of_tiles| card.facts.get(key) == Some(of_tiles[0])) {
                card.facts.set(key, of_tiles.into_iter().fold(0, u64::saturating_add));
            }
        }
    }
}
