//! Fitting columns of figures beside a column of names, within the page's width.

use crate::report::text::{self, PAGE_WIDTH};
use std::io::{self, Write};
use unicode_width::UnicodeWidthStr;

const GAP: usize = 2;
/// Names get this much room before any column that is needed, and then this much before any that is not.
const NARROW_NAMES: usize = 16;
const WIDE_NAMES: usize = 28;
const LONGEST_TITLE_WORD: usize = 40;
/// A counter whose own name is no longer than this goes by that, if the columns up to this rank leave room.
const SHORT_NAME: usize = 16;
const NAMES_AFTER_RANK: u8 = 1;
const LAST_RANK: u8 = 3;

/// How much a column is needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It stands beside the names at the top.
    First,
    /// If there is no room there, it goes into a further block.
    Somewhere,
    /// It is left out if there is no room. Lower ranks get room first, and those of one rank go together.
    Optional(u8),
}

#[derive(Clone)]
pub struct Column {
    title: String,
    title_lines: Vec<String>,
    /// One for each name. Those at the end may be left out.
    cells: Vec<String>,
    width: usize,
    need: Need,
    /// The counter's own name, if it is a counter.
    name: Option<String>,
}

impl Column {
    pub fn new(title: &str, need: Need, cells: impl IntoIterator<Item = String>) -> Self {
        let cells = Vec::from_iter(cells);
        let words = Vec::from_iter(title.split(' ').map(|word| text::fitted(word, LONGEST_TITLE_WORD)));
        let mut width = cells.iter().chain(&words).map(|cell| cell.width()).max().unwrap_or(0);
        let most_lines = if words.len() > 2 { 3 } else { 2 };
        while width < LONGEST_TITLE_WORD && broken(&words, width).len() > most_lines {
            width += 1;
        }
        Self { title: title.to_owned(), title_lines: broken(&words, width), cells, width, need, name: None }
    }

    pub fn of_counter(name: &str, title: &str, need: Need, cells: impl IntoIterator<Item = String>) -> Self {
        Self { name: Some(name.to_owned()), ..Self::new(title, need, cells) }
    }

    /// Names such as `page-faults` read as well as any title, and are what the user types.
    fn under_own_name(&self) -> Self {
        match &self.name {
            Some(name) if self.need <= Need::Somewhere && name.len() <= SHORT_NAME && !name.contains('_') => {
                Self::of_counter(name, name, self.need, self.cells.clone())
            }
            _ => self.clone(),
        }
    }
}

fn broken(words: &[String], width: usize) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in words {
        match lines.last_mut().filter(|line| line.width() + 1 + word.width() <= width) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.clone()),
        }
    }
    lines
}

/// What a line is about.
pub struct Name {
    pub name: String,
    /// It follows the name, or has lines of its own if it is long.
    pub label: String,
}

impl Name {
    fn in_full(&self) -> String {
        text::printable([&self.name[..], &self.label].join("  ").trim_end()).into_owned()
    }
}

/// Writes the columns, and gives the titles of those for which there was no room.
pub fn write(names: &[Name], mut columns: Vec<Column>, out: &mut dyn Write) -> io::Result<Vec<String>> {
    let wanted = |name: &Name| {
        Some(name.in_full().width()).filter(|&full| full <= WIDE_NAMES).unwrap_or(name.name.width())
    };
    let longest = names.iter().map(wanted).fold("kernel".len(), usize::max);
    let [wide_room, room] = [WIDE_NAMES, NARROW_NAMES].map(|most| PAGE_WIDTH - longest.min(most));
    let mut further = Vec::new();
    if width(columns.iter().filter(|column| column.need <= Need::Somewhere)) > room {
        further.extend(columns.extract_if(.., |column| column.name.is_some() && column.need != Need::First));
    }
    for rank in 0..=LAST_RANK {
        let is_in = |column: &&Column| column.need <= Need::Somewhere || column.need == Need::Optional(rank);
        if width(columns.iter().filter(is_in)) <= wide_room {
            columns
                .iter_mut()
                .filter(|column| column.need == Need::Optional(rank))
                .for_each(|column| column.need = Need::First);
        }
        let named = Vec::from_iter(columns.iter().map(Column::under_own_name));
        if rank >= NAMES_AFTER_RANK
            && width(named.iter().filter(|column| column.need <= Need::Somewhere)) <= wide_room
        {
            columns = named;
        }
    }
    let left_out = Vec::from_iter(
        columns.extract_if(.., |column| column.need > Need::Somewhere).map(|column| column.title),
    );
    write_block(names, &columns, out)?;
    let names = &names[..further.iter().map(|column| column.cells.len()).max().unwrap_or(0)];
    while !further.is_empty() {
        let count = (1..=further.len())
            .take_while(|&count| width(further[..count].iter()) <= room)
            .last()
            .unwrap_or(1);
        writeln!(out)?;
        write_block(names, &Vec::from_iter(further.drain(..count)), out)?;
    }
    Ok(left_out)
}

fn width<'a>(columns: impl Iterator<Item = &'a Column>) -> usize {
    columns.map(|column| GAP + column.width).sum()
}

fn write_block(names: &[Name], columns: &[Column], out: &mut dyn Write) -> io::Result<()> {
    let room = PAGE_WIDTH.saturating_sub(width(columns.iter())).max("kernel".len());
    let short = |name: &Name| {
        Some(name.in_full()).filter(|full| full.width() <= room).ok_or_else(|| text::fitted(&name.name, room))
    };
    let shown = Vec::from_iter(names.iter().map(short));
    let name_width = shown.iter().map(|(Ok(name) | Err(name))| name.width()).fold("kernel".len(), usize::max);
    let line = |name: &str, cell: &dyn Fn(&Column) -> Option<&String>| {
        let mut line = format!("{name}{}", " ".repeat(name_width - name.width()));
        for column in columns {
            let cell = cell(column).map_or("", String::as_str);
            line.extend([&" ".repeat(GAP + column.width - cell.width()), cell]);
        }
        line.trim_end().to_owned()
    };
    for from_end in (0..columns.iter().map(|column| column.title_lines.len()).max().unwrap_or(0)).rev() {
        let name = if from_end == 0 { "kernel" } else { "" };
        writeln!(out, "{}", line(name, &|column| column.title_lines.iter().nth_back(from_end)))?;
    }
    for (index, (name, shown)) in names.iter().zip(&shown).enumerate() {
        let (Ok(first) | Err(first)) = shown;
        writeln!(out, "{}", line(first, &|column| column.cells.get(index)))?;
        if shown.is_err() && !name.label.is_empty() {
            writeln!(out, "{}", text::wrapped("    ", &name.label))?;
        }
    }
    Ok(())
}
