//! Narrows the varying offsets of gathers and scatters to 32 bits, which halves the work on them.
//!
//! A bounds check can be made stricter at will, since it can only abandon a pack needlessly. Past
//! the stricter check, the offset is known to fit.

use clscope_ir::{
    BinaryOp, Block, Builder, Comparison, Conversion, Function, Machine, Op, Type, Value,
};
use clscope_passes::{Cfg, Editor};
use rustc_hash::FxHashMap;

use crate::shapes::Shapes;

/// The offsets from here on are left to other code.
const LIMIT: u64 = 1 << 31;

/// An offset of `index * scale + rest`, in which the `I32` index has been extended to 64 bits.
#[derive(Clone, Copy)]
struct Indexed {
    index: Value,
    scale: u64,
    rest: u64,
}

/// The function must not have masks yet, so that a guard holds for all the code that it dominates.
pub(crate) fn narrow_offsets(function: Function, cfg: &Cfg, shapes: &Shapes) -> Function {
    let (mut editor, mut checked) =
        (Editor::new(function), FxHashMap::<Value, Vec<Block>>::default());
    for &block in &cfg.order {
        let (insts, exit) = editor.open(block);
        for value in insts {
            let inst = editor.function[value].clone();
            match (inst.op, &inst.args[..]) {
                (Op::Machine(Machine::Guard(Comparison::ULt)), &[offset, limit])
                    if editor.ty(offset) == Type::I64
                        && shapes.stride(offset).is_none()
                        && shapes.stride(limit) == Some(0)
                        && is_size(&editor.function, limit) =>
                {
                    editor.function[value].args =
                        stricter(&mut editor, offset, limit).into_iter().collect();
                    checked.entry(offset).or_default().push(block);
                }
                (
                    Op::Machine(
                        Machine::Load(_)
                        | Machine::Store(_)
                        | Machine::UnloggedStore(_)
                        | Machine::Accumulate(_),
                    ),
                    &[address, ..],
                ) if editor.function[address].op == Op::Binary(BinaryOp::Add)
                    && let [base, offset] = editor.function[address].args[..]
                    && checked
                        .get(&offset)
                        .is_some_and(|all| all.iter().any(|&it| cfg.dominates(it, block))) =>
                {
                    let narrow = narrowed(&mut editor, offset);
                    let offset = editor.resize(narrow, Type::I64, true);
                    editor.function[value].args[0] = editor.binary(BinaryOp::Add, base, offset);
                }
                _ => {}
            }
            editor.keep(value);
        }
        editor.close(exit);
    }
    editor.finish()
}

/// Whether a value may be an object's size. A larger constant belongs to some other test.
fn is_size(function: &Function, limit: Value) -> bool {
    function.constant(limit).is_none_or(|bytes| bytes <= LIMIT)
}

/// The operands of a test that implies both `offset < limit` and `offset < LIMIT`.
fn stricter(b: &mut Builder, offset: Value, limit: Value) -> [Value; 2] {
    let limit = b.binary_with(BinaryOp::UMin, limit, LIMIT);
    let Some(Indexed { index, scale, rest }) = indexed(&b.function, offset) else {
        return [offset, limit];
    };
    let limit = b.binary_with(BinaryOp::UMax, limit, rest);
    let rounded = b.binary_with(BinaryOp::Add, limit, (scale - 1).wrapping_sub(rest));
    let count = b.binary_with(BinaryOp::UDiv, rounded, scale);
    [index, b.resize(count, Type::I32, false)]
}

/// The low 32 bits of an offset.
pub(crate) fn narrowed(b: &mut Builder, offset: Value) -> Value {
    let Some(Indexed { index, scale, rest }) = indexed(&b.function, offset) else {
        return b.resize(offset, Type::I32, false);
    };
    let scaled = b.binary_with(BinaryOp::Mul, index, scale);
    b.binary_with(BinaryOp::Add, scaled, rest)
}

fn indexed(function: &Function, offset: Value) -> Option<Indexed> {
    let inst = &function[offset];
    let found = match (&inst.op, &inst.args[..]) {
        (Op::Convert(Conversion::SignExtend | Conversion::ZeroExtend), &[index]) => {
            (function[index].ty == Type::I32).then_some(Indexed { index, scale: 1, rest: 0 })?
        }
        (&Op::Binary(op), &[inner, constant]) => {
            let constant = function.constant(constant).filter(|&it| it < LIMIT)?;
            let (factor, added) = match op {
                BinaryOp::Add => (1, constant),
                BinaryOp::Mul => (constant, 0),
                BinaryOp::Shl if constant < 31 => (1 << constant, 0),
                _ => return None,
            };
            // A sum inside a product could make up for an index below zero, which is then legal.
            let inner = indexed(function, inner).filter(|it| it.rest == 0 && added < it.scale)?;
            Indexed { scale: inner.scale * factor, rest: added, ..inner }
        }
        _ => return None,
    };
    (1..LIMIT).contains(&found.scale).then_some(found)
}
