//! What concerns no memory: arithmetic, assertions, and calls that are made wrongly.

use clscope_ir::Fault;

use super::{Case, Text, text};

impl Case<'_> {
    pub(super) fn fault(&self, fault: Fault) -> Text {
        let computed = |message: &str, help: &str| text(message, "computed by", help);
        let lost = |why: &str, help: &str| {
            text(format!("output of a `sycl::stream` is lost, because {why}"), "written by", help)
        };
        match fault {
            Fault::DivisionByZero => computed("integer division by zero", "test the divisor first"),
            Fault::SignedOverflow => {
                computed("signed integer overflow", "use a wider or an unsigned type")
            }
            Fault::MakesNan => computed(
                "this operation makes a NaN from numbers",
                "keep its operands inside its domain",
            ),
            Fault::MakesInfinity => computed(
                "this operation makes an infinity from finite numbers",
                "scale or test its operands",
            ),
            Fault::FloatTooLarge => computed(
                "a floating-point value doesn't fit the integer it is converted to",
                "clamp it, or use a saturating conversion",
            ),
            Fault::StreamFull => {
                lost("its buffer is full", "raise `totalBufferSize`, the stream's first argument")
            }
            Fault::StatementTooLong => lost(
                "a work-item writes too much at once",
                "raise `workItemBufferSize`, the stream's second argument, or flush sooner",
            ),
            Fault::DeadVariable(_) => self.dead(),
        }
    }
}

pub(super) fn assertion(condition: &str) -> Text {
    Text {
        message: format!("assertion `{condition}` failed"),
        lead: "failed in",
        ..Text::default()
    }
}

pub(super) fn unreachable() -> Text {
    text(
        "code that was marked unreachable is reached",
        "reached by",
        "look for a missing `return`, or a case that was thought impossible",
    )
}

pub(super) fn unknown_event() -> Text {
    text(
        "a wait for an event that no asynchronous copy gave",
        "waited for by",
        "pass only events that `async_work_group_copy` has returned",
    )
}

pub(super) fn abandoned_copy() -> Text {
    text(
        "the kernel ends without waiting for an asynchronous copy",
        "started as",
        "pass its event to `wait_group_events`",
    )
}

pub(super) fn bad_format(why: &str) -> Text {
    Text { message: format!("bad `printf`: {why}"), lead: "called by", ..Text::default() }
}
