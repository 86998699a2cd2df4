//! The commands that install software on each Linux distribution, for use in remedies.
//!
//! A distribution or release without a row gets only the link to the software's installation page. Derivatives such as
//! Linux Mint have no rows, because their release numbers do not show which packages they have.

use std::ops::RangeInclusive;

use Distribution::*;

use crate::model::Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Debian,
    Ubuntu,
    Fedora,
    /// Red Hat Enterprise Linux and its rebuilds.
    Rhel,
    Arch,
}

/// How each distribution's `PRETTY_NAME` in os-release(5) starts. The release number follows, except on Arch Linux.
const NAMES: [(&str, Distribution); 7] = [
    ("Debian GNU/Linux ", Debian),
    ("Ubuntu ", Ubuntu),
    ("Fedora Linux ", Fedora),
    ("Red Hat Enterprise Linux ", Rhel),
    ("Rocky Linux ", Rhel),
    ("AlmaLinux ", Rhel),
    ("CentOS Stream ", Rhel),
];
/// The Fedora editions that are installed as an image, and to which `dnf` cannot add packages.
const IMAGE_EDITIONS: [&str; 4] = ["Silverblue", "Kinoite", "Atomic", "IoT"];

/// Returns the distribution on which the snapshot was taken, and its major release number.
pub fn distribution(host: &Host) -> Option<(Distribution, u32)> {
    let name = host.distribution.as_deref().filter(|name| !IMAGE_EDITIONS.iter().any(|word| name.contains(word)))?;
    let numbered = |&(start, distribution): &(&str, Distribution)| {
        Some((distribution, name.strip_prefix(start)?.split(['.', ' ']).next()?.parse().ok()?))
    };
    if name == "Arch Linux" { Some((Arch, 0)) } else { NAMES.iter().find_map(numbered) }
}

pub struct Software {
    /// The address of the installation instructions.
    pub page: &'static str,
    /// Each row has a distribution, the releases to which the row applies, and the command.
    commands: &'static [(Distribution, RangeInclusive<u32>, &'static str)],
}

impl Software {
    /// Returns the command that installs the software on the host, if gpuq has one.
    pub fn command(&self, host: &Host) -> Option<&'static str> {
        let (own, release) = distribution(host)?;
        self.commands.iter().find(|(name, releases, _)| *name == own && releases.contains(&release)).map(|row| row.2)
    }

    /// Returns the command for the host, if there is one, and the link to the installation page.
    pub fn instructions(&self, host: &Host) -> String {
        let command = self.command(host).map_or(String::new(), |command| format!("{command}; "));
        format!("{command}see {}", self.page)
    }
}

const LATEST: u32 = u32::MAX;
const ALL: RangeInclusive<u32> = 0..=LATEST;
const NVIDIA_GUIDE: &str = "https://docs.nvidia.com/datacenter/tesla/driver-installation-guide/";

pub const NVIDIA_DRIVER: Software = Software {
    page: NVIDIA_GUIDE,
    commands: &[
        (Debian, 12..=13, "sudo apt install linux-headers-$(uname -r) nvidia-driver, from contrib and non-free"),
        (Ubuntu, 22..=LATEST, "sudo ubuntu-drivers install"),
        (Fedora, ALL, "sudo dnf install akmod-nvidia xorg-x11-drv-nvidia-cuda, from RPM Fusion"),
        (Arch, ALL, "sudo pacman -S nvidia-open, for the default kernel"),
    ],
};

pub const PREBUILT_NVIDIA_MODULE: Software = Software {
    page: NVIDIA_GUIDE,
    commands: &[(Ubuntu, ALL, "sudo apt install linux-modules-nvidia-BRANCH-$(uname -r), for your driver's BRANCH")],
};

/// The files that are needed to build a module for the running kernel.
pub const KERNEL_HEADERS: Software = Software {
    page: NVIDIA_GUIDE,
    commands: &[
        (Debian, ALL, "sudo apt install linux-headers-$(uname -r)"),
        (Ubuntu, ALL, "sudo apt install linux-headers-$(uname -r)"),
        (Fedora, ALL, "sudo dnf install kernel-devel-$(uname -r)"),
        (Rhel, 8..=LATEST, "sudo dnf install kernel-devel-$(uname -r)"),
        (Arch, ALL, "sudo pacman -S linux-headers, for the default kernel"),
    ],
};

