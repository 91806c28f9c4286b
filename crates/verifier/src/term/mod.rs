//! Terms over bit-vectors, which are hash-consed and simplified as they are made.

mod bounds;
mod build;
#[cfg(test)]
mod tests;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// The width of a truth value.
pub const BOOL: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

/// The term's name in SMT-LIB.
impl std::fmt::Display for Term {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "t{}", self.0)
    }
}

/// An uninterpreted function: all that is known is that equal arguments give equal results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

/// A term's uniformity: which work-items may see different values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Varies {
    Never,
    ByGroup,
    ByItem,
}

/// SMT-LIB's operations on bit-vectors. Callers must handle a zero divisor themselves.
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
        symbol: Symbol,
        second: bool,
    },
    Arithmetic(Arithmetic),
    Not,
    And,
    Eq,
    ULt,
    SLt,
    Ite,
    /// As many bits as the term's width, starting at this one.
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
    /// How many of the lowest bits are always zero.
    zeros: u32,
}

#[derive(Default)]
pub struct Terms {
    entries: Vec<Entry>,
    index: FxHashMap<Node, Term>,
    symbols: Vec<(u32, Varies)>,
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

    pub fn range(&self, term: Term) -> (u64, u64) {
        self.entries[term.0 as usize].range
    }

    fn zeros(&self, term: Term) -> u32 {
        self.entries[term.0 as usize].zeros
    }

    pub fn known(&self, term: Term) -> Option<u64> {
        let Kind::Const(bits) = self.node(term).kind else { return None };
        Some(bits)
    }

    pub fn is_false(&self, term: Term) -> bool {
        self.known(term) == Some(0)
    }

    pub fn symbol_of(&self, term: Term) -> Option<Symbol> {
        let Kind::Apply { symbol, .. } = self.node(term).kind else { return None };
        Some(symbol)
    }

    pub fn declare(&mut self, width: u32, varies: Varies) -> Symbol {
        self.symbols.push((width, varies));
        Symbol(self.symbols.len() as u32 - 1)
    }

    pub fn apply(&mut self, symbol: Symbol, args: &[Term]) -> Term {
        let width = self.symbols[symbol.0 as usize].0;
        self.intern(Kind::Apply { symbol, second: false }, width, args)
    }

    pub fn fresh(&mut self, width: u32, varies: Varies, args: &[Term]) -> Term {
        let symbol = self.declare(width, varies);
        self.apply(symbol, args)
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
            Kind::Apply { symbol, .. } => self.symbols[symbol.0 as usize].1,
            _ => Varies::Never,
        };
        let varies = args.iter().map(|&arg| self.varies(arg)).fold(own, Varies::max);
        let term = Term(self.entries.len() as u32);
        self.entries.push(Entry { zeros: self.zeros_of(&node), node: node.clone(), varies, range });
        self.index.insert(node, term);
        term
    }

    /// Every subterm of the roots, with operands before their users.
    pub fn subterms(&self, roots: &[Term]) -> Vec<Term> {
        let mut found = self.unseen_subterms(roots, &mut FxHashSet::default());
        found.sort_unstable();
        found
    }

    /// The subterms of the roots that are not yet in `seen`, which are then added to it.
    pub fn unseen_subterms(&self, roots: &[Term], seen: &mut FxHashSet<Term>) -> Vec<Term> {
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
        self.subterms(&[term]).contains(&part)
    }

    /// Replaces each key of the map by its value. The map also caches the results for subterms.
    pub fn substitute(&mut self, term: Term, map: &mut FxHashMap<Term, Term>) -> Term {
        self.rewrite(term, map, &|_, kind| kind)
    }

    /// The term for the second work-item, which has its own copy of each symbol that `is_own`
    /// selects.
    pub fn for_second(
        &mut self,
        term: Term,
        done: &mut FxHashMap<Term, Term>,
        is_own: impl Fn(Symbol, Varies) -> bool,
    ) -> Term {
        self.rewrite(term, done, &|terms, kind| match kind {
            Kind::Apply { symbol, .. } => {
                let second = is_own(symbol, terms.symbols[symbol.0 as usize].1);
                Kind::Apply { symbol, second }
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

    /// The term's value in a model. An application that the model omits is zero.
    pub fn evaluate(&self, term: Term, model: &Model) -> u64 {
        let mut values = FxHashMap::<Term, u64>::default();
        for part in self.subterms(&[term]) {
            let Node { kind, width, ref args } = *self.node(part);
            let arg = |at: usize| values[&args[at]];
            let signed_arg = |at: usize| signed(self.width(args[at]), arg(at));
            let bits = match kind {
                Kind::Const(bits) => bits,
                Kind::Apply { .. } => model.get(&part).copied().unwrap_or(0),
                Kind::Arithmetic(op) => op.apply(width, arg(0), arg(1)),
                Kind::Not => !arg(0),
                Kind::And => arg(0) & arg(1),
                Kind::Eq => (arg(0) == arg(1)).into(),
                Kind::ULt => (arg(0) < arg(1)).into(),
                Kind::SLt => (signed_arg(0) < signed_arg(1)).into(),
                Kind::Ite => arg(if arg(0) != 0 { 1 } else { 2 }),
                Kind::Extract(low) => arg(0) >> low,
                Kind::ZeroExtend => arg(0),
                Kind::SignExtend => signed_arg(0) as u64,
            };
            values.insert(part, bits & mask(width));
        }
        values[&term]
    }
}
