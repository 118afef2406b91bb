//! The entry points by which an OpenCL loader takes us on as a layer.

use super::entry_points;
use super::hook::{BELOW, LAYER_SLOTS};
use crate::api::info::{Answer, write_optional};
use crate::api::opencl::failure::status;
use crate::frontend::opencl::in_flight;
use crate::model::error::Error;
use crate::sys::exit;
use crate::sys::library;
use crate::sys::opencl::{Runtime, Table};
use opencl_sys::{cl_int, cl_uint};
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

const CL_LAYER_API_VERSION: cl_uint = 0x4240;
const CL_LAYER_NAME: cl_uint = 0x4241;
const CL_LAYER_API_VERSION_100: cl_uint = 100;

type InitLayer = unsafe extern "C" fn(cl_uint, *const Table, *mut cl_uint, *mut *const Table) -> cl_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    name: cl_uint,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    // SAFETY: the loader passes valid buffers.
    let answer = unsafe { Answer::new(size, value, size_ret) };
    status(|| match name {
        CL_LAYER_API_VERSION => Ok(answer.give(&CL_LAYER_API_VERSION_100.to_ne_bytes())?),
        CL_LAYER_NAME => Ok(answer.give_text("clpmu")?),
        _ => Err(Error::invalid(format!("{name:#x} is not a layer query")).into()),
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    entries: cl_uint,
    target: *const Table,
    entries_ret: *mut cl_uint,
    table_ret: *mut *const Table,
) -> cl_int {
    status(|| {
        if target.is_null() || entries_ret.is_null() || table_ret.is_null() {
            return Err(Error::invalid("the loader passed NULL to clInitLayer").into());
        }
        // SAFETY: it is this same function, in another copy of the library.
        if let Some(init) = unsafe { library::in_earlier_copy::<InitLayer>("clInitLayer") } {
            // SAFETY: the contract is the same.
            return match unsafe { init(entries, target, entries_ret, table_ret) } {
                opencl_sys::CL_SUCCESS => Ok(()),
                code => Err(code.into()),
            };
        }
        static TABLES: [OnceLock<Table>; LAYER_SLOTS] = [const { OnceLock::new() }; _];
        static SLOTS_USED: AtomicUsize = AtomicUsize::new(0);
        const INSTALLERS: [fn(&mut Table); LAYER_SLOTS] = [
            entry_points::install::<0>,
            entry_points::install::<1>,
            entry_points::install::<2>,
            entry_points::install::<3>,
        ];
        let slot = SLOTS_USED.fetch_add(1, Ordering::Relaxed);
        let install =
            INSTALLERS.get(slot).ok_or_else(|| Error::state("too many loaders have clpmu as a layer"))?;
        // SAFETY: the loader's table has `entries` entries, and both results were checked for null.
        unsafe {
            let mut table =
                *BELOW[slot].get_or_init(|| Runtime::below_layer(target, entries as usize)).table();
            install(&mut table);
            write_optional(entries_ret, entries.min(Runtime::TABLE_ENTRIES as cl_uint));
            write_optional(table_ret, TABLES[slot].get_or_init(|| table));
        }
        Ok(())
    })
}

/// Newer loaders reject a layer that lacks this form. No property is defined that concerns us.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    entries: cl_uint,
    target: *const Table,
    entries_ret: *mut cl_uint,
    table_ret: *mut *const Table,
    _properties: *const c_void,
) -> cl_int {
    // SAFETY: the contract is the same.
    unsafe { clInitLayer(entries, target, entries_ret, table_ret) }
}

/// The loader unloads its drivers next, so this is the last moment at which we may call them.
#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> cl_int {
    status(|| {
        // SAFETY: it is this same function, in another copy of the library.
        let first = unsafe { library::in_earlier_copy::<extern "C" fn() -> cl_int>("clDeinitLayer") };
        first.inspect(|deinit| _ = deinit());
        exit::leave_vendors();
        in_flight::orphan();
        Ok(())
    })
}
