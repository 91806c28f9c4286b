//! The pure operations that have a SIMD instruction whose lanes match the scalar results exactly.

use clscope_ir::{BinaryOp, Conversion, Inst, Op, Type, UnaryOp};
use cranelift_codegen::ir::{self, InstBuilder, types};

use super::PackTranslator;
use super::lanes::{LaneForm, Lanes, vector_type};

const SIGN: u32 = 1 << 31;

impl PackTranslator<'_, '_> {
    /// Emits an operation on whole vectors. Returns None if it must be done lane by lane.
    pub(super) fn on_vectors(&mut self, inst: &Inst, args: &[Lanes]) -> Option<ir::Value> {
        use UnaryOp::{CountOnes, LeadingZeros, TrailingZeros};
        let ty = vector_type(inst.ty)?;
        let vectors: Vec<ir::Value> = args.iter().map(|arg| arg.vector).collect::<Option<_>>()?;
        let from = self.function[inst.args[0]].ty;
        let is_gathered = args.iter().all(|arg| !matches!(arg.form, LaneForm::Vector));
        match inst.op {
            _ if is_gathered && from == Type::Bool && inst.ty == Type::Bool => None,
            Op::Unary(CountOnes | LeadingZeros | TrailingZeros) => None,
            Op::Fma if !self.single.body.isa.has_native_fma() => None,
            Op::Unary(_) | Op::Compare(_) | Op::Fma => {
                Some(self.single.body.arithmetic().translate(inst, &vectors))
            }
            Op::Binary(op) => self.binary(op, vectors[0], args[1]),
            Op::Convert(how) => self.convert(how, vectors[0], from, ty),
            Op::Select => {
                let mask = self.retyped(vectors[0], ty);
                Some(self.b().ins().bitselect(mask, vectors[1], vectors[2]))
            }
            _ => None,
        }
    }

    fn binary(&mut self, op: BinaryOp, left: ir::Value, right: Lanes) -> Option<ir::Value> {
        use BinaryOp::*;
        let count = matches!(right.form, LaneForm::Strided(0)).then_some(right.each[0]);
        let right = match op {
            SMulHigh | UMulHigh | SDiv | UDiv | SRem | URem => return None,
            Shl | LShr | AShr => count?,
            RotateLeft => {
                let back = self.b().ins().ineg(count?);
                let (high, low) =
                    (self.b().ins().ishl(left, count?), self.b().ins().ushr(left, back));
                return Some(self.b().ins().bor(high, low));
            }
            CopySign => {
                let sign = self.constant(types::F32X4, |_| SIGN);
                return Some(self.b().ins().bitselect(sign, right.vector?, left));
            }
            _ => right.vector?,
        };
        Some(self.single.body.arithmetic().plain_binary(op, left, right))
    }

    fn convert(
        &mut self,
        how: Conversion,
        vector: ir::Value,
        from: Type,
        to: ir::Type,
    ) -> Option<ir::Value> {
        use Conversion::*;
        match (how, from) {
            (SignExtend, Type::Bool) => Some(vector),
            (ZeroExtend, Type::Bool) => Some(self.b().ins().ushr_imm_u(vector, 31)),
            (_, Type::Bool) => None,
            (Bitcast | SignedToFloat | UnsignedToFloat | FloatToSigned | FloatToUnsigned, _) => {
                Some(self.single.body.arithmetic().convert(how, vector, from, to))
            }
            _ => None,
        }
    }
}
