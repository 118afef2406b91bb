//! Reading a recording as a stream, in bounded memory.

mod activities;
mod findings;
mod sampled;

use super::EXTENSION;
use super::codec::{self, Decoder, flag, tag};
use super::source::Assembler;
use crate::model::counter::{Reading, Rollup, Scope, Status, Value};
use crate::model::device_id::DeviceId;
use crate::model::error::{Error, Result};
use crate::model::event::{Device, Event, Heading, Kernel, Launch, Process, Start, Variant};
use crate::model::metric::Formula;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The recordings in a folder, in order of name; or `path` itself, if it is a file.
pub fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = |error| Error::invalid(format!("cannot read {}: {error}", path.display()));
    if path.metadata().map_err(unreadable)?.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in path.read_dir().map_err(unreadable)? {
        let file = entry.map_err(unreadable)?.path();
        if file.extension().is_some_and(|extension| extension == EXTENSION) && file.is_file() {
            files.push(file);
        }
    }
    files.sort();
    Ok(files)
}

/// How a file ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Its process ran its exit handlers.
    Normal,
    /// Its process left by `_exit`, `exec` or a signal, or is still running. All that it wrote is there.
    Abrupt,
    /// The file has lost its end, or its process was killed while it wrote a record.
    CutOff,
    /// A record is not valid, for this reason.
    Damaged(String),
}

/// The events of one file. Launches come in the order in which they finished.
pub struct Reader<R = BufReader<File>> {
    source: R,
    offset: u64,
    body: Vec<u8>,
    process: Process,
    enqueued: u64,
    launches: u64,
    skips_launches: bool,
    definitions: Definitions,
    ending: Option<Ending>,
}

impl Reader {
    /// Opens a file and reads its header.
    pub fn open(path: &Path) -> Result<Self> {
        File::open(path)
            .map_err(|error| Error::invalid(format!("cannot be read: {error}")))
            .and_then(|file| Self::new(BufReader::with_capacity(1 << 16, file)))
            .map_err(|error| error.about(path.display()))
    }
}

impl<R: BufRead> Reader<R> {
    /// Reads the header. It fails only if this is no recording, or one of a newer format.
    pub fn new(mut source: R) -> Result<Self> {
        let mut header = Vec::new();
        (&mut source)
            .take(codec::HEADER_BYTES as u64)
            .read_to_end(&mut header)
            .map_err(|error| Error::invalid(format!("cannot be read: {error}")))?;
        // The first byte is stored last, so a process that was killed at once leaves a zero.
        let started = header.first().is_some_and(|&byte| byte != 0);
        if started && !codec::MAGIC.starts_with(&header[..header.len().min(codec::MAGIC.len())]) {
            return Err(Error::invalid(
                "this is not a clpmu recording; give a folder that `clpmu record` wrote",
            ));
        }
        let word =
            |index: usize| header.as_chunks::<8>().0.get(index).map(|bytes| u64::from_le_bytes(*bytes));
        if let Some(version) = word(1).filter(|&version| started && version > codec::VERSION) {
            return Err(Error::invalid(format!(
                "its format is version {version}, and this clpmu reads up to version {}; use a newer clpmu",
                codec::VERSION
            )));
        }
        let enqueued = word(codec::ENQUEUED_WORD).filter(|_| started);
        let mut reader = Self {
            source,
            offset: header.len() as u64,
            body: Vec::new(),
            process: Process::default(),
            enqueued: enqueued.unwrap_or(0),
            launches: 0,
            skips_launches: false,
            definitions: Definitions::default(),
            ending: enqueued.is_none().then_some(Ending::CutOff),
        };
        if let Some(found) = reader.next_record() {
            match decode_process(&mut Decoder(&reader.body)).filter(|_| found == tag::PROCESS) {
                Some(process) => reader.process = process,
                None => {
                    reader.ending = Some(Ending::Damaged("it does not start with its process".to_owned()))
                }
            }
        }
        Ok(reader)
    }

    /// The launches and intervals among the remaining events.
    pub fn launches(&mut self) -> impl Iterator<Item = Launch> {
        self.filter_map(Event::into_launch)
    }

    /// Passes over launches, intervals, transfers, waits and ranges from now on. There can be millions of
    /// those, and this is much faster than decoding them.
    pub fn skip_launches(&mut self) {
        self.skips_launches = true;
    }

    /// Has `change` applied to each device that is read from now on.
    pub fn change_devices(&mut self, change: impl Fn(&mut Device) + 'static) {
        self.definitions.change_device = Some(Box::new(change));
    }

    /// The devices that have been read.
    pub fn devices(&self) -> &[Arc<Device>] {
        &self.definitions.devices
    }

    /// Who wrote the file.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// How the file ends, once the events have run out.
    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    /// How many of the enqueued launches have not been read. Once the events have run out, these have no result.
    pub fn missing_launches(&self) -> u64 {
        self.enqueued.saturating_sub(self.launches)
    }

