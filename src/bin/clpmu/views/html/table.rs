//! A table that the reader can search, sort and open. Every table of the page is one of these.

use super::name::Name;
use askama::Template;
use clpmu::model::counter::{Status, Value};
use clpmu::report::{Total, text};

/// A longer table keeps only its first groups.
const MOST_GROUPS: usize = 1000;

#[derive(Template)]
#[template(path = "table.html", config = "src/bin/clpmu/views/html/askama.toml")]
pub struct Table {
    pub title: String,
    columns: Vec<Column>,
    groups: Vec<Group>,
    left_out: usize,
    note: String,
}

impl Table {
    /// The first column is that of the names, and each other has a figure in every row. The costliest groups must
    /// come first. Without any, there is no table.
    pub fn new(
        columns: Vec<Column>,
        groups: impl ExactSizeIterator<Item = Group>,
        note: &str,
    ) -> Option<Self> {
        let left_out = groups.len().saturating_sub(MOST_GROUPS);
        let groups = Vec::from_iter(groups.take(MOST_GROUPS));
        (!groups.is_empty()).then(|| Self {
            title: String::new(),
            columns,
            groups,
            left_out,
            note: note.to_owned(),
        })
    }
}

pub struct Column {
    pub title: String,
    /// What the title stands for.
    pub hint: String,
}

impl From<&str> for Column {
    fn from(title: &str) -> Self {
        Self { title: title.to_owned(), hint: String::new() }
    }
}

/// A row, and what opens beneath it.
pub struct Group {
    pub row: Row,
    /// The name of a variable in `page.css`.
    pub colour: &'static str,
    /// A few words after the name.
    pub remarks: Vec<String>,
    pub variants: Vec<Row>,
    panels: Vec<Box<dyn std::fmt::Display>>,
}

impl Group {
    pub fn new(row: Row, colour: &'static str) -> Self {
        Self { row, colour, remarks: Vec::new(), variants: Vec::new(), panels: Vec::new() }
    }

    /// Adds anything else that is to open beneath the variants.
    pub fn add_panel(&mut self, panel: impl Template + 'static) {
        self.panels.push(Box::new(panel));
    }
}

pub struct Row {
    pub name: Name,
    pub figures: Vec<Figure>,
}

/// One cell.
#[derive(Default)]
pub struct Figure {
    text: String,
    /// What it sorts by.
    value: Option<f64>,
    /// A warning beside it, such as a status other than `exact`, and its explanation.
    mark: Option<&'static str>,
    hint: String,
    /// How many percent of a bar beside it are filled.
    bar: Option<f64>,
}

impl Figure {
    pub fn new(text: &str, value: Option<f64>) -> Self {
        Self { text: text.to_owned(), value, ..Self::default() }
    }

    /// A missing value is shown as a dash.
    pub fn quantity(value: Option<Value>, unit: &str) -> Self {
        Self::new(
            &value.map_or("-".to_owned(), |value| text::quantity(value, unit)),
            value.map(Value::as_f64),
        )
    }

    pub fn count(count: u64) -> Self {
        Self::quantity(Some(Value::Count(count)), "count")
    }

    pub fn time(ns: Option<f64>) -> Self {
        Self::quantity(ns.map(Value::Real), "ns")
    }

    /// A part of a whole, with a bar.
    pub fn share(part: Option<f64>, whole: f64) -> Self {
        match part.filter(|_| whole > 0.0) {
            Some(part) => Self::new(&text::share(part, whole), Some(100.0 * part / whole)).with_bar(),
            None => Self::quantity(None, "%"),
        }
    }

    /// A total with its status, and the reason if it is missing.
    pub fn total(total: &Total, unit: &str) -> Self {
        let figure = Self::quantity(total.value(), unit);
        match total.status {
            Status::Exact => figure,
            status => figure.marked(status.name(), total.reason().unwrap_or_default()),
        }
    }

    pub fn marked(self, mark: &'static str, hint: String) -> Self {
        Self { mark: Some(mark), hint, ..self }
    }

    /// For a percentage.
    pub fn with_bar(self) -> Self {
        Self { bar: self.value.map(|percent| percent.clamp(0.0, 100.0)), ..self }
    }
}
