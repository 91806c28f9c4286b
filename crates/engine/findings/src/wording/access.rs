//! Accesses that an object does not allow: too late, misaligned, or against its flags.

use clscope_ir::Space;

use super::{Case, Text, counted, deed, done_by, text};
use crate::Attempt;

impl Case<'_> {
    pub(super) fn freed(&self, attempt: Attempt) -> Text {
        text(
            format!("{} {} after the host freed it", deed(attempt.kind), self.part(attempt)),
            done_by(attempt.kind),
            "free the memory only after the kernels that use it have finished",
        )
    }

    pub(super) fn dead(&self) -> Text {
        let message =
            format!("{} is used after its function has returned", self.whole(self.subject));
        let help = "return the value itself, or let the caller own the variable";
        Text { other_sites: self.declaration(), ..text(message, "used by", help) }
    }

    pub(super) fn misaligned(&self, attempt: Attempt, align: u32, excess: u64) -> Text {
        let (deed, part) = (deed(attempt.kind), self.part(attempt));
        let message = format!("{deed} {part} through a type that needs {align}-byte alignment");
        let note = format!("the address is {} past a multiple of {align}", counted(excess, "byte"));
        let help = "cast only aligned pointers; `vloadn` and `vstoren` need no more than an \
                    element's alignment";
        Text { note: Some(note), ..text(message, done_by(attempt.kind), help) }
    }

    pub(super) fn read_only_write(&self, attempt: Attempt) -> Text {
        let (part, noun, lead) = (self.part(attempt), self.subject.noun(), done_by(attempt.kind));
        if self.subject.space == Space::Constant {
            return text(
                format!("write to {part}, which is constant"),
                lead,
                "write to a copy of it",
            );
        }
        let message = format!("write to {part}, but the host made the {noun} read-only");
        text(message, lead, "create it with `CL_MEM_READ_WRITE`, or write elsewhere")
    }

    pub(super) fn write_only_read(&self, attempt: Attempt) -> Text {
        let (part, noun) = (self.part(attempt), self.subject.noun());
        let message = format!("read of {part}, but the host made the {noun} write-only");
        text(message, done_by(attempt.kind), "create it with `CL_MEM_READ_WRITE`")
    }
}
