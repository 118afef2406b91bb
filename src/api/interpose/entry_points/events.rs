//! Events, and the other ways in which the program learns that work has finished.

use crate::api::info::Answer;
use crate::api::interpose::hook::{Outcome, entry_points};
use crate::backend::perf::waiters;
use crate::frontend::opencl::callbacks::{self, Destructor, EventCallback};
use crate::frontend::opencl::{cleanup, host_waits, own_events, user_events, window_ends};
use crate::session::Session;
use crate::sys::opencl::Code;
use opencl_sys::*;
use std::ffi::c_void;

entry_points! { call if !Session::is_ruled_out() || own_events::any() || waiters::are_counted() =>
    clWaitForEvents(count: cl_uint, events: *const cl_event) -> Code {
        if Session::running().is_some() && !events.is_null() {
            let events = std::slice::from_raw_parts(events, count as usize);
            host_waits::record("clWaitForEvents", || {
                if callbacks::any_on_events() {
                    window_ends::await_moved_callbacks(events);
                }
                if waiters::during(|| call.forward_as_program()).succeeded() {
                    window_ends::finish(events);
                }
                matches!(call.forward(), CL_SUCCESS | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
            });
        } else {
            waiters::during(|| call.forward_as_program());
        }
    }

    clGetEventInfo(event: cl_event, name: cl_event_info, size: usize, value: *mut c_void, size_ret: *mut usize) -> Code {
        let answer = (call.forward().succeeded() && !value.is_null()).then(|| value.cast::<cl_uint>());
        match (name, answer) {
            (CL_EVENT_COMMAND_EXECUTION_STATUS, Some(status))
                if status.read_unaligned() as cl_int == CL_COMPLETE && Session::running().is_some() =>
            {
                window_ends::finish(&[event]);
            }
            (CL_EVENT_COMMAND_TYPE | CL_EVENT_REFERENCE_COUNT, Some(answer)) => {
                if let Some(command) = own_events::command_of(event) {
                    // One of the references is ours.
                    let references = answer.read_unaligned().saturating_sub(1).max(1);
                    let truth = if name == CL_EVENT_COMMAND_TYPE { command } else { references };
                    let _ = Answer::new(size, value, size_ret).give(&truth.to_ne_bytes());
                }
            }
            _ => {}
        }
    }

    clReleaseEvent(event: cl_event) -> Code {
        if own_events::command_of(event).is_some() && call.forward().succeeded() {
            own_events::note_released(event);
        }
    }

    clCreateUserEvent(context: cl_context, code: *mut cl_int) -> cl_event {
        if Session::start().is_some() && call.forward().succeeded() {
            user_events::note_made(call.forward());
        }
    }

    clSetUserEventStatus(event: cl_event, status: cl_int) -> Code {
        if Session::running().is_some() && status <= CL_COMPLETE {
            // A failure spreads inside the call, and our commands must allow for that until it returns.
            call.forward_as_program();
            user_events::note_set(event);
            if status < CL_COMPLETE {
                cleanup::release_when_finished();
            }
        }
    }

    clSetEventCallback(event: cl_event, status: cl_int, callback: Option<EventCallback>, data: *mut c_void) -> Code {
        if let (Some(_), Some(callback), Some(next)) = (Session::start(), callback, call.runtime.table().clSetEventCallback) {
            call.answer(callbacks::set_on_event(callback, data, |ours, id| next(event, status, Some(ours), id)));
        }
    }

    clSetMemObjectDestructorCallback(object: cl_mem, callback: Option<Destructor<c_void>>, data: *mut c_void) -> Code {
        let next = call.runtime.table().clSetMemObjectDestructorCallback;
        if let (Some(_), Some(callback), Some(next)) = (Session::start(), callback, next) {
            call.answer(callbacks::set_destructor(callback, data, |ours, id| next(object, Some(ours), id)));
        }
    }

    clSetContextDestructorCallback(context: cl_context, callback: Option<Destructor<c_void>>, data: *mut c_void) -> Code {
        let next = call.runtime.table().clSetContextDestructorCallback;
        if let (Some(_), Some(callback), Some(next)) = (Session::start(), callback, next) {
            call.answer(callbacks::set_destructor(callback, data, |ours, id| next(context, Some(ours), id)));
        }
    }
}
