//! Rewrites a function in place, one instruction at a time.

use std::mem::take;
use std::ops::{Deref, DerefMut};

use clscope_ir::{Block, Builder, Exit, Function, Inst, Op, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::Cfg;

pub struct Editor {
    builder: Builder,
    replacements: SecondaryMap<Value, Option<Value>>,
    parts: FxHashMap<Value, Vec<Value>>,
}

impl Editor {
    pub fn new(function: Function) -> Editor {
        let (replacements, parts) = Default::default();
        Editor { builder: Builder::new(function), replacements, parts }
    }

    /// Calls `edit` for each reachable instruction, definitions before uses. If `edit` returns
    /// false, the instruction is kept. If it returns true, it has emitted the replacement, and may
    /// have moved the builder to a new block.
    pub fn rewrite(
        function: Function,
        mut edit: impl FnMut(&mut Editor, Value, &Inst) -> bool,
    ) -> Function {
        let order = Cfg::new(&function).order;
        let mut editor = Editor::new(function);
        for block in order {
            let (insts, exit) = editor.open(block);
            for value in insts {
                if let Some(inst) = editor.visit(value)
                    && !edit(&mut editor, value, &inst)
                {
                    editor.keep(value);
                }
            }
            editor.close(exit);
        }
        editor.finish()
    }

    /// Takes a block's instructions and exit, and moves the builder to the emptied block.
    pub fn open(&mut self, block: Block) -> (Vec<Value>, Exit) {
        self.block = block;
        let data = &mut self.function[block];
        (take(&mut data.insts), take(&mut data.exit))
    }

    /// Returns an instruction with its operands replaced. None if it is a `Part` of a replaced
    /// producer, in which case it has been replaced too.
    pub fn visit(&mut self, value: Value) -> Option<Inst> {
        let mut inst = self.function[value].clone();
        inst.args.iter_mut().for_each(|arg| *arg = self.current(*arg));
        if let Op::Part(index) = inst.op
            && let Some(parts) = self.parts.get(&inst.args[0])
        {
            self.replace(value, parts[index as usize]);
            return None;
        }
        self.loc = inst.loc;
        self.function[value].args.clone_from(&inst.args);
        Some(inst)
    }

    /// Appends an existing instruction to the current block.
    pub fn keep(&mut self, value: Value) {
        let block = self.block;
        self.function[block].insts.push(value);
    }

    /// Gives the current block an exit.
    pub fn close(&mut self, exit: Exit) {
        let block = self.block;
        self.function[block].exit = exit;
    }

    /// Makes every use of `old` a use of `new`, at the latest in [`Self::finish`].
    pub fn replace(&mut self, old: Value, new: Value) {
        self.replacements[old] = Some(new);
    }

    /// Replaces the results of an instruction that has several.
    pub fn replace_parts(&mut self, producer: Value, parts: Vec<Value>) {
        self.parts.insert(producer, parts);
    }

    /// The value that has replaced this one, or the value itself.
    pub fn current(&self, mut value: Value) -> Value {
        while let Some(new) = self.replacements[value] {
            value = new;
        }
        value
    }

    pub fn finish(mut self) -> Function {
        let mut function = std::mem::replace(&mut self.builder.function, Function::new(""));
        let in_insts = function.values.values_mut().flat_map(|inst| &mut inst.args);
        let in_exits = function.blocks.values_mut().flat_map(|block| block.exit.operands_mut());
        in_insts.chain(in_exits).for_each(|operand| *operand = self.current(*operand));
        function
    }
}

impl Deref for Editor {
    type Target = Builder;
    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Editor {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}
