//! Affine expressions: a constant plus multiples of variables, each of which runs from 0 to a known
//! maximum.

use clscope_ir::Type;

/// The index of the first local id variable. Until an id is split, the local, group and global ids
/// each have one variable for each axis.
pub(super) const LOCAL: usize = 0;
pub(super) const GROUP: usize = 3;
/// The index of the first variable for the global id minus its offset.
pub(super) const GLOBAL: usize = 6;
/// The index of the first variable that numbers a loop's iterations.
pub(super) const LOOPS: usize = 9;
pub(super) const VARS: usize = LOOPS + 7;

/// The largest value of each variable.
pub(super) type Maxima = [i64; VARS];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Affine {
    pub constant: i64,
    pub coefficients: [i64; VARS],
}

impl Affine {
    pub fn of(constant: i64) -> Affine {
        Affine { constant, coefficients: [0; VARS] }
    }

    pub fn var(index: usize, step: i64) -> Affine {
        let mut expr = Affine::of(0);
        expr.coefficients[index] = step;
        expr
    }

    pub fn as_constant(self) -> Option<i64> {
        (self.coefficients == [0; VARS]).then_some(self.constant)
    }

    fn zip(self, other: Affine, join: impl Fn(i64, i64) -> Option<i64>) -> Option<Affine> {
        let mut expr = Affine::of(join(self.constant, other.constant)?);
        for index in 0..VARS {
            expr.coefficients[index] = join(self.coefficients[index], other.coefficients[index])?;
        }
        Some(expr)
    }

    pub fn plus(self, other: Affine) -> Option<Affine> {
        self.zip(other, i64::checked_add)
    }

    pub fn minus(self, other: Affine) -> Option<Affine> {
        self.zip(other, i64::checked_sub)
    }

    pub fn times(self, factor: i64) -> Option<Affine> {
        self.zip(self, |term, _| term.checked_mul(factor))
    }

    /// The same expression modulo a number, with every term below that number and none negative.
    pub fn modulo(self, modulus: i64) -> Affine {
        let reduce = |term: i64| term.rem_euclid(modulus);
        Affine { constant: reduce(self.constant), coefficients: self.coefficients.map(reduce) }
    }

    pub fn over(self, divisor: i64) -> Option<Affine> {
        self.zip(self, |term, _| (term % divisor == 0).then_some(term / divisor))
    }

    /// The expression's least and greatest values.
    fn range(self, maxima: &Maxima) -> Option<(i64, i64)> {
        let (mut least, mut most) = (self.constant, self.constant);
        for (step, &last) in self.coefficients.into_iter().zip(maxima) {
            let bound = if step < 0 { &mut least } else { &mut most };
            *bound = bound.checked_add(step.checked_mul(last)?)?;
        }
        Some((least, most))
    }

    pub fn within(self, low: i64, high: i64, maxima: &Maxima) -> Option<Affine> {
        let (least, most) = self.range(maxima)?;
        (low <= least && most <= high).then_some(self)
    }

    /// The expression, if its value always fits in this type, read as signed or unsigned.
    pub fn without_wrapping(self, ty: Type, signed: bool, maxima: &Maxima) -> Option<Affine> {
        let largest = (ty.mask() >> u32::from(signed || ty == Type::I64)) as i64;
        self.within(if signed { !largest } else { 0 }, largest, maxima)
    }

    /// The greatest value of the variable `index` for which the expression can be at most zero. The
    /// result may be negative. None unless the variable's coefficient is positive.
    pub fn limit_on(mut self, index: usize, maxima: &Maxima) -> Option<i64> {
        let step = Some(std::mem::take(&mut self.coefficients[index])).filter(|&step| step > 0)?;
        Some(self.range(maxima)?.0.checked_neg()?.div_euclid(step))
    }

    /// The least value of the variable `index` for which the expression can be at most zero. None
    /// unless the variable's coefficient is negative.
    pub fn floor_on(mut self, index: usize, maxima: &Maxima) -> Option<i64> {
        self.coefficients[index] = self.coefficients[index].checked_neg()?;
        self.limit_on(index, maxima)?.checked_neg()
    }

    /// Turns `self != 0` into the form `e <= 0` and returns `e`. None if `self` can be negative.
    pub fn as_positive(self, maxima: &Maxima) -> Option<Affine> {
        Affine::of(1).minus(self.within(0, i64::MAX, maxima)?)
    }

    /// The same expression in terms of an axis's global id. None unless the coefficients of the
    /// local and group ids combine into one.
    pub fn with_global_id(mut self, axis: usize, group_size: i64) -> Option<Affine> {
        let step = std::mem::take(&mut self.coefficients[LOCAL + axis]);
        self.coefficients[GLOBAL + axis] = step;
        let group_step = std::mem::take(&mut self.coefficients[GROUP + axis]);
        (step.checked_mul(group_size)? == group_step).then_some(self)
    }
}

pub(super) fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
