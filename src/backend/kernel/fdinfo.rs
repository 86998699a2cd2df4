//! Parses the usage statistics of one DRM client from `/proc/PID/fdinfo`. The kernel's drm-usage-stats document
//! describes the format.

use crate::model::PciAddress;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClientStats {
    pub address: Option<PciAddress>,
    /// The DRM client ID. Several file descriptors, and several processes, can share one client.
    pub client: Option<u64>,
    /// amdgpu's ID for the client's address space. KFD, AMD's compute driver, may report the same ID.
    pub pasid: Option<u64>,
    /// The client's VRAM usage in bytes. An Intel GPU without VRAM does not report it.
    pub vram: Option<u64>,
    /// The client's system memory usage in bytes.
    pub gtt: Option<u64>,
    pub engines: Vec<Engine>,
}

/// A client's usage of one engine class, such as the copy engines.
#[derive(Clone, Debug, PartialEq)]
pub struct Engine {
    pub class: String,
    /// The time that the engines have worked for the client: in cycles if `total_cycles` is present, and otherwise in
    /// nanoseconds.
    pub busy: u64,
    /// The total number of elapsed GPU cycles, whether busy or idle.
    pub total_cycles: Option<u64>,
    pub count: u64,
}

impl ClientStats {
    pub fn parse(text: &str) -> ClientStats {
        let lines: Vec<(&str, &str)> =
            text.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| (name, value.trim())).collect();
        let value = |wanted: &str| lines.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value);
        let number = |name: &str| parse_quantity(value(name)?);
        // Each tile has its own memory region, such as `vram0` and `vram1`. The regions are summed.
        let size = |regions: &[&str]| {
            let is_region = |name: &str| regions.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit()));
            let sizes = lines.iter().filter(|(name, _)| is_region(name)).filter_map(|(_, value)| parse_quantity(value));
            sizes.reduce(u64::saturating_add)
        };
        let engine = |&(name, value): &(&str, &str)| {
            let (class, total_cycles) = match name.strip_prefix("drm-cycles-") {
                Some(class) => (class, Some(number(&format!("drm-total-cycles-{class}"))?)),
                None => (name.strip_prefix("drm-engine-").filter(|class| !class.starts_with("capacity-"))?, None),
            };
            let count = number(&format!("drm-engine-capacity-{class}")).unwrap_or(1).max(1);
            Some(Engine { class: class.into(), busy: parse_quantity(value)?, total_cycles, count })
        };
        ClientStats {
            address: value("drm-pdev").and_then(PciAddress::parse),
            client: number("drm-client-id"),
            pasid: number("pasid").filter(|&pasid| pasid != 0),
            // Prefer amdgpu's `drm-memory-*` lines, which give the resident size. Its `drm-total-*` lines also count
            // evicted buffers.
            vram: size(&["drm-memory-vram"]).or_else(|| size(&["drm-total-vram", "drm-total-local"])),
            gtt: size(&["drm-memory-gtt"]).or_else(|| size(&["drm-total-gtt", "drm-total-system", "drm-total-memory"])),
            engines: lines.iter().filter_map(engine).collect(),
        }
    }
}

/// Parses a number with an optional unit, and returns it in bytes or nanoseconds.
fn parse_quantity(text: &str) -> Option<u64> {
    let (number, unit) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    let size = match unit.trim() {
        "" | "ns" => 1,
        "KiB" => 1 << 10,
        "MiB" => 1 << 20,
        "GiB" => 1 << 30,
        _ => return None,
    };
    number.parse::<u64>().ok()?.checked_mul(size)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn parses_the_memory_lines_of_each_driver() {
        let memory = |text: &str| {
            let stats = ClientStats::parse(text);
            (stats.vram, stats.gtt)
        };
        let amdgpu = "drm-total-vram:\t9 KiB\ndrm-memory-vram:\t4 KiB\ndrm-memory-gtt: \t2 KiB\ndrm-total-gtt:\t3 KiB";
        assert_eq!(memory(amdgpu), (Some(4096), Some(2048)));
        let i915 = "drm-total-system0:\t7\ndrm-total-local0:\t1 MiB\ndrm-total-stolen-local0:\t8 KiB";
        assert_eq!(memory(i915), (Some(1 << 20), Some(7)));
        let xe =
            "drm-total-gtt:\t1\ndrm-total-system:\t2\ndrm-total-vram0:\t4\ndrm-total-vram1:\t8\ndrm-shared-vram0:\t4";
        assert_eq!(memory(xe), (Some(12), Some(3)));
        assert_eq!(memory("drm-total-system0:\t0\ndrm-total-cycles-rcs:\t5"), (None, Some(0)));
        assert_eq!(memory("drm-total-vram0:\t4 furlongs"), (None, None));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn parses_a_line_among_arbitrary_text(before: String, after: String, kib: u32, busy: u64) {
            let text = format!("{before}\ndrm-memory-vram:\t{kib} KiB\ndrm-engine-copy:\t{busy} ns\n{after}");
            let stats = ClientStats::parse(&text);
            prop_assert_eq!(stats.vram, Some(u64::from(kib) << 10));
            prop_assert_eq!(stats.engines, [Engine { class: "copy".into(), busy, total_cycles: None, count: 1 }]);
        }
    }
}
