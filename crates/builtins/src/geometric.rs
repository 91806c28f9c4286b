//! The geometric functions: dot and cross products, lengths and normalisation.

use clscope_ir::Type;

use crate::call::{Call, Lanes, is_real};
use crate::float::{fmax, is_infinite};
use crate::term::Term;
use crate::{Error, require};

/// Whether squares may overflow and underflow, as they may in the `fast_` functions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Range {
    Reduced,
    Full,
}

/// The widened operands, which must have equally many lanes of the result's lane type.
fn operands<'a, const N: usize>(call: &Call<'a>) -> Result<[Vec<Term<'a>>; N], Error> {
    let vectors = call.vectors::<N>()?;
    let alike = |vector: &&[Term]| vector[0].ty == call.ty && vector.len() == vectors[0].len();
    require(is_real(call.ty) && vectors.iter().all(alike))?;
    Ok(vectors.map(|vector| vector.iter().map(|lane| lane.widen()).collect()))
}

fn sum_of_products<'a>(x: &[Term<'a>], y: &[Term<'a>]) -> Term<'a> {
    x.iter().zip(y).skip(1).fold(x[0] * y[0], |sum, (&x, &y)| sum + x * y)
}

/// Widens or scales a vector so that its squares neither overflow nor underflow. Also returns the
/// scale factor, a power of two, if there is one.
fn in_range<'a>(vector: &[Term<'a>], range: Range) -> (Vec<Term<'a>>, Option<Term<'a>>) {
    if range == Range::Reduced {
        return (vector.to_vec(), None);
    }
    if vector[0].ty == Type::F32 {
        return (vector.iter().map(|lane| lane.to_double()).collect(), None);
    }
    let largest = vector[1..].iter().fold(vector[0].abs(), |most, x| fmax([most, x.abs()]));
    let scale = largest.above(2f64.powi(400)).select(largest.like(2f64.powi(-600)), 1.0);
    let scale = scale.replace_if(largest.below(2f64.powi(-400)), 2f64.powi(600));
    (vector.iter().map(|&lane| lane * scale).collect(), Some(scale))
}

fn norm<'a>(call: &Call<'a>, vector: &[Term<'a>], range: Range) -> Lanes<'a> {
    let (vector, scale) = in_range(vector, range);
    let norm = sum_of_products(&vector, &vector).sqrt();
    Ok(vec![scale.map_or(norm, |scale| norm / scale).round_to(call.ty)])
}

pub fn dot<'a>(call: &Call<'a>) -> Lanes<'a> {
    let [x, y] = operands(call)?;
    Ok(vec![sum_of_products(&x, &y).narrow(call.ty)])
}

pub fn cross<'a>(call: &Call<'a>) -> Lanes<'a> {
    let [x, y] = operands(call)?;
    require(matches!(call.lanes, 3 | 4) && x.len() == call.lanes)?;
    let minor = |i: usize, j: usize| (x[i] * y[j] - x[j] * y[i]).narrow(call.ty);
    Ok([minor(1, 2), minor(2, 0), minor(0, 1), x[0].constant(call.ty, 0)][..call.lanes].to_vec())
}

pub fn length<'a>(call: &Call<'a>, range: Range) -> Lanes<'a> {
    let [vector] = operands(call)?;
    norm(call, &vector, range)
}

pub fn distance<'a>(call: &Call<'a>, range: Range) -> Lanes<'a> {
    let [x, y] = operands(call)?;
    norm(call, &x.iter().zip(&y).map(|(&x, &y)| x - y).collect::<Vec<_>>(), range)
}

pub fn normalize<'a>(call: &Call<'a>, range: Range) -> Lanes<'a> {
    let [mut vector] = operands(call)?;
    require(vector.len() == call.lanes)?;
    if range == Range::Full {
        // If any lane is infinite, infinite lanes count as 1 and finite lanes as 0.
        let no = vector[0].constant(Type::Bool, 0);
        let any_infinite = vector.iter().fold(no, |any, &lane| any | is_infinite(lane));
        for lane in &mut vector {
            let unit = is_infinite(*lane).select(lane.like(1.0).with_sign_of(*lane), *lane * 0.0);
            *lane = lane.replace_if(any_infinite, unit);
        }
    }
    let (scaled, scale) = in_range(&vector, range);
    let square = sum_of_products(&scaled, &scaled);
    let norm = square.sqrt().replace_if(square.equals(0.0), 1.0);
    let Some(scale) = scale else {
        return Ok(scaled.iter().map(|&lane| (lane / norm).round_to(call.ty)).collect());
    };
    // Scale down last, or a small lane in a vector with a huge one would underflow.
    let (up, down) =
        (scale.replace_if(scale.below(1.0), 1.0), scale.replace_if(scale.above(1.0), 1.0));
    Ok(vector.iter().map(|&lane| lane * up / norm * down).collect())
}
