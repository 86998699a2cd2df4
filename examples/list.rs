use std::time::Duration;

use gpuq::{Survey, keys};

fn main() -> Result<(), gpuq::Error> {
    // gpuq calls the vendors' libraries in child processes that rerun this program. Each child does its work here.
    gpuq::init();

    let survey = Survey::of(&[&keys::NAME, &keys::MEMORY_TOTAL]).timeout(Duration::from_secs(10));
    let snapshot = survey.run()?;
    for gpu in &snapshot.gpus {
        match gpu.get(keys::MEMORY_TOTAL) {
            Ok(bytes) => println!("GPU {}: {}, {} MiB", gpu.label(), gpu.title(), bytes >> 20),
            Err(reason) => println!("GPU {}: {}, memory unknown: {reason}", gpu.label(), gpu.title()),
        }
    }
    for failure in snapshot.failures() {
        eprintln!("{}", failure.summary());
    }
    Ok(())
}
