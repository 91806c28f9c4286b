//! A loop is run for one arbitrary pass. That is repeated until what the pass was told of the
//! loop's variables agrees with what it does to them.

use std::collections::BTreeSet;

use clscope_ir::{Block, Function, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::private::Extent;
use super::state::{Arrival, Pointer, State, Symbolic};
use super::{Executor, Result};
use crate::induction::{BEYOND_MEMORY, Variable, candidates, closed_form, periodic_form};
use crate::objects::WILD;
use crate::term::{Arithmetic, Term, Varies};
use crate::trace::{Access, Loop, Meeting, Point};

pub struct Shape {
    pub blocks: FxHashSet<Block>,
    /// Its values that are used after it.
    results: Vec<Value>,
    has_barrier: bool,
}

impl Shape {
    pub fn new(function: &Function, found: clscope_passes::Loop) -> Shape {
        let inside = || found.blocks.iter().map(|&block| &function[block]);
        let own: FxHashSet<Value> =
            inside().flat_map(|block| block.params.iter().chain(&block.insts)).copied().collect();
        let outside = function.blocks.iter().filter(|(block, _)| !found.blocks.contains(block));
        let used = outside.flat_map(|(_, block)| {
            let args = block.insts.iter().flat_map(|&value| &function[value].args);
            args.copied().chain(block.exit.operands())
        });
        let results = BTreeSet::from_iter(used.filter(|value| own.contains(value)));
        let has_barrier =
            inside().flat_map(|it| &it.insts).any(|&it| function[it].op == Op::Barrier);
        Shape { blocks: found.blocks, results: results.into_iter().collect(), has_barrier }
    }
}

/// What is believed of a variable.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Closed(Term),
    Open(Varies),
}

/// The length of each list that a pass adds to.
#[derive(Clone, Copy)]
struct Mark {
    accesses: usize,
    hazards: usize,
    meetings: usize,
    loops: usize,
    assumptions: usize,
    claims: usize,
    log: usize,
}

struct Pass {
    variables: Vec<Variable>,
    goes_on: Term,
    exits: Vec<Arrival>,
}

