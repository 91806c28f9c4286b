//! Executes one arbitrary work-item symbolically, down every path at once.

// A new IR operation must be modelled or refused, and never skipped by a wildcard.
#![deny(clippy::wildcard_enum_match_arm)]

mod calls;
mod contents;
mod images;
mod inputs;
mod instruction;
mod loops;
mod memory;
mod private;
mod scalar;
mod state;
mod sync;
mod unknown_size;

use std::collections::BTreeSet;

use clscope_ir::{Block, ExitKind, Function, ImageOp, ImageProperty, Loc, Op, Type, Value};
use clscope_passes::{Cfg, Pointers, find_loops};
use rustc_hash::FxHashMap;

use crate::Problem;
use crate::objects::{Memory, ObjectId, Objects};
use crate::term::{BOOL, Symbol, Term, Terms, Varies};
use crate::trace::{BugKind, ErrorPoint, Point, Trace};
use state::{Arrival, State, Symbolic};

const MOST_STEPS: usize = 3_000_000;
const MOST_TERMS: usize = 2_000_000;

/// A construct that stops the whole kernel from being modelled.
pub struct Refusal {
    pub loc: Loc,
    pub what: &'static str,
}

type Result<T> = std::result::Result<T, Refusal>;

struct Executor<'a> {
    problem: &'a Problem<'a>,
    function: &'a Function,
    objects: &'a Objects,
    analysis: &'a Analysis,
    /// The shared memory that some work-item may write.
    written: &'a BTreeSet<Memory>,
    terms: &'a mut Terms,
    trace: Trace,
    values: FxHashMap<Value, Symbolic>,
    state: State,
    loc: Loc,
    /// The counters of the loops being executed, outermost first.
    counters: Vec<Term>,
    log: Vec<private::Entry>,
    /// For each `__invariant` so far: the counters of the loops around it, and the path on which it
    /// fails.
    user_invariants: Vec<(Vec<Term>, Vec<Term>)>,
    functions: FxHashMap<SymbolKey, Symbol>,
    /// By object and access width, the symbol for the current contents of written memory. It is
    /// replaced when this work-item writes there, synchronises, or enters or leaves a loop
    /// iteration.
    snapshots: FxHashMap<(ObjectId, u32), Symbol>,
    /// The index of the first access since the work-item last synchronised, or entered or left a
    /// loop iteration.
    recent: usize,
    bases: Vec<(ObjectId, Term)>,
    steps: usize,
}

/// Identifies a symbol that several places of the kernel share.
#[derive(PartialEq, Eq, Hash)]
enum SymbolKey {
    Operation(Op, Vec<u32>, u32),
    Contents(ObjectId, u32),
    /// The contents of private memory after a havoc: the term that identifies it, and the width
    /// read.
    AfterHavoc(Term, u32),
    Scalar(u32, u64),
    /// One lane of the result of an image read.
    Texel(ObjectId, ImageOp, usize),
    Format(ObjectId, ImageProperty),
}

/// The results of static analysis of the kernel's function.
struct Analysis {
    cfg: Cfg,
    pointers: Pointers,
    loops: FxHashMap<Block, loops::LoopInfo>,
    copies: Vec<Value>,
    /// The greatest number of loops around any barrier.
    barrier_depth: usize,
}

pub fn execute(problem: &Problem, objects: &Objects) -> Result<(Terms, Trace)> {
    let function = &problem.flat.function;
    let analysis = Analysis::new(function)?;
    // More is known of memory that nobody writes. So assume that none is written, and execute again
    // whenever a write to more of it turns up.
    let mut written = BTreeSet::new();
    loop {
        let mut terms = Terms::default();
        let mut executor = Executor {
            state: State::initial(&mut terms, &analysis),
            problem,
            function,
            objects,
            analysis: &analysis,
            written: &written,
            terms: &mut terms,
            trace: Trace::default(),
            values: FxHashMap::default(),
            loc: problem.kernel.declared,
            counters: Vec::new(),
            log: Vec::new(),
            user_invariants: Vec::new(),
            functions: FxHashMap::default(),
            snapshots: FxHashMap::default(),
            recent: 0,
            bases: Vec::new(),
            steps: 0,
        };
        executor.begin()?;
        executor.region(function.entry(), None)?;
        let (trace, known) = (executor.trace, written.len());
        let writes = trace.accesses.iter().filter(|access| access.writes);
        written.extend(writes.map(|access| objects[access.object].memory));
        if written.len() == known {
            return Ok((terms, trace));
        }
    }
}

impl Analysis {
    fn new(function: &Function) -> Result<Analysis> {
        let cfg = Cfg::new(function);
        for &block in &cfg.order {
            let is_irreducible = |next| cfg.goes_back(block, next) && !cfg.dominates(next, block);
            if function.successors(block).any(is_irreducible) {
                let what = "a jump into the middle of a loop";
                return Err(Refusal { loc: function[block].exit.loc, what });
            }
        }
        let found = find_loops(&cfg);
        let has_barrier = |block: &&Block| {
            function[**block].insts.iter().any(|&value| function[value].op == Op::Barrier)
        };
        let depth = |block| found.iter().filter(|it| it.blocks.contains(block)).count();
        let barrier_depth = cfg.order.iter().filter(has_barrier).map(depth).max().unwrap_or(0);
        let copies = function.insts().filter(|(_, inst)| matches!(inst.op, Op::AsyncCopy { .. }));
        let describe = |it: clscope_passes::Loop| (it.header, loops::LoopInfo::new(function, it));
        Ok(Analysis {
            pointers: Pointers::new(function, &cfg),
            copies: copies.map(|(value, _)| value).collect(),
            loops: found.into_iter().map(describe).collect(),
            barrier_depth,
            cfg,
        })
    }
}

