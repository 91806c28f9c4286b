//! `printf`.

use clscope_builtins::printf::{self, Argument};
use clscope_ir::{PrintfArgument, Type};

use super::access::Extent;
use super::group::{Group, Here};
use super::operands::{Operands, Pointer, Scalar};
use crate::findings::{Bug, Use};
use crate::kernel::ObjectId;
use crate::race::AccessKind;

impl Group<'_> {
    pub(super) fn printf(
        &mut self,
        here: Here,
        shapes: &[PrintfArgument],
        operands: &mut Operands,
    ) {
        let format = self.string(here, &operands.pointer());
        let mut pointers = vec![None; shapes.len()];
        let mut arguments = Vec::new();
        for (shape, pointer) in shapes.iter().zip(&mut pointers) {
            let mut lane = || {
                if shape.ty == Type::Ptr {
                    let pointer = pointer.insert(operands.pointer());
                    let (descriptor, _) = self.object(pointer.object);
                    return self
                        .absolute(descriptor, descriptor.base, here.item)
                        .wrapping_add(pointer.offset);
                }
                let scalar = operands.scalar();
                if scalar.origin != 0 {
                    self.report_undefined(here, scalar.origin, Use::Printed);
                }
                scalar.value
            };
            arguments
                .push(Argument { ty: shape.ty, lanes: (0..shape.lanes).map(|_| lane()).collect() });
        }
        let mut text = Vec::new();
        let mut string_at = |index: usize| {
            pointers[index].as_ref().map(|it| self.string(here, it)).unwrap_or_default()
        };
        let outcome = printf::format(&format, &arguments, &mut string_at, &mut text);
        self.run.device.monitor.print(self.clock.group, &text);
        self.answer(0, Scalar::defined(if outcome.is_ok() { 0 } else { u64::MAX }));
        if let Err(mismatch) = outcome {
            self.report(here, ObjectId::NULL, Bug::BadFormat(mismatch.to_string()));
        }
    }

    /// Up to its terminator, or to the end of its object.
    pub(super) fn string(&mut self, here: Here, start: &Pointer) -> Vec<u8> {
        let byte = |at| {
            self.locate(here, &start.plus(at), Extent::new(1, 1), AccessKind::Read)
                .map(|it| it.get(1) as u8)
        };
        (0..).map_while(byte).take_while(|&byte| byte != 0).collect()
    }
}
