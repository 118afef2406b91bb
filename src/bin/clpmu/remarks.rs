//! What the user must be told about the files that were read.

use crate::messages::Messages;
use clpmu::model::event::Event;
use clpmu::record::{Ending, Reader};
use clpmu::report::Notices;

const NO_KERNEL: &str = "the program launched no kernel that clpmu saw. A child that is started with a cleaned \
    environment, as by `env -i`, is not counted; `clpmu check` shows the devices that the program could use";

/// The notices of some files, and whether the files held anything at all.
#[derive(Default)]
pub struct Remarks {
    notices: Notices,
    any_event: bool,
}

impl Remarks {
    /// Takes the next event of the current file.
    pub fn add(&mut self, event: &Event) {
        self.notices.add(event);
        self.any_event = true;
    }

    /// Ends the current file, which `reader` has read to its end.
    pub fn end_file(&mut self, reader: &Reader) {
        // Whatever is missing from a file may have been a launch.
        if reader.warning().is_some() {
            self.notices.add_unfinished_launch();
            self.any_event = true;
        }
        match reader.ending() {
            Some(Ending::Normal) => self.notices.end_process(),
            _ => self.notices.end_process_abruptly(),
        }
    }

    pub fn messages(&self) -> Vec<String> {
        (!self.any_event).then(|| NO_KERNEL.to_owned()).into_iter().chain(self.notices.messages()).collect()
    }

    pub fn tell(&self, messages: Messages) {
        self.messages().iter().for_each(|message| messages.tell(message));
    }
}
