//! Where the command's report goes.

use crate::arguments::OutputOptions;
use crate::messages::Messages;
use crate::temporary::{self, RemovedOnSignal};
use clpmu::model::error::{Error, Result};
use clpmu::report::{Destination, Format};
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;

/// A standard stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// A report's format and place.
pub struct Output {
    pub format: Format,
    file: Option<Destination>,
    /// The standard stream that the report goes to, if it goes to one.
    stream: Option<Stream>,
}

impl Output {
    /// Fails now if the file cannot be written later. With no file, the report goes to `default`.
    pub fn open(options: &OutputOptions, default: Stream) -> Result<Self> {
        let output = Self::for_launches(options, default)?;
        if output.format.is_picture() {
            return Err(Error::invalid(
                "only stat and report can write a trace or a page; use table, csv or json",
            ));
        }
        Ok(output)
    }

    /// The same for a report of launches, which can have any format.
    pub fn for_launches(options: &OutputOptions, default: Stream) -> Result<Self> {
        let format = options.format.unwrap_or(Format::for_file(options.output.as_deref()));
        Ok(match options.output.as_deref() {
            None => Self { format, file: None, stream: Some(default) },
            Some(dash) if dash.as_os_str() == "-" => {
                Self { format, file: None, stream: Some(Stream::Stdout) }
            }
            Some(path) => {
                let file = Some(Destination::open(path)?);
                temporary::prepare()?;
                let is_stderr =
                    ["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"].map(Path::new).contains(&path);
                Self { format, file, stream: is_stderr.then_some(Stream::Stderr) }
            }
        })
    }

    /// Where messages about the run can go without spoiling the report for a program that reads it.
    pub fn messages(&self) -> Messages {
        let shares_stderr = self.stream == Some(Stream::Stderr) && !io::stderr().is_terminal();
        if shares_stderr && self.format != Format::Table { Messages::Log } else { Messages::Stderr }
    }

    /// Writes the report.
    pub fn write(self, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        // Rust's own stdout would keep what it failed to write, and try again at exit.
        let stream = match self.file {
            Some(file) => match file.stream() {
                Some(stream) => stream.as_fd().try_clone_to_owned(),
                None => {
                    let mut draft = None;
                    return file.write_noting_draft(|path| draft = Some(RemovedOnSignal::new(path)), report);
                }
            },
            None if self.stream == Some(Stream::Stderr) => io::stderr().as_fd().try_clone_to_owned(),
            None => io::stdout().as_fd().try_clone_to_owned(),
        };
        match stream.and_then(|stream| Destination::send(File::from(stream), report)) {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::system(format!("cannot write the report: {error}")))
            }
            _ => Ok(()),
        }
    }
}