fn width_of(ty: Type) -> u32 {
    if ty == Type::Bool { BOOL } else { ty.bits() }
}

impl Executor<'_> {
    /// Executes the function, or one iteration of a loop, from the current state. Returns the jumps
    /// that leave the region or go back to its start.
    fn region(&mut self, start: Block, within: Option<&loops::LoopInfo>) -> Result<Vec<Arrival>> {
        let analysis = self.analysis;
        let is_inside =
            |block| block != start && within.is_none_or(|it| it.blocks.contains(&block));
        let (mut waiting, mut leaving) = (FxHashMap::<Block, Vec<Arrival>>::default(), Vec::new());
        for &block in analysis.cfg.order.iter().skip_while(|&&block| block != start) {
            let jumps = if block == start {
                self.block(block)?
            } else {
                let Some(arrivals) = waiting.remove(&block) else { continue };
                let Arrival { state, args, .. } = self.merge(arrivals);
                self.state = state;
                if let Some(inner) = analysis.loops.get(&block) {
                    self.run_loop(block, inner, args)?
                } else {
                    self.values.extend(self.function[block].params.iter().copied().zip(args));
                    self.block(block)?
                }
            };
            for jump in jumps {
                match is_inside(jump.to) {
                    true => waiting.entry(jump.to).or_default().push(jump),
                    false => leaving.push(jump),
                }
            }
            if waiting.is_empty() {
                break;
            }
        }
        Ok(leaving)
    }

    fn block(&mut self, block: Block) -> Result<Vec<Arrival>> {
        let function = self.function;
        self.steps += function[block].insts.len() + 1;
        if self.steps > MOST_STEPS || self.terms.len() > MOST_TERMS {
            return Err(self.refuse("a kernel this large, or with loops this deep"));
        }
        for &value in &function[block].insts {
            self.loc = function[value].loc;
            if let Some(result) = self.instruction(value, &function[value])? {
                self.values.insert(value, result);
            }
        }
        let exit = &function[block].exit;
        self.loc = exit.loc;
        let conditions = match &exit.kind {
            ExitKind::Jump => vec![self.terms.truth(true)],
            ExitKind::Branch => {
                let condition = self.bits(exit.args[0]);
                vec![condition, self.terms.not(condition)]
            }
            ExitKind::Switch(cases) => {
                let key = self.bits(exit.args[0]);
                let mut each: Vec<_> = cases.iter().map(|&case| self.terms.is(key, case)).collect();
                let any = self.terms.any(&each);
                each.push(self.terms.not(any));
                each
            }
            ExitKind::Return => {
                let pending = self.terms.any(&self.state.pending);
                self.unmodelled(pending, "an asynchronous copy that is never waited for");
                Vec::new()
            }
            ExitKind::Unreachable => {
                let always = self.terms.truth(true);
                self.error_point(always, BugKind::Assertion);
                Vec::new()
            }
        };
        let mut jumps = Vec::new();
        for (edge, condition) in exit.edges.iter().zip(conditions) {
            if !self.terms.is_false(condition) {
                let mut state = self.state.clone();
                state.path.extend(self.terms.known(condition).is_none().then_some(condition));
                let args = edge.args.iter().map(|&arg| self.value(arg)).collect();
                jumps.push(Arrival { to: edge.block, state, args });
            }
        }
        Ok(jumps)
    }

    fn value(&mut self, value: Value) -> Symbolic {
        let inst = &self.function[value];
        match self.function.constant(value) {
            Some(_) if inst.ty == Type::Ptr => self.start_of(clscope_passes::Root::Null),
            Some(bits) => Symbolic::Bits(self.terms.constant(width_of(inst.ty), bits)),
            None if matches!(inst.op, Op::Undef(_)) => self.anything(inst.ty),
            None => self.values[&value].clone(),
        }
    }

    fn bits(&mut self, value: Value) -> Term {
        let value = self.value(value);
        self.bits_of(&value)
    }

    /// A new arbitrary value, which may differ in each loop iteration.
    fn arbitrary(&mut self, width: u32, varies: Varies) -> Term {
        self.terms.fresh(width, varies, &self.counters)
    }

    fn anything(&mut self, ty: Type) -> Symbolic {
        let bits = self.arbitrary(width_of(ty), Varies::ByItem);
        self.typed(bits, ty)
    }

    fn shared_symbol(&mut self, key: SymbolKey, width: u32, varies: Varies) -> Symbol {
        *self.functions.entry(key).or_insert_with(|| self.terms.declare(width, varies))
    }

    /// The current program point, with the condition added to its guard.
    fn point(&mut self, condition: Term) -> Point {
        let path = self.terms.all(&self.state.path);
        let guard = self.terms.and(path, condition);
        Point { loc: self.loc, guard, assumed: self.trace.assumptions.len() }
    }

    fn here(&mut self) -> Point {
        let always = self.terms.truth(true);
        self.point(always)
    }

    fn error_point(&mut self, condition: Term, kind: BugKind) {
        if !self.terms.is_false(condition) {
            let at = self.point(condition);
            self.trace.error_points.push(ErrorPoint { at, kind, input_index: None });
        }
    }

    fn unmodelled(&mut self, condition: Term, what: &str) {
        self.error_point(condition, BugKind::Unmodelled(what.to_owned()));
    }

    fn refuse(&self, what: &'static str) -> Refusal {
        Refusal { loc: self.loc, what }
    }
}
