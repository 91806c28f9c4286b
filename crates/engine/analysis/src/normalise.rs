//! Brings a flattened kernel into the form that the engine's analyses expect.

use clscope_ir::debug::Locations;
use clscope_ir::sync::semantics;
use clscope_ir::{Access, BinaryOp, Function, Inst, Module, Op, Type};
use clscope_passes::{Editor, is_sycl_library_barrier};

/// The most vector lanes that one access has after normalisation.
pub const MOST_LANES: usize = 16;

/// Ends a block after each rendezvous, expands short copies and fills, and makes the SYCL library's
/// own barriers order every memory.
pub(crate) fn normalise(function: Function, module: &Module, locations: &Locations) -> Function {
    Editor::rewrite(function, |editor, value, inst| {
        if !inst.op.is_rendezvous() {
            return expand_copy(editor, inst).is_some();
        }
        if inst.op == Op::Barrier && is_sycl_library_barrier(module, locations, inst.loc) {
            let all = (semantics::LOCAL | semantics::GLOBAL | semantics::IMAGE).into();
            editor.function[value].args[2] = editor.binary_with(BinaryOp::Or, inst.args[2], all);
        }
        editor.keep(value);
        let next = editor.new_block();
        editor.jump(next, &[]);
        editor.block = next;
        true
    })
}

/// Rewrites a short copy as a load and a store, and a short fill as a store, since those have fast
/// paths. None if the instruction is left as it is.
fn expand_copy(editor: &mut Editor, inst: &Inst) -> Option<()> {
    let (Op::Copy { align } | Op::Fill { align }) = inst.op else { return None };
    let bytes = editor.known(inst.args[2]).filter(|&bytes| bytes > 0)?;
    let ty = Type::integer(copy_unit(align, Some(bytes)))?;
    let lanes = Some(bytes / ty.bytes()).filter(|&lanes| lanes <= MOST_LANES as u64)?;
    let access = Access { copying: true, ..Access::new(ty, lanes as u32, align) };
    let lanes = match inst.op {
        Op::Copy { .. } => editor.load(inst.args[1], access),
        _ => {
            let pattern = editor.known(inst.args[1])? * 0x0101_0101_0101_0101;
            vec![editor.constant(ty, pattern); lanes as usize]
        }
    };
    editor.store(inst.args[0], access, &lanes);
    Some(())
}

/// The size of the scalars in which a copy or fill is carried out.
pub fn copy_unit(align: u32, bytes: Option<u64>) -> u64 {
    1 << bytes.map_or(0, u64::trailing_zeros).min(align.trailing_zeros()).min(3)
}
