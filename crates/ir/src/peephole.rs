//! Constant folding and algebraic identities, applied as each instruction is built. A rule may drop
//! an undefined operand only if the result cannot depend on it.

use smallvec::SmallVec;

use crate::{BinaryOp, Builder, Comparison, Conversion, Op, Type, Value};

impl Builder {
    /// A simpler value that equals the operation, if there is one.
    pub(crate) fn simplify(&mut self, op: &Op, args: &[Value], ty: Type) -> Option<Value> {
        use Op::*;
        let known = args.iter().map(|&arg| Some((self.ty(arg), self.known(arg)?)));
        if let Some(operands) = known.collect::<Option<SmallVec<[_; 4]>>>()
            && let Some(bits) = op.evaluate(&operands, ty)
        {
            return Some(self.constant(ty, bits));
        }
        match *op {
            Binary(op) => self.simplify_binary(op, args[0], args[1]),
            Compare(test) => self.simplify_compare(test, args[0], args[1]),
            Convert(how) => self.simplify_convert(how, args[0], ty),
            Select => self.simplify_select(args[0], args[1], args[2]),
            Offset => self.simplify_offset(args[0], args[1]),
            Slice(offset) => self.simplify_slice(args[0], offset.into(), ty),
            Concat => self.simplify_concat(args, ty),
            Check(_) => (self.known(args[0])? == 0).then(|| self.constant(Type::Void, 0)),
            Machine(crate::Machine::Strided(0)) => Some(args[0]),
            Machine(crate::Machine::Guard(test)) => {
                let holds =
                    test.apply(self.ty(args[0]), self.known(args[0])?, self.known(args[1])?);
                holds.then(|| self.constant(Type::Void, 0))
            }
            Const(_) | Undef(_) | Param | Part(_) | Unary(_) | Fma | Native(_) | Query(_)
            | Argument(_) | Variable(_) | Global(_) | SpaceOf | Load(_) | Store(_) | Begin(_)
            | End(_) | Atomic(_) | Fence | Barrier | Collective(_) | AsyncWait | Call(_)
            | External(_) | Printf(_) | Image(_) | AssertionFailed | Unsupported(_)
            | Declare(_) | Machine(_) => None,
            ArgumentField { .. } | Confine { .. } | Copy { .. } | Fill { .. } => None,
            AsyncCopy { .. } | Bind { .. } => None,
        }
    }

    /// The operands of `value`, if it is the result of `op`.
    fn operands_of(&self, value: Value, op: Op) -> Option<&[Value]> {
        let inst = &self.function[value];
        (inst.op == op).then_some(&inst.args)
    }

    /// The two operands of `value`, if it is the result of `op` and the second is a constant.
    fn with_constant(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        let args = self.operands_of(value, op)?;
        Some((args[0], self.known(args[1])?))
    }

