//! Why a kernel is neither proved nor refuted, and what would help.

use clscope_ir::Loc;

use crate::Doubt;
use crate::objects::{NULL, Objects};
use crate::trace::Concern;

#[derive(Clone, Copy)]
pub enum Failure {
    Undecided,
    NotReproduced,
    /// The input needs this, which a launch file cannot give.
    NotReplayable(&'static str),
}

pub fn unmodelled(what: &str, places: Vec<Loc>) -> Doubt {
    let help = match what.starts_with("GPUVerify") {
        true => "remove it: what work-items read and write needs no annotation here",
        false => "`clscope check` covers this, for the inputs that it is given",
    };
    Doubt { reason: format!("{what} is not modelled"), places, help: Some(help.into()) }
}

pub fn contradiction(place: Loc) -> Doubt {
    Doubt {
        reason: "no input meets the assumptions".into(),
        places: vec![place],
        help: Some("compare `--assume` and `__requires` with the launch's sizes and scalars; `--free` frees a scalar".into()),
    }
}

pub fn doubt(objects: &Objects, concern: &Concern, places: Vec<Loc>, failure: Failure) -> Doubt {
    let bug = match *concern {
        Concern::Unmodelled(ref what) => return unmodelled(what, places),
        Concern::Bounds(NULL) => "an access through a null pointer".to_owned(),
        Concern::Bounds(object) => format!("an access outside {}", objects[object].name),
        Concern::Race(object) => format!("a data race on {}", objects[object].name),
        Concern::Divergence => "barrier divergence".to_owned(),
        Concern::Assertion => "a failed assertion".to_owned(),
    };
    let assume = "state what the arguments satisfy with `--assume`, or what a loop keeps true with `__invariant`";
    let (reason, help) = match failure {
        Failure::Undecided => (
            format!("the solver ran out of time or memory on whether there is {bug}"),
            "raise `--time-limit`, or fix a scalar that indices are multiplied by, as in `--assume 'n == 64'`".to_owned(),
        ),
        Failure::NotReproduced => (
            format!("{bug} could not be ruled out, but `check` found no such error on the solver's inputs"),
            format!("{assume}; the proof knows nothing of float arithmetic, of values that pass through shared memory, or of ordering by atomics, fences and sub-group barriers"),
        ),
        Failure::NotReplayable(what) => (
            format!("{bug} could not be ruled out, and was not tried, since a launch file cannot give {what}"),
            format!("run the program under `clscope check`, or {assume}"),
        ),
    };
    Doubt { reason, places, help: Some(help) }
}
