//! Uses every item that the library's manual and example showed in release 86b9c22, except `Condition::warning`.

use std::time::Duration;

use gpuq::{
    Arch, CanRun, Check, Field, GpuCode, Link, MissingKind, Pick, Redactor, Selection, Snapshot, Survey, can_run,
    compare, compare_gpus, diagnose, keys, outliers, pick,
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    gpuq::init();
    let survey = Survey::of(&[&keys::NAME, &keys::MEMORY_TOTAL, &keys::MEMORY_FREE, &keys::cuda::WARP_SIZE]);
    for gpu in &survey.timeout(Duration::from_secs(5)).run()?.gpus {
        match gpu.get(keys::MEMORY_FREE) {
            Ok(bytes) => assert!(bytes >> 20 > 0, "{} {}", gpu.label(), gpu.title()),
            Err(missing) if [MissingKind::Asleep, MissingKind::NotAsked].contains(&missing.kind()) => {}
            Err(missing) => panic!("{missing}"),
        }
    }
    assert_eq!(Survey::glance_at(&[&keys::NAME]).run()?.gpus.len(), 2);
    let _: (Field, Vec<Field>) = (Field::parse("name", &[])?, Field::matching("pci.*", &[])?);

    let mut snapshot = Survey::all().run()?;
    assert_eq!(snapshot.failures().map(|failure| failure.summary()).count(), 0);
    let json = snapshot.to_json();
    assert_eq!(Snapshot::from_json(&json)?.gpus.len(), 2);
    assert_eq!(Snapshot::read_all(&json).len(), Snapshot::read_file(std::io::Cursor::new(&json)).len());
    let selection = Selection::default();
    assert!(selection.absent(&snapshot).is_empty() && selection.left_out(&snapshot).is_empty());
    selection.apply(&mut snapshot);

    let (a, b) = (&snapshot.gpus[0], &snapshot.gpus[1]);
    let _: (Arch, Option<i32>) = (a.get(keys::ARCH)?, a.get(keys::hip::WARP_SIZE).ok());
    assert!(snapshot.unreachable.is_empty() && a.subdevices().is_empty() && a.facts().count() > 0);
    assert!(diagnose(&snapshot).is_healthy());
    let code = GpuCode::read(&[std::env::current_exe()?]);
    assert!(can_run(&Survey::of(CanRun::KEYS).run()?, a, &code).files.is_empty());
    assert_eq!(pick(&Survey::of(Pick::KEYS).run()?, 2)?.gpus.len(), 2);
    assert!(compare(&snapshot, &snapshot).is_empty() && compare_gpus(a, a).is_empty());
    let fleet = [snapshot.clone(), snapshot.clone(), snapshot.clone()];
    assert!(outliers(&fleet).iter().flat_map(|odd| &odd.differences).all(|difference| difference.is_split));
    assert_eq!(Check::parse("count=8", &[])?.failures(&snapshot).len(), 1);
    let to_nics: Vec<Link> = snapshot.host.nics.iter().map(|nic| Link::to_nic(a, nic)).collect();
    assert!(Link::between(a, b) != Link::Itself && a.can_access(b).is_some() && to_nics.is_empty());
    assert_ne!(Redactor::default().redacted(&snapshot).host.name, snapshot.host.name);
    Ok(())
}
