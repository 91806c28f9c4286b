//! Carries out `printf`, with checked reads of its strings.

use clscope_abi::Scalar;
use clscope_base::ObjectId;
use clscope_builtins::printf::{self, Argument};
use clscope_findings::bugs::{BadFormat, Use};
use clscope_ir::{PrintfArgument, Type};
use clscope_race::AccessKind;

use crate::checker::{Checker, Extent, Position};
use crate::operands::{Operands, Pointer};

pub(crate) fn printf(
    checker: &mut Checker,
    here: Position,
    shapes: &[PrintfArgument],
    operands: &mut Operands,
) {
    let format = string(checker, here, &operands.pointer());
    let mut pointers = vec![None; shapes.len()];
    let mut arguments = Vec::new();
    for (shape, pointer) in shapes.iter().zip(&mut pointers) {
        let mut lane = || {
            if shape.ty == Type::Ptr {
                let pointer = pointer.insert(operands.pointer());
                let (descriptor, _) = checker.memory.object(pointer.object);
                return checker
                    .memory
                    .absolute(descriptor, descriptor.base, here.item)
                    .wrapping_add(pointer.offset);
            }
            let scalar = operands.scalar();
            if scalar.origin != 0 {
                checker.report_undefined(here, scalar.origin, Use::Printed);
            }
            scalar.value
        };
        arguments
            .push(Argument { ty: shape.ty, lanes: (0..shape.lanes).map(|_| lane()).collect() });
    }
    let mut text = Vec::new();
    let mut string_at = |index: usize| {
        pointers[index].as_ref().map(|it| string(checker, here, it)).unwrap_or_default()
    };
    let outcome = printf::format(&format, &arguments, &mut string_at, &mut text);
    checker.run.job.monitor.print(checker.memory.group, &text);
    checker.context.answer(0, Scalar::defined(if outcome.is_ok() { 0 } else { u64::MAX }));
    if let Err(mismatch) = outcome {
        checker.report(here, ObjectId::NULL, BadFormat(mismatch.to_string()));
    }
}

/// Reads a string up to its terminator, or up to the end of its object.
pub(crate) fn string(checker: &mut Checker, here: Position, start: &Pointer) -> Vec<u8> {
    let byte = |at| {
        checker
            .locate(here, &start.plus(at), Extent::new(1, 1), AccessKind::Read)
            .map(|it| it.get(1) as u8)
    };
    (0..).map_while(byte).take_while(|&byte| byte != 0).collect()
}
