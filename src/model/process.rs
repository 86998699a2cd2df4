//! [`Process`], an entry in the list of processes that use a GPU.

/// A process that has allocated memory on a GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Process {
    /// The process ID. Inside a container, if `name` is `None`, this may be the PID on the host, which does not
    /// identify the process inside the container.
    pub pid: u32,
    /// The name of the user who owns the process, or the numeric user ID if the user has no name.
    pub user: Option<String>,
    /// The program's name. gpuq never reads the arguments, because they can contain secrets.
    pub name: Option<String>,
    /// The memory that the process uses on this GPU, in bytes.
    pub memory: Option<u64>,
    /// The ID of the Slurm job that the process belongs to.
    pub job: Option<String>,
    /// The short ID of the container in which the process runs.
    pub container: Option<String>,
    /// The time at which the process started, in UTC and in RFC 3339 format.
    pub started: Option<String>,
}
