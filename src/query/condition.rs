//! Parses and evaluates the `KEY OP VALUE` conditions of `--where` and `gpuq check`.

use std::cmp::Ordering;

use super::compare::{compare, compare_fields};
use super::field::Field;
use super::operand::{self, Operand, Operator};
use super::plausibility;
use crate::model::{DeviceReport, Error, KeyInfo, MissingKind, Nature, Snapshot, Unit, Value, keys};

/// The characters that can start an operator.
const OPERATOR_CHARS: [char; 5] = ['=', '!', '<', '>', '~'];
/// The operators. Those of two characters come first, so that `<=` is not parsed as `<`.
const OPERATORS: [(&str, Operator); 9] = [
    ("!~", Operator::NotContains),
    ("!=", Operator::NotEqual),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("==", Operator::Equal),
    ("=", Operator::Equal),
    ("<", Operator::Less),
    (">", Operator::Greater),
    ("~", Operator::Contains),
];

/// The vendor-independent keys that identify a GPU, as opposed to describing its capabilities or state.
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

/// A test of one key, written as `KEY OP VALUE`, such as `memory.free>=40GiB`.
#[derive(Clone, Debug)]
pub struct Condition {
    text: String,
    field: Field,
    operator: Operator,
    operand: Operand,
    /// The right-hand side, as the user typed it.
    value: String,
}

impl Condition {
    /// Parses a condition. A key that this version of gpuq does not define is accepted if one of `snapshots` has it.
    pub fn parse(text: &str, snapshots: &[Snapshot]) -> Result<Condition, Error> {
        Condition::parse_with(text, snapshots, |name| Field::parse(name, snapshots))
    }

    /// Parses a condition, resolving names with `field`. This lets `check` accept `count`, which is not a key.
    pub(crate) fn parse_with(
        text: &str,
        snapshots: &[Snapshot],
        field: impl Fn(&str) -> Result<Field, Error>,
    ) -> Result<Condition, Error> {
        let malformed = || {
            let operators = "= != < <= > >= ~ !~ (quote the condition, or the shell treats < and > as redirections)";
            Error::bad_query(format!("'{text}' is not KEY OP VALUE, with one of {operators}"))
        };
        let (name, rest) = text.split_at(text.find(OPERATOR_CHARS).ok_or_else(malformed)?);
        let found = OPERATORS.iter().find_map(|&(sign, operator)| Some((operator, rest.strip_prefix(sign)?.trim())));
        let (operator, value) = found.ok_or_else(malformed)?;
        if value.is_empty() || value.starts_with(['=', '<', '>']) && !operator.is_search() {
            return Err(malformed());
        }
        let explain = |cause: String| Error::bad_query(format!("in '{text}': {cause}"));
        // A second condition with a misspelled key, as in `name!=A100 cuont=8`, would make `!=` or `!~` always true.
        // After those operators, any word that precedes another operator is therefore treated as a key.
        let is_key = |word: &str| operator.is_negative() || word == "count" || field(word).is_ok();
        if contains_second_condition(value, is_key) {
            return Err(explain("there is more than one condition; give each as a separate argument".into()));
        }
        let (parse_field, field) = (&field, field(name.trim())?);
        let operand = match operand::other_field(&field, value, parse_field).map_err(explain)? {
            Some(_) if operator.is_search() => return Err(explain("~ takes a value, not a key".into())),
            Some(other) => Operand::Field(other),
            None => operand::parse(&field, operator, value)
                .and_then(|operand| plausibility::check(&field, operator, value, snapshots).map(|()| operand))
                .map_err(explain)?,
        };
        Ok(Condition { text: text.trim().into(), field, operator, operand, value: value.into() })
    }

