//! Constructors of terms. Each simplifies what it can, so that most accesses need no solver.

use super::{Arithmetic, BOOL, Kind, Node, Term, Terms, mask, signed};

impl Arithmetic {
    pub(super) fn apply(self, width: u32, a: u64, b: u64) -> u64 {
        let (sa, sb) = (signed(width, a), signed(width, b));
        let bits = match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
            Self::SMulHigh => ((i128::from(sa) * i128::from(sb)) >> width) as u64,
            Self::UDiv | Self::SDiv | Self::URem | Self::SRem if b == 0 => 0,
            Self::UDiv => a / b,
            Self::SDiv => sa.wrapping_div(sb) as u64,
            Self::URem => a % b,
            Self::SRem => sa.wrapping_rem(sb) as u64,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl | Self::LShr if b >= 64 => 0,
            Self::Shl => a << b,
            Self::LShr => a >> b,
            Self::AShr => (sa >> b.min(63)) as u64,
        };
        bits & mask(width)
    }
}

impl Terms {
    pub(super) fn make(&mut self, kind: Kind, width: u32, args: &[Term]) -> Term {
        match kind {
            Kind::Const(_) | Kind::Apply { .. } => self.intern(kind, width, args),
            Kind::Arithmetic(op) => self.op(op, args[0], args[1]),
            Kind::Not => self.not(args[0]),
            Kind::And => self.and(args[0], args[1]),
            Kind::Eq => self.eq(args[0], args[1]),
            Kind::ULt => self.ult(args[0], args[1]),
            Kind::SLt => self.slt(args[0], args[1]),
            Kind::Ite => self.ite(args[0], args[1], args[2]),
            Kind::Extract(low) => self.extract(args[0], low, width),
            Kind::ZeroExtend => self.resize(args[0], width),
            Kind::SignExtend => self.sign_extend(args[0], width),
        }
    }

    pub fn constant(&mut self, width: u32, bits: u64) -> Term {
        self.intern(Kind::Const(bits & mask(width)), width, &[])
    }

    pub fn word(&mut self, bits: u64) -> Term {
        self.constant(64, bits)
    }

    pub fn truth(&mut self, value: bool) -> Term {
        self.constant(BOOL, value.into())
    }

    /// A constant of the same width as `model`.
    pub fn like(&mut self, model: Term, bits: u64) -> Term {
        self.constant(self.width(model), bits)
    }

    pub fn not(&mut self, a: Term) -> Term {
        match self.node(a) {
            &Node { kind: Kind::Const(bits), .. } => self.truth(bits == 0),
            Node { kind: Kind::Not, args, .. } => args[0],
            _ => self.intern(Kind::Not, BOOL, &[a]),
        }
    }

    pub fn and(&mut self, a: Term, b: Term) -> Term {
        let denies = |a, b| self.node(a).kind == Kind::Not && self.node(a).args[0] == b;
        match (self.known(a), self.known(b)) {
            (Some(0), _) | (_, Some(1)) => a,
            (_, Some(0)) | (Some(1), _) => b,
            _ if a == b => a,
            _ if denies(a, b) || denies(b, a) => self.truth(false),
            _ => self.intern(Kind::And, BOOL, &[a.min(b), a.max(b)]),
        }
    }

    pub fn or(&mut self, a: Term, b: Term) -> Term {
        let (a, b) = (self.not(a), self.not(b));
        let neither = self.and(a, b);
        self.not(neither)
    }

    pub fn implies(&mut self, a: Term, b: Term) -> Term {
        let a = self.not(a);
        self.or(a, b)
    }

    pub fn all(&mut self, terms: &[Term]) -> Term {
        let start = self.truth(true);
        terms.iter().fold(start, |all, &term| self.and(all, term))
    }

    pub fn any(&mut self, terms: &[Term]) -> Term {
        let start = self.truth(false);
        terms.iter().fold(start, |any, &term| self.or(any, term))
    }

    pub fn ite(&mut self, condition: Term, yes: Term, no: Term) -> Term {
        match self.node(condition) {
            Node { kind: Kind::Const(0), .. } => no,
            Node { kind: Kind::Const(_), .. } => yes,
            _ if yes == no => yes,
            Node { kind: Kind::Not, args, .. } => self.ite(args[0], no, yes),
            _ if self.width(yes) == BOOL => {
                let otherwise = self.not(condition);
                let (yes, no) = (self.and(condition, yes), self.and(otherwise, no));
                self.or(yes, no)
            }
            _ => self.intern(Kind::Ite, self.width(yes), &[condition, yes, no]),
        }
    }

