//! The types of values.

/// There is no type for `half`: its bits are held in an `I16`, and builtins convert them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// No value, or several that [`crate::Op::Part`] takes apart.
    Void,
    /// One byte in memory, 0 or 1.
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// An address together with the object that it came from.
    Ptr,
}

impl Type {
    /// The integer type of this size, if there is one.
    pub fn integer(bytes: u64) -> Option<Type> {
        [Type::I8, Type::I16, Type::I32, Type::I64].into_iter().find(|ty| ty.bytes() == bytes)
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.bits()).div_ceil(8)
    }

    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Type::Void => 0,
            Type::Bool => 1,
            Type::I8 => 8,
            Type::I16 => 16,
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 | Type::Ptr => 64,
        }
    }

    /// True for `I8` to `I64`, and false for `Bool`.
    pub fn is_integer(self) -> bool {
        matches!(self, Type::I8 | Type::I16 | Type::I32 | Type::I64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    /// The integer type of the same width.
    pub fn as_integer(self) -> Type {
        match self {
            Type::F32 => Type::I32,
            Type::F64 | Type::Ptr => Type::I64,
            Type::Void | Type::Bool | Type::I8 | Type::I16 | Type::I32 | Type::I64 => self,
        }
    }

    /// The bits of a value of this type that has every bit set.
    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX.checked_shr(64 - self.bits()).unwrap_or(0)
    }

    /// Reads the bits of a value of this type as a signed number.
    #[inline]
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        ((bits << unused) as i64) >> unused
    }
}
