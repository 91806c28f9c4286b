//! Everything that one arbitrary work-item can do, as formulas.
//!
//! A loop is represented by one arbitrary iteration, numbered by the loop's counter. Each symbol
//! inside a loop is a function of the enclosing counters, so substituting for a counter gives
//! another iteration.

use clscope_ir::Loc;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::objects::ObjectId;
use crate::term::{Symbol, Term};

#[derive(Default)]
pub struct Trace {
    pub accesses: Vec<Access>,
    pub error_points: Vec<ErrorPoint>,
    pub convergences: Vec<Convergence>,
    pub loops: Vec<Loop>,
    /// The assumptions in program order. A point may rely only on those that come before it.
    pub assumptions: Vec<Term>,
    /// What a proof assumes besides the launch, in words for the user.
    pub premises: Vec<String>,
    /// A fact about an application of a symbol, added wherever that application is used.
    pub axioms: FxHashMap<Term, Term>,
    /// The symbols that stand for an object's contents. Their last argument is the offset.
    pub contents: FxHashMap<Symbol, ObjectId>,
    /// The symbols for the contents of local memory that the kernel never writes.
    pub undefined: FxHashSet<Symbol>,
    /// By image and axis, the symbolic size of an image whose size is not given.
    pub image_sizes: FxHashMap<(ObjectId, usize), Term>,
    /// The free scalar arguments, in words of up to eight bytes: the argument's index, the word's
    /// offset and its value.
    pub scalars: Vec<(u32, u64, Term)>,
    /// For each buffer with a precondition: one arbitrary element, and the precondition on it.
    pub elements: FxHashMap<ObjectId, (Term, Term)>,
    pub local_id: Vec<Term>,
    pub group_id: Vec<Term>,
    pub sub_group_id: Option<Term>,
}

/// A program point, with the condition for reaching it.
#[derive(Clone, Copy)]
pub struct Point {
    pub loc: Loc,
    /// Whether the work-item reaches the point.
    pub guard: Term,
    /// How many of the trace's assumptions come before the point.
    pub assumed: usize,
}

/// An access to memory that work-items share.
#[derive(Clone)]
pub struct Access {
    pub at: Point,
    pub object: ObjectId,
    /// The offset from the start of the object's memory.
    pub offset: Term,
    pub bytes: Term,
    pub writes: bool,
    pub kind: AccessKind,
    /// The barrier interval: the last barrier that ordered this memory, and the iteration of each
    /// loop around that barrier.
    pub interval: Vec<Term>,
    /// The same for the last barrier that ordered this memory only within each sub-group.
    pub sub_group_interval: Vec<Term>,
    pub counters: Vec<Term>,
    /// For each asynchronous copy, whether it has begun and has not been waited for.
    pub pending: Vec<Term>,
}

#[derive(Clone)]
pub enum AccessKind {
    /// A non-atomic access, with the lanes that it stores if those are known.
    Plain(Option<Vec<Term>>),
    /// `increment` holds the old value and the step, if the atomic adds a constant.
    Atomic { scope: Term, increment: Option<(Term, u64)> },
    /// The access of one element by the asynchronous copy with this index.
    Copy(usize),
    /// A copy's read of one element, repeated at the point where the copy is waited for.
    Awaited,
}

/// A point that no work-item may reach.
pub struct ErrorPoint {
    pub at: Point,
    pub kind: BugKind,
    pub input_index: Option<InputIndex>,
}

/// An index into an object of unknown size that is computed from the kernel's inputs.
#[derive(Clone, Copy)]
pub struct InputIndex {
    pub index: Term,
    /// Whether the access is made, and is inside its object.
    pub inside: Term,
}

#[derive(Clone, PartialEq, Eq)]
pub enum BugKind {
    Bounds(ObjectId),
    /// An access is outside an object of unknown size, whatever that size is.
    OutsideAnySize(ObjectId),
    Race(ObjectId),
    /// The source of an asynchronous copy is overwritten after the wait, with no barrier between.
    Reuse(ObjectId),
    Divergence,
    Assertion,
    Unmodelled(String),
}

/// A barrier or collective: if one work-item of the group reaches it, all must.
pub struct Convergence {
    pub at: Point,
    /// Only the work-items for which this holds must converge.
    pub among: Term,
    pub sub_group_only: bool,
    /// Values that must be the same for all the work-items.
    pub operands: Vec<Term>,
}

pub struct Loop {
    /// The loop's entry.
    pub at: Point,
    /// The counters of the enclosing loops, and then the loop's own.
    pub counters: Vec<Term>,
    /// The number of the last iteration, as a function of the enclosing counters.
    pub last: Symbol,
    /// Whether another iteration follows the current one.
    pub continues: Term,
    /// States that the current iteration's accesses are within the size of any real memory.
    pub is_feasible: Term,
    /// The variables without a closed form, each with its value in terms of the previous iteration.
    pub recurrences: Vec<(Symbol, Term)>,
    /// Conditions that may hold at the start of every iteration.
    pub candidates: Vec<Term>,
    /// The candidates that have been proved to hold.
    pub invariants: Vec<Term>,
}

impl Trace {
    /// The assumptions that come before every access, barrier and loop, and so hold for the whole
    /// kernel.
    pub fn initial_assumptions(&self) -> &[Term] {
        let accesses = self.accesses.iter().map(|it| it.at);
        let others = self
            .error_points
            .iter()
            .map(|it| it.at)
            .chain(self.convergences.iter().map(|it| it.at));
        let points = accesses.chain(others).chain(self.loops.iter().map(|it| it.at));
        &self.assumptions[..points.map(|at| at.assumed).min().unwrap_or(0)]
    }

    pub fn add_premise(&mut self, premise: String) {
        if !self.premises.contains(&premise) {
            self.premises.push(premise);
        }
    }
}

impl Loop {
    pub fn counter(&self) -> Term {
        *self.counters.last().expect("a loop has its own counter")
    }
}
