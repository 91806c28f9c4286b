//! Reduces each strided value to its first lane, and rebuilds the vector where all lanes are used.
//!
//! Afterwards a value varies between lanes exactly if it derives from a `Machine::Strided`, and no
//! branch depends on such a value.

use clscope_ir::{Comparison, Exit, ExitKind, Function, Inst, Machine, Op, Value};
use clscope_passes::{Cfg, Editor};

use crate::guards::{Strided, guard, guard_all_lanes, guard_ends, guard_never_equal};
use crate::shapes::{Rule, Shapes};

struct Lowering {
    editor: Editor,
    shapes: Shapes,
    may_race: bool,
}

pub(crate) fn lower(function: Function, may_race: bool) -> Function {
    let cfg = Cfg::new(&function);
    let shapes = Shapes::new(&function, &cfg);
    let mut lowering = Lowering { editor: Editor::new(function), shapes, may_race };
    for &block in &cfg.order {
        let (insts, exit) = lowering.editor.open(block);
        insts.into_iter().for_each(|value| lowering.inst(value));
        lowering.exit(exit);
    }
    lowering.editor.finish()
}

impl Lowering {
    fn strided(&self, values: &[Value]) -> Option<Vec<Strided>> {
        values.iter().map(|&it| Some((self.editor.current(it), self.shapes.stride(it)?))).collect()
    }

    fn vector_from(&mut self, first: Value, stride: i64) -> Value {
        let ty = self.editor.ty(first);
        self.editor.emit(Op::Machine(Machine::Strided(stride)), &[first], ty)
    }

    fn all_lanes(&mut self, value: Value) -> Value {
        self.vector_from(self.editor.current(value), self.shapes.stride(value).unwrap_or(0))
    }

    fn inst(&mut self, value: Value) {
        let inst = self.editor.function[value].clone();
        let (stride, operands) = (self.shapes.stride(value), self.strided(&inst.args));
        match (&inst.op, stride, operands.as_deref()) {
            (&Op::Machine(Machine::Guard(test)), _, Some(&[left, right]))
                if guard_all_lanes(&mut self.editor, test, left, right) => {}
            (Op::Machine(Machine::Strided(_)), ..) => self.editor.replace(value, inst.args[0]),
            (&Op::Machine(Machine::Restore(offset)), Some(stride), _) => {
                let restored = self.restore(&inst, offset, stride);
                self.editor.replace(value, restored);
            }
            // All lanes store to one address, so each would have to see its predecessor's store.
            (&Op::Machine(op), ..)
                if is_ordinary_store(op)
                    && self.shapes.stride(inst.args[0]) == Some(0)
                    && !self.may_race =>
            {
                let no = self.editor.boolean(false);
                guard(&mut self.editor, Comparison::Ne, no, no);
            }
            (_, Some(stride), Some(operands)) => {
                self.editor.keep(value);
                match self.shapes.rule(&self.editor.function, &inst) {
                    Some(Rule::Monotonic { signed, .. }) => {
                        guard_ends(&mut self.editor, &inst, operands, (value, stride), signed);
                    }
                    Some(Rule::NeverEqual) => {
                        guard_never_equal(&mut self.editor, operands[0], operands[1]);
                    }
                    _ => {}
                }
            }
            _ => {
                let args = inst.args.iter().map(|&arg| self.all_lanes(arg)).collect();
                self.editor.function[value].args = args;
                self.editor.keep(value);
            }
        }
    }

    /// Restores a value that is expected to be strided, and guards that it is. Work-items that ran
    /// one by one may have saved any values.
    fn restore(&mut self, inst: &Inst, offset: i32, stride: i64) -> Value {
        let addresses = [self.editor.current(inst.args[0]), self.all_lanes(inst.args[0])];
        let load = Op::Machine(Machine::Load(offset));
        let [first, all] = addresses.map(|at| self.editor.emit(load.clone(), &[at], inst.ty));
        let expected = self.vector_from(first, stride);
        let [all, expected] =
            [all, expected].map(|it| self.editor.reinterpret(it, inst.ty.as_integer()));
        guard(&mut self.editor, Comparison::Eq, all, expected);
        first
    }

    fn exit(&mut self, mut exit: Exit) {
        if matches!(exit.kind, ExitKind::Branch | ExitKind::Switch(_))
            && self.shapes.stride(exit.args[0]) != Some(0)
        {
            let tested = self.all_lanes(exit.args[0]);
            let ty = self.editor.ty(tested);
            exit.args[0] = self.editor.emit(Op::Machine(Machine::Uniform), &[tested], ty);
        }
        for edge in &mut exit.edges {
            let params = self.editor.function[edge.block].params.clone();
            for (param, arg) in params.into_iter().zip(&mut edge.args) {
                if self.shapes.stride(param).is_none() {
                    *arg = self.all_lanes(*arg);
                }
            }
        }
        self.editor.close(exit);
    }
}

/// Whether an operation is a store that each work-item makes for itself, to an address that it may
/// share with others. A `Note` is made once for the pack, and a `Save` has a slot for each lane.
fn is_ordinary_store(op: Machine) -> bool {
    use Machine::*;
    match op {
        Store(_) | UnloggedStore(_) => true,
        Context | Fixed(_) | LocalId(_) | Load(_) | Prefetch(_) | Note(_) | Save(_)
        | Restore(_) | CompareSwap | FetchAdd | Request(_) | Call | CallDepth | StackPointer
        | Suspend(_) | Alone | Strided(_) | Uniform | Guard(_) | Commit => false,
    }
}
