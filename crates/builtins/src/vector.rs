//! Vector loads, stores, shuffles and selects.

use clscope_ir::{Access, Op, Type};

use crate::call::{Call, Lanes, is_integer, is_real, scalar};
use crate::rounding::Rounding;
use crate::term::{Sign, Term, values};
use crate::{Error, require};

/// How the vectors that a `vload` or `vstore` indexes lie in memory.
#[derive(Clone, Copy)]
pub enum Layout {
    /// Contiguous, with the alignment of one lane.
    Packed,
    /// Aligned to the vector's size. Three lanes take the room of four.
    Aligned,
}

impl Layout {
    /// The access to one vector, and the stride between vectors in bytes.
    fn access(self, ty: Type, lanes: usize) -> (Access, u64) {
        let (lanes, bytes) = (lanes as u32, ty.bytes() as u32);
        let padded = bytes * lanes.next_power_of_two();
        match self {
            Layout::Packed => (Access::new(ty, lanes, bytes), (bytes * lanes).into()),
            Layout::Aligned => (Access::new(ty, lanes, padded), padded.into()),
        }
    }
}

fn element<'a>(pointer: &[Term<'a>], index: &[Term<'a>], stride: u64) -> Result<Term<'a>, Error> {
    let pointer = scalar(pointer, Type::Ptr)?;
    require(index.len() == 1 && is_integer(index[0].ty))?;
    let bytes = index[0].resize(Type::I64, Sign::Unsigned) * stride;
    Ok(pointer.build(|builder| builder.emit(Op::Offset, &values(&[pointer, bytes]), Type::Ptr)))
}

pub fn load<'a>(call: &Call<'a>, ty: Type, layout: Layout) -> Lanes<'a> {
    let [index, pointer] = call.vectors()?;
    require(call.lanes > 0 && (is_integer(ty) || ty.is_float()))?;
    let (access, stride) = layout.access(ty, call.lanes);
    let address = element(pointer, index, stride)?;
    let lanes = address.builder().load(address.value, access);
    Ok(lanes.into_iter().map(|lane| address.sibling(lane)).collect())
}

pub fn load_half<'a>(call: &Call<'a>, layout: Layout) -> Lanes<'a> {
    require(call.ty.is_float())?;
    let lanes = load(call, Type::I16, layout)?;
    Ok(lanes.into_iter().map(|lane| lane.widen().round_to(call.ty)).collect())
}

fn store_lanes<'a>(call: &Call<'a>, lanes: &[Term<'a>], layout: Layout) -> Lanes<'a> {
    let [_, index, pointer] = call.vectors()?;
    let (access, stride) = layout.access(lanes[0].ty, lanes.len());
    let address = element(pointer, index, stride)?;
    address.builder().store(address.value, access, &values(lanes));
    Ok(Vec::new())
}

pub fn store<'a>(call: &Call<'a>) -> Lanes<'a> {
    let [data, _, _] = call.vectors()?;
    require(is_integer(data[0].ty) || data[0].ty.is_float())?;
    store_lanes(call, data, Layout::Packed)
}

pub fn store_half<'a>(call: &Call<'a>, layout: Layout, rounding: Rounding) -> Lanes<'a> {
    let [data, _, _] = call.vectors()?;
    require(data[0].ty.is_float())?;
    let halves: Vec<_> = data.iter().map(|lane| lane.round_to_half(rounding)).collect();
    store_lanes(call, &halves, layout)
}

/// Stores through a pointer to the vector's own type.
fn store_whole(pointer: Term, lanes: &[Term]) {
    let (access, _) = Layout::Aligned.access(lanes[0].ty, lanes.len());
    pointer.builder().store(pointer.value, access, &values(lanes));
}

/// Picks lanes from the concatenated `sources`. Only the low bits of each index that are needed
/// count.
pub fn shuffle<'a>(call: &Call<'a>, sources: &[&[Term<'a>]], indices: &[Term<'a>]) -> Lanes<'a> {
    let lanes = sources.concat();
    require(lanes.len().is_power_of_two() && lanes.iter().all(|lane| lane.ty == call.ty))?;
    require(indices.len() == call.lanes && is_integer(indices[0].ty))?;
    let pick = |&index: &Term<'a>| {
        let mut candidates = lanes.clone();
        for bit in 0..lanes.len().ilog2() {
            let odd = (index & (1 << bit)).differs(0);
            candidates = candidates.chunks(2).map(|pair| odd.select(pair[1], pair[0])).collect();
        }
        candidates[0]
    };
    Ok(indices.iter().map(pick).collect())
}

/// A vector is selected by the top bit of each lane, and a scalar by any bit.
pub fn select<'a>(call: &Call<'a>) -> Lanes<'a> {
    call.map(
        |[no, yes, test]| [no, yes] == [call.ty; 2] && (is_integer(test) || test == Type::Bool),
        |[no, yes, test]| {
            no.replace_if(if call.lanes > 1 { test.top_bit() } else { test.differs(0) }, yes)
        },
    )
}

impl<'a> Call<'a> {
    /// Maps a function of floats that stores a second result through its last operand, as `sincos`
    /// does.
    pub fn with_output<const N: usize>(
        &self,
        function: impl Fn([Term<'a>; N]) -> (Term<'a>, Term<'a>),
    ) -> Lanes<'a> {
        let (call, pointer) = self.split_last(Type::Ptr)?;
        let pairs = call.map(
            |types| is_real(self.ty) && types == [self.ty; N],
            |operands| {
                let (result, output) = function(operands.map(Term::widen));
                (result.narrow(self.ty), output.narrow(self.ty))
            },
        )?;
        let (results, outputs): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        store_whole(pointer, &outputs);
        Ok(results)
    }
}
