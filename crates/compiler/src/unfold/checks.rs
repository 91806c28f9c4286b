//! Removes clang's sanitizer checks from a function, and notes those on constants.
//!
//! A check is some instructions tagged `!nosanitize`, a branch, and a block that reports the
//! failure. The code goes on in a new block, which is joined to the one before the check again.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::llvm_text::{self, integer, label, leading_name, operation, renumber, split_list};

const TAG: &str = ", !nosanitize !";

pub enum Line<'m> {
    Code(Cow<'m, str>),
    /// A check on constants stood here. The text is its [`llvm_text::location`].
    Folded(Folded, &'m str),
}

#[derive(Clone, Copy)]
pub enum Folded {
    DivisionByZero,
    /// The least integer divided by -1.
    DivisionOverflow,
    /// A float converted to an integer type that cannot hold it.
    ConversionOverflow,
    /// A constant subscript of an array, or a constant added to one. It may be in range.
    Element(Subscript),
    /// A constant subscript outside a vector of `lanes` elements of `bits` each.
    Lane {
        index: i64,
        lanes: i64,
        bits: u32,
    },
}

#[derive(Clone, Copy)]
pub struct Subscript {
    pub index: i64,
    /// The array's length.
    pub count: i64,
    /// How many dimensions the array has.
    pub rank: usize,
    /// The line and column of the array's name for a subscript, or of the operator for a sum.
    pub position: [i64; 2],
}

/// The module's variables that describe the checks: source positions and the names of types.
pub struct SanitizerData<'m> {
    definitions: HashMap<u32, &'m str>,
    /// The numbers that name the variables, in order.
    pub numbers: Vec<u32>,
}

impl<'m> SanitizerData<'m> {
    pub fn of(module: &'m str) -> Self {
        let numbered = |line: &'m str| Some((global_number(line.strip_prefix('@')?)?, line));
        let all: Vec<_> =
            module.lines().filter(|line| Self::is_part(line)).filter_map(numbered).collect();
        let numbers = all.iter().map(|&(number, _)| number).collect();
        SanitizerData { definitions: all.into_iter().collect(), numbers }
    }

    /// Whether a line outside functions is there only for the checks.
    pub fn is_part(line: &str) -> bool {
        match line.strip_prefix('@') {
            Some(name) if global_number(name).is_some() => {
                line.contains(" @.src") || line.contains("{ i16, i16, [") && line.contains(" c\"'")
            }
            Some(name) => name.starts_with(".src"),
            None => {
                line.starts_with("declare ")
                    && (line.contains("@__ubsan_handle_") || line.contains("@llvm.ubsantrap("))
            }
        }
    }

    /// The definition of the first variable that the text names.
    fn first_in(&self, text: &str) -> Option<&'m str> {
        self.definitions.get(&text.split('@').skip(1).find_map(global_number)?).copied()
    }

    /// Reads the arguments of `__ubsan_handle_out_of_bounds`.
    fn subscript(&self, data: &str, index: &str) -> Option<Folded> {
        let (_, position) = self.first_in(data)?.split_once(" @.src")?;
        let (fields, types) = split_list(position);
        let [_, line, column] = fields[..] else { return None };
        let index = self.sign_extended(integer(index)?, &types[types.rfind('@')?..])?;
        // A type reads `'row[2]' (aka 'int[2][8]')`, or `'int4' (vector of 4 'int' values)`.
        let name = self.first_in(types)?.split_once(" c\"")?.1;
        if let Some((_, vector)) = name.split_once("' (vector of ") {
            let (lanes, element) = vector.split_once(' ')?;
            let widths = [("char", 8), ("short", 16), ("half", 16), ("long", 64), ("double", 64)];
            let bits = widths.iter().find(|(name, _)| element.contains(name)).map_or(32, |it| it.1);
            let lanes = lanes.parse().ok().filter(|&lanes| !(0..lanes).contains(&index))?;
            return Some(Folded::Lane { index, lanes, bits });
        }
        let (mut rest, mut counts) = (name.rsplit_once('\'')?.0, Vec::new());
        while let Some((before, count)) = rest.strip_suffix(']').and_then(|it| it.rsplit_once('['))
        {
            counts.push(count.parse().ok()?);
            rest = before;
        }
        let (count, position) = (*counts.last()?, [integer(line)?, integer(column)?]);
        Some(Folded::Element(Subscript { index, count, rank: counts.len(), position }))
    }

    /// A handler gets an integer zero-extended. The second field of its type's description is twice
    /// the logarithm of its width, plus 1 if it is signed.
    fn sign_extended(&self, number: i64, ty: &str) -> Option<i64> {
        let field: u32 =
            leading_name(self.first_in(ty)?.split_once("{ i16 0, i16 ")?.1).parse().ok()?;
        let unused = if field % 2 == 1 { 64u32.checked_sub(1 << (field / 2))? } else { 0 };
        Some(number << unused >> unused)
    }

    /// What the call in a check's failure block says, if the operands are constants.
    fn folded(&self, call: &str, always_fails: bool) -> Option<Folded> {
        let (callee, arguments) = call.split_once('@')?.1.split_once('(')?;
        match (callee.trim_end_matches("_abort"), &split_list(arguments).0[..]) {
            ("__ubsan_handle_out_of_bounds", [data, index]) => self.subscript(data, index),
            _ if !always_fails => None,
            // The division stays in the code if its dividend is not a constant.
            ("__ubsan_handle_divrem_overflow", [_, dividend, _]) if !dividend.contains("i64 %") => {
                Some(Folded::DivisionByZero)
            }
            // The argument is clang's number for the kind of check.
            ("llvm.ubsantrap", ["i8 3"]) => Some(Folded::DivisionOverflow),
            ("llvm.ubsantrap", _) => Some(Folded::ConversionOverflow),
            _ => None,
        }
    }
}

