//! The pairwise dependence test: whether one work-item's write can overlap another's access.
//!
//! The distance between two accesses is a sum of bounded multiples. A search that starts from the
//! largest step seldom has more than two values to try for each term.

use smallvec::SmallVec;

use super::expression::{LOOPS, VARS, common_divisor};
use super::ranges::AccessRange;

/// The most values that the search tries for one pair of accesses.
const MOST_TRIES: u32 = 100;

/// How a variable's values in the two work-items are related.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    Same,
    Any,
    /// The two work-items differ in at least one of the variables that have this relation.
    MayDiffer,
}

/// A positive step, taken any number of times from `least` to `most`.
#[derive(Clone, Copy)]
struct Term {
    step: i128,
    least: i128,
    most: i128,
    /// The multiplier is the difference between the two work-items' values of one id variable.
    is_id_difference: bool,
}

#[derive(Default)]
struct Distance {
    constant: i128,
    terms: SmallVec<[Term; 8]>,
    /// The two work-items may be distinct even if every id difference among the terms is zero.
    may_differ_anyway: bool,
}

pub(super) fn never_overlap(
    ranges: &[AccessRange],
    relation: impl Fn(usize) -> Relation,
    pairs_left: &mut u32,
) -> Option<()> {
    for (index, a) in ranges.iter().enumerate() {
        for b in ranges[index..].iter().filter(|b| a.writes || b.writes) {
            *pairs_left = pairs_left.checked_sub(1)?;
            let mut distance = Distance::between(a, b, &relation);
            distance.terms.sort_unstable_by_key(|term| -term.step);
            let low = 1 - i128::from(a.bytes) - distance.constant;
            let high = i128::from(b.bytes) - 1 - distance.constant;
            let mut tries = MOST_TRIES;
            if can_sum_to(&distance.terms, low, high, distance.may_differ_anyway, &mut tries) {
                return None;
            }
        }
    }
    Some(())
}

impl Distance {
    fn between(a: &AccessRange, b: &AccessRange, relation: impl Fn(usize) -> Relation) -> Distance {
        let constant = i128::from(a.expr.constant) - i128::from(b.expr.constant);
        let mut distance = Distance { constant, ..Distance::default() };
        for var in 0..VARS {
            let [(a_step, a_first, a_last), (b_step, b_first, b_last)] = [a, b].map(|it| {
                [it.expr.coefficients[var], it.minima[var], it.maxima[var]].map(i128::from).into()
            });
            let (least, most) = (a_first - b_last, a_last - b_first);
            let relation = if var < LOOPS { relation(var) } else { Relation::Any };
            let may_differ = relation == Relation::MayDiffer;
            if relation == Relation::Same {
                distance.add(a_step - b_step, a_first, a_last, false);
            } else if may_differ && (a_step == b_step || b_first == b_last) {
                distance.constant += (a_step - b_step) * b_first;
                distance.add(a_step, least, most, true);
            } else if may_differ && a_first == a_last {
                distance.constant += (a_step - b_step) * a_first;
                distance.add(b_step, least, most, true);
            } else {
                distance.may_differ_anyway |= may_differ;
                distance.add(a_step, a_first, a_last, false);
                distance.add(-b_step, b_first, b_last, false);
            }
        }
        if distance.may_differ_anyway {
            let terms = std::mem::take(&mut distance.terms);
            terms.into_iter().for_each(|it| distance.add(it.step, it.least, it.most, false));
        }
        distance
    }

    fn add(&mut self, step: i128, least: i128, most: i128, is_id_difference: bool) {
        let (step, least, most) =
            if step < 0 { (-step, -most, -least) } else { (step, least, most) };
        let is_alike =
            |term: &&mut Term| term.step == step && !term.is_id_difference && !is_id_difference;
        if step == 0 || least == most {
            self.constant += step * least;
            self.may_differ_anyway |= is_id_difference && (least, most) != (0, 0);
        } else if let Some(term) = self.terms.iter_mut().find(is_alike) {
            (term.least, term.most) = (term.least + least, term.most + most);
        } else {
            self.terms.push(Term { step, least, most, is_id_difference });
        }
    }
}

/// Whether the terms can sum to a value in `low..=high` for two distinct work-items. `differ` says
/// that they are already known to be distinct. Also true if the tries run out.
fn can_sum_to(terms: &[Term], low: i128, high: i128, differ: bool, tries: &mut u32) -> bool {
    let Some((term, rest)) = terms.split_first() else { return differ && low <= 0 && 0 <= high };
    let grain = terms.iter().fold(0, |all, it| common_divisor(it.step as u64, all));
    if high.rem_euclid(grain.into()) > high - low {
        return false;
    }
    let sum = |end: fn(&Term) -> i128| rest.iter().map(|it| it.step * end(it)).sum::<i128>();
    let least = term.least.max(-(sum(|it| it.most) - low).div_euclid(term.step));
    let most = term.most.min((high - sum(|it| it.least)).div_euclid(term.step));
    (least..=most).any(|times| {
        *tries = tries.saturating_sub(1);
        let (taken, differ) = (times * term.step, differ || term.is_id_difference && times != 0);
        *tries == 0 || can_sum_to(rest, low - taken, high - taken, differ, tries)
    })
}
