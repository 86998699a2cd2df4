//! Finds a process's Slurm job and container in the text of `/proc/PID/cgroup`, for cgroup v1 and v2.

/// The number of hexadecimal digits in a container's ID, and in the short form that `docker ps` shows.
const ID_LENGTH: usize = 64;
const SHORT_ID_LENGTH: usize = 12;

/// Returns the path in each line, which has the form `NUMBER:CONTROLLERS:PATH`.
fn paths(cgroups: &str) -> impl Iterator<Item = &str> {
    cgroups.lines().filter_map(|line| line.splitn(3, ':').nth(2))
}

/// Returns the job's number, or its SLUID, which Slurm uses in paths since version 26.05.
///
/// The path is `/slurm/uid_N/job_N/...` with cgroup v1, and `.../slurmstepd.scope/JOB/...` with cgroup v2. If a host
/// runs several `slurmd` daemons, the node's name is added to `slurm` or `slurmstepd.scope`.
pub fn job(cgroups: &str) -> Option<String> {
    let number = |name: &str| {
        let digits = name.strip_prefix("job_")?;
        (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| digits.to_owned())
    };
    let sluid = |name: &str| {
        let digits = name.strip_prefix('s').filter(|digits| digits.len() == 13)?;
        digits.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase()).then(|| name.to_owned())
    };
    paths(cgroups).find_map(|path| {
        let names: Vec<&str> = path.split('/').collect();
        (0..names.len()).find_map(|at| match names[at..] {
            [scope, job, ..] if scope.ends_with("slurmstepd.scope") => number(job).or_else(|| sluid(job)),
            [root, user, job, ..] if root.starts_with("slurm") && user.starts_with("uid_") => number(job),
            _ => None,
        })
    })
}

/// Returns the short ID of the outermost container, which is the one that this host's container engine lists.
///
/// The cgroup's name is the ID alone, or has the engine's name before it, as in `docker-ID.scope`, `libpod-ID.scope` and
/// `SLICE:cri-containerd:ID`. conmon, the monitor of Podman and CRI-O, has such a name but runs outside the container.
pub fn container(cgroups: &str) -> Option<String> {
    paths(cgroups).flat_map(|path| path.split('/')).filter(|name| !name.contains("conmon-")).find_map(|name| {
        let id = name.trim_end_matches(".scope").rsplit(['-', ':']).next()?;
        let is_id = id.len() == ID_LENGTH && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        is_id.then(|| id[..SHORT_ID_LENGTH].to_owned())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ID: &str = "3f4e8a1b2c9d00112233445566778899aabbccddeeff00112233445566778899";

    #[test]
    fn finds_the_job_in_each_of_slurms_layouts() {
        for (line, expected) in [
            ("0::/system.slice/slurmstepd.scope/job_4211/step_batch/user/task_0", Some("4211")),
            ("0::/system.slice/gpu1_slurmstepd.scope/job_7/step_0/user/task_0", Some("7")),
            ("0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user/task_0", Some("sEKNKTV3WPV500")),
            ("5:pids:/system.slice/slurmd.service\n4:devices:/slurm/uid_1000/job_88/step_0/task_0", Some("88")),
            ("3:freezer:/slurm_gpu1/uid_1000/job_9/step_extern", Some("9")),
            ("0::/system.slice/slurmstepd.scope/system", None),
            ("0::/user.slice/job_12/step_0", None),
            ("0::/", None),
        ] {
            assert_eq!(job(line).as_deref(), expected, "{line}");
        }
    }

    #[test]
    fn finds_the_container_in_each_engines_layout() {
        for (path, is_container) in [
            ("/system.slice/docker-ID.scope", true),
            ("/docker/ID", true),
            ("/../docker-ID.scope", true),
            ("/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-ID.scope/container", true),
            ("/system.slice/train.service/libpod-payload-ID", true),
            ("/default/ID", true),
            ("/kubepods.slice/kubepods-pod1a_2b.slice/cri-containerd-ID.scope", true),
            ("/system.slice/containerd.service/kubepods-pod1a.slice:cri-containerd:ID", true),
            ("/kubepods/burstable/pod1a-2b/crio-ID", true),
            ("/machine.slice/libpod-conmon-ID.scope", false),
            ("/system.slice/docker.service", false),
            ("/docker/IDff", false),
        ] {
            let found = container(&format!("0::{}", path.replace("ID", ID)));
            assert_eq!(found.as_deref(), is_container.then_some("3f4e8a1b2c9d"), "{path}");
        }
    }

    #[test]
    fn any_text_gives_only_letters_and_digits() {
        let pieces = "(0::|/|\n|slurm|slurmstepd\\.scope|uid_1|job_|s|[0-9a-f]{32}|[A-Z]{13}|\\PC){0,12}";
        let outcome = proptest::test_runner::TestRunner::new(crate::testing::seeded()).run(&pieces, |text| {
            prop_assert!(
                job(&text).into_iter().chain(container(&text)).all(|id| id.chars().all(char::is_alphanumeric))
            );
            Ok(())
        });
        outcome.unwrap();
    }
}
