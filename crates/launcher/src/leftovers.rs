//! Says what a run left unchecked, once its program has ended.

use std::path::Path;

use clscope_report::{Event, take_final_events};

use crate::linux::Survivor;
use crate::listener::{ConnectionId, Observer};

/// Passes on the launches that processes had not finished, or not reported, when they ended.
pub fn report_launches(folder: &Path, observer: &mut dyn Observer) {
    let events = take_final_events(folder).unwrap_or_else(|error| {
        let message = format!("cannot tell whether every launch ended: {error}");
        vec![Event::Unsupported { message }]
    });
    events.into_iter().for_each(|event| observer.event(ConnectionId::LAUNCHER, event));
}

/// Names the processes that outlive the run. One that has loaded `library` may yet launch kernels,
/// so it costs the run its verdict.
pub fn report_survivors(survivors: &[Survivor], library: &Path, observer: &mut dyn Observer) {
    for survivor in survivors {
        let name = &survivor.name;
        if survivor.has_loaded(library) {
            let message = format!(
                "the background process `{name}` uses OpenCL and outlived the program, so its \
                 launches were not checked: wait for it before the program ends"
            );
            observer.event(ConnectionId::LAUNCHER, Event::Unsupported { message });
        } else {
            observer.notice(&format!(
                "the background process `{name}` outlived the program; any kernel that it launches \
                 from now on is not checked"
            ));
        }
    }
}
