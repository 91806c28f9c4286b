//! Symbolic inputs: the work-item's ids, the kernel's arguments, and the preconditions on them.

use clscope_ir::{Query, Type};
use clscope_passes::Root;
use clscope_report::ArgumentShape;

use super::state::Symbolic;
use super::{Executor, Result, SymbolKey};
use crate::precondition::Operand;
use crate::term::{Arithmetic, Term, Varies};
use crate::wording;

impl Executor<'_> {
    pub(super) fn begin(&mut self) -> Result<()> {
        let launch = self.problem.launch;
        for axis in 0..3 {
            let group = self.id_below(launch.group_counts()[axis], Varies::ByGroup);
            self.trace.group_id.push(group);
            let local = self.id_below(launch.local[axis], Varies::ByItem);
            self.trace.local_id.push(local);
            let size = self.local_size(axis);
            let is_inside = self.terms.ult(local, size);
            self.trace.assumptions.push(is_inside);
        }
        let (linear, size) = (self.query(Query::LocalLinearId), self.problem.sub_group_size);
        self.trace.sub_group_id = Some(self.terms.with(Arithmetic::UDiv, linear, size.into()));
        for precondition in self.problem.preconditions {
            let mut buffer = None;
            let mut operands = Vec::new();
            for &Operand { index, bytes, is_element, .. } in precondition.operands() {
                if !is_element {
                    operands.push(self.argument_bits(index, 0, bytes));
                    continue;
                }
                let (object, offset) = self.objects.at(Root::Argument(index));
                if self.written.contains(&self.objects[object].memory) || offset % bytes != 0 {
                    return Err(self.refuse("an `--assume` about a buffer that the kernel writes"));
                }
                let element = self.terms.fresh(8 * bytes as u32, Varies::Never, &[]);
                let fresh = (element, self.terms.truth(true));
                operands.push(self.trace.elements.entry(object).or_insert(fresh).0);
                buffer = Some(object);
            }
            let holds = precondition.holds(self.terms, &operands);
            self.trace.assumptions.push(holds);
            if let Some((_, axiom)) = buffer.and_then(|object| self.trace.elements.get_mut(&object))
            {
                *axiom = self.terms.and(*axiom, holds);
            }
        }
        Ok(())
    }

    /// An arbitrary id below `count`. It has as few bits as possible, which keeps products easy for
    /// the solver.
    fn id_below(&mut self, count: u64, varies: Varies) -> Term {
        if count == 1 {
            return self.terms.word(0);
        }
        let id = self.terms.fresh(64 - (count - 1).leading_zeros(), varies, &[]);
        let is_below = self.terms.at_most(id, count - 1);
        self.trace.assumptions.push(is_below);
        self.terms.resize(id, 64)
    }

    /// The size of the work-item's own group, which is smaller for the last of a non-uniform
    /// launch.
    fn local_size(&mut self, axis: usize) -> Term {
        let launch = self.problem.launch;
        let (whole, rest) = (launch.local[axis], launch.global[axis] % launch.local[axis]);
        let is_short = self.terms.is(self.trace.group_id[axis], launch.global[axis] / whole);
        let [short, whole] =
            [if rest == 0 { whole } else { rest }, whole].map(|it| self.terms.word(it));
        self.terms.ite(is_short, short, whole)
    }

    pub(super) fn query(&mut self, query: Query) -> Term {
        let launch = self.problem.launch;
        let number = match query {
            Query::Dimensions => launch.dimensions.into(),
            Query::GlobalSize(axis) => launch.global[usize::from(axis)],
            Query::EnqueuedLocalSize(axis) => launch.local[usize::from(axis)],
            Query::GroupCount(axis) => launch.group_counts()[usize::from(axis)],
            Query::GlobalOffset(axis) => launch.offset[usize::from(axis)],
            Query::MaxSubGroupSize => {
                self.assume_sub_group_size();
                self.problem.sub_group_size.into()
            }
            Query::LocalId(axis) => return self.trace.local_id[usize::from(axis)],
            Query::GroupId(axis) => return self.trace.group_id[usize::from(axis)],
            Query::LocalSize(axis) => return self.local_size(axis.into()),
            Query::GlobalId(axis) => {
                let axis = usize::from(axis);
                let start =
                    self.terms.with(Arithmetic::Mul, self.trace.group_id[axis], launch.local[axis]);
                let id = self.terms.add(start, self.trace.local_id[axis]);
                return self.terms.with(Arithmetic::Add, id, launch.offset[axis]);
            }
            Query::LocalLinearId => {
                return [1, 0].into_iter().fold(self.trace.local_id[2], |slower, axis| {
                    let size = self.local_size(axis);
                    let start = self.terms.op(Arithmetic::Mul, slower, size);
                    self.terms.add(start, self.trace.local_id[axis])
                });
            }
        };
        self.terms.word(number)
    }

    pub(super) fn assume_sub_group_size(&mut self) {
        self.trace.add_premise(wording::sub_group_size(self.problem.sub_group_size));
    }

    pub(super) fn start_of(&mut self, root: Root) -> Symbolic {
        let (object, offset) = self.objects.at(root);
        let offset = self.terms.word(offset);
        Symbolic::Pointer(self.pointer_to(object, offset))
    }

    pub(super) fn argument_field(&mut self, index: u32, offset: u64, ty: Type) -> Symbolic {
        if let ArgumentShape::Value { pointers, .. } =
            &self.problem.launch.arguments[index as usize]
            && ty == Type::Ptr
            && pointers.iter().any(|&(at, _)| u64::from(at) == offset)
        {
            return self.start_of(Root::Field { index, offset: offset as u32 });
        }
        let bits = self.argument_bits(index, offset, ty.bytes());
        self.typed(bits, ty)
    }

    fn argument_bits(&mut self, index: u32, offset: u64, count: u64) -> Term {
        let (width, argument) = (8 * count as u32, &self.problem.launch.arguments[index as usize]);
        if let ArgumentShape::Value { bytes: Some(bytes), .. } = argument {
            return self.terms.constant(width, little_endian(bytes, offset, count));
        }
        let (start, inside) = (offset / 8 * 8, offset % 8);
        if inside + count > 8 {
            let low = self.argument_bits(index, offset, 8 - inside);
            let high = self.argument_bits(index, start + 8, inside + count - 8);
            return self.terms.concat(&[low, high]);
        }
        let whole = self.objects[self.objects.at(Root::Argument(index)).0].bytes.unwrap_or(0);
        let size = whole.saturating_sub(start).clamp(inside + count, 8);
        let symbol =
            self.shared_symbol(SymbolKey::Scalar(index, start), 8 * size as u32, Varies::Never);
        let word = self.terms.apply(symbol, &[]);
        if !self.trace.scalars.contains(&(index, start, word)) {
            self.trace.scalars.push((index, start, word));
        }
        self.terms.extract(word, 8 * inside as u32, width)
    }
}

/// Reads `count` bytes at `offset` as a number. Bytes past the end read as zero.
pub(super) fn little_endian(bytes: &[u8], offset: u64, count: u64) -> u64 {
    let field = bytes.iter().skip(offset as usize).take(count as usize);
    field.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
