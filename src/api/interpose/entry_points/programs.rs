//! How each program is made and built, which takes time and tells apart kernels of one name.

use crate::api::info::Answer;
use crate::api::interpose::hook::{Call, Outcome, entry_points};
use crate::frontend::opencl::build_calls::{BuildCall, Callback};
use crate::frontend::opencl::{builds, line_tables, reentry};
use crate::session::{Begun, Session};
use crate::sys::c_list;
use crate::sys::opencl::{Code, Device, Program, Runtime};
use opencl_sys::*;
use std::ffi::{CStr, c_char, c_void};

type BuildCallback = Option<Callback>;

/// PoCL compiles every kernel of a program when asked for its binary. An answer that takes less is no build.
const SHORTEST_BINARY_BUILD_NS: u64 = 1_000_000;

entry_points! { call if !Session::is_ruled_out() =>
    clCreateProgramWithSource(
        context: cl_context, count: cl_uint, strings: *mut *const c_char, lengths: *const usize, code: *mut cl_int
    ) -> cl_program {
        made(call).into_iter().for_each(builds::note_made);
    }

    clCreateProgramWithIL(context: cl_context, il: *const c_void, length: usize, code: *mut cl_int) -> cl_program {
        made(call).into_iter().for_each(builds::note_made);
    }

    clCreateProgramWithBinary(
        context: cl_context, count: cl_uint, devices: *const cl_device_id, lengths: *const usize,
        binaries: *mut *const u8, statuses: *mut cl_int, code: *mut cl_int
    ) -> cl_program {
        if let Some(program) = made(call) {
            let devices = c_list(devices, count as usize).iter().map(|&device| Device::new(call.runtime, device));
            let binaries = c_list(binaries, count as usize).iter().zip(c_list(lengths, count as usize));
            builds::note_loaded(program, devices.zip(binaries.map(|(&binary, &length)| c_list(binary, length))));
        }
    }

    clSetProgramSpecializationConstant(program: cl_program, id: cl_uint, size: usize, value: *const c_void) -> Code {
        if Session::running().is_some() && call.forward().succeeded() {
            builds::note_constant(Program::new(call.runtime, program), id, c_list(value.cast(), size));
        }
    }

    clBuildProgram(
        program: cl_program, device_count: cl_uint, devices: *const cl_device_id, options: *const c_char,
        notify: BuildCallback, user_data: *mut c_void
    ) -> Code {
        if let (Some(session), Some(next)) = (Session::running(), call.runtime.table().clBuildProgram) {
            let built = Program::new(call.runtime, program);
            builds::note_rebuilt(built, std::iter::empty());
            let build = BuildCall::new(call.runtime, addresses(devices, device_count), text(options));
            let with_lines = line_tables::options_for(built, text(options), std::iter::empty());
            let options = with_lines.as_deref().map_or(options, CStr::as_ptr);
            build.run(session, ("clBuildProgram", program as usize), (notify, user_data), |notify, data| {
                let code = reentry::as_program(|| next(program, device_count, devices, options, notify, data));
                (Some(built), call.answer(code).succeeded())
            });
        }
    }

    clCompileProgram(
        program: cl_program, device_count: cl_uint, devices: *const cl_device_id, options: *const c_char,
        header_count: cl_uint, headers: *const cl_program, header_names: *mut *const c_char,
        notify: BuildCallback, user_data: *mut c_void
    ) -> Code {
        if let (Some(session), Some(next)) = (Session::running(), call.runtime.table().clCompileProgram) {
            let built = Program::new(call.runtime, program);
            builds::note_rebuilt(built, programs(call.runtime, headers, header_count));
            let build = BuildCall::new(call.runtime, addresses(devices, device_count), text(options));
            let names = c_list(header_names, header_count as usize).iter().map(|&name| text(name));
            let named = names.zip(programs(call.runtime, headers, header_count));
            let with_lines = line_tables::options_for(built, text(options), named);
            let options = with_lines.as_deref().map_or(options, CStr::as_ptr);
            build.run(session, ("clCompileProgram", program as usize), (notify, user_data), |notify, data| {
                let code = reentry::as_program(|| {
                    next(program, device_count, devices, options, header_count, headers, header_names, notify, data)
                });
                (Some(built), call.answer(code).succeeded())
            });
        }
    }

    clLinkProgram(
        context: cl_context, device_count: cl_uint, devices: *const cl_device_id, options: *const c_char,
        input_count: cl_uint, inputs: *const cl_program, notify: BuildCallback, user_data: *mut c_void,
        code: *mut cl_int
    ) -> cl_program {
        if let (Some(session), Some(next)) = (Session::start(), call.runtime.table().clLinkProgram) {
            let parts = Vec::from_iter(programs(call.runtime, inputs, input_count));
            let (link, hash) = BuildCall::link(call.runtime, addresses(devices, device_count), text(options), &parts);
            let with_lines = line_tables::link_options(&parts, text(options));
            let options = with_lines.as_deref().map_or(options, CStr::as_ptr);
            link.run(session, ("clLinkProgram", inputs as usize), (notify, user_data), |notify, data| {
                let raw = call.answer(reentry::as_program(|| {
                    next(context, device_count, devices, options, input_count, inputs, notify, data, code)
                }));
                let linked = raw.succeeded().then(|| Program::new(call.runtime, raw));
                linked.inspect(|&linked| line_tables::note_linked(linked, &parts));
                (linked.inspect(|&linked| builds::note_linked(linked, hash)), raw.succeeded())
            });
        }
    }

    clGetProgramBuildInfo(
        program: cl_program, device: cl_device_id, name: cl_program_build_info, size: usize, value: *mut c_void,
        size_ret: *mut usize
    ) -> Code {
        if name == CL_PROGRAM_BUILD_OPTIONS
            && line_tables::are_wanted()
            && let Ok(options) = Program::new(call.runtime, program).options(Device::new(call.runtime, device))
            && let Some(own) = line_tables::without_ours(&options)
        {
            call.answer(Answer::new(size, value, size_ret).give_text(own).map_or(CL_INVALID_VALUE, |()| CL_SUCCESS));
        }
    }

    clGetProgramInfo(program: cl_program, name: cl_program_info, size: usize, value: *mut c_void, size_ret: *mut usize) -> Code {
        let Some(session) = Session::running().filter(|_| matches!(name, CL_PROGRAM_BINARIES | CL_PROGRAM_BINARY_SIZES)) else {
            return;
        };
        let begun = Begun::now("clGetProgramInfo", &session.settings);
        let (succeeded, build) = (call.forward().succeeded(), begun.into_build());
        if succeeded && build.span.duration_ns >= SHORTEST_BINARY_BUILD_NS {
            session.activities.add_build(build);
        }
        if name == CL_PROGRAM_BINARIES && !value.is_null() && succeeded {
            let program = Program::new(call.runtime, program);
            let (devices, lengths) = (program.devices().unwrap_or_default(), program.binary_sizes().unwrap_or_default());
            let binaries = c_list(value.cast::<*const u8>(), size / size_of::<usize>()).iter().zip(lengths);
            for (device, binary) in devices.into_iter().zip(binaries.map(|(&binary, length)| c_list(binary, length))) {
                if !binary.is_empty() {
                    builds::note_saved(program, device, binary);
                }
            }
        }
    }
}

