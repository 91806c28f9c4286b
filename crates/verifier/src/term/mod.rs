//! Formulas over bit-vectors, shared and simplified as they are made.

mod build;
mod smt;
#[cfg(test)]
mod tests;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub use smt::Script;

/// The width of a truth value.
pub const BOOL: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

/// A function of which only this is known: equal arguments give equal results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unknown(u32);

/// Which work-items may see different values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Varies {
    Never,
    ByGroup,
    ByItem,
}

/// These mean what they do in SMT-LIB, but that no divisor may be zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    UMulHigh,
    SMulHigh,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Const(u64),
    /// `second` marks the other work-item's copy of the function.
    Apply {
        unknown: Unknown,
        second: bool,
    },
    Arithmetic(Arithmetic),
    Not,
    And,
    Eq,
    ULt,
    SLt,
    Ite,
    /// The bits from this one on.
    Extract(u32),
    ZeroExtend,
    SignExtend,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Node {
    pub kind: Kind,
    pub width: u32,
    pub args: SmallVec<[Term; 3]>,
}

struct Entry {
    node: Node,
    varies: Varies,
    /// The least and the greatest unsigned value.
    range: (u64, u64),
}

#[derive(Default)]
pub struct Terms {
    entries: Vec<Entry>,
    index: FxHashMap<Node, Term>,
    unknowns: Vec<(u32, Varies)>,
    truncated: FxHashMap<(Term, u32), Term>,
}

/// The value of each application in a formula.
pub type Model = FxHashMap<Term, u64>;

pub fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width.max(1))
}

pub fn signed(width: u32, bits: u64) -> i64 {
    ((bits << (64 - width)) as i64) >> (64 - width)
}

impl Terms {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn node(&self, term: Term) -> &Node {
        &self.entries[term.0 as usize].node
    }

    pub fn width(&self, term: Term) -> u32 {
        self.node(term).width
    }

    pub fn varies(&self, term: Term) -> Varies {
        self.entries[term.0 as usize].varies
    }

    fn range(&self, term: Term) -> (u64, u64) {
        self.entries[term.0 as usize].range
    }

    pub fn known(&self, term: Term) -> Option<u64> {
        let Kind::Const(bits) = self.node(term).kind else { return None };
        Some(bits)
    }

    pub fn is_false(&self, term: Term) -> bool {
        self.known(term) == Some(0)
    }

    pub fn unknown_of(&self, term: Term) -> Option<Unknown> {
        let Kind::Apply { unknown, .. } = self.node(term).kind else { return None };
        Some(unknown)
    }

    pub fn declare(&mut self, width: u32, varies: Varies) -> Unknown {
        self.unknowns.push((width, varies));
        Unknown(self.unknowns.len() as u32 - 1)
    }

    pub fn apply(&mut self, unknown: Unknown, args: &[Term]) -> Term {
        let width = self.unknowns[unknown.0 as usize].0;
        self.intern(Kind::Apply { unknown, second: false }, width, args)
    }

    pub fn fresh(&mut self, width: u32, varies: Varies, args: &[Term]) -> Term {
        let unknown = self.declare(width, varies);
        self.apply(unknown, args)
    }

    fn intern(&mut self, kind: Kind, width: u32, args: &[Term]) -> Term {
        let node = Node { kind, width, args: SmallVec::from_slice(args) };
        if let Some(&term) = self.index.get(&node) {
            return term;
        }
        let range = self.range_of(&node);
        if range.0 == range.1 && !matches!(kind, Kind::Const(_)) {
            return self.constant(width, range.0);
        }
        let own = match kind {
            Kind::Apply { unknown, .. } => self.unknowns[unknown.0 as usize].1,
            _ => Varies::Never,
        };
        let varies = args.iter().map(|&arg| self.varies(arg)).fold(own, Varies::max);
        let term = Term(self.entries.len() as u32);
        self.entries.push(Entry { node: node.clone(), varies, range });
        self.index.insert(node, term);
        term
    }