    pub fn eq(&mut self, a: Term, b: Term) -> Term {
        let (a, b) = if self.known(a).is_some() { (b, a) } else { (a, b) };
        let (of_a, of_b) = (self.range(a), self.range(b));
        if a == b || of_a.1 < of_b.0 || of_b.1 < of_a.0 {
            return self.truth(a == b);
        }
        let Node { kind, width, args } = self.node(a).clone();
        match (kind, self.known(b)) {
            (_, Some(bits)) if width == BOOL => {
                if bits == 0 {
                    self.not(a)
                } else {
                    a
                }
            }
            (Kind::Ite, Some(_)) if args[1..].iter().any(|&arm| self.known(arm).is_some()) => {
                let (yes, no) = (self.eq(args[1], b), self.eq(args[2], b));
                self.ite(args[0], yes, no)
            }
            _ => self.intern(Kind::Eq, BOOL, &[a.min(b), a.max(b)]),
        }
    }

    pub fn ne(&mut self, a: Term, b: Term) -> Term {
        let equal = self.eq(a, b);
        self.not(equal)
    }

    pub fn is(&mut self, a: Term, bits: u64) -> Term {
        let b = self.like(a, bits);
        self.eq(a, b)
    }

    pub fn is_not(&mut self, a: Term, bits: u64) -> Term {
        let b = self.like(a, bits);
        self.ne(a, b)
    }

    pub fn all_equal(&mut self, a: &[Term], b: &[Term]) -> Term {
        let each: Vec<Term> = a.iter().zip(b).map(|(&a, &b)| self.eq(a, b)).collect();
        self.all(&each)
    }

    pub fn ult(&mut self, a: Term, b: Term) -> Term {
        let (of_a, of_b) = (self.range(a), self.range(b));
        if a == b || of_a.0 >= of_b.1 || of_a.1 < of_b.0 {
            return self.truth(of_a.1 < of_b.0);
        }
        self.intern(Kind::ULt, BOOL, &[a, b])
    }

    pub fn ule(&mut self, a: Term, b: Term) -> Term {
        let greater = self.ult(b, a);
        self.not(greater)
    }

    pub fn at_most(&mut self, a: Term, bits: u64) -> Term {
        let b = self.like(a, bits.min(mask(self.width(a))));
        self.ule(a, b)
    }

    fn is_natural(&self, a: Term) -> bool {
        self.range(a).1 <= mask(self.width(a)) >> 1
    }

    pub fn slt(&mut self, a: Term, b: Term) -> Term {
        let width = self.width(a);
        match self.known(a).zip(self.known(b)) {
            Some((a, b)) => self.truth(signed(width, a) < signed(width, b)),
            None if a == b || self.is_natural(a) && self.is_natural(b) => self.ult(a, b),
            None => self.intern(Kind::SLt, BOOL, &[a, b]),
        }
    }

    pub fn sle(&mut self, a: Term, b: Term) -> Term {
        let greater = self.slt(b, a);
        self.not(greater)
    }

    pub fn is_negative(&mut self, a: Term) -> Term {
        let zero = self.like(a, 0);
        self.slt(a, zero)
    }

    pub fn add(&mut self, a: Term, b: Term) -> Term {
        self.op(Arithmetic::Add, a, b)
    }

    pub fn sub(&mut self, a: Term, b: Term) -> Term {
        self.op(Arithmetic::Sub, a, b)
    }

    pub fn negate(&mut self, a: Term) -> Term {
        let zero = self.like(a, 0);
        self.sub(zero, a)
    }

    pub fn with(&mut self, op: Arithmetic, a: Term, bits: u64) -> Term {
        let b = self.like(a, bits);
        self.op(op, a, b)
    }

    /// Splits a term into `rest + constant`.
    pub fn split_constant(&self, a: Term) -> (Term, u64) {
        match self.node(a) {
            Node { kind: Kind::Arithmetic(Arithmetic::Add), args, .. } => {
                self.known(args[1]).map_or((a, 0), |bits| (args[0], bits))
            }
            _ => (a, 0),
        }
    }

