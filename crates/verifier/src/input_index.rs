//! Decides whether an index that is computed from inputs is the caller's to keep above zero.
//!
//! Accesses to an object of unknown size are assumed to be in bounds, so `b[i + n]` is no bug just
//! because `n` could be negative. That assumption must be one that a caller can meet: there must
//! be an input with which the access is made, and no work-item goes outside in any iteration.
//! Such an input is searched for by guessing one, and learning from each counterexample.

use rustc_hash::FxHashMap;

use crate::Error;
use crate::facts::Facts;
use crate::solver::{Answer, Session};
use crate::term::{BOOL, Model, Term, Terms, Varies, mask};
use crate::trace::{InputIndex, Point, Trace};

/// The first guesses give every input one of these values, which settles most indices.
const SAMPLES: [u64; 3] = [64, 1 << 24, 0];
const GUESSES_PER_LIMIT: usize = 4;
/// The solver's guesses stay below these if they can, since large values overflow.
const PREFERRED_LIMITS: [u64; 3] = [1 << 10, 1 << 24, u64::MAX];

#[derive(Clone, Copy, PartialEq)]
pub enum SafeInput {
    Exists,
    NotFound,
    /// The solver ran out of time or memory.
    Undecided,
}

struct Search<'a> {
    session: Session<'a>,
    terms: &'a mut Terms,
    /// One variable for each input, whose value is the same for all work-items and iterations.
    inputs: Vec<Term>,
    /// The work-item's ids and the loop counters.
    coordinates: Vec<Term>,
    goes_outside: Term,
    /// What a guess must satisfy: the access is made, and no known counterexample applies.
    wanted: Term,
    is_undecided: bool,
}

/// `at` is where the access is outside its object.
pub fn find_safe_input(
    session: Session,
    terms: &mut Terms,
    trace: &Trace,
    at: Point,
    InputIndex { index, inside }: InputIndex,
) -> Result<SafeInput, Error> {
    let facts = Facts::new(terms, trace, None).about(terms, at, &[inside]);
    let formulas = [terms.and(at.guard, facts), terms.and(inside, facts), index];
    let counters = trace.loops.iter().map(|it| it.counter());
    let ids: Vec<Term> = trace.local_id.iter().chain(&trace.group_id).copied().collect();
    let mut coordinates = terms.subterms(&ids);
    coordinates.retain(|&it| terms.symbol_of(it).is_some());
    coordinates.extend(counters);
    let (inputs, [goes_outside, wanted, index]) =
        with_uniform_inputs(terms, trace, &coordinates, formulas);
    let mut search =
        Search { session, terms, inputs, coordinates, goes_outside, wanted, is_undecided: false };
    Ok(match search.run(index)? {
        true => SafeInput::Exists,
        false if search.is_undecided => SafeInput::Undecided,
        false => SafeInput::NotFound,
    })
}

/// Replaces all that is unknown, apart from the coordinates, by plain variables. A loop variable
/// keeps its real value in the first iteration.
fn with_uniform_inputs(
    terms: &mut Terms,
    trace: &Trace,
    coordinates: &[Term],
    formulas: [Term; 3],
) -> (Vec<Term>, [Term; 3]) {
    let (mut inputs, mut replaced) = (Vec::new(), FxHashMap::default());
    for term in terms.subterms(&formulas) {
        let Some(symbol) = terms.symbol_of(term).filter(|_| !coordinates.contains(&term)) else {
            continue;
        };
        let mut value = terms.fresh(terms.width(term), Varies::Never, &[]);
        inputs.push(value);
        let own_loop = trace.loops.iter().find(|it| terms.node(term).args[..] == it.counters);
        if let Some(found) = own_loop
            && let Some(&(_, recurrence)) = found.recurrences.iter().find(|it| it.0 == symbol)
        {
            let (counter, zero) = (found.counter(), terms.word(0));
            let first = terms.substitute(recurrence, &mut FxHashMap::from_iter([(counter, zero)]));
            let (is_first, first) = (terms.is(counter, 0), terms.substitute(first, &mut replaced));
            value = terms.ite(is_first, first, value);
        }
        replaced.insert(term, value);
    }
    (inputs, formulas.map(|it| terms.substitute(it, &mut replaced)))
}

impl Search<'_> {
    fn run(&mut self, index: Term) -> Result<bool, Error> {
        for sample in SAMPLES {
            let value = |&input: &Term| (input, sample & mask(self.terms.width(input)));
            let guess: Model = self.inputs.iter().map(value).collect();
            let is_made = fix(self.terms, self.wanted, &self.inputs, &guess);
            // The first work-item usually makes the access, which saves a query.
            let is_made = self.terms.evaluate(is_made, &Model::default()) != 0
                || self.solve(is_made)?.is_some();
            if is_made && self.is_safe(&guess)? {
                return Ok(true);
            }
        }
        let mut operands = self.inputs.clone();
        operands.retain(|&it| self.terms.width(it) != BOOL && self.terms.mentions(index, it));
        for limit in PREFERRED_LIMITS {
            let small: Vec<Term> =
                operands.iter().map(|&it| self.terms.at_most(it, limit)).collect();
            let small = self.terms.all(&small);
            for _ in 0..GUESSES_PER_LIMIT {
                let wanted = self.terms.and(self.wanted, small);
                let Some(guess) = self.solve(wanted)? else { break };
                if self.is_safe(&guess)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// If some work-item goes outside with this input, later guesses must avoid that.
    fn is_safe(&mut self, guess: &Model) -> Result<bool, Error> {
        let goes_outside = fix(self.terms, self.goes_outside, &self.inputs, guess);
        match self.session.solve(self.terms, goes_outside)? {
            Answer::Impossible => return Ok(true),
            Answer::Undecided => self.is_undecided = true,
            Answer::Possible(counterexample) => {
                let goes_outside =
                    fix(self.terms, self.goes_outside, &self.coordinates, &counterexample);
                let stays = self.terms.not(goes_outside);
                self.wanted = self.terms.and(self.wanted, stays);
            }
        }
        Ok(false)
    }

    fn solve(&mut self, formula: Term) -> Result<Option<Model>, Error> {
        let answer = self.session.solve(self.terms, formula)?;
        self.is_undecided |= matches!(answer, Answer::Undecided);
        Ok(if let Answer::Possible(model) = answer { Some(model) } else { None })
    }
}

/// The formula with these variables set to their values in the model, or to zero if it has none.
fn fix(terms: &mut Terms, formula: Term, variables: &[Term], model: &Model) -> Term {
    let value = |&variable: &Term| {
        (variable, terms.like(variable, model.get(&variable).copied().unwrap_or(0)))
    };
    let mut values = variables.iter().map(value).collect();
    terms.substitute(formula, &mut values)
}
