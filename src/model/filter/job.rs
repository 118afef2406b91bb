//! Which launches a rocprof input file keeps, by rocprof's own rules.

use super::expression::Expression;
use super::{LaunchRanges, cpp_names};
use crate::model::device_id::DeviceId;
use crate::model::error::{Error, Result};
use serde_json::{Value, json};

/// The form of a kernel's name in which expressions are searched for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spelling {
    /// `void lab::add<4>(float*)`
    #[default]
    Demangled,
    /// `add`
    Truncated,
    /// `_ZN3lab3addILi4EEEvPf.kd`
    Mangled,
}

/// The filter of one job. The default keeps every launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobFilter {
    /// What a kernel's name must have in it.
    pub include: Option<Expression>,
    /// What it must not have.
    pub exclude: Option<Expression>,
    /// The name that is meant.
    pub spelling: Spelling,
    /// Which launches of each build of a kernel, from 1.
    pub iterations: LaunchRanges,
    /// Which of all the launches of the process, from 1.
    pub dispatches: LaunchRanges,
    /// Which GPUs of the HSA runtime, from 0. With none, all.
    pub gpus: Vec<usize>,
}

impl JobFilter {
    /// Whether it keeps the kernel with this name and this mangled name.
    pub fn admits_kernel(&self, kernel: &str, symbol: &str) -> bool {
        let name = match self.spelling {
            Spelling::Demangled => cpp_names::signature(kernel),
            Spelling::Truncated => cpp_names::function(kernel),
            Spelling::Mangled => format!("{symbol}.kd"),
        };
        let is_found = |expression: &Expression| expression.is_found_in(&name);
        self.include.as_ref().is_none_or(is_found) && !self.exclude.as_ref().is_some_and(is_found)
    }

    /// Whether it keeps the launches of `device`. Only AMD's GPUs have numbers to be left out by.
    pub fn admits_device(&self, device: &DeviceId) -> bool {
        self.gpus.is_empty() || device.position_in("hsa").is_none_or(|number| self.gpus.contains(&number))
    }

    /// Why the file's author may have expected something else for `device`.
    pub fn doubt_about(&self, device: &DeviceId) -> Option<&'static str> {
        if !self.admits_device(device) {
            return Some(
                "the input file's gpu: line leaves it out. clpmu numbers GPUs from 0, as `clpmu list` shows them; \
                 some releases of rocprof take the driver's node numbers instead",
            );
        }
        (!self.gpus.is_empty() && device.position_in("hsa").is_none())
            .then_some("the input file's gpu: line only chooses among AMD GPUs, so it does not apply here")
    }

    /// The text by which the command hands it to the library.
    pub fn to_variable(&self) -> String {
        let filter = json!({
            "include": self.include.as_ref().map(Expression::source),
            "exclude": self.exclude.as_ref().map(Expression::source),
            "spelling": format!("{:?}", self.spelling),
            "iterations": self.iterations.to_string(),
            "dispatches": self.dispatches.to_string(),
            "gpus": self.gpus,
        });
        filter.to_string()
    }

    /// The reverse. Empty text gives the default.
    pub fn from_variable(text: &str) -> Result<Self> {
        let read = || {
            let filter: Value = serde_json::from_str(text).ok()?;
            let expression = |key: &str| filter[key].as_str().map(Expression::new).transpose().ok();
            let ranges = |key: &str| LaunchRanges::parse(filter[key].as_str()?).ok();
            let mut spellings = [Spelling::Demangled, Spelling::Truncated, Spelling::Mangled].into_iter();
            let gpus = filter["gpus"].as_array()?.iter().map(|number| number.as_u64()?.try_into().ok());
            Some(Self {
                include: expression("include")?,
                exclude: expression("exclude")?,
                spelling: spellings.find(|spelling| filter["spelling"] == format!("{spelling:?}"))?,
                iterations: ranges("iterations")?,
                dispatches: ranges("dispatches")?,
                gpus: gpus.collect::<Option<_>>()?,
            })
        };
        let filter = if text.is_empty() { Some(Self::default()) } else { read() };
        filter.ok_or_else(|| Error::invalid("it is not what `clpmu stat -i` sets; unset it"))
    }
}
