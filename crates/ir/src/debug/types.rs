//! The types of source variables. A type can contain itself only through a pointer.

use crate::{DebugInfo, Space, handle};

handle!(SourceTypeId, "type");

#[derive(Clone, Debug)]
pub enum SourceType {
    Scalar {
        name: String,
        bytes: u64,
        encoding: Encoding,
    },
    /// A pointer or a reference. A generic pointer has no space.
    Pointer {
        to: Option<SourceTypeId>,
        space: Option<Space>,
        is_reference: bool,
    },
    /// One dimension of an array. `count` is 0 if the source gives no length.
    Array {
        element: SourceTypeId,
        count: u64,
    },
    Vector {
        element: SourceTypeId,
        count: u64,
    },
    /// A struct, class, lambda or union. Qualifiers are dropped everywhere.
    Record {
        name: String,
        bytes: u64,
        members: Vec<Member>,
        is_union: bool,
    },
    Enum {
        name: String,
        bytes: u64,
        values: Vec<(String, i64)>,
    },
    Alias {
        name: String,
        of: SourceTypeId,
    },
    /// An image, a sampler, an event, or a type that is only declared.
    Opaque {
        name: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Bool,
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Debug)]
pub struct Member {
    /// The name is empty for a base class or an anonymous member.
    pub name: String,
    pub ty: SourceTypeId,
    pub offset: u64,
    /// For a bit-field: its first bit from `offset` on, and its width.
    pub bits: Option<(u32, u32)>,
}

impl DebugInfo {
    /// The type behind any aliases.
    pub fn resolve(&self, mut ty: SourceTypeId) -> &SourceType {
        while let SourceType::Alias { of, .. } = self.types[ty] {
            ty = of;
        }
        &self.types[ty]
    }

    pub fn size_of(&self, ty: SourceTypeId) -> u64 {
        match *self.resolve(ty) {
            SourceType::Scalar { bytes, .. }
            | SourceType::Record { bytes, .. }
            | SourceType::Enum { bytes, .. } => bytes,
            SourceType::Array { element, count } => self.size_of(element).saturating_mul(count),
            SourceType::Vector { element, count } => {
                self.size_of(element).saturating_mul(if count == 3 { 4 } else { count })
            }
            SourceType::Pointer { .. } | SourceType::Opaque { .. } | SourceType::Alias { .. } => 8,
        }
    }
}
