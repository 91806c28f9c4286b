//! IR values with Rust's operators, so that an expansion reads as its formula.

use std::cell::{RefCell, RefMut};
use std::ops;

use clscope_ir::{BinaryOp, Builder, Comparison, Conversion, Native, Op, Type, UnaryOp, Value};

/// A builder that several terms share. As a trait object it spares `Term` a second lifetime.
pub trait SharedBuilder {
    fn builder(&self) -> RefMut<'_, Builder>;
}

impl SharedBuilder for RefCell<&mut Builder> {
    fn builder(&self) -> RefMut<'_, Builder> {
        RefMut::map(self.borrow_mut(), |builder| &mut **builder)
    }
}

#[derive(Clone, Copy)]
pub struct Term<'a> {
    shared: &'a dyn SharedBuilder,
    pub value: Value,
    pub ty: Type,
}

/// A term, or a Rust number that becomes a constant of the other operand's type.
pub trait Operand<'a> {
    fn typed_as(self, other: Term<'a>) -> Term<'a>;
}

impl<'a> Operand<'a> for Term<'a> {
    fn typed_as(self, _: Term<'a>) -> Term<'a> {
        self
    }
}

impl<'a> Operand<'a> for u64 {
    fn typed_as(self, other: Term<'a>) -> Term<'a> {
        other.constant(other.ty, self)
    }
}

impl<'a> Operand<'a> for f64 {
    fn typed_as(self, other: Term<'a>) -> Term<'a> {
        other.build(|builder| builder.float(other.ty, self))
    }
}

/// Whether an integer is treated as signed or as unsigned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    pub fn pick<T>(self, signed: T, unsigned: T) -> T {
        if self == Sign::Signed { signed } else { unsigned }
    }

    /// The bits of the largest value of `ty`.
    pub fn largest(self, ty: Type) -> u64 {
        ty.mask() >> self.pick(1, 0)
    }
}

impl<'a> Term<'a> {
    pub fn new(shared: &'a dyn SharedBuilder, value: Value) -> Self {
        Term { shared, value, ty: shared.builder().ty(value) }
    }

    pub fn builder(self) -> RefMut<'a, Builder> {
        self.shared.builder()
    }

    /// Wraps another value of the same function as a term.
    pub fn sibling(self, value: Value) -> Self {
        Term::new(self.shared, value)
    }

    pub fn build(self, make: impl FnOnce(&mut Builder) -> Value) -> Self {
        let value = make(&mut self.builder());
        self.sibling(value)
    }

    pub fn constant(self, ty: Type, bits: u64) -> Self {
        self.build(|builder| builder.constant(ty, bits))
    }

    /// A constant of this term's type.
    pub fn like(self, number: impl Operand<'a>) -> Self {
        number.typed_as(self)
    }

    pub fn width(self) -> u64 {
        self.ty.bits().into()
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        self.build(|builder| builder.unary(op, self.value))
    }

    pub fn binary(self, op: BinaryOp, other: impl Operand<'a>) -> Self {
        let other = other.typed_as(self);
        self.build(|builder| builder.binary(op, self.value, other.value))
    }

    pub fn compare(self, test: Comparison, other: impl Operand<'a>) -> Self {
        let other = other.typed_as(self);
        self.build(|builder| builder.compare(test, self.value, other.value))
    }

    pub fn equals(self, other: impl Operand<'a>) -> Self {
        self.compare(if self.ty.is_float() { Comparison::FEq } else { Comparison::Eq }, other)
    }

    pub fn differs(self, other: impl Operand<'a>) -> Self {
        self.compare(if self.ty.is_float() { Comparison::FNe } else { Comparison::Ne }, other)
    }

    /// `self < other`. Integers are compared as unsigned.
    pub fn below(self, other: impl Operand<'a>) -> Self {
        self.compare(if self.ty.is_float() { Comparison::FLt } else { Comparison::ULt }, other)
    }

    pub fn above(self, other: impl Operand<'a>) -> Self {
        other.typed_as(self).below(self)
    }

    /// Whether the most significant bit is set. The other bits may be undefined.
    pub fn top_bit(self) -> Self {
        (self.bits() >> (self.width() - 1)).differs(0)
    }

    pub fn select(self, yes: Self, no: impl Operand<'a>) -> Self {
        let no = no.typed_as(yes);
        self.build(|builder| builder.select(self.value, yes.value, no.value))
    }

    /// This term, or the replacement where the condition holds.
    pub fn replace_if(self, condition: Self, replacement: impl Operand<'a>) -> Self {
        condition.select(replacement.typed_as(self), self)
    }

    pub fn abs(self) -> Self {
        self.unary(UnaryOp::FAbs)
    }

    pub fn sqrt(self) -> Self {
        self.unary(UnaryOp::Sqrt)
    }

    pub fn with_sign_of(self, other: Self) -> Self {
        self.binary(BinaryOp::CopySign, other)
    }

    pub fn fused(self, factor: Self, addend: Self) -> Self {
        self.build(|builder| builder.emit(Op::Fma, &values(&[self, factor, addend]), self.ty))
    }

    pub fn convert(self, how: Conversion, to: Type) -> Self {
        self.build(|builder| builder.convert(how, self.value, to))
    }

    pub fn resize(self, to: Type, sign: Sign) -> Self {
        self.build(|builder| builder.resize(self.value, to, sign == Sign::Signed))
    }

    pub fn bitcast(self, to: Type) -> Self {
        self.convert(Conversion::Bitcast, to)
    }

    pub fn bits(self) -> Self {
        self.bitcast(self.ty.as_integer())
    }
}

pub fn values(terms: &[Term]) -> Vec<Value> {
    terms.iter().map(|term| term.value).collect()
}

pub fn call_native<'a>(native: &'static Native, operands: &[Term<'a>]) -> Term<'a> {
    operands[0].build(|builder| builder.native(native, &values(operands)))
}

macro_rules! operators {
    ($($trait:ident $method:ident: $integer:ident $float:ident,)*) => {$(
        impl<'a, T: Operand<'a>> ops::$trait<T> for Term<'a> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                let op = if self.ty.is_float() { BinaryOp::$float } else { BinaryOp::$integer };
                self.binary(op, other)
            }
        }
    )*};
}

operators! {
    Add add: Add FAdd,
    Sub sub: Sub FSub,
    Mul mul: Mul FMul,
    Div div: UDiv FDiv,
    BitAnd bitand: And And,
    BitOr bitor: Or Or,
    BitXor bitxor: Xor Xor,
    Shl shl: Shl Shl,
    Shr shr: LShr LShr,
}

impl ops::Not for Term<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self ^ u64::MAX
    }
}
