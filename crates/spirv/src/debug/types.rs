//! The types of source variables.

use clscope_ir::debug::{Encoding, Member, SourceType, SourceTypeId};
use clscope_ir::{DebugInfo, Space};
use spirv::StorageClass;

use super::scopes::template_target;
use super::{DebugReader, Record, code};
use crate::binary::Id;
use crate::names;
use crate::object::Dialect;

const MAX_DEPTH: u32 = 100;
const UNION: u32 = 2;
const ONLY_DECLARED: u32 = 1 << 4;
const STATIC_MEMBER: u32 = 1 << 9;
const REFERENCE: u32 = 1 << 11 | 1 << 12;

/// A member or a base class, with its offset and size in bits.
struct Field<'a> {
    name: &'a str,
    ty: Id,
    offset: u64,
    bits: u64,
}

fn fields(composite: Record<'_>) -> impl DoubleEndedIterator<Item = Field<'_>> {
    (9..composite.operands.len()).filter_map(move |index| {
        let field = composite.record(index)?;
        // `OpenCL.DebugInfo.100` has an extra operand: the struct that the field belongs to.
        let extra = usize::from(field.dialect == Dialect::OpenCl100);
        let (name, ty, at) = match field.code {
            code::MEMBER => (field.text(0), field.id(1)?, 5 + extra),
            code::INHERITANCE => ("", field.id(extra)?, 1 + extra),
            _ => return None,
        };
        let (offset, bits) = (field.constant(at)?, field.constant(at + 1).unwrap_or(0));
        (field.number(at + 2) & STATIC_MEMBER == 0).then_some(Field { name, ty, offset, bits })
    })
}

pub(super) fn last_member(composite: Record) -> Option<(u64, u64)> {
    Some((composite.constant(7)? / 8, fields(composite).next_back()?.offset / 8))
}

/// A type's name with the namespaces and classes around it.
fn qualified(name: &str, mut parent: Option<Record>) -> String {
    let mut parts = vec![name];
    while let Some(outer) = parent.and_then(template_target).filter(|_| parts.len() < 16) {
        let (name, next) = match outer.code {
            code::BLOCK => (outer.text(4), outer.record(3)),
            code::COMPOSITE => (outer.text(0), outer.record(5)),
            _ => break,
        };
        parts.push(name);
        parent = next;
    }
    parts.retain(|part| !part.is_empty() && !name.is_empty());
    parts.reverse();
    names::without_sycl_version(&parts.join("::"))
}

impl DebugReader<'_> {
    pub(super) fn source_type(&mut self, info: &mut DebugInfo, id: Id) -> Option<SourceTypeId> {
        let ty = self.nested_type(info, id, 0);
        while let Some((pointer, target)) = self.pending_pointers.pop() {
            let target = self.nested_type(info, target, 0).map(|(ty, _)| ty);
            if let SourceType::Pointer { to, .. } = &mut info.types[pointer] {
                *to = target;
            }
        }
        ty.map(|(ty, _)| ty)
    }

    /// Reads a type, and returns its id and depth of nesting. Members and elements are added before
    /// the type itself, so only pointers form cycles.
    fn nested_type(
        &mut self,
        info: &mut DebugInfo,
        id: Id,
        depth: u32,
    ) -> Option<(SourceTypeId, u32)> {
        if let Some(&known) = self.types.get(&id) {
            return known;
        }
        let record = Record::find(self.object, id).filter(|_| depth < MAX_DEPTH)?;
        self.types.insert(id, None);
        let mut height = 0;
        let mut part = |info: &mut DebugInfo, id: Id| {
            let (ty, below) = self.nested_type(info, id, depth + 1)?;
            height = height.max(below + 1);
            Some(ty)
        };
        let ty = match record.code {
            code::QUALIFIER | code::TEMPLATE => part(info, record.id(0)?)?,
            code::ARRAY => {
                let element = part(info, record.id(0)?)?;
                let dimensions = array_dimensions(record);
                height += dimensions.len() as u32;
                let array = |element, count| info.types.push(SourceType::Array { element, count });
                dimensions.into_iter().rev().fold(element, array)
            }
            _ => {
                let ty = describe(info, record, &mut part)?;
                info.types.push(ty)
            }
        };
        if record.code == code::POINTER {
            self.pending_pointers.push((ty, record.id(0)?));
        }
        let result = Some((ty, height)).filter(|_| height < MAX_DEPTH);
        self.types.insert(id, result);
        result
    }
}

