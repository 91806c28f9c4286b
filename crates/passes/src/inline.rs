//! Copies a function's body in place of a call, with the call added to each location's stack.

use clscope_ir::debug::{Location, Locations};
use clscope_ir::{Block, ExitKind, Function, Inst, Loc, Value, VariableId};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::Editor;

/// Inlines `callee` at `call`, and leaves the editor in a new block for the code after the call.
pub fn inline(editor: &mut Editor, locations: &mut Locations, call: Value, callee: &Function) {
    let Inst { args, loc, .. } = editor.function[call].clone();
    let mut stacks = CallStacks { locations, call: loc, known: FxHashMap::default() };
    let after = editor.new_block();
    let caller = &mut editor.function;
    let first = append(caller, callee, |loc| stacks.inlined(loc));
    let mut results = None;
    for block in (first.index()..caller.blocks.len()).map(Block::new) {
        if caller[block].exit.kind == ExitKind::Return {
            let args = std::mem::take(&mut caller[block].exit.args).into_vec();
            let param = |&arg: &Value| caller.add_param(after, caller[arg].ty);
            results.get_or_insert_with(|| args.iter().map(param).collect());
            caller[block].exit.kind = ExitKind::Jump;
            caller[block].exit.edges = vec![clscope_ir::Edge { block: after, args }];
        }
    }
    editor.jump(first, &args);
    editor.block = after;
    // If the callee never returns, the uses of its results are unreachable.
    if let Some(results) = results {
        editor.replace_parts(call, results);
    }
}

/// Adds a copy of a function's blocks, values and variables to another. Returns the first block.
pub fn append(to: &mut Function, from: &Function, mut relocate: impl FnMut(Loc) -> Loc) -> Block {
    let bases = (to.values.len(), to.blocks.len(), to.variables.len());
    let moved = |value: &mut Value| *value = Value::new(value.index() + bases.0);
    to.variables.extend(from.variables.values().cloned());
    for mut inst in from.values.values().cloned() {
        inst.args.iter_mut().for_each(moved);
        inst.loc = relocate(inst.loc);
        if let Some(id) = inst.op.variable_mut() {
            *id = VariableId::new(id.index() + bases.2);
        }
        to.values.push(inst);
    }
    for mut block in from.blocks.values().cloned() {
        block.params.iter_mut().chain(&mut block.insts).for_each(moved);
        block.exit.operands_mut().for_each(moved);
        block.exit.loc = relocate(block.exit.loc);
        for edge in &mut block.exit.edges {
            edge.block = Block::new(edge.block.index() + bases.1);
        }
        to.blocks.push(block);
    }
    Block::new(bases.1)
}

/// Adds one call to the call stacks of the callee's locations.
struct CallStacks<'a> {
    locations: &'a mut Locations,
    call: Loc,
    known: FxHashMap<Loc, Loc>,
}

impl CallStacks<'_> {
    fn inlined(&mut self, loc: Loc) -> Loc {
        if loc == Loc::default() {
            return self.call;
        }
        if self.call == Loc::default() {
            return loc;
        }
        if let Some(&known) = self.known.get(&loc) {
            return known;
        }
        let location = self.locations[loc];
        let caller = location.caller.map_or(self.call, |caller| self.inlined(caller));
        let new = self.locations.intern(Location { caller: Some(caller), ..location });
        self.known.insert(loc, new);
        new
    }
}
