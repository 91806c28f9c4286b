//! Construction, extraction and shuffles of vectors and aggregates, as moves of scalars.

use std::ops::Range;

use clscope_ir::{Comparison, Type};
use spirv::Op as Code;

use super::{Expr, Lanes, Lower};
use crate::types::{Kind, Ty};
use crate::{Result, malformed, require};

const UNDEFINED_LANE: u32 = u32::MAX;

impl<'a> Lower<'_, 'a> {
    pub(super) fn composite(&mut self, e: Expr<'a>) -> Result<Option<Lanes>> {
        let word = |index| e.args.word(index);
        Ok(Some(match e.op {
            Code::Undef => self.undefined(e.ty)?,
            Code::CopyObject | Code::CopyLogical | Code::ExpectKHR | Code::ArithmeticFenceEXT => {
                self.value(word(0)?)?.lanes
            }
            Code::CompositeConstruct => self.concatenated(e.args.words)?,
            Code::CompositeExtract => {
                let whole = self.value(word(0)?)?;
                whole.lanes[scalars_of(whole.ty, e.args.rest(1))?].to_vec()
            }
            Code::CompositeInsert => {
                let (part, mut whole) = (self.value(word(0)?)?, self.value(word(1)?)?);
                whole.lanes.splice(scalars_of(whole.ty, e.args.rest(2))?, part.lanes);
                whole.lanes
            }
            Code::VectorShuffle => {
                let (both, lane) = (self.concatenated(&[word(0)?, word(1)?])?, e.ty.shape()?.0);
                let pick = |&index: &u32| match both.get(index as usize) {
                    None if index == UNDEFINED_LANE => Ok(self.b.undef(lane)),
                    found => found.copied().ok_or_else(|| malformed("a lane is out of range")),
                };
                e.args.rest(2).iter().map(pick).collect::<Result<_>>()?
            }
            Code::VectorExtractDynamic => match self.load_lane(word(0)?, word(1)?)? {
                Some(lane) => lane,
                None => {
                    let vector = self.value(word(0)?)?;
                    let index = self.integer(word(1)?, Type::I64, false)?;
                    let mut chosen = self.b.undef(vector.ty.shape()?.0);
                    for (number, lane) in (0..).zip(vector.lanes) {
                        let is_it = self.b.compare_with(Comparison::Eq, index, number);
                        chosen = self.b.select(is_it, lane, chosen);
                    }
                    vec![chosen]
                }
            },
            Code::VectorInsertDynamic => {
                let vector = self.typed(word(0)?, e.ty)?;
                let new = self.scalar_of(word(1)?, e.ty.shape()?.0)?;
                let index = self.integer(word(2)?, Type::I64, false)?;
                let choose = |(number, old)| {
                    let is_it = self.b.compare_with(Comparison::Eq, index, number);
                    self.b.select(is_it, new, old)
                };
                (0..).zip(vector).map(choose).collect()
            }
            Code::Select => {
                let conditions = self.value(word(0)?)?;
                let (yes, no) = (self.typed(word(1)?, e.ty)?, self.typed(word(2)?, e.ty)?);
                let (ty, count) = conditions.ty.shape()?;
                require(ty == Type::Bool && [1, yes.len()].contains(&count), "a bad condition")?;
                let lanes = conditions.lanes.iter().cycle().zip(yes.into_iter().zip(no));
                lanes.map(|(&condition, (yes, no))| self.b.select(condition, yes, no)).collect()
            }
            _ => return Ok(None),
        }))
    }
}

/// The range of a value's scalars that `indices` select.
fn scalars_of(mut ty: &Ty, indices: &[u32]) -> Result<Range<usize>> {
    let mut start = 0;
    for &index in indices {
        let part = ty.part(index.into())?.1;
        start += match &ty.kind {
            Kind::Struct(members) => members[..index as usize].iter().map(|it| it.1.scalars).sum(),
            _ => u64::from(index) * part.scalars,
        };
        ty = part;
    }
    Ok(start as usize..(start + ty.scalars) as usize)
}