fn array_dimensions(array: Record) -> Vec<u64> {
    let mut bounds = 1..array.operands.len().min(32);
    if array.dialect != Dialect::Shader200 && bounds.len() % 2 == 0 {
        // llvm-spirv follows the counts with as many lower bounds.
        let half = 1 + bounds.len() / 2;
        if (half..bounds.end).all(|index| array.constant(index).unwrap_or(0) == 0) {
            bounds.end = half;
        }
    }
    let count = |index| match array.record(index) {
        Some(range) if range.code == code::SUBRANGE => range.constant(2).or(range.constant(0)),
        _ => array.constant(index),
    };
    bounds.map(|index| count(index).filter(|&count| count < 1 << 40).unwrap_or(0)).collect()
}

fn describe(
    info: &mut DebugInfo,
    record: Record,
    part: &mut impl FnMut(&mut DebugInfo, Id) -> Option<SourceTypeId>,
) -> Option<SourceType> {
    let bytes = |index| record.constant(index).unwrap_or(0) / 8;
    let name = || qualified(record.text(0), record.record(5));
    Some(match record.code {
        code::BASIC => {
            let name = record.text(0).to_owned();
            let encoding = match record.number(2) {
                _ if !matches!(bytes(1), 1 | 2 | 4 | 8) => {
                    return Some(SourceType::Opaque { name });
                }
                2 => Encoding::Bool,
                3 => Encoding::Float,
                4 | 5 => Encoding::Signed,
                _ => Encoding::Unsigned,
            };
            SourceType::Scalar { name, bytes: bytes(1), encoding }
        }
        code::POINTER => SourceType::Pointer {
            to: None,
            space: match StorageClass::from_u32(record.number(1)) {
                Some(StorageClass::CrossWorkgroup) => Some(Space::Global),
                Some(StorageClass::Workgroup) => Some(Space::Local),
                Some(StorageClass::UniformConstant) => Some(Space::Constant),
                Some(StorageClass::Function) => Some(Space::Private),
                _ => None,
            },
            is_reference: record.number(2) & REFERENCE != 0,
        },
        code::VECTOR => SourceType::Vector {
            element: part(info, record.id(0)?)?,
            count: record.number(1).min(1024).into(),
        },
        code::TYPEDEF => match part(info, record.id(1)?) {
            Some(of) => SourceType::Alias { name: name(), of },
            None => SourceType::Opaque { name: name() },
        },
        code::ENUM => {
            let value = |at| Some((record.text(at + 1).to_owned(), record.constant(at)? as i64));
            let first = (8..10).find(|&at| !record.text(at + 1).is_empty()).unwrap_or(8);
            let values = (first..record.operands.len()).step_by(2).filter_map(value).collect();
            SourceType::Enum { name: name(), bytes: bytes(6).clamp(1, 8), values }
        }
        code::COMPOSITE if record.number(8) & ONLY_DECLARED != 0 => {
            SourceType::Opaque { name: name().trim_start_matches("opencl_").to_owned() }
        }
        code::COMPOSITE => {
            let member = |field: Field| {
                let ty = part(info, field.ty)?;
                let is_narrow = field.bits < info.size_of(ty).saturating_mul(8);
                let is_bit_field = is_narrow && (1..64).contains(&field.bits);
                Some(Member {
                    name: field.name.to_owned(),
                    ty,
                    offset: field.offset / 8,
                    bits: is_bit_field.then_some(((field.offset % 8) as u32, field.bits as u32)),
                })
            };
            let members = fields(record).filter_map(member).collect();
            let is_union = record.number(1) == UNION;
            SourceType::Record { name: name(), bytes: bytes(7), members, is_union }
        }
        _ => return None,
    })
}
