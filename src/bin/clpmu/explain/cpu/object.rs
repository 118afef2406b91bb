//! The ELF file of one kernel: its machine code, its functions and its line table.

use addr2line::Context;
use addr2line::gimli::{self, AttributeValue, Dwarf, EndianSlice, RunTimeEndian};
use elf::ElfBytes;
use elf::endian::{AnyEndian, EndianParse};
use std::ops::Range;

type Bytes<'a> = EndianSlice<'a, RunTimeEndian>;

/// A place in a source file, as the compiler names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub file: String,
    pub line: u32,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub addresses: Range<u64>,
}

pub struct Object<'a> {
    /// The machine code, and its address.
    pub text: (&'a [u8], u64),
    pub functions: Vec<Function<'a>>,
    /// Where each function of the source is defined, with its name.
    pub definitions: Vec<(Location, String)>,
    lines: Option<Context<Bytes<'a>>>,
}

impl<'a> Object<'a> {
    /// `None` if `bytes` is no ELF file with code.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let file = ElfBytes::<AnyEndian>::minimal_parse(bytes).ok()?;
        let section = |name: &str| {
            let header = file.section_header_by_name(name).ok()??;
            let (bytes, compression) = file.section_data(&header).ok()?;
            compression.is_none().then_some((bytes, header.sh_addr))
        };
        let endian =
            if file.ehdr.endianness.is_little() { RunTimeEndian::Little } else { RunTimeEndian::Big };
        let Ok(dwarf) = Dwarf::load(|id| {
            Ok::<_, std::convert::Infallible>(EndianSlice::new(
                section(id.name()).unwrap_or_default().0,
                endian,
            ))
        });
        let (symbols, names) = file.symbol_table().ok()?.or(file.dynamic_symbol_table().ok()?)?;
        let functions =
            symbols.iter().filter(|symbol| symbol.st_symtype() == elf::abi::STT_FUNC).filter_map(|symbol| {
                let addresses = symbol.st_value..symbol.st_value.checked_add(symbol.st_size)?;
                Some(Function { name: names.get(symbol.st_name as usize).ok()?, addresses })
            });
        Some(Self {
            text: section(".text")?,
            functions: functions.collect(),
            definitions: definitions(&dwarf).unwrap_or_default(),
            lines: section(".debug_line").and_then(|_| Context::from_dwarf(dwarf).ok()),
        })
    }

    /// Whether it was built with a line table.
    pub fn has_lines(&self) -> bool {
        self.lines.is_some()
    }

    pub fn function_at(&self, address: u64) -> Option<&Function<'a>> {
        self.functions.iter().find(|function| function.addresses.contains(&address))
    }

    /// The line of the instruction at `address`, and then those of the calls through which it was inlined.
    pub fn locations(&self, address: u64) -> Vec<Location> {
        let frames = self.lines.as_ref().and_then(|lines| lines.find_frames(address).skip_all_loads().ok());
        let Some(mut frames) = frames else { return Vec::new() };
        let places = std::iter::from_fn(|| frames.next().ok()?).filter_map(|frame| frame.location);
        places
            .filter_map(|place| Some(Location { file: place.file?.to_owned(), line: place.line? }))
            .collect()
    }
}

/// Their files have no folder.
fn definitions(dwarf: &Dwarf<Bytes<'_>>) -> gimli::Result<Vec<(Location, String)>> {
    let (mut units, mut found) = (dwarf.units(), Vec::new());
    while let Some(header) = units.next()? {
        let unit = dwarf.unit(header)?;
        let text = |value| Some(dwarf.attr_string(&unit, value).ok()?.to_string_lossy().into_owned());
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            if entry.tag() == gimli::DW_TAG_subprogram
                && entry.attr_value(gimli::DW_AT_declaration).is_none()
                && let Some(AttributeValue::FileIndex(file)) = entry.attr_value(gimli::DW_AT_decl_file)
                && let Some(file) = unit.line_program.as_ref().and_then(|program| program.header().file(file))
                && let Some(line) =
                    entry.attr_value(gimli::DW_AT_decl_line).and_then(|line| line.udata_value())
                && let Some((file, name)) =
                    text(file.path_name()).zip(entry.attr_value(gimli::DW_AT_name).and_then(text))
            {
                found.push((Location { file, line: line as u32 }, name));
            }
        }
    }
    Ok(found)
}
