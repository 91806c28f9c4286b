//! What can go wrong in a kernel, as typed values. Their wording is in `wording` alone.

mod footprint;
mod log;
mod names;
mod wording;

use clscope_base::{ObjectId, WorkItem};
use clscope_ir::{Fault, Loc};
use clscope_race::{AccessKind, Memory, Order};
use clscope_report::{Kind, Severity};
pub use footprint::{Footprint, Touch};
pub use log::{Log, Tally};
pub use names::{Names, Subject};

#[derive(Clone)]
pub enum Bug {
    OutOfBounds(Attempt),
    /// Inside the object, but outside the array that the pointer was confined to.
    PastArray {
        attempt: Attempt,
        start: u64,
        bytes: u64,
        element: u64,
    },
    OutsideImage {
        at: [i32; 3],
        writes: bool,
    },
    Freed(Attempt),
    Dead,
    Misaligned {
        attempt: Attempt,
        align: u32,
        excess: u64,
    },
    ReadOnlyWrite(Attempt),
    WriteOnlyRead(Attempt),
    Race(Race),
    /// Its object is where the bits came from.
    Undefined(Use),
    Divergence(Divergence),
    Fault(Fault),
    Assertion(String),
    Unreachable,
    UnknownEvent,
    AbandonedCopy,
    BadFormat(String),
}

#[derive(Clone, Copy)]
pub struct Attempt {
    pub kind: AccessKind,
    pub offset: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Race {
    pub attempt: Attempt,
    pub other: WorkItem,
    pub other_kind: AccessKind,
    pub other_loc: Loc,
    pub memory: Memory,
    pub order: Order,
    pub is_benign: bool,
    /// See [`clscope_race::Conflict::is_equal_store`].
    pub is_equal_store: bool,
}

#[derive(Clone, Copy)]
pub enum Use {
    Branch,
    Address,
    Divisor,
    Store(ObjectId),
    Printed,
}

#[derive(Clone, Copy)]
pub struct Divergence {
    pub rendezvous: Rendezvous,
    pub of_group: bool,
    pub arrived: usize,
    pub expected: usize,
    pub other: WorkItem,
    pub elsewhere: Elsewhere,
}

/// A place where work-items wait for each other.
#[derive(Clone, Copy)]
pub enum Rendezvous {
    Barrier,
    Collective,
    AsyncCopy,
    AsyncWait,
}

/// How the other work-item differs.
#[derive(Clone, Copy)]
pub enum Elsewhere {
    Finished,
    At(Loc),
    Iteration,
    Arguments,
}

impl Bug {
    fn kind(&self) -> Kind {
        match self {
            Bug::OutOfBounds(_) | Bug::PastArray { .. } | Bug::OutsideImage { .. } => {
                Kind::OutOfBounds
            }
            Bug::Freed(_) | Bug::Dead | Bug::Fault(Fault::DeadVariable(_)) => Kind::UseAfterFree,
            Bug::Misaligned { .. } => Kind::Misaligned,
            Bug::ReadOnlyWrite(_) => Kind::ReadOnlyWrite,
            Bug::WriteOnlyRead(_) => Kind::WriteOnlyRead,
            Bug::Race(_) => Kind::DataRace,
            Bug::Undefined(_) => Kind::Uninitialized,
            Bug::Divergence(_) => Kind::BarrierDivergence,
            Bug::Fault(Fault::DivisionByZero) => Kind::DivisionByZero,
            Bug::Fault(Fault::StreamFull | Fault::StatementTooLong) => Kind::ApiMisuse,
            Bug::Fault(_) => Kind::Numeric,
            Bug::Assertion(_) | Bug::Unreachable => Kind::Assertion,
            Bug::UnknownEvent | Bug::AbandonedCopy | Bug::BadFormat(_) => Kind::ApiMisuse,
        }
    }

    fn severity(&self) -> Severity {
        let is_harmless = matches!(
            self,
            Bug::Race(Race { is_benign: true, .. })
                | Bug::BadFormat(_)
                | Bug::Fault(Fault::StreamFull | Fault::StatementTooLong)
        );
        if is_harmless || self.kind() == Kind::Numeric {
            Severity::Warning
        } else {
            Severity::Error
        }
    }

    fn is_equal_store(&self) -> bool {
        matches!(self, Bug::Race(race) if race.is_equal_store)
    }

    /// The second place that the bug involves.
    fn other_loc(&self) -> Option<Loc> {
        match self {
            Bug::Race(race) => Some(race.other_loc),
            _ => None,
        }
    }
}
