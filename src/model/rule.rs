//! Rules, which derive common (vendor-independent) keys from the backends' own keys.
//!
//! [`restate`] creates a rule that converts one key, and [`compute`] creates a rule that calculates a value from one or
//! more inputs.

use super::facts::{Fact, Facts};
use super::host::{Host, Variable};
use super::key::{Key, KeyInfo};
use super::key_type::KeyType;
use super::missing::{Missing, Reading};
use super::value::Value;

/// The result of a rule: a value, the reason why the value is missing, or `None` if the rule does not apply to the
/// device.
pub type Derived<T> = Option<Reading<T>>;

pub fn known<T>(value: T) -> Derived<T> {
    Some(Ok(value))
}

pub fn unknown<T>(reason: impl Into<Box<str>>) -> Derived<T> {
    Some(Err(Missing::other(reason)))
}

pub trait Rule: Sync {
    fn output(&self) -> &'static KeyInfo;

    /// Returns the keys that the rule reads. A rule cannot read any other key, so a survey can use this list to decide
    /// what to request.
    fn inputs(&self) -> Vec<&'static KeyInfo>;

    fn apply(&self, facts: &Facts, host: &Host) -> Option<Fact>;

    /// If the rule was created by [`restate`] and its input has a usable value, returns the input key and the converted
    /// value. Otherwise returns `None`. A report uses this to show the input key and the output key on one line.
    fn restatement(&self, _facts: &Facts) -> Option<(&'static KeyInfo, Value)> {
        None
    }

    /// Returns `true` if the rule is skipped when keys are normally derived. A rule marked [`Restate::fallback_rule`]
    /// is tried only after every backend has been queried. A rule marked [`Restate::only_when_equal`] never gives a
    /// value.
    fn is_fallback(&self) -> bool {
        false
    }

    /// Returns `true` if the later rules for the same key must not be tried when this rule reports a missing value.
    fn overrules(&self) -> bool {
        false
    }
}

/// Creates a rule that converts one backend's key, such as `cuda.warpSize`, to the vendor-independent key with the same
/// meaning. `convert` returns `None` for a value that the driver uses to mean "unknown".
pub const fn restate<A, T>(output: Key<T>, input: Key<A>, convert: fn(A) -> Option<T>) -> Restate<A, T> {
    Restate { output, input, convert, usage: Usage::Normal }
}

pub struct Restate<A, T> {
    output: Key<T>,
    input: Key<A>,
    convert: fn(A) -> Option<T>,
    usage: Usage,
}

#[derive(Clone, Copy, PartialEq)]
enum Usage {
    Normal,
    Fallback,
    Never,
}

impl<A, T> Restate<A, T> {
    /// Makes this a fallback rule, which is used only if no other rule gives a value. For example, the GPU name in
    /// sysfs is cheap to read, but must not stop the survey from querying a library that reports a better name.
    pub const fn fallback_rule(self) -> Restate<A, T> {
        Restate { usage: Usage::Fallback, ..self }
    }

    /// Prevents the rule from providing the output's value, because the input is unreliable on its own. The rule then
    /// affects only the report, which shows the input key and the output key on one line when their values are equal.
    pub const fn only_when_equal(self) -> Restate<A, T> {
        Restate { usage: Usage::Never, ..self }
    }
}

impl<A: KeyType, T: KeyType> Rule for Restate<A, T> {
    fn output(&self) -> &'static KeyInfo {
        self.output.info()
    }

    fn inputs(&self) -> Vec<&'static KeyInfo> {
        vec![self.input.info()]
    }

    fn apply(&self, facts: &Facts, _: &Host) -> Option<Fact> {
        let value = match facts.fact(&self.input).filter(|_| self.usage != Usage::Never)? {
            Ok(value) => value,
            Err(reason) => return Some(Err(reason.clone())),
        };
        Some(self.restatement(facts).map(|(_, restated)| restated).ok_or_else(|| rejection_reason(&self.input, value)))
    }

    fn restatement(&self, facts: &Facts) -> Option<(&'static KeyInfo, Value)> {
        Some((self.input.info(), (self.convert)(facts.get(self.input)?)?.into_value()))
    }

    fn is_fallback(&self) -> bool {
        self.usage != Usage::Normal
    }
}

fn rejection_reason(key: &KeyInfo, value: &Value) -> Missing {
    match value.to_string().as_str() {
        "" => Missing::other(format!("the driver leaves {} empty", key.name())),
        shown => Missing::other(format!("the driver reports {shown} for {}", key.name())),
    }
}

