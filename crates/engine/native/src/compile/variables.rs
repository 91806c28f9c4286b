//! Tells debuggers where a function's source variables are.
//!
//! Optimised code has taken most variables out of memory. Those of the user's own functions get a
//! copy in the frame, and debuggers are told which bytes of the copy are up to date at each
//! address.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use clscope_elf::{Home, Variable};
use clscope_ir::debug::SourceVariableId;
use clscope_ir::{Block, DebugInfo, Function, Inst, Loc, Op};
use clscope_passes::Cfg;
use cranelift_codegen::MachBufferFrameLayout;
use cranelift_codegen::ir::StackSlot;
use cranelift_entity::SecondaryMap;

use super::lines::CodeSpan;

/// A variable, and the call that its function was inlined at.
pub(super) type Instance = (SourceVariableId, Option<Loc>);
/// The pieces of variables whose copies are up to date, each with its start and end offsets.
type Validity = BTreeSet<(Instance, u64, u64)>;

#[derive(Clone, Copy)]
pub(super) enum Kept {
    InSlot { align: u32 },
    BehindSlot,
    AsCopy,
}

#[derive(Default)]
pub(super) struct Variables {
    pub homes: BTreeMap<Instance, (StackSlot, Kept)>,
    on_entry: SecondaryMap<Block, Option<Validity>>,
    /// Each validity that the translated code has passed through. The last is the current one.
    validities: Vec<Validity>,
}

pub(super) fn instance(debug: &DebugInfo, id: SourceVariableId, loc: Loc) -> Option<Instance> {
    let owner = debug.function_of(debug.variables[id].scope?);
    let mut frames = debug.locations.stack(loc);
    let frame =
        frames.find(|at| at.scope.is_some_and(|scope| debug.function_of(scope) == owner))?;
    Some((id, frame.caller))
}

/// The variable and bytes that a `Bind` instruction sets, if that variable gets a copy.
pub(super) fn bound(
    debug: &DebugInfo,
    function: &Function,
    inst: &Inst,
) -> Option<(Instance, Range<u64>)> {
    let Op::Bind { variable, offset } = inst.op else { return None };
    let source = &debug.variables[variable];
    // Of a value that is wider than the variable, only the low bytes count.
    let end = u64::from(offset) + function[inst.args[0]].ty.bytes();
    let bytes = u64::from(offset)..end.min(debug.size_of(source.ty?));
    let is_wanted = debug.is_user_scope(source.scope?) && !bytes.is_empty();
    Some((instance(debug, variable, inst.loc).filter(|_| is_wanted)?, bytes))
}

fn apply(validity: &mut Validity, debug: &DebugInfo, function: &Function, inst: &Inst) {
    let Some((instance, bytes)) = bound(debug, function, inst) else { return };
    let overlapping = (instance, 0, 0)..(instance, bytes.end, 0);
    validity.extract_if(overlapping, |&(_, _, end)| end > bytes.start).for_each(drop);
    if !matches!(function[inst.args[0]].op, Op::Undef(_)) {
        validity.insert((instance, bytes.start, bytes.end));
    }
}

impl Variables {
    pub fn new(debug: &DebugInfo, function: &Function, cfg: &Cfg) -> Variables {
        let mut on_entry = SecondaryMap::<Block, Option<Validity>>::new();
        on_entry[function.entry()] = Some(Validity::new());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &cfg.order {
                let mut validity = on_entry[block].clone().unwrap_or_default();
                for &value in &function[block].insts {
                    apply(&mut validity, debug, function, &function[value]);
                }
                for next in function.successors(block) {
                    let known = on_entry[next].get_or_insert_with(|| validity.clone());
                    changed |= !known.is_subset(&validity);
                    known.retain(|piece| validity.contains(piece));
                }
            }
        }
        Variables { on_entry, ..Variables::default() }
    }

    pub fn enter(&mut self, block: Block) {
        let validity = self.on_entry[block].take().unwrap_or_default();
        self.change_to(validity);
    }

    /// Updates the current validity after a `Bind` instruction.
    pub fn pass(&mut self, debug: &DebugInfo, function: &Function, inst: &Inst) {
        let mut validity = self.validities[self.validity()].clone();
        apply(&mut validity, debug, function, inst);
        self.change_to(validity);
    }

    fn change_to(&mut self, validity: Validity) {
        if self.validities.last() != Some(&validity) {
            self.validities.push(validity);
        }
    }

    pub fn validity(&self) -> usize {
        self.validities.len() - 1
    }

    pub fn describe(&self, frame: &MachBufferFrameLayout, code: &[CodeSpan]) -> Vec<Variable> {
        let describe = |(&instance, &(slot, kept)): (&Instance, &(StackSlot, Kept))| {
            let offset =
                i64::from(frame.stackslots[slot].offset) - i64::from(frame.frame_to_fp_offset);
            let home = match kept {
                Kept::InSlot { align } => Home::Frame { offset, align },
                Kept::BehindSlot => Home::Behind { offset },
                Kept::AsCopy => Home::Copy { offset, valid: self.valid(instance, code) },
            };
            Variable { source: instance.0, caller: instance.1, home }
        };
        self.homes.iter().map(describe).collect()
    }

    fn valid(&self, instance: Instance, code: &[CodeSpan]) -> Vec<(Range<u64>, Vec<Range<u64>>)> {
        let pieces = |(_, point): &CodeSpan| {
            self.validities[point.validity].range((instance, 0, 0)..(instance, u64::MAX, 0))
        };
        let runs = code.chunk_by(|a, b| a.1.validity == b.1.validity || pieces(a).eq(pieces(b)));
        let runs = runs.map(|run| {
            let bytes: Vec<_> = pieces(&run[0]).map(|&(_, start, end)| start..end).collect();
            (run[0].0.start..run[run.len() - 1].0.end, bytes)
        });
        runs.filter(|(_, bytes)| !bytes.is_empty()).collect()
    }
}
