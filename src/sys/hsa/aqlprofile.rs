//! aqlprofile, which writes the GPU commands that count and trace, and decodes what they leave.

use super::abi::*;
use super::agent::Agent;
use super::memory::{Buffer, Purpose};
use super::runtime::no_answer;
use crate::model::error::{Error, Result};
use crate::sys::sync::lock;
use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

/// The library keeps the state of traces in a map that it does not lock.
static UNLOCKED_STATE: Mutex<()> = Mutex::new(());

/// The slots that every release has. Some runtimes leave later ones uninitialised.
#[repr(C)]
#[derive(Clone, Copy)]
struct Table {
    versions: [usize; 2],
    error_string: unsafe extern "C" fn(*mut *const c_char) -> Status,
    validate_event: unsafe extern "C" fn(Handle, *const Event, *mut u8) -> Status,
    start: unsafe extern "C" fn(*mut RawProfile, *mut Packet) -> Status,
    stop: unsafe extern "C" fn(*const RawProfile, *mut Packet) -> Status,
    read: unsafe extern "C" fn(*const RawProfile, *mut Packet) -> Status,
    legacy_get_pm4: usize,
    get_info: unsafe extern "C" fn(*const RawProfile, u32, *mut c_void) -> Status,
    iterate_data: unsafe extern "C" fn(*const RawProfile, DataCallback, *mut c_void) -> Status,
}

#[cfg(test)]
pub(super) const TABLE_OFFSETS: [(&str, usize); 7] = {
    macro_rules! offsets {
        ($($name:ident),*) => { [$((stringify!($name), std::mem::offset_of!(Table, $name))),*] };
    }
    offsets!(error_string, validate_event, start, stop, read, get_info, iterate_data)
};

/// The library, for one GPU.
#[derive(Clone, Copy)]
pub struct AqlProfile {
    agent: Agent,
    table: Table,
}

impl AqlProfile {
    /// Has the runtime load it. The runtime claims the extension even if the file is missing, so only
    /// this tells.
    pub fn load(agent: Agent) -> Result<Self> {
        let mut slots = [0usize; AQLPROFILE_TABLE_BYTES / size_of::<usize>()];
        let get_table = agent.runtime.hsa_system_get_major_extension_table;
        // SAFETY: the runtime writes no more than the length.
        let status =
            unsafe { get_table(EXTENSION_AQLPROFILE, 1, AQLPROFILE_TABLE_BYTES, slots.as_mut_ptr().cast()) };
        if status != SUCCESS || slots.contains(&0) {
            return Err(Error::unavailable(
                "the HSA runtime cannot load libhsa-amd-aqlprofile64.so; install hsa-amd-aqlprofile of the same \
                 ROCm release, or add its folder to LD_LIBRARY_PATH",
            ));
        }
        // SAFETY: the slots are these functions, and none is null.
        Ok(Self { agent, table: unsafe { std::mem::transmute::<[usize; 10], Table>(slots) } })
    }

    /// Whether the GPU has this instance of this block. The event's number is not looked at.
    pub fn has(&self, event: Event) -> Result<bool> {
        // It is a C bool.
        let mut valid = u8::MAX;
        // SAFETY: both pointers are valid during the call.
        let status = unsafe { (self.table.validate_event)(self.agent.handle, &event, &mut valid) };
        self.check("look up a block", status)?;
        if valid == u8::MAX { Err(no_answer("aqlprofile")) } else { Ok(valid != 0) }
    }

    /// How many events one instance of `event`'s block counts at once.
    pub fn registers(&self, event: Event) -> Result<u32> {
        let (events, mut count) = ([event], u32::MAX);
        let raw = self.describe(PROFILE_COUNTERS, &events, &[]);
        // SAFETY: the answer is 32 bits wide.
        let status = unsafe { (self.table.get_info)(&raw, INFO_BLOCK_COUNTERS, (&raw mut count).cast()) };
        self.check("describe a block", status)?;
        if count == u32::MAX { Err(no_answer("aqlprofile")) } else { Ok(count) }
    }

    /// Builds the commands that count `events`.
    pub fn counters(&self, events: &[Event]) -> Result<Profile> {
        self.build(PROFILE_COUNTERS, events.into(), Box::default(), 0)
    }

    /// Builds the commands that trace into a buffer of `bytes`.
    pub fn trace(&self, parameters: &[Parameter], bytes: u32) -> Result<Profile> {
        self.build(PROFILE_TRACE, Box::default(), parameters.into(), bytes)
    }

