//! Proves, for one launch, that no work-item writes a byte that another touches.
//!
//! Each offset is worked out as a [`Form`] in the ids and the iterations of loops, using the
//! launch's sizes and scalars. A value's form equals it modulo 2 to the power of its width.

mod apart;
mod conditions;
mod digits;
mod form;
mod intervals;
mod loops;
mod pairs;
mod reach;
mod values;

use clscope_analysis::{Kernel, StaticAccess};
use clscope_base::{Argument, Binding, NdRange};
use clscope_ir::{Block, Space, Value};
use clscope_race::Memory;
use rustc_hash::FxHashMap;

use digits::{Digits, Id, Split};
use form::{Form, GLOBAL, LOOPS, Lasts};
use intervals::{Interval, Pins};
use pairs::Relation;
use reach::Reach;

/// Of the forms that one launch works out, and of the pairs of accesses that it looks at.
const MOST_FORMS: u32 = 8000;
const MOST_PAIRS: u32 = 1000;

/// The pairs of work-items that a proof is about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Among {
    All,
    OneGroup,
    /// Those of different groups.
    Groups,
}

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
    pub fn keeps_apart(&mut self, touches: &[StaticAccess], space: Space) -> bool {
        // Most kernels need no look at their branches, which takes longer.
        [false, true].into_iter().any(|narrows| {
            let reaches =
                touches.iter().map(|touch| self.reach(touch, space != Space::Local, narrows));
            let reaches: Option<Vec<Reach>> = reaches.collect();
            reaches.and_then(|reaches| apart::are_apart(&reaches, space)).is_some()
        })
    }

    pub fn keeps_apart_thoroughly(&mut self, touches: &[StaticAccess], space: Space) -> bool {
        let bases = [Digits::local_and_group(self.range), Digits::global(self.range)];
        let whole: Interval = touches.iter().map(|touch| (touch, None)).collect();
        let is_proved = match space {
            Space::Local => self.prove_by_intervals(touches, Memory::Local),
            _ => {
                bases.into_iter().any(|digits| self.prove(&whole, digits, Among::All))
                    || self.kernel.sync.suspends && self.prove_by_intervals(touches, Memory::Global)
            }
        };
        self.start_over(bases[0]);
        is_proved
    }

    fn prove_by_intervals(&mut self, touches: &[StaticAccess], memory: Memory) -> bool {
        let digits = Digits::local_and_group(self.range);
        self.start_over(digits);
        self.intervals(touches, memory).is_some_and(|all| {
            all.iter().all(|interval| self.prove(interval, digits, Among::OneGroup))
                && (memory == Memory::Local || self.prove(&all.concat(), digits, Among::Groups))
        })
    }

    /// It splits the digits for as long as that may help.
    fn prove(&mut self, interval: &Interval, digits: Digits, among: Among) -> bool {
        self.start_over(digits);
        !interval.iter().any(|(touch, _)| touch.writes)
            || self.prove_in_pairs(interval, among).is_some()
            || {
                let finer = self.wanted.and_then(|split| digits.after(split));
                finer.is_some_and(|finer| self.prove(interval, finer, among))
            }
    }

    fn prove_in_pairs(&mut self, interval: &Interval, among: Among) -> Option<()> {
        let mut reaches = Vec::new();
        for (touch, pins) in interval {
            self.pin(pins.as_ref());
            let reach = self.reach(touch, among == Among::All, true)?;
            if !reaches.contains(&reach) {
                reaches.push(reach);
            }
        }
        let relation = |count| match (among, self.digits.is_part_of(Id::Group, count)) {
            (Among::OneGroup, true) => Relation::Same,
            (Among::Groups, false) => Relation::Any,
            _ => Relation::MayPart,
        };
        pairs::never_meet(&reaches, relation, &mut self.pairs_left)
    }

    fn start_over(&mut self, digits: Digits) {
        (self.digits, self.wanted, self.pins) = (digits, None, None);
        self.forget();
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