    /// What is missing from the file, if anything, once the events have run out.
    pub fn warning(&self) -> Option<String> {
        let counted =
            |count: u64, one: &str, many: &str| format!("{count} {}", if count == 1 { one } else { many });
        let missing = self.missing_launches();
        let mut counts = counted(self.launches, "launch was read", "launches were read");
        if missing > 0 {
            counts += &format!(", and {} no result", counted(missing, "more has", "more have"));
        }
        Some(match self.ending.as_ref()? {
            Ending::Normal | Ending::Abrupt if missing == 0 => return None,
            Ending::Normal => {
                format!("{} had not finished when the program ended", counted(missing, "launch", "launches"))
            }
            Ending::Abrupt => {
                format!("the recording is cut off, as happens when a program is killed: {counts}")
            }
            Ending::CutOff => format!("the recording is cut off, and its end is missing: {counts}"),
            Ending::Damaged(cause) => {
                format!("the recording is damaged before byte {} ({cause}): {counts}", self.offset)
            }
        })
    }

    /// Fills `body` and returns the tag, or sets `ending`.
    fn next_record(&mut self) -> Option<u8> {
        if self.ending.is_some() {
            return None;
        }
        self.read_record().map_err(|ending| self.ending = Some(ending)).ok()
    }

    fn read_record(&mut self) -> Result<u8, Ending> {
        let ending_for = |error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Ending::CutOff,
            _ => Ending::Damaged(error.to_string()),
        };
        let mut tag = 0;
        self.offset += 1;
        self.source.read_exact(std::slice::from_mut(&mut tag)).map_err(ending_for)?;
        if tag == 0 {
            // The space that a writer has reserved is all zeros. Anything else was meant to be read.
            let is_unused = (&mut self.source).bytes().all(|byte| matches!(byte, Ok(0)));
            return Err(if is_unused { Ending::Abrupt } else { Ending::CutOff });
        }
        let mut digits = (&mut self.source).take(codec::MAX_NUMBER_BYTES);
        let length = leb128::read::unsigned(&mut digits);
        self.offset += codec::MAX_NUMBER_BYTES - digits.limit();
        let length = match length {
            Ok(length) if length <= codec::MAX_RECORD_BYTES as u64 => length,
            Err(leb128::read::Error::IoError(error)) if digits.limit() > 0 => return Err(ending_for(error)),
            _ => return Err(Ending::Damaged(format!("a record is over {} bytes", codec::MAX_RECORD_BYTES))),
        };
        self.body.resize(length as usize, 0);
        self.source.read_exact(&mut self.body).map_err(ending_for)?;
        self.offset += length;
        Ok(tag)
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        loop {
            let tag = self.next_record()?;
            let body = &mut Decoder(&self.body);
            let mut event = None;
            let understood = match tag {
                tag::LAUNCH if self.skips_launches => {
                    self.launches += 1;
                    continue;
                }
                tag::LAUNCH => self.definitions.launch(body).map(|launch| {
                    self.launches += 1;
                    event = Some(launch.into());
                }),
                tag::TRANSFER | tag::WAIT | tag::RANGE if self.skips_launches => continue,
                tag::TRANSFER => {
                    self.definitions.transfer(body).map(|transfer| event = Some(Event::Transfer(transfer)))
                }
                tag::BUILD => self.definitions.build(body).map(|build| event = Some(Event::Build(build))),
                tag::WAIT => self.definitions.wait(body).map(|wait| event = Some(Event::Wait(wait))),
                tag::RANGE => self.definitions.range(body).map(|range| event = Some(Event::Range(range))),
                tag::STARTED => (body.number().zip(body.number())).map(|(monotonic_ns, unix_ns)| {
                    event = Some(Event::Started(Start { monotonic_ns, unix_ns }))
                }),
                tag::ENDED => body.number().map(|monotonic_ns| event = Some(Event::Ended { monotonic_ns })),
                tag::FILTERED => (body.text().zip(body.number()))
                    .map(|(kernel, launches)| event = Some(Event::Filtered { kernel, launches })),
                tag::FACTS => self.definitions.facts(body).map(|facts| event = Some(Event::Facts(facts))),
                tag::FINDING => {
                    self.definitions.finding(body).map(|finding| event = Some(Event::Finding(finding)))
                }
                tag::WARNING => body.text().map(|text| event = Some(Event::Warning(text))),
                tag::DEVICE => self.definitions.define_device(body),
                tag::KERNEL => self.definitions.define_kernel(body),
                tag::REASON => self.definitions.define_reason(body),
                tag::NAME => self.definitions.define_name(body),
                tag::SOURCE => body.text().and_then(|piece| self.definitions.sources.add_piece(&piece)),
                tag::PIECE => self.definitions.add_piece(body.0),
                tag::SOURCE_FILE | tag::CODE | tag::SAMPLES => {
                    self.definitions.sampled(tag, body).map(|sampled| event = Some(Event::Sampled(sampled)))
                }
                tag::END => {
                    self.ending = Some(Ending::Normal);
                    Some(())
                }
                // Later releases may add kinds of record within one version.
                _ => Some(()),
            };
            if event.is_some() {
                return event;
            }
            if understood.is_none() {
                self.ending = Some(Ending::Damaged(format!("a record of kind {tag} is not valid")));
            }
        }
    }
}

