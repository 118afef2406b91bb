//! Commands that extensions enqueue, such as command buffers.
//!
//! The program gets their functions from a look-up, so no loader or layer sees the calls. We answer the
//! look-up with a wrapper. Every argument of such a function is an integer or a pointer, so one wrapper
//! that passes on [`WORDS`] machine words serves them all.

use super::request::{Kind, Request};
use super::submit::submit_other;
use super::{command_buffers, host_waits, launch, queues, reentry, waits};
use crate::backend::perf::waiters;
use crate::model::event::Direction;
use crate::session::{Session, Work};
use crate::sys::c_list;
use crate::sys::guard;
use crate::sys::opencl::{Code, Kernel, Queue, Runtime, WaitList};
use opencl_sys::{CL_SUCCESS, cl_event};
use std::cell::Cell;
use std::sync::OnceLock;

/// More arguments than any such function has.
const WORDS: usize = 16;
type Words = [usize; WORDS];

/// Where a function's arguments are.
#[derive(Clone, Copy)]
enum Signature {
    /// The queue is first. The wait list's count is at `waits`, and the list and the event follow it. With a
    /// direction it is a transfer, whose size is at `size`.
    Transfer {
        waits: usize,
        blocking: Option<usize>,
        direction: Option<Direction>,
        size: usize,
    },
    CreateCommandBuffer,
    /// It puts a launch in a command buffer, which is first.
    RecordKernel,
    /// It puts a copy or a fill there.
    RecordTransfer,
    EnqueueCommandBuffer,
    /// It enqueues nothing, and waits for commands.
    Wait,
    /// By convention, the queue is first.
    Unknown,
}

impl Signature {
    fn of(name: &str) -> Option<Self> {
        let transfer = |direction, size, waits, blocking| Self::Transfer { waits, blocking, direction, size };
        Some(match name {
            "clCommandNDRangeKernelKHR" => Self::RecordKernel,
            "clCommandBarrierWithWaitListKHR" => return None,
            "clCreateCommandBufferKHR" => Self::CreateCommandBuffer,
            "clEnqueueCommandBufferKHR" => Self::EnqueueCommandBuffer,
            "clEnqueueMemcpyINTEL" | "clEnqueueSVMMemcpyARM" => {
                transfer(Some(Direction::Unknown), 4, 5, Some(1))
            }
            "clEnqueueMemFillINTEL" | "clEnqueueSVMMemFillARM" => transfer(Some(Direction::Fill), 4, 5, None),
            "clEnqueueMemsetINTEL" => transfer(Some(Direction::Fill), 3, 4, None),
            "clEnqueueMigrateMemINTEL" => transfer(Some(Direction::Map), 2, 4, None),
            "clEnqueueMemAdviseINTEL" => transfer(None, 2, 4, None),
            "clMemBlockingFreeINTEL" => Self::Wait,
            _ if name.starts_with("clCommand") => Self::RecordTransfer,
            _ => return name.starts_with("clEnqueue").then_some(Self::Unknown),
        })
    }
}

/// The function behind each wrapper that has been given out, and its name.
static WRAPPED: [OnceLock<(usize, Signature, String)>; 64] = [const { OnceLock::new() }; _];

macro_rules! wrappers {
    ($($word:ident)*) => {
        type Function = unsafe extern "C" fn($($word: usize),*) -> usize;

        /// The words beyond the caller's own arguments are whatever is in its registers and on its stack. They
        /// are only copied, and the wrapped function ignores them.
        unsafe extern "C" fn wrapper<const ROW: usize, const COLUMN: usize>($($word: usize),*) -> usize {
            // SAFETY: these are the program's arguments for the function in this slot.
            unsafe { handle(8 * ROW + COLUMN, &[$($word),*]) }
        }

        /// # Safety
        /// `words` must start with valid arguments for `function`.
        unsafe fn invoke(function: usize, &[$($word),*]: &Words) -> usize {
            // SAFETY: on 64-bit Linux each integer or pointer argument takes one word, and the caller removes them.
            unsafe { std::mem::transmute::<usize, Function>(function)($($word),*) }
        }
    };
}
wrappers!(a b c d e f g h i j k l m n o p);