impl Executor<'_> {
    /// Returns the jumps out of it.
    pub(super) fn run_loop(
        &mut self,
        header: Block,
        shape: &Shape,
        args: Vec<Symbolic>,
    ) -> Result<Vec<Arrival>> {
        let (entry, mark) = (self.state.clone(), self.mark());
        self.loc = self.function[header].exit.loc;
        let at = self.here();
        let counter = self.terms.fresh(64, Varies::Never, &[]);
        self.counters.push(counter);
        let first = carried(&args, &entry, shape);
        let hoped: Vec<Form> = first.iter().map(|&it| Form::Open(self.terms.varies(it))).collect();
        let (mut forms, mut written) = (hoped.clone(), BTreeSet::<Extent>::new());
        let pass = loop {
            self.rewind(mark, &entry);
            written.iter().for_each(|&extent| self.forget(extent));
            let pass = self.pass(header, shape, &args, &first, &forms)?;
            let known = written.len();
            written.extend(self.log[mark.log..].iter().map(|entry| self.extent(entry)));
            let revise = |(at, &form): (usize, &Form)| match form {
                Form::Open(varies) => closed_form(self.terms, &pass.variables[at], counter)
                    .or_else(|| periodic_form(self.terms, &pass.variables, at, counter))
                    .map_or(
                        Form::Open(varies.max(self.terms.varies(pass.variables[at].next))),
                        Form::Closed,
                    ),
                closed => closed,
            };
            let revised = match written.len() == known {
                true => forms.iter().enumerate().map(revise).collect(),
                false => hoped.clone(),
            };
            if written.len() == known && revised == forms {
                break pass;
            }
            forms = revised;
        };
        let Pass { variables, goes_on, mut exits } = pass;

        let inner = &self.trace.meetings[mark.meetings..];
        if !inner.is_empty() {
            let sub_group_only = inner.iter().all(|meeting| meeting.sub_group_only);
            let (loc, assumed) = (inner[0].at.loc, self.trace.assumptions.len());
            let again = Point { loc, assumed, guard: self.terms.and(at.guard, goes_on) };
            self.trace.meetings.push(Meeting {
                at: again,
                among: at.guard,
                sub_group_only,
                operands: Vec::new(),
            });
        }
        let mut hopes = candidates(self.terms, &variables[..args.len()], counter, goes_on);
        hopes.extend(self.claimed(mark, entry.path.len()));
        let open = variables.iter().zip(&forms).filter(|(_, form)| matches!(form, Form::Open(_)));
        let recurrence = |(variable, _): (&Variable, _)| {
            let unknown = self.terms.unknown_of(variable.now).expect("an open form is an unknown");
            (unknown, variable.recurrence(self.terms, counter))
        };
        let recurrences = open.map(recurrence).collect();
        let last = self.terms.declare(64, self.terms.varies(goes_on));
        let counters = self.counters.clone();
        let is_wide = variables[..args.len()].iter().any(|it| self.terms.width(it.now) == 64);
        let is_feasible = if is_wide { self.is_feasible(mark) } else { self.terms.truth(true) };
        self.trace.loops.push(Loop {
            at,
            counters,
            last,
            goes_on,
            is_feasible,
            recurrences,
            candidates: hopes,
            invariants: Vec::new(),
        });

        self.counters.pop();
        self.state = entry;
        self.log.truncate(mark.log);
        written.iter().for_each(|&extent| self.forget(extent));
        let to_last =
            &mut FxHashMap::from_iter([(counter, self.terms.apply(last, &self.counters))]);
        for at in mark.assumptions..self.trace.assumptions.len() {
            let in_last = self.terms.substitute(self.trace.assumptions[at], to_last);
            self.trace.assumptions.push(in_last);
        }
        for value in &shape.results {
            self.values.entry(*value).and_modify(|value| value.substitute(self.terms, to_last));
        }
        if let [only] = &mut exits[..] {
            only.state.path.truncate(self.state.path.len());
        }
        for Arrival { state, args, .. } in &mut exits {
            state.path.iter_mut().for_each(|term| *term = self.terms.substitute(*term, to_last));
            state.variables().for_each(|term| *term = self.terms.substitute(*term, to_last));
            args.iter_mut().for_each(|arg| arg.substitute(self.terms, to_last));
        }
        Ok(exits)
    }

    fn pass(
        &mut self,
        header: Block,
        shape: &Shape,
        args: &[Symbolic],
        first: &[Term],
        forms: &[Form],
    ) -> Result<Pass> {
        let entry = self.state.clone();
        let current = |(&first, &form): (&Term, &Form)| match form {
            Form::Closed(term) => term,
            Form::Open(varies) => self.arbitrary(self.terms.width(first), varies),
        };
        let now: Vec<Term> = first.iter().zip(forms).map(current).collect();
        if shape.has_barrier {
            self.state.intervals = now[now.len() - self.state.intervals.len()..].to_vec();
        }
        let params = &self.function[header].params;
        let mut pointers = Vec::new();
        let mut objects = now[args.len()..].iter();
        for (at, ((&param, arg), &now)) in params.iter().zip(args).zip(&now).enumerate() {
            let value = match arg {
                Symbolic::Pointer(first) => {
                    let object = *objects.next().expect("each pointer carries one");
                    let (object, is_guess) = self.carried_object(param, first, object);
                    let pointer = Pointer { object, offset: now, windows: first.windows.clone() };
                    pointers.push((at, pointer.clone(), is_guess));
                    Symbolic::Pointer(pointer)
                }
                _ => Symbolic::Bits(now),
            };
            self.values.insert(param, value);
        }
        let jumps = self.region(header, Some(shape))?;
        let (again, exits): (Vec<_>, Vec<_>) =
            jumps.into_iter().partition(|jump| jump.to == header);
        let (mut goes_on, mut next) = (self.terms.truth(false), now.clone());
        if !again.is_empty() {
            let Arrival { state, args, .. } = self.merge(again);
            (goes_on, next) =
                (self.terms.all(&state.path[entry.path.len()..]), carried(&args, &state, shape));
            (self.state, self.loc) = (state, self.function[header].exit.loc);
            for (at, pointer, is_guess) in pointers {
                let Symbolic::Pointer(after) = &args[at] else { unreachable!("it has one type") };
                let moves = is_guess && after.object != pointer.object;
                let changes =
                    self.terms.truth(moves || !pointer.windows.starts_with(&after.windows));
                self.unmodelled(changes, "a pointer that a loop moves from one array to another");
            }
            for (copy, &before) in entry.pending.iter().enumerate() {
                let is_restarted = self.terms.ne(self.state.events[copy], entry.events[copy]);
                let was_idle = self.terms.not(before);
                let is_new = self.terms.or(is_restarted, was_idle);
                let outlives = self.terms.and(self.state.pending[copy], is_new);
                self.unmodelled(outlives, "an asynchronous copy that outlives its pass of a loop");
            }
        }
        let variables =
            (0..now.len()).map(|at| Variable { first: first[at], now: now[at], next: next[at] });
        Ok(Pass { variables: variables.collect(), goes_on, exits })
    }

    /// The object of a pointer that a loop changes, and whether that is only a guess.
    fn carried_object(&mut self, param: Value, first: &Pointer, now: Term) -> (Term, bool) {
        let targets = &self.shape.pointers.targets[param];
        if targets.unknown || targets.only().is_some() {
            return (first.object, targets.unknown);
        }
        // Null comes first, and so stands for a pointer that was never set too.
        let mut choice = None;
        for &root in BTreeSet::from_iter(&targets.roots) {
            let own = self.object_term(self.objects.at(root).0);
            let is_it = self.terms.eq(now, own);
            choice = Some(choice.map_or(own, |others| self.terms.ite(is_it, own, others)));
        }
        (choice.unwrap_or_else(|| self.object_term(WILD)), false)
    }

    /// Bounds go unchecked on a buffer of no given size, but it does end. So a 64-bit index that
    /// walks through it can't wrap around. One read and one write are enough to show that.
    fn is_feasible(&mut self, mark: Mark) -> Term {
        let mut facts = Vec::new();
        for writes in [false, true] {
            let walks = |access: &&Access| {
                access.writes == writes
                    && access.counters == self.counters
                    && self.objects[access.object].bytes.is_none()
                    && self.objects[access.object].image.is_none()
                    && self
                        .counters
                        .last()
                        .is_some_and(|&it| self.terms.mentions(access.offset, it))
            };
            if let Some(access) = self.trace.accesses[mark.accesses..].iter().find(walks) {
                let shifted = self.terms.with(Arithmetic::Add, access.offset, BEYOND_MEMORY);
                let is_near = self.terms.at_most(shifted, 2 * BEYOND_MEMORY);
                facts.push(self.terms.implies(access.at.guard, is_near));
            }
        }
        self.terms.all(&facts)
    }

    /// The loop's own `__invariant`s, but for those that come after an inner loop.
    fn claimed(&mut self, mark: Mark, outside: usize) -> Vec<Term> {
        let inner: Vec<_> = self.trace.loops[mark.loops..].iter().map(|it| Some(it.last)).collect();
        let mut claimed = Vec::new();
        for (_, path) in self.claims[mark.claims..].iter().filter(|it| it.0 == self.counters) {
            let fails = self.terms.all(&path[outside..]);
            if !self
                .terms
                .cone(&[fails])
                .iter()
                .any(|&it| inner.contains(&self.terms.unknown_of(it)))
            {
                claimed.push(self.terms.not(fails));
            }
        }
        claimed
    }

    fn mark(&self) -> Mark {
        Mark {
            accesses: self.trace.accesses.len(),
            hazards: self.trace.hazards.len(),
            meetings: self.trace.meetings.len(),
            loops: self.trace.loops.len(),
            assumptions: self.trace.assumptions.len(),
            claims: self.claims.len(),
            log: self.log.len(),
        }
    }

    fn rewind(&mut self, mark: Mark, state: &State) {
        self.trace.accesses.truncate(mark.accesses);
        self.trace.hazards.truncate(mark.hazards);
        self.trace.meetings.truncate(mark.meetings);
        self.trace.loops.truncate(mark.loops);
        self.trace.assumptions.truncate(mark.assumptions);
        self.claims.truncate(mark.claims);
        self.log.truncate(mark.log);
        self.state = state.clone();
    }
}

/// What goes from one pass to the next: scalars and offsets, objects, and barrier intervals.
fn carried(args: &[Symbolic], state: &State, shape: &Shape) -> Vec<Term> {
    let scalars = args.iter().map(|arg| match arg {
        Symbolic::Bits(bits) => *bits,
        Symbolic::Pointer(pointer) => pointer.offset,
        Symbolic::Parts(_) => unreachable!("parts are only ever taken apart"),
    });
    let objects = args.iter().filter_map(|arg| match arg {
        Symbolic::Pointer(pointer) => Some(pointer.object),
        _ => None,
    });
    scalars
        .chain(objects)
        .chain(state.intervals.iter().copied().filter(|_| shape.has_barrier))
        .collect()
}
