//! The conversions `%f`, `%e`, `%g` and `%a`.

use super::specifier::Specifier;

pub fn write(specifier: &Specifier, value: f64, out: &mut Vec<u8>) {
    // The sign of a computed NaN differs between processors, and means nothing.
    let mut prefix = specifier.sign(value.is_sign_negative() && !value.is_nan()).to_owned();
    let style = specifier.conversion.to_ascii_lowercase();
    let mut digits = match value.abs() {
        f64::INFINITY => "inf".into(),
        size if size.is_nan() => "nan".into(),
        size => {
            prefix += if style == b'a' { "0x" } else { "" };
            finite(size, style, specifier.precision, specifier.has(b'#'))
        }
    };
    if specifier.conversion.is_ascii_uppercase() {
        prefix.make_ascii_uppercase();
        digits.make_ascii_uppercase();
    }
    specifier.pad_number(&prefix, &digits, value.is_finite(), out);
}

fn finite(size: f64, style: u8, precision: Option<usize>, keep_point: bool) -> String {
    let decimals = precision.unwrap_or(6);
    let fixed = |decimals: usize| (format!("{size:.decimals$}"), String::new());
    let with_exponent = |(digits, exponent): (String, i32)| (digits, format!("e{exponent:+03}"));
    let (mut digits, suffix) = match style {
        b'a' => hexadecimal(size, precision),
        b'e' => with_exponent(scientific(size, decimals)),
        b'f' => fixed(decimals),
        _ => match (scientific(size, decimals.max(1) - 1), decimals.max(1) as i32) {
            ((_, exponent), significant) if (-4..significant).contains(&exponent) => {
                fixed((significant - 1 - exponent) as usize)
            }
            (parts, _) => with_exponent(parts),
        },
    };
    if !digits.contains('.') {
        digits.push('.');
    }
    let trim_zeros = if style == b'a' { precision.is_none() } else { style == b'g' && !keep_point };
    let digits = if trim_zeros { digits.trim_end_matches('0') } else { &digits };
    let digits = if keep_point { digits } else { digits.trim_end_matches('.') };
    format!("{digits}{suffix}")
}

fn scientific(size: f64, decimals: usize) -> (String, i32) {
    let text = format!("{size:.decimals$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    (digits.into(), exponent.parse().unwrap_or(0))
}

fn hexadecimal(size: f64, precision: Option<usize>) -> (String, String) {
    const ALL_DIGITS: usize = 13;
    let field = (size.to_bits() >> 52) as i32;
    let exponent = if size == 0.0 { 0 } else { field.max(1) - 1023 };
    let significand = size.to_bits() & ((1 << 52) - 1) | u64::from(field != 0) << 52;
    let wanted = precision.unwrap_or(ALL_DIGITS);
    let kept = wanted.min(ALL_DIGITS);
    let rounded = (significand as f64 / 16f64.powi((ALL_DIGITS - kept) as i32)).round_ties_even();
    let digits = format!("{:01$x}", rounded as u64, kept + 1);
    let (whole, fraction) = digits.split_at(1);
    (format!("{whole}.{fraction:0<wanted$}"), format!("p{exponent:+}"))
}
