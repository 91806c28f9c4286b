//! Describes source types in DWARF.

use clscope_ir::debug::{Encoding, Member, SourceType, SourceTypeId};
use gimli::DwAte;
use gimli::write::{AttributeValue, UnitEntryId};

use super::Unit;
use super::accessors::member;

impl Unit<'_> {
    pub(super) fn set_type(&mut self, entry: UnitEntryId, ty: SourceTypeId) {
        let ty = self.lanes_of_sycl_vector(ty).unwrap_or(ty);
        let target = self.types.get(&ty).copied().unwrap_or_else(|| {
            let target = self.add_to_root(match self.debug.types[ty] {
                SourceType::Scalar { .. } => gimli::DW_TAG_base_type,
                SourceType::Pointer { is_reference: true, .. } => gimli::DW_TAG_reference_type,
                SourceType::Pointer { .. } => gimli::DW_TAG_pointer_type,
                SourceType::Array { .. } | SourceType::Vector { .. } => gimli::DW_TAG_array_type,
                SourceType::Record { is_union: true, .. } => gimli::DW_TAG_union_type,
                SourceType::Record { .. } | SourceType::Opaque { .. } => {
                    gimli::DW_TAG_structure_type
                }
                SourceType::Enum { .. } => gimli::DW_TAG_enumeration_type,
                SourceType::Alias { .. } => gimli::DW_TAG_typedef,
            });
            self.types.insert(ty, target);
            self.unfinished_types.push(ty);
            target
        });
        self.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(target));
    }

    /// The array of lanes in a `sycl::vec`. It stands in for the whole type, whose base classes
    /// fill a page.
    fn lanes_of_sycl_vector(&self, ty: SourceTypeId) -> Option<SourceTypeId> {
        let SourceType::Record { name, .. } = &self.debug.types[ty] else { return None };
        let is_vector = name.starts_with("sycl::vec<");
        let (_, lanes) = is_vector.then(|| member(self.debug, ty, "m_Data"))??;
        Some(member(self.debug, lanes, "_M_elems").map_or(lanes, |(_, array)| array))
    }

    fn is_empty_base(&self, member: &Member) -> bool {
        let SourceType::Record { members, .. } = self.debug.resolve(member.ty) else {
            return false;
        };
        member.name.is_empty() && members.iter().all(|inner| self.is_empty_base(inner))
    }

    pub(super) fn finish_types(&mut self) {
        while let Some(ty) = self.unfinished_types.pop() {
            self.describe_type(self.types[&ty], ty);
        }
    }

    fn describe_type(&mut self, entry: UnitEntryId, ty: SourceTypeId) {
        match self.debug.types[ty] {
            SourceType::Scalar { ref name, bytes, encoding } => {
                self.set_text(entry, gimli::DW_AT_name, name);
                let encoding = match (encoding, bytes) {
                    (Encoding::Bool, _) => gimli::DW_ATE_boolean,
                    (Encoding::Float, _) => gimli::DW_ATE_float,
                    (Encoding::Signed, 1) => gimli::DW_ATE_signed_char,
                    (Encoding::Signed, _) => gimli::DW_ATE_signed,
                    (Encoding::Unsigned, 1) => gimli::DW_ATE_unsigned_char,
                    (Encoding::Unsigned, _) => gimli::DW_ATE_unsigned,
                };
                self.describe_scalar(entry, bytes, encoding);
            }
            SourceType::Pointer { to, .. } => {
                self.set_number(entry, gimli::DW_AT_byte_size, 8);
                to.into_iter().for_each(|to| self.set_type(entry, to));
            }
            SourceType::Array { element, count } => {
                self.set_type(entry, element);
                self.add_dimension(entry, count);
            }
            SourceType::Vector { element, count } => {
                self.set(entry, gimli::DW_AT_GNU_vector, AttributeValue::FlagPresent);
                self.set_number(entry, gimli::DW_AT_byte_size, self.debug.size_of(ty));
                self.set_type(entry, element);
                self.add_dimension(entry, count);
            }
            SourceType::Record { ref name, bytes, ref members, .. } => {
                self.set_text(entry, gimli::DW_AT_name, name);
                self.set_number(entry, gimli::DW_AT_byte_size, bytes);
                members.iter().for_each(|member| self.add_member(entry, member));
            }
            SourceType::Enum { ref name, bytes, ref values } => {
                self.set_text(entry, gimli::DW_AT_name, name);
                self.set_number(entry, gimli::DW_AT_byte_size, bytes);
                for (name, value) in values {
                    let enumerator = self.add(entry, gimli::DW_TAG_enumerator);
                    self.set_text(enumerator, gimli::DW_AT_name, name);
                    self.set(enumerator, gimli::DW_AT_const_value, AttributeValue::Sdata(*value));
                }
            }
            SourceType::Alias { ref name, of } => {
                self.set_text(entry, gimli::DW_AT_name, name);
                self.set_type(entry, of);
            }
            SourceType::Opaque { ref name } => {
                self.set_text(entry, gimli::DW_AT_name, name);
                self.set(entry, gimli::DW_AT_declaration, AttributeValue::FlagPresent);
            }
        }
    }

    pub(super) fn describe_scalar(&mut self, entry: UnitEntryId, bytes: u64, encoding: DwAte) {
        self.set_number(entry, gimli::DW_AT_byte_size, bytes);
        self.set(entry, gimli::DW_AT_encoding, AttributeValue::Encoding(encoding));
    }

    pub(super) fn add_dimension(&mut self, array: UnitEntryId, count: u64) {
        let dimension = self.add(array, gimli::DW_TAG_subrange_type);
        if let Some(last) = count.checked_sub(1) {
            self.set_number(dimension, gimli::DW_AT_lower_bound, 0);
            self.set_number(dimension, gimli::DW_AT_upper_bound, last);
        }
    }

    fn add_member(&mut self, record: UnitEntryId, member: &Member) {
        if self.is_empty_base(member) {
            return;
        }
        let has_named_type = matches!(self.debug.resolve(member.ty),
            SourceType::Record { name, is_union: false, .. } if !name.is_empty());
        let is_base = self.is_cpp && member.name.is_empty() && has_named_type;
        let entry = self
            .add(record, if is_base { gimli::DW_TAG_inheritance } else { gimli::DW_TAG_member });
        self.set_text(entry, gimli::DW_AT_name, &member.name);
        self.set_type(entry, member.ty);
        match member.bits {
            Some((first, width)) => {
                let first = 8 * member.offset + u64::from(first);
                self.set_number(entry, gimli::DW_AT_data_bit_offset, first);
                self.set_number(entry, gimli::DW_AT_bit_size, width.into());
            }
            None => self.set_number(entry, gimli::DW_AT_data_member_location, member.offset),
        }
    }
}
