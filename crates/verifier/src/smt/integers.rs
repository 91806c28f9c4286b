//! Over-approximates a formula in linear integer arithmetic. If the result is unsatisfiable, so is
//! the original.
//!
//! A bit-vector is represented by any integer congruent to it, which is reduced to its range only
//! where it is compared, divided or extended. A non-linear result is a variable with a few axioms.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use super::Query;
use crate::term::{Arithmetic, BOOL, Kind, Node, Term, Terms, mask, signed};

/// Larger numbers are brought into range at once, so that bounds fit an `i128`.
const LARGEST: i128 = 1 << 100;
/// Z3's defaults take minutes over strides that its older simplex settles in a tenth of a second.
const OPTIONS: &str = "(set-option :smt.arith.solver 2)";
const CHECK: &str = "(check-sat-using (then simplify solve-eqs smt))";

/// A named integer, and its bounds.
#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    name: usize,
    pub low: i128,
    pub high: i128,
}

#[derive(Clone, Copy)]
pub struct Product {
    pub factors: [Number; 2],
    pub value: Number,
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "n{}", self.name)
    }
}

pub fn literal(value: i128) -> String {
    if value < 0 { format!("(- {})", -value) } else { value.to_string() }
}

pub struct Writer<'a> {
    terms: &'a Terms,
    declarations: String,
    /// Nested `let` bindings, without their closing parentheses.
    definitions: Vec<String>,
    pub axioms: Vec<String>,
    pub products: Vec<Product>,
    names: usize,
    congruent: FxHashMap<Term, Number>,
    /// Numbers already reduced, by the original's name and the bounds of the range.
    in_range: FxHashMap<(usize, i128, i128), Number>,
}

pub fn script(terms: &Terms, query: &Query) -> String {
    let mut writer = Writer {
        terms,
        declarations: String::new(),
        definitions: Vec::new(),
        axioms: Vec::new(),
        products: Vec::new(),
        names: 0,
        congruent: FxHashMap::default(),
        in_range: FxHashMap::default(),
    };
    query.parts.iter().for_each(|&term| writer.add(term));
    let Writer { declarations, definitions, axioms, .. } = writer;
    let (formula, ends) = (query.formula, ")".repeat(definitions.len()));
    let (definitions, axioms) = (definitions.join("\n"), axioms.join("\n"));
    format!(
        "{OPTIONS}\n{declarations}(assert\n{definitions}\n(and {formula}\n{axioms}){ends})\n{CHECK}\n"
    )
}

