//! The expressions of `--assume`: C's operators on a kernel's integer arguments, in 64 bits.

use clscope_ir::debug::{Encoding, SourceType};
use clscope_ir::{Kernel, Module, ParameterKind};

use crate::term::{Arithmetic, Term, Terms};

const MOST_TOKENS: usize = 500;
/// Loosest first.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Clone, Debug)]
enum Node {
    Number(u64),
    /// An index into the names.
    Name(usize),
    Unary(char, Box<Node>),
    Binary(&'static str, Box<[Node; 2]>),
}

#[derive(Clone, Debug)]
pub struct Expression {
    pub text: String,
    root: Node,
    /// Each with whether it is written `name[]`, for every element of a buffer.
    names: Vec<(String, bool)>,
}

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

struct Parser<'a> {
    tokens: Vec<&'a str>,
    names: Vec<(String, bool)>,
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl std::str::FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Expression, String> {
        let (mut rest, mut tokens) = (text.trim(), Vec::new());
        while let Some(first) = rest.chars().next() {
            let operators = LEVELS.iter().copied().flatten().filter(|it| rest.starts_with(**it));
            let length = match is_word(first) {
                true => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
                false => operators.map(|it| it.len()).max().unwrap_or(first.len_utf8()),
            };
            tokens.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
        if tokens.len() > MOST_TOKENS {
            return Err(format!("it has more than {MOST_TOKENS} words and signs"));
        }
        tokens.reverse();
        let mut parser = Parser { tokens, names: Vec::new() };
        let root = parser.binary(0)?;
        match parser.tokens.pop() {
            Some(extra) => Err(format!("expected an operator; found `{extra}`")),
            None if parser.names.iter().filter(|name| name.1).count() > 1 => {
                Err("one expression may speak of the elements of only one buffer".into())
            }
            None => Ok(Expression { text: text.trim().to_owned(), root, names: parser.names }),
        }
    }
}

impl Parser<'_> {
    fn take(&mut self, token: &str) -> bool {
        self.tokens.pop_if(|next| *next == token).is_some()
    }

    fn binary(&mut self, level: usize) -> Result<Node, String> {
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.take(operator)) {
            if operator.starts_with(['<', '>'])
                && LEVELS[6].contains(operator)
                && self.tokens.len() > 1
                && LEVELS[6].contains(&self.tokens[self.tokens.len() - 2])
            {
                return Err("write `a < b && b < c`, since C reads `a < b < c` otherwise".into());
            }
            left = Node::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Node, String> {
        let token = self.tokens.pop().ok_or("it ends too soon")?;
        match token.chars().next().unwrap_or_default() {
            sign @ ('!' | '-' | '~') if token.len() == 1 => {
                Ok(Node::Unary(sign, Box::new(self.operand()?)))
            }
            '(' => {
                let inner = self.binary(0)?;
                if self.take(")") { Ok(inner) } else { Err("a `(` is not closed".into()) }
            }
            '0'..='9' => {
                let digits = token.trim_end_matches(['u', 'U', 'l', 'L']).to_lowercase();
                let number = digits
                    .strip_prefix("0x")
                    .map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
                number
                    .map(Node::Number)
                    .map_err(|_| format!("`{token}` is not a 64-bit whole number"))
            }
            first if is_word(first) => {
                let name = (token.to_owned(), self.take("["));
                if name.1 && !self.take("]") {
                    return Err(format!("write `{token}[]`, which stands for every element"));
                }
                let index =
                    self.names.iter().position(|known| *known == name).unwrap_or(self.names.len());
                self.names.extend((index == self.names.len()).then_some(name));
                Ok(Node::Name(index))
            }
            _ => Err(format!("expected a name or a number; found `{token}`")),
        }
    }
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
