//! Symbolic values and states, and how they are merged where two paths join.

use clscope_ir::{Block, Space, Type};
use clscope_race::{Memory, Scope};
use rustc_hash::FxHashMap;

use super::{Analysis, Executor};
use crate::objects::{Object, ObjectId, WILD};
use crate::term::{BOOL, Kind, Term, Terms};

const OBJECT_WIDTH: u32 = 32;
/// The scopes within which a barrier can order a memory.
const ORDER_SCOPES: [Scope; 2] = [Scope::Group, Scope::SubGroup];

/// Each memory with each scope. Every pair has its own barrier interval, which ends at a barrier
/// that orders that memory within exactly that scope.
pub fn orderings() -> impl Iterator<Item = (Memory, Scope)> {
    Memory::ALL.into_iter().flat_map(|memory| ORDER_SCOPES.map(|scope| (memory, scope)))
}

#[derive(Clone)]
pub enum Symbolic {
    Bits(Term),
    Pointer(Pointer),
    Parts(Vec<Symbolic>),
}

#[derive(Clone)]
pub struct Pointer {
    /// The object's id, as a tree of if-then-else terms whose leaves are constants.
    pub object: Term,
    pub offset: Term,
    /// The start and size of each array inside the object that the pointer must stay within.
    pub windows: Vec<[Term; 2]>,
}

#[derive(Clone)]
pub struct State {
    /// The branch conditions that lead here. Where two paths join, their common prefix is kept as
    /// it is.
    pub path: Vec<Term>,
    /// The barrier interval of each of the [`orderings`], one after another.
    pub intervals: Vec<Term>,
    /// For each asynchronous copy, whether it has started and has not been waited for.
    pub pending: Vec<Term>,
    /// For each asynchronous copy, its event.
    pub events: Vec<Term>,
}

/// A jump to a block.
pub struct Arrival {
    pub to: Block,
    pub state: State,
    pub args: Vec<Symbolic>,
}

impl State {
    pub(super) fn initial(terms: &mut Terms, analysis: &Analysis) -> State {
        let (zero, no) = (terms.word(0), terms.truth(false));
        State {
            path: Vec::new(),
            intervals: vec![zero; orderings().count() * (1 + analysis.barrier_depth)],
            pending: vec![no; analysis.copies.len()],
            events: vec![zero; analysis.copies.len()],
        }
    }

    pub fn interval(&self, object: &Object, scope: Scope) -> Vec<Term> {
        let memory = match object.space {
            Space::Local => Memory::Local,
            Space::Global if object.image.is_some() => Memory::Image,
            Space::Global | Space::Constant | Space::Private => Memory::Global,
        };
        let all = self.intervals.chunks(self.intervals.len() / orderings().count());
        let own = orderings().zip(all).find(|&(ordering, _)| ordering == (memory, scope));
        own.expect("the scope is a group or a sub-group").1.to_vec()
    }

    /// Every term of the state except the path.
    pub fn variables(&mut self) -> impl Iterator<Item = &mut Term> {
        self.intervals.iter_mut().chain(&mut self.pending).chain(&mut self.events)
    }
}

impl Symbolic {
    pub fn substitute(&mut self, terms: &mut Terms, map: &mut FxHashMap<Term, Term>) {
        match self {
            Symbolic::Bits(bits) => *bits = terms.substitute(*bits, map),
            Symbolic::Pointer(Pointer { object, offset, windows }) => {
                for term in windows.iter_mut().flatten().chain([object, offset]) {
                    *term = terms.substitute(*term, map);
                }
            }
            Symbolic::Parts(parts) => parts.iter_mut().for_each(|it| it.substitute(terms, map)),
        }
    }
}

fn common_prefix(a: &Arrival, b: &Arrival) -> usize {
    a.state.path.iter().zip(&b.state.path).take_while(|(a, b)| a == b).count()
}

