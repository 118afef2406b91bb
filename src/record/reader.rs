//! Reading a recording as a stream, in bounded memory.

use super::EXTENSION;
use super::codec::{self, Decoder, flag, tag};
use crate::model::counter::{Reading, Rollup, Scope, Span, Status, Value};
use crate::model::device_id::DeviceId;
use crate::model::error::{Error, Result};
use crate::model::event::{Device, Event, Heading, Kernel, Launch, Process, Variant};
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

/// Why the launches ran out.
enum Stop {
    Whole,
    CutOff,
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
    definitions: Definitions,
    stop: Option<Stop>,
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
            definitions: Definitions::default(),
            stop: enqueued.is_none().then_some(Stop::CutOff),
        };
        if let Some(found) = reader.next_record() {
            match decode_process(&mut Decoder(&reader.body)).filter(|_| found == tag::PROCESS) {
                Some(process) => reader.process = process,
                None => reader.stop = Some(Stop::Damaged("it does not start with its process".to_owned())),
            }
        }
        Ok(reader)
    }

    /// The launches and intervals among the remaining events.
    pub fn launches(&mut self) -> impl Iterator<Item = Launch> {
        self.filter_map(Event::into_launch)
    }

    /// Who wrote the file.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// What a reader of the report should know, once the launches have run out.
    pub fn warning(&self) -> Option<String> {
        let (read, missing) = (self.launches, self.enqueued.saturating_sub(self.launches));
        match self.stop.as_ref()? {
            Stop::Whole if missing == 0 => None,
            Stop::Whole => Some(format!("{missing} launches had not finished when the program ended")),
            Stop::CutOff => Some(format!(
                "the recording is cut off, as happens when a program is killed: \
                 {read} launches were read, and {missing} more have no result"
            )),
            Stop::Damaged(cause) => Some(format!(
                "the recording is damaged before byte {} ({cause}): {read} launches were read, and {missing} were not",
                self.offset
            )),
        }
    }

    /// Fills `body` and returns the tag, or sets `stop`.
    fn next_record(&mut self) -> Option<u8> {
        if self.stop.is_some() {
            return None;
        }
        self.read_record().map_err(|stop| self.stop = Some(stop)).ok()
    }

    fn read_record(&mut self) -> Result<u8, Stop> {
        let stop_for = |error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Stop::CutOff,
            _ => Stop::Damaged(error.to_string()),
        };
        let mut next_byte = || {
            let mut byte = [0];
            self.offset += 1;
            self.source.read_exact(&mut byte).map(|()| byte[0]).map_err(stop_for)
        };
        let tag = next_byte()?;
        if tag == 0 {
            return Err(Stop::CutOff);
        }
        let mut failure = None;
        let length = codec::read_number(|| next_byte().map_err(|stop| failure = Some(stop)).ok());
        let length = length.filter(|&length| length <= codec::MAX_RECORD_BYTES as u64).ok_or_else(|| {
            failure.unwrap_or_else(|| {
                Stop::Damaged(format!("a record is over {} bytes", codec::MAX_RECORD_BYTES))
            })
        })?;
        self.body.resize(length as usize, 0);
        self.source.read_exact(&mut self.body).map_err(stop_for)?;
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
                tag::LAUNCH => self.definitions.launch(body).map(|launch| {
                    self.launches += 1;
                    event = Some(launch.into());
                }),
                tag::FILTERED => (body.text().zip(body.number()))
                    .map(|(kernel, launches)| event = Some(Event::Filtered { kernel, launches })),
                tag::WARNING => body.text().map(|text| event = Some(Event::Warning(text))),
                tag::DEVICE => self.definitions.define_device(body),
                tag::KERNEL => self.definitions.define_kernel(body),
                tag::REASON => self.definitions.define_reason(body),
                tag::END => {
                    self.stop = Some(Stop::Whole);
                    Some(())
                }
                // Later releases may add kinds of record within one version.
                _ => Some(()),
            };
            if event.is_some() {
                return event;
            }
            if understood.is_none() {
                self.stop = Some(Stop::Damaged(format!("a record of kind {tag} is not valid")));
            }
        }
    }
}

#[derive(Default)]
struct Definitions {
    devices: Vec<Arc<Device>>,
    kernels: Vec<Arc<Kernel>>,
    reasons: Vec<Error>,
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
        define(&mut self.devices, id, Arc::new(Device { id: identity, name, counters }))
    }

    fn define_kernel(&mut self, body: &mut Decoder<'_>) -> Option<()> {
        let (id, device) = (body.number()?, look_up(&self.devices, body)?);
        let (name, build) = (body.text()?, body.number()?);
        let mut sizes = || Some([body.number()?, body.number()?, body.number()?]);
        let variant = Variant { build, global: sizes()?, local: sizes()? };
        define(&mut self.kernels, id, Arc::new(Kernel { device, name, variant }))
    }

    fn define_reason(&mut self, body: &mut Decoder<'_>) -> Option<()> {
        define(&mut self.reasons, body.number()?, Error::lost(body.text()?))
    }

    fn launch(&self, body: &mut Decoder<'_>) -> Option<Launch> {
        let kernel = look_up(&self.kernels, body)?;
        let (number, queue, flags) = (body.number()?, body.number()?.try_into().ok()?, body.number()?);
        let span = match flags & flag::TIMED {
            0 => None,
            _ => Some(Span { start_ns: body.number()?, duration_ns: body.number()? }),
        };
        let mut readings = Vec::with_capacity(kernel.device.counters.len());
        for _ in &kernel.device.counters {
            readings.push(self.reading(body)?);
        }
        Some(Launch { kernel, number, queue, first: flags & flag::FIRST != 0, span, readings })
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