    fn range_of(&self, node: &Node) -> (u64, u64) {
        let top = mask(node.width);
        let of = |at: usize| self.range(node.args[at]);
        let fitting = |low: Option<u64>, high: Option<u64>| low.zip(high.filter(|&it| it <= top));
        let narrowed = match node.kind {
            Kind::Const(bits) => Some((bits, bits)),
            Kind::ZeroExtend => Some(of(0)),
            Kind::Extract(low) => fitting(Some(of(0).0 >> low), Some(of(0).1 >> low)),
            Kind::Ite => Some((of(1).0.min(of(2).0), of(1).1.max(of(2).1))),
            Kind::Arithmetic(op) => {
                let (a, b) = (of(0), of(1));
                match op {
                    Arithmetic::Add => fitting(a.0.checked_add(b.0), a.1.checked_add(b.1)),
                    Arithmetic::Sub => fitting(a.0.checked_sub(b.1), a.1.checked_sub(b.0)),
                    Arithmetic::Mul => fitting(a.0.checked_mul(b.0), a.1.checked_mul(b.1)),
                    Arithmetic::Shl if b.1 < 64 => {
                        fitting(a.0.checked_mul(1 << b.0), a.1.checked_mul(1 << b.1))
                    }
                    Arithmetic::LShr if b.1 < 64 => Some((a.0 >> b.1, a.1 >> b.0)),
                    Arithmetic::And => Some((0, a.1.min(b.1))),
                    Arithmetic::Or | Arithmetic::Xor => {
                        Some((0, mask(64 - (a.1 | b.1).leading_zeros())))
                    }
                    Arithmetic::UDiv if b.0 > 0 => Some((a.0 / b.1, a.1 / b.0)),
                    Arithmetic::URem if b.0 > 0 => Some((0, a.1.min(b.1 - 1))),
                    _ => None,
                }
            }
            _ => None,
        };
        narrowed.unwrap_or((0, top))
    }

    /// Everything that these terms are made of, operands first.
    pub fn cone(&self, roots: &[Term]) -> Vec<Term> {
        let mut found = self.unseen(roots, &mut FxHashSet::default());
        found.sort_unstable();
        found
    }

    /// The part of their cone that is not yet in `seen`.
    pub fn unseen(&self, roots: &[Term], seen: &mut FxHashSet<Term>) -> Vec<Term> {
        let (mut pending, mut found) = (roots.to_vec(), Vec::new());
        while let Some(term) = pending.pop() {
            if seen.insert(term) {
                found.push(term);
                pending.extend(&self.node(term).args);
            }
        }
        found
    }

    pub fn mentions(&self, term: Term, part: Term) -> bool {
        self.cone(&[term]).contains(&part)
    }

    /// Replaces each key of the map by its value. The map remembers the work done.
    pub fn substitute(&mut self, term: Term, map: &mut FxHashMap<Term, Term>) -> Term {
        self.rewrite(term, map, &|_, kind| kind)
    }

    /// The term as another work-item sees it, who has its own copy of the chosen unknowns.
    pub fn for_second(
        &mut self,
        term: Term,
        done: &mut FxHashMap<Term, Term>,
        is_own: impl Fn(Unknown, Varies) -> bool,
    ) -> Term {
        self.rewrite(term, done, &|terms, kind| match kind {
            Kind::Apply { unknown, .. } => {
                let second = is_own(unknown, terms.unknowns[unknown.0 as usize].1);
                Kind::Apply { unknown, second }
            }
            other => other,
        })
    }

    fn rewrite(
        &mut self,
        term: Term,
        done: &mut FxHashMap<Term, Term>,
        change: &impl Fn(&Terms, Kind) -> Kind,
    ) -> Term {
        let mut pending = vec![term];
        while let Some(&next) = pending.last() {
            if done.contains_key(&next) {
                pending.pop();
                continue;
            }
            let Node { kind, width, args } = self.node(next).clone();
            let waiting = pending.len();
            pending.extend(args.iter().filter(|arg| !done.contains_key(arg)));
            if pending.len() == waiting {
                let args: SmallVec<[Term; 3]> = args.iter().map(|arg| done[arg]).collect();
                done.insert(next, self.make(change(self, kind), width, &args));
            }
        }
        done[&term]
    }

    /// Its value in a model. Whatever the model leaves open is zero.
    pub fn evaluate(&mut self, term: Term, model: &Model) -> u64 {
        let mut values = FxHashMap::default();
        for part in self.cone(&[term]) {
            if self.unknown_of(part).is_some() {
                let bits = model.get(&part).copied().unwrap_or(0);
                values.insert(part, self.constant(self.width(part), bits));
            }
        }
        let value = self.substitute(term, &mut values);
        self.known(value).expect("every operation folds")
    }
}
