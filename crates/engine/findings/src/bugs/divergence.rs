//! Barriers and collectives that the work-items of a group or sub-group do not reach together.

use clscope_base::WorkItem;
use clscope_ir::Loc;
use clscope_report::Kind;

use crate::bug::{Bug, Occurrence, Wording, wording};

#[derive(Clone, Copy)]
pub struct Divergence {
    pub rendezvous: Rendezvous,
    pub of_group: bool,
    pub arrived: usize,
    pub expected: usize,
    pub other: WorkItem,
    pub mismatch: Mismatch,
}

/// A place where work-items wait for each other.
#[derive(Clone, Copy)]
pub enum Rendezvous {
    Barrier,
    Collective,
    AsyncCopy,
    AsyncWait,
}

/// How a second work-item differs from the one that reached the rendezvous.
#[derive(Clone, Copy)]
pub enum Mismatch {
    Finished,
    At(Loc),
    Iteration,
    Arguments,
}

impl Bug for Divergence {
    fn kind(&self) -> Kind {
        Kind::BarrierDivergence
    }

    fn describe(&self, occurrence: &Occurrence) -> Wording {
        let Divergence { rendezvous, of_group, arrived, expected, other, mismatch } = *self;
        let what = match rendezvous {
            Rendezvous::Barrier => "barrier",
            Rendezvous::Collective => "collective function",
            Rendezvous::AsyncCopy => "asynchronous copy",
            Rendezvous::AsyncWait => "wait",
        };
        let (group, other_name) =
            (if of_group { "group" } else { "sub-group" }, occurrence.names.work_item(other));
        let some =
            format!("only {arrived} of the {expected} work-items of a {group} reach this {what}");
        let (message, note) = match mismatch {
            Mismatch::Finished => {
                (some, Some(format!("{other_name} has returned without reaching it")))
            }
            Mismatch::At(_) => (some, None),
            Mismatch::Iteration => (
                format!(
                    "the work-items of a {group} reach this {what} in different iterations of a loop"
                ),
                Some(format!("{other_name} is in another iteration")),
            ),
            Mismatch::Arguments => (
                format!("the work-items of a {group} pass different arguments to this {what}"),
                Some(format!("{other_name} passes others")),
            ),
        };
        let other_sites = match mismatch {
            Mismatch::At(loc) => vec![occurrence.names.site(loc, other, "reached instead by")],
            _ => Vec::new(),
        };
        let help = format!(
            "the whole {group} must make the same call together: move it out of any \
             condition that differs between work-items"
        );
        Wording { other_sites, notes: Vec::from_iter(note), ..wording(message, "reached by", help) }
    }
}