fn global_number(name: &str) -> Option<u32> {
    leading_name(name).parse().ok()
}

/// Takes the lines between a function's braces.
pub fn remove<'m>(mut lines: impl Iterator<Item = &'m str>, data: &SanitizerData) -> Vec<Line<'m>> {
    let (mut body, mut removed) = (Vec::new(), Vec::new());
    let (mut block, mut joined_to) = ("", HashMap::new());
    let mut overflow_call = "";
    while let Some(line) = lines.next() {
        if !line.contains(TAG) {
            block = label(line).unwrap_or(block);
            body.push(Line::Code(line.into()));
        } else if let Some(branch) = line.strip_prefix("  br i1 ") {
            let next = branch.split_once("label %").map_or("", |(_, rest)| leading_name(rest));
            for line in lines.by_ref().take_while(|line| label(line) != Some(next)) {
                removed.extend(result_number(line));
                let folded = data.folded(line, branch.starts_with("false"));
                body.extend(folded.map(|it| Line::Folded(it, llvm_text::location(line))));
            }
            joined_to.insert(next, block);
        } else if let Some(plain) = plain_arithmetic(overflow_call, line) {
            body.push(Line::Code(plain.into()));
        } else {
            overflow_call = line;
            removed.extend(result_number(line));
        }
    }
    for line in &mut body {
        if let Line::Code(code) = line {
            if operation(code).starts_with("phi ") {
                *code = with_joined_blocks(code, &joined_to).into();
            } else if let Some(number) = label(code).and_then(|name| name.parse().ok()) {
                *code = format!("{}:", llvm_text::renumbered(number, &removed)).into();
            }
            *code = renumber(std::mem::take(code), '%', &removed);
        }
    }
    body
}

fn result_number(instruction: &str) -> Option<u32> {
    leading_name(instruction.strip_prefix("  %")?).parse().ok()
}

/// Turns a call such as `@llvm.sadd.with.overflow.i32(i32 %a, i32 1)`, and the extraction of its
/// result, back into `add nsw i32 %a, 1`. The assembler keeps that even if both are constants.
fn plain_arithmetic(call: &str, extraction: &str) -> Option<String> {
    let (result, _) = extraction.split_once(" = extractvalue ")?;
    let (opcode, rest) = call.split_once("@llvm.s")?.1.split_once(".with.overflow.")?;
    let [left, right] = split_list(rest.split_once('(')?.1).0[..] else { return None };
    let (right, location) = (right.split_once(' ')?.1, llvm_text::location(call));
    let is_result = split_list(extraction).0.get(1) == Some(&"0");
    is_result.then(|| format!("{result} = {opcode} nsw {left}, {right}{location}"))
}

/// Renames a phi's predecessors that have been joined to earlier blocks.
fn with_joined_blocks(phi: &str, joined_to: &HashMap<&str, &str>) -> String {
    let rename = |piece: &str| match piece.rsplit_once(", %") {
        Some((value, block)) => format!("{value}, %{}", joined_to.get(block).unwrap_or(&block)),
        None => piece.to_owned(),
    };
    phi.split(" ]").map(rename).collect::<Vec<_>>().join(" ]")
}
