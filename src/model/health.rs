//! [`Health`], the overall health status of a GPU.

use super::words::words;

words! {
    /// The overall health of a GPU, based on the health data that its driver reports.
    pub enum Health {
        /// No health check found a problem.
        Ok = "ok",
        /// The GPU works, but has a problem that should be investigated.
        Warning = "warning",
        /// The GPU has a serious problem and should not be given work.
        Fault = "fault",
    }
}

impl Health {
    pub(crate) fn named(name: &str) -> Health {
        let known = [Health::Ok, Health::Warning, Health::Fault].into_iter().find(|known| known.name() == name);
        known.unwrap_or_else(|| Health::Other(name.into()))
    }
}
