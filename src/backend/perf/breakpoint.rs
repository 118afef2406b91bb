//! Hardware breakpoints, which count accesses to one address: `mem:ADDRESS[/LENGTH][:ACCESS]`.

use super::event::Event;
use crate::model::error::{Error, Result};
use crate::model::names::perf_syntax::number;
use perf_event_open_sys::bindings as abi;

/// Each kind of access: its letter, the kernel's bit for it, and its word.
const ACCESSES: [(char, u32, &str); 3] = [
    ('r', abi::HW_BREAKPOINT_R, "reads"),
    ('w', abi::HW_BREAKPOINT_W, "writes"),
    ('x', abi::HW_BREAKPOINT_X, "executions"),
];

/// The breakpoint that `name` stands for. `None` if it is not meant as one.
pub fn find(name: &str) -> Result<Option<Event>> {
    let Some(rest) = name.strip_prefix("mem:") else { return Ok(None) };
    let mistake = || {
        Error::invalid(format!(
            "'{name}' is not mem:ADDRESS[/LENGTH][:ACCESS], with a length of 1 to 8 and an access of r, w, rw or x"
        ))
    };
    let (place, letters) = rest.split_once(':').unwrap_or((rest, "rw"));
    let accesses = Vec::from_iter(ACCESSES.iter().filter(|(letter, ..)| letters.contains(*letter)));
    if accesses.is_empty() || accesses.len() != letters.len() || (letters.contains('x') && letters != "x") {
        return Err(mistake());
    }
    // An instruction has the length of a pointer on x86, and its own elsewhere.
    let usual_length = if letters == "x" && cfg!(target_arch = "x86_64") { "8" } else { "4" };
    let (address, length) = place.split_once('/').unwrap_or((place, usual_length));
    let length = number(length).filter(|length| (1..=8).contains(length));
    let (address, length) = number(address).zip(length).ok_or_else(mistake)?;

    let letters = String::from_iter(accesses.iter().map(|(letter, ..)| letter));
    let words = Vec::from_iter(accesses.iter().map(|(.., word)| *word)).join(" and ");
    let mut event = Event::new(
        format!("mem:{address:#x}/{length}:{letters}"),
        format!("The {words} of the {length} bytes at {address:#x}"),
        abi::PERF_TYPE_BREAKPOINT,
        [0, address, length],
    );
    event.encoding.breakpoint_access = accesses.iter().map(|(_, bit, _)| bit).sum();
    Ok(Some(event))
}
