//! The names that a person knows, from those of the linker.

use std::fmt::Write;

/// The compiler crate puts this before the names that it hides from llvm-spirv.
pub const HIDDEN: &str = "clscope.";

/// SYCL's own kernels, each with the position of the user's among its template arguments.
const WRAPPERS: [(&str, usize); 7] = [
    ("sycl::detail::__pf_kernel_wrapper<", 0),
    ("sycl::detail::RoundedRangeKernel<", 2),
    ("sycl::detail::RoundedRangeKernelWithKH<", 2),
    ("sycl::detail::reduction::MainKrn<", 0),
    ("sycl::detail::reduction::AuxKrn<", 0),
    ("sycl::detail::reduction::InitMemKrn<", 0),
    ("sycl::detail::reduction::KernelOneWGTag<", 0),
];

/// A short mangled name can stand for a text of any length.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() < 1 << 15 { Ok(()) } else { Err(std::fmt::Error) }
    }
}

pub fn demangle(symbol: &str) -> String {
    let symbol = symbol.strip_prefix(HIDDEN).unwrap_or(symbol);
    let demangled = || {
        let parsed = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
        let mut text = Bounded(String::new());
        let options = cpp_demangle::DemangleOptions::new().no_return_type();
        parsed.structured_demangle(&mut text, &options).ok()?;
        Some(tidy(&text.0))
    };
    demangled().unwrap_or_else(|| symbol.to_owned())
}

/// Drops the namespace that versions SYCL's names.
pub fn tidy(name: &str) -> String {
    name.replace("sycl::_V1::", "sycl::")
}

/// The bare name in a mangled one that has no namespace, and the types that follow it.
pub fn split_mangled(symbol: &str) -> Option<(&str, &str)> {
    let rest = symbol.strip_prefix("_Z")?;
    let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    rest.split_at_checked(digits.parse().ok()?)
}

/// A variable's name where there is no debug information. Literals have none.
pub fn variable(symbol: &str) -> String {
    if symbol.starts_with('.') || symbol.starts_with("__") {
        return String::new();
    }
    let name = demangle(symbol.trim_end_matches(".addr"));
    name.rsplit(['.', ':']).next().unwrap_or_default().to_owned()
}

/// A SYCL kernel is named after a type: `Scale`, or `main::lambda#2` for an unnamed one.
pub fn kernel(symbol: &str) -> String {
    let name = demangle(symbol);
    let Some(mut name) = name.strip_prefix("typeinfo name for ") else {
        return name.trim_start_matches("__sycl_kernel_").to_owned();
    };
    while let Some(wrapped) = WRAPPERS.iter().find_map(|&(start, position)| {
        split_outside_brackets(name.strip_prefix(start)?, ",").get(position).copied()
    }) {
        name = wrapped.trim();
    }
    let parts = split_outside_brackets(name, "::");
    let is_lambda = |part: &&str| part.starts_with("{lambda") || part.starts_with("$_");
    let Some(first_lambda) = parts.iter().position(is_lambda) else {
        let is_local = parts.iter().any(|part| part.ends_with(')') || *part == "main");
        return if is_local { parts[parts.len() - 1] } else { name }.to_owned();
    };
    match parts[parts.len() - 1] {
        last if !is_lambda(&last) => last.to_owned(),
        _ => {
            let outer = parts[..first_lambda].last().and_then(|part| part.split(['(', '<']).next());
            let number = parts[first_lambda].rsplit(['#', '_']).next().unwrap_or_default();
            format!("{}::lambda#{}", outer.unwrap_or_default(), number.trim_end_matches('}'))
        }
    }
}

/// Splits at each separator that no bracket encloses, up to a closing bracket that has no mate.
pub fn split_outside_brackets<'t>(text: &'t str, separator: &str) -> Vec<&'t str> {
    let (mut parts, mut start, mut depth, mut end) = (Vec::new(), 0, 0u32, text.len());
    for (at, character) in text.char_indices() {
        match character {
            '<' | '(' | '{' => depth += 1,
            '>' | ')' | '}' if depth == 0 => {
                end = at;
                break;
            }
            '>' | ')' | '}' => depth -= 1,
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..end]);
    parts
}
