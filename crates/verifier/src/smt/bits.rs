//! Writes a formula exactly, in the theory of bit-vectors.

use std::fmt::Write;

use super::Query;
use crate::term::{Arithmetic, BOOL, Kind, Node, Term, Terms};

pub fn script(terms: &Terms, query: &Query) -> String {
    let mut text = String::from("(set-logic QF_BV)\n");
    for &term in &query.applications {
        let _ = match terms.width(term) {
            BOOL => writeln!(text, "(declare-const {term} Bool)"),
            width => writeln!(text, "(declare-const {term} (_ BitVec {width}))"),
        };
    }
    text += "(assert\n";
    for &term in query.parts.iter().filter(|&&term| terms.symbol_of(term).is_none()) {
        let _ = writeln!(text, "(let (({term} {}))", to_smtlib(terms, terms.node(term)));
    }
    let depth = query.parts.len() - query.applications.len();
    let _ = writeln!(text, "{}{})\n(check-sat)", query.formula, ")".repeat(depth));
    text
}

fn to_smtlib(terms: &Terms, &Node { kind, width, ref args }: &Node) -> String {
    let names: Vec<String> = args.iter().map(Term::to_string).collect();
    let added = || width - terms.width(args[0]);
    let head = match kind {
        Kind::Const(bits) if width == BOOL => return (bits != 0).to_string(),
        Kind::Const(bits) => return format!("(_ bv{bits} {width})"),
        Kind::Apply { .. } => unreachable!("applications are declared"),
        Kind::Arithmetic(op @ (Arithmetic::UMulHigh | Arithmetic::SMulHigh)) => {
            let how = if op == Arithmetic::UMulHigh { "zero_extend" } else { "sign_extend" };
            let [a, b] = [0, 1].map(|at| format!("((_ {how} {width}) {})", names[at]));
            return format!("((_ extract {} {width}) (bvmul {a} {b}))", 2 * width - 1);
        }
        Kind::Arithmetic(op) => format!("bv{op:?}").to_lowercase(),
        Kind::Not => "not".into(),
        Kind::And => "and".into(),
        Kind::Eq => "=".into(),
        Kind::ULt => "bvult".into(),
        Kind::SLt => "bvslt".into(),
        Kind::Ite => "ite".into(),
        Kind::Extract(low) => format!("(_ extract {} {low})", low + width - 1),
        Kind::ZeroExtend => format!("(_ zero_extend {})", added()),
        Kind::SignExtend => format!("(_ sign_extend {})", added()),
    };
    format!("({head} {})", names.join(" "))
}
