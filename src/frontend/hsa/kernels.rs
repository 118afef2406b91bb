//! What is known of each kernel object: its name, and the code that it came from.

use crate::model::code_hash;
use crate::sys::hsa::Runtime;
use crate::sys::hsa::abi::Handle;
use crate::sys::sync::lock;
use cpp_demangle::{DemangleOptions, Symbol};
use elf::ElfBytes;
use elf::abi::{SHF_ALLOC, SHT_PROGBITS};
use elf::endian::LittleEndian;
use elf::section::SectionHeader;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

/// A kernel that the program may launch.
pub struct Kernel {
    pub name: String,
    /// The name before demangling.
    pub symbol: String,
    object: u64,
    code: OnceLock<Option<u64>>,
}

impl Kernel {
    /// A hash of its code object, if that was loaded from memory.
    ///
    /// The runtime's loader is asked at the first launch. When the kernel is named, the loader may hold its lock.
    pub fn code(&self, runtime: &Runtime) -> Option<u64> {
        *self.code.get_or_init(|| {
            let executable = runtime.executable_of(self.object)?;
            lock(&CODE_OF_EXECUTABLES).get(&executable).copied()
        })
    }

    /// Whether it is one of those by which HIP and AMD's OpenCL copy and fill memory.
    pub fn is_transfer(&self) -> bool {
        self.symbol.starts_with(RUNTIMES_OWN)
    }

    /// Whether it is one of theirs that spins until another queue's kernel has run, as for `hipStreamWaitValue32`.
    pub fn waits_for_others(&self) -> bool {
        matches!(self.symbol.strip_prefix(RUNTIMES_OWN), Some("streamOpsWait" | "batchMemOp"))
    }
}

const RUNTIMES_OWN: &str = "__amd_rocclr_";

/// The runtime uses a handle or an address again once it is free, so each is overwritten or removed when made.
static KERNELS: Mutex<BTreeMap<u64, Arc<Kernel>>> = Mutex::new(BTreeMap::new());
static CODE_OF_READERS: Mutex<BTreeMap<Handle, u64>> = Mutex::new(BTreeMap::new());
static CODE_OF_EXECUTABLES: Mutex<BTreeMap<Handle, u64>> = Mutex::new(BTreeMap::new());

/// The kernel at `object`. One that we never saw named goes by its address.
pub fn at(object: u64) -> Arc<Kernel> {
    let known = lock(&KERNELS).get(&object).cloned();
    known.unwrap_or_else(|| {
        let name = format!("kernel at {object:#x}");
        Arc::new(Kernel { symbol: name.clone(), name, object, code: None.into() })
    })
}

/// Notes a new code-object reader, with its bytes if they are in memory.
pub fn note_reader(reader: Handle, code_object: Option<&[u8]>) {
    set(&CODE_OF_READERS, reader, code_object.and_then(hash_of_code));
}

/// Notes that `reader`'s code is now in `executable`.
pub fn note_loaded(executable: Handle, reader: Handle) {
    let code = lock(&CODE_OF_READERS).get(&reader).copied();
    set(&CODE_OF_EXECUTABLES, executable, code);
}

/// Notes that `object` is now the kernel whose descriptor has this symbol.
pub fn note_kernel(object: u64, descriptor: Option<&str>) {
    let kernel = descriptor.map(|descriptor| {
        let symbol = descriptor.strip_suffix(".kd").unwrap_or(descriptor).to_owned();
        Arc::new(Kernel {
            name: demangled(&symbol).unwrap_or_else(|| symbol.clone()),
            symbol,
            object,
            code: OnceLock::new(),
        })
    });
    set(&KERNELS, object, kernel);
}

/// A hash of the instructions and the data. The symbols are left out, since HIP's compiler adds a random one.
fn hash_of_code(code_object: &[u8]) -> Option<u64> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(code_object).ok()?;
    let is_loaded = |section: &SectionHeader| {
        section.sh_type == SHT_PROGBITS && section.sh_flags & u64::from(SHF_ALLOC) != 0
    };
    let sections = file.section_headers()?.iter().filter(is_loaded);
    let contents: Option<Vec<_>> =
        sections.map(|section| Some(file.section_data(&section).ok()?.0)).collect();
    Some(code_hash::hash(&contents?))
}

fn set<T>(map: &Mutex<BTreeMap<u64, T>>, key: u64, value: Option<T>) {
    match value {
        Some(value) => lock(map).insert(key, value),
        None => lock(map).remove(&key),
    };
}

fn demangled(symbol: &str) -> Option<String> {
    // A plain name such as `f` is also the mangling of a type.
    let mangled = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
    mangled.demangle_with_options(&DemangleOptions::new().no_return_type()).ok()
}

#[test]
fn only_cpp_names_are_demangled() {
    assert_eq!(demangled("_ZN3lab3addIfLi4EEEvPT_i").as_deref(), Some("lab::add<float, 4>(float*, int)"));
    assert_eq!([demangled("f"), demangled("_Zebra")], [None, None]);
}
