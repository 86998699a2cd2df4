//! A DRM driver's account of one client, as the kernel's drm-usage-stats describes it.

use crate::model::PciAddress;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub address: Option<PciAddress>,
    /// Several descriptors, and several processes, can share one client.
    pub client: Option<u64>,
    /// amdgpu's number for its address space, which KFD may have too.
    pub pasid: Option<u64>,
    /// Its bytes in the card's own memory. An Intel GPU that has none gives none.
    pub vram: Option<u64>,
    /// Its bytes in the system's memory.
    pub gtt: Option<u64>,
    pub engines: Vec<Engine>,
}

/// The engines of one class, such as those that copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Engine {
    pub class: String,
    /// How long they have worked for the client: in cycles if there is a `clock`, and otherwise in nanoseconds.
    pub busy: u64,
    /// The cycles that have passed.
    pub clock: Option<u64>,
    pub count: u64,
}

impl Account {
    pub fn parse(text: &str) -> Account {
        let lines: Vec<(&str, &str)> =
            text.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| (name, value.trim())).collect();
        let value = |wanted: &str| lines.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value);
        let number = |name: &str| amount(value(name)?);
        // Each tile has a region of its own, with its number at the end.
        let size = |regions: &[&str]| {
            let is_one = |name: &str| regions.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit()));
            let sizes = lines.iter().filter(|(name, _)| is_one(name)).filter_map(|(_, value)| amount(value));
            sizes.reduce(u64::saturating_add)
        };
        let engine = |&(name, value): &(&str, &str)| {
            let (class, clock) = match name.strip_prefix("drm-cycles-") {
                Some(class) => (class, Some(number(&format!("drm-total-cycles-{class}"))?)),
                None => (name.strip_prefix("drm-engine-").filter(|class| !class.starts_with("capacity-"))?, None),
            };
            let count = number(&format!("drm-engine-capacity-{class}")).unwrap_or(1).max(1);
            Some(Engine { class: class.into(), busy: amount(value)?, clock, count })
        };
        Account {
            address: value("drm-pdev").and_then(PciAddress::parse),
            client: number("drm-client-id"),
            pasid: number("pasid").filter(|&pasid| pasid != 0),
            // amdgpu's own lines tell what is there now. Its totals also count what was moved out.
            vram: size(&["drm-memory-vram"]).or_else(|| size(&["drm-total-vram", "drm-total-local"])),
            gtt: size(&["drm-memory-gtt"]).or_else(|| size(&["drm-total-gtt", "drm-total-system", "drm-total-memory"])),
            engines: lines.iter().filter_map(engine).collect(),
        }
    }
}

/// In bytes or nanoseconds.
fn amount(text: &str) -> Option<u64> {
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
    fn each_driver_has_its_own_lines_for_memory() {
        let memory = |text: &str| {
            let account = Account::parse(text);
            (account.vram, account.gtt)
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
        fn a_line_is_read_whatever_is_around_it(before: String, after: String, kib: u32, busy: u64) {
            let text = format!("{before}\ndrm-memory-vram:\t{kib} KiB\ndrm-engine-copy:\t{busy} ns\n{after}");
            let account = Account::parse(&text);
            prop_assert_eq!(account.vram, Some(u64::from(kib) << 10));
            prop_assert_eq!(account.engines, [Engine { class: "copy".into(), busy, clock: None, count: 1 }]);
        }
    }
}
