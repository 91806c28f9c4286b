//! A slow and simple check of what the engine takes on trust.

use clscope_ir::{BinaryOp, Block, Comparison, Conversion, ExitKind, Function, Inst, Module};
use clscope_ir::{Op, Type, Value};

pub fn assert_well_formed(module: &Module) {
    for function in module.functions.values() {
        let types = |values: &[Value]| values.iter().map(|&it| function[it].ty).collect::<Vec<_>>();
        for (_, inst) in function.insts() {
            let args = types(&inst.args);
            let is_right = match inst.op {
                Op::Call(id) => {
                    let callee = &module.functions[id];
                    callee[callee.entry()].params.iter().map(|&it| callee[it].ty).eq(args.clone())
                }
                _ => is_well_typed(inst, &args),
            };
            assert!(is_right, "{inst:?} takes {args:?}");
        }
        for exit in function.blocks.values().map(|block| &block.exit) {
            assert!(exit.kind != ExitKind::Branch || types(&exit.args) == [Type::Bool]);
            for edge in &exit.edges {
                assert_eq!(types(&edge.args), types(&function[edge.block].params));
            }
        }
        assert_defined_before_use(function);
    }
    for global in module.globals.values() {
        assert!(global.contents.len() as u64 <= global.bytes && global.align.is_power_of_two());
        assert!(global.pointers.iter().all(|pointer| pointer.at + 8 <= global.bytes));
    }
    for ty in module.debug.types.keys() {
        module.debug.layout(ty);
        module.debug.path(ty, 5, 1);
    }
}

fn is_well_typed(inst: &Inst, args: &[Type]) -> bool {
    use {BinaryOp::*, Type::*};
    let is_integer = |ty: Type| matches!(ty, I8 | I16 | I32 | I64);
    let ty = inst.ty;
    match inst.op {
        Op::Binary(FAdd | FSub | FMul | FDiv | CopySign) => args == [ty, ty] && ty.is_float(),
        Op::Binary(And | Or | Xor) => args == [ty, ty] && (is_integer(ty) || ty == Bool),
        Op::Binary(_) => args == [ty, ty] && is_integer(ty),
        Op::Compare(Comparison::FEq | Comparison::FNe | Comparison::FLt | Comparison::FLe) => {
            args[0] == args[1] && args[0].is_float()
        }
        Op::Compare(_) => args[0] == args[1] && (is_integer(args[0]) || args[0] == Bool),
        Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend) => {
            is_integer(ty) && args[0].bits() < ty.bits() && args[0].as_integer() == args[0]
        }
        Op::Convert(Conversion::Truncate) => is_integer(ty) && is_integer(args[0]),
        Op::Convert(Conversion::Bitcast) => args[0].as_integer() == ty.as_integer(),
        Op::Convert(Conversion::PtrToInt) => args == [Ptr] && ty == I64,
        Op::Convert(Conversion::IntToPtr) => args == [I64] && ty == Ptr,
        Op::Concat => args.iter().map(|arg| arg.bits()).sum::<u32>() == ty.bits(),
        Op::Slice(at) => u64::from(at) + ty.bytes() <= args[0].bytes() && is_integer(args[0]),
        Op::Select => args == [Bool, ty, ty],
        Op::Offset => args == [Ptr, I64],
        Op::Load(access) => args == [Ptr] && access.align.is_power_of_two() && access.bytes() > 0,
        Op::Store(access) => args[0] == Ptr && args[1..] == vec![access.ty; access.lanes as usize],
        Op::Copy { .. } => args == [Ptr, Ptr, I64],
        Op::Fill { .. } => args == [Ptr, I8, I64],
        Op::Atomic(atomic) => {
            args[..3] == [Ptr, I32, I32] && args[3..].iter().all(|&arg| arg == atomic.ty)
        }
        Op::Collective(it) => args[..2] == [I32, I32] && args[2..] == vec![it.ty; it.lanes.into()],
        Op::Barrier | Op::Fence => args.iter().all(|&arg| arg == I32),
        Op::Check(_) => args == [Bool],
        _ => true,
    }
}

/// No use may be reached from the entry without passing its definition.
fn assert_defined_before_use(function: &Function) {
    let reached_without = |avoided: Block| {
        let (mut reached, mut open) = (vec![], vec![function.entry()]);
        while let Some(block) = open.pop() {
            if block != avoided && !reached.contains(&block) {
                reached.push(block);
                open.extend(function.successors(block));
            }
        }
        reached
    };
    let around: Vec<_> = function.blocks.keys().map(reached_without).collect();
    let mut homes = vec![None; function.values.len()];
    for (block, data) in &function.blocks {
        for (position, value) in data.params.iter().chain(&data.insts).enumerate() {
            homes[value.as_u32() as usize] = Some((block, position));
        }
    }
    for (block, data) in &function.blocks {
        let insts = (data.params.len()..).zip(&data.insts);
        let uses = insts.flat_map(|(at, &it)| function[it].args.iter().map(move |&arg| (at, arg)));
        for (at, value) in uses.chain(data.exit.operands().map(|arg| (usize::MAX, arg))) {
            assert!(match homes[value.as_u32() as usize] {
                None => matches!(function[value].op, Op::Const(_) | Op::Undef(_)),
                Some((home, position)) if home == block => position < at,
                Some((home, _)) => !around[home.as_u32() as usize].contains(&block),
            });
        }
    }
}
