//! Closed forms of loop variables, and candidate invariants for the solver to test.

use rustc_hash::FxHashMap;

use crate::term::{Arithmetic, BOOL, Kind, Node, Term, Terms, mask, signed};

/// How deep in a nested sum to look for a loop variable's step.
const MOST_SUMMANDS: u32 = 24;
const LONGEST_PERIOD: usize = 4;
/// More bytes than any memory has.
pub const BEYOND_MEMORY: u64 = 1 << 47;

/// A loop variable's value in the first iteration, the current one and the next.
pub struct Variable {
    pub first: Term,
    pub now: Term,
    pub next: Term,
}

impl Variable {
    /// The variable's current value, in terms of the previous iteration.
    pub fn recurrence(&self, terms: &mut Terms, counter: Term) -> Term {
        let (is_first, carried) =
            (terms.is(counter, 0), in_previous_iteration(terms, self.next, counter));
        terms.ite(is_first, self.first, carried)
    }
}

pub fn in_previous_iteration(terms: &mut Terms, term: Term, counter: Term) -> Term {
    let before = terms.with(Arithmetic::Sub, counter, 1);
    terms.substitute(term, &mut FxHashMap::from_iter([(counter, before)]))
}

/// A formula for the variable in terms of the loop's counter, if one is found.
pub fn closed_form(terms: &mut Terms, variable: &Variable, counter: Term) -> Option<Term> {
    let &Variable { first, now, next } = variable;
    if next == now {
        return Some(first);
    }
    let is_open = |&part: &Term| {
        terms.symbol_of(part).is_some() && part != counter && terms.mentions(part, counter)
    };
    if !terms.subterms(&[next]).iter().rev().any(is_open) {
        return Some(variable.recurrence(terms, counter));
    }
    let width = terms.width(now);
    if let Some(step) =
        step(terms, next, now, MOST_SUMMANDS).filter(|&it| !terms.mentions(it, counter))
    {
        let iterations = terms.resize(counter, width);
        let gained = terms.op(Arithmetic::Mul, iterations, step);
        return Some(terms.add(first, gained));
    }
    let Node { kind: Kind::Arithmetic(op), args, .. } = terms.node(next).clone() else {
        return None;
    };
    let by = terms.known(args[1]).filter(|_| args[0] == now)?;
    let bits = match op {
        Arithmetic::Shl | Arithmetic::LShr | Arithmetic::AShr => by.min(64),
        Arithmetic::SDiv if signed(width, by) > 1 && by.is_power_of_two() => {
            by.trailing_zeros().into()
        }
        _ => return None,
    };
    let (is_early, all) = (terms.at_most(counter, 64), terms.word(width.into()));
    let count = terms.with(Arithmetic::Mul, counter, bits);
    let is_partial = terms.ult(count, all);
    let is_partial = terms.and(is_early, is_partial);
    let count = terms.ite(is_partial, count, all);
    let count = terms.resize(count, width);
    if op != Arithmetic::SDiv {
        return Some(terms.op(op, first, count));
    }
    let (is_negative, negated) = (terms.is_negative(first), terms.negate(first));
    let [above, below] = [first, negated].map(|it| terms.op(Arithmetic::LShr, it, count));
    let below = terms.negate(below);
    Some(terms.ite(is_negative, below, above))
}

