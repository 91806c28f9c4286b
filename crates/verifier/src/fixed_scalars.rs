//! Finds the scalar arguments that the assumptions limit to one value. As constants they fold, and
//! a product with a constant is far easier for the solver.

use clscope_ir::ParameterKind;
use clscope_report::{ArgumentShape, LaunchShape};

use crate::solver::{Answer, Session};
use crate::term::{Term, Terms};
use crate::trace::Trace;
use crate::{Error, Problem};

/// Returns the launch with such scalars filled in, or None if there are none.
pub fn launch(
    problem: &Problem,
    session: Session,
    terms: &mut Terms,
    trace: &Trace,
) -> Result<Option<LaunchShape>, Error> {
    let assumed = terms.all(trace.initial_assumptions());
    let is_candidate = |&&(index, _, word): &&(u32, u64, Term)| {
        let bytes = u64::from(terms.width(word) / 8);
        problem.kernel.parameters[index as usize].kind == ParameterKind::Value { bytes }
            && terms.mentions(assumed, word)
    };
    let mut fixed: Vec<_> = trace.scalars.iter().filter(is_candidate).collect();
    if fixed.is_empty() {
        return Ok(None);
    }
    let Answer::Possible(values) = session.solve(terms, assumed)? else { return Ok(None) };
    while !fixed.is_empty() {
        let each: Vec<Term> = fixed.iter().map(|it| terms.is_not(it.2, values[&it.2])).collect();
        let differs = terms.any(&each);
        let other_input = terms.and(assumed, differs);
        match session.solve(terms, other_input)? {
            Answer::Possible(other) => fixed.retain(|it| other.get(&it.2) == values.get(&it.2)),
            Answer::Undecided => break,
            Answer::Impossible => {
                let mut launch = problem.launch.clone();
                for &(index, _, word) in fixed {
                    if let ArgumentShape::Value { bytes, .. } =
                        &mut launch.arguments[index as usize]
                    {
                        let count = terms.width(word) as usize / 8;
                        *bytes = Some(values[&word].to_le_bytes()[..count].to_vec());
                    }
                }
                return Ok(Some(launch));
            }
        }
    }
    Ok(None)
}
