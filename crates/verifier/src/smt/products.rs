//! Linear axioms for products and quotients, enough to show that `row * width + column` is
//! one-to-one.

use super::integers::{Number, Product, Writer};

/// The axioms that compare products are quadratic in their number.
const MOST_RELATED: usize = 16;
/// For each of these `p`, an axiom says that `a <= 2^p` implies `a * b <= 2^p * b`.
const POWERS: std::ops::RangeInclusive<u32> = 6..=24;

impl Writer<'_> {
    /// A variable for `a * b`. The magnitude of each factor must be at most 2^63.
    pub fn product(&mut self, [a, b]: [Number; 2]) -> Number {
        let corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
        let (low, high) = (corners.into_iter().min(), corners.into_iter().max());
        let value = self.variable(low.unwrap_or(0), high.unwrap_or(0));
        for (own, common) in [(a, b), (b, a)] {
            self.bound(value, own, common);
            let sharing = self.products.iter().filter_map(|other| {
                let at = other.factors.iter().position(|&factor| factor == common)?;
                Some((other.factors[1 - at], other.value))
            });
            for other in sharing.take(MOST_RELATED).collect::<Vec<_>>() {
                self.axioms.push(format!("(=> (= {own} {}) (= {value} {}))", other.0, other.1));
                self.order((own, value), other, common);
                self.order(other, (own, value), common);
            }
        }
        self.products.push(Product { factors: [a, b], value });
        value
    }

    fn bound(&mut self, value: Number, own: Number, other: Number) {
        self.axioms.push(format!("(=> (= {own} 0) (= {value} 0))"));
        self.axioms.push(format!("(=> (and (< 0 {own}) (<= 0 {other})) (<= {other} {value}))"));
        self.axioms.push(format!("(=> (and (< 0 {own}) (<= {other} 0)) (<= {value} {other}))"));
        let powers = POWERS.map(|power| 1 << power).filter(|&limit| limit < own.high);
        for limit in powers.chain((own.high > 0).then_some(own.high)) {
            self.axioms.push(format!(
                "(=> (and (<= {own} {limit}) (<= 0 {other})) (<= {value} (* {limit} {other})))"
            ));
        }
    }

    /// Adds axioms that order two multiples of `common`, each given as its other factor and its
    /// value.
    fn order(
        &mut self,
        (a, first): (Number, Number),
        (b, second): (Number, Number),
        common: Number,
    ) {
        let next = format!("(+ {first} {common})");
        self.axioms.push(format!("(=> (and (< {a} {b}) (<= 0 {common})) (<= {next} {second}))"));
        self.axioms.push(format!("(=> (= (+ {a} 1) {b}) (= {next} {second}))"));
    }

    /// The quotient and the remainder. They are exact if the dividend is at most `most` and the
    /// divisor is positive.
    pub fn division(&mut self, dividend: Number, divisor: Number, most: i128) -> (Number, Number) {
        let [whole, rest] = [(); 2].map(|()| self.variable(0, dividend.high.min(most)));
        let multiple = self.product([whole, divisor]);
        self.axioms.push(format!(
            "(=> (and (<= {dividend} {most}) (< 0 {divisor})) \
             (and (= {dividend} (+ {multiple} {rest})) (< {rest} {divisor})))"
        ));
        (whole, rest)
    }
}
