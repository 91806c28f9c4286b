use clscope_builtins::opencl_std::Instruction::*;
use clscope_builtins::{instruction, llvm};
use clscope_ir::Type;

use crate::{awkward_bits, evaluate, run};

fn for_random_operands(check: impl Fn(Type, [u64; 3])) {
    let mut random = fastrand::Rng::with_seed(1);
    for ty in [Type::I8, Type::I16, Type::I32, Type::I64] {
        (0..500).for_each(|_| check(ty, [(); 3].map(|()| awkward_bits(&mut random, ty))));
    }
}

fn intrinsic(name: &str, ty: Type, operands: &[u64]) -> Vec<u64> {
    let operands: Vec<_> = operands.chunks(1).map(|lane| (ty, lane)).collect();
    let name = format!("llvm.{name}.i{}", ty.bits());
    evaluate(&operands, |builder, operands| llvm::expand(builder, &name, operands, (ty, 1)))
}

#[test]
fn arithmetic_is_exact_arithmetic_clamped_or_wrapped() {
    for_random_operands(|ty, bits| {
        for (form, prefix) in ["s", "u"].into_iter().enumerate() {
            let [x, y, z] = bits.map(|bits| [i128::from(ty.signed(bits)), bits.into()][form]);
            let low = [-1 << (ty.bits() - 1), 0][form];
            let clamp = |exact: i128| exact.clamp(low, low + i128::from(ty.mask()));
            for (ops, count, expected) in [
                ([s_abs, u_abs], 1, x.abs()),
                ([s_abs_diff, u_abs_diff], 2, (x - y).abs()),
                ([s_add_sat, u_add_sat], 2, clamp(x + y)),
                ([s_sub_sat, u_sub_sat], 2, clamp(x - y)),
                ([s_hadd, u_hadd], 2, (x + y) >> 1),
                ([s_rhadd, u_rhadd], 2, (x + y + 1) >> 1),
                ([s_clamp, u_clamp], 3, x.max(y).min(z)),
                ([s_mad_hi, u_mad_hi], 3, (x.wrapping_mul(y) >> ty.bits()) + z),
                ([s_mad_sat, u_mad_sat], 3, clamp(x.saturating_mul(y).saturating_add(z))),
            ] {
                let operands: Vec<_> = bits.chunks(1).take(count).map(|lane| (ty, lane)).collect();
                let got = run(ops[form], &operands, (ty, 1));
                assert_eq!(got, [expected as u64 & ty.mask()], "{:?} {ty:?} {bits:x?}", ops[form]);
            }
            for (name, exact) in [("add", x + y), ("sub", x - y), ("mul", x.saturating_mul(y))] {
                let got = intrinsic(&format!("{prefix}{name}.with.overflow"), ty, &bits[..2]);
                assert_eq!(got[1] == 1, clamp(exact) != exact, "{prefix}{name} {ty:?} {bits:x?}");
            }
        }
    });
}

#[test]
fn bits_move_to_their_places() {
    for_random_operands(|ty, [x, y, z]| {
        let (width, unused) = (ty.bits(), 64 - ty.bits());
        let (pair, count) = (u128::from(x) << width | u128::from(y), z as u32 % width);
        assert_eq!(
            intrinsic("fshl", ty, &[x, y, z]),
            [(pair << count >> width) as u64 & ty.mask()]
        );
        assert_eq!(intrinsic("fshr", ty, &[x, y, z]), [(pair >> count) as u64 & ty.mask()]);
        assert_eq!(intrinsic("bswap", ty, &[x]), [x.swap_bytes() >> unused]);
        assert_eq!(intrinsic("bitreverse", ty, &[x]), [x.reverse_bits() >> unused]);

        let size = y % u64::from(width - count + 1);
        let ones = ((1u128 << size) - 1) as u64;
        let field = |op, leading: &[crate::Operand]| {
            let place = [count.into(), size];
            let operands =
                [leading, &[(Type::I32, &place[..1]), (Type::I32, &place[1..])]].concat();
            evaluate(&operands, |b, operands| instruction::expand(b, op, operands, (ty, 1)))[0]
        };
        assert_eq!(field(spirv::Op::BitFieldUExtract, &[(ty, &[x])]), x >> count & ones);
        let inserted = field(spirv::Op::BitFieldInsert, &[(ty, &[x]), (ty, &[z])]);
        assert_eq!(inserted, x & !(ones << count) | (z & ones) << count);
    });
}

#[test]
fn vectors_select_by_the_top_bit_and_shuffle_by_the_low_bits() {
    let int = |lanes: &'static [u64]| (Type::I32, lanes);
    assert_eq!(run(select, &[int(&[1]), int(&[2]), int(&[4])], (Type::I32, 1)), [2]);
    let operands = [int(&[1, 2]), int(&[3, 4]), int(&[4, 1 << 31])];
    assert_eq!(run(select, &operands, (Type::I32, 2)), [1, 4]);
    let operands = [int(&[10, 11]), int(&[12, 13]), int(&[3, 4, 6, 1])];
    assert_eq!(run(shuffle2, &operands, (Type::I32, 4)), [13, 10, 12, 11]);
}
