//! The five settings of a thread trace, their variables and their limits.

use super::chip::Chip;
use crate::model::error::{Error, Result};
use crate::sys::hsa::abi::{self, Parameter};
use crate::sys::process;
use std::ffi::OsString;
use std::fmt;

/// What each setting's variable starts with.
pub const PREFIX: &str = "HSA_THREAD_TRACE_SELECT_";
/// Set to 1, it widens the limits to what today's aqlprofile accepts.
pub const WIDE_LIMITS: &str = "CLPMU_TRACE_WIDE_LIMITS";

#[derive(Clone, Copy, PartialEq)]
enum Limit {
    AtMost(u32),
    NoBitOf(u32),
}

/// Each setting's name, aqlprofile's number for it, its limit and its wide limit.
const RULES: [(&str, u32, Limit, Limit); 5] = [
    ("CU", abi::TRACE_CU, Limit::AtMost(15), Limit::AtMost(15)),
    ("VMID", abi::TRACE_VMID, Limit::AtMost(2), Limit::AtMost(2)),
    ("MASK", abi::TRACE_MASK, Limit::NoBitOf(0xc0d0), Limit::NoBitOf(0x50)),
    ("TOKEN_MASK1", abi::TRACE_TOKEN_MASK1, Limit::NoBitOf(0xff00_0000), Limit::NoBitOf(0xff00_0000)),
    ("TOKEN_MASK2", abi::TRACE_TOKEN_MASK2, Limit::NoBitOf(0xffff_0000), Limit::NoBitOf(0)),
];

impl Limit {
    /// How `value` breaks it, if it does.
    fn breach(self, value: u32) -> Option<String> {
        match self {
            Self::AtMost(most) => (value > most).then(|| format!("it must be at most {most} ({most:#X})")),
            Self::NoBitOf(forbidden) => (value & forbidden != 0).then(|| {
                let set = (0..32).filter(|bit| (value & forbidden) >> bit & 1 == 1);
                let bits: Vec<String> = set.map(|bit| bit.to_string()).collect();
                format!("it must have no bit of {forbidden:#X}; clear bit {}", bits.join(", "))
            }),
        }
    }
}

/// What to trace. A zero leaves the choice to aqlprofile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TraceSettings {
    /// CU, VMID, MASK, TOKEN_MASK1 and TOKEN_MASK2.
    pub values: [u32; 5],
    /// Whether the wide limits apply.
    pub wide: bool,
}

impl TraceSettings {
    /// These settings, each replaced by its variable if that is set, and checked against the limits.
    pub fn with_environment(self) -> Result<Self> {
        self.with(process::setting)
    }

    fn with(mut self, variable: impl Fn(&str) -> Option<OsString>) -> Result<Self> {
        let text = |name: &str| {
            variable(name)
                .map(|text| text.to_string_lossy().trim().to_owned())
                .filter(|text| !text.is_empty())
        };
        self.wide = match text(WIDE_LIMITS).map(|text| text.to_ascii_lowercase()).as_deref() {
            None => self.wide,
            Some("1" | "true" | "yes" | "on") => true,
            Some("0" | "false" | "no" | "off") => false,
            Some(other) => {
                return Err(Error::invalid(format!(
                    "{WIDE_LIMITS}={other} is neither on nor off; use 1 or 0"
                )));
            }
        };
        for (value, (name, _, narrow, wide)) in self.values.iter_mut().zip(RULES) {
            let variable = format!("{PREFIX}{name}");
            let subject = match text(&variable) {
                Some(text) => {
                    *value = hexadecimal(&text).ok_or_else(|| {
                        Error::invalid(format!(
                            "{variable}={text} is not a hexadecimal number of 32 bits; write one such as 0xF"
                        ))
                    })?;
                    format!("{variable}={text}")
                }
                None => format!("the program's value for {variable}"),
            };
            if let Some(breach) = if self.wide { wide } else { narrow }.breach(*value) {
                let hint = if wide.breach(*value).is_none() {
                    format!(", or set {WIDE_LIMITS}=1")
                } else {
                    String::new()
                };
                return Err(Error::invalid(format!("{subject} is {value:#X}, and {breach}{hint}")));
            }
        }
        Ok(self)
    }

