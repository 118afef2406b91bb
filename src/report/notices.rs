//! What the reader of a report must be told besides its rows: warnings, and that a filter matched nothing.

use super::text;
use crate::model::event::Event;
use std::collections::BTreeMap;

/// How many different warnings are kept.
const MAX_WARNINGS: usize = 32;
/// How many names of left-out kernels are kept.
const MAX_KERNELS: usize = 4096;
/// How many of those names the message lists.
const KERNELS_LISTED: usize = 20;
/// Longer warnings and names are cut to this many bytes.
const MAX_TEXT_BYTES: usize = 1024;

/// How many launches of one kernel the filters left out.
#[derive(Default)]
struct LeftOut {
    /// The sum over the processes that have ended.
    ended: u64,
    /// The latest count of the current process.
    current: u64,
    /// Whether a process ended without giving its final count.
    is_lower_bound: bool,
}

impl LeftOut {
    fn launches(&self) -> u64 {
        self.ended.saturating_add(self.current)
    }
}

/// Gathers messages from the events of one or more processes, in bounded memory.
#[derive(Default)]
pub struct Notices {
    warnings: Vec<String>,
    has_more_warnings: bool,
    left_out: BTreeMap<String, LeftOut>,
    has_more_kernels: bool,
    any_launch: bool,
}

impl Notices {
    /// Takes the next event of the current process.
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Launch(_) => self.any_launch = true,
            Event::Filtered { kernel, launches } => self.add_left_out(shortened(kernel), *launches),
            Event::Warning(warning) => self.add_warning(shortened(warning)),
            _ => {}
        }
    }

    /// Notes a launch that passed the filters but has no event, because it never finished.
    pub fn add_unfinished_launch(&mut self) {
        self.any_launch = true;
    }

    /// Ends the current process. Later counts of left-out launches add to its counts and do not replace them.
    pub fn end_process(&mut self) {
        for kernel in self.left_out.values_mut() {
            (kernel.ended, kernel.current) = (kernel.launches(), 0);
        }
    }

    /// Ends a process that did not run its exit handlers, and so gave no final counts of left-out launches.
    pub fn end_process_abruptly(&mut self) {
        self.left_out.values_mut().for_each(|kernel| kernel.is_lower_bound |= kernel.current > 0);
        self.end_process();
    }

    /// The messages. Each is one line of printable text.
    pub fn messages(&self) -> Vec<String> {
        let warnings = self.warnings.iter().map(String::as_str);
        let more = self.has_more_warnings.then_some("there were more warnings than these");
        let warnings = warnings.chain(more).map(|warning| format!("warning: {warning}"));
        warnings.chain(self.nothing_matched()).map(|message| text::printable(&message).into_owned()).collect()
    }

    fn add_warning(&mut self, warning: &str) {
        if self.warnings.iter().any(|known| known == warning) {
            return;
        }
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning.to_owned());
        } else {
            self.has_more_warnings = true;
        }
    }

    fn add_left_out(&mut self, kernel: &str, launches: u64) {
        if self.left_out.len() < MAX_KERNELS || self.left_out.contains_key(kernel) {
            self.left_out.entry(kernel.to_owned()).or_default().current = launches;
        } else {
            self.has_more_kernels = true;
        }
    }

    fn nothing_matched(&self) -> Option<String> {
        if self.any_launch || self.left_out.is_empty() {
            return None;
        }
        let mut kernels = Vec::from_iter(&self.left_out);
        kernels.sort_by_key(|(_, left_out)| std::cmp::Reverse(left_out.launches()));
        let describe = |(name, left_out): &(&String, &LeftOut)| {
            let at_least = if left_out.is_lower_bound { "at least " } else { "" };
            format!("{name} ({at_least}{})", text::launches(left_out.launches()))
        };
        let mut list = Vec::from_iter(kernels.iter().take(KERNELS_LISTED).map(describe)).join(", ");
        if let Some(more @ 1..) = kernels.len().checked_sub(KERNELS_LISTED) {
            list += &format!(", and {}{more} more", if self.has_more_kernels { "over " } else { "" });
        }
        Some(format!(
            "nothing matched --kernel, --launches, --launch-skip, --range, their variables (such as CLPMU_KERNELS) or \
             the file of -i while counting was not paused; the program ran {list}"
        ))
    }
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::counter::{Reading, Value};
    use crate::record::tests::{kernel, launch};

    fn filtered(kernel: &str, launches: u64) -> Event {
        Event::Filtered { kernel: kernel.to_owned(), launches }
    }

    #[test]
    fn a_later_count_replaces_one_of_its_process_and_adds_to_those_of_others() {
        let mut notices = Notices::default();
        [filtered("a", 1), filtered("b\x1b", 1), filtered("a", 5)]
            .iter()
            .for_each(|event| notices.add(event));
        notices.end_process();
        notices.add(&filtered("a", 1));
        notices.end_process_abruptly();
        let [message] = &notices.messages()[..] else { panic!("not one message") };
        assert!(message.starts_with("nothing matched"));
        assert!(message.ends_with("ran a (at least 6 launches), b\\u{1b} (1 launch)"), "{message}");
    }

    #[test]
    fn a_launch_means_that_something_matched_and_an_interval_does_not() {
        let launch = launch(&kernel("a", 1), 1, Reading::exact(Value::Count(1)));
        let mut notices = Notices::default();
        notices.add(&filtered("b", 1));
        notices.add(&Event::Interval(launch.clone()));
        assert_eq!(notices.messages().len(), 1);
        notices.add(&Event::Launch(launch));
        assert!(notices.messages().is_empty());
    }

    #[test]
    fn endless_warnings_and_kernels_give_few_short_messages() {
        let mut notices = Notices::default();
        for number in 0..10_000 {
            notices.add(&Event::Warning("again".to_owned()));
            notices.add(&Event::Warning(format!("{number}{}", "é".repeat(2000))));
            notices.add(&filtered(&format!("k{number}"), 1));
        }
        let messages = notices.messages();
        assert_eq!((messages.len(), messages[0].as_str()), (MAX_WARNINGS + 2, "warning: again"));
        assert!(messages.iter().all(|message| message.len() < MAX_TEXT_BYTES + 20));
        assert!(messages[MAX_WARNINGS + 1].ends_with("and over 4076 more"));
    }
}
