//! Small tools for reading and editing LLVM's textual IR.

use std::borrow::Cow;
use std::fmt::Write;

/// The byte offset and value of each character that is outside string literals and quoted names.
pub fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    // LLVM writes a quote inside a string as `\22`, so every quote opens or closes one.
    let mut is_quoted = false;
    text.char_indices().filter(move |&(_, character)| {
        is_quoted ^= character == '"';
        !is_quoted
    })
}

/// Splits a list at the commas outside brackets. The list ends at an unmatched closing bracket,
/// or with the text. Also returns the text from the list's end on.
pub fn split_list(text: &str) -> (Vec<&str>, &str) {
    let (mut items, mut start, mut depth, mut end) = (Vec::new(), 0, 0u32, text.len());
    for (at, character) in unquoted(text) {
        match character {
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' if depth == 0 => {
                end = at;
                break;
            }
            ')' | ']' | '}' | '>' => depth -= 1,
            ',' if depth == 0 => {
                items.push(text[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    items.push(text[start..end].trim());
    (items, &text[end..])
}

/// The unquoted identifier that the text starts with.
pub fn leading_name(text: &str) -> &str {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "_.$-".contains(c);
    text.split(|c| !is_part(c)).next().unwrap_or(text)
}

/// The label that a line of a function defines.
pub fn label(line: &str) -> Option<&str> {
    let name = leading_name(line);
    line[name.len()..].starts_with(':').then_some(name)
}

/// An instruction without its result's name, so starting with the opcode.
pub fn operation(instruction: &str) -> &str {
    let text = instruction.trim_start();
    text.strip_prefix('%').and_then(|rest| rest.split_once(" = ")).map_or(text, |(_, rest)| rest)
}

/// An instruction's source location as a suffix for another instruction, such as `, !dbg !7`.
pub fn location(instruction: &str) -> &str {
    const START: &str = ", !dbg !";
    instruction.rfind(START).map_or("", |at| {
        let number = leading_name(&instruction[at + START.len()..]);
        &instruction[at..at + START.len() + number.len()]
    })
}

/// The value of an integer operand such as `i64 9`.
pub fn integer(operand: &str) -> Option<i64> {
    operand.split_once(' ')?.1.parse().ok()
}

/// Closes the gaps that the sorted `removed` numbers leave among names such as `%7` or `@7`.
/// LLVM needs those numbers to be consecutive.
pub fn renumber<'t>(line: Cow<'t, str>, sigil: char, removed: &[u32]) -> Cow<'t, str> {
    if removed.is_empty() || !line.contains(sigil) {
        return line;
    }
    let (mut result, mut copied) = (String::new(), 0);
    for (at, _) in unquoted(&line).filter(|&(_, character)| character == sigil) {
        let name = leading_name(&line[at + 1..]);
        if let Ok(number) = name.parse() {
            let _ = write!(result, "{}{}", &line[copied..=at], renumbered(number, removed));
            copied = at + 1 + name.len();
        }
    }
    if copied == 0 { line } else { (result + &line[copied..]).into() }
}

pub fn renumbered(number: u32, removed: &[u32]) -> u32 {
    number - removed.partition_point(|&gap| gap < number) as u32
}