    fn describe(&self, kind: u32, events: &[Event], parameters: &[Parameter]) -> RawProfile {
        RawProfile {
            agent: self.agent.handle,
            r#type: kind,
            events: if events.is_empty() { std::ptr::null() } else { events.as_ptr() },
            event_count: events.len() as u32,
            parameters: if parameters.is_empty() { std::ptr::null() } else { parameters.as_ptr() },
            parameter_count: parameters.len() as u32,
            ..RawProfile::default()
        }
    }

    fn build(
        &self,
        kind: u32,
        events: Box<[Event]>,
        parameters: Box<[Parameter]>,
        output_bytes: u32,
    ) -> Result<Profile> {
        let _alone = lock(&UNLOCKED_STATE);
        let mut raw = self.describe(kind, &events, &parameters);
        raw.output_buffer.size = output_bytes;
        // Only this gives the true sizes. With a short buffer the next call would write past its end.
        // SAFETY: with no buffers, the library writes only their sizes.
        self.check("size its buffers", unsafe { (self.table.start)(&mut raw, std::ptr::null_mut()) })?;
        let commands = Buffer::new(self.agent, Purpose::Commands, raw.command_buffer.size)?;
        let output = Buffer::new(self.agent, Purpose::Output, raw.output_buffer.size)?;
        raw.command_buffer = commands.place;
        raw.output_buffer.ptr = output.place.ptr;

        let vendor = |bits| Packet { header: PACKET_VENDOR | bits, ..Packet::default() };
        let (mut start, mut read) = (vendor(HEADER_BARRIER), vendor(HEADER_BARRIER));
        let mut stop = vendor(HEADER_BARRIER | HEADER_RELEASE_TO_SYSTEM);
        // SAFETY: the buffers have the sizes that the library asked for.
        let has_read = unsafe {
            self.check("build the start packet", (self.table.start)(&mut raw, &mut start))?;
            self.check("build the stop packet", (self.table.stop)(&raw, &mut stop))?;
            match (kind == PROFILE_COUNTERS).then(|| (self.table.read)(&raw, &mut read)) {
                // This is its answer when it copies the counts in the stop packet.
                None | Some(GENERIC_ERROR) => false,
                Some(status) => self.check("build the read packet", status).map(|()| true)?,
            }
        };
        let read = has_read.then_some(read);
        let _kept = (events, parameters, commands, output);
        Ok(Profile { library: *self, raw, start, read, stop, whole_end: None, _kept })
    }

    /// The library's text is per thread and outlives its failure, so it is copied at once.
    fn check(&self, action: &str, status: Status) -> Result<()> {
        if status == SUCCESS {
            return Ok(());
        }
        let mut text = std::ptr::null();
        // SAFETY: a non-null text is a C string that lasts until this thread's next failure.
        let cause = unsafe {
            (self.table.error_string)(&mut text);
            if text.is_null() { c"" } else { CStr::from_ptr(text) }.to_string_lossy()
        };
        Err(Error::system(format!(
            "aqlprofile could not {action} (status {status:#x}: {}); use the one of this GPU's ROCm release",
            cause.trim()
        )))
    }
}

/// Packets with their buffers, for one measurement at a time. It must outlive the packets' run.
pub struct Profile {
    library: AqlProfile,
    raw: RawProfile,
    /// What goes before the work.
    pub start: Packet,
    /// What copies the counts, unless `stop` does. It goes right after the work.
    pub read: Option<Packet>,
    /// What goes last.
    pub stop: Packet,
    whole_end: Option<(Packet, Buffer)>,
    _kept: (Box<[Event]>, Box<[Parameter]>, Buffer, Buffer),
}

// SAFETY: every pointer in `raw` is to something in `_kept`.
unsafe impl Send for Profile {}

impl Profile {
    /// One packet that waits for the queue's kernels, and then does what `read` and `stop` do.
    ///
    /// aqlprofile latches the counts before it waits, so its own packets read too early once a host has
    /// replaced their headers and with them the barrier bit. ROCclr does that, and takes only one packet.
    pub fn whole_end(&mut self) -> Result<Packet> {
        /// PM4's EVENT_WRITE of CS_PARTIAL_FLUSH, which is the same from gfx9 to gfx12.
        const WAIT_FOR_KERNELS: [u32; 2] = [0xc000_4600, 0x407];
        if let Some((packet, _)) = self.whole_end {
            return Ok(packet);
        }
        let unusable =
            || Error::unavailable("aqlprofile's packets are not in a form that clpmu knows; update clpmu");
        let mut words = WAIT_FOR_KERNELS.to_vec();
        for packet in self.read.iter().chain([&self.stop]) {
            words.extend(self.commands_of(packet).ok_or_else(unusable)?);
        }
        let buffer = Buffer::new(self.library.agent, Purpose::Commands, size_of_val(&*words) as u32)?;
        // SAFETY: the buffer is new, aligned to a page and at least this long.
        unsafe { buffer.place.ptr.cast::<u32>().copy_from_nonoverlapping(words.as_ptr(), words.len()) };
        let packet = self.stop.with_commands(buffer.place.ptr.addr(), words.len()).ok_or_else(unusable)?;
        Ok(self.whole_end.insert((packet, buffer)).0)
    }

