//! The grammar of `perf stat -e`: groups in braces, and terms between slashes. What a name means is the back
//! end's business.

use super::{Modifiers, fold, is_length_slash, split_list, trim};
use crate::model::error::{Error, Result};
use std::fmt;

/// perf's name for the wall time, which is our `time`.
pub const WALL_TIME: &str = "duration_time";

/// Joins an event to its group in the name of one member: `cycles in {cycles,instructions}`.
const MEMBER_OF: &str = " in ";

/// Terms that shape perf's samples, and that `perf stat` refuses too.
#[rustfmt::skip]
const SAMPLING_TERMS: [&str; 14] = [
    "freq", "branch-type", "time", "call-graph", "stack-size", "max-stack", "nr", "inherit", "no-inherit",
    "overwrite", "no-overwrite", "aux-output", "aux-action", "aux-sample-size",
];

/// Events that are to be counted together: `{cycles,instructions}:u`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Each as it was written.
    pub members: Vec<String>,
    /// Those after the closing brace.
    pub modifiers: Modifiers,
}

impl Group {
    /// `None` if `text` is not meant as a group. A name before the opening brace is allowed, and has no effect.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let Some((name, rest)) = text.split_once('{').filter(|(name, _)| !name.ends_with(MEMBER_OF)) else {
            return Ok(None);
        };
        let mistake = |advice: &str| Error::invalid(format!("'{text}': {advice}"));
        let (inside, after) = rest.split_once('}').ok_or_else(|| mistake("close the group with '}'"))?;
        if name.contains(['/', ':', ',', '}']) {
            return Err(mistake("a group starts with '{', or with a name and '{'"));
        }
        if inside.contains('{') {
            return Err(mistake("a group cannot hold another; write them side by side"));
        }
        let modifiers = match trim(after) {
            "" => Modifiers::default(),
            after => {
                let letters = after.strip_prefix(':');
                let letters =
                    letters.ok_or_else(|| mistake("after '}', write a comma or ':' and modifiers"))?;
                Modifiers::parse(letters).map_err(|error| mistake(error.message()))?
            }
        };
        match split_list(inside)? {
            members if members.is_empty() => Err(mistake("the group is empty; name its events")),
            members => Ok(Some(Self { members, modifiers })),
        }
    }

    /// The name of the member `event`, which says what it is counted with.
    pub fn name_of(&self, event: &str) -> String {
        format!("{event}{MEMBER_OF}{self}")
    }
}

impl fmt::Display for Group {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.modifiers.is_empty() { "" } else { ":" };
        write!(formatter, "{{{}}}{colon}{}", self.members.join(","), self.modifiers)
    }
}

/// One event as it is written: `head`, or `head/terms/modifiers`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spelling {
    /// An event or a PMU. Modifiers after a colon are left in it, since only the event's source can tell them from
    /// a unit mask or a tracepoint's name.
    pub head: String,
    /// The terms that choose what is counted.
    pub terms: Vec<String>,
    /// The value of `name=`.
    pub label: Option<String>,
    /// Those after the closing slash.
    pub modifiers: Modifiers,
    /// Set in the name of a group's member.
    pub group: Option<Group>,
}

impl Spelling {
    /// Terms that change no count, such as `period=`, are checked and left out.
    pub fn parse(text: &str) -> Result<Self> {
        let (event, group) = split_member(trim(text));
        let mut spelling = Self { group: Group::parse(group)?, ..Self::default() };
        spelling.read(trim(event)).map_err(|error| error.about(format_args!("'{event}'")))?;
        Ok(spelling)
    }

    fn read(&mut self, event: &str) -> Result<()> {
        if event.contains(['{', '}']) {
            return Err(Error::invalid("braces make a group, which cannot stand for one counter; name one"));
        }
        let opening = event.match_indices('/').map(|(at, _)| at).find(|&at| !is_length_slash(event, at));
        self.head = trim(&event[..opening.unwrap_or(event.len())]).to_owned();
        if self.head.contains(',') {
            return Err(Error::unknown("this is a list, where one counter is wanted; name them one by one"));
        }
        let Some(opening) = opening else { return Ok(()) };
        let (terms, after) = event[opening + 1..]
            .split_once('/')
            .ok_or_else(|| Error::invalid("it is not pmu/terms/ or event/terms/; close it with a slash"))?;
        self.modifiers = Modifiers::parse(after)?;
        let mut is_quoted = false;
        let ends_term = |sign| {
            is_quoted ^= sign == '\'';
            sign == ',' && !is_quoted
        };
        terms.split(ends_term).map(trim).filter(|term| !term.is_empty()).try_for_each(|term| self.add(term))
    }

