//! A comparison for the terminal.

use super::compare::Comparison;
use super::listing::{self, TITLES};
use clpmu::report::Align::{Left, Right};
use clpmu::report::{Grid, text};
use std::io::{self, Write};

pub fn write(comparison: &Comparison<'_>, in_detail: bool, out: &mut dyn Write) -> io::Result<()> {
    for (lead, side) in ["Before: ", "After:  "].into_iter().zip(comparison.sides) {
        let (runs, devices) =
            (text::counted(side.runs as u64, "run"), Vec::from_iter(side.devices()).join(", "));
        writeln!(out, "{}", text::wrapped(lead, &format!("{runs} on {devices}")))?;
    }
    if comparison.devices_differ() {
        writeln!(out, "The devices differ, so a change need not be the program's.")?;
    }
    writeln!(out)?;
    let align = |title| if title == "verdict" { Left } else { Right };
    let mut grid =
        Grid::new([("", Left)].into_iter().chain(TITLES.map(|[upper, lower]| (upper, align(lower)))));
    grid.row(["kernel"].into_iter().chain(TITLES.map(|[_, lower]| lower)));
    let (lines, rest) = listing::lines(comparison, in_detail);
    for line in lines {
        let name = format!("{}{}", "  ".repeat(line.depth), line.name);
        grid.row(
            [if in_detail { name } else { text::fitted(&name, text::PAGE_WIDTH) }]
                .into_iter()
                .chain(line.cells),
        );
    }
    grid.flush(out)?;
    writeln!(out)?;
    let sentences =
        [Some(listing::conclusion(comparison)), listing::advice(comparison).map(str::to_owned), rest];
    sentences.iter().flatten().try_for_each(|sentence| writeln!(out, "{}", text::wrapped("", sentence)))
}
