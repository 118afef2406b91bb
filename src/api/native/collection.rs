//! Starting the session on the program's request, and flushing it.

use super::phase_listener::Listener;
use crate::frontend::opencl::in_flight;
use crate::model::error::{Error, Result};
use crate::session::Session;
use crate::session::settings::{self, Settings};
use crate::sys::opencl::drivers;
use crate::sys::{hsa, process};
use std::path::Path;

/// Starts the session, unless it would miss a runtime's launches.
pub fn start() -> Result<()> {
    if Session::running().is_some() {
        return Err(Error::state("this process counts its launches already, and its settings cannot change"));
    }
    let too_late = |runtime: &str, first_call: &str| {
        Err(Error::state(format!(
            "it is too late to count every launch, since {runtime} has started; start before {first_call}"
        )))
    };
    if drivers::any_loaded() {
        return too_late("OpenCL", "the first call that asks for its platforms or makes a context");
    }
    if hsa::Runtime::has_started() {
        return too_late("AMD's HSA runtime", "the first call of HIP or HSA");
    }
    if !Settings::requested() {
        return Err(Error::invalid(format!("nothing is asked for; set {} first", settings::EVENTS)));
    }
    // The session would report a bad setting on stderr, and rule out a second try.
    Settings::from_environment(Path::new(""))?;
    process::remember_start();
    let session = Session::start().ok_or_else(|| {
        Error::state("this copy of clpmu cannot count launches; use the one that the process loaded first")
    })?;
    Listener::adopt(session);
    Ok(())
}

/// Delivers the results of the launches that have finished, and says whether those are all.
pub fn flush() -> Result<bool> {
    let Some(session) = Session::running() else { return Ok(true) };
    in_flight::sweep();
    session.collect_finished();
    Ok(!session.collect_arrived())
}
