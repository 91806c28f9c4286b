//! The stride test, a quick proof that each work-item accesses only bytes of its own.
//!
//! The test passes if every access has the same coefficients for the ids, and if each coefficient,
//! from the smallest upwards, is at least the span of all the smaller terms.

use std::collections::BTreeMap;

use clscope_ir::Space;

use super::expression::{GROUP, LOCAL, LOOPS, VARS, common_divisor};
use super::ranges::AccessRange;

/// A term of an address: `step` times a variable that runs from 0 to `last`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stride {
    step: u64,
    last: u64,
    is_id: bool,
}

pub(super) fn are_disjoint(ranges: &[AccessRange], space: Space) -> Option<()> {
    let steps = &ranges.first()?.expr.coefficients[..LOOPS];
    ranges.iter().all(|it| it.expr.coefficients[..LOOPS] == *steps).then_some(())?;
    // Only the work-items of one group share local memory.
    let ids = LOCAL..if space == Space::Local { GROUP } else { LOOPS };
    let id = |index: usize| Stride {
        step: steps[index].unsigned_abs(),
        last: ranges.iter().map(|it| it.maxima[index] as u64).max().unwrap_or(0),
        is_id: true,
    };
    let mut strides: Vec<Stride> = ids.map(id).filter(|it| it.last > 0).collect();
    let Some(finest) = strides.iter().map(|it| it.step).min() else { return Some(()) };

    let (mut extents, mut loops) = (Vec::new(), BTreeMap::<u64, u64>::new());
    for range in ranges {
        let (start, own) = iterations(range)?;
        extents.push((start, range.bytes));
        for (step, last) in own {
            let known = loops.entry(step).or_default();
            *known = last.max(*known);
        }
    }
    let (mut span, gaps) = fold_extents(extents, finest)?;
    strides.extend(loops.into_iter().chain(gaps).map(|(step, last)| Stride {
        step,
        last,
        is_id: false,
    }));
    strides.retain(|it| it.last > 0);
    strides.sort_unstable();
    for Stride { step, last, is_id } in strides {
        (step >= span || step < finest && !is_id).then_some(())?;
        span = span.checked_add(step.checked_mul(last)?)?;
    }
    Some(())
}

/// An access's lowest offset for work-item 0, and for each loop step the most times that the step
/// is added.
fn iterations(range: &AccessRange) -> Option<(i64, BTreeMap<u64, u64>)> {
    let (mut start, mut loops) = (range.expr.constant, BTreeMap::<u64, u64>::new());
    for index in (LOOPS..VARS).filter(|&index| range.expr.coefficients[index] != 0) {
        let (step, last) = (range.expr.coefficients[index], range.maxima[index]);
        start = start.checked_add(step.min(0).checked_mul(last)?)?;
        let known = loops.entry(step.unsigned_abs()).or_default();
        *known = known.checked_add(last as u64)?;
    }
    Some((start, loops))
}

/// Treats extents that lie at least `near` apart, such as those of an unrolled loop, as iterations
/// of one loop. Returns the span of one iteration, and that loop's step and last iteration.
fn fold_extents(mut extents: Vec<(i64, u64)>, near: u64) -> Option<(u64, Option<(u64, u64)>)> {
    extents.sort_unstable();
    let lowest = extents.first()?.0;
    let (mut run, mut span, mut step) = (lowest, 0, 0);
    for (start, bytes) in extents {
        if start.abs_diff(run) >= near {
            (run, step) = (start, common_divisor(step, start.abs_diff(lowest)));
        }
        span = span.max(start.abs_diff(run).checked_add(bytes)?);
    }
    Some((span, run.abs_diff(lowest).checked_div(step).map(|last| (step, last))))
}
