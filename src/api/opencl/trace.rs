//! What stands behind a trace handle: AMD's state machine, which moves when a command is enqueued.

use super::abi::*;
use super::failure::Failure;
use super::trace_format;
use crate::backend::cpu_trace::{self, Options, PERIODS_NS, Recorder};
use crate::backend::perf::Coverage;
use crate::backend::{HostCall, Position};
use crate::device::Profiler;
use crate::frontend::opencl::amd_commands;
use crate::frontend::opencl::in_flight::{self, Command};
use crate::frontend::opencl::placement::Site;
use crate::model::error::{Error, Result};
use crate::sys::opencl::{Buffer, Code, Event, Staging, WaitList};
use crate::sys::sync::lock;
use opencl_sys::{CL_INVALID_CONTEXT, CL_OUT_OF_RESOURCES};
use std::sync::{Arc, Mutex, OnceLock};

/// How many buffers a trace takes. The samples of all threads go to one, in order of time.
pub const ENGINES: usize = 1;

/// Fails, with the reason, unless the device can be traced.
pub fn check_support(profiler: &Profiler) -> Result<()> {
    coverage_of(profiler).and_then(|_| cpu_trace::probe())
}

fn coverage_of(profiler: &Profiler) -> Result<&Coverage> {
    profiler.threads().ok_or_else(|| {
        Error::unavailable(format!(
            "{} has no thread trace under OpenCL; trace the kernel on a CPU device, or use counters",
            profiler.name()
        ))
    })
}

#[derive(Clone, Copy, Default)]
struct Parameters {
    options: Options,
    user_data: u32,
}

/// What End put in the buffer.
#[derive(Clone, Copy)]
pub struct Written {
    pub bytes: usize,
    pub truncated: bool,
}

#[derive(Clone)]
struct Binding {
    buffer: Arc<Buffer>,
    size: usize,
}

#[derive(Clone)]
struct Run {
    binding: Binding,
    recorder: Arc<Recorder>,
    parameters: Parameters,
}

#[derive(Clone)]
enum Phase {
    Unbound,
    Bound(Binding),
    Running(Run),
    Paused(Run),
    /// With End's event: on some runtimes the trace is finished even if the copy then fails.
    Ended(Binding, Arc<OnceLock<Written>>, Event),
}

/// One trace of one device.
pub struct ThreadTrace {
    pub profiler: Arc<Profiler>,
    parameters: Mutex<Parameters>,
    /// Never held while a command is enqueued: the runtime may call the program, which may call us.
    phase: Mutex<Phase>,
}

impl ThreadTrace {
    /// Fails if the device cannot be traced.
    pub fn new(profiler: Arc<Profiler>) -> Result<Self> {
        check_support(&profiler)?;
        Ok(Self { profiler, parameters: Mutex::default(), phase: Mutex::new(Phase::Unbound) })
    }

    /// Sets a parameter for the traces that begin from now on. Those for a GPU are only checked.
    pub fn set(&self, name: cl_thread_trace_param, value: u32) -> Result<()> {
        let allowed = match name {
            CL_THREAD_TRACE_PARAM_TOKEN_MASK => 0..=CL_THREAD_TRACE_TOKEN_MASK_ALL_SI,
            CL_THREAD_TRACE_PARAM_REG_MASK => 0..=CL_THREAD_TRACE_REG_MASK_ALL_SI,
            CL_THREAD_TRACE_PARAM_VM_ID_MASK => 0..=CL_THREAD_TRACE_VM_ID_MASK_SINGLE_DETAIL,
            CL_THREAD_TRACE_PARAM_CAPTURE_MODE => 0..=CL_THREAD_TRACE_CAPTURE_SELECT_DETAIL,
            CL_THREAD_TRACE_PARAM_INSTRUCTION_MASK => 0..=CL_THREAD_TRACE_INST_MASK_IMMEDIATE_CI,
            CL_THREAD_TRACE_PARAM_PERIOD_CLPMU => PERIODS_NS,
            _ if name <= CL_THREAD_TRACE_PARAM_IS_WRAPPED => 0..=u32::MAX,
            _ => {
                return Err(Error::invalid(format!(
                    "{name:#x} is not a trace parameter; clpmu_cl.h lists them"
                )));
            }
        };
        if !allowed.contains(&value) {
            let (least, most) = allowed.into_inner();
            return Err(Error::invalid(format!(
                "trace parameter {name:#x} cannot be {value}; use {least} to {most}"
            )));
        }
        let mut parameters = lock(&self.parameters);
        match name {
            CL_THREAD_TRACE_PARAM_USER_DATA => parameters.user_data = value,
            CL_THREAD_TRACE_PARAM_IS_WRAPPED => parameters.options.keep_latest = value != 0,
            CL_THREAD_TRACE_PARAM_PERIOD_CLPMU => parameters.options.period_ns = value,
            _ => {}
        }
        Ok(())
    }

    /// The bound size, and what the last trace wrote if its End has completed.
    pub fn progress(&self) -> Result<(usize, Option<Written>)> {
        let phase = lock(&self.phase).clone();
        match phase {
            Phase::Unbound => Err(unbound()),
            Phase::Bound(binding)
            | Phase::Running(Run { binding, .. })
            | Phase::Paused(Run { binding, .. }) => Ok((binding.size, None)),
            Phase::Ended(binding, written, event) => Ok((
                binding.size,
                (event.outcome() == Some(Ok(()))).then(|| written.get().copied()).flatten(),
            )),
        }
    }

