//! The split of the wall time.

use crate::report::run::Overview;
use crate::report::text;
use std::io::{self, Write};

const BAR_WIDTH: usize = 20;

/// Writes a line for each part that took any time.
pub fn write(Overview { split, remarks }: &Overview, out: &mut dyn Write) -> io::Result<()> {
    let total_ns = split.total_ns as f64;
    match split.processes {
        1 => writeln!(out, "\nWall time: {}", text::duration(total_ns))?,
        count => writeln!(out, "\nWall time: {}, the sum of {count} processes", text::duration(total_ns))?,
    }
    for (&(part, time_ns), remark) in split.parts.iter().zip(remarks).filter(|((_, time_ns), _)| *time_ns > 0)
    {
        let (time, share) = (text::duration(time_ns as f64), text::share(time_ns as f64, total_ns));
        let bar = "█".repeat((time_ns as f64 / total_ns * BAR_WIDTH as f64).round() as usize);
        writeln!(out, "  {:9}  {time:>7}  {share:>5}  {bar:BAR_WIDTH$}  {remark}", part.name())?;
    }
    Ok(())
}