    pub fn op(&mut self, op: Arithmetic, a: Term, b: Term) -> Term {
        use Arithmetic::*;
        let width = self.width(a);
        let commutes = matches!(op, Add | Mul | And | Or | Xor);
        let log = |bits: u64| u64::from(bits.trailing_zeros());
        let ((rest, added), (other, taken)) = (self.split_constant(a), self.split_constant(b));
        match (op, self.known(a), self.known(b)) {
            (_, Some(a), Some(b)) => self.constant(width, op.apply(width, a, b)),
            (_, Some(_), None) if commutes => self.op(op, b, a),
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0)) => a,
            (Mul | And, _, Some(0)) => b,
            (Add, _, Some(bits)) if added != 0 => self.with(Add, rest, added.wrapping_add(bits)),
            (Sub, _, Some(bits)) => self.with(Add, a, bits.wrapping_neg()),
            (Sub, ..) if rest == other => self.constant(width, added.wrapping_sub(taken)),
            (SDiv, ..) if self.is_natural(a) && self.is_natural(b) => self.op(UDiv, a, b),
            (SRem, ..) if self.is_natural(a) && self.is_natural(b) => self.op(URem, a, b),
            (AShr, ..) if self.is_natural(a) => self.op(LShr, a, b),
            (Mul, _, Some(bits)) if bits.is_power_of_two() => self.with(Shl, a, log(bits)),
            (UDiv, _, Some(bits)) if bits.is_power_of_two() => self.with(LShr, a, log(bits)),
            (URem, _, Some(bits)) if bits.is_power_of_two() => self.with(And, a, bits - 1),
            (And, _, Some(bits)) if bits == mask(width) => a,
            _ => self.intern(Kind::Arithmetic(op), width, &[a, b]),
        }
    }

    pub fn extract(&mut self, a: Term, low: u32, width: u32) -> Term {
        use Arithmetic::{Add, Mul, Shl, Sub};
        let node = self.node(a).clone();
        if node.width == width {
            return a;
        }
        if let Some(&known) = self.truncated.get(&(a, width)).filter(|_| low == 0) {
            return known;
        }
        let count = node.args.last().and_then(|&count| self.known(count));
        let result = match node.kind {
            Kind::Const(bits) => self.constant(width, bits >> low),
            _ if low != 0 => self.intern(Kind::Extract(low), width, &[a]),
            Kind::ZeroExtend => self.resize(node.args[0], width),
            Kind::SignExtend => self.sign_extend(node.args[0], width),
            // Pushing the truncation inwards exposes the step of a narrow loop variable that is
            // incremented in a wide type.
            Kind::Arithmetic(op @ (Add | Sub | Mul | Shl))
                if op != Shl || count.is_some_and(|count| count < width.into()) =>
            {
                let [a, b] = [0, 1].map(|at| self.extract(node.args[at], 0, width));
                self.op(op, a, b)
            }
            _ => self.intern(Kind::Extract(0), width, &[a]),
        };
        if low == 0 {
            self.truncated.insert((a, width), result);
        }
        result
    }

    /// Truncates, or extends with zeros. A truth value becomes 0 or 1.
    pub fn resize(&mut self, a: Term, width: u32) -> Term {
        match *self.node(a) {
            Node { width: BOOL, .. } => {
                let (one, zero) = (self.constant(width, 1), self.constant(width, 0));
                self.ite(a, one, zero)
            }
            Node { width: own, .. } if own >= width => self.extract(a, 0, width),
            Node { kind: Kind::ZeroExtend, ref args, .. } => self.resize(args[0], width),
            _ => self.intern(Kind::ZeroExtend, width, &[a]),
        }
    }

    /// Truncates, or extends with the sign.
    pub fn sign_extend(&mut self, a: Term, width: u32) -> Term {
        match (self.width(a), self.known(a)) {
            (BOOL, _) => {
                let bit = self.resize(a, width);
                self.negate(bit)
            }
            (own, _) if own >= width || self.is_natural(a) => self.resize(a, width),
            (own, Some(bits)) => self.constant(width, signed(own, bits) as u64),
            _ => self.intern(Kind::SignExtend, width, &[a]),
        }
    }

    /// Concatenates the parts, lowest first.
    pub fn concat(&mut self, parts: &[Term]) -> Term {
        let width = parts.iter().map(|&part| self.width(part)).sum();
        let (mut whole, mut low) = (self.constant(width, 0), 0);
        for &part in parts {
            let wide = self.resize(part, width);
            let placed = self.with(Arithmetic::Shl, wide, low);
            whole = self.op(Arithmetic::Or, whole, placed);
            low += u64::from(self.width(part));
        }
        whole
    }

    /// Whether two non-empty byte ranges, each a start and a length, overlap.
    pub fn overlap(&mut self, a: (Term, Term), b: (Term, Term)) -> Term {
        let span = |(start, bytes)| {
            Some(self.range(start).0..self.range(start).1.checked_add(self.range(bytes).1)?)
        };
        if span(a).zip(span(b)).is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start) {
            return self.truth(false);
        }
        let alignment = 1u64 << self.zeros(a.0).min(self.zeros(b.0)).min(63);
        if self.range(a.1).1.max(self.range(b.1).1) <= alignment {
            return self.eq(a.0, b.0);
        }
        let [first, second] = [(a, b), (b, a)].map(|((start, _), (other, bytes))| {
            let distance = self.sub(start, other);
            self.ult(distance, bytes)
        });
        self.or(first, second)
    }
}
