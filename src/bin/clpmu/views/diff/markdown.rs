//! A comparison for a pull request.

use super::compare::Comparison;
use super::listing::{self, TITLES};
use clpmu::report::text;
use std::io::{self, Write};

pub fn write(comparison: &Comparison<'_>, in_detail: bool, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "**{}**\n", listing::conclusion(comparison))?;
    for (lead, side) in ["Before", "After"].into_iter().zip(comparison.sides) {
        let devices = Vec::from_iter(side.devices().into_iter().map(code)).join(", ");
        writeln!(out, "- {lead}: {} on {devices}", text::counted(side.runs as u64, "run"))?;
    }
    if comparison.devices_differ() {
        writeln!(out, "- **The devices differ**, so a change need not be the program's.")?;
    }
    let titles = TITLES.map(|[upper, lower]| format!("{upper} {lower}").trim().to_owned());
    writeln!(out, "\n| kernel | {} |\n|:--|{}:--|", titles.join(" | "), "--:|".repeat(TITLES.len() - 1))?;
    let (lines, rest) = listing::lines(comparison, in_detail);
    for mut line in lines {
        if let (true, [.., verdict]) = (line.fails, &mut line.cells) {
            *verdict = format!("**{verdict}**");
        }
        writeln!(
            out,
            "| {}{} | {} |",
            "&emsp;".repeat(line.depth),
            code(&line.name),
            line.cells.join(" | ")
        )?;
    }
    let sentences = listing::advice(comparison).into_iter().chain(rest.as_deref());
    sentences.into_iter().try_for_each(|sentence| writeln!(out, "\n{sentence}"))
}

/// `name` as code, in which nothing is markup, a link or a mention.
fn code(name: &str) -> String {
    let name = text::printable(name);
    if !name.is_empty() && !name.contains(['`', '|', '\\']) {
        return format!("`{name}`");
    }
    // Renderers disagree on how these three are escaped in a table.
    let escaped = name.chars().map(|sign| match sign.is_ascii_punctuation() {
        true => format!("&#{};", u32::from(sign)),
        false => sign.to_string(),
    });
    format!("<code>{}</code>", String::from_iter(escaped))
}
