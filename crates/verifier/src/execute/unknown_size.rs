//! Bounds of objects whose size is not given. Such an object may be as large as the kernel needs,
//! but an access before its start is outside it whatever its size.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Executor;
use super::state::Pointer;
use crate::objects::ObjectId;
use crate::term::{Arithmetic, Kind, Node, Term, Terms};
use crate::trace::{BugKind, ErrorPoint, InputIndex};

/// Later iterations are not checked, since an index could overflow even 64 bits there.
const MOST_ITERATIONS: u64 = 1 << 30;
/// The largest offset and iteration that count as showing an input to be safe. A larger input could
/// put the bad access beyond `MOST_ITERATIONS`.
const MODEST: u64 = 1 << 28;
/// An index that a loop walks below zero starts close to zero. One that lands further away has
/// overflowed at the far end of a huge buffer, which is a question of the buffer's size.
const NEAR_START: u64 = 1 << 30;

impl Executor<'_> {
    /// Records that an access, made if `condition` holds, may lie before the start of its object.
    pub(super) fn check_start(&mut self, pointer: &Pointer, condition: Term) {
        for (id, when) in self.targets(pointer) {
            if self.objects[id].bytes.is_none() {
                let when = self.terms.and(when, condition);
                self.check_index(id, pointer.offset, None, when);
            }
        }
    }

    /// The same for a byte offset or an image coordinate. `size` is an image's own, if the
    /// kernel has asked for it.
    pub(super) fn check_index(
        &mut self,
        id: ObjectId,
        index: Term,
        size: Option<Term>,
        when: Term,
    ) {
        let terms = &mut *self.terms;
        let exact = without_wrapping(terms, &self.counters, index, true, &mut FxHashMap::default());
        let counters = self.counters.iter().filter(|&&counter| terms.mentions(index, counter));
        let counters: Vec<Term> = counters.copied().collect();
        let mut is_outside = terms.is_negative(exact);
        if counters.is_empty() {
            let has_overflowed = terms.is_negative(index);
            is_outside = terms.or(is_outside, has_overflowed);
        } else {
            let distance = terms.negate(exact);
            let mut parts = vec![is_outside, terms.at_most(distance, NEAR_START)];
            parts.extend(counters.iter().map(|&it| terms.at_most(it, MOST_ITERATIONS)));
            is_outside = terms.all(&parts);
        }
        if let Some(size) = size.filter(|&size| shares_symbol(terms, index, size)) {
            let is_past_end = terms.sle(size, index);
            is_outside = terms.or(is_outside, is_past_end);
        }
        let goes_outside = terms.and(when, is_outside);
        if terms.is_false(goes_outside) {
            return;
        }
        let mut parts = vec![when, terms.not(is_outside), terms.eq(exact, index)];
        if !counters.is_empty() {
            parts.push(terms.at_most(index, MODEST));
            parts.extend(counters.iter().map(|&it| terms.at_most(it, MODEST)));
        }
        let is_inside = terms.all(&parts);
        let inside = self.point(is_inside).guard;
        let input_index =
            self.is_computed_from_input(index).then_some(InputIndex { index, inside });
        let at = self.point(goes_outside);
        self.trace.error_points.push(ErrorPoint {
            at,
            kind: BugKind::OutsideAnySize(id),
            input_index,
        });
    }

    /// Whether an index is computed from more than ids, loop counters and constants. An input
    /// that only chooses between such indices does not count.
    fn is_computed_from_input(&self, index: Term) -> bool {
        let ids = [&self.trace.local_id[..], &self.trace.group_id, &self.counters].concat();
        let (mut pending, mut seen) =
            (vec![index], FxHashSet::from_iter(self.terms.subterms(&ids)));
        while let Some(term) = pending.pop() {
            if seen.insert(term) {
                if self.terms.symbol_of(term).is_some() {
                    return true;
                }
                let node = self.terms.node(term);
                pending.extend(&node.args[usize::from(node.kind == Kind::Ite)..]);
            }
        }
        false
    }
}

fn shares_symbol(terms: &Terms, a: Term, b: Term) -> bool {
    terms
        .subterms(&[b])
        .into_iter()
        .any(|it| terms.symbol_of(it).is_some() && terms.mentions(a, it))
}

/// A 32-bit or 64-bit index as it would be if its arithmetic were done in 64 bits. This
/// shows `i - 1` to be -1 when `i` is a `uint` that holds 0.
fn without_wrapping(
    terms: &mut Terms,
    counters: &[Term],
    term: Term,
    is_signed: bool,
    done: &mut FxHashMap<(Term, bool), Term>,
) -> Term {
    use Arithmetic::{Add, Mul, SDiv, SRem, Shl, Sub};
    if let Some(&known) = done.get(&(term, is_signed)) {
        return known;
    }
    let Node { kind, args, .. } = terms.node(term).clone();
    let is_extension = matches!(kind, Kind::ZeroExtend | Kind::SignExtend);
    let result = if is_extension && terms.width(args[0]) == 32 {
        without_wrapping(terms, counters, args[0], kind == Kind::SignExtend, done)
    } else if let Kind::Arithmetic(op @ (Add | Sub | Mul | Shl)) = kind
        && (op != Shl || terms.known(args[1]).is_some())
    {
        let [a, b] = [0, 1].map(|at| without_wrapping(terms, counters, args[at], is_signed, done));
        terms.op(op, a, b)
    } else if let Kind::Arithmetic(op @ (SDiv | SRem)) = kind
        && terms.known(args[1]).is_some()
    {
        let [a, b] = [0, 1].map(|at| without_wrapping(terms, counters, args[at], true, done));
        terms.op(op, a, b)
    } else if kind == Kind::Ite {
        let [yes, no] =
            [1, 2].map(|at| without_wrapping(terms, counters, args[at], is_signed, done));
        terms.ite(args[0], yes, no)
    } else if kind == Kind::Extract(0) && counters.contains(&args[0]) {
        args[0]
    } else if is_signed || terms.known(term).is_some() {
        // Subtracting a constant has been folded into adding its negative.
        terms.sign_extend(term, 64)
    } else {
        terms.resize(term, 64)
    };
    done.insert((term, is_signed), result);
    result
}
