//! Accepts what vendors' compilers accept and clang does not. A source is first compiled as it is, so
//! these changes touch only programs that need them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::llvm_text::leading_name;

/// Whether a module computes with `long long`, to which clang gives 128 bits. SPIR-V has no such type.
pub fn has_long_long(module: &str) -> bool {
    let is_type = |line: &str| {
        let mut code = line.split('"').step_by(2).flat_map(|code| code.split([' ', '(', '[', '<']));
        code.any(|word| leading_name(word) == "i128")
    };
    module.contains("i128") && module.lines().any(is_type)
}

/// Makes `long long` and its literals 64 bits wide, as they are in C and on GPUs. Every token keeps
/// its line and column.
pub fn without_long_long(source: &str) -> Cow<'_, str> {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?x)
            "(\\.|[^"\\\n])*" | '(\\.|[^'\\\n])*' | //.* | /\*(?s:.*?)\*/
            | \blong(?<between>\s+(unsigned\s+|signed\s+)?)long\b
            | \b[0-9]+\.[0-9A-Za-z_]* | \.[0-9]+
            | (?<paste>\#\#\s*)(?<pasted>(?i:u?ll|llu))\b
            | \b(?<digits>0[xX][0-9A-Fa-f]+|[0-9]+)(?<suffix>(?i:u?ll|llu|l)?)\b"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    TOKENS.replace_all(source, |token: &Captures| {
        let part = |name| token.name(name).map(|it| it.as_str());
        let shorter = |suffix: &str| suffix.to_uppercase().replace("LL", "L");
        let narrow = if let Some(between) = part("between") {
            format!("long{between}")
        } else if let Some((paste, suffix)) = part("paste").zip(part("pasted")) {
            format!("{paste}{}", shorter(suffix))
        } else if let Some((digits, suffix)) = part("digits").zip(part("suffix")) {
            // A hexadecimal literal is unsigned if it must be, while a decimal one grows wider.
            match digits.parse::<u64>() {
                Ok(number) if number > i64::MAX as u64 && !digits.starts_with('0') => {
                    format!("{number:#x}")
                }
                _ if suffix.len() < 2 => token[0].into(),
                _ => format!("{digits}{}", shorter(suffix)),
            }
        } else {
            token[0].into()
        };
        format!("{narrow:0$}", token[0].chars().count())
    })
}

/// The flags that turn each OpenCL 1.x `atomic_` function for which a log finds no overload into its
/// `atom_` twin, which also takes 64-bit integers.
pub fn wide_atomics(log: &str) -> Vec<String> {
    let is_refused = |op: &&&str| {
        [
            format!("call to 'atomic_{op}' is ambiguous"),
            format!("no matching function for call to 'atomic_{op}'"),
        ]
        .iter()
        .any(|message| log.contains(message))
    };
    let refused = crate::rewrite::LEGACY_ATOMICS.iter().filter(is_refused);
    refused.map(|op| format!("-Datomic_{op}=atom_{op}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_long_is_narrowed_in_place_and_only_in_code() {
        for (wide, narrow) in [
            ("unsigned long long x = 0x1bULL*2ll;", "unsigned long      x = 0x1bUL *2L ;"),
            ("long unsigned long y = 7LLu, z = 7ul;", "long unsigned      y = 7LU , z = 7ul;"),
            (
                "18446744073709551557 + 9223372036854775807",
                "0xffffffffffffffc5   + 9223372036854775807",
            ),
            ("#define C(n) n ## ULL", "#define C(n) n ## UL "),
        ] {
            assert_eq!(without_long_long(wide), narrow);
        }
        let kept = r#"printf("long long 1ULL"); /* 2LL */ x1LL = 18446744073709551615.0 + 0.18446744073709551615;"#;
        assert_eq!(without_long_long(kept), kept);
    }
}
