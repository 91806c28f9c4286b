//! Linear forms: a constant plus multiples of counts, each of which runs from 0 to a known last.

use clscope_ir::Type;

/// Where each kind of count starts. Until ids are split, the first three have one for each axis.
pub(super) const LOCAL: usize = 0;
pub(super) const GROUP: usize = 3;
/// The global id less its offset. Only [`Form::with_global_id`] puts anything here.
pub(super) const GLOBAL: usize = 6;
/// The iterations of loops.
pub(super) const LOOPS: usize = 9;
pub(super) const COUNTS: usize = LOOPS + 7;

/// The largest value of each count.
pub(super) type Lasts = [i64; COUNTS];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Form {
    pub constant: i64,
    pub steps: [i64; COUNTS],
}

impl Form {
    pub fn of(constant: i64) -> Form {
        Form { constant, steps: [0; COUNTS] }
    }

    pub fn count(index: usize, step: i64) -> Form {
        let mut form = Form::of(0);
        form.steps[index] = step;
        form
    }

    pub fn as_constant(self) -> Option<i64> {
        (self.steps == [0; COUNTS]).then_some(self.constant)
    }

    fn zip(self, other: Form, join: impl Fn(i64, i64) -> Option<i64>) -> Option<Form> {
        let mut form = Form::of(join(self.constant, other.constant)?);
        for index in 0..COUNTS {
            form.steps[index] = join(self.steps[index], other.steps[index])?;
        }
        Some(form)
    }

    pub fn plus(self, other: Form) -> Option<Form> {
        self.zip(other, i64::checked_add)
    }

    pub fn minus(self, other: Form) -> Option<Form> {
        self.zip(other, i64::checked_sub)
    }

    pub fn times(self, factor: i64) -> Option<Form> {
        self.zip(self, |term, _| term.checked_mul(factor))
    }

    pub fn over(self, divisor: i64) -> Option<Form> {
        self.zip(self, |term, _| (term % divisor == 0).then_some(term / divisor))
    }

    /// The least and the most that it can be.
    fn range(self, lasts: &Lasts) -> Option<(i64, i64)> {
        let (mut least, mut most) = (self.constant, self.constant);
        for (step, &last) in self.steps.into_iter().zip(lasts) {
            let bound = if step < 0 { &mut least } else { &mut most };
            *bound = bound.checked_add(step.checked_mul(last)?)?;
        }
        Some((least, most))
    }

    pub fn within(self, low: i64, high: i64, lasts: &Lasts) -> Option<Form> {
        let (least, most) = self.range(lasts)?;
        (low <= least && most <= high).then_some(self)
    }

    /// The form, if it never wraps around in this type, read as signed or unsigned.
    pub fn exactly(self, ty: Type, signed: bool, lasts: &Lasts) -> Option<Form> {
        let largest = (ty.mask() >> u32::from(signed || ty == Type::I64)) as i64;
        self.within(if signed { !largest } else { 0 }, largest, lasts)
    }

    /// The last value of a count at which the form can be at most zero. It may be negative.
    pub fn limit_on(mut self, index: usize, lasts: &Lasts) -> Option<i64> {
        let step = Some(std::mem::take(&mut self.steps[index])).filter(|&step| step > 0)?;
        Some(self.range(lasts)?.0.checked_neg()?.div_euclid(step))
    }

    /// The first value of a count at which the form can be at most zero.
    pub fn floor_on(mut self, index: usize, lasts: &Lasts) -> Option<i64> {
        self.steps[index] = self.steps[index].checked_neg()?;
        self.limit_on(index, lasts)?.checked_neg()
    }

    /// For a form that is never negative, one that is at most zero where this is not zero.
    pub fn as_positive(self, lasts: &Lasts) -> Option<Form> {
        Form::of(1).minus(self.within(0, i64::MAX, lasts)?)
    }

    /// The same form in terms of an axis's global id, if its local and group ids make one.
    pub fn with_global_id(mut self, axis: usize, group_size: i64) -> Option<Form> {
        let step = std::mem::take(&mut self.steps[LOCAL + axis]);
        self.steps[GLOBAL + axis] = step;
        let group_step = std::mem::take(&mut self.steps[GROUP + axis]);
        (step.checked_mul(group_size)? == group_step).then_some(self)
    }
}

pub(super) fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
