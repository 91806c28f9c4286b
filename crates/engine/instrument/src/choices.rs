//! Passes the taint of a condition on to the values that its branch chooses.

use clscope_abi::origin;
use clscope_ir::{BinaryOp, Block, Comparison, Type, Value};
use clscope_passes::Slot;

use crate::instrumenter::Instrumenter;
use crate::lowered::Lowered;
use crate::shadow_needs::Level;

impl Instrumenter<'_> {
    fn choice_taint(&mut self, branch: Block) -> Slot {
        let (none, slots) = (self.b.constant(Type::I32, 0), &mut self.slots);
        *self.choice_taints.entry(branch).or_insert_with(|| slots.add(none))
    }

    /// Notes the condition's taint. Returns whether the condition is defined or only tainted, in which
    /// case the branch needs no report.
    pub(crate) fn begin_choice(&mut self, branch: Block, condition: &Lowered) -> Value {
        let (own, none) = (condition.shadow.origin, self.b.constant(Type::I32, 0));
        let number = self.b.binary_with(BinaryOp::And, own, (!origin::SHOWN).into());
        let passes = self.b.compare_with(Comparison::ULt, number, origin::FIRST_OBJECT.into());
        let (slot, taint) = (self.choice_taint(branch), self.b.select(passes, own, none));
        self.slots.set(&self.b, slot, taint);
        passes
    }

    /// Taints the parameters of a block at which the arms of choices meet.
    pub(crate) fn end_choices(&mut self, join: Block) {
        let (kernel, needs) = (self.kernel, self.needs);
        for &branch in needs.choices.joins.get(&join).into_iter().flatten() {
            if needs.levels[kernel.function[branch].exit.args[0]] == Level::Defined {
                continue;
            }
            let (slot, none) = (self.choice_taint(branch), self.b.constant(Type::I32, 0));
            let taint = self.slots.get(&mut self.b, slot);
            self.slots.set(&self.b, slot, none);
            let is_clean = self.b.compare_with(Comparison::Eq, taint, 0);
            for &param in &kernel.function[join].params {
                let mut chosen = self.get(param);
                chosen.shadow.origin = self.b.select(is_clean, chosen.shadow.origin, taint);
                chosen.shadow.bits = chosen.shadow.bits.map(|bits| {
                    let all = self.mask_if_undefined(taint, self.b.ty(bits));
                    self.b.binary(BinaryOp::Or, bits, all)
                });
                self.values[param] = Some(chosen);
            }
        }
    }
}