const fn row<const ROW: usize>() -> [Function; 8] {
    [
        wrapper::<ROW, 0>,
        wrapper::<ROW, 1>,
        wrapper::<ROW, 2>,
        wrapper::<ROW, 3>,
        wrapper::<ROW, 4>,
        wrapper::<ROW, 5>,
        wrapper::<ROW, 6>,
        wrapper::<ROW, 7>,
    ]
}

static WRAPPERS: [[Function; 8]; 8] =
    [row::<0>(), row::<1>(), row::<2>(), row::<3>(), row::<4>(), row::<5>(), row::<6>(), row::<7>()];

/// What to give the program in place of `function`, which a look-up of `name` found, if we must see its calls.
pub fn wrap(session: Option<&Session>, name: &str, function: usize) -> Option<usize> {
    // With no session only the waits in Intel's runtime matter, to counters that the program may make later.
    let signature = Signature::of(name).filter(|_| session.is_some() || name.ends_with("INTEL"))?;
    let slot = WRAPPED
        .iter()
        .position(|slot| slot.get_or_init(|| (function, signature, name.to_owned())).0 == function);
    if let (None, Some(session)) = (slot, session) {
        session.warn(format!(
            "the program uses too many extensions, so the work of {name} may be in the counts"
        ));
    }
    slot.map(|slot| WRAPPERS.as_flattened()[slot] as usize)
}

/// Calls the function in `slot` exactly once, whatever happens to us.
///
/// # Safety
/// `words` must start with valid arguments for that function.
unsafe fn handle(slot: usize, words: &Words) -> usize {
    let Some(&(function, signature, ref name)) = WRAPPED.get(slot).and_then(OnceLock::get) else {
        return usize::MAX;
    };
    let result = Cell::new(None);
    // SAFETY: the caller vouches for the arguments, and we only replace them with others as valid.
    let forward = |words: &Words| unsafe { result.set(Some(invoke(function, words))) };
    // SAFETY: as above.
    let _ = guard::boundary(|| unsafe { observe(signature, name, words, &forward, &result) });
    if result.get().is_none() {
        forward(words);
    }
    result.get().unwrap_or_default()
}

