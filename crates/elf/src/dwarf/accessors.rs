//! SYCL accessors, shown as the arrays that they stand for.
//!
//! A debugger can't call the `operator[]` of device code. So in the user's functions an accessor is
//! described as an array of variable length. A captured accessor's members can still be seen in
//! `*this`.

use clscope_ir::DebugInfo;
use clscope_ir::debug::{SourceType, SourceTypeId};
use gimli::write::{AttributeValue, Expression, UnitEntryId};

use super::Unit;

/// An accessor's element type, and the offsets of the members that describe its array.
struct Accessor {
    element: SourceTypeId,
    pointer: u64,
    /// The offset of the length of each dimension.
    lengths: Vec<u64>,
}

/// The offset and type of a member, which may be inherited from a base class.
pub(super) fn member(
    debug: &DebugInfo,
    record: SourceTypeId,
    name: &str,
) -> Option<(u64, SourceTypeId)> {
    let SourceType::Record { members, .. } = debug.resolve(record) else { return None };
    members.iter().find_map(|it| match &*it.name {
        "" => member(debug, it.ty, name).map(|(offset, ty)| (it.offset + offset, ty)),
        own => (own == name).then_some((it.offset, it.ty)),
    })
}

impl Accessor {
    fn of(debug: &DebugInfo, ty: SourceTypeId) -> Option<Accessor> {
        let (pointer, pointer_type) = member(debug, ty, "MData")?;
        let SourceType::Pointer { to: Some(element), .. } = *debug.resolve(pointer_type) else {
            return None;
        };
        let (ranges, ranges_type) = member(debug, ty, "impl")?;
        let (whole, range) = member(debug, ranges_type, "MemRange")?;
        let is_local = debug.type_name(ranges_type).contains("LocalAccessor");
        let accessed = if is_local { whole } else { member(debug, ranges_type, "AccessRange")?.0 };
        // Rows are as long as the buffer's, even if the accessor covers only part of each.
        let length = |axis| ranges + 8 * axis + if axis == 0 { accessed } else { whole };
        let lengths = (0..debug.size_of(range).min(24) / 8).map(length).collect();
        Some(Accessor { element, pointer, lengths })
    }
}

fn plus(place: &Expression, offset: u64) -> Expression {
    let mut place = place.clone();
    place.op_plus_uconst(offset);
    place
}

fn loaded(mut place: Expression) -> Expression {
    place.op_deref();
    place
}

impl Unit<'_> {
    /// Describes the variable at `place` as an array, if it is an accessor or a reference to one.
    pub(super) fn show_as_array(
        &mut self,
        variable: UnitEntryId,
        ty: SourceTypeId,
        place: &Expression,
    ) {
        let Some((accessor, place)) = self.accessor_at(ty, place) else { return };
        let array = self.add_to_root(gimli::DW_TAG_array_type);
        self.set_type(array, accessor.element);
        for length in accessor.lengths {
            let mut last = loaded(plus(&place, length));
            last.op_constu(1);
            last.op(gimli::DW_OP_minus);
            let dimension = self.add(array, gimli::DW_TAG_subrange_type);
            self.set(dimension, gimli::DW_AT_upper_bound, AttributeValue::Exprloc(last));
        }
        self.set(variable, gimli::DW_AT_type, AttributeValue::UnitRef(array));
        let elements = loaded(plus(&place, accessor.pointer));
        self.set(variable, gimli::DW_AT_location, AttributeValue::Exprloc(elements));
    }

    /// Adds a variable for each accessor among the members of `*this`.
    pub(super) fn add_captured(
        &mut self,
        function: UnitEntryId,
        this: SourceTypeId,
        place: &Expression,
    ) {
        let debug = self.debug;
        let SourceType::Pointer { to: Some(record), .. } = *debug.resolve(this) else { return };
        let SourceType::Record { members, .. } = debug.resolve(record) else { return };
        for member in members.iter().filter(|member| !member.name.is_empty()) {
            let place = plus(&loaded(place.clone()), member.offset);
            if self.accessor_at(member.ty, &place).is_some() {
                let variable = self.add(function, gimli::DW_TAG_variable);
                self.set_text(variable, gimli::DW_AT_name, &member.name);
                self.show_as_array(variable, member.ty, &place);
            }
        }
    }

    fn accessor_at(&self, ty: SourceTypeId, place: &Expression) -> Option<(Accessor, Expression)> {
        let (ty, place) = match *self.debug.resolve(ty) {
            SourceType::Pointer { to, is_reference: true, .. } => (to?, loaded(place.clone())),
            _ => (ty, place.clone()),
        };
        Some((Accessor::of(self.debug, ty)?, place))
    }
}
