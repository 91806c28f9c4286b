//! Writes a formula in SMT-LIB, over bit-vectors or over integers.

mod bits;
mod integers;
mod products;

use rustc_hash::FxHashMap;

use crate::term::{Arithmetic, Kind, Model, Node, Term, Terms};

/// Congruence axioms are quadratic in the number of applications. Omitting some can only lose a
/// proof.
const MOST_RELATED: usize = 48;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Theory {
    /// Exact, but slow on products and quotients.
    Bits,
    /// Fast on products and quotients, but an over-approximation, so its models must be tested.
    Integers,
}

/// A formula with its congruence axioms, so that each application can be declared as a variable.
pub struct Query {
    formula: Term,
    /// Every subterm, with operands before their users.
    parts: Vec<Term>,
    applications: Vec<Term>,
}

impl Query {
    pub fn new(terms: &mut Terms, formula: Term) -> Query {
        let mut applications = terms.subterms(&[formula]);
        applications.retain(|&term| terms.symbol_of(term).is_some());
        let related = congruence(terms, &applications);
        let formula = terms.and(formula, related);
        let parts = terms.subterms(&[&applications[..], &[formula]].concat());
        Query { formula, parts, applications }
    }

    /// The two theories, with the one that is likely to be faster first.
    pub fn theories(&self, terms: &Terms) -> [Theory; 2] {
        use Arithmetic::{Mul, SDiv, SRem, UDiv, URem};
        let is_hard = |&part: &Term| {
            matches!(terms.node(part).kind, Kind::Arithmetic(Mul | SDiv | SRem | UDiv | URem))
        };
        match self.parts.iter().any(is_hard) {
            true => [Theory::Integers, Theory::Bits],
            false => [Theory::Bits, Theory::Integers],
        }
    }

    pub fn script(&self, terms: &Terms, theory: Theory) -> String {
        let mut text = match theory {
            Theory::Bits => bits::script(terms, self),
            Theory::Integers => integers::script(terms, self),
        };
        if !self.applications.is_empty() {
            let names: Vec<String> = self.applications.iter().map(Term::to_string).collect();
            text += &format!("(get-value ({}))\n", names.join(" "));
        }
        text
    }

    /// Parses the answer to `get-value`. Returns None unless the values satisfy the formula.
    pub fn model(&self, terms: &Terms, answer: &str) -> Option<Model> {
        let words = answer.split(|c: char| c.is_whitespace() || c == '(' || c == ')');
        let values = words.filter_map(|word| match word.split_at_checked(2) {
            Some(("#x", digits)) => u64::from_str_radix(digits, 16).ok(),
            Some(("#b", digits)) => u64::from_str_radix(digits, 2).ok(),
            _ => word.parse().ok().or(word.parse::<bool>().ok().map(u64::from)),
        });
        let model: Model = self.applications.iter().copied().zip(values).collect();
        let is_whole = model.len() == self.applications.len();
        (is_whole && terms.evaluate(self.formula, &model) != 0).then_some(model)
    }
}

/// Ackermann's reduction: applications of one function agree where their arguments do.
fn congruence(terms: &mut Terms, applications: &[Term]) -> Term {
    let mut earlier = FxHashMap::<Kind, Vec<Term>>::default();
    let mut axioms = Vec::new();
    for &application in applications {
        let Node { kind, args, .. } = terms.node(application).clone();
        let others = earlier.entry(kind).or_default();
        if others.len() == MOST_RELATED {
            continue;
        }
        for &other in &*others {
            let same_arguments = terms.all_equal(&args, &terms.node(other).args.clone());
            let same_result = terms.eq(application, other);
            axioms.push(terms.implies(same_arguments, same_result));
        }
        others.push(application);
    }
    terms.all(&axioms)
}
