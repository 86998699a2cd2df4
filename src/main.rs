#![allow(dead_code, unused_imports)]

mod backend;
mod diagnosis;
mod join;
mod model;
mod probe;
mod survey;
mod sys;

fn main() {}

/// Property tests are quick, and give the same result on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases: 256, rng_seed: RngSeed::Fixed(0x6770_7571), failure_persistence: None, ..Config::default() }
}