impl Writer<'_> {
    fn add(&mut self, term: Term) {
        let Node { kind, width, ref args } = *self.terms.node(term);
        if let Kind::Apply { .. } = kind {
            let sort = if width == BOOL { "Bool" } else { "Int" };
            let _ = writeln!(self.declarations, "(declare-const {term} {sort})");
            if width != BOOL {
                self.axioms.push(format!("(<= 0 {term} {})", mask(width)));
                let number = self.define(term.to_string(), 0, mask(width).into());
                self.congruent.insert(term, number);
            }
        } else if width == BOOL {
            let text = self.truth(kind, args);
            self.definitions.push(format!("(let (({term} {text}))"));
        } else {
            let number = self.number(term);
            self.congruent.insert(term, number);
            if number.low < -LARGEST || number.high > LARGEST {
                let smaller = self.signed(term);
                self.congruent.insert(term, smaller);
            }
        }
    }

    fn truth(&mut self, kind: Kind, args: &[Term]) -> String {
        match kind {
            Kind::Const(bits) => (bits != 0).to_string(),
            Kind::Not => format!("(not {})", args[0]),
            Kind::And => format!("(and {} {})", args[0], args[1]),
            Kind::Eq if self.terms.width(args[0]) == BOOL => format!("(= {} {})", args[0], args[1]),
            Kind::Eq => format!("(= {} {})", self.unsigned(args[0]), self.unsigned(args[1])),
            Kind::ULt => format!("(< {} {})", self.unsigned(args[0]), self.unsigned(args[1])),
            Kind::SLt => format!("(< {} {})", self.signed(args[0]), self.signed(args[1])),
            _ => unreachable!("nothing else makes a truth value"),
        }
    }

    fn number(&mut self, term: Term) -> Number {
        let Node { kind, width, ref args } = *self.terms.node(term);
        match kind {
            Kind::Const(bits) => self.constant(signed(width, bits).into()),
            Kind::Extract(0) => self.congruent[&args[0]],
            Kind::Extract(low) => {
                let whole = self.unsigned(args[0]);
                self.quotient(whole, 1 << low)
            }
            Kind::ZeroExtend => self.unsigned(args[0]),
            Kind::SignExtend => self.signed(args[0]),
            Kind::Ite => {
                let [a, b] = [1, 2].map(|at| self.congruent[&args[at]]);
                let text = format!("(ite {} {a} {b})", args[0]);
                self.define(text, a.low.min(b.low), a.high.max(b.high))
            }
            Kind::Arithmetic(op) => self
                .arithmetic(op, args[0], args[1])
                .unwrap_or_else(|| self.over_approximate(term, op)),
            _ => unreachable!("nothing else makes a bit-vector"),
        }
    }

    fn arithmetic(&mut self, op: Arithmetic, left: Term, right: Term) -> Option<Number> {
        use Arithmetic::*;
        let ([a, b], width) = ([left, right].map(|it| self.congruent[&it]), self.terms.width(left));
        let is_low_mask = |bits: u64| bits & bits.wrapping_add(1) == 0;
        Some(match (op, self.terms.known(right)) {
            (Add, _) => self.define(format!("(+ {a} {b})"), a.low + b.low, a.high + b.high),
            (Sub, _) => self.define(format!("(- {a} {b})"), a.low - b.high, a.high - b.low),
            (Mul, Some(_)) => self.scaled(left, b.low),
            (Mul, None) => {
                let factors = [left, right].map(|it| self.signed(it));
                self.product(factors)
            }
            (Shl, Some(count @ ..64)) => self.scaled(left, 1 << count),
            (LShr | AShr, Some(count @ ..64)) => {
                let whole = if op == LShr { self.unsigned(left) } else { self.signed(left) };
                self.quotient(whole, 1 << count)
            }
            (And, Some(bits)) if is_low_mask(bits) => self.remainder(a, i128::from(bits) + 1),
            (And, Some(bits)) if is_low_mask(bits ^ mask(width)) => {
                let rest = self.remainder(a, i128::from(bits ^ mask(width)) + 1);
                self.define(format!("(- {a} {rest})"), a.low - rest.high, a.high)
            }
            (UDiv | URem, Some(by @ 1..)) => {
                let (whole, by) = (self.unsigned(left), by.into());
                if op == UDiv { self.quotient(whole, by) } else { self.remainder(whole, by) }
            }
            (SDiv | SRem, Some(_)) if b.low > 0 => {
                let (whole, by) = (self.signed(left), b.low);
                let (how, most) = match op {
                    SDiv => ("div", whole.high.max(-whole.low) / by),
                    _ => ("mod", by - 1),
                };
                let text = format!(
                    "(ite (< {whole} 0) (- ({how} (- {whole}) {by})) ({how} {whole} {by}))"
                );
                self.define(text, -most, most)
            }
            _ => return None,
        })
    }

    /// A variable for the result of a non-linear operation, constrained only by linear axioms.
    fn over_approximate(&mut self, term: Term, op: Arithmetic) -> Number {
        use Arithmetic::*;
        let (node, (low, high)) = (self.terms.node(term), self.terms.range(term));
        let [a, b] = [0, 1].map(|at| self.unsigned(node.args[at]));
        let (result, half) = (self.variable(low.into(), high.into()), mask(node.width) >> 1);
        let axiom = match op {
            And => format!("(and (<= {result} {a}) (<= {result} {b}))"),
            Or => format!("(and (<= {a} {result} (+ {a} {b})) (<= {b} {result}))"),
            Xor => format!("(and (<= {result} (+ {a} {b})) (= (= {a} {b}) (= {result} 0)))"),
            LShr => format!("(<= {result} {a})"),
            UDiv | SDiv | URem | SRem => {
                let divisor = self.signed(node.args[1]);
                let (whole, rest) = self.division(a, divisor, half.into());
                let exact = if matches!(op, UDiv | SDiv) { whole } else { rest };
                format!("(=> (and (<= {a} {half}) (< 0 {divisor})) (= {result} {exact}))")
            }
            _ => return result,
        };
        self.axioms.push(axiom);
        result
    }

    fn unsigned(&mut self, term: Term) -> Number {
        self.within(self.congruent[&term], 0, mask(self.terms.width(term)).into())
    }

    fn signed(&mut self, term: Term) -> Number {
        let (number, half) = (self.congruent[&term], 1 << (self.terms.width(term) - 1));
        if number.low == number.high || -half <= number.low && number.high < half {
            return self.within(number, -half, half - 1);
        }
        // Derive it from the unsigned value, so that the two agree even where neither is exact.
        let number = self.unsigned(term);
        self.within(number, -half, half - 1)
    }

    /// Reduces a number to a range. The result is exact only if the number wraps around at most
    /// once.
    fn within(&mut self, number: Number, low: i128, high: i128) -> Number {
        let period = high - low + 1;
        if low <= number.low && number.high <= high {
            return number;
        } else if number.low == number.high {
            return self.constant((number.low - low).rem_euclid(period) + low);
        } else if let Some(&known) = self.in_range.get(&(number.name, low, high)) {
            return known;
        }
        let mut text = number.to_string();
        if number.high > high {
            text = format!("(ite (> {number} {high}) (- {number} {period}) {text})");
        }
        if number.low < low {
            text = format!("(ite (< {number} {}) (+ {number} {period}) {text})", literal(low));
        }
        if number.low < low - period || number.high > high + period {
            let (least, any) = (literal(low - period), self.variable(low, high));
            text = format!("(ite (<= {least} {number} {}) {text} {any})", high + period);
        }
        let result = self.define(text, low, high);
        self.in_range.insert((number.name, low, high), result);
        result
    }

    fn scaled(&mut self, term: Term, by: i128) -> Number {
        let mut number = self.congruent[&term];
        if number.high.max(-number.low) > 1 << 63 {
            number = self.signed(term);
        }
        let ends = [number.low * by, number.high * by];
        let text = format!("(* {} {number})", literal(by));
        self.define(text, ends[0].min(ends[1]), ends[0].max(ends[1]))
    }

    /// Division by a constant, rounded down.
    fn quotient(&mut self, number: Number, by: i128) -> Number {
        let text = format!("(div {number} {by})");
        self.define(text, number.low.div_euclid(by), number.high.div_euclid(by))
    }

    fn remainder(&mut self, number: Number, by: i128) -> Number {
        self.define(format!("(mod {number} {by})"), 0, by - 1)
    }

    fn constant(&mut self, value: i128) -> Number {
        self.define(literal(value), value, value)
    }

    fn define(&mut self, text: String, low: i128, high: i128) -> Number {
        let number = self.name(low, high);
        self.definitions.push(format!("(let (({number} {text}))"));
        number
    }

    pub fn variable(&mut self, low: i128, high: i128) -> Number {
        let number = self.name(low, high);
        let _ = writeln!(self.declarations, "(declare-const {number} Int)");
        self.axioms.push(format!("(<= {} {number} {})", literal(low), literal(high)));
        number
    }

    fn name(&mut self, low: i128, high: i128) -> Number {
        self.names += 1;
        Number { name: self.names, low, high }
    }
}
