//! Makes each stepped value mean its first lane alone, and spreads it where all lanes are needed.
//!
//! Afterwards a value varies exactly if it is made from a `Strided`, and no branch is on one.

use clscope_ir::{Comparison, Exit, ExitKind, Function, Inst, Machine, Op, Value};
use clscope_passes::{Cfg, Editor};

use crate::guards::{Stepped, require, require_ends, require_in_all, require_never_equal};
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
    fn stepped(&self, values: &[Value]) -> Option<Vec<Stepped>> {
        values.iter().map(|&it| Some((self.editor.current(it), self.shapes.step(it)?))).collect()
    }

    fn spread(&mut self, first: Value, step: i64) -> Value {
        let ty = self.editor.ty(first);
        self.editor.emit(Op::Machine(Machine::Strided(step)), &[first], ty)
    }

    fn all_lanes(&mut self, value: Value) -> Value {
        self.spread(self.editor.current(value), self.shapes.step(value).unwrap_or(0))
    }

    fn inst(&mut self, value: Value) {
        let inst = self.editor.function[value].clone();
        let (step, operands) = (self.shapes.step(value), self.stepped(&inst.args));
        match (&inst.op, step, operands.as_deref()) {
            (&Op::Machine(Machine::Guard(test)), _, Some(&[left, right]))
                if require_in_all(&mut self.editor, test, left, right) => {}
            (Op::Machine(Machine::Strided(_)), ..) => self.editor.replace(value, inst.args[0]),
            (&Op::Machine(Machine::Restore(offset)), Some(step), _) => {
                let restored = self.restore(&inst, offset, step);
                self.editor.replace(value, restored);
            }
            // Each work-item would have to see what the one before it had stored.
            (Op::Machine(Machine::Store(_) | Machine::BlindStore(_)), ..)
                if self.shapes.step(inst.args[0]) == Some(0) && !self.may_race =>
            {
                let no = self.editor.boolean(false);
                require(&mut self.editor, Comparison::Ne, no, no);
            }
            (_, Some(step), Some(operands)) => {
                self.editor.keep(value);
                match self.shapes.rule(&self.editor.function, &inst) {
                    Some(Rule::Monotonic { signed, .. }) => {
                        require_ends(&mut self.editor, &inst, operands, (value, step), signed);
                    }
                    Some(Rule::NeverEqual) => {
                        require_never_equal(&mut self.editor, operands[0], operands[1]);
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

    /// Work-items that ran one by one may have saved anything, so the shape is tested.
    fn restore(&mut self, inst: &Inst, offset: i32, step: i64) -> Value {
        let addresses = [self.editor.current(inst.args[0]), self.all_lanes(inst.args[0])];
        let load = Op::Machine(Machine::Load(offset));
        let [first, all] = addresses.map(|at| self.editor.emit(load.clone(), &[at], inst.ty));
        let expected = self.spread(first, step);
        let [all, expected] =
            [all, expected].map(|it| self.editor.reinterpret(it, inst.ty.as_integer()));
        require(&mut self.editor, Comparison::Eq, all, expected);
        first
    }

    fn exit(&mut self, mut exit: Exit) {
        if matches!(exit.kind, ExitKind::Branch | ExitKind::Switch(_))
            && self.shapes.step(exit.args[0]) != Some(0)
        {
            let tested = self.all_lanes(exit.args[0]);
            let ty = self.editor.ty(tested);
            exit.args[0] = self.editor.emit(Op::Machine(Machine::Uniform), &[tested], ty);
        }
        for edge in &mut exit.edges {
            let params = self.editor.function[edge.block].params.clone();
            for (param, arg) in params.into_iter().zip(&mut edge.args) {
                if self.shapes.step(param).is_none() {
                    *arg = self.all_lanes(*arg);
                }
            }
        }
        self.editor.close(exit);
    }
}