    /// Returns the condition as the user typed it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Checks the condition against the values in `snapshots`. Call this with all snapshots before using the condition.
    ///
    /// # Errors
    ///
    /// Fails if those values show that the condition is probably a mistake. For example, `name!=H100` would not exclude
    /// a GPU named "NVIDIA H100".
    pub fn validate(&self, snapshots: &[Snapshot]) -> Result<(), Error> {
        let verdict = plausibility::check_against_values(&self.field, self.operator, &self.value, snapshots);
        verdict.map_err(|cause| Error::bad_query(format!("in '{}': {cause}", self.text)))
    }

    /// Returns the field on the left-hand side.
    pub fn field(&self) -> &Field {
        &self.field
    }

    /// Returns the field on the right-hand side, if there is one, as in `pci.width=pci.max_width`.
    pub(crate) fn other_field(&self) -> Option<&Field> {
        if let Operand::Field(other) = &self.operand { Some(other) } else { None }
    }

    /// Returns the keys that a survey must request to evaluate the condition.
    pub(crate) fn keys(&self) -> Vec<&KeyInfo> {
        self.fields().flat_map(Field::keys).collect()
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        [&self.field].into_iter().chain(self.other_field())
    }

    /// Returns whether the condition is true for the device. A condition on an unknown value is false.
    pub(crate) fn holds(&self, snapshot: &Snapshot, device: &DeviceReport) -> bool {
        let Ok(value) = self.field.get(snapshot, device) else { return false };
        let Some(other) = self.other_field() else { return self.holds_for(&value) };
        let Ok(other_value) = other.get(snapshot, device) else { return false };
        self.accepts(compare_fields(&self.field, &value, other, &other_value))
    }