/// The packages of the other distributions have the driver branch in their name, or depend on the repository.
pub const LIBCUDA: Software = Software {
    page: NVIDIA_GUIDE,
    commands: &[(Debian, 12..=13, "sudo apt install libcuda1"), (Arch, ALL, "sudo pacman -S nvidia-utils")],
};

pub const CONTAINER_TOOLKIT: Software = Software {
    page: "https://docs.nvidia.com/datacenter/cloud-native/container-toolkit/latest/install-guide.html",
    commands: &[
        (Debian, ALL, "sudo apt install nvidia-container-toolkit, from NVIDIA's repository"),
        (Ubuntu, ALL, "sudo apt install nvidia-container-toolkit, from NVIDIA's repository"),
        (Fedora, ALL, "sudo dnf install nvidia-container-toolkit, from NVIDIA's repository"),
        (Rhel, 8..=LATEST, "sudo dnf install nvidia-container-toolkit, from NVIDIA's repository"),
        (Arch, ALL, "sudo pacman -S nvidia-container-toolkit"),
    ],
};

pub const HIP: Software = Software {
    page: "https://rocm.docs.amd.com/projects/install-on-linux/en/latest/",
    commands: &[
        (Debian, 12..=13, "sudo apt install libamdhip64-5, which is too old for recent GPUs"),
        (Ubuntu, 24..=25, "sudo apt install libamdhip64-5, which is too old for recent GPUs"),
        (Fedora, 40..=LATEST, "sudo dnf install rocm-hip"),
        (Arch, ALL, "sudo pacman -S hip-runtime-amd"),
    ],
};

/// The Level Zero loader and Intel's driver. Debian 13 does not have the driver.
pub const LEVEL_ZERO: Software = Software {
    page: "https://dgpu-docs.intel.com/driver/client/overview.html",
    commands: &[
        (Debian, 12..=12, "sudo apt install libze1 intel-opencl-icd"),
        (Ubuntu, 24..=LATEST, "sudo apt install libze1 libze-intel-gpu1"),
        (Fedora, 40..=LATEST, "sudo dnf install oneapi-level-zero intel-level-zero"),
        (Rhel, 10..=10, "sudo dnf install oneapi-level-zero intel-level-zero, from EPEL"),
        (Arch, ALL, "sudo pacman -S level-zero-loader intel-compute-runtime"),
    ],
};

pub const VULKAN_LOADER: Software = Software {
    page: "https://github.com/KhronosGroup/Vulkan-Loader",
    commands: &[
        (Debian, ALL, "sudo apt install libvulkan1"),
        (Ubuntu, ALL, "sudo apt install libvulkan1"),
        (Fedora, ALL, "sudo dnf install vulkan-loader"),
        (Rhel, 8..=LATEST, "sudo dnf install vulkan-loader"),
        (Arch, ALL, "sudo pacman -S vulkan-icd-loader"),
    ],
};

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn named(name: &str) -> Option<(Distribution, u32)> {
        distribution(&Host { distribution: Some(name.into()), ..Host::default() })
    }

    #[test]
    fn recognizes_only_the_distributions_whose_packages_are_known() {
        for (name, expected) in [
            ("Debian GNU/Linux 12 (bookworm)", Some((Debian, 12))),
            ("Ubuntu 24.04.3 LTS", Some((Ubuntu, 24))),
            ("Fedora Linux 42 (Workstation Edition)", Some((Fedora, 42))),
            ("Rocky Linux 9.4 (Blue Onyx)", Some((Rhel, 9))),
            ("Arch Linux", Some((Arch, 0))),
            ("Debian GNU/Linux forky/sid", None),
            ("Ubuntu Core 22", None),
            ("Fedora Linux 42.20250501.0 (Silverblue)", None),
            ("Red Hat Enterprise Linux CoreOS 418.94", None),
            ("Linux Mint 22", None),
        ] {
            assert_eq!(named(name), expected, "{name}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn reads_the_release_before_arbitrary_text(release: u32, rest: String) {
            prop_assert_eq!(named(&format!("Ubuntu {release}.{rest}")), Some((Ubuntu, release)));
        }
    }
}