    fn simplify_binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        use BinaryOp::*;
        let ty = self.ty(a);
        if op.commutes() && self.known(a).is_some() {
            return Some(self.binary(op, b, a));
        }
        if a == b && matches!(op, And | Or | UMin | UMax | SMin | SMax) {
            return Some(a);
        }
        if op == Sub && self.operands_of(a, Op::Binary(Add)).is_some_and(|sum| sum[0] == b) {
            return Some(self.function[a].args[1]);
        }
        match (op, self.known(b)?) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr | UMax, 0) | (Mul | SDiv | UDiv, 1) => {
                Some(a)
            }
            (And | Mul, 0) => Some(b),
            (And, bits) if bits == ty.mask() => Some(a),
            (Or, bits) if bits == ty.mask() => Some(b),
            (Xor, 1)
                if ty == Type::Bool
                    && let Some(opposite) = self.opposite(a) =>
            {
                Some(opposite)
            }
            (Sub, bits) => Some(self.binary_with(Add, a, bits.wrapping_neg())),
            (Mul, bits) if bits.is_power_of_two() => {
                Some(self.binary_with(Shl, a, bits.ilog2().into()))
            }
            (UDiv, bits) if bits.is_power_of_two() => {
                Some(self.binary_with(LShr, a, bits.ilog2().into()))
            }
            (URem, bits) if bits.is_power_of_two() => Some(self.binary_with(And, a, bits - 1)),
            (Add | And | Or | Xor, bits) => {
                let (inner, earlier) = self.with_constant(a, Op::Binary(op))?;
                Some(self.binary_with(op, inner, op.apply(ty, earlier, bits)))
            }
            _ => None,
        }
    }

    /// The negation of a comparison, as another comparison.
    fn opposite(&mut self, flag: Value) -> Option<Value> {
        use Comparison::*;
        let inst = &self.function[flag];
        let (&Op::Compare(test), &[a, b]) = (&inst.op, &inst.args[..]) else { return None };
        Some(match test {
            Eq => self.compare(Ne, a, b),
            Ne => self.compare(Eq, a, b),
            SLt => self.compare(SLe, b, a),
            SLe => self.compare(SLt, b, a),
            ULt => self.compare(ULe, b, a),
            ULe => self.compare(ULt, b, a),
            FEq => self.compare(FNe, a, b),
            FNe => self.compare(FEq, a, b),
            FLt | FLe => return None,
        })
    }

    fn simplify_compare(&mut self, test: Comparison, a: Value, b: Value) -> Option<Value> {
        let bits = self.known(b)?;
        let flag = match self.operands_of(a, Op::Convert(Conversion::ZeroExtend)) {
            Some(&[flag]) => flag,
            _ => a,
        };
        match (test, bits) {
            (Comparison::ULt, 0) => Some(self.boolean(false)),
            _ if self.ty(flag) != Type::Bool => None,
            (Comparison::Ne, 0) | (Comparison::Eq, 1) => Some(flag),
            (Comparison::Eq, 0) | (Comparison::Ne, 1) => Some(self.not(flag)),
            _ => None,
        }
    }

    fn simplify_convert(&mut self, how: Conversion, a: Value, to: Type) -> Option<Value> {
        use Conversion::*;
        let inst = &self.function[a];
        if let (Op::Undef(_), Bitcast | Truncate | PtrToInt | IntToPtr) = (&inst.op, how) {
            return Some(self.emit(inst.op.clone(), &[], to));
        }
        if let (Op::ArgumentField { .. }, Bitcast | IntToPtr) = (&inst.op, how) {
            return Some(self.emit(inst.op.clone(), &[], to));
        }
        if let (Op::Binary(BinaryOp::Add), &[address, bytes], IntToPtr) =
            (&inst.op, &inst.args[..], how)
            && let Some(&[pointer]) = self.operands_of(address, Op::Convert(PtrToInt))
            && self.known(bytes).is_some()
        {
            return Some(self.emit(Op::Offset, &[pointer, bytes], to));
        }
        let (&Op::Convert(earlier), &[source]) = (&inst.op, &inst.args[..]) else { return None };
        match (earlier, how) {
            (Bitcast, Bitcast) | (PtrToInt, IntToPtr) | (IntToPtr, PtrToInt) => Some(source),
            (ZeroExtend | SignExtend, Truncate) => {
                Some(self.resize(source, to, earlier == SignExtend))
            }
            (ZeroExtend, ZeroExtend | SignExtend)
            | (SignExtend, SignExtend)
            | (Truncate, Truncate) => Some(self.convert(earlier, source, to)),
            _ => None,
        }
    }

    fn simplify_select(&mut self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        match (self.known(condition), self.known(yes), self.known(no)) {
            (Some(0), ..) => Some(no),
            (Some(_), ..) => Some(yes),
            (_, Some(1), Some(0)) if !self.ty(yes).is_float() => {
                Some(self.convert(Conversion::ZeroExtend, condition, self.ty(yes)))
            }
            _ => (yes == no).then_some(yes),
        }
    }

    fn simplify_offset(&mut self, pointer: Value, bytes: Value) -> Option<Value> {
        match self.known(bytes)? {
            0 => Some(pointer),
            bytes => {
                let (base, earlier) = self.with_constant(pointer, Op::Offset)?;
                Some(self.offset_by(base, earlier.wrapping_add(bytes)))
            }
        }
    }

    fn simplify_slice(&mut self, a: Value, offset: u64, ty: Type) -> Option<Value> {
        let inst = self.function[a].clone();
        if inst.ty == ty {
            return Some(a);
        }
        if let Op::Undef(_) = inst.op {
            return Some(self.emit(inst.op, &[], ty));
        }
        if let Op::Slice(earlier) = inst.op {
            return Some(self.emit(Op::Slice(earlier + offset as u8), &inst.args, ty));
        }
        let mut start = 0;
        for piece in self.operands_of(a, Op::Concat)?.to_vec() {
            let end = start + self.ty(piece).bytes();
            if start <= offset && offset + ty.bytes() <= end {
                return Some(self.emit(Op::Slice((offset - start) as u8), &[piece], ty));
            }
            start = end;
        }
        None
    }

    /// Slices of one value that are joined again in order give that value.
    fn simplify_concat(&mut self, pieces: &[Value], ty: Type) -> Option<Value> {
        if let &[only] = pieces {
            return Some(only);
        }
        let whole = self.operands_of(pieces[0], Op::Slice(0))?[0];
        let mut offset = 0;
        for &piece in pieces {
            self.operands_of(piece, Op::Slice(offset)).filter(|args| args[0] == whole)?;
            offset += self.ty(piece).bytes() as u8;
        }
        (self.ty(whole) == ty).then_some(whole)
    }
}