type ChangeDevice = Box<dyn Fn(&mut Device)>;

/// What later records refer to by id.
#[derive(Default)]
struct Definitions {
    change_device: Option<ChangeDevice>,
    devices: Vec<Arc<Device>>,
    kernels: Vec<Arc<Kernel>>,
    reasons: Vec<Error>,
    names: Vec<Arc<str>>,
    sources: Assembler,
    /// The bytes of the next source file or code.
    pieces: Vec<u8>,
}

impl Definitions {
    fn define_device(&mut self, body: &mut Decoder<'_>) -> Option<()> {
        let (id, name) = (body.number()?, body.text()?);
        let counters = body.list(|body| {
            let (name, unit) = (body.text()?, body.text()?);
            Some(Heading {
                name,
                unit,
                scope: Scope::from_code(body.number()?)?,
                rollup: Rollup::from_code(body.number()?)?,
                formula: match body.text()?.as_str() {
                    "" => None,
                    text => Some(Formula::parse_any_length(text).ok()?),
                },
            })
        })?;
        // The first release's records end here.
        let identity =
            if body.0.is_empty() { DeviceId::default() } else { DeviceId::from_text(&body.text()?) };
        let mut device = Device { id: identity, name, counters };
        if let Some(change) = &self.change_device {
            change(&mut device);
        }
        define(&mut self.devices, id, Arc::new(device))
    }

    fn define_kernel(&mut self, body: &mut Decoder<'_>) -> Option<()> {
        let (id, device) = (body.number()?, look_up(&self.devices, body)?);
        let (name, build) = (body.text()?, body.number()?);
        let mut sizes = || Some([body.number()?, body.number()?, body.number()?]);
        let variant = Variant { build, global: sizes()?, local: sizes()? };
        // The first release's records end here.
        let range = if body.0.is_empty() { String::new() } else { body.text()? };
        define(&mut self.kernels, id, Arc::new(Kernel { device, name, variant, range }))
    }

    fn define_reason(&mut self, body: &mut Decoder<'_>) -> Option<()> {
        define(&mut self.reasons, body.number()?, Error::lost(body.text()?))
    }

    fn define_name(&mut self, body: &mut Decoder<'_>) -> Option<()> {
        define(&mut self.names, body.number()?, body.text()?.into())
    }

    fn launch(&self, body: &mut Decoder<'_>) -> Option<Launch> {
        let kernel = look_up(&self.kernels, body)?;
        let (number, queue, flags) = (body.number()?, body.number()?.try_into().ok()?, body.number()?);
        let span = match flags & flag::TIMED {
            0 => None,
            _ => Some(body.span()?),
        };
        let mut readings = Vec::with_capacity(kernel.device.counters.len());
        for _ in &kernel.device.counters {
            readings.push(self.reading(body)?);
        }
        let fragment = match flags & flag::FRAGMENT {
            0 => None,
            _ => {
                let length = usize::try_from(body.number()?).ok()?;
                Some(body.0.split_off(..length)?.into())
            }
        };
        let compile_ns = if flags & flag::COMPILED == 0 { 0 } else { body.number()? };
        let first = flags & flag::FIRST != 0;
        Some(Launch { kernel, number, queue, first, span, compile_ns, readings, fragment })
    }

    fn reading(&self, body: &mut Decoder<'_>) -> Option<Reading> {
        let form = body.number()?;
        let status = match Status::from_code(form & !codec::REAL)? {
            Status::Lost => return look_up(&self.reasons, body).map(Reading::lost),
            Status::Unavailable => return look_up(&self.reasons, body).map(Reading::unavailable),
            status => status,
        };
        let value = match form & codec::REAL {
            0 => Value::Count(body.number()?),
            _ => Value::Real(Some(f64::from_bits(body.number()?)).filter(|real| real.is_finite())?),
        };
        if status == Status::Exact {
            return Some(Reading::exact(value));
        }
        let fraction = f32::from_bits(body.number()?.try_into().ok()?);
        (0.0..=1.0).contains(&fraction).then(|| Reading::scaled(value, fraction).degraded(status))
    }
}

fn decode_process(body: &mut Decoder<'_>) -> Option<Process> {
    Some(Process {
        host: body.text()?,
        pid: body.number()?.try_into().ok()?,
        rank: body.number()?.checked_sub(1).and_then(|rank| rank.try_into().ok()),
        command: body.list(Decoder::text)?,
    })
}

/// An id is the next unused one, or takes over an earlier one.
fn define<T>(table: &mut Vec<T>, id: u64, item: T) -> Option<()> {
    let id = usize::try_from(id).ok().filter(|&id| id <= table.len() && id < codec::MAX_DEFINITIONS)?;
    match table.get_mut(id) {
        Some(earlier) => *earlier = item,
        None => table.push(item),
    }
    Some(())
}

fn look_up<T: Clone>(table: &[T], body: &mut Decoder<'_>) -> Option<T> {
    table.get(usize::try_from(body.number()?).ok()?).cloned()
}
