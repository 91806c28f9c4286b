//! Steers the solver to inputs that are likely to show a bug, and easy to read.

use super::Finder;
use crate::questions::{Formula, Question};
use crate::term::{Arithmetic, Term, Terms};
use crate::trace::{Concern, Loop};

/// Enough for what a loop does to memory, which the model forgets, to have happened.
const SEVERAL_PASSES: u64 = 4;
const SMALL_NUMBER: u64 = 1 << 10;
/// `check` would take too long over more.
const MOST_PASSES_IN_ALL: u64 = 1 << 30;

impl Finder<'_> {
    /// The formula with extra wishes, most first. Early passes are modelled exactly, so a model
    /// that stays within them is the likeliest to be real, and small numbers are easiest to read.
    pub fn wishes(&self, terms: &mut Terms, question: Question, formula: &Formula) -> Vec<Term> {
        let term = formula.exact.unwrap_or(formula.term);
        let mut fitting = vec![term];
        for &(object, end) in &formula.reaches {
            let last = terms.with(Arithmetic::Sub, end, self.objects[object].start + 1);
            fitting.push(terms.at_most(last, self.room(object).saturating_sub(1)));
        }
        let mut alone = fitting.clone();
        if let Question::Hazard(index) = question {
            let earlier = self.trace.hazards[..index]
                .iter()
                .filter(|it| matches!(it.kind, Concern::Bounds(_)));
            alone.extend(earlier.map(|hazard| terms.not(hazard.at.guard)));
        }
        let (mut early, mut soon, mut small) = (Vec::new(), Vec::new(), Vec::new());
        let mut several = Vec::new();
        let most_passes = SMALL_NUMBER.max(MOST_PASSES_IN_ALL / self.problem.launch.items());
        for part in terms.cone(&[term]) {
            let Some(unknown) = terms.unknown_of(part) else { continue };
            let is_pass =
                |it: &Loop| it.last == unknown || terms.unknown_of(it.counter()) == Some(unknown);
            if self.trace.loops.iter().any(is_pass) {
                early.push(terms.at_most(part, 1));
                fitting.push(terms.at_most(part, most_passes));
                soon.push(terms.at_most(part, SMALL_NUMBER));
                let few = terms.word(SEVERAL_PASSES);
                several.push(terms.ule(few, part));
            } else if let Some(&object) = self.trace.contents.get(&unknown) {
                let offset = *terms.node(part).args.last().expect("it is read at an offset");
                early.push(terms.at_most(offset, self.room(object).saturating_sub(1)));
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
        let mut wishes: Vec<Term> = tiers.iter().map(|tier| terms.all(&tier.concat())).collect();
        let mut seen = rustc_hash::FxHashSet::default();
        wishes.retain(|&wish| seen.insert(wish));
        wishes
    }
}
