//! The page's table, which sorts with no script.
//!
//! Each row holds its rank in every column as a CSS variable. A column's title is a radio button, and a style
//! rule for the checked button takes that column's variable as the row's `order`.

use super::escaped;
use clpmu::model::counter::{Status, Value};
use clpmu::report::{KernelTotals, Total, text};
use std::io::{self, Write};

/// A cell's markup, and what it sorts by.
type Cell = (String, Option<f64>);

/// Writes the table of one device's kernels. `id` tells it from the page's other tables.
pub fn write(id: usize, kernels: &[KernelTotals<'_>], out: &mut dyn Write) -> io::Result<()> {
    let counters = kernels[0].device.counters.iter().map(|counter| counter.name.as_str());
    let titles: Vec<&str> =
        ["kernel", "launches", "time", "median", "spread"].into_iter().chain(counters).collect();
    let rows: Vec<Vec<Cell>> = kernels.iter().map(cells).collect();
    let ranks: Vec<Vec<usize>> = (0..titles.len()).map(|column| ranks(&rows, column)).collect();

    writeln!(out, "<style>")?;
    for column in 0..titles.len() {
        writeln!(out, "#t{id}:has(#t{id}c{column}:checked) tbody tr {{ order: var(--c{column}) }}")?;
    }
    writeln!(
        out,
        "</style><div class=\"scroll\"><table id=\"t{id}\" style=\"--columns:{}\"><thead><tr>",
        titles.len()
    )?;
    for (column, title) in titles.iter().enumerate() {
        let checked = if *title == "time" { " checked" } else { "" };
        let title = escaped(title).replace('_', "_<wbr>").replace('.', "<wbr>.");
        writeln!(
            out,
            "<th><label><input type=\"radio\" name=\"t{id}\" id=\"t{id}c{column}\"{checked}>{title}</label></th>"
        )?;
    }
    writeln!(out, "</tr></thead><tbody>")?;
    for (index, row) in rows.iter().enumerate() {
        let orders: String = ranks
            .iter()
            .enumerate()
            .map(|(column, ranks)| format!("--c{column}:{};", ranks[index]))
            .collect();
        let cells: String = row.iter().map(|(markup, _)| format!("<td>{markup}</td>")).collect();
        writeln!(out, "<tr style=\"{orders}\">{cells}</tr>")?;
    }
    let scopes: std::collections::BTreeSet<&str> =
        kernels[0].device.counters.iter().map(|counter| counter.scope.name()).collect();
    let scopes = Vec::from_iter(scopes).join(", ");
    writeln!(
        out,
        "</tbody></table></div>\n<p class=\"note\">Totals, with scope {scopes}; exact unless marked. Click a title to sort.</p>"
    )
}

fn cells(kernel: &KernelTotals<'_>) -> Vec<Cell> {
    let totals = &kernel.totals;
    let plain = |value: Option<Value>, unit| {
        (value.map_or("-".to_owned(), |value| text::quantity(value, unit)), value.map(Value::as_f64))
    };
    let with_status = |total: &Total, unit| {
        let (shown, key) = plain(total.value(), unit);
        let (reason, status) = (escaped(&total.reason().unwrap_or_default()), total.status.name());
        (
            if total.status == Status::Exact {
                shown
            } else {
                format!("{shown} <abbr title=\"{reason}\">{status}</abbr>")
            },
            key,
        )
    };
    let spread = totals.time.values.spread_percent();
    let mut cells = vec![
        (escaped(kernel.name), None),
        plain(Some(Value::Count(totals.launches)), "count"),
        with_status(&totals.time, "ns"),
        plain(totals.time.values.median().map(Value::Real), "ns"),
        (spread.map_or("-".to_owned(), |spread| format!("±{spread:.0}%")), spread),
    ];
    cells.extend(
        kernel
            .device
            .counters
            .iter()
            .zip(&totals.counters)
            .map(|(counter, total)| with_status(total, &counter.unit)),
    );
    cells
}

/// Each row's place when sorted by `column`: largest first, then by text.
fn ranks(rows: &[Vec<Cell>], column: usize) -> Vec<usize> {
    let key = |row: usize| rows[row][column].1.unwrap_or(f64::NEG_INFINITY);
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by(|&left, &right| {
        key(right).total_cmp(&key(left)).then_with(|| rows[left][column].0.cmp(&rows[right][column].0))
    });
    let mut ranks = vec![0; rows.len()];
    order.into_iter().enumerate().for_each(|(rank, row)| ranks[row] = rank);
    ranks
}