/// # Safety
/// `words` must start with valid arguments for a function of `signature`.
unsafe fn observe(
    signature: Signature,
    name: &'static str,
    words: &Words,
    forward: &dyn Fn(&Words),
    result: &Cell<Option<usize>>,
) -> Option<()> {
    let runtime = (!reentry::is_inside()).then(Runtime::ambient)?.ok()?;
    let is_set = |at: Option<usize>| at.is_some_and(|at| words[at] as u32 != 0);
    let succeeded = || result.get().is_some_and(|code| code as Code == CL_SUCCESS);
    let session = match (Session::running(), signature) {
        (_, Signature::Wait) => {
            let wait = || {
                reentry::as_program(|| waiters::during(|| forward(words)));
                succeeded()
            };
            reentry::as_library(|| host_waits::record(name, wait));
            None
        }
        (None, Signature::Transfer { blocking, .. }) => {
            waits::forward_if_counted(words[0] as _, is_set(blocking), || forward(words));
            None
        }
        (session, _) => session,
    }?;
    // SAFETY: for both command-buffer functions, the first two words are a list of queues.
    let listed_queues = || unsafe { c_list::<usize>(words[1] as _, words[0] as u32 as usize) }.to_vec();
    let mut contents = None;
    let (queue, kind, waits, blocking) = match signature {
        Signature::CreateCommandBuffer => {
            forward(words);
            command_buffers::note_made(result.get().filter(|&buffer| buffer != 0)?, listed_queues());
            return Some(());
        }
        Signature::RecordKernel => {
            forward(words);
            // SAFETY: the runtime has accepted these arguments.
            return succeeded()
                .then(|| reentry::as_library(|| unsafe { note_recorded_kernel(runtime, words) }))?;
        }
        Signature::RecordTransfer => {
            forward(words);
            return succeeded().then(|| command_buffers::note_transfer(words[0]));
        }
        Signature::EnqueueCommandBuffer => {
            contents = command_buffers::contents(words[2]);
            if contents.is_none() {
                session.warn("a command buffer that was remapped from another is not counted".to_owned());
            }
            let made_for = || contents.as_ref().map(|contents| contents.queues.clone());
            let queues = Some(listed_queues()).filter(|queues| !queues.is_empty()).or_else(made_for)?;
            (*queues.first()?, if queues.len() == 1 { Kind::Open } else { Kind::Spread }, Some(3), None)
        }
        Signature::Transfer { waits, blocking, .. } => (words[0], Kind::Device, Some(waits), blocking),
        Signature::Wait => return None,
        Signature::Unknown => (queues::known(words[0]).map(|_| words[0])?, Kind::Unknown, None, None),
    };
    let call = &mut |wait: WaitList<'_>, event: *mut cl_event, is_blocking: bool| {
        let mut words = *words;
        if let Some(at) = waits {
            let (count, list) = wait.as_raw();
            words[at..at + 3].copy_from_slice(&[count as usize, list as usize, event as usize]);
        }
        blocking.inspect(|&at| words[at] = is_blocking.into());
        forward(&words);
        if waits.is_none() && succeeded() && !event.is_null() {
            // We cannot ask for the command's own event, so a marker behind it tells when it is over.
            // SAFETY: the queue is one that the program holds, and `event` is our own place.
            unsafe {
                let marker = Queue::new(runtime, queue as _).and_then(|queue| queue.marker(WaitList::EMPTY));
                event.write(marker.map_or(std::ptr::null_mut(), |marker| marker.share()));
            }
        }
        succeeded()
    };
    // SAFETY: the caller vouches for the wait list.
    let wait = waits.map_or(Ok(WaitList::EMPTY), |at| unsafe {
        WaitList::from_raw(words[at] as u32, words[at + 1] as _)
    });
    let mut request = Request {
        runtime,
        queue: queue as _,
        wait: wait.ok()?,
        event: waits.map_or(0, |at| words[at + 2]) as _,
        is_blocking: is_set(blocking),
        kind,
        call,
        blocked_on: None,
    };
    let kernels = contents.as_ref().and_then(|contents| contents.name());
    let shape = &|| contents.as_ref().map(|contents| contents.shape).unwrap_or_default();
    let moved;
    let work = match (&kernels, signature) {
        (Some(name), _) => Work::Launch { name, symbol: name, shape, repeatable: None },
        (_, Signature::Transfer { direction: Some(direction), size, .. }) => {
            moved = move || (direction, Some(words[size] as u64));
            Work::Transfer { call: name, direction: &moved }
        }
        (_, Signature::EnqueueCommandBuffer) if contents.is_some() => {
            Work::Transfer { call: name, direction: &|| (Direction::Unknown, None) }
        }
        _ => Work::Other,
    };
    // SAFETY: the request holds the program's own arguments.
    if let Err(code) = unsafe { submit_other(session, &mut request, name, work) } {
        result.set(Some(code as usize));
    }
    Some(())
}

/// # Safety
/// `words` must start with arguments that `clCommandNDRangeKernelKHR` has accepted.
unsafe fn note_recorded_kernel(runtime: Runtime, words: &Words) -> Option<()> {
    let [buffer, queue, _, kernel, dimensions, _, global, local, _, _, _, mutable_handle, ..] = *words;
    let queue = if queue == 0 { *command_buffers::contents(buffer)?.queues.first()? } else { queue };
    // SAFETY: the caller vouches for the kernel, the queue and the sizes.
    unsafe {
        let device = Queue::new(runtime, queue as _).and_then(Queue::device).ok();
        // The program can change the sizes of a command that it has a handle to.
        let size = |at: usize| {
            launch::recorded_size(
                (mutable_handle == 0).then(|| launch::work_size(at as _, dimensions as u32)).flatten(),
            )
        };
        command_buffers::note_kernel(
            buffer,
            Kernel::new(runtime, kernel as _).ok()?,
            device,
            [global, local].map(size),
        );
    }
    Some(())
}
