//! Interleaves the private memory of a pack's work-items word by word, so that lanes which use the
//! same element of their own arrays use adjacent words.
//!
//! A pack may lay out its frames as it likes if they don't outlive it, and if their addresses are
//! used only to load and store.

use clscope_abi::field;
use clscope_ir::{BinaryOp, Builder, Comparison, Function, Inst, Machine, Op, Type, Value};
use clscope_passes::Editor;
use rustc_hash::FxHashMap;

use crate::guards::guard;
use crate::offsets::narrowed;
use crate::shapes::Shapes;

const WORD: u64 = 4;

type AtDisplacement = fn(i32) -> Machine;

/// The function must not have masks yet.
pub(crate) fn interleave_frames(function: Function, shapes: &Shapes, lanes: usize) -> Function {
    let Some((frames, offsets)) = frame_addresses(&function) else { return function };
    Editor::rewrite(function, |editor, value, inst| {
        let Some((op, displacement)) = access(inst) else { return false };
        let Some(&offset) = offsets.get(&inst.args[0]) else { return false };
        let stored = inst.args.get(1).copied();
        let ty = stored.map_or(inst.ty, |it| editor.ty(it));
        let (b, is_regular) = (&mut **editor, offset.is_none_or(|it| shapes.stride(it).is_some()));
        let offset = match offset {
            Some(offset) if is_regular => offset,
            Some(offset) => narrowed(b, offset),
            None => b.constant(Type::I64, 0),
        };
        let (address, rest) = locate(b, frames, (offset, displacement as u64), ty, lanes as u64);
        let at = |word: i32| Op::Machine(op(rest + word * (WORD as i32) * lanes as i32));
        match stored {
            Some(stored) if ty.bytes() <= WORD => b.effect(at(0), &[address, stored]),
            Some(stored) => {
                let bits = b.reinterpret(stored, Type::I64);
                for word in 0..2 {
                    let half = b.emit(Op::Slice(WORD as u8 * word), &[bits], Type::I32);
                    b.effect(at(word.into()), &[address, half]);
                }
            }
            None => {
                let loaded = if ty.bytes() <= WORD {
                    b.emit(at(0), &[address], ty)
                } else {
                    let halves = [0, 1].map(|word| b.emit(at(word), &[address], Type::I32));
                    let bits = b.emit(Op::Concat, &halves, Type::I64);
                    b.reinterpret(bits, ty)
                };
                editor.replace(value, loaded);
            }
        }
        true
    })
}

/// The new address and displacement of the bytes at an offset and displacement in a lane's frame.
fn locate(
    b: &mut Builder,
    frames: Value,
    (offset, displacement): (Value, u64),
    ty: Type,
    lanes: u64,
) -> (Value, i32) {
    let spread = |at: u64| at / WORD * WORD * lanes + at % WORD;
    let is_whole = b.function.zero_bits(offset, 8) >= WORD.ilog2();
    let (start, rest) = if is_whole && displacement.is_multiple_of(ty.bytes().min(WORD)) {
        (b.binary_with(BinaryOp::Mul, offset, lanes), spread(displacement))
    } else {
        let at = b.binary_with(BinaryOp::Add, offset, displacement);
        let skew = b.binary_with(BinaryOp::And, at, ty.bytes().min(WORD) - 1);
        let none = b.constant(b.ty(skew), 0);
        guard(b, Comparison::Eq, skew, none);
        let [word, byte] = [!(WORD - 1), WORD - 1].map(|it| b.binary_with(BinaryOp::And, at, it));
        let word = b.binary_with(BinaryOp::Mul, word, lanes);
        (b.binary(BinaryOp::Add, word, byte), 0)
    };
    let zero = b.constant(b.ty(start), 0);
    let own = b.emit(Op::Machine(Machine::Strided(WORD as i64)), &[zero], b.ty(start));
    let offset = b.binary(BinaryOp::Add, start, own);
    let offset = b.resize(offset, Type::I64, true);
    (b.binary(BinaryOp::Add, frames, offset), rest as i32)
}

/// A load's or store's kind and displacement.
fn access(inst: &Inst) -> Option<(AtDisplacement, i32)> {
    match inst.op {
        Op::Machine(Machine::Load(at @ 0..)) => Some((Machine::Load, at)),
        Op::Machine(Machine::Store(at @ 0..)) => Some((Machine::Store, at)),
        Op::Machine(Machine::UnloggedStore(at @ 0..)) => Some((Machine::UnloggedStore, at)),
        _ => None,
    }
}

/// The address of the first frame, and each address in a lane's own frame with its offset, if any.
/// None if the frames must stay as they are.
fn frame_addresses(function: &Function) -> Option<(Value, FxHashMap<Value, Option<Value>>)> {
    let is_frames = |value: Value| {
        function[value].op == Op::Machine(Machine::Fixed(field!(Context.frames)))
            && function[function[value].args[0]].op == Op::Machine(Machine::Context)
    };
    // Only the frames that each pack reuses start at the first.
    let (frame, inst) = function.insts().find(|(_, inst)| match inst.op {
        Op::Machine(Machine::Strided(bytes)) => {
            (bytes as u64).is_multiple_of(WORD) && is_frames(inst.args[0])
        }
        _ => false,
    })?;
    let mut offsets = FxHashMap::from_iter([(frame, None)]);
    for (value, inst) in function.insts().filter(|(_, it)| it.op == Op::Binary(BinaryOp::Add)) {
        offsets.extend((inst.args[0] == frame).then_some((value, Some(inst.args[1]))));
    }
    let of_insts = function.insts().flat_map(|(value, inst)| {
        let takes_address = access(inst).is_some() || offsets.contains_key(&value);
        inst.args.iter().skip(takes_address.into()).copied()
    });
    let of_exits = function.blocks.values().flat_map(|block| block.exit.operands());
    let escapes = of_insts.chain(of_exits).any(|operand| offsets.contains_key(&operand));
    (!escapes).then_some((inst.args[0], offsets))
}
