use clscope_builtins::opencl_std::{self, Instruction};
use clscope_ir::{Access, Builder, Function, Op, Type, Value};

fn parameters(builder: &mut Builder, ty: Type, lanes: usize) -> Vec<Value> {
    (0..lanes).map(|_| builder.function.add_param(builder.block, ty)).collect()
}

fn assert_well_typed(function: &Function, op: Instruction) {
    for (_, inst) in function.insts() {
        let types: Vec<_> = inst.args.iter().map(|&arg| function[arg].ty).collect();
        let is_well_typed = match inst.op {
            Op::Unary(_) | Op::Binary(_) | Op::Fma => types.iter().all(|&ty| ty == inst.ty),
            Op::Compare(_) => types[0] == types[1],
            Op::Select => types == [Type::Bool, inst.ty, inst.ty],
            Op::Offset => types == [Type::Ptr, Type::I64],
            Op::Load(_) | Op::Store(_) => types[0] == Type::Ptr,
            _ => true,
        };
        assert!(is_well_typed, "{op:?} made {:?} of {types:?}", inst.op);
    }
}

#[test]
fn any_operands_give_sound_code_or_an_error() {
    use Type::*;
    let mut random = fastrand::Rng::with_seed(7);
    let mut shape = |usual: Option<(Type, usize)>| {
        let ty = random.choice([Void, Bool, I8, I16, I32, I64, F32, F64, Ptr]).unwrap();
        let lanes = random.choice([0, 1, 1, 1, 2, 3, 4, 16, 17]).unwrap();
        let choices =
            [(ty, lanes), (Ptr, 1), (I64, 1)].into_iter().chain([usual; 4].into_iter().flatten());
        random.choice(choices.collect::<Vec<_>>()).unwrap()
    };
    for op in (0..256).filter_map(Instruction::from_u32) {
        for round in 0..1000 {
            let mut builder = Builder::new(Function::new("test"));
            let usual = shape(None);
            let shapes: Vec<_> = (0..round % 5).map(|_| shape(Some(usual))).collect();
            let operands: Vec<_> =
                shapes.iter().map(|&(ty, n)| parameters(&mut builder, ty, n)).collect();
            let literals = vec![usual.1 as u32; opencl_std::literal_count(op)];
            let _ = opencl_std::expand(&mut builder, op, &operands, &literals, shape(Some(usual)));
            assert_well_typed(&builder.function, op);
        }
    }
}

#[test]
fn three_halves_are_packed_or_padded() {
    for (op, stride, align) in [(Instruction::vload_halfn, 6, 2), (Instruction::vloada_halfn, 8, 8)]
    {
        let mut builder = Builder::new(Function::new("test"));
        let operands =
            [vec![builder.constant(Type::I64, 5)], parameters(&mut builder, Type::Ptr, 1)];
        opencl_std::expand(&mut builder, op, &operands, &[3], (Type::F32, 3)).unwrap();
        let insts: Vec<_> = builder.function.insts().map(|(_, inst)| inst).collect();
        assert_eq!(builder.known(insts[0].args[1]), Some(5 * stride));
        assert_eq!(insts[1].op, Op::Load(Access::new(Type::I16, 3, align)));
    }
}
