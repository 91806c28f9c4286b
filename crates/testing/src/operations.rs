//! Lists of the IR's types and arithmetic operations, to choose from.

use clscope_ir::BinaryOp::{self, *};
use clscope_ir::Comparison::{self, *};
use clscope_ir::Conversion::{self, *};
use clscope_ir::Type::{self, *};
use clscope_ir::UnaryOp::{self, *};

pub const INTEGERS: &[Type] = &[I8, I16, I32, I64];
pub const NUMBERS: &[Type] = &[I8, I16, I32, I64, F32, F64];
pub const TYPES: &[Type] = &[Void, Bool, I8, I16, I32, I64, F32, F64, Ptr];

pub const UNARY: &[UnaryOp] =
    &[LeadingZeros, TrailingZeros, CountOnes, FNeg, FAbs, Sqrt, Floor, Ceil, Trunc, Nearest];

#[rustfmt::skip]
pub const BINARY: &[BinaryOp] = &[
    Add, Sub, Mul, SMulHigh, UMulHigh, SDiv, UDiv, SRem, URem, And, Or, Xor, Shl, LShr, AShr,
    RotateLeft, SMin, SMax, UMin, UMax, FAdd, FSub, FMul, FDiv, CopySign,
];

pub const COMPARISONS: &[Comparison] = &[Eq, Ne, SLt, SLe, ULt, ULe, FEq, FNe, FLt, FLe];

#[rustfmt::skip]
pub const CONVERSIONS: &[Conversion] = &[
    ZeroExtend, SignExtend, Truncate, Bitcast, FloatResize, SignedToFloat, UnsignedToFloat,
    FloatToSigned, FloatToUnsigned, PtrToInt, IntToPtr,
];
