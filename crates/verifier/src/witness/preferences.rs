//! Steers the solver to inputs that are likely to show a bug, and easy to read.

use super::WitnessBuilder;
use crate::obligations::{Formula, Obligation};
use crate::term::{Arithmetic, Term, Terms};
use crate::trace::{BugKind, Loop};

/// Enough iterations for a loop's effects on memory, which the model ignores, to show in a run.
const SEVERAL_ITERATIONS: u64 = 4;
const SMALL_NUMBER: u64 = 1 << 10;
/// `check` would take too long over more iterations than this, summed over all work-items.
const MOST_ITERATIONS_IN_ALL: u64 = 1 << 30;

impl WitnessBuilder<'_> {
    /// The formula with extra constraints, from the strictest to the loosest. Early iterations are
    /// modelled exactly, so a model that stays within them is the likeliest to be real, and small
    /// numbers are the easiest to read.
    pub fn preferred_queries(
        &self,
        terms: &mut Terms,
        obligation: Obligation,
        formula: &Formula,
    ) -> Vec<Term> {
        let term = formula.exact.unwrap_or(formula.term);
        let mut fitting = vec![term];
        for &(object, end) in &formula.reaches {
            let last = terms.with(Arithmetic::Sub, end, self.objects[object].start + 1);
            fitting.push(terms.at_most(last, self.capacity(object).saturating_sub(1)));
        }
        let mut alone = fitting.clone();
        if let Obligation::ErrorPoint(index) = obligation {
            let earlier = self.trace.error_points[..index]
                .iter()
                .filter(|it| matches!(it.kind, BugKind::Bounds(_)));
            alone.extend(earlier.map(|error_point| terms.not(error_point.at.guard)));
        }
        let (mut early, mut soon, mut small) = (Vec::new(), Vec::new(), Vec::new());
        let mut several = Vec::new();
        let most_iterations =
            SMALL_NUMBER.max(MOST_ITERATIONS_IN_ALL / self.problem.launch.items());
        for part in terms.subterms(&[term]) {
            let Some(symbol) = terms.symbol_of(part) else { continue };
            let is_counter =
                |it: &Loop| it.last == symbol || terms.symbol_of(it.counter()) == Some(symbol);
            if self.trace.loops.iter().any(is_counter) {
                early.push(terms.at_most(part, 1));
                fitting.push(terms.at_most(part, most_iterations));
                soon.push(terms.at_most(part, SMALL_NUMBER));
                let few = terms.word(SEVERAL_ITERATIONS);
                several.push(terms.ule(few, part));
            } else if let Some(&object) = self.trace.contents.get(&symbol) {
                let offset = *terms.node(part).args.last().expect("contents take an offset");
                early.push(terms.at_most(offset, self.capacity(object).saturating_sub(1)));
                small.push(terms.at_most(part, SMALL_NUMBER << 10));
            } else if self.trace.scalars.iter().any(|scalar| scalar.2 == part)
                || self.trace.image_sizes.values().any(|&size| terms.mentions(size, part))
            {
                small.push(terms.at_most(part, SMALL_NUMBER));
            }
        }
        let tiers: [&[&[Term]]; 6] = [
            &[&alone, &early, &small],
            &[&alone, &soon, &small, &several],
            &[&alone, &soon, &small],
            &[&alone, &early],
            &[&fitting, &soon],
            &[&fitting],
        ];
        let mut preferred_queries: Vec<Term> =
            tiers.iter().map(|tier| terms.all(&tier.concat())).collect();
        let mut seen = rustc_hash::FxHashSet::default();
        preferred_queries.retain(|&query| seen.insert(query));
        preferred_queries
    }
}
