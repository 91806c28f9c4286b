//! Proves a launch free of data races, barrier divergence, out-of-bounds accesses and failed
//! assertions, for any contents of its buffers and any schedule.
//!
//! `execute` follows one arbitrary work-item, and `obligations` asks Z3 whether that work-item, or
//! two copies of it, can have a bug. The model over-approximates real runs. So "no" is a proof, but
//! "yes" is only a suspicion until the caller has reproduced it.

mod annotations;
mod execute;
mod facts;
mod fixed_scalars;
mod induction;
mod input_index;
mod invariants;
mod objects;
mod obligations;
mod precondition;
mod prover;
mod smt;
mod solver;
mod term;
mod trace;
mod witness;
mod wording;

use std::time::Duration;

use clscope_ir::{Kernel, Loc, Module};
use clscope_passes::Flat;
use clscope_report::LaunchShape;

pub use annotations::{annotation_options, assertion_text, is_about_assumption, is_annotated};
pub use precondition::{Expression, Precondition};
pub use prover::{Reproduce, Suspicion, verify};
pub use solver::Solver;
pub use witness::{Background, Contents, Input, Witness};

/// Give threads that call [`verify`] this much stack.
pub const STACK_BYTES: usize = 512 << 20;

#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub module: &'a Module,
    pub kernel: &'a Kernel,
    pub flat: &'a Flat,
    pub launch: &'a LaunchShape,
    pub sub_group_size: u32,
    /// Whether two stores of the same value count as a race.
    pub uniform_writes: bool,
    pub preconditions: &'a [Precondition],
    pub time_limit: Duration,
}

pub enum Verdict {
    Proved {
        /// What the proof assumes, besides the launch and the preconditions.
        assumptions: Vec<String>,
    },
    /// The caller reproduced a bug.
    Refuted,
    Unknown(Inconclusive),
}

/// Why a kernel is neither proved nor refuted.
pub struct Inconclusive {
    pub reason: String,
    /// Locations in the flattened kernel, the main one first.
    pub places: Vec<Loc>,
    pub help: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Z3 failed: {0}")]
    Solver(String),
}