    fn add(&mut self, term: &str) -> Result<()> {
        let (key, value) = term.split_once('=').map_or((term, None), |(key, value)| (key, Some(trim(value))));
        let refuse = |why: &str| Err(Error::invalid(format!("the term '{}' {why}", trim(key))));
        match fold(key).as_str() {
            "name" if self.label.is_some() => return refuse("is there twice; give one name"),
            "name" => self.label = Some(label_from(value.unwrap_or_default())?),
            "period" | "percore" if value.is_some_and(|value| number(value).is_none()) => {
                return refuse("takes a number");
            }
            "period" | "percore" | "metric-id" => {}
            "cpu" => {
                return refuse("ties an event to one processor, and clpmu follows threads; leave it out");
            }
            key if SAMPLING_TERMS.contains(&key) || key.starts_with('@') => {
                return refuse("is for `perf record`, and has no meaning for a count; leave it out");
            }
            _ if term.contains('\'') => return refuse("takes no quotes; only name= does"),
            _ => self.terms.push(term.to_owned()),
        }
        Ok(())
    }
}

/// A form that [`Spelling::parse`] reads back.
impl fmt::Display for Spelling {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = self.label.as_ref().map(|label| match label.contains([',', '=']) {
            true => format!("name='{label}'"),
            false => format!("name={label}"),
        });
        let mut terms = Vec::from_iter(self.terms.iter().cloned().chain(label)).join(",");
        if terms.starts_with(|first: char| first.is_ascii_digit()) {
            // After a breakpoint's address, a slash and a digit would start its length.
            terms.insert(0, ' ');
        }
        let event = match terms.is_empty() && self.modifiers.is_empty() {
            true => self.head.clone(),
            false => format!("{}/{terms}/{}", self.head, self.modifiers),
        };
        formatter.write_str(&self.group.as_ref().map_or(event.clone(), |group| group.name_of(&event)))
    }
}

/// The event in the name of a group's member, and the group. Any other name has an empty group.
pub fn split_member(name: &str) -> (&str, &str) {
    let member = name.find('{').and_then(|at| Some((name[..at].strip_suffix(MEMBER_OF)?, &name[at..])));
    member.unwrap_or((name, ""))
}

/// The value of `name=` in `name`.
pub fn given_label(name: &str) -> Option<String> {
    Spelling::parse(name).ok()?.label
}

/// `name` with `name=label` among its terms.
pub fn with_label(name: &str, label: &str) -> Result<String> {
    Ok(Spelling { label: Some(label_from(label)?), ..Spelling::parse(name)? }.to_string())
}

/// A number in decimal, or in hexadecimal after `0x`.
pub fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The code in `r1c0`.
pub fn raw_code(name: &str) -> Option<u64> {
    let digits = name.strip_prefix(['r', 'R'])?;
    let digits = digits.strip_prefix("0x").unwrap_or(digits);
    u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

fn label_from(value: &str) -> Result<String> {
    let label = trim(value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(value));
    if label.is_empty() || label.contains(|sign: char| sign.is_control() || "'/{}".contains(sign)) {
        return Err(Error::invalid("write name=NAME or name='NAME', with no quote, slash or brace in NAME"));
    }
    Ok(label.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn terms_are_told_from_the_name_and_the_modifiers() {
        let spelling = Spelling::parse(" cpu/event=0x3c, period=1000,name='a:b=c,d',inv/ku ").unwrap();
        assert_eq!(spelling.label.as_deref(), Some("a:b=c,d"));
        assert_eq!(spelling.to_string(), "cpu/event=0x3c,inv,name='a:b=c,d'/uk");
        assert_eq!(Spelling::parse("mem:0x10/8:w/name=x/").unwrap().head, "mem:0x10/8:w");
    }

    #[test]
    fn a_members_name_keeps_its_group_when_it_gets_a_label() {
        let group = Group::parse("mine{ a , b/c,d/ }:Wu").unwrap().unwrap();
        assert_eq!(with_label(&group.name_of("a:k"), "x").unwrap(), "a:k/name=x/ in {a,b/c,d/}:uW");
        assert_eq!(Group::parse(&group.name_of("a")), Ok(None));
    }

    proptest! {
        #[test]
        fn whatever_parses_is_written_so_that_it_parses_the_same(
            text in r"(a|mem:1|name=|period=| in |[1,/:{}'= uWé]){0,12}"
        ) {
            if let Ok(spelling) = Spelling::parse(&text) {
                prop_assert_eq!(Spelling::parse(&spelling.to_string()), Ok(spelling));
            }
            if let Ok(Some(group)) = Group::parse(&text) {
                prop_assert_eq!(Group::parse(&group.to_string()), Ok(Some(group)));
            }
        }
    }
}
