//! All that one arbitrary work-item can do, as formulas.
//!
//! A loop is one arbitrary pass, numbered by its counter. Whatever is unknown inside a loop is a
//! function of the counters around it, so that substituting for a counter names another pass.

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
    /// In the order in which they are met. An event may rely only on those before it.
    pub assumptions: Vec<Term>,
    /// What a proof rests on besides the launch, in words.
    pub premises: Vec<String>,
    /// What holds of an application, wherever it is used.
    pub axioms: FxHashMap<Term, Term>,
    /// Unknowns whose last argument is an offset into an object, and whose value is read there.
    pub contents: FxHashMap<Symbol, ObjectId>,
    /// The contents of local memory that nobody writes.
    pub undefined: FxHashSet<Symbol>,
    /// The size along a coordinate of an image that may have any.
    pub image_sizes: FxHashMap<(ObjectId, usize), Term>,
    /// Eight bytes or fewer of a free argument: its index, their offset and their value.
    pub scalars: Vec<(u32, u64, Term)>,
    /// For a buffer with preconditions: one arbitrary element, and what holds of it.
    pub elements: FxHashMap<ObjectId, (Term, Term)>,
    pub local_id: Vec<Term>,
    pub group_id: Vec<Term>,
    pub sub_group_id: Option<Term>,
}

/// Where something happens.
#[derive(Clone, Copy)]
pub struct Point {
    pub loc: Loc,
    /// Whether the work-item gets here.
    pub guard: Term,
    /// How many assumptions come before it.
    pub assumed: usize,
}

/// An access to memory that work-items share.
#[derive(Clone)]
pub struct Access {
    pub at: Point,
    pub object: ObjectId,
    /// From the start of the object's memory.
    pub offset: Term,
    pub bytes: Term,
    pub writes: bool,
    pub kind: AccessKind,
    /// Names the last barrier that fenced this memory, and the pass of each loop around that.
    pub interval: Vec<Term>,
    /// The same for the last barrier that ordered this memory only within each sub-group.
    pub sub_group_interval: Vec<Term>,
    pub counters: Vec<Term>,
    /// For each asynchronous copy, whether it has begun and has not been waited for.
    pub pending: Vec<Term>,
}

#[derive(Clone)]
pub enum AccessKind {
    /// With what it stores, if that is known.
    Plain(Option<Vec<Term>>),
    /// With the old value and the step, if it adds a constant.
    Atomic { scope: Term, increment: Option<(Term, u64)> },
    /// An element of this asynchronous copy.
    Copy(usize),
    /// An element that a copy has read, as of the wait for it.
    Awaited,
}

/// Something that is wrong if a work-item gets to it.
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
    /// What a copy has read is overwritten, with a wait but no barrier between.
    Reuse(ObjectId),
    Divergence,
    Assertion,
    Unmodelled(String),
}

/// Where one work-item of a group goes, all must go.
pub struct Convergence {
    pub at: Point,
    /// It binds only those for whom this holds.
    pub among: Term,
    pub sub_group_only: bool,
    /// These must be the same for all.
    pub operands: Vec<Term>,
}

pub struct Loop {
    /// Its guard says whether the loop is entered.
    pub at: Point,
    /// Those of the loops around it, and then its own.
    pub counters: Vec<Term>,
    /// The number of its last pass, as a function of the outer counters.
    pub last: Symbol,
    /// Whether another pass follows this one.
    pub continues: Term,
    /// That this pass touches nothing beyond where any memory could reach.
    pub is_feasible: Term,
    /// Variables without a closed form, and their value in terms of the pass before.
    pub recurrences: Vec<(Symbol, Term)>,
    /// What may hold at the start of every pass.
    pub candidates: Vec<Term>,
    /// The candidates that do.
    pub invariants: Vec<Term>,
}

impl Trace {
    /// Those that come before anything that could go wrong.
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
        *self.counters.last().expect("its own is among them")
    }
}
