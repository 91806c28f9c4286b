//! The range and the known low zero bits of a term, computed without a solver.

use super::{Arithmetic, Kind, Node, Terms, mask};

impl Terms {
    pub(super) fn range_of(&self, node: &Node) -> (u64, u64) {
        let top = mask(node.width);
        let of = |at: usize| self.range(node.args[at]);
        let fitting = |low: Option<u64>, high: Option<u64>| low.zip(high.filter(|&it| it <= top));
        let narrowed = match node.kind {
            Kind::Const(bits) => Some((bits, bits)),
            Kind::ZeroExtend => Some(of(0)),
            Kind::Extract(low) => fitting(Some(of(0).0 >> low), Some(of(0).1 >> low)),
            Kind::Ite => Some((of(1).0.min(of(2).0), of(1).1.max(of(2).1))),
            Kind::Arithmetic(op) => {
                let (a, b) = (of(0), of(1));
                match op {
                    Arithmetic::Add => fitting(a.0.checked_add(b.0), a.1.checked_add(b.1)),
                    Arithmetic::Sub => fitting(a.0.checked_sub(b.1), a.1.checked_sub(b.0)),
                    Arithmetic::Mul => fitting(a.0.checked_mul(b.0), a.1.checked_mul(b.1)),
                    Arithmetic::Shl if b.1 < 64 => {
                        fitting(a.0.checked_mul(1 << b.0), a.1.checked_mul(1 << b.1))
                    }
                    Arithmetic::LShr if b.1 < 64 => Some((a.0 >> b.1, a.1 >> b.0)),
                    Arithmetic::And => Some((0, a.1.min(b.1))),
                    Arithmetic::Or | Arithmetic::Xor => {
                        Some((0, mask(64 - (a.1 | b.1).leading_zeros())))
                    }
                    Arithmetic::UDiv if b.0 > 0 => Some((a.0 / b.1, a.1 / b.0)),
                    Arithmetic::URem if b.0 > 0 => Some((0, a.1.min(b.1 - 1))),
                    _ => None,
                }
            }
            _ => None,
        };
        narrowed.unwrap_or((0, top))
    }

    pub(super) fn zeros_of(&self, node: &Node) -> u32 {
        let of = |at: usize| self.zeros(node.args[at]);
        let zeros = match node.kind {
            Kind::Const(bits) => bits.trailing_zeros(),
            Kind::ZeroExtend | Kind::SignExtend | Kind::Extract(0) => of(0),
            Kind::Ite => of(1).min(of(2)),
            Kind::Arithmetic(Arithmetic::Add | Arithmetic::Sub) => of(0).min(of(1)),
            Kind::Arithmetic(Arithmetic::Mul) => of(0) + of(1),
            Kind::Arithmetic(Arithmetic::Shl) => of(0) + self.range(node.args[1]).0.min(64) as u32,
            _ => 0,
        };
        zeros.min(node.width)
    }
}