/// Forwards a call that makes a program, and gives that if launches are counted.
fn made(call: &mut Call<'_, cl_program>) -> Option<Program> {
    Session::start()?;
    // SAFETY: the runtime has just made it, and the program cannot release it before we return.
    call.forward_as_program().succeeded().then(|| unsafe { Program::new(call.runtime, call.forward()) })
}

/// # Safety
/// `handles` must be null or hold `count` programs of `runtime`.
unsafe fn programs(
    runtime: Runtime,
    handles: *const cl_program,
    count: cl_uint,
) -> impl Iterator<Item = Program> {
    // SAFETY: the caller vouches for the list and its programs.
    unsafe { c_list(handles, count as usize).iter().map(move |&handle| Program::new(runtime, handle)) }
}

/// # Safety
/// `devices` must be null or hold `count` handles.
unsafe fn addresses(devices: *const cl_device_id, count: cl_uint) -> Vec<usize> {
    // SAFETY: the caller vouches for the list.
    unsafe { c_list(devices.cast(), count as usize) }.to_vec()
}

/// # Safety
/// `options` must be null or a string that outlives the result.
unsafe fn text<'a>(options: *const c_char) -> &'a [u8] {
    // SAFETY: the caller vouches for the string.
    if options.is_null() { &[] } else { unsafe { CStr::from_ptr(options) }.to_bytes() }
}
