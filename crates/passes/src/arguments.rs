//! Turns loads from a kernel's by-value arguments into values that are fixed for the launch.

use clscope_ir::{Function, Op, ParameterKind, Value};
use rustc_hash::FxHashMap;

use crate::Editor;

/// A pointer at a constant offset into the bytes of a by-value argument.
#[derive(Clone, Copy)]
struct Address {
    index: u32,
    offset: u64,
    /// The size of the whole argument.
    size: u64,
}

/// `parameters` are the kernel's.
///
/// A load that is out of bounds, or at an unknown offset, stays a load and is checked.
pub fn read_arguments(function: Function, parameters: &[ParameterKind]) -> Function {
    let mut addresses = FxHashMap::<Value, Address>::default();
    let function = Editor::rewrite(function, |editor, value, inst| {
        if let Op::Argument(index) = inst.op {
            let size = size_by_value(parameters[index as usize]);
            addresses.extend(size.map(|size| (value, Address { index, offset: 0, size })));
        }
        let Some(&base) = inst.args.first().and_then(|arg| addresses.get(arg)) else {
            return false;
        };
        if inst.op == Op::Offset {
            let moved = editor.known(inst.args[1]).and_then(|bytes| base.offset.checked_add(bytes));
            addresses.extend(moved.map(|offset| (value, Address { offset, ..base })));
        }
        let Op::Load(access) = inst.op else { return false };
        if base.offset.saturating_add(access.bytes()) > base.size {
            return false;
        }
        let field = |lane| {
            let offset = base.offset as u32 + lane * access.ty.bytes() as u32;
            editor.emit(Op::ArgumentField { index: base.index, offset }, &[], access.ty)
        };
        let lanes = (0..access.lanes).map(field).collect();
        editor.replace_parts(value, lanes);
        true
    });
    function.validated("read_arguments")
}

fn size_by_value(kind: ParameterKind) -> Option<u64> {
    match kind {
        ParameterKind::Value { bytes } => Some(bytes),
        ParameterKind::Sampler => Some(4),
        ParameterKind::Pointer { .. } | ParameterKind::Image { .. } => None,
    }
}
