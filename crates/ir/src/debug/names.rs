//! Types and their parts, as the source would spell them.

use std::fmt::Write;

use super::{Member, SourceType, SourceTypeId};
use crate::{DebugInfo, Space};

/// Nested types are spelled out to this depth.
const DEPTH: usize = 16;

impl DebugInfo {
    /// The name of a type, such as `global float4*` or `int[4][8]`.
    pub fn type_name(&self, ty: SourceTypeId) -> String {
        self.name_within(ty, DEPTH)
    }

    fn name_within(&self, ty: SourceTypeId, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return "...".to_owned() };
        match &self.types[ty] {
            SourceType::Record { name, is_union, .. } if name.is_empty() => {
                if *is_union { "union {...}" } else { "struct {...}" }.to_owned()
            }
            SourceType::Enum { name, .. } if name.is_empty() => "enum {...}".to_owned(),
            SourceType::Scalar { name, .. }
            | SourceType::Record { name, .. }
            | SourceType::Enum { name, .. }
            | SourceType::Alias { name, .. }
            | SourceType::Opaque { name } => name.clone(),
            SourceType::Pointer { to, space, is_reference } => {
                let space = match space {
                    Some(Space::Global) => "global ",
                    Some(Space::Constant) => "constant ",
                    Some(Space::Local) => "local ",
                    Some(Space::Private) | None => "",
                };
                let to = to.map_or_else(|| "void".to_owned(), |to| self.name_within(to, depth));
                format!("{space}{to}{}", if *is_reference { '&' } else { '*' })
            }
            SourceType::Vector { element, count } => {
                format!("{}{count}", self.name_within(*element, depth).replace("unsigned ", "u"))
            }
            SourceType::Array { .. } => {
                let (mut ty, mut bounds) = (ty, String::new());
                while let SourceType::Array { element, count } = self.types[ty] {
                    bounds += &if count == 0 { "[]".to_owned() } else { format!("[{count}]") };
                    ty = element;
                }
                self.name_within(ty, depth) + &bounds
            }
        }
    }

    /// The path, such as `.items[3].x`, to the innermost part of a variable that holds `bytes`
    /// bytes at `offset`. An array's index may be past its end.
    pub fn path(&self, mut ty: SourceTypeId, mut offset: u64, bytes: u64) -> String {
        let mut path = String::new();
        while let Some((step, part, start)) = self.part_at(ty, offset, bytes.max(1)) {
            path += &step;
            (ty, offset) = (part, offset - start);
        }
        path
    }

    /// The name, type and offset of the direct part that holds a range.
    fn part_at(
        &self,
        ty: SourceTypeId,
        offset: u64,
        bytes: u64,
    ) -> Option<(String, SourceTypeId, u64)> {
        let element_at = |element| {
            let size = self.size_of(element);
            let index = offset.checked_div(size)?;
            (bytes <= size - offset % size).then_some((index, index * size))
        };
        match *self.resolve(ty) {
            SourceType::Array { element, .. } => {
                element_at(element).map(|(index, start)| (format!("[{index}]"), element, start))
            }
            SourceType::Vector { element, count } => {
                let (lane, start) = element_at(element).filter(|&(lane, _)| lane < count)?;
                let name = match count {
                    ..=4 => format!(".{}", ["x", "y", "z", "w"][lane as usize]),
                    _ => format!(".s{lane:x}"),
                };
                Some((name, element, start))
            }
            SourceType::Record { ref members, .. } => {
                let member = members.iter().find(|member| self.holds(member, offset, bytes))?;
                let dot = if member.name.is_empty() { "" } else { "." };
                Some((format!("{dot}{}", member.name), member.ty, member.offset))
            }
            SourceType::Scalar { .. }
            | SourceType::Pointer { .. }
            | SourceType::Enum { .. }
            | SourceType::Alias { .. }
            | SourceType::Opaque { .. } => None,
        }
    }

    fn holds(&self, member: &Member, offset: u64, bytes: u64) -> bool {
        let ty = self.resolve(member.ty);
        let size = if let SourceType::Array { count: 0, .. } = ty {
            u64::MAX
        } else if matches!(ty, SourceType::Record { members, .. } if members.is_empty()) {
            0
        } else {
            self.size_of(member.ty)
        };
        offset.checked_sub(member.offset).is_some_and(|at| at.saturating_add(bytes) <= size)
    }

    /// Describes a type: its size, then the offset and size of each member and each run of padding.
    pub fn layout(&self, ty: SourceTypeId) -> String {
        let size = self.size_of(ty);
        let mut text = format!("`{}` has {size} bytes", self.type_name(ty));
        let mut row = |offset: u64, bytes: u64, what: &str| {
            let _ = write!(text, "\n  offset {offset:>3}, size {bytes:>3}: {what}");
        };
        if let SourceType::Record { members, .. } = self.resolve(ty) {
            let mut end = 0;
            for member in members {
                if member.offset > end {
                    row(end, member.offset - end, "(padding)");
                }
                let (bytes, name) = (self.size_of(member.ty), self.type_name(member.ty));
                row(member.offset, bytes, format!("{name} {}", member.name).trim_end());
                end = end.max(member.offset.saturating_add(bytes));
            }
            if size > end {
                row(end, size - end, "(padding)");
            }
        } else if let SourceType::Vector { count: 3, .. } = self.resolve(ty) {
            text += ", as if it had four lanes";
        }
        text
    }
}