    /// Sends later traces to the first `size` bytes of `buffer`. A trace that has not ended is discarded.
    pub fn bind(
        &self,
        site: Site,
        wait: WaitList<'_>,
        buffer: Buffer,
        size: usize,
    ) -> Result<Event, Failure> {
        check_context(&buffer, site)?;
        let (least, most) = (trace_format::HEADER_BYTES, buffer.size()?);
        if !(least..=most).contains(&size) {
            return Err(Error::invalid(format!(
                "{size} bytes cannot be bound: a trace takes at least {least}, and the buffer has {most}"
            ))
            .into());
        }
        if !buffer.is_host_writable()? {
            let reason = "the host cannot write to the buffer; bind a plain one with no CL_MEM_HOST_* limit";
            return Err(Failure::new(CL_OUT_OF_RESOURCES, reason));
        }
        let event = enqueue(site, wait, None)?;
        self.enter(Phase::Bound(Binding { buffer: Arc::new(buffer), size }));
        Ok(event)
    }

    /// Enqueues a command. The state changes only if that succeeds.
    pub fn command(
        &self,
        site: Site,
        wait: WaitList<'_>,
        command: cl_threadtrace_command_name_amd,
    ) -> Result<Event, Failure> {
        let phase = lock(&self.phase).clone();
        let in_order = |run: &Run, step: fn(&Recorder)| {
            let recorder = Arc::clone(&run.recorder);
            enqueue(site, wait, Some(Box::new(move |_| step(&recorder))))
        };
        let (event, next) = match (command, phase) {
            (CL_THREAD_TRACE_BEGIN_COMMAND, Phase::Bound(binding) | Phase::Ended(binding, ..)) => {
                let run = self.prepare(binding, site)?;
                (in_order(&run, Recorder::start)?, Phase::Running(run))
            }
            (CL_THREAD_TRACE_PAUSE_COMMAND, Phase::Running(run)) => {
                (in_order(&run, |recorder| recorder.set_running(false))?, Phase::Paused(run))
            }
            (CL_THREAD_TRACE_RESUME_COMMAND, Phase::Paused(run)) => {
                (in_order(&run, |recorder| recorder.set_running(true))?, Phase::Running(run))
            }
            (CL_THREAD_TRACE_END_COMMAND, Phase::Running(run) | Phase::Paused(run)) => {
                check_context(&run.binding.buffer, site)?;
                let written = Arc::default();
                let event = end(&run, site, wait, Arc::clone(&written))?;
                (event.clone(), Phase::Ended(run.binding, written, event))
            }
            (command, phase) => return Err(refusal(command, &phase).into()),
        };
        self.enter(next);
        Ok(event)
    }

    fn prepare(&self, binding: Binding, site: Site) -> Result<Run, Failure> {
        check_context(&binding.buffer, site)?;
        // An earlier trace whose End failed still holds its rings.
        in_flight::sweep();
        let (parameters, capacity) = (*lock(&self.parameters), trace_format::capacity(binding.size));
        let recorder = Recorder::open(coverage_of(&self.profiler)?, parameters.options, capacity)?;
        Ok(Run { binding, recorder: Arc::new(recorder), parameters })
    }

    fn enter(&self, phase: Phase) {
        // The old phase may release a buffer, which happens after the lock.
        let _old = std::mem::replace(&mut *lock(&self.phase), phase);
    }
}

/// Finishes the trace into host memory and copies that to the buffer, both in queue order.
fn end(run: &Run, site: Site, wait: WaitList<'_>, written: Arc<OnceLock<Written>>) -> Result<Event, Code> {
    let staging = Arc::new(Staging::new(run.binding.size)?);
    let (target, recorder, parameters) = (Arc::clone(&staging), Arc::clone(&run.recorder), run.parameters);
    let finish = move |_| {
        let trace = recorder.finish();
        // SAFETY: the only other user is the copy, which waits for this call.
        let bytes = unsafe {
            target.fill(|bytes| trace_format::write(bytes, &trace, parameters.options, parameters.user_data))
        };
        written.get_or_init(|| Written { bytes, truncated: trace.dropped > 0 });
    };
    let finished = enqueue(site, wait, Some(Box::new(finish)))?;
    amd_commands::with_queue_locked(site, || {
        // SAFETY: the memory is kept until the copy is known to have finished.
        let copied = unsafe { run.binding.buffer.write(site.queue, &staging, finished.as_list()) }?;
        in_flight::track(Command { keep: Some(staging), ..Command::new(copied.clone()) });
        site.fence().map(|()| copied)
    })
}

/// Enqueues a command that runs `call`, or does nothing.
fn enqueue(site: Site, wait: WaitList<'_>, call: Option<HostCall>) -> Result<Event, Code> {
    let placed = amd_commands::submit(site, wait, |position| {
        call.into_iter().for_each(|call| position.call(call));
        Ok(())
    });
    placed.map(|(event, ())| event)
}

fn check_context(buffer: &Buffer, site: Site) -> Result<(), Failure> {
    if buffer.shares_context_with(site.queue)? {
        return Ok(());
    }
    Err(Failure::new(CL_INVALID_CONTEXT, "the trace's buffer is of another context; bind one of the queue's"))
}

fn refusal(command: cl_threadtrace_command_name_amd, phase: &Phase) -> Error {
    match phase {
        _ if command > CL_THREAD_TRACE_RESUME_COMMAND => {
            Error::invalid(format!("{command} is not a trace command; use 0 to 3"))
        }
        Phase::Unbound => unbound(),
        Phase::Bound(_) | Phase::Ended(..) => Error::state("the trace is not running; enqueue BEGIN first"),
        Phase::Running(_) => Error::state("the trace is running; enqueue PAUSE or END"),
        Phase::Paused(_) => Error::state("the trace is paused; enqueue RESUME or END"),
    }
}

fn unbound() -> Error {
    Error::state("the trace has no buffer; call clEnqueueBindThreadTraceBufferAMD first")
}
