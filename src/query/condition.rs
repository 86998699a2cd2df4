//! `KEY OP VALUE`, as `--where` and `check` take it.

use std::cmp::Ordering;

use super::field::Field;
use super::operand::{self, Operand, Operator};
use super::plausibility;
use crate::model::{
    Arch, Convert, DeviceReport, Error, KeyInfo, MissingKind, Nature, PciAddress, Snapshot, Unit, Value, keys,
};

/// What an operator starts with.
const SIGNS: [char; 5] = ['=', '!', '<', '>', '~'];
/// The longer spellings first, since each starts with a shorter one.
const OPERATORS: [(&str, Operator); 9] = [
    ("!~", Operator::Lacks),
    ("!=", Operator::NotEqual),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("==", Operator::Equal),
    ("=", Operator::Equal),
    ("<", Operator::Less),
    (">", Operator::More),
    ("~", Operator::Contains),
];

/// The common keys that say which GPU a device is, as opposed to what it can do or what state it is in.
const IDENTITY: [&KeyInfo; 11] = [
    keys::INDEX.info(),
    keys::NAME.info(),
    keys::ARCH.info(),
    keys::ARCH_NAME.info(),
    keys::VENDOR.info(),
    keys::VENDOR_ID.info(),
    keys::DEVICE_ID.info(),
    keys::UUID.info(),
    keys::INTEGRATED.info(),
    keys::DRIVER_NAME.info(),
    keys::PCI_ADDRESS.info(),
];

/// `KEY OP VALUE`, as in `memory.free>=40GiB`.
#[derive(Clone, Debug)]
pub struct Condition {
    text: String,
    field: Field,
    operator: Operator,
    operand: Operand,
    /// The value as it was typed.
    value: String,
}

impl Condition {
    /// Reads one. A key that only a later gpuq knows is found if one of `snapshots` has it.
    pub fn parse(text: &str, snapshots: &[Snapshot]) -> Result<Condition, Error> {
        Condition::parse_with(text, snapshots, |name| Field::parse(name, snapshots))
    }

    /// For a caller that has names of its own, beside the keys.
    pub(crate) fn parse_with(
        text: &str,
        snapshots: &[Snapshot],
        field: impl Fn(&str) -> Result<Field, Error>,
    ) -> Result<Condition, Error> {
        let malformed = || {
            let operators = "= != < <= > >= ~ !~ (quote it, or the shell takes < and >)";
            Error::bad_query(format!("'{text}' is not KEY OP VALUE, with one of {operators}"))
        };
        let (name, rest) = text.split_at(text.find(SIGNS).ok_or_else(malformed)?);
        let found = OPERATORS.iter().find_map(|&(sign, operator)| Some((operator, rest.strip_prefix(sign)?.trim())));
        let (operator, value) = found.ok_or_else(malformed)?;
        if value.is_empty() || value.starts_with(['=', '<', '>']) && !operator.is_search() {
            return Err(malformed());
        }
        let explain = |cause: String| format!("in '{text}': {cause}");
        // `!=` would hold with any typo in its value, so there even a misspelt key counts.
        let is_key = |word: &str| operator.is_negative() || word == "count" || field(word).is_ok();
        if holds_another(value, is_key) {
            return Err(Error::bad_query(explain("there is more than one condition; give each by itself".into())));
        }
        let (parse_field, field) = (&field, field(name.trim())?);
        let operand = match operand::other_field(&field, value, parse_field) {
            Ok(Some(_)) if operator.is_search() => Err("~ takes a value, and not a key".into()),
            Ok(Some(other)) => Ok(Operand::Field(other)),
            Ok(None) => operand::parse(&field, operator, value)
                .and_then(|operand| plausibility::check(&field, operator, value, snapshots).map(|()| operand)),
            Err(cause) => Err(cause),
        };
        let operand = operand.map_err(explain).map_err(Error::bad_query)?;
        Ok(Condition { text: text.trim().into(), field, operator, operand, value: value.into() })
    }

