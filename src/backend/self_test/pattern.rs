//! The CPU's version of the calculations in `kernels.cl`.

use std::hash::{BuildHasher, RandomState};

/// A sequence of words that depends on the position. The step is odd, so no word repeats within a buffer.
#[derive(Clone, Copy)]
pub struct Pattern {
    pub seed: u32,
    pub step: u32,
}

impl Pattern {
    /// Returns a new pattern, so that data from an earlier step or run cannot pass.
    pub fn random() -> Pattern {
        let bits = RandomState::new().hash_one(0);
        Pattern { seed: bits as u32, step: (bits >> 32) as u32 | 1 }
    }

    /// Returns the pattern that has the opposite value in every bit.
    pub fn inverted(self) -> Pattern {
        Pattern { seed: !self.seed, step: self.step.wrapping_neg() }
    }

    pub fn word(self, position: u32) -> u32 {
        self.seed.wrapping_add(position.wrapping_mul(self.step))
    }
}

/// Returns the result of `gpuq_compute` for one work-item.
pub fn computed(input: u32, seed: u32, item: u32, rounds: u32) -> u32 {
    (0..rounds).fold(input ^ seed, |x, _| {
        let x = (x ^ x >> 15).wrapping_mul(2654435761).wrapping_add(item);
        x.wrapping_add((((x >> 21) as f32 + 0.5) * (x & 2047) as f32).to_bits())
    })
}

/// Returns how many of the words differ from the expected ones and which bits differ, or `None` if all are correct.
pub fn compare(words: &[u32], expected: impl Fn(u32) -> u32) -> Option<(usize, u32)> {
    let differences = (0..).zip(words).map(|(position, word)| word ^ expected(position));
    let (count, bits) = differences.fold((0, 0), |(count, all), bits| (count + usize::from(bits != 0), all | bits));
    (count > 0).then_some((count, bits))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn the_inverted_pattern_flips_every_bit(seed: u32, step: u32, position: u32) {
            let pattern = Pattern { seed, step: step | 1 };
            prop_assert_eq!(pattern.inverted().word(position), !pattern.word(position));
        }
    }
}
