//! The Houdini algorithm: assume every candidate invariant, and drop those that fail until the rest
//! hold.

use rustc_hash::FxHashSet;

use crate::Error;
use crate::facts::Facts;
use crate::solver::{Answer, Session};
use crate::term::{Term, Terms};
use crate::trace::Trace;

/// Finds invariants for the loops that the formulas depend on. Returns whether there are any.
pub fn infer(
    session: Session,
    terms: &mut Terms,
    trace: &mut Trace,
    formulas: &[Term],
) -> Result<bool, Error> {
    let used: FxHashSet<_> =
        terms.subterms(formulas).into_iter().filter_map(|it| terms.symbol_of(it)).collect();
    // Sorting by counter puts outer loops first, whose invariants help with the inner ones.
    trace.loops.sort_by_key(|found| found.counter());
    let variables: FxHashSet<_> =
        trace.loops.iter().flat_map(|it| &it.recurrences).map(|it| it.0).collect();
    for found in &mut trace.loops {
        let counter = terms.symbol_of(found.counter());
        if used.contains(&found.last) || counter.is_some_and(|counter| used.contains(&counter)) {
            let matters = |&candidate: &Term| {
                let symbols =
                    terms.subterms(&[candidate]).into_iter().filter_map(|it| terms.symbol_of(it));
                symbols.filter(|it| variables.contains(it)).all(|it| used.contains(&it))
            };
            found.invariants = found.candidates.iter().copied().filter(matters).collect();
        }
    }
    // Stop when every loop has been checked since the last candidate was dropped.
    let (count, mut passed) = (trace.loops.len(), 0);
    let mut index = 0;
    while passed < count {
        let kept = inductive_candidates(session, terms, trace, index)?;
        if kept.len() == trace.loops[index].invariants.len() {
            (passed, index) = (passed + 1, (index + 1) % count);
        } else {
            (passed, trace.loops[index].invariants) = (0, kept);
        }
    }
    Ok(trace.loops.iter().any(|found| !found.invariants.is_empty()))
}

/// The loop's candidates that were not disproved. One query covers both the base case and the
/// inductive step.
fn inductive_candidates(
    session: Session,
    terms: &mut Terms,
    trace: &Trace,
    index: usize,
) -> Result<Vec<Term>, Error> {
    let found = &trace.loops[index];
    let mut kept = found.invariants.clone();
    let mut facts = Facts::new(terms, trace, Some(found.counter()));
    let mut breaking = |terms: &mut Terms, claim: Term| {
        let (context, fails) =
            (facts.reaching(terms, found.at, &[claim, found.counter()]), terms.not(claim));
        terms.and(context, fails)
    };
    let all = terms.all(&kept);
    let any_fails = breaking(terms, all);
    match session.solve(terms, any_fails)? {
        Answer::Impossible => return Ok(kept),
        Answer::Possible(model) => kept.retain(|&claim| terms.evaluate(claim, &model) != 0),
        Answer::Undecided => {}
    }
    if kept.len() == found.invariants.len() {
        let each: Vec<Term> = kept.iter().map(|&claim| breaking(terms, claim)).collect();
        let mut answers = session.optional().solve_each(terms, &each)?.into_iter();
        kept.retain(|_| matches!(answers.next(), Some(Answer::Impossible)));
    }
    Ok(kept)
}