    /// The condition as it was typed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Refuses the condition if the devices' own values show that it cannot mean what was intended, as `name!=H100`
    /// cannot where a GPU is called "NVIDIA H100". Call it with all the snapshots, before relying on the condition.
    pub fn validate(&self, snapshots: &[Snapshot]) -> Result<(), Error> {
        let verdict = plausibility::check_against(&self.field, self.operator, &self.value, snapshots);
        verdict.map_err(|cause| Error::bad_query(format!("in '{}': {cause}", self.text)))
    }

    /// What it is about.
    pub fn field(&self) -> &Field {
        &self.field
    }

    /// The key that it is compared with, as in `pci.width=pci.max_width`.
    pub(crate) fn other_field(&self) -> Option<&Field> {
        if let Operand::Field(other) = &self.operand { Some(other) } else { None }
    }

    /// The keys that a survey must ask for.
    pub(crate) fn keys(&self) -> Vec<&KeyInfo> {
        self.fields().flat_map(Field::keys).collect()
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        [&self.field].into_iter().chain(self.other_field())
    }

    /// Whether it holds for one of the snapshot's rows. One on an unknown value does not.
    pub(crate) fn holds(&self, snapshot: &Snapshot, row: &DeviceReport) -> bool {
        let Ok(value) = self.field.get(snapshot, row) else { return false };
        let Some(other) = self.other_field() else { return self.holds_for(&value) };
        let ordering =
            other.get(snapshot, row).ok().and_then(|theirs| match (self.field.unit_size(), other.unit_size()) {
                (Some(own_size), Some(other_size)) if own_size != other_size => {
                    let difference = value.as_f64()? * own_size - theirs.as_f64()? * other_size;
                    // The value in the larger unit has been rounded.
                    if difference.abs() < own_size.max(other_size) {
                        Some(Ordering::Equal)
                    } else {
                        difference.partial_cmp(&0.0)
                    }
                }
                _ => match (value.as_int(), theirs.as_int()) {
                    (Some(ours), Some(theirs)) => Some(ours.cmp(&theirs)),
                    _ => value.as_f64()?.partial_cmp(&theirs.as_f64()?),
                },
            });
        self.accepts(ordering)
    }

    pub(crate) fn holds_for(&self, value: &Value) -> bool {
        match (self.operator, value) {
            (Operator::Contains, _) => self.is_contained_in(value),
            (Operator::Lacks, _) => !self.is_contained_in(value),
            // Dimensions are one value. Any other list is a set, from which every given item must be absent.
            (Operator::NotEqual, Value::List(items)) if self.field.unit() != Unit::Dims => {
                let unwanted = match &self.operand {
                    Operand::Numbers(numbers) => numbers.clone(),
                    Operand::Text(text) => text.split(',').map(|item| Operand::Text(item.into())).collect(),
                    other => vec![other.clone()],
                };
                !items.iter().any(|item| unwanted.iter().any(|one| compare(item, one) == Some(Ordering::Equal)))
            }
            _ => self.accepts(compare(value, &self.operand)),
        }
    }

    /// Returns why one of its keys could not be read on the row. A key that does not apply to the row is not unknown.
    pub(crate) fn why_unknown(&self, snapshot: &Snapshot, row: &DeviceReport) -> Option<String> {
        let (field, reason) = self.fields().find_map(|field| Some((field, field.get(snapshot, row).err()?)))?;
        (reason.kind() != MissingKind::NotApplicable).then(|| format!("{} is unknown ({reason})", field.name()))
    }

    /// Whether it is sure to exclude the row. `name~H100` also excludes a GPU whose name is unknown.
    pub(crate) fn rules_out(&self, snapshot: &Snapshot, row: &DeviceReport) -> bool {
        let names_another = self.is_on_identity() && !self.operator.is_negative() && self.field.keys()[0].is_common();
        !self.holds(snapshot, row) && (names_another || self.why_unknown(snapshot, row).is_none())
    }

    /// Whether it selects by which GPU a device is. A vendor's own key selects that vendor.
    pub(crate) fn is_on_identity(&self) -> bool {
        let is_a_vendors = |key: &KeyInfo| key.backend().is_some_and(|backend| backend.vendor().is_some());
        self.field.keys().iter().any(|key| IDENTITY.contains(key) || is_a_vendors(key))
    }

