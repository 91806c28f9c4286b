//! Turns symbols into the names that the user wrote.

use std::fmt::Write;

/// The prefix that `clscope-compiler` adds to functions so that llvm-spirv does not recognise them.
pub const HIDDEN: &str = "clscope.";

/// The suffix of an unnamed SYCL kernel's display name.
pub const UNNAMED: &str = "::lambda";

const BUILTIN_TYPE_WORDS: [&str; 12] = [
    "bool", "char", "double", "false", "float", "int", "long", "short", "signed", "true",
    "unsigned", "void",
];

/// Output that fails past a fixed size, because a short mangled name can expand without bound.
struct BoundedText(String);

impl Write for BoundedText {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() < 1 << 15 { Ok(()) } else { Err(std::fmt::Error) }
    }
}

pub fn demangle(symbol: &str) -> String {
    let symbol = symbol.strip_prefix(HIDDEN).unwrap_or(symbol);
    let demangled = || {
        let parsed = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
        let mut text = BoundedText(String::new());
        let options = cpp_demangle::DemangleOptions::new().no_return_type();
        parsed.structured_demangle(&mut text, &options).ok()?;
        Some(without_sycl_version(&text.0))
    };
    demangled().unwrap_or_else(|| symbol.to_owned())
}

/// Drops SYCL's inline version namespace from a name.
pub fn without_sycl_version(name: &str) -> String {
    name.replace("sycl::_V1::", "sycl::")
}

/// Splits a mangled symbol with no namespace into its plain name and its mangled parameter types.
pub fn split_mangled(symbol: &str) -> Option<(&str, &str)> {
    let rest = symbol.strip_prefix("_Z")?;
    let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    rest.split_at_checked(digits.parse().ok()?)
}

/// A variable's name from its symbol, for modules without debug information. Empty for a literal.
pub fn variable(symbol: &str) -> String {
    if symbol.starts_with('.') || symbol.starts_with("__") {
        return String::new();
    }
    let name = demangle(symbol.trim_end_matches(".addr"));
    name.rsplit(['.', ':']).next().unwrap_or_default().to_owned()
}

/// A kernel parameter's source name. Empty for `KernelFunc`, the user's whole lambda, which SYCL
/// passes when it rounds a range up: reports name the lambda's captures instead.
pub fn parameter(name: &str) -> &str {
    Some(name.trim_start_matches("_arg_")).filter(|&name| name != "KernelFunc").unwrap_or_default()
}

/// A kernel's display name. A SYCL kernel is named after a type, such as `Scale`, or `main::lambda`
/// if the user gave no name.
pub fn kernel(symbol: &str) -> String {
    let name = demangle(symbol);
    match name.strip_prefix("typeinfo name for ") {
        Some(ty) => short_type(user_type(ty, 0).unwrap_or(ty)),
        None => name.trim_start_matches("__sycl_kernel_").to_owned(),
    }
}

/// Finds the user's kernel type among the template arguments of one of SYCL's wrapper kernels.
/// Element types are among the arguments too, so a lambda is preferred.
fn user_type(ty: &str, depth: u32) -> Option<&str> {
    // A kernel in `sycl::handler` is the user's own `fill` or `copy`, so it keeps its name.
    if !ty.starts_with("sycl::") || ty.starts_with("sycl::handler::") {
        let is_other = ty.starts_with("std::") || ty.starts_with(['(', '-']);
        let is_other = is_other && !ty.starts_with("(anonymous");
        let word = ty.split([' ', '*']).next().unwrap_or(ty);
        let is_plain = BUILTIN_TYPE_WORDS.contains(&word) || word.starts_with(char::is_numeric);
        return (!is_other && !is_plain && !ty.is_empty()).then_some(ty);
    }
    let templates = split_outside_brackets(ty, "::").into_iter().filter(|_| depth < 8);
    let lists = templates.filter_map(|part| Some(part.split_once('<')?.1));
    let arguments = lists.flat_map(|list| split_outside_brackets(list, ","));
    let found = arguments.filter_map(|argument| user_type(argument.trim(), depth + 1));
    found.min_by_key(|ty| !ty.contains("{lambda"))
}

fn short_type(ty: &str) -> String {
    let parts = split_outside_brackets(ty, "::");
    let is_lambda = |part: &&str| part.starts_with("{lambda") || part.starts_with("$_");
    let last = parts[parts.len() - 1];
    match parts.iter().position(is_lambda) {
        Some(first_lambda) if is_lambda(&last) => {
            let outer = parts[..first_lambda].last().and_then(|part| part.split(['(', '<']).next());
            match outer.unwrap_or_default() {
                outer if ty.starts_with("sycl::") => format!("sycl::{outer}"),
                outer => format!("{outer}{UNNAMED}"),
            }
        }
        _ if parts.iter().any(|part| part.contains('(') || *part == "main") => last.to_owned(),
        _ => ty.to_owned(),
    }
    .replace(" >", ">")
}

/// Splits at each separator outside brackets, and stops at an unmatched closing bracket.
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
