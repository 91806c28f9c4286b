//! The expressions of `--assume`: C's operators on a kernel's integer arguments, in 64 bits.

mod parse;

use clscope_ir::debug::{Encoding, SourceType};
use clscope_ir::{Kernel, Module, ParameterKind};

use crate::term::{Arithmetic, Term, Terms};
pub use parse::Expression;
use parse::Node;

/// An expression about one kernel's parameters.
pub struct Precondition {
    pub expression: Expression,
    operands: Vec<Operand>,
}

pub(crate) struct Operand {
    pub index: u32,
    pub bytes: u64,
    pub is_element: bool,
    is_signed: bool,
}

impl Expression {
    /// None if the kernel lacks a parameter that it names.
    pub fn about(&self, module: &Module, kernel: &Kernel) -> Result<Option<Precondition>, String> {
        let mut operands = Vec::new();
        for (name, is_element) in &self.names {
            let mut parameters = (0..).zip(&kernel.parameters);
            let Some((index, parameter)) = parameters.find(|(_, it)| it.name == *name) else {
                return Ok(None);
            };
            let ty = parameter.source_type.map(|ty| module.debug.resolve(ty));
            let ty = match (parameter.kind, ty, is_element) {
                (
                    ParameterKind::Pointer { .. },
                    Some(&SourceType::Pointer { to: Some(to), .. }),
                    true,
                ) => Some(module.debug.resolve(to)),
                (ParameterKind::Value { .. }, ty, false) => ty,
                _ => None,
            };
            let Some(&SourceType::Scalar { bytes: bytes @ 1..=8, encoding, .. }) =
                ty.filter(|ty| !matches!(ty, SourceType::Scalar { encoding: Encoding::Float, .. }))
            else {
                let wanted = if *is_element { "a buffer of integers" } else { "an integer" };
                return Err(format!(
                    "`{name}` of kernel `{}` is not known to be {wanted}",
                    kernel.display_name
                ));
            };
            operands.push(Operand {
                index,
                bytes,
                is_element: *is_element,
                is_signed: encoding == Encoding::Signed,
            });
        }
        Ok(Some(Precondition { expression: self.clone(), operands }))
    }
}

impl Precondition {
    pub(crate) fn operands(&self) -> &[Operand] {
        &self.operands
    }

    pub(crate) fn holds(&self, terms: &mut Terms, values: &[Term]) -> Term {
        let (value, _) = self.value(terms, &self.expression.root, values);
        terms.is_not(value, 0)
    }

    /// Also whether it is unsigned, which only a `ulong` is.
    fn value(&self, terms: &mut Terms, node: &Node, values: &[Term]) -> (Term, bool) {
        let (operator, sides) = match node {
            &Node::Number(number) => return (terms.word(number), number > i64::MAX as u64),
            &Node::Name(at) if self.operands[at].is_signed => {
                return (terms.sign_extend(values[at], 64), false);
            }
            &Node::Name(at) => return (terms.resize(values[at], 64), self.operands[at].bytes == 8),
            Node::Unary(sign, inner) => {
                let (inner, is_unsigned) = self.value(terms, inner, values);
                let is_zero = terms.is(inner, 0);
                return match sign {
                    '!' => (terms.resize(is_zero, 64), false),
                    '-' => (terms.negate(inner), is_unsigned),
                    _ => (terms.with(Arithmetic::Xor, inner, u64::MAX), is_unsigned),
                };
            }
            Node::Binary(operator, sides) => (*operator, sides),
        };
        let [(a, first), (b, second)] = [0, 1].map(|side| self.value(terms, &sides[side], values));
        let is_unsigned = first || second;
        let by_sign = |signed, unsigned| if is_unsigned { unsigned } else { signed };
        let op = match operator {
            "+" => Arithmetic::Add,
            "-" => Arithmetic::Sub,
            "*" => Arithmetic::Mul,
            "/" => by_sign(Arithmetic::SDiv, Arithmetic::UDiv),
            "%" => by_sign(Arithmetic::SRem, Arithmetic::URem),
            "&" => Arithmetic::And,
            "|" => Arithmetic::Or,
            "^" => Arithmetic::Xor,
            "<<" => Arithmetic::Shl,
            ">>" => by_sign(Arithmetic::AShr, Arithmetic::LShr),
            _ => {
                let truth = test(terms, operator, [a, b], is_unsigned);
                return (terms.resize(truth, 64), false);
            }
        };
        let (result, is_zero) = (terms.op(op, a, b), terms.is(b, 0));
        (
            if matches!(operator, "/" | "%") { terms.ite(is_zero, b, result) } else { result },
            is_unsigned,
        )
    }
}

fn test(terms: &mut Terms, operator: &str, [a, b]: [Term; 2], is_unsigned: bool) -> Term {
    let truths = [a, b].map(|side| terms.is_not(side, 0));
    match operator {
        "||" => terms.any(&truths),
        "&&" => terms.all(&truths),
        "==" => terms.eq(a, b),
        "!=" => terms.ne(a, b),
        ">" => test(terms, "<", [b, a], is_unsigned),
        ">=" => test(terms, "<=", [b, a], is_unsigned),
        "<" if is_unsigned => terms.ult(a, b),
        "<" => terms.slt(a, b),
        _ if is_unsigned => terms.ule(a, b),
        _ => terms.sle(a, b),
    }
}
