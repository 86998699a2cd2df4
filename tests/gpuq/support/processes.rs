//! Processes in a synthetic `/proc`.

use std::fs;
use std::os::unix::fs::symlink;

use super::Machine;

impl Machine {
    /// Adds a process. Each of `files` is a path and the lines that its driver adds to fdinfo. Descriptors start at 3.
    pub fn add_process(&self, pid: u32, name: &str, uid: u32, files: &[(&str, &str)]) {
        self.write("etc/passwd", "root:x:0:0::/root:/bin/sh\ntrainer:x:1000:1000::/home/trainer:/bin/sh\n");
        self.write(&format!("proc/{pid}/comm"), format!("{name}\n"));
        self.write(&format!("proc/{pid}/cmdline"), format!("{name}\0--token=SECRET\0"));
        self.write(&format!("proc/{pid}/status"), format!("Name:\tx\nPPid:\t1\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\n"));
        fs::create_dir_all(self.path(&format!("proc/{pid}/fd"))).unwrap();
        for (descriptor, (path, fdinfo)) in (3..).zip(files) {
            symlink(path, self.path(&format!("proc/{pid}/fd/{descriptor}"))).unwrap();
            self.write(&format!("proc/{pid}/fdinfo/{descriptor}"), format!("pos:\t0\nflags:\t02\n{fdinfo}"));
        }
    }

    /// Sets whether gpuq runs in the host's PID namespace or in a container's.
    pub fn set_pid_namespace(&self, is_host: bool) {
        self.add_process(1, "init", 0, &[]);
        fs::create_dir_all(self.path("proc/self/ns")).unwrap();
        let name = if is_host { "pid:[4026531836]" } else { "pid:[4026532999]" };
        symlink(name, self.path("proc/self/ns/pid")).unwrap();
    }
}
