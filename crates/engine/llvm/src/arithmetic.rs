//! Prints pure operations, with the special cases that make each of them total.

use clscope_ir::{BinaryOp, Comparison, Conversion, Inst, Native, NativeLanes, Op, Type, UnaryOp};

use crate::IMPORTS;
use crate::printer::Printer;
use crate::text::{Operand, Ty};

/// Stands in for the vector code of a function that has none.
extern "C" fn call_for_each_lane([a, b, c]: &mut NativeLanes, lanes: usize, native: &Native) {
    (0..lanes).for_each(|lane| a[lane] = (native.code)(a[lane], b[lane], c[lane]));
}

impl Printer<'_> {
    pub(crate) fn compute(&mut self, inst: &Inst, ty: Ty) -> Operand {
        let args: Vec<Operand> = inst.args.iter().map(|&arg| self.get(arg, ty.lanes)).collect();
        match inst.op {
            Op::Unary(op) => self.unary(op, &args[0]),
            Op::Binary(op) => {
                self.binary(op, &args[0], &args[1], self.function.constant(inst.args[1]))
            }
            Op::Compare(test) => self.comparison(test, &args[0], &args[1]),
            Op::Convert(how) => self.convert(how, &args[0], inst.ty),
            Op::Select => self.text.select(&args[0], &args[1], &args[2]),
            Op::Fma => self.text.generic("fma", &[&args[0], &args[1], &args[2]]),
            Op::Native(native) => self.native(native, &args, ty),
            Op::Slice(offset) => {
                let shifted = self.text.binary_with("lshr", &args[0], 8 * u64::from(offset));
                self.text.resize(&shifted, inst.ty)
            }
            Op::Concat => {
                let (mut whole, mut shift) = (ty.splat(0), 0);
                for piece in &args {
                    let wide = self.text.resize(piece, inst.ty);
                    let placed = self.text.binary_with("shl", &wide, shift);
                    whole = self.text.binary("or", &whole, &placed);
                    shift += u64::from(piece.ty.element.bits());
                }
                whole
            }
            ref op => unreachable!("{op:?} is lowered before code is generated"),
        }
    }

    fn unary(&mut self, op: UnaryOp, a: &Operand) -> Operand {
        let zero_is_poison = Ty::scalar(Type::Bool).splat(0);
        let name = match op {
            UnaryOp::LeadingZeros => return self.text.generic("ctlz", &[a, &zero_is_poison]),
            UnaryOp::TrailingZeros => return self.text.generic("cttz", &[a, &zero_is_poison]),
            UnaryOp::FNeg => return self.text.emit(a.ty, format_args!("fneg {a}")),
            UnaryOp::CountOnes => "ctpop",
            UnaryOp::FAbs => "fabs",
            UnaryOp::Sqrt => "sqrt",
            UnaryOp::Floor => "floor",
            UnaryOp::Ceil => "ceil",
            UnaryOp::Trunc => "trunc",
            UnaryOp::Nearest => "nearbyint",
        };
        self.text.generic(name, &[a])
    }

    /// `known` is the right operand's value, if it is a constant.
    pub(crate) fn binary(
        &mut self,
        op: BinaryOp,
        a: &Operand,
        b: &Operand,
        known: Option<u64>,
    ) -> Operand {
        use BinaryOp::*;
        let (text, element) = (&mut self.text, a.ty.element);
        // These operations have the names of LLVM's instructions or intrinsics.
        let name = format!("{op:?}").to_lowercase();
        match op {
            Add | Sub | Mul | And | Or | Xor | FAdd | FSub | FMul | FDiv => {
                text.binary(&name, a, b)
            }
            SMin | SMax | UMin | UMax | CopySign => text.generic(&name, &[a, b]),
            RotateLeft => text.generic("fshl", &[a, a, b]),
            Shl | LShr | AShr => {
                let count = text.binary_with("and", b, u64::from(element.bits()) - 1);
                text.binary(&name, a, &count)
            }
            SMulHigh => self.high_half("sext", a, b),
            UMulHigh => self.high_half("zext", a, b),
            SDiv | UDiv | SRem | URem
                if known.is_some_and(|it| it != 0 && it != element.mask()) =>
            {
                text.binary(&name, a, b)
            }
            SDiv | UDiv | SRem | URem => self.guarded_division(op, a, b),
        }
    }

    fn high_half(&mut self, extend: &str, a: &Operand, b: &Operand) -> Operand {
        let (ty, bits) = (a.ty, a.ty.element.bits());
        let (mut wide, mut shift) = (format!("i{}", 2 * bits), bits.to_string());
        if ty.is_vector() {
            shift = format!("<{}>", vec![format!("{wide} {shift}"); ty.lanes].join(", "));
            wide = format!("<{} x {wide}>", ty.lanes);
        }
        // `Ty` can't name the wider type, so only the names of these values are used.
        let [a, b] =
            [a, b].map(|it| self.text.emit(ty, format_args!("{extend} {it} to {wide}")).name);
        let product = self.text.emit(ty, format_args!("mul {wide} {a}, {b}")).name;
        let high = self.text.emit(ty, format_args!("lshr {wide} {product}, {shift}")).name;
        self.text.emit(ty, format_args!("trunc {wide} {high} to {ty}"))
    }

    /// Divides by 1 in place of 0 or -1, and then corrects the quotient.
    fn guarded_division(&mut self, op: BinaryOp, a: &Operand, b: &Operand) -> Operand {
        let (text, signed) = (&mut self.text, matches!(op, BinaryOp::SDiv | BinaryOp::SRem));
        let shifted = text.binary_with("add", b, signed.into());
        let special = text.compare("icmp ule", &shifted, &b.ty.splat(signed.into()));
        let divisor = text.select(&special, &b.ty.splat(1), b);
        let sign = if signed { 's' } else { 'u' };
        let quotient = if a.ty.is_vector() && a.ty.element.bits() <= 32 {
            // Vectors divide only as floats. A `double` is precise enough to truncate correctly.
            let [a, b] = [a, &divisor].map(|it| text.cast(&format!("{sign}itofp"), it, Type::F64));
            let ratio = text.binary("fdiv", &a, &b);
            text.cast(&format!("fpto{sign}i"), &ratio, divisor.ty.element)
        } else {
            text.binary(&format!("{sign}div"), a, &divisor)
        };
        if matches!(op, BinaryOp::SRem | BinaryOp::URem) {
            let whole = text.binary("mul", &quotient, &divisor);
            return text.binary("sub", a, &whole);
        }
        let product = text.binary("mul", a, b);
        text.select(&special, &product, &quotient)
    }

    pub(crate) fn comparison(&mut self, test: Comparison, a: &Operand, b: &Operand) -> Operand {
        let test = match test {
            Comparison::Eq => "icmp eq",
            Comparison::Ne => "icmp ne",
            Comparison::SLt => "icmp slt",
            Comparison::SLe => "icmp sle",
            Comparison::ULt => "icmp ult",
            Comparison::ULe => "icmp ule",
            Comparison::FEq => "fcmp oeq",
            Comparison::FNe => "fcmp une",
            Comparison::FLt => "fcmp olt",
            Comparison::FLe => "fcmp ole",
        };
        self.text.compare(test, a, b)
    }

    fn convert(&mut self, how: Conversion, a: &Operand, to: Type) -> Operand {
        let how = match how {
            Conversion::ZeroExtend => "zext",
            Conversion::SignExtend => "sext",
            Conversion::Truncate => "trunc",
            Conversion::Bitcast | Conversion::PtrToInt | Conversion::IntToPtr => "bitcast",
            Conversion::FloatResize if to == Type::F64 => "fpext",
            Conversion::FloatResize => "fptrunc",
            Conversion::SignedToFloat => "sitofp",
            Conversion::UnsignedToFloat => "uitofp",
            Conversion::FloatToSigned => return self.saturate(a, to, true),
            Conversion::FloatToUnsigned => return self.saturate(a, to, false),
        };
        self.text.cast(how, a, to)
    }

    /// LLVM's own saturating conversions work lane by lane.
    fn saturate(&mut self, a: &Operand, to: Type, signed: bool) -> Operand {
        let float = |value: f64| match a.ty.element {
            Type::F32 => a.ty.splat((value as f32).to_bits().into()),
            _ => a.ty.splat(value.to_bits()),
        };
        let (text, largest) = (&mut self.text, to.mask() >> u32::from(signed));
        let end = 2f64.powi((to.bits() - u32::from(signed)) as i32);
        let (start, smallest) = if signed { (-end, largest + 1) } else { (0.0, 0) };
        let low = text.compare("fcmp olt", a, &float(start));
        let high = text.compare("fcmp oge", a, &float(end));
        let is_nan = text.compare("fcmp uno", a, a);
        // What is out of range converts to poison, which the selects discard.
        let mut result = text.cast(if signed { "fptosi" } else { "fptoui" }, a, to);
        for (condition, bits) in [(low, smallest), (high, largest), (is_nan, 0)] {
            result = text.select(&condition, &result.ty.splat(bits), &result);
        }
        result
    }

    fn import(&mut self, address: usize) -> Operand {
        let known = self.imports.iter().position(|&it| it == address as u64);
        let index = known.unwrap_or_else(|| {
            self.imports.push(address as u64);
            self.imports.len() - 1
        });
        let table = Operand { ty: Ty::scalar(Type::Ptr), name: format!("@{IMPORTS}") };
        let entry = self.text.offset(&table, 8 * index as i64);
        self.text.load(entry.ty, &entry)
    }

    fn native(&mut self, native: &'static Native, args: &[Operand], ty: Ty) -> Operand {
        let word = |arg: &Operand| {
            let bits = self.text.cast("bitcast", arg, arg.ty.element.as_integer());
            self.text.resize(&bits, Type::I64)
        };
        let (mut words, wide): (Vec<Operand>, _) =
            (args.iter().map(word).collect(), ty.of(Type::I64));
        let result = if ty.is_vector() {
            let scratch = self.scratch();
            for (row, words) in words.iter().enumerate() {
                let row = self.text.offset(&scratch, (row * size_of::<NativeLanes>() / 3) as i64);
                self.text.store(words, &row);
            }
            let code = native.vector_code.map_or(call_for_each_lane as *const (), |it| it as _);
            let code = self.import(code as usize).name;
            let native = self.import(std::ptr::from_ref(native) as usize);
            self.text.line(format_args!("call void {code}({scratch}, i64 {}, {native})", ty.lanes));
            self.text.load(wide, &scratch)
        } else {
            words.resize(3, wide.splat(0));
            let code = self.import(native.code as usize).name;
            self.text.emit(
                wide,
                format_args!("call i64 {code}({}, {}, {})", words[0], words[1], words[2]),
            )
        };
        let bits = self.text.resize(&result, ty.element.as_integer());
        self.text.cast("bitcast", &bits, ty.element)
    }
}