    /// Whether it selects by the hardware, and not by its load or health, so that it chooses the same GPUs every time.
    pub(crate) fn is_stable(&self) -> bool {
        let is_state = |key: &&KeyInfo| {
            key.nature() == Nature::Volatile || [&*keys::HEALTH, &keys::USABLE, &keys::REASON].contains(key)
        };
        self.is_on_identity() || !self.keys().iter().any(is_state)
    }

    /// Whether it is about memory or compute units, of which a subdevice has only its share.
    pub(crate) fn is_on_capacity(&self) -> bool {
        self.keys().iter().any(|key| key.is_capacity())
    }

    fn accepts(&self, ordering: Option<Ordering>) -> bool {
        let Some(ordering) = ordering else { return false };
        match self.operator {
            Operator::Equal | Operator::Contains => ordering.is_eq(),
            Operator::NotEqual | Operator::Lacks => ordering.is_ne(),
            Operator::Less => ordering.is_lt(),
            Operator::AtMost => ordering.is_le(),
            Operator::More => ordering.is_gt(),
            Operator::AtLeast => ordering.is_ge(),
        }
    }

    fn is_contained_in(&self, value: &Value) -> bool {
        match (value, &self.operand) {
            (Value::List(items), _) => items.iter().any(|item| self.is_contained_in(item)),
            // A number in a record must match whole: `processes~42` is not about process 4202.
            (Value::Record(record), Operand::Text(part)) => record.fields().any(|(_, field)| match field {
                Value::Int(number) => number.to_string() == *part,
                Value::Null => false,
                other => self.is_contained_in(other),
            }),
            (_, Operand::Text(part)) => self.field.unit().bare(value).to_lowercase().contains(part),
            _ => compare(value, &self.operand) == Some(Ordering::Equal),
        }
    }
}

fn compare(value: &Value, operand: &Operand) -> Option<Ordering> {
    match operand {
        Operand::Truth(truth) => Some(value.as_bool()?.cmp(truth)),
        Operand::Integer(number) if value.as_int().is_some() => Some(value.as_int()?.cmp(number)),
        Operand::Integer(number) => value.to_string().parse::<f64>().ok()?.partial_cmp(&(*number as f64)),
        Operand::Fraction(number) => value.to_string().parse::<f64>().ok()?.partial_cmp(number),
        // A list has no order, so any answer but equal will do.
        Operand::Numbers(numbers) => {
            let mut pairs = value.items().iter().zip(numbers);
            let is_alike = pairs.all(|(item, number)| compare(item, number) == Some(Ordering::Equal));
            Some(if is_alike { value.items().len().cmp(&numbers.len()) } else { Ordering::Less })
        }
        Operand::Version(parts) => Some(operand::version_parts(value.as_str()?)?.cmp(parts)),
        Operand::Field(_) => None,
        Operand::Sm(number) => Some(Arch::from_value(value)?.sm_number()?.cmp(number)),
        Operand::Address(address) => Some(PciAddress::parse(value.as_str()?)?.cmp(address)),
        // The type of a later gpuq's key is not known until it has a value.
        Operand::Text(text) if value.as_f64().is_some() && text.parse::<f64>().is_ok() => {
            value.as_f64()?.partial_cmp(&text.parse().ok()?)
        }
        Operand::Text(text) => Some(value.to_string().to_lowercase().cmp(text)),
    }
}

