//! Gives constant addresses the indices that the source wrote.
//!
//! An element of a variable outside private memory has a constant address, a `getelementptr`
//! expression. LLVM before version 19 carries an index that is too large into the dimension before
//! it, and merges pointer arithmetic into the last index. The SPIR-V reader would then miss a bad
//! subscript, or take a walk through a whole array for one.

use std::collections::HashMap;

use super::checks::{Folded, Line, Subscript};
use crate::llvm_text::{integer, operation, split_list};

/// The bodies of a module's named struct types.
pub struct StructTypes<'m>(HashMap<&'m str, &'m str>);

impl<'m> StructTypes<'m> {
    pub fn of(module: &'m str) -> Self {
        let definitions = module.lines().filter(|line| line.starts_with('%'));
        StructTypes(definitions.filter_map(|line| line.split_once(" = type ")).collect())
    }

    /// The type that an index selects in `ty`, and the length of `ty` if that is an array.
    fn part<'t>(&'t self, ty: &'t str, index: i64) -> Option<(&'t str, Option<i64>)> {
        let ty = self.0.get(ty).copied().unwrap_or(ty);
        if let Some(array) = ty.strip_prefix('[') {
            let (count, element) = array.strip_suffix(']')?.split_once(" x ")?;
            return Some((element, Some(count.parse().ok()?)));
        }
        let members = split_list(ty.trim_start_matches('<').strip_prefix('{')?).0;
        Some((members.get(usize::try_from(index).ok()?)?, None))
    }
}

/// An operand with this value, in a form that LLVM does not fold.
pub fn opaque_index(index: i64) -> String {
    format!("i64 ptrtoint (i8* getelementptr (i8, i8* null, i64 {index}) to i64)")
}

pub fn restore(body: &mut [Line], structs: &StructTypes, is_cpp: bool) {
    let mut addresses =
        Addresses { structs, pending: Vec::new(), since_instruction: 0, loaded: None, is_cpp };
    let mut latest = None;
    for at in 0..body.len() {
        let previous = latest.take();
        match &mut body[at] {
            &mut Line::Folded(Folded::Element(subscript), _) => {
                addresses.note(subscript, previous);
                latest = Some(subscript);
            }
            &mut Line::Folded(Folded::Lane { index, .. }, _) => {
                restore_lane(&mut body[at..], index)
            }
            Line::Code(code) => {
                if let Some(restored) = addresses.instruction(code) {
                    *code = restored.into();
                }
            }
            Line::Folded(..) => {}
        }
    }
}

/// `lines` start with the note of a bad lane. Unless the vector is a constant, the access follows,
/// and replaces the note. Its index is hidden, because SPIR-V forbids a bad constant there.
fn restore_lane(lines: &mut [Line], index: i64) {
    // A write loads the vector first, and `v[5] += x` reads the lane too.
    const LONGEST_ACCESS: usize = 8;
    let mut is_accessed = false;
    for line in lines.iter_mut().skip(1).take(LONGEST_ACCESS) {
        let Line::Code(code) = line else { break };
        let position = match operation(code).split(' ').next() {
            Some("extractelement") => 1,
            Some("insertelement") => 2,
            _ => continue,
        };
        let mut operands = split_list(code).0;
        if operands.get(position).and_then(|operand| integer(operand)) == Some(index) {
            let hidden = opaque_index(index);
            operands[position] = &hidden;
            *code = format!("  {}", operands.join(", ")).into();
            is_accessed = true;
        }
    }
    if is_accessed {
        lines[0] = Line::Code("".into());
    }
}

/// The offsets of the first constant address in the text, and of its operands.
fn first_address(text: &str) -> Option<(usize, usize)> {
    text.match_indices("getelementptr ").find_map(|(at, _)| {
        let rest = text[at..].trim_start_matches(|c: char| c.is_ascii_lowercase() || c == ' ');
        rest.strip_prefix('(').map(|operands| (at, text.len() - operands.len()))
    })
}

struct Addresses<'a> {
    structs: &'a StructTypes<'a>,
    /// The constant subscripts that no instruction has used yet, from the first bad one on.
    /// Expressions nest, so the latest is used first.
    pending: Vec<Subscript>,
    /// How many of the pending subscripts came after the last instruction.
    since_instruction: usize,
    /// The subscripts that the last load used. The store of `t[0][9]++` has the same ones.
    loaded: Option<Vec<Subscript>>,
    is_cpp: bool,
}

