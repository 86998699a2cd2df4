//! Takes a survey without calling `init`, as a plugin must. Its argument is the probe program.

fn main() -> Result<(), gpuq::Error> {
    let survey = gpuq::Survey::all().probe_program(std::env::args().nth(1).unwrap());
    println!("{}", survey.run()?.gpus[0].get(gpuq::keys::USABLE).unwrap());
    Ok(())
}