/// Whether a word of the value starts another condition, as in `count=8` or `<560`.
fn holds_another(value: &str, is_key: impl Fn(&str) -> bool) -> bool {
    value.match_indices(SIGNS).any(|(at, sign)| {
        let before = value[..at].trim_end();
        let Some((_, word)) = before.rsplit_once([' ', '\t', '\n', ',', ';', '&', '|']) else { return false };
        is_key(&word.to_lowercase()) || word.is_empty() && sign != "="
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde::Serialize;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    fn holds(condition: &str, value: impl Serialize) -> bool {
        Condition::parse(condition, &[]).unwrap().holds_for(&Value::from_json(json!(value)))
    }

    #[test]
    fn values_take_units() {
        assert!(holds("memory.total=80GiB", 80u64 << 30));
        assert!(holds("MEMORY.TOTAL = 80 GB", 80_000_000_000u64));
        assert!(holds("memory.free>1.5gib", (3u64 << 29) + 1) && !holds("memory.free>1.5gib", 3u64 << 29));
        assert!(holds("compute.clock=1.7GHz", 1700) && holds("hip.clockRate=1.7GHz", 1_700_000));
        assert!(holds("vendor_id=0x1002", 4098) && holds("power.limit>=700W", 700));
    }

    #[test]
    fn versions_compare_part_by_part() {
        assert!(holds("cuda.version>12.9", "12.10") && holds("cuda.version=13", "13.0"));
        assert!(holds("driver.version>=550", "580.178.04") && holds("driver.version<6.9", "6.8.0-45-generic"));
        assert!(!holds("driver.version=6.8.0-46-generic", "6.8.0-45-generic"));
    }

    #[test]
    fn only_nvidia_architectures_have_an_order() {
        assert!(holds("arch>=sm_80", "sm_100") && !holds("arch>=sm_80", "sm_75") && !holds("arch<sm_80", "gfx90a"));
        assert!(holds("arch!=sm_80", "gfx90a"));
    }

    #[test]
    fn lists_contain_whole_numbers_and_text_contains_parts() {
        assert!(holds("peers~1", [1, 2]) && !holds("peers~1", [10]) && holds("peers=1,2", [1, 2]));
        assert!(holds("name~h200", "NVIDIA H200") && holds("seen_by~cuda", ["cuda:0"]));
        assert!(holds("pci.address=00000000:1A:00.0", "0000:1a:00.0"));
    }

    #[test]
    fn mistakes_name_their_cause() {
        for (condition, cause) in [
            ("name>a", "no order"),
            ("arch>gfx90a", "NVIDIA's"),
            ("usable", "KEY OP VALUE"),
            ("pci.width=>16", "KEY OP VALUE"),
            ("usable=maybe", "true or false"),
            ("memory.total>80MHz", "no unit of memory.total"),
            ("pci.width>wide", "not a number"),
            ("memory.totl>1", "memory.total"),
        ] {
            assert!(Condition::parse(condition, &[]).unwrap_err().to_string().contains(cause), "{condition}");
        }
    }

    #[test]
    fn a_value_is_read_whole_or_refused() {
        let versions =
            ["550,<560", "550 count=8", "580.*", "580.x", "v580", "570,580", "550-580", "550.1-580.2", "580."];
        let of_versions = [">=", "!=", "="].map(|sign| versions.map(|value| format!("driver.version{sign}{value}")));
        let others = [
            "driver.version>=6.8.0-100",
            "name!=*H200*",
            "name!='NVIDIA H200'",
            "name!=~H200",
            "name!=A100 cuont=8",
            "name~H200 && usable = true",
            "vendor!=amd,nvidia",
            "arch!=sm_80,sm_90",
            "arch!=sm90",
            "arch!=9.0",
            "compute.max_group_dims!=1024x1024x64",
            "pci.width>=0x-1",
            "pci.width>=8,<16",
        ];
        for condition in of_versions.iter().flatten().map(String::as_str).chain(others) {
            assert!(Condition::parse(condition, &[]).is_err(), "{condition}");
        }
    }

    #[test]
    fn values_may_have_signs_of_their_own() {
        assert!(holds("reason~by HIP_VISIBLE_DEVICES=0", "hidden by HIP_VISIBLE_DEVICES=0"));
        assert!(holds("numa.cpus!=0-3,8-11", "0-3") && holds("name=A (b, c)", "A (b, c)"));
        assert!(holds("opencl.CL_DRIVER_VERSION=3602.0 (HSA1.1,LC)", "3602.0 (HSA1.1,LC)"));
        assert!(holds("driver.version=6.8.0-45-generic", "6.8.0-45-generic") && holds("arch=12.60.7", "12.60.7"));
        assert!(!holds("peers!=1, 0x2", [1, 2]) && holds("compute.max_group_dims!=1,2", [2, 1]));
    }

    #[test]
    fn a_value_that_cannot_have_been_meant_is_refused() {
        for (condition, words) in [
            ("memory.total>=192", "as in 192GiB"),
            ("memory.total>=81559", "as in 81559MiB"),
            ("memory.total>=83886080", "as in 83886080KiB"),
            ("memory.free>40", "as in 40GiB"),
            ("cuda.totalGlobalMem>=80", "as in 80GiB"),
            ("memory.local>=48", "as in 48KiB"),
            ("memory.bandwidth>3000", "as in 3000GB/s"),
            ("compute.clock>=1.7", "as in 1.7GHz"),
            ("compute.clock<1700000", "as in 1700000kHz"),
            ("hip.clockRate>=1700", "as in 1700MHz"),
            ("power.draw<300000", "as in 300000mW"),
            ("utilization<0.1", "write 10%"),
            ("vendor!=nvida", "one of nvidia, amd"),
            ("vendor=nvida", "one of nvidia, amd"),
            ("type!=gpus", "one of gpu, npu"),
            ("health!~fail", "one of ok"),
            ("arch!=hopper", "arch_name"),
            ("arch!~hopper", "arch_name"),
            ("arch!=sm_90a", "not one architecture"),
            ("arch!=gfx11", "not one architecture"),
            ("arch_name!=hoper", "Hopper"),
            ("throttled_by!=power_cap,themal", "not 'themal'"),
            ("seen_by!=cuda", "use ~ or !~"),
            ("processes!=trainer", "use ~ or !~"),
        ] {
            let error = Condition::parse(condition, &[]).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
        for sound in [
            "memory.used=0",
            "memory.used<5000000",
            "memory.total>=192B",
            "memory.total>80000000000",
            "memory.total:GiB>9",
            "memory.bandwidth>3000000000000",
            "type=gpu",
            "arch~gfx9",
            "arch!~sm",
            "arch_name~cdna",
            "throttled_by~therm",
        ] {
            assert!(Condition::parse(sound, &[]).is_ok(), "{sound}");
        }
    }

    #[test]
    fn not_equal_on_a_list_needs_the_item_to_be_absent() {
        assert!(
            !holds("throttled_by!=thermal", ["power_cap", "thermal"]) && holds("throttled_by!=thermal", ["power_cap"])
        );
        assert!(holds("throttled_by!=thermal", [""; 0]) && !holds("throttled_by!=thermal,power_brake", ["thermal"]));
        assert!(!holds("peers!=1", [1, 2]) && holds("peers!=3", [1, 2]) && holds("peers!~1", [10]));
    }

    #[test]
    fn a_record_matches_by_any_field() {
        let processes = json!([{"pid": 4202, "user": "alice", "name": "trainer"}]);
        for (condition, expected) in
            [("~trainer", true), ("~4202", true), ("~ALI", true), ("~42", false), ("~pid", false), ("!~bob", true)]
        {
            assert_eq!(holds(&format!("processes{condition}"), &processes), expected, "{condition}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_second_condition_is_never_swallowed(
            first in "(name[=~]a|name!=a|driver\\.version(>=|!=|=)5\\.1|arch!=sm_90|seen_by!=a|pci\\.width>1)",
            between in " |, ?| && | and |;",
            second in "(count|usable|pci\\.width) ?(=|!=|>=|<)1",
        ) {
            let both = format!("{first}{between}{second}");
            prop_assert!(Condition::parse(&both, &[]).is_err());
        }

        #[test]
        fn no_input_panics(
            key in prop::sample::select(Field::names().chain(["", "é", "memory.free:MiB"]).collect::<Vec<_>>()),
            operator in "[=!<>~]{0,2}",
            value in "\\PC{0,8}|[0-9.x-]{0,45} ?(GiB|MHz|é)?",
            found in any::<i64>(),
        ) {
            if let Ok(condition) = Condition::parse(&format!("{key}{operator}{value}"), &[]) {
                condition.holds_for(&Value::Int(found.into()));
                condition.holds_for(&Value::Text(value.clone()));
            }
        }

        #[test]
        fn integers_compare_exactly(found: u64, limit: u64, near: bool) {
            let limit = if near { found ^ 1 } else { limit };
            prop_assert_eq!(holds(&format!("memory.total>={limit}"), found), found >= limit);
            prop_assert_eq!(holds(&format!("memory.total!={limit}"), found), found != limit);
        }
    }
}
