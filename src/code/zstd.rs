//! Decompresses only the beginning of a zstd frame.

use std::io::{self, BufReader};

use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::span::{Span, damaged};

/// Returns at least the first `min_size` decompressed bytes of a frame, or all of them if there are fewer.
///
/// Until the frame ends, the decoder keeps the most recent output (the zstd window) to itself, and the window of an AMD
/// offload bundle can be gigabytes. To get the output early, this function ends the frame by passing the decoder an
/// empty last block and a dummy checksum, which is not verified.
pub fn read_prefix(compressed: Span, min_size: usize) -> io::Result<Vec<u8>> {
    const END_OF_FRAME: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];
    compressed.meter.spend(2 * min_size as u64)?;
    let (mut decoder, mut compressed) = (FrameDecoder::new(), BufReader::new(compressed));
    decoder.set_max_window_size(u64::MAX);
    let mut decode = || {
        decoder.init(&mut compressed)?;
        let has_ended = decoder.decode_blocks(&mut compressed, BlockDecodingStrategy::UptoBytes(min_size))?;
        if has_ended { Ok(true) } else { decoder.decode_blocks(&END_OF_FRAME[..], BlockDecodingStrategy::All) }
    };
    decode().map_err(|_| damaged("compressed code cannot be unpacked"))?;
    Ok(decoder.collect().unwrap_or_default())
}
