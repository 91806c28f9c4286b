//! Why a kernel is neither proved nor refuted, and what would help.

use clscope_ir::Loc;

use crate::Inconclusive;
use crate::objects::{NULL, Object, Objects};
use crate::trace::BugKind;

pub enum Failure {
    Undecided,
    NotReproduced,
    /// The bug needs a loop too long or a buffer too large to run, and depends on these scalars.
    TooLarge(Vec<String>),
}

pub const EQUAL_STORES: &str =
    "that stores of one and the same value don't race; `--uniform-writes` counts them";

pub fn sub_group_size(size: u32) -> String {
    format!("sub-groups of {size} work-items")
}

pub fn external(name: &str) -> String {
    format!("that `{name}`, which has no body, uses no shared memory and has no barrier")
}

pub fn unmodelled(what: &str, places: Vec<Loc>) -> Inconclusive {
    let help = if what.starts_with("GPUVerify") {
        "remove it: what work-items read and write needs no annotation here"
    } else if what.contains("has no body") {
        "put its definition in the file, or verify a run of the linked program"
    } else {
        "`clscope check` covers this, for the inputs that it is given"
    };
    Inconclusive { reason: format!("{what} is not modelled"), places, help: Some(help.into()) }
}

pub fn contradiction(place: Loc) -> Inconclusive {
    Inconclusive {
        reason: "no input meets the assumptions".into(),
        places: vec![place],
        help: Some("compare `--assume` and `__requires` with the launch's sizes and scalars; `--free` frees a scalar".into()),
    }
}

fn reuse(name: &str, places: Vec<Loc>) -> Inconclusive {
    Inconclusive {
        reason: format!(
            "an asynchronous copy reads {name}, which is then overwritten with only `wait_group_events` between; OpenCL's memory model doesn't say that a wait orders the two"
        ),
        places,
        help: Some("put a barrier after the wait".into()),
    }
}

fn outside_any_size(object: &Object, places: Vec<Loc>, failure: Failure) -> Inconclusive {
    let name = &object.name;
    let (bug, help) = match object.image {
        Some(_) => (
            format!("an access outside {name}, whatever its size,"),
            "test the coordinates first, or verify a run, which gives the image's size",
        ),
        None => (
            format!("an index into {name} that goes below 0, or wraps around there,"),
            "keep the index from going below 0, bound the arguments with `--assume`, or give the size with `--buffer-size`",
        ),
    };
    let (when, help) = match failure {
        Failure::Undecided => (" in the solver's time", "raise `--time-limit`"),
        Failure::NotReproduced | Failure::TooLarge(_) => ("", help),
    };
    Inconclusive {
        reason: format!("{bug} could not be ruled out{when}"),
        places,
        help: Some(help.into()),
    }
}

pub fn inconclusive(
    objects: &Objects,
    bug_kind: &BugKind,
    places: Vec<Loc>,
    failure: Failure,
) -> Inconclusive {
    let bug = match *bug_kind {
        BugKind::Unmodelled(ref what) => return unmodelled(what, places),
        BugKind::Reuse(object) => return reuse(&objects[object].name, places),
        BugKind::Bounds(NULL) => "an access through a null pointer".to_owned(),
        BugKind::Bounds(object) => format!("an access outside {}", objects[object].name),
        BugKind::OutsideAnySize(object) => {
            return outside_any_size(&objects[object], places, failure);
        }
        BugKind::Race(object) => format!("a data race on {}", objects[object].name),
        BugKind::Divergence => "barrier divergence".to_owned(),
        BugKind::Assertion => "a failed assertion".to_owned(),
    };
    let assume = "state what the arguments satisfy with `--assume`, or what a loop keeps true with `__invariant`";
    let (reason, help) = match failure {
        Failure::Undecided => (
            format!("the solver ran out of time or memory on whether there is {bug}"),
            "raise `--time-limit`, or fix a scalar that indices are multiplied by, as in `--assume 'n == 64'`".to_owned(),
        ),
        Failure::TooLarge(scalars) => (
            format!("{bug} could not be ruled out, but it needs an index or a loop too large to try, as where an integer wraps around"),
            match scalars.is_empty() {
                true => assume.to_owned(),
                false => format!("bound {} with `--assume`", scalars.join(" or ")),
            },
        ),
        Failure::NotReproduced => (
            format!("{bug} could not be ruled out, but `check` found no such error on the solver's inputs"),
            format!("{assume}; the proof knows nothing of float arithmetic, of values that pass through shared memory, or of ordering by atomics and fences"),
        ),
    };
    Inconclusive { reason, places, help: Some(help) }
}
