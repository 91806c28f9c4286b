//! Decides whether the forms of a set of accesses give each work-item bytes of its own.
//!
//! They do if all have the same multiples of the ids, and if each multiple, from the smallest id's
//! upwards, steps over all that the smaller ones span.

use std::collections::BTreeMap;

use clscope_ir::Space;

use super::Prover;
use super::conditions::{Fact, narrow};
use super::form::{COUNTS, Form, GLOBAL, GROUP, LOCAL, LOOPS, Lasts};
use crate::kernel::sharing::Touch;

/// The bytes of one access: from its form, for each value of the counts up to its own lasts.
struct Reach {
    form: Form,
    bytes: u64,
    lasts: Lasts,
}

/// A distance that is added from 0 to `last` times.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stride {
    step: u64,
    last: u64,
    is_id: bool,
}

impl Prover<'_> {
    pub fn keeps_apart(&mut self, touches: &[Touch], space: Space) -> bool {
        let Some(forms) =
            touches.iter().map(|it| self.form(it.pointer)).collect::<Option<Vec<_>>>()
        else {
            return false;
        };
        // Most kernels need no look at their branches, which takes longer.
        [false, true].into_iter().any(|uses_branches| {
            let reach = |(touch, &form)| self.reach(touch, form, space, uses_branches);
            let reaches: Option<Vec<Reach>> = touches.iter().zip(&forms).map(reach).collect();
            reaches.and_then(|reaches| are_apart(&reaches, space)).is_some()
        })
    }

    fn reach(&mut self, touch: &Touch, form: Form, space: Space, narrows: bool) -> Option<Reach> {
        let mut facts = Vec::new();
        if narrows {
            self.facts_in(touch.block, self.kernel.function.entry(), &mut facts);
        }
        let (mut lasts, sizes) = (self.known.lasts, self.range.local.map(|size| size as i64));
        let mut form = form.within(i64::MIN / 4, i64::MAX / 4, &lasts)?;
        for fact in facts {
            let Fact::AtMostZero(bound) = fact else { continue };
            narrow(&mut lasts, bound);
            let global = (0..3).filter_map(|axis| bound.with_global_id(axis, sizes[axis]));
            global.for_each(|bound| narrow(&mut lasts, bound));
        }
        for axis in (0..3).filter(|_| space != Space::Local) {
            if let Some(joined) = form.with_global_id(axis, sizes[axis]) {
                let [local, group] = [LOCAL, GROUP].map(|at| std::mem::take(&mut lasts[at + axis]));
                let last = group.checked_mul(sizes[axis])?.checked_add(local)?;
                (form, lasts[GLOBAL + axis]) = (joined, lasts[GLOBAL + axis].min(last));
            } else {
                lasts[GLOBAL + axis] = 0;
            }
        }
        Some(Reach { form, bytes: touch.bytes, lasts })
    }
}

fn are_apart(reaches: &[Reach], space: Space) -> Option<()> {
    let steps = &reaches.first()?.form.steps[..LOOPS];
    reaches.iter().all(|it| it.form.steps[..LOOPS] == *steps).then_some(())?;
    // Only the work-items of one group share local memory.
    let ids = LOCAL..if space == Space::Local { GROUP } else { LOOPS };
    let id = |index: usize| Stride {
        step: steps[index].unsigned_abs(),
        last: reaches.iter().map(|it| it.lasts[index] as u64).max().unwrap_or(0),
        is_id: true,
    };
    let mut strides: Vec<Stride> = ids.map(id).filter(|it| it.last > 0).collect();
    let Some(finest) = strides.iter().map(|it| it.step).min() else { return Some(()) };

    let (mut extents, mut loops) = (Vec::new(), BTreeMap::<u64, u64>::new());
    for reach in reaches {
        let (start, own) = iterations(reach)?;
        extents.push((start, reach.bytes));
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

/// An access's lowest start for work-item 0, and for each step how often its loops add it.
fn iterations(reach: &Reach) -> Option<(i64, BTreeMap<u64, u64>)> {
    let (mut start, mut loops) = (reach.form.constant, BTreeMap::<u64, u64>::new());
    for index in (LOOPS..COUNTS).filter(|&index| reach.form.steps[index] != 0) {
        let (step, last) = (reach.form.steps[index], reach.lasts[index]);
        start = start.checked_add(step.min(0).checked_mul(last)?)?;
        let known = loops.entry(step.unsigned_abs()).or_default();
        *known = known.checked_add(last as u64)?;
    }
    Some((start, loops))
}

/// Takes extents that lie far apart, as those of an unrolled loop do, for the iterations of a loop.
/// Gives the span of one iteration, and that loop's step and last.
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

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
