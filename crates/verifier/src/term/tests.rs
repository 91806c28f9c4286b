//! Simplification must never change a term's value, and Z3 must give terms the same meaning.

use std::time::Duration;

use super::*;
use crate::smt::{Query, Theory};
use crate::solver::Solver;

const OPERATIONS: [Arithmetic; 15] = {
    use Arithmetic::*;
    [Add, Sub, Mul, UMulHigh, SMulHigh, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr]
};

/// Builds random terms, each with its value as computed without simplification.
fn random_terms(terms: &mut Terms, rng: &mut fastrand::Rng) -> (Vec<(Term, u64)>, Model) {
    let (mut all, mut model) = (Vec::new(), Model::default());
    for width in [1, 3, 8, 8, 32, 32, 64] {
        let edge_cases = [0, 1, 2, 4, 7, u64::MAX, 1 << (width - 1), rng.u64(..)];
        let [free, fixed] =
            [(); 2].map(|()| edge_cases[rng.usize(..edge_cases.len())] & mask(width));
        let symbol = terms.fresh(width, Varies::Never, &[]);
        model.insert(symbol, free);
        all.extend([(symbol, free), (terms.constant(width, fixed), fixed)]);
    }
    for _ in 0..60 {
        let width = [8, 32, 64][rng.usize(..3)];
        let [(a, x), (b, y), (c, z)] = [(); 3].map(|()| {
            let (term, value) = all[rng.usize(..all.len())];
            match rng.bool() {
                true => (terms.resize(term, width), value & mask(width)),
                false => (
                    terms.sign_extend(term, width),
                    signed(terms.width(term), value) as u64 & mask(width),
                ),
            }
        });
        let op = OPERATIONS[rng.usize(..OPERATIONS.len())];
        let (test, holds) = match rng.u8(..8) {
            0 => (terms.eq(a, b), x == y),
            1 => (terms.ule(a, b), x <= y),
            2 => (terms.slt(a, b), signed(width, x) < signed(width, y)),
            3 => {
                all.push((terms.extract(a, 3, 5), x >> 3 & 31));
                continue;
            }
            _ if y == 0 && format!("{op:?}").ends_with(['v', 'm']) => continue,
            _ => {
                all.push((terms.op(op, a, b), op.apply(width, x, y)));
                continue;
            }
        };
        all.push((terms.ite(test, c, a), if holds { z } else { x }));
    }
    (all, model)
}

#[test]
fn folding_keeps_values() {
    for seed in 0..1500 {
        let mut terms = Terms::default();
        let (all, model) = random_terms(&mut terms, &mut fastrand::Rng::with_seed(seed));
        for (term, value) in all {
            let (least, most) = terms.range(term);
            assert!((least..=most).contains(&value), "seed {seed}");
            assert!(value.trailing_zeros() >= terms.zeros(term), "seed {seed}");
            assert_eq!(terms.evaluate(term, &model), value, "seed {seed}");
        }
    }
}

#[test]
fn each_theory_allows_the_true_values() {
    let solver = Solver::new("z3".into(), 1);
    for seed in 0..40 {
        let mut terms = Terms::default();
        let (all, model) = random_terms(&mut terms, &mut fastrand::Rng::with_seed(seed));
        let equations: Vec<Term> =
            model.into_iter().chain(all).map(|(term, value)| terms.is(term, value)).collect();
        let formula = terms.all(&equations);
        let query = Query::new(&mut terms, formula);
        for theory in [Theory::Bits, Theory::Integers] {
            let output = solver.output(&query.script(&terms, theory), Duration::from_secs(600));
            let output = output.unwrap();
            let values = output.strip_prefix("sat\n");
            let model = values.and_then(|values| query.model(&terms, values));
            assert!(model.is_some(), "seed {seed}, {theory:?}: {output}");
        }
    }
}
