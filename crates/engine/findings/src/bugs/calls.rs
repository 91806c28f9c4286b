//! Builtins that a kernel calls wrongly.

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