    /// The commands of one of its packets, if they lie in its command buffer.
    fn commands_of(&self, packet: &Packet) -> Option<&[u32]> {
        let (Descriptor { ptr, size }, (address, length)) = (self.raw.command_buffer, packet.commands());
        // SAFETY: the buffer is ours, aligned to a page and at least this long.
        let words = unsafe { std::slice::from_raw_parts(ptr.cast::<u32>(), size as usize / 4) };
        words.get(address.checked_sub(ptr.addr())? / 4..)?.get(..length)
    }

    /// Sets every count in the output to `mark`.
    pub fn fill_output(&mut self, mark: u64) {
        let Descriptor { ptr, size } = self.raw.output_buffer;
        // SAFETY: the buffer is ours, aligned to a page and at least this long.
        unsafe { std::slice::from_raw_parts_mut(ptr.cast::<u64>(), size as usize / 8) }.fill(mark);
    }

    /// The count at `index` in the output, if the output is that long.
    pub fn output_at(&self, index: usize) -> Option<u64> {
        let Descriptor { ptr, size } = self.raw.output_buffer;
        // SAFETY: the buffer is ours, aligned to a page and at least this long.
        (index < size as usize / 8).then(|| unsafe { ptr.cast::<u64>().add(index).read() })
    }

    /// Visits each count in the output, whether or not the GPU wrote it.
    pub fn for_each_sample(&mut self, mut visit: impl FnMut(&Sample)) -> Result<()> {
        // SAFETY: data of this type is a sample.
        self.iterate(INFO_PMC_DATA, |data| visit(unsafe { &*data.cast() }))
    }

    /// Each traced shader engine's number and bytes.
    pub fn traces(&mut self) -> Result<Vec<(u32, &[u8])>> {
        let mut found: Vec<TraceSample> = Vec::new();
        let alone = lock(&UNLOCKED_STATE);
        // SAFETY: data of this type is a piece of trace.
        self.iterate(INFO_TRACE_DATA, |data| found.push(unsafe { *data.cast() }))?;
        drop(alone);
        let Descriptor { ptr, size } = self.raw.output_buffer;
        // SAFETY: the buffer is ours, and was zeroed.
        let output = unsafe { std::slice::from_raw_parts(ptr, size as usize) };
        let slice = |TraceSample { sample_id, trace_data }| {
            let bytes = output.get(trace_data.ptr.addr().checked_sub(ptr.addr())?..)?;
            Some((sample_id, bytes.get(..trace_data.size as usize)?))
        };
        found
            .into_iter()
            .map(slice)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::lost("aqlprofile placed a trace outside its buffer; try a larger buffer"))
    }

    fn iterate<F: FnMut(*const c_void)>(&mut self, wanted: u32, visit: F) -> Result<()> {
        struct Walk<F> {
            wanted: u32,
            visit: F,
            panicked: bool,
        }
        // Always a success: anything else would not end the walk, but would make it misread what follows.
        unsafe extern "C" fn step<F: FnMut(*const c_void)>(
            kind: u32,
            data: *const c_void,
            walk: *mut c_void,
        ) -> Status {
            // SAFETY: `walk` is the one below.
            let walk = unsafe { &mut *walk.cast::<Walk<F>>() };
            if kind == walk.wanted
                && !data.is_null()
                && catch_unwind(AssertUnwindSafe(|| (walk.visit)(data))).is_err()
            {
                walk.panicked = true;
            }
            SUCCESS
        }
        let mut walk = Walk { wanted, visit, panicked: false };
        // SAFETY: the profile is the one that the library built, and `walk` outlives the call.
        let status =
            unsafe { (self.library.table.iterate_data)(&self.raw, step::<F>, (&raw mut walk).cast()) };
        // That says that some engine's share is full, even an untraced one's. The traces are still there.
        if (wanted, status) != (INFO_TRACE_DATA, OUT_OF_RESOURCES) {
            self.library.check("decode the results", status)?;
        }
        if walk.panicked { Err(Error::system("a bug in clpmu's decoding; please report it")) } else { Ok(()) }
    }
}
