//! Calls that go wrong: builtins that are misused, and recursion that runs away.

use clscope_report::{Kind, Severity};

use crate::bug::{Bug, Occurrence, Wording, wording};

pub struct UnknownEvent;

impl Bug for UnknownEvent {
    fn kind(&self) -> Kind {
        Kind::ApiMisuse
    }

    fn describe(&self, _: &Occurrence) -> Wording {
        wording(
            "a wait for an event that no asynchronous copy gave",
            "waited for by",
            "pass only events that `async_work_group_copy` has returned",
        )
    }
}

pub struct AbandonedCopy;

impl Bug for AbandonedCopy {
    fn kind(&self) -> Kind {
        Kind::ApiMisuse
    }

    fn describe(&self, _: &Occurrence) -> Wording {
        wording(
            "the kernel ends without waiting for an asynchronous copy",
            "started as",
            "pass its event to `wait_group_events`",
        )
    }
}

/// A `printf` whose format does not match its arguments. The string describes the mismatch.
pub struct BadFormat(pub String);

impl Bug for BadFormat {
    fn kind(&self) -> Kind {
        Kind::ApiMisuse
    }

    fn severity(&self) -> Severity {
        Severity::Warning
    }

    fn describe(&self, _: &Occurrence) -> Wording {
        Wording {
            message: format!("bad `printf`: {}", self.0),
            lead: "called by",
            ..Wording::default()
        }
    }
}

/// A call for which the work-item's stack has no room.
pub struct StackOverflow {
    /// The number of calls that are active.
    pub depth: u64,
}

impl Bug for StackOverflow {
    fn kind(&self) -> Kind {
        Kind::StackOverflow
    }

    fn describe(&self, _: &Occurrence) -> Wording {
        wording(
            format!("a recursion is {} calls deep, and there is no room for another", self.depth),
            "called by",
            "make sure that the recursion ends, or write it as a loop: a GPU's stack is far smaller",
        )
    }
}
