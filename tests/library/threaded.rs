//! Starts threads before it calls `init`, as a program under `#[tokio::main]` does, and then takes many surveys.

use gpuq::{Survey, keys};

fn main() {
    for _ in 0..4 {
        std::thread::spawn(std::thread::park);
    }
    gpuq::init();
    // For these keys, NVML's probe pauses until CUDA's has exited, and must then be resumed.
    let survey = Survey::of(&[&keys::USABLE, &keys::MEMORY_FREE]);
    let succeeds = |_: &u32| {
        let snapshot = survey.run().unwrap();
        snapshot.failures().next().is_none() && snapshot.gpus[0].get(keys::USABLE) == Ok(true)
    };
    println!("{}", (0..600).filter(succeeds).count());
}
