//! The text form.

use clscope_ir::sync::{Atomic, AtomicOp, Collective, CollectiveOp, Combine};
use clscope_ir::{
    Access, Fault, ImageOp, Machine, Op, PrintfArgument, TexelKind, Type, VariableId,
};
use clscope_testing::{assert_same_behaviour, parse, random_function};

#[test]
fn a_function_is_numbered_in_the_order_of_its_text() {
    let function = parse(
        "function example
             var0: 16 bytes, align 4, named items
         block0(p: ptr, n: i32):
             switch(1, 7) n, block5, block2(0x7fc00000:f32), block2(-1.5:f32)
         block1:
             unused: i32 = add n, n
             unreachable
         block2(x: f32):
             pair = load(2 x i32, align 8) p
             last: i32 = part(1) pair
             big: i32 = add last, 0x12345678:i32
             return big, x, null
         block5 cold:
             check.division_by_zero true
             store(i8, align 1) p, -1:i8
             jump block2(undef(var0):f32)",
    );
    insta::assert_snapshot!(function);
}

#[test]
fn operations_show_all_their_fields() {
    let add = Combine::Add;
    let operations = [
        Op::Load(Access {
            skew: 4,
            volatile: true,
            speculative: true,
            ..Access::new(Type::F32, 2, 16)
        }),
        Op::Store(Access { copying: true, ..Access::new(Type::I8, 1, 1) }),
        Op::ArgumentField { index: 1, offset: 8 },
        Op::Atomic(Atomic { op: AtomicOp::Update(add), ty: Type::I32, legacy: true }),
        Op::Collective(Collective {
            op: CollectiveOp::InclusiveScan(add),
            ty: Type::I64,
            lanes: 2,
            uniform: true,
        }),
        Op::Printf([PrintfArgument { ty: Type::F64, lanes: 4 }].into()),
        Op::Image(ImageOp::Sample { texel: TexelKind::Float, float_coordinates: true }),
        Op::Check(Fault::DeadVariable(VariableId::from_u32(2))),
        Op::Unsupported("OpName".into()),
        Op::Machine(Machine::Load(-8)),
    ];
    insta::assert_snapshot!(operations.map(|op| op.to_string()).join("\n"));
}

#[test]
fn the_text_loses_nothing() {
    for seed in 0..20 {
        let function = random_function(seed);
        let reread = parse(&function.to_string());
        assert_eq!(reread.to_string(), function.to_string());
        assert_same_behaviour(&function, &reread);
    }
}