    pub(crate) fn holds_for(&self, value: &Value) -> bool {
        match (self.operator, value) {
            (Operator::Contains, _) => self.is_contained_in(value),
            (Operator::NotContains, _) => !self.is_contained_in(value),
            // For a list, `!=` means that none of the given items is present. Dimensions are compared as one value.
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

    /// Returns why a key of the condition could not be read. `None` if it was read or does not apply to the device.
    pub(crate) fn why_unknown(&self, snapshot: &Snapshot, device: &DeviceReport) -> Option<String> {
        let (field, reason) = self.fields().find_map(|field| Some((field, field.get(snapshot, device).err()?)))?;
        (reason.kind() != MissingKind::NotApplicable).then(|| format!("{} is unknown ({reason})", field.name()))
    }

    /// Returns whether the condition definitely excludes the device. An unknown value does not exclude it, unless the
    /// key is in `IDENTITY` and the operator is not `!=` or `!~`: `name~H100` excludes a GPU whose name is unknown.
    pub(crate) fn rules_out(&self, snapshot: &Snapshot, device: &DeviceReport) -> bool {
        let is_positive_identity_test =
            self.is_on_identity() && !self.operator.is_negative() && self.field.keys()[0].is_common();
        !self.holds(snapshot, device) && (is_positive_identity_test || self.why_unknown(snapshot, device).is_none())
    }

    /// Returns whether the condition tests which GPU this is, as `vendor=amd` does. A test of a vendor's own key, such
    /// as `cuda.warpSize`, does that too, because only that vendor's GPUs have the key.
    pub(crate) fn is_on_identity(&self) -> bool {
        let is_vendor_key = |key: &KeyInfo| key.backend().is_some_and(|backend| backend.vendor().is_some());
        self.field.keys().iter().any(|key| IDENTITY.contains(key) || is_vendor_key(key))
    }

    /// Returns whether the condition always selects the same GPUs, because it does not test their load or health.
    pub(crate) fn is_stable(&self) -> bool {
        self.is_on_identity() || !self.keys().iter().any(is_state)
    }

    /// Returns whether the condition tests a value that can be read and that changes over time. Conditions that an
    /// idle GPU decides are excluded: a minimum for the free memory or the PCIe generation, and being unreserved.
    pub(crate) fn may_hold_later(&self, snapshot: &Snapshot, device: &DeviceReport) -> bool {
        let is_on = |key: &KeyInfo| self.field.keys() == [key];
        let is_minimum = matches!(self.operator, Operator::AtLeast | Operator::Greater);
        let is_decided = (is_minimum && (is_on(&keys::MEMORY_FREE) || is_on(&keys::PCI_GEN)))
            || (is_on(&keys::RESERVED) && self.holds_for(&Value::Bool(false)));
        let is_readable =
            |field: &Field| field.get(snapshot, device).err().is_none_or(|reason| reason.kind() == MissingKind::Asleep);
        !is_decided && self.keys().iter().any(is_state) && self.fields().all(is_readable)
    }

    /// Returns whether the condition tests memory or compute units, which a GPU divides among its subdevices.
    pub(crate) fn is_on_capacity(&self) -> bool {
        self.keys().iter().any(|key| key.is_capacity())
    }

    fn accepts(&self, ordering: Option<Ordering>) -> bool {
        let Some(ordering) = ordering else { return false };
        match self.operator {
            Operator::Equal | Operator::Contains => ordering.is_eq(),
            Operator::NotEqual | Operator::NotContains => ordering.is_ne(),
            Operator::Less => ordering.is_lt(),
            Operator::AtMost => ordering.is_le(),
            Operator::Greater => ordering.is_gt(),
            Operator::AtLeast => ordering.is_ge(),
        }
    }

    fn is_contained_in(&self, value: &Value) -> bool {
        match (value, &self.operand) {
            (Value::List(items), _) => items.iter().any(|item| self.is_contained_in(item)),
            // A number in a record must match exactly: `processes~42` must not match process 4202.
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

/// Returns whether the key describes a GPU's load or health.
fn is_state(key: &&KeyInfo) -> bool {
    key.nature() == Nature::Volatile || [&*keys::HEALTH, &keys::USABLE, &keys::REASON].contains(key)
}

/// Returns whether a condition's value contains a second condition, such as `count=8` or `<560`.
fn contains_second_condition(value: &str, is_key: impl Fn(&str) -> bool) -> bool {
    value.match_indices(OPERATOR_CHARS).any(|(at, sign)| {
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
    fn errors_name_their_cause() {
        for (condition, cause) in [
            ("name>a", "no order"),
            ("arch>gfx90a", "NVIDIA's"),
            ("usable", "KEY OP VALUE"),
            ("pci.width=>16", "KEY OP VALUE"),
            ("usable=maybe", "true or false"),
            ("memory.total>80MHz", "not a unit of memory.total"),
            ("pci.width>wide", "not a number"),
            ("memory.totl>1", "memory.total"),
        ] {
            assert!(Condition::parse(condition, &[]).unwrap_err().to_string().contains(cause), "{condition}");
        }
    }

    #[test]
    fn a_partly_valid_value_is_rejected() {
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
    fn values_may_contain_operator_characters() {
        assert!(holds("reason~by HIP_VISIBLE_DEVICES=0", "hidden by HIP_VISIBLE_DEVICES=0"));
        assert!(holds("numa.cpus!=0-3,8-11", "0-3") && holds("name=A (b, c)", "A (b, c)"));
        assert!(holds("opencl.CL_DRIVER_VERSION=3602.0 (HSA1.1,LC)", "3602.0 (HSA1.1,LC)"));
        assert!(holds("driver.version=6.8.0-45-generic", "6.8.0-45-generic") && holds("arch=12.60.7", "12.60.7"));
        assert!(!holds("peers!=1, 0x2", [1, 2]) && holds("compute.max_group_dims!=1,2", [2, 1]));
    }

    #[test]
    fn an_implausible_value_is_rejected() {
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
        for valid in [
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
            assert!(Condition::parse(valid, &[]).is_ok(), "{valid}");
        }
    }

    #[test]
    fn not_equal_on_a_list_needs_the_item_to_be_absent() {
        assert!(!holds("throttled_by!=thermal", ["power_cap", "thermal"]));
        assert!(holds("throttled_by!=thermal", ["power_cap"]));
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
