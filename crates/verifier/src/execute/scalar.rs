//! Pure operations. Integers and comparisons are exact, and float arithmetic is uninterpreted.

use clscope_ir::{BinaryOp, Comparison, Conversion, Inst, Op, Space, Type, UnaryOp};

use super::state::{Pointer, Symbolic};
use super::{Executor, SymbolKey, width_of};
use crate::objects::{NULL, WILD};
use crate::term::{Arithmetic, BOOL, Term, Varies};

/// Every object starts at this address plus an arbitrary 47-bit number.
const LOWEST_ADDRESS: u64 = 16;

impl Executor<'_> {
    pub(super) fn pointer(&mut self, value: clscope_ir::Value) -> Pointer {
        let Symbolic::Pointer(pointer) = self.value(value) else {
            unreachable!("valid IR has a pointer where one belongs")
        };
        pointer
    }

    pub(super) fn space_of(&mut self, inst: &Inst) -> Term {
        let pointer = self.pointer(inst.args[0]);
        let mut space = None;
        for (object, when) in self.targets(&pointer) {
            let own = match object {
                NULL | WILD => self.arbitrary(32, Varies::ByItem),
                _ => self.terms.constant(32, self.objects[object].space as u64),
            };
            space = Some(space.map_or(own, |others| self.terms.ite(when, own, others)));
        }
        space.expect("a pointer has a target")
    }

    /// A pointer as a number. Objects may lie anywhere but at null, and no two of one address space
    /// start at the same address.
    pub(super) fn address(&mut self, pointer: &Pointer) -> Term {
        let mut address = pointer.offset;
        for (id, when) in self.targets(pointer) {
            if id == NULL || id == WILD {
                continue;
            }
            let (objects, object) = (self.objects, &self.objects[id]);
            let known =
                self.bases.iter().find(|&&(other, _)| objects[other].memory == object.memory);
            let base = known.map(|&(_, base)| base).unwrap_or_else(|| {
                let varies = match object.space {
                    Space::Global => Varies::Never,
                    Space::Local => Varies::ByGroup,
                    Space::Private | Space::Constant => Varies::ByItem,
                };
                let base = self.terms.fresh(47, varies, &[]);
                // Private variables whose lifetimes don't overlap may share an address.
                let is_apart =
                    |other| objects[other].space == object.space && varies != Varies::ByItem;
                let others = self.bases.iter().filter(|&&(other, _)| is_apart(other));
                let differs: Vec<Term> = others.map(|&(_, it)| self.terms.ne(base, it)).collect();
                self.trace.axioms.insert(base, self.terms.all(&differs));
                self.bases.push((id, base));
                base
            });
            let base = self.terms.resize(base, 64);
            let start = self.terms.with(Arithmetic::Add, base, LOWEST_ADDRESS + object.start);
            let own = self.terms.add(start, pointer.offset);
            address = self.terms.ite(when, own, address);
        }
        address
    }

    pub(super) fn convert(&mut self, how: Conversion, inst: &Inst, a: Term) -> Term {
        use Conversion::*;
        match how {
            ZeroExtend | Truncate => self.terms.resize(a, width_of(inst.ty)),
            SignExtend => self.terms.sign_extend(a, width_of(inst.ty)),
            Bitcast | PtrToInt | IntToPtr => a,
            FloatResize | SignedToFloat | UnsignedToFloat | FloatToSigned | FloatToUnsigned => {
                self.float_operation(inst, &[a], |from, it| how.apply(from, inst.ty, it[0]))
            }
        }
    }

    pub(super) fn unary(&mut self, op: UnaryOp, inst: &Inst, a: Term) -> Term {
        let exact = self.exact_unary(op, a);
        exact.unwrap_or_else(|| self.float_operation(inst, &[a], |ty, it| op.apply(ty, it[0])))
    }

    pub(super) fn binary(&mut self, op: BinaryOp, inst: &Inst, args: &[Term]) -> Term {
        let fold = |ty, bits: &[u64]| op.apply(ty, bits[0], bits[1]);
        let exact = self.exact_binary(op, args[0], args[1]);
        exact.unwrap_or_else(|| self.float_operation(inst, args, fold))
    }

    /// Folds constant operands, given their type and bits. Any other result is uninterpreted.
    fn float_operation(
        &mut self,
        inst: &Inst,
        args: &[Term],
        fold: impl FnOnce(Type, &[u64]) -> u64,
    ) -> Term {
        let known: Option<Vec<u64>> = args.iter().map(|&arg| self.terms.known(arg)).collect();
        let (from, width) = (self.function[inst.args[0]].ty, width_of(inst.ty));
        match known {
            Some(known) => self.terms.constant(width, fold(from, &known)),
            None => self.uninterpreted(inst.op.clone(), args, width),
        }
    }

    pub(super) fn uninterpreted(&mut self, op: Op, args: &[Term], width: u32) -> Term {
        let widths = args.iter().map(|&arg| self.terms.width(arg)).collect();
        let symbol =
            self.shared_symbol(SymbolKey::Operation(op, widths, width), width, Varies::Never);
        self.terms.apply(symbol, args)
    }

    fn exact_unary(&mut self, op: UnaryOp, a: Term) -> Option<Term> {
        let (width, terms) = (u64::from(self.terms.width(a)), &mut *self.terms);
        let sign = 1 << (width - 1);
        let mut count = terms.like(a, if op == UnaryOp::CountOnes { 0 } else { width });
        match op {
            UnaryOp::FNeg => return Some(terms.with(Arithmetic::Xor, a, sign)),
            UnaryOp::FAbs => return Some(terms.with(Arithmetic::And, a, sign - 1)),
            UnaryOp::LeadingZeros | UnaryOp::TrailingZeros | UnaryOp::CountOnes => {}
            UnaryOp::Sqrt | UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Trunc | UnaryOp::Nearest => {
                return None;
            }
        }
        for zeros in (0..width).rev() {
            let at = if op == UnaryOp::LeadingZeros { width - 1 - zeros } else { zeros };
            let bit = terms.extract(a, at as u32, 1);
            count = if op == UnaryOp::CountOnes {
                let bit = terms.resize(bit, width as u32);
                terms.add(count, bit)
            } else {
                let (is_set, zeros) = (terms.is(bit, 1), terms.like(a, zeros));
                terms.ite(is_set, zeros, count)
            };
        }
        Some(count)
    }

    fn exact_binary(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        let (width, terms) = (self.terms.width(a), &mut *self.terms);
        let arithmetic = match op {
            BinaryOp::And if width == BOOL => return Some(terms.and(a, b)),
            BinaryOp::Or if width == BOOL => return Some(terms.or(a, b)),
            BinaryOp::Xor if width == BOOL => return Some(terms.ne(a, b)),
            BinaryOp::Add => Arithmetic::Add,
            BinaryOp::Sub => Arithmetic::Sub,
            BinaryOp::Mul => Arithmetic::Mul,
            BinaryOp::SMulHigh => Arithmetic::SMulHigh,
            BinaryOp::UMulHigh => Arithmetic::UMulHigh,
            BinaryOp::SDiv => Arithmetic::SDiv,
            BinaryOp::UDiv => Arithmetic::UDiv,
            BinaryOp::SRem => Arithmetic::SRem,
            BinaryOp::URem => Arithmetic::URem,
            BinaryOp::And => Arithmetic::And,
            BinaryOp::Or => Arithmetic::Or,
            BinaryOp::Xor => Arithmetic::Xor,
            BinaryOp::Shl => Arithmetic::Shl,
            BinaryOp::LShr => Arithmetic::LShr,
            BinaryOp::AShr => Arithmetic::AShr,
            BinaryOp::RotateLeft => {
                let back = terms.negate(b);
                let (high, low) = (
                    self.exact_binary(BinaryOp::Shl, a, b)?,
                    self.exact_binary(BinaryOp::LShr, a, back)?,
                );
                return self.exact_binary(BinaryOp::Or, high, low);
            }
            BinaryOp::SMin | BinaryOp::SMax | BinaryOp::UMin | BinaryOp::UMax => {
                let is_signed = matches!(op, BinaryOp::SMin | BinaryOp::SMax);
                let is_less = if is_signed { terms.slt(a, b) } else { terms.ult(a, b) };
                let is_min = matches!(op, BinaryOp::SMin | BinaryOp::UMin);
                return Some(if is_min {
                    terms.ite(is_less, a, b)
                } else {
                    terms.ite(is_less, b, a)
                });
            }
            BinaryOp::FAdd
            | BinaryOp::FSub
            | BinaryOp::FMul
            | BinaryOp::FDiv
            | BinaryOp::CopySign => {
                return None;
            }
        };
        Some(match arithmetic {
            Arithmetic::Shl | Arithmetic::LShr | Arithmetic::AShr => {
                let count = terms.with(Arithmetic::And, b, u64::from(width) - 1);
                terms.op(arithmetic, a, count)
            }
            // Division by zero may give any value on a real device.
            Arithmetic::SDiv | Arithmetic::UDiv | Arithmetic::SRem | Arithmetic::URem => {
                let (is_zero, result) = (terms.is(b, 0), terms.op(arithmetic, a, b));
                let undefined = self.uninterpreted(Op::Binary(op), &[a], width);
                self.terms.ite(is_zero, undefined, result)
            }
            Arithmetic::Add
            | Arithmetic::Sub
            | Arithmetic::Mul
            | Arithmetic::UMulHigh
            | Arithmetic::SMulHigh
            | Arithmetic::And
            | Arithmetic::Or
            | Arithmetic::Xor => terms.op(arithmetic, a, b),
        })
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: Term, b: Term) -> Term {
        let terms = &mut *self.terms;
        match comparison {
            Comparison::Eq => terms.eq(a, b),
            Comparison::Ne => terms.ne(a, b),
            _ if terms.width(a) == BOOL => {
                let (a, b) = (terms.sign_extend(a, 8), terms.sign_extend(b, 8));
                self.compare(comparison, a, b)
            }
            Comparison::SLt => terms.slt(a, b),
            Comparison::SLe => terms.sle(a, b),
            Comparison::ULt => terms.ult(a, b),
            Comparison::ULe => terms.ule(a, b),
            Comparison::FEq => self.compare_floats(Comparison::Eq, a, b),
            Comparison::FLt => self.compare_floats(Comparison::SLt, a, b),
            Comparison::FLe => self.compare_floats(Comparison::SLe, a, b),
            Comparison::FNe => {
                let equal = self.compare_floats(Comparison::Eq, a, b);
                self.terms.not(equal)
            }
        }
    }

    /// Apart from NaNs, floats compare as their bits do when read as sign and magnitude.
    fn compare_floats(&mut self, comparison: Comparison, a: Term, b: Term) -> Term {
        let terms = &mut *self.terms;
        let (infinity, magnitudes) = match terms.width(a) {
            32 => (f32::INFINITY.to_bits().into(), u64::from(u32::MAX >> 1)),
            _ => (f64::INFINITY.to_bits(), u64::MAX >> 1),
        };
        let [(a, a_is_number), (b, b_is_number)] = [a, b].map(|float| {
            let magnitude = terms.with(Arithmetic::And, float, magnitudes);
            let (is_negative, negated) = (terms.is_negative(float), terms.negate(magnitude));
            (terms.ite(is_negative, negated, magnitude), terms.at_most(magnitude, infinity))
        });
        let ordered = self.compare(comparison, a, b);
        self.terms.all(&[a_is_number, b_is_number, ordered])
    }
}
