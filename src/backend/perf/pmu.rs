//! The PMUs that the kernel describes in sysfs.

use super::shortage;
use crate::model::error::Result;
use crate::model::names;
use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::OnceLock;

/// One PMU that counts. Those that only trace or sample are left out: they would open and read 0.
#[derive(Debug)]
pub struct Pmu {
    pub name: String,
    /// Its perf_event type.
    pub kind: u32,
    /// Whether it is the PMU of a kind of core.
    pub is_core: bool,
    /// Whether it serves a whole socket, and so cannot follow a thread.
    pub is_shared: bool,
    /// Each term, and the bits that it fills: `config:0-7,32-35`.
    pub formats: BTreeMap<String, String>,
    /// Each named event with its terms, and beside it any `NAME.unit` and `NAME.scale`.
    pub events: BTreeMap<String, String>,
}

/// All of a machine's, in the order of their names.
#[derive(Debug, Default)]
pub struct Pmus(Vec<Pmu>);

impl Pmus {
    /// This machine's. A failure is not remembered: to miss a kind of core would give partial sums.
    pub fn of_machine() -> Result<&'static Self> {
        const FOLDER: &str = "/sys/bus/event_source/devices";
        static PMUS: OnceLock<Pmus> = OnceLock::new();
        if let Some(pmus) = PMUS.get() {
            return Ok(pmus);
        }
        let pmus = Self::read(Path::new(FOLDER)).map_err(|error| shortage::unreadable(FOLDER, &error))?;
        Ok(PMUS.get_or_init(|| pmus))
    }

    /// Those that `folder` describes.
    pub fn read(folder: &Path) -> io::Result<Self> {
        let mut pmus = Vec::new();
        for name in entries(folder)? {
            let folder = folder.join(&name);
            let cpus = if_there(std::fs::read_to_string(folder.join("cpus")).map(Some))?;
            let is_core = name == "cpu" || cpus.is_some();
            let events = files(&folder.join("events"))?;
            let kind = if_there(std::fs::read_to_string(folder.join("type")))?.trim().parse().ok();
            // A kind of core with none online can run no thread.
            let is_offline = cpus.is_some_and(|cpus| cpus.trim().is_empty());
            if let Some(kind) = kind.filter(|_| !is_offline && (is_core || !events.is_empty())) {
                let is_shared = !is_core && if_there(folder.join("cpumask").try_exists())?;
                pmus.push(Pmu {
                    name,
                    kind,
                    is_core,
                    is_shared,
                    formats: files(&folder.join("format"))?,
                    events,
                });
            }
        }
        Ok(Self(pmus))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pmu> {
        self.0.iter()
    }

    /// One for each kind of core.
    pub fn cores(&self) -> impl Iterator<Item = &Pmu> {
        self.iter().filter(|pmu| pmu.is_core)
    }

    /// Whether there are several kinds of core.
    pub fn is_hybrid(&self) -> bool {
        self.cores().count() > 1
    }

    /// The kind of core with this type, if there are several.
    pub fn hybrid_core(&self, kind: u32) -> Option<&Pmu> {
        self.cores().find(|pmu| pmu.kind == kind).filter(|_| self.is_hybrid())
    }

    pub fn of_kind(&self, kind: u32) -> Option<&Pmu> {
        self.iter().find(|pmu| pmu.kind == kind)
    }

    pub fn named(&self, name: &str) -> Option<&Pmu> {
        self.iter().find(|pmu| names::same(&pmu.name, name))
    }
}

fn entries(folder: &Path) -> io::Result<Vec<String>> {
    let list = |entries: std::fs::ReadDir| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    };
    let mut names: Vec<String> = if_there(std::fs::read_dir(folder).and_then(list))?;
    names.sort_unstable();
    Ok(names)
}

fn files(folder: &Path) -> io::Result<BTreeMap<String, String>> {
    let read = |name: String| {
        let text = if_there(std::fs::read_to_string(folder.join(&name)))?;
        Ok((name, text.trim().to_owned()))
    };
    entries(folder)?.into_iter().map(read).collect()
}

/// What is absent or hidden from us is empty. A shortage that will pass stays an error.
fn if_there<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    outcome.or_else(|error| match error.raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::EINTR) => Err(error),
        _ => Ok(T::default()),
    })
}
