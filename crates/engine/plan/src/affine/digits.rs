//! Splits ids into digits, so that their quotients, remainders and bits have forms too.

use clscope_base::NdRange;

use super::Prover;
use super::form::{Form, GLOBAL, GROUP, LOCAL, LOOPS, Lasts};

/// Of the runs of ones in a mask.
const MOST_RUNS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Id {
    Local,
    Group,
    /// Less its offset.
    Global,
}

/// One count's part in an id.
#[derive(Clone, Copy)]
struct Digit {
    id: Id,
    axis: usize,
    weight: i64,
    last: i64,
}

/// What the first counts stand for. No two work-items have the same values of them all.
#[derive(Clone, Copy)]
pub(super) struct Digits {
    counts: [Option<Digit>; LOOPS],
    /// The counts are the local and group ids themselves, and those for global ids are free.
    pub are_whole: bool,
}

/// A count is to become two: its remainder and its quotient by this.
#[derive(Clone, Copy)]
pub(super) struct Split {
    count: usize,
    radix: i64,
}

impl Digits {
    pub fn local_and_group(range: &NdRange) -> Digits {
        let mut digits = Digits { counts: [None; LOOPS], are_whole: true };
        digits.add(LOCAL, Id::Local, range.local);
        digits.add(GROUP, Id::Group, range.group_counts());
        digits
    }

    /// For a divisor that doesn't go with the size of a group.
    pub fn global(range: &NdRange) -> Digits {
        let mut digits = Digits { counts: [None; LOOPS], are_whole: false };
        digits.add(GLOBAL, Id::Global, range.global);
        digits
    }

    fn add(&mut self, first: usize, id: Id, sizes: [u64; 3]) {
        for axis in (0..3).filter(|&axis| sizes[axis] > 1) {
            self.counts[first + axis] =
                Some(Digit { id, axis, weight: 1, last: sizes[axis] as i64 - 1 });
        }
    }

    /// None if no count is free.
    pub fn after(mut self, Split { count, radix }: Split) -> Option<Digits> {
        let (whole, free) = (self.counts[count]?, self.counts.iter().position(Option::is_none)?);
        self.counts[count] = Some(Digit { last: radix - 1, ..whole });
        self.counts[free] =
            Some(Digit { weight: whole.weight * radix, last: whole.last / radix, ..whole });
        Some(Digits { are_whole: false, ..self })
    }

    pub fn lasts(&self) -> Lasts {
        std::array::from_fn(|count| self.digit(count).map_or(0, |digit| digit.last))
    }

    fn digit(&self, count: usize) -> Option<Digit> {
        *self.counts.get(count)?
    }

    pub fn is_part_of(&self, id: Id, count: usize) -> bool {
        self.digit(count).is_some_and(|digit| digit.id == id)
    }

    /// The part of an id that these digits make.
    pub fn sum(&self, id: Id, axis: u8) -> Form {
        let weight = |count| {
            let digit = self.digit(count).filter(|it| (it.id, it.axis) == (id, axis.into()));
            digit.map_or(0, |digit| digit.weight)
        };
        Form { constant: 0, steps: std::array::from_fn(weight) }
    }

    /// None where the global id is not made of the others.
    pub fn id(&self, id: Id, axis: u8) -> Option<Form> {
        let is_global = (0..LOOPS).any(|count| self.is_part_of(Id::Global, count));
        (!is_global).then(|| self.sum(id, axis))
    }
}

impl Prover<'_> {
    /// The quotient, rounded down, and the remainder. Failing that, it asks for a split.
    pub(super) fn divide(&mut self, form: Form, divisor: i64) -> Option<(Form, Form)> {
        let lasts = &self.known.lasts;
        let steps = form.steps.map(|step| if step % divisor == 0 { 0 } else { step });
        let rest = Form { constant: form.constant.rem_euclid(divisor), steps };
        if let Some(rest) = rest.within(0, divisor - 1, lasts) {
            return Some((form.minus(rest)?.over(divisor)?, rest));
        }
        let split = |count: usize| {
            let step =
                Some(steps[count].checked_abs()?).filter(|&it| it != 0 && divisor % it == 0)?;
            Some(Split { count, radix: divisor / step }).filter(|it| it.radix <= lasts[count])
        };
        self.wanted = self.wanted.or((0..LOOPS).find_map(split));
        None
    }

    /// The bits that a mask keeps, in a value of this width.
    pub(super) fn masked(&mut self, form: Form, mask: u64, width: u32) -> Option<Form> {
        let mut below = |bit: u32| match bit {
            _ if bit == width => Some(form),
            63.. => None,
            _ => Some(self.divide(form, 1 << bit)?.1),
        };
        let (mut kept, mut left) = (Form::of(0), mask);
        for _ in 0..MOST_RUNS {
            if left != 0 {
                let start = left.trailing_zeros();
                let end = start + (left >> start).trailing_ones();
                kept = kept.plus(below(end)?.minus(below(start)?)?)?;
                left &= u64::MAX.checked_shl(end).unwrap_or(0);
            }
        }
        (left == 0).then_some(kept)
    }
}