impl Addresses<'_> {
    /// `previous` is the subscript just before, if no instruction lies between the two.
    fn note(&mut self, new: Subscript, previous: Option<Subscript>) {
        self.loaded = None;
        // clang checks `t[0] + 9` like `t[0][9]`, but at the operator and not at the array's name.
        let is_sum =
            previous.is_some_and(|it| it.rank == new.rank + 1 && it.position < new.position);
        if !is_sum && (!self.pending.is_empty() || !(0..new.count).contains(&new.index)) {
            self.pending.push(new);
            self.since_instruction += 1;
        }
    }

    /// The instruction with its constant addresses restored, if it has any.
    fn instruction(&mut self, code: &str) -> Option<String> {
        let own = std::mem::take(&mut self.since_instruction);
        let (opcode, operands) = operation(code).split_once(' ')?;
        let loaded = self.loaded.take_if(|_| opcode == "store");
        if first_address(code).is_none() {
            // An address that is not a constant is an instruction, and keeps its subscript.
            let index = || split_list(operands).0.into_iter().rev().find_map(integer);
            self.pending.pop_if(|it| opcode == "getelementptr" && index() == Some(it.index));
            return None;
        }
        if !matches!(opcode, "load" | "store")
            || (operands.starts_with('<') && own == 0 && loaded.is_none())
        {
            let is_copy = code.contains("@llvm.memcpy");
            // LLVM writes the address of `t[0][0]` as that of `t`, which uses up no subscript.
            if is_copy && code.matches("getelementptr ").count() == 1 {
                while self.pending.pop_if(|it| it.index == 0).is_some() {}
            }
            // C++ evaluates the source of an assignment before its target.
            return Some(self.constants_in(code, self.is_cpp && is_copy));
        }
        // An access comes straight after its subscripts, unless a lane's index lies between.
        let own = loaded.unwrap_or_else(|| self.pending.split_off(self.pending.len() - own));
        self.loaded = (opcode == "load").then(|| own.clone());
        let others = std::mem::replace(&mut self.pending, own);
        let restored = self.constants_in(code, false);
        self.pending = others;
        Some(restored)
    }

    /// Restores each constant address in the text, starting with the one evaluated last.
    fn constants_in(&mut self, text: &str, first_is_latest: bool) -> String {
        let Some((start, operands)) = first_address(text) else { return text.to_owned() };
        let (keyword, (list, rest)) = (&text[start..operands], split_list(&text[operands..]));
        let rest = rest.strip_prefix(')').unwrap_or(rest);
        let later = (!first_is_latest).then(|| self.constants_in(rest, false));
        let address = self.address(keyword, &list);
        let address = address.unwrap_or_else(|| format!("{keyword}{})", list.join(", ")));
        let later = later.unwrap_or_else(|| self.constants_in(rest, true));
        format!("{}{address}{later}", &text[..start])
    }

    fn address(&mut self, keyword: &str, operands: &[&str]) -> Option<String> {
        let [source, base, written @ ..] = operands else { return None };
        let mut indices = written.iter().map(|it| integer(it)).collect::<Option<Vec<_>>>()?;
        // The first index steps over whole objects, so it has no bound.
        let (mut element, mut counts) = (*source, vec![None]);
        for &index in indices.get(1..)? {
            let count;
            (element, count) = self.structs.part(element, index)?;
            counts.push(count.filter(|&count| count > 0));
        }
        let is_subscript = self.undo_carries(&mut indices, &counts)?;

        let last = indices.len() - 1;
        let is_outside = |at: usize| counts[at].is_some_and(|it| !(0..it).contains(&indices[at]));
        let is_walk = is_outside(last) && !is_subscript[last];
        let operand = |at: usize| match integer(written[at]) {
            _ if at == last && is_walk => "i64 0".to_owned(),
            Some(index) if index == indices[at] => written[at].to_owned(),
            _ if is_outside(at) => opaque_index(indices[at]),
            _ => format!("i64 {}", indices[at]),
        };
        let list = (0..=last).map(operand).collect::<Vec<_>>().join(", ");
        let address = format!("{keyword}{source}, {}, {list})", self.constants_in(base, false));
        if !is_walk {
            return Some(address);
        }
        let space = base.strip_prefix(source).or(base.strip_prefix("ptr"))?;
        let space = space.split_inclusive(')').next().filter(|it| it.starts_with(" addrspace("));
        let (space, step) = (space.unwrap_or_default(), opaque_index(indices[last]));
        Some(format!("getelementptr ({element}, {element}{space}* {address}, {step})"))
    }

    /// Replaces indices with the pending subscripts that they came from, and tells which did.
    fn undo_carries(&mut self, indices: &mut [i64], counts: &[Option<i64>]) -> Option<Vec<bool>> {
        let (mut carry, mut is_subscript) = (0, vec![false; indices.len()]);
        for (at, index) in indices.iter_mut().enumerate().rev() {
            let own = index.wrapping_sub(carry);
            let Some(count) = counts[at] else {
                // LLVM carries nothing into a member's number, so the match was by chance.
                if carry != 0 && at > 0 {
                    return None;
                }
                (*index, carry) = (own, 0);
                continue;
            };
            // LLVM carries only an index that is too large, and only into a dimension.
            let may_carry = (0..count).contains(index) && (at == 1 || counts[at - 1].is_some());
            let fits = |it: &Subscript| {
                let excess = it.index.wrapping_sub(own);
                it.count == count && (excess == 0 || may_carry && excess > 0 && excess % count == 0)
            };
            if let Some(found) = self.pending.iter().rposition(fits) {
                (*index, is_subscript[at]) = (self.pending[found].index, true);
                self.pending.truncate(found);
            } else if carry != 0 {
                *index = own.rem_euclid(count);
            }
            carry = index.wrapping_sub(own) / count;
        }
        Some(is_subscript)
    }
}
