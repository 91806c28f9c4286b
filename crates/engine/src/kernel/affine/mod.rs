//! Proves, for one launch, that no work-item writes a byte that another touches.
//!
//! Each offset is worked out as a [`Form`] in the ids and the iterations of loops, using the
//! launch's sizes and scalars. A value's form equals it modulo 2 to the power of its width.

mod apart;
mod conditions;
mod digits;
mod form;
mod loops;
mod pairs;
mod reach;
mod stretches;
mod values;

use clscope_ir::{Block, Space, Value};
use rustc_hash::FxHashMap;

use super::sharing::Touch;
use super::{Binding, Kernel};
use crate::{Argument, NdRange};
use digits::{Digits, Id, Split};
use form::{Form, GLOBAL, LOOPS, Lasts};
use reach::Reach;
use stretches::{Pins, Stretch};

/// Of the forms that one launch works out, and of the pairs of accesses that it looks at.
const MOST_FORMS: u32 = 8000;
const MOST_PAIRS: u32 = 1000;

pub(super) struct Prover<'a> {
    kernel: &'a Kernel,
    range: &'a NdRange,
    arguments: &'a [Argument],
    bindings: &'a [Binding],
    digits: Digits,
    /// The first split that would have given some value a form.
    wanted: Option<Split>,
    pins: Option<Pins>,
    known: Known,
    depth: u32,
    forms_left: u32,
    pairs_left: u32,
}

#[derive(Clone, Default)]
struct Known {
    forms: FxHashMap<Value, Option<Form>>,
    /// By its header, the count of each loop that has been looked at.
    loops: FxHashMap<Block, Option<usize>>,
    lasts: Lasts,
    /// How many are in use.
    counts: usize,
}

impl<'a> Prover<'a> {
    pub fn new(
        kernel: &'a Kernel,
        range: &'a NdRange,
        arguments: &'a [Argument],
        bindings: &'a [Binding],
    ) -> Prover<'a> {
        let mut prover = Prover {
            digits: Digits::local_and_group(range),
            wanted: None,
            pins: None,
            known: Known::default(),
            depth: 0,
            forms_left: MOST_FORMS,
            pairs_left: MOST_PAIRS,
            kernel,
            range,
            arguments,
            bindings,
        };
        prover.forget();
        prover
    }

    /// The quick proof, which takes a few microseconds.
    pub fn keeps_apart(&mut self, touches: &[Touch], space: Space) -> bool {
        // Most kernels need no look at their branches, which takes longer.
        [false, true].into_iter().any(|narrows| {
            let reaches = touches.iter().map(|touch| self.reach(touch, space, narrows));
            let reaches: Option<Vec<Reach>> = reaches.collect();
            reaches.and_then(|reaches| apart::are_apart(&reaches, space)).is_some()
        })
    }

    pub fn keeps_apart_thoroughly(&mut self, touches: &[Touch], space: Space) -> bool {
        let stretches = match space {
            Space::Local => self.stretches(touches),
            _ => Some(vec![touches.iter().map(|touch| (touch, None)).collect()]),
        };
        let bases = [Digits::local_and_group(self.range), Digits::global(self.range)];
        let tried = &bases[..if space == Space::Local { 1 } else { 2 }];
        let is_proved = |stretch: &Stretch| {
            !stretch.iter().any(|(touch, _)| touch.writes)
                || tried.iter().any(|&digits| self.prove_with_splits(stretch, digits, space))
        };
        let is_proved = stretches.is_some_and(|all| all.iter().all(is_proved));
        (self.digits, self.pins) = (bases[0], None);
        self.forget();
        is_proved
    }

    fn prove_with_splits(&mut self, stretch: &Stretch, digits: Digits, space: Space) -> bool {
        (self.digits, self.wanted) = (digits, None);
        self.forget();
        self.prove_in_pairs(stretch, space).is_some() || {
            let finer = self.wanted.and_then(|split| digits.after(split));
            finer.is_some_and(|finer| self.prove_with_splits(stretch, finer, space))
        }
    }

    fn prove_in_pairs(&mut self, stretch: &Stretch, space: Space) -> Option<()> {
        let mut reaches = Vec::new();
        for (touch, pins) in stretch {
            self.pin(pins.as_ref());
            let reach = self.reach(touch, space, true)?;
            if !reaches.contains(&reach) {
                reaches.push(reach);
            }
        }
        let is_common = |count| space == Space::Local && self.digits.is_part_of(Id::Group, count);
        pairs::never_meet(&reaches, is_common, &mut self.pairs_left)
    }

    fn forget(&mut self) {
        self.known.forms.clear();
        self.known.loops.clear();
        (self.known.lasts, self.known.counts) = (self.digits.lasts(), LOOPS);
        if self.digits.are_whole {
            let lasts = self.range.global.map(|size| size as i64 - 1);
            self.known.lasts[GLOBAL..LOOPS].copy_from_slice(&lasts);
        }
    }
}
