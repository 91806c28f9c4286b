//! The representations of a value across a pack's lanes.
//!
//! Every representation is emitted where the value is defined, which may be outside a loop.
//! Cranelift drops those that nothing uses.

use clscope_abi::LANES;
use clscope_ir::{Type, Value};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};

use super::PackTranslator;

#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub each: [ir::Value; LANES],
    /// The lanes as one vector, if the type has one. A true `Bool` is a lane of all ones.
    pub vector: Option<ir::Value>,
    pub form: LaneForm,
}

/// The representation that the others are derived from, which is therefore the cheapest to use.
#[derive(Clone, Copy)]
pub(super) enum LaneForm {
    /// The first lane, and the stride from each lane to the next.
    Strided(i64),
    Vector,
    Each,
}

pub(super) fn vector_type(ty: Type) -> Option<ir::Type> {
    match ty {
        Type::Bool | Type::I32 => Some(types::I32X4),
        Type::F32 => Some(types::F32X4),
        _ => None,
    }
}

impl PackTranslator<'_, '_> {
    pub(super) fn get(&mut self, value: Value) -> Lanes {
        self.lanes[value].unwrap_or_else(|| {
            let (ty, bits) = (self.function[value].ty, self.function.constant(value).unwrap_or(0));
            let bits = if ty == Type::Bool { bits.wrapping_neg() } else { bits };
            let vector = vector_type(ty).map(|vector| self.constant(vector, |_| bits as u32));
            Lanes {
                each: [self.single.body.value(value); LANES],
                vector,
                form: LaneForm::Strided(0),
            }
        })
    }

    pub(super) fn constant(&mut self, ty: ir::Type, bits: impl Fn(usize) -> u32) -> ir::Value {
        let bytes: Vec<u8> = (0..LANES).flat_map(|lane| bits(lane).to_le_bytes()).collect();
        let constant = self.b().func.dfg.constants.insert(bytes.into());
        self.b().ins().vconst(ty, constant)
    }

    pub(super) fn retyped(&mut self, vector: ir::Value, ty: ir::Type) -> ir::Value {
        match self.b().func.dfg.value_type(vector) == ty {
            true => vector,
            false => self.b().ins().bitcast(ty, MemFlagsData::new(), vector),
        }
    }

    fn as_lane(&mut self, scalar: ir::Value, ty: Type) -> ir::Value {
        if ty != Type::Bool {
            return scalar;
        }
        let wide = self.b().ins().uextend(types::I32, scalar);
        self.b().ins().ineg(wide)
    }

    pub(super) fn of_single(&mut self, scalar: ir::Value, ty: Type) -> Lanes {
        let vector = vector_type(ty).map(|vector| {
            let lane = self.as_lane(scalar, ty);
            self.b().ins().splat(vector, lane)
        });
        Lanes { each: [scalar; LANES], vector, form: LaneForm::Strided(0) }
    }

    pub(super) fn of_each(&mut self, each: [ir::Value; LANES], ty: Type) -> Lanes {
        let vector = vector_type(ty).map(|vector| {
            let [first, rest @ ..] = each.map(|scalar| self.as_lane(scalar, ty));
            let first = self.b().ins().scalar_to_vector(vector, first);
            (1..).zip(rest).fold(first, |all, (lane, it)| self.b().ins().insertlane(all, it, lane))
        });
        Lanes { each, vector, form: LaneForm::Each }
    }

    pub(super) fn of_vector(&mut self, vector: ir::Value, ty: Type) -> Lanes {
        let each = std::array::from_fn(|lane| {
            let scalar = self.b().ins().extractlane(vector, lane as u8);
            if ty != Type::Bool {
                return scalar;
            }
            let bit = self.b().ins().band_imm_u(scalar, 1);
            self.b().ins().ireduce(types::I8, bit)
        });
        Lanes { each, vector: Some(vector), form: LaneForm::Vector }
    }

    pub(super) fn strided(&mut self, value: Value, stride: i64) -> Lanes {
        let (first, ty) = (self.get(value), self.function[value].ty);
        let distance = |lane: usize| stride.wrapping_mul(lane as i64) as u64 & ty.mask();
        let each = std::array::from_fn(|lane| match lane {
            0 => first.each[0],
            _ => self.b().ins().iadd_imm_u(first.each[0], distance(lane) as i64),
        });
        let vector = first.vector.map(|same| {
            let ramp = self.constant(types::I32X4, |lane| distance(lane) as u32);
            self.b().ins().iadd(same, ramp)
        });
        Lanes { each, vector, form: LaneForm::Strided(stride) }
    }
}