    /// Fails if aqlprofile would drop one of them in silence, on `chip` or on any chip.
    pub fn check_honoured(&self, chip: Option<Chip>) -> Result<()> {
        let [cu, vmid, masks @ ..] = self.values;
        let differs = |value, in_mask| value != 0 && value != in_mask;
        let problem = if masks == [0; 3] {
            return Ok(());
        } else if masks.contains(&0) {
            "MASK, TOKEN_MASK1 and TOKEN_MASK2 take effect only together; set all three or none"
        } else if chip.is_some_and(|chip| chip.major() != 9) {
            "MASK, TOKEN_MASK1 and TOKEN_MASK2 take effect only on gfx9; leave them 0 on this GPU"
        } else if differs(cu, masks[0] & 0xf) || differs(vmid, masks[0] >> 12 & 3) {
            "MASK replaces CU with its bits 3:0 and VMID with its bits 13:12; leave those two 0, or make them agree"
        } else {
            return Ok(());
        };
        Err(Error::unavailable(format!("{PREFIX}{problem}")))
    }

    /// Those that are set, as aqlprofile takes them.
    pub(super) fn parameters(&self) -> impl Iterator<Item = Parameter> {
        let parameters = RULES.into_iter().zip(self.values);
        parameters
            .filter(|(_, value)| *value != 0)
            .map(|((_, parameter_name, ..), value)| Parameter { parameter_name, value })
    }
}

impl fmt::Display for TraceSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ((name, ..), value) in RULES.iter().zip(self.values) {
            write!(formatter, "{name}={value:#X} ")?;
        }
        formatter.write_str(if self.wide { "(wide limits)" } else { "(standard limits)" })
    }
}

fn hexadecimal(text: &str) -> Option<u32> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn with_one(start: TraceSettings, name: &str, text: &str) -> Result<TraceSettings> {
        start.with(|asked| (asked.strip_prefix(PREFIX) == Some(name)).then(|| text.into()))
    }

    #[test]
    fn only_a_whole_hexadecimal_number_of_32_bits_is_taken() {
        for text in ["zz", "3zz", "-1", "+1", "0x+1", "0x", "100000003", "ffffffffffffffff", "1 2"] {
            let error = with_one(TraceSettings::default(), "CU", text).unwrap_err();
            assert!(error.message().starts_with(&format!("{PREFIX}CU={text} is not")), "{error}");
        }
        assert!(
            with_one(TraceSettings::default(), "CU", "10")
                .unwrap_err()
                .message()
                .contains("0x10, and it must be at most 15")
        );
    }

    #[test]
    fn a_variable_replaces_the_programs_value_even_with_zero() {
        let start = TraceSettings { values: [99, 1, 0, 0, 0], wide: false };
        assert_eq!(with_one(start, "CU", "0").unwrap().values, [0, 1, 0, 0, 0]);
        assert!(with_one(start, "CU", "").unwrap_err().message().starts_with("the program's value"));
    }

    #[test]
    fn what_would_be_dropped_is_refused() {
        let honoured =
            |values, chip| TraceSettings { values, wide: false }.check_honoured(Some(chip)).is_ok();
        assert!(honoured([3, 2, 0, 0, 0], Chip::Gfx11) && honoured([3, 2, 0x2f03, 1, 1], Chip::Gfx90a));
        assert!(!honoured([0, 0, 0xf03, 1, 0], Chip::Gfx90a) && !honoured([0, 0, 0xf03, 1, 1], Chip::Gfx10));
        assert!(!honoured([4, 0, 0xf03, 1, 1], Chip::Gfx90a) && !honoured([0, 1, 0xf03, 1, 1], Chip::Gfx90a));
    }

    proptest! {
        #[test]
        fn a_value_is_taken_exactly_when_it_keeps_its_limit(
            which in 0..5usize, value in prop_oneof![0..20u32, (0..32).prop_map(|bit| 1u32 << bit), any::<u32>()],
            wide: bool, prefixed: bool,
        ) {
            let allowed = [
                value <= 15, value <= 2, value & if wide { 0x50 } else { 0xc0d0 } == 0, value < 1 << 24,
                wide || value < 1 << 16,
            ];
            let text = if prefixed { format!("{value:#X}") } else { format!("{value:x}") };
            match with_one(TraceSettings { values: [0; 5], wide }, RULES[which].0, &text) {
                Ok(settings) => prop_assert!(allowed[which] && settings.values[which] == value),
                Err(error) => {
                    let named = error.message().starts_with(&format!("{PREFIX}{}={text} ", RULES[which].0));
                    prop_assert!(!allowed[which] && named && error.message().contains("it must"));
                }
            }
        }
    }
}