/// A closed form for a variable that returns to its first value within a few iterations, as the
/// index of a double buffer does.
pub fn periodic_form(
    terms: &mut Terms,
    all: &[Variable],
    index: usize,
    counter: Term,
) -> Option<Term> {
    let mut involved = vec![index];
    let mut done = 0;
    while let Some(&at) = involved.get(done) {
        let mut seen =
            all.iter().map(|it| it.now).filter(|&it| terms.symbol_of(it).is_some()).collect();
        if terms.unseen_subterms(&[all[at].next], &mut seen).contains(&counter) {
            return None;
        }
        let parts = terms.subterms(&[all[at].next]);
        let is_used = |&other: &usize| {
            terms.symbol_of(all[other].now).is_some() && parts.contains(&all[other].now)
        };
        let new: Vec<usize> =
            (0..all.len()).filter(is_used).filter(|it| !involved.contains(it)).collect();
        involved.extend(new);
        done += 1;
    }
    let mut states = vec![involved.iter().map(|&at| all[at].first).collect::<Vec<_>>()];
    loop {
        let now = involved.iter().map(|&at| all[at].now);
        let values = &mut now.zip(states.last()?.iter().copied()).collect();
        let next: Vec<Term> =
            involved.iter().map(|&at| terms.substitute(all[at].next, values)).collect();
        if next == states[0] {
            break;
        } else if states.len() == LONGEST_PERIOD {
            return None;
        }
        states.push(next);
    }
    let phase = terms.with(Arithmetic::URem, counter, states.len() as u64);
    Some((1..).zip(&states[1..]).fold(states[0][0], |others, (number, state)| {
        let is_it = terms.is(phase, number);
        terms.ite(is_it, state[0], others)
    }))
}

/// Returns `sum - start`, if `start` is one of the summands.
fn step(terms: &mut Terms, sum: Term, start: Term, depth: u32) -> Option<Term> {
    if sum == start {
        return (terms.width(sum) != BOOL).then(|| terms.like(sum, 0));
    }
    let Node { kind: Kind::Arithmetic(op @ (Arithmetic::Add | Arithmetic::Sub)), args, .. } =
        terms.node(sum).clone()
    else {
        return None;
    };
    let is_left = terms.mentions(args[0], start);
    let (inner, other) = if is_left { (args[0], args[1]) } else { (args[1], args[0]) };
    let rest = step(
        terms,
        inner,
        start,
        depth.checked_sub(1).filter(|_| is_left || op == Arithmetic::Add)?,
    )?;
    Some(terms.op(op, rest, other))
}

/// Candidate invariants. Most say that a variable moves in one direction and doesn't wrap around.
pub fn candidates(
    terms: &mut Terms,
    variables: &[Variable],
    counter: Term,
    continues: Term,
) -> Vec<Term> {
    let mut limits = Vec::new();
    for test in terms.subterms(&[continues]) {
        if let Node { kind: Kind::Eq | Kind::SLt | Kind::ULt, args, .. } = terms.node(test) {
            let [left, right] = [0, 1].map(|at| terms.mentions(args[at], counter));
            if left != right {
                limits.push(if left { (args[0], args[1]) } else { (args[1], args[0]) });
            }
        }
    }
    let mut found = Vec::new();
    for &Variable { first, now, next } in variables {
        let width = terms.width(now);
        if width == BOOL || now == next {
            continue;
        }
        let own = limits.iter().filter(|&&(tested, limit)| {
            (tested == now || tested == next) && terms.width(limit) == width
        });
        let own: Vec<Term> = own.map(|&(_, limit)| limit).take(2).collect();
        for &limit in [first].iter().chain(&own) {
            found.extend([
                terms.sle(limit, now),
                terms.sle(now, limit),
                terms.ule(limit, now),
                terms.ule(now, limit),
            ]);
        }
        for &limit in &own {
            found.extend([terms.slt(limit, now), terms.slt(now, limit), terms.ult(now, limit)]);
        }
        let is_negative = terms.is_negative(now);
        found.push(terms.not(is_negative));
        let (this, following) = (terms.word(0), terms.word(1));
        let [this, following] = [this, following].map(|iteration| {
            terms.substitute(now, &mut FxHashMap::from_iter([(counter, iteration)]))
        });
        let step = terms.sub(following, this);
        let size = terms.known(step).map_or(1, |step| signed(width, step).unsigned_abs().max(1));
        found.extend([width.into(), mask(width) / size].map(|most| terms.at_most(counter, most)));
        found.extend((width == 64).then(|| terms.at_most(counter, 2 * BEYOND_MEMORY / size)));
        if let Some(limit) = own.first().and_then(|&limit| terms.known(limit)) {
            found.push(terms.at_most(counter, limit / size + 1));
        }
    }
    found.retain(|&it| terms.known(it).is_none());
    found.sort_unstable();
    found.dedup();
    found
}
