//! Gives empty bodies to undefined functions, so that a module that calls them can run.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use spirv::{Decoration, Op};

use crate::binary::{self, HEADER_WORDS, Id, Inst};
use crate::{Result, names};

const BOUND: usize = 3;

/// A copy of the object in which each `wanted` imported function does nothing and returns zero.
pub fn with_stubs(object: &[u8], wanted: &BTreeSet<String>) -> Result<Vec<u8>> {
    let words = binary::words(object)?;
    let insts = binary::instructions(&words)?;
    let is_wanted = |inst: &Inst| {
        inst.op == Op::Decorate
            && inst.get(1) == Some(Decoration::LinkageAttributes as u32)
            && wanted.contains(&names::demangle(&inst.string(2)))
    };
    let ids = |is_it: &dyn Fn(&Inst) -> bool| -> FxHashSet<Id> {
        insts.iter().filter(|inst| is_it(inst)).filter_map(|inst| inst.get(0)).collect()
    };
    let (stubs, voids) = (ids(&is_wanted), ids(&|inst| inst.op == Op::TypeVoid));
    let first_function = insts.iter().position(|inst| inst.op == Op::Function);
    let (before, functions) = insts.split_at(first_function.unwrap_or(insts.len()));

    let (mut head, mut code) = (words[..HEADER_WORDS].to_vec(), Vec::new());
    for inst in before.iter().filter(|inst| !is_wanted(inst)) {
        push(&mut head, inst.opcode, inst.words);
    }
    let mut result_of_stub = None;
    for inst in functions {
        if inst.op == Op::Function && stubs.contains(&inst.word(1)?) {
            result_of_stub = Some(inst.word(0)?);
        } else if let Some(result) = result_of_stub.take_if(|_| inst.op == Op::FunctionEnd) {
            let [label, zero] = [0, 1].map(|ahead| head[BOUND].saturating_add(ahead));
            head[BOUND] = zero.saturating_add(1);
            push(&mut code, Op::Label as u32, &[label]);
            if voids.contains(&result) {
                push(&mut code, Op::Return as u32, &[]);
            } else {
                push(&mut head, Op::ConstantNull as u32, &[result, zero]);
                push(&mut code, Op::ReturnValue as u32, &[zero]);
            }
        }
        push(&mut code, inst.opcode, inst.words);
    }
    Ok(head.into_iter().chain(code).flat_map(u32::to_le_bytes).collect())
}

fn push(words: &mut Vec<u32>, opcode: u32, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | opcode);
    words.extend(operands);
}
