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
    let bases = (caller.values.len(), caller.blocks.len(), caller.variables.len());
    let moved = |value: &mut Value| *value = Value::new(value.index() + bases.0);
    caller.variables.extend(callee.variables.values().cloned());
    for mut inst in callee.values.values().cloned() {
        inst.args.iter_mut().for_each(moved);
        inst.loc = stacks.inlined(inst.loc);
        if let Some(id) = inst.op.variable_mut() {
            *id = VariableId::new(id.index() + bases.2);
        }
        caller.values.push(inst);
    }
    let mut results = None;
    for mut block in callee.blocks.values().cloned() {
        block.params.iter_mut().chain(&mut block.insts).for_each(moved);
        block.exit.operands_mut().for_each(moved);
        block.exit.loc = stacks.inlined(block.exit.loc);
        block
            .exit
            .edges
            .iter_mut()
            .for_each(|edge| edge.block = Block::new(edge.block.index() + bases.1));
        if block.exit.kind == ExitKind::Return {
            let args = std::mem::take(&mut block.exit.args).into_vec();
            let param = |&arg: &Value| caller.add_param(after, caller[arg].ty);
            results.get_or_insert_with(|| args.iter().map(param).collect());
            block.exit.kind = ExitKind::Jump;
            block.exit.edges = vec![clscope_ir::Edge { block: after, args }];
        }
        caller.blocks.push(block);
    }
    editor.jump(Block::new(bases.1), &args);
    editor.block = after;
    // If the callee never returns, the uses of its results are unreachable.
    if let Some(results) = results {
        editor.replace_parts(call, results);
    }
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
