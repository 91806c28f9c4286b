//! Writes a formula in SMT-LIB, with nothing but bit-vectors.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::{Arithmetic, BOOL, Kind, Model, Node, Term, Terms};

/// Relating applications costs their number squared. Leaving that out can only lose a proof.
const MOST_RELATED: usize = 48;

pub struct Script {
    pub text: String,
    /// The applications whose values it asks for, in order.
    leaves: Vec<Term>,
}

impl Script {
    /// Reads the answer to `get-value`.
    pub fn model(&self, answer: &str) -> Option<Model> {
        let words = answer.split(|c: char| c.is_whitespace() || c == '(' || c == ')');
        let values = words.filter_map(|word| match word.split_at_checked(2)? {
            ("#x", digits) => u64::from_str_radix(digits, 16).ok(),
            ("#b", digits) => u64::from_str_radix(digits, 2).ok(),
            _ => word.parse::<bool>().ok().map(u64::from),
        });
        let model: Model = self.leaves.iter().copied().zip(values).collect();
        (model.len() == self.leaves.len()).then_some(model)
    }
}

impl Terms {
    pub fn script(&mut self, formula: Term) -> Script {
        let mut leaves = self.cone(&[formula]);
        leaves.retain(|&term| self.unknown_of(term).is_some());
        let related = self.congruence(&leaves);
        let formula = self.and(formula, related);
        let mut text = String::from("(set-logic QF_BV)\n");
        for &leaf in &leaves {
            let _ = match self.width(leaf) {
                BOOL => writeln!(text, "(declare-const t{} Bool)", leaf.0),
                width => writeln!(text, "(declare-const t{} (_ BitVec {width}))", leaf.0),
            };
        }
        let mut inner = self.cone(&[formula]);
        inner.retain(|&term| self.unknown_of(term).is_none());
        text += "(assert\n";
        for &term in &inner {
            let _ = writeln!(text, "(let ((t{} {}))", term.0, self.spell(self.node(term)));
        }
        let _ = writeln!(text, "t{}{})\n(check-sat)", formula.0, ")".repeat(inner.len()));
        if !leaves.is_empty() {
            let names: Vec<String> = leaves.iter().map(|leaf| format!("t{}", leaf.0)).collect();
            let _ = writeln!(text, "(get-value ({}))", names.join(" "));
        }
        Script { text, leaves }
    }

    /// Ackermann's reduction: applications of one function agree where their arguments do.
    fn congruence(&mut self, leaves: &[Term]) -> Term {
        let mut earlier = FxHashMap::<Kind, Vec<Term>>::default();
        let mut laws = Vec::new();
        for &leaf in leaves {
            let Node { kind, args, .. } = self.node(leaf).clone();
            let others = earlier.entry(kind).or_default();
            if others.len() == MOST_RELATED {
                continue;
            }
            for &other in &*others {
                let same_arguments = self.all_equal(&args, &self.node(other).args.clone());
                let same_result = self.eq(leaf, other);
                laws.push(self.implies(same_arguments, same_result));
            }
            others.push(leaf);
        }
        self.all(&laws)
    }

    fn spell(&self, &Node { kind, width, ref args }: &Node) -> String {
        let names: Vec<String> = args.iter().map(|arg| format!("t{}", arg.0)).collect();
        let added = || width - self.width(args[0]);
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
}
