//! The program's environment: the one that the command was started with, and what loads the library.

use crate::sys::start_state::StartState;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// Entries in their original order. New ones go at the end.
#[derive(Clone)]
pub struct Environment(Vec<CString>);

impl Environment {
    /// The environment as it was before any driver could change it.
    pub fn inherited() -> Self {
        Self(StartState::get().environment.clone())
    }

    /// Each `NAME=value`.
    pub fn entries(&self) -> &[CString] {
        &self.0
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.iter().find_map(|entry| value_in(entry, name))
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        let new = CString::new([name.as_bytes(), b"=", value.as_ref().as_bytes()].concat())
            .expect("arguments, variables and paths hold no null byte");
        if self.get(name).is_none() {
            return self.0.push(new);
        }
        self.0
            .iter_mut()
            .filter(|entry| value_in(entry, name).is_some())
            .for_each(|entry| *entry = new.clone());
    }

    /// Puts `item` at the start of the list in `name`, unless it is listed already.
    pub fn prepend(&mut self, name: &str, separator: u8, item: &OsStr) {
        self.extend_list(name, separator, item, |list| [item.to_owned(), list]);
    }

    /// Puts `item` at the end of the list in `name`, unless it is listed already.
    pub fn append(&mut self, name: &str, separator: u8, item: &OsStr) {
        self.extend_list(name, separator, item, |list| [list, item.to_owned()]);
    }

    fn extend_list(
        &mut self,
        name: &str,
        separator: u8,
        item: &OsStr,
        order: impl FnOnce(OsString) -> [OsString; 2],
    ) {
        let list = self.get(name).unwrap_or_default().to_owned();
        if list.is_empty() {
            self.set(name, item);
        } else if !list.as_bytes().split(|&byte| byte == separator).any(|listed| listed == item.as_bytes()) {
            self.set(name, order(list).join(OsStr::from_bytes(&[separator])));
        }
    }
}

fn value_in<'a>(entry: &'a CString, name: &str) -> Option<&'a OsStr> {
    entry.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=").map(OsStr::from_bytes)
}
