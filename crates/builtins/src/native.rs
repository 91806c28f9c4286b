//! Wraps a Rust function as one that generated code can call.

use clscope_ir::Type;

/// A Rust type that stands for an IR type.
pub trait Raw {
    const TYPE: Type;
    fn from_raw(bits: u64) -> Self;
    fn into_raw(self) -> u64;
}

macro_rules! raw {
    ($($rust:ty: $ir:ident $bits:ty,)*) => {$(
        impl Raw for $rust {
            const TYPE: Type = Type::$ir;

            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                Self::from_ne_bytes((bits as $bits).to_ne_bytes())
            }

            #[inline(always)]
            fn into_raw(self) -> u64 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()).into()
            }
        }
    )*};
}

raw! {
    u16: I16 u16,
    i32: I32 u32,
    u32: I32 u32,
    i64: I64 u64,
    u64: I64 u64,
    f32: F32 u32,
    f64: F64 u64,
}

/// `native!("name", |x: f32, n: i32| -> f32 { ... })` is a `&'static Native`.
macro_rules! native {
    ($name:expr, |$($operand:ident: $ty:ty),+| -> $result:ty $body:block) => {{
        extern "C" fn code(a: u64, b: u64, c: u64) -> u64 {
            let [$($operand,)+ ..] = [a, b, c];
            $(let $operand = <$ty as $crate::native::Raw>::from_raw($operand);)+
            <$result as $crate::native::Raw>::into_raw($body)
        }
        static NATIVE: clscope_ir::Native = clscope_ir::Native {
            name: $name,
            result: <$result as $crate::native::Raw>::TYPE,
            code,
        };
        &NATIVE
    }};
}
pub(crate) use native;