/// Creates a rule that computes the output from one input or a tuple of inputs. `compute` receives their typed values.
///
/// A key is required unless it is wrapped in [`Maybe`]. If a backend reported why the first required key has no value,
/// the output is missing for the same reason. In every other case in which a required key has no value, the rule does
/// not apply.
pub const fn compute<I: Input, T>(output: Key<T>, inputs: I, compute: fn(I::Value) -> Derived<T>) -> Compute<I, T> {
    Compute { output, inputs, compute, overrules: false }
}

pub struct Compute<I: Input, T> {
    output: Key<T>,
    inputs: I,
    compute: fn(I::Value) -> Derived<T>,
    overrules: bool,
}

impl<I: Input, T> Compute<I, T> {
    /// Prevents the later rules for the same key from being tried if this rule reports a missing value. Use this for a
    /// rule that detects a case in which the other backends' values would also be wrong.
    ///
    /// Such a rule is tried before the other rules that its backend has for the key. If a required input has no value,
    /// the rule does not apply, and the later rules are tried as usual.
    pub const fn overrules(mut self) -> Compute<I, T> {
        self.overrules = true;
        self
    }
}

impl<I: Input, T: KeyType> Rule for Compute<I, T> {
    fn output(&self) -> &'static KeyInfo {
        self.output.info()
    }

    fn inputs(&self) -> Vec<&'static KeyInfo> {
        self.inputs.keys()
    }

    fn apply(&self, facts: &Facts, host: &Host) -> Option<Fact> {
        if let Err(reason) = facts.fact(self.inputs.first_required()?)? {
            return (!self.overrules).then(|| Err(reason.clone()));
        }
        Some((self.compute)(self.inputs.read(facts, host)?)?.map(T::into_value))
    }

    fn overrules(&self) -> bool {
        self.overrules
    }
}

/// An input of a [`compute`] rule: a required key, an optional key ([`Maybe`]), an environment variable, [`OnWindows`],
/// or a tuple of these.
pub trait Input: Sync {
    type Value;

    fn keys(&self) -> Vec<&'static KeyInfo> {
        Vec::new()
    }

    fn first_required(&self) -> Option<&'static KeyInfo> {
        None
    }

    fn read(&self, facts: &Facts, host: &Host) -> Option<Self::Value>;
}

impl<T: KeyType> Input for Key<T> {
    type Value = T;

    fn keys(&self) -> Vec<&'static KeyInfo> {
        vec![self.info()]
    }

    fn first_required(&self) -> Option<&'static KeyInfo> {
        Some(self.info())
    }

    fn read(&self, facts: &Facts, _: &Host) -> Option<T> {
        facts.get(*self)
    }
}

/// An optional input of a rule. The rule receives `None` if the key has no value.
pub struct Maybe<T>(pub Key<T>);

impl<T: KeyType> Input for Maybe<T> {
    type Value = Option<T>;

    fn keys(&self) -> Vec<&'static KeyInfo> {
        self.0.keys()
    }

    fn read(&self, facts: &Facts, _: &Host) -> Option<Option<T>> {
        Some(facts.get(self.0))
    }
}

impl Input for Variable {
    type Value = Option<String>;

    fn read(&self, _: &Facts, host: &Host) -> Option<Option<String>> {
        Some(host.variable(*self).map(Into::into))
    }
}

/// An input that makes a rule apply only to snapshots that were taken on Windows.
pub struct OnWindows;

impl Input for OnWindows {
    type Value = ();

    fn read(&self, _: &Facts, host: &Host) -> Option<()> {
        host.is_windows().then_some(())
    }
}

macro_rules! tuple_inputs {
    ($(($($input:ident $field:tt),*))*) => {$(
        impl<$($input: Input),*> Input for ($($input,)*) {
            type Value = ($($input::Value,)*);

            fn keys(&self) -> Vec<&'static KeyInfo> {
                [$(self.$field.keys()),*].concat()
            }

            fn first_required(&self) -> Option<&'static KeyInfo> {
                None$(.or(self.$field.first_required()))*
            }

            fn read(&self, facts: &Facts, host: &Host) -> Option<Self::Value> {
                Some(($(self.$field.read(facts, host)?,)*))
            }
        }
    )*};
}
tuple_inputs!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
