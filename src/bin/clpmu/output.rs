//! Where the command's report goes.

use crate::arguments::OutputOptions;
use clpmu::model::error::{Error, Result};
use clpmu::report::{Destination, Format};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

/// A standard stream.
#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// A report's format and place.
pub struct Output {
    pub format: Format,
    file: Option<Destination>,
    stream: Stream,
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
            None => Self { format, file: None, stream: default },
            Some(dash) if dash.as_os_str() == "-" => Self { format, file: None, stream: Stream::Stdout },
            Some(path) => Self { format, file: Some(Destination::open(path)?), stream: default },
        })
    }

    /// Writes the report.
    pub fn write(self, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        if let Some(file) = self.file {
            return file.write(report);
        }
        // Rust's own stdout would keep what it failed to write, and try again at exit.
        let stream = match self.stream {
            Stream::Stdout => io::stdout().as_fd().try_clone_to_owned(),
            Stream::Stderr => io::stderr().as_fd().try_clone_to_owned(),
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
