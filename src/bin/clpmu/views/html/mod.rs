//! One self-contained page. It has no script, so it is safe to open whoever made the recording.

mod table;
mod timeline;

use clpmu::model::event::{Launch, Process};
use clpmu::report::{KernelTotals, Summary, limit, text};
use std::io::{self, Write};
use std::sync::Arc;
use timeline::Timeline;

/// Reads all the launches, then writes the page.
pub fn write(launches: impl Iterator<Item = (Arc<Process>, Launch)>, out: &mut dyn Write) -> io::Result<()> {
    let (mut summary, mut timeline, mut title) = (Summary::default(), Timeline::default(), None);
    for (process, launch) in launches {
        summary.add(&launch);
        timeline.add(&process, &launch);
        title.get_or_insert_with(|| escaped(&process.command.join(" ")));
    }
    let title = title.unwrap_or("No launch was counted".to_owned());
    writeln!(
        out,
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>clpmu: {title}</title>\n<style>\n{}</style></head><body>\n<h1>{title}</h1>",
        include_str!("page.css")
    )?;
    let kernels = summary.kernels();
    for (index, kernels) in
        kernels.chunk_by(|left, right| std::ptr::eq(left.device, right.device)).enumerate()
    {
        writeln!(out, "<h2>{}</h2>", escaped(&kernels[0].device.name))?;
        table::write(index, kernels, out)?;
        write_limits(kernels, out)?;
    }
    timeline.write(out)?;
    writeln!(out, "</body></html>")
}

/// Writes a card for each kernel, with meters that show how near it came to the device's peak rates.
fn write_limits(kernels: &[KernelTotals<'_>], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "<h3>Nearness to the device's limits</h3>")?;
    if kernels.iter().all(|kernel| limit::shares(kernel).is_empty()) {
        return writeln!(out, "<p class=\"note\">No counter of this run gives a share of a peak.</p>");
    }
    writeln!(out, "<div class=\"cards\">")?;
    for kernel in kernels {
        let (name, verdict) = (escaped(kernel.name), limit::of(kernel).unwrap_or_default());
        writeln!(out, "<div class=\"card\"><h4>{name} <span class=\"note\">{verdict}</span></h4>")?;
        for (what, percent) in limit::shares(kernel) {
            let what = escaped(what);
            writeln!(
                out,
                "<label>{what}<meter max=\"100\" value=\"{percent:.1}\"></meter><b>{percent:.0}%</b></label>"
            )?;
        }
        writeln!(out, "</div>")?;
    }
    writeln!(out, "</div>")
}

/// Escapes `text` for use inside an element or a quoted attribute.
fn escaped(text: &str) -> String {
    let replacements = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    replacements
        .into_iter()
        .fold(text::printable(text).into_owned(), |text, (sign, entity)| text.replace(sign, entity))
}
