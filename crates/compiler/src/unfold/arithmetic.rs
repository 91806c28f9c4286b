//! Puts back the operations that clang has folded to `poison`, and replaces that value with zero.

use std::borrow::Cow;
use std::collections::HashMap;

use super::checks::{Folded, Line};
use super::subscripts::opaque_index;
use crate::llvm_text::{label, leading_name, location, operation, split_list, unquoted};

/// The SPIR-V reader turns a call of this function into a finding.
pub const DECLARATION: &str = "declare spir_func void @clscope.division_by_zero()\n";
const DIVISION_BY_ZERO: &str = "  call spir_func void @clscope.division_by_zero()";

const POISON: &str = "poison";

/// Whether a restored operation accounts for the `poison` operands met next.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Unknown,
    Restored,
    /// The last instruction used the result. The next may too, as in `a = b = 1 / 0`.
    InUse,
}

pub fn restore(body: Vec<Line<'_>>) -> Vec<Cow<'_, str>> {
    let mut result: Vec<Cow<str>> = Vec::with_capacity(body.len());
    let mut source = Source::Unknown;
    for line in body {
        match line {
            Line::Folded(folded, location) => {
                if let Some(code) = equivalent(folded, result.len(), location) {
                    result.push(code.into());
                    source = Source::Restored;
                }
            }
            Line::Code(code) => {
                let operands = poison_operands(&code);
                if operands.is_empty() {
                    source = if source == Source::InUse { Source::Unknown } else { source };
                    result.push(code);
                    continue;
                }
                if source != Source::Unknown {
                    source = Source::InUse;
                } else if operands.iter().any(|&at| !is_lane(&code, at)) {
                    add_vector_division(&mut result, &code);
                } else {
                    // The unused fourth lane of a vector of three is `poison` in a right program.
                    result.push(code);
                    continue;
                }
                let mut code = code.into_owned();
                for &at in operands.iter().rev() {
                    code.replace_range(at..at + POISON.len(), "zeroinitializer");
                }
                result.push(code.into());
            }
        }
    }
    result
}

/// Instructions that fail the same check as a folded operation. `id` makes their names unique.
fn equivalent(folded: Folded, id: usize, location: &str) -> Option<String> {
    let name = format!("%clscope.{id}");
    Some(match folded {
        Folded::DivisionByZero => format!("{DIVISION_BY_ZERO}{location}"),
        Folded::DivisionOverflow => format!("  {name} = sdiv i32 {}, -1{location}", i32::MIN),
        Folded::ConversionOverflow => {
            format!("  {name} = fptosi float 4294967296.0 to i32{location}")
        }
        Folded::Lane { index, lanes, bits } => {
            let index = opaque_index(index);
            format!(
                "  {name} = extractelement <{lanes} x i{bits}> zeroinitializer, {index}{location}"
            )
        }
        Folded::Element(_) => return None,
    })
}

/// The offsets of an instruction's `poison` operands, except those that only stand for lanes or
/// members that are yet to be set.
fn poison_operands(instruction: &str) -> Vec<usize> {
    if !instruction.contains(POISON) {
        return Vec::new();
    }
    let operation = operation(instruction);
    if ["shufflevector ", "freeze ", "#dbg_", "call void @llvm.dbg."]
        .iter()
        .any(|start| operation.starts_with(start))
    {
        return Vec::new();
    }
    let first = split_list(operation).0[0];
    let starts_empty = operation.starts_with("insert") && first.ends_with(POISON);
    let words = unquoted(instruction).filter(|&(_, character)| character == ' ');
    let starts = words.map(|(at, _)| at + 1);
    starts
        .filter(|&at| leading_name(&instruction[at..]) == POISON)
        .skip(starts_empty.into())
        .collect()
}

/// Whether the operand at this offset is one lane of a constant vector.
fn is_lane(instruction: &str, at: usize) -> bool {
    let count = |bracket| unquoted(&instruction[..at]).filter(|&(_, c)| c == bracket).count();
    count('<') > count('>')
}

/// clang has no check for a division of vectors, which is the only other source of `poison`. The
/// division is placed just before the instruction that uses its result, or for a phi at the end of
/// each block that the result comes from.
fn add_vector_division(code: &mut Vec<Cow<str>>, user: &str) {
    let call = format!("{DIVISION_BY_ZERO}{}", location(user));
    if !operation(user).starts_with("phi ") {
        return code.push(call.into());
    }
    let (mut block, mut terminators) = ("", HashMap::new());
    for (at, line) in code.iter().enumerate() {
        block = label(line).unwrap_or(block);
        if line.starts_with("  br ") {
            terminators.insert(block, at);
        }
    }
    let blocks = user.split("[ poison, %").skip(1).map(leading_name);
    let places: Vec<usize> = blocks.filter_map(|block| terminators.get(block).copied()).collect();
    for at in places {
        code[at] = format!("{call}\n{}", code[at]).into();
    }
}
