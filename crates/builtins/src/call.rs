//! One call of a builtin. Checks the operands against a signature, and applies a function to each
//! lane.

use std::cell::RefCell;

use clscope_ir::{Builder, Type, Value};

use crate::math::Function;
use crate::term::{Term, values};
use crate::{Error, Shape, require};

pub type Lanes<'a> = Result<Vec<Term<'a>>, Error>;

const MAX_LANES: usize = 16;

pub struct Call<'a> {
    operands: Vec<Vec<Term<'a>>>,
    /// The type of each of the result's lanes.
    pub ty: Type,
    pub lanes: usize,
}

pub fn is_integer(ty: Type) -> bool {
    matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64)
}

/// Whether a type can be `half` (held in an `I16`), `float` or `double`.
pub fn is_real(ty: Type) -> bool {
    ty == Type::I16 || ty.is_float()
}

pub fn expand(
    builder: &mut Builder,
    operands: &[Vec<Value>],
    (ty, lanes): Shape,
    body: impl for<'a> FnOnce(&Call<'a>) -> Lanes<'a>,
) -> Result<Vec<Value>, Error> {
    let is_vector = |operand: &Vec<Value>| {
        (1..=MAX_LANES).contains(&operand.len())
            && operand.iter().all(|&lane| builder.ty(lane) == builder.ty(operand[0]))
    };
    require(operands.iter().all(is_vector))?;
    require(ty == Type::Void || (1..=MAX_LANES).contains(&lanes))?;
    let shared = RefCell::new(builder);
    let terms = |operand: &Vec<Value>| operand.iter().map(|&v| Term::new(&shared, v)).collect();
    let lanes = if ty == Type::Void { 0 } else { lanes };
    let call = Call { operands: operands.iter().map(terms).collect(), ty, lanes };
    let result = body(&call)?;
    require(result.len() >= lanes && result[..lanes].iter().all(|lane| lane.ty == ty))?;
    Ok(values(&result))
}

impl<'a> Call<'a> {
    /// The operands, if there are exactly `N`.
    pub fn vectors<const N: usize>(&self) -> Result<[&[Term<'a>]; N], Error> {
        require(self.operands.len() == N)?;
        Ok(std::array::from_fn(|index| &self.operands[index][..]))
    }

    /// This call without its last operand, and that operand, which must be a scalar of this type.
    pub fn split_last(&self, ty: Type) -> Result<(Call<'a>, Term<'a>), Error> {
        let (last, others) = self.operands.split_last().ok_or(Error::WrongOperands)?;
        Ok((Call { operands: others.to_vec(), ..*self }, scalar(last, ty)?))
    }

    /// Applies `function` to each lane, if the operands' types are `accepted`. A scalar operand is
    /// broadcast to every lane.
    pub fn map<const N: usize, T>(
        &self,
        accepted: impl FnOnce([Type; N]) -> bool,
        function: impl Fn([Term<'a>; N]) -> T,
    ) -> Result<Vec<T>, Error> {
        let operands = self.vectors::<N>()?;
        require(operands.iter().all(|operand| [1, self.lanes].contains(&operand.len())))?;
        require(self.lanes > 0 && accepted(operands.map(|operand| operand[0].ty)))?;
        let lane = |index| function(operands.map(|operand| operand[index % operand.len()]));
        Ok((0..self.lanes).map(lane).collect())
    }

    /// Maps a function whose operands and result are integers of one type.
    pub fn integers<const N: usize>(
        &self,
        function: impl Fn([Term<'a>; N]) -> Term<'a>,
    ) -> Lanes<'a> {
        self.map(|types| is_integer(self.ty) && types == [self.ty; N], function)
    }

    /// Maps a function whose operands and result are floats of one type. A `half` is passed as its
    /// bits.
    pub fn float_bits<const N: usize>(
        &self,
        function: impl Fn([Term<'a>; N]) -> Term<'a>,
    ) -> Lanes<'a> {
        self.map(|types| is_real(self.ty) && types == [self.ty; N], function)
    }

    /// Maps a function whose operands and result are floats of one type. A `half` is passed as an
    /// `F32`.
    pub fn floats<const N: usize>(
        &self,
        function: impl Fn([Term<'a>; N]) -> Term<'a>,
    ) -> Lanes<'a> {
        self.float_bits(|operands| function(operands.map(Term::widen)).narrow(self.ty))
    }

    /// Maps a function whose operands are floats of one type, and whose result may have any type.
    pub fn of_floats<const N: usize>(
        &self,
        function: impl Fn([Term<'a>; N]) -> Term<'a>,
    ) -> Lanes<'a> {
        self.map(|types| is_real(types[0]) && types == [types[0]; N], function)
    }

    pub fn unary(&self, function: Function) -> Lanes<'a> {
        self.floats(|[x]| function.call(&[x]))
    }

    pub fn binary(&self, function: Function) -> Lanes<'a> {
        self.floats(|[x, y]| function.call(&[x, y]))
    }

    /// Maps a function of a float and an `int`.
    pub fn with_integer(&self, function: Function) -> Lanes<'a> {
        let accepted = |types| is_real(self.ty) && types == [self.ty, Type::I32];
        self.map(accepted, |[x, n]| function.call(&[x.widen(), n]).narrow(self.ty))
    }
}

pub fn scalar<'a>(operand: &[Term<'a>], ty: Type) -> Result<Term<'a>, Error> {
    match operand {
        &[only] if only.ty == ty => Ok(only),
        _ => Err(Error::WrongOperands),
    }
}