impl Executor<'_> {
    /// Merges the states that reach a block. Those with the longest common path go first, so that
    /// `c or not c` simplifies away.
    pub(super) fn merge(&mut self, mut arrivals: Vec<Arrival>) -> Arrival {
        let closeness =
            |arrivals: &[Arrival], at: usize| common_prefix(&arrivals[at - 1], &arrivals[at]);
        while let Some(at) = (1..arrivals.len()).max_by_key(|&at| closeness(&arrivals, at)) {
            let shared = closeness(&arrivals, at);
            let mut other = arrivals.remove(at);
            let kept = &mut arrivals[at - 1];
            let [first, second] =
                [&kept.state, &other.state].map(|it| self.terms.all(&it.path[shared..]));
            let either = self.terms.or(first, second);
            kept.state.path.truncate(shared);
            kept.state.path.extend((self.terms.known(either) != Some(1)).then_some(either));
            for (own, &mut others) in kept.state.variables().zip(other.state.variables()) {
                *own = self.terms.ite(first, *own, others);
            }
            for (own, others) in kept.args.iter_mut().zip(&other.args) {
                *own = self.select(first, own, others);
            }
        }
        arrivals.pop().expect("a block is run only if something arrives")
    }

    pub(super) fn select(&mut self, condition: Term, yes: &Symbolic, no: &Symbolic) -> Symbolic {
        let (Symbolic::Pointer(yes), Symbolic::Pointer(no)) = (yes, no) else {
            let (yes, no) = (self.bits_of(yes), self.bits_of(no));
            return Symbolic::Bits(self.terms.ite(condition, yes, no));
        };
        let everything = [self.terms.word(1 << 63), self.terms.word(u64::MAX)];
        let window = |at| {
            let [yes, no] = [yes, no].map(|it| *it.windows.get(at).unwrap_or(&everything));
            [0, 1].map(|part| self.terms.ite(condition, yes[part], no[part]))
        };
        Symbolic::Pointer(Pointer {
            windows: (0..yes.windows.len().max(no.windows.len())).map(window).collect(),
            object: self.terms.ite(condition, yes.object, no.object),
            offset: self.terms.ite(condition, yes.offset, no.offset),
        })
    }

    pub(super) fn object_term(&mut self, object: ObjectId) -> Term {
        self.terms.constant(OBJECT_WIDTH, object as u64)
    }

    pub(super) fn pointer_to(&mut self, object: ObjectId, offset: Term) -> Pointer {
        Pointer { object: self.object_term(object), offset, windows: Vec::new() }
    }

    /// Each object that the pointer may point into, with the condition for that.
    pub(super) fn targets(&mut self, pointer: &Pointer) -> Vec<(ObjectId, Term)> {
        let (mut pending, mut seen, mut objects) = (vec![pointer.object], Vec::new(), Vec::new());
        while let Some(term) = pending.pop() {
            let node = self.terms.node(term);
            match self.terms.known(term) {
                _ if seen.contains(&term) => continue,
                Some(object) => objects.push(object),
                None if node.kind == Kind::Ite => pending.extend(&node.args[1..]),
                None => unreachable!("an object is a choice among constants"),
            }
            seen.push(term);
        }
        let mut when = |object| match seen.len() {
            1 => self.terms.truth(true),
            _ => {
                let is_object = &mut FxHashMap::default();
                points_to(self.terms, pointer.object, object, is_object)
            }
        };
        objects.into_iter().map(|object| (object as ObjectId, when(object))).collect()
    }

    pub(super) fn bits_of(&mut self, value: &Symbolic) -> Term {
        match value {
            Symbolic::Bits(bits) => *bits,
            Symbolic::Pointer(pointer) => self.address(pointer),
            Symbolic::Parts(_) => unreachable!("several results are only read with `Part`"),
        }
    }

    /// Gives bits a type. A pointer made from bits has no known object.
    pub(super) fn typed(&mut self, bits: Term, ty: Type) -> Symbolic {
        match ty {
            Type::Ptr if self.terms.is_false(bits) => self.start_of(clscope_passes::Root::Null),
            Type::Ptr => Symbolic::Pointer(self.pointer_to(WILD, bits)),
            Type::Bool if self.terms.width(bits) != BOOL => {
                Symbolic::Bits(self.terms.is_not(bits, 0))
            }
            Type::Void
            | Type::Bool
            | Type::I8
            | Type::I16
            | Type::I32
            | Type::I64
            | Type::F32
            | Type::F64 => Symbolic::Bits(bits),
        }
    }
}

fn points_to(
    terms: &mut Terms,
    choice: Term,
    object: u64,
    done: &mut FxHashMap<Term, Term>,
) -> Term {
    if let Some(&known) = done.get(&choice) {
        return known;
    }
    let result = match terms.node(choice).args[..] {
        [condition, yes, no] => {
            let [yes, no] = [yes, no].map(|arm| points_to(terms, arm, object, done));
            terms.ite(condition, yes, no)
        }
        _ => terms.is(choice, object),
    };
    done.insert(choice, result);
    result
}
