//! Which code an address belongs to. A kernel's code is copied at its first sample, since a runtime may unload or
//! delete it at any time after the launch.

use crate::model::code_hash::hash;
use crate::model::event::{Code, CodeKind};
use crate::sys::library::{self, Segment};
use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

/// Generated code is copied in aligned pieces of this size.
const PAGE_BYTES: u64 = 4096;
/// Copies of generated code are forgotten at this number, for a runtime that generates it anew at each launch.
const KEPT_PAGES: usize = 1024;

/// The code of this process that samples have fallen in.
#[derive(Default)]
pub struct CodeMap {
    /// How many libraries had been loaded when `segments` was listed.
    loads: u64,
    segments: Vec<(Segment, Option<Arc<Code>>)>,
    /// By address, each with the round in which it was last compared with the memory.
    pages: HashMap<u64, (u64, Arc<Code>)>,
    round: u64,
}

impl CodeMap {
    /// Starts a round of look-ups, before which code may have come and gone.
    pub fn refresh(&mut self) {
        self.round += 1;
        let loads = library::loads();
        if std::mem::replace(&mut self.loads, loads) != loads {
            let mut known: HashMap<_, _> = self.segments.drain(..).collect();
            let with_code = |segment| known.remove_entry(&segment).unwrap_or((segment, None));
            self.segments = library::executable_segments().into_iter().map(with_code).collect();
            self.segments.sort_by_key(|(segment, _)| segment.addresses.start);
        }
        if self.pages.len() > KEPT_PAGES {
            self.pages.clear();
        }
    }

    /// The code at `address`, and the offset in it.
    pub fn find(&mut self, address: u64) -> (Arc<Code>, u64) {
        let index = self.segments.partition_point(|(segment, _)| segment.addresses.end <= address);
        match self.segments.get_mut(index).filter(|(segment, _)| segment.addresses.contains(&address)) {
            Some((segment, code)) => {
                let code = code.get_or_insert_with(|| of_file(&segment.file));
                (Arc::clone(code), if code.kind == CodeKind::Library { 0 } else { address - segment.bias })
            }
            None => {
                let code = self.page(address - address % PAGE_BYTES);
                let offset = if code.bytes.is_empty() { 0 } else { address % PAGE_BYTES };
                (code, offset)
            }
        }
    }

    fn page(&mut self, start: u64) -> Arc<Code> {
        let known = self.pages.remove(&start);
        let code = match known {
            Some((round, code)) if round == self.round => code,
            _ => {
                let bytes = read_page(start).unwrap_or_default();
                known.map(|(_, code)| code).filter(|code| code.bytes == bytes).unwrap_or_else(|| {
                    // The page may hold data by now.
                    let is_code = !bytes.is_empty() && is_executable(start);
                    new_code(CodeKind::Generated, String::new(), if is_code { bytes } else { Vec::new() })
                })
            }
        };
        self.pages.insert(start, (self.round, Arc::clone(&code)));
        code
    }
}

/// Whether `code` is known to be a kernel's, and not that of the kernel called `name`.
pub fn is_of_another_kernel(code: &Code, name: &str) -> bool {
    let file = Path::new(&code.name).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    // PoCL cuts a long name short, and adds a dot and a hash.
    code.kind == CodeKind::Object
        && file.split_once('.').map_or(file != name, |(start, _)| !name.starts_with(start))
}

fn of_file(file: &Path) -> Arc<Code> {
    match Code::work_group_of(file) {
        Some(_) => {
            new_code(CodeKind::Object, file.display().to_string(), std::fs::read(file).unwrap_or_default())
        }
        None => {
            let name = file.file_name().map_or("the program".into(), |name| name.to_string_lossy());
            new_code(CodeKind::Library, name.into_owned(), Vec::new())
        }
    }
}

fn new_code(kind: CodeKind, name: String, bytes: Vec<u8>) -> Arc<Code> {
    let (id, architecture) = (hash(&[name.as_bytes(), &bytes]), std::env::consts::ARCH.to_owned());
    Arc::new(Code { id, kind, architecture, name, bytes })
}

/// Unlike a plain read, this only fails if the page is gone.
fn read_page(start: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; PAGE_BYTES as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start).ok().map(|()| bytes)
}

fn is_executable(address: u64) -> bool {
    let holds = |line: &str| {
        let (start, rest) = line.split_once('-')?;
        let (end, access) = rest.split_once(' ')?;
        let addresses = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        addresses.contains(&address).then(|| access.as_bytes().get(2) == Some(&b'x'))
    };
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    String::from_utf8_lossy(&maps).lines().find_map(holds).unwrap_or(false)
}

#[test]
fn an_address_is_in_a_file_or_in_no_code() {
    let (mut map, data) = (CodeMap::default(), vec![1u8; 64]);
    map.refresh();
    let (own, offset) = map.find(is_executable as *const () as u64);
    assert_eq!((own.kind, own.name.as_str(), offset), (CodeKind::Library, "the program", 0));
    assert!(is_executable(is_executable as *const () as u64));
    assert!(map.find(data.as_ptr() as u64).0.bytes.is_empty() && map.find(8).0.bytes.is_empty());
}
