//! Predicts the variables whose values depend only on a work-item's ids and the kernel's arguments.
//! A breakpoint's condition on those can be evaluated without running the work-item.

use std::collections::BTreeMap;

use clscope_analysis::Kernel;
use clscope_base::Argument;
use clscope_ir::{Op, Query, Type, Value};
use rustc_hash::FxHashSet;

use super::fixed_address;

/// The most operations that are evaluated to predict one value.
const MAX_STEPS: u32 = 200;

/// The value stored in each private scalar that has exactly one store, by stable address.
pub struct Predictor(BTreeMap<u64, Value>);

/// What is known about a work-item before it runs.
pub struct PredictionInputs<'a> {
    pub kernel: &'a Kernel,
    pub query: &'a dyn Fn(Query) -> Option<u64>,
    pub arguments: &'a [Argument],
}

impl Predictor {
    pub fn new(kernel: &Kernel) -> Predictor {
        let function = &kernel.function;
        let variable = |pointer: Value| {
            let root = kernel.pointers.targets[pointer].only()?;
            Some((root, fixed_address(kernel, pointer)?))
        };
        let (mut stores, mut clobbered) = (Vec::new(), FxHashSet::default());
        let mut clobber = |pointers: &[Value]| {
            clobbered.extend(pointers.iter().filter_map(|&it| variable(it)).map(|(root, _)| root));
        };
        for (value, inst) in function.insts() {
            let is_understood = match inst.op {
                Op::Load(_) | Op::Store(_) | Op::Declare(_) | Op::SpaceOf => true,
                _ => inst.ty == Type::Ptr && variable(value).is_some(),
            };
            clobber(inst.args.get(usize::from(is_understood)..).unwrap_or_default());
            if let Op::Store(access) = inst.op
                && let Some((root, start)) = variable(inst.args[0])
            {
                let addresses = (0..).map(|lane| start.wrapping_add(lane * access.ty.bytes()));
                stores.extend(addresses.zip(&inst.args[1..]).map(|(at, &lane)| (at, lane, root)));
            }
        }
        function.blocks.values().for_each(|it| clobber(&it.exit.operands().collect::<Vec<_>>()));
        stores.sort_unstable();
        for pair in stores.windows(2) {
            let [(start, value, root), (next, ..)] = *pair else { continue };
            clobbered.extend((next - start < function[value].ty.bytes()).then_some(root));
        }
        stores.retain(|(.., root)| !clobbered.contains(root));
        Predictor(stores.into_iter().map(|(address, value, _)| (address, value)).collect())
    }

    /// The value that a scalar will hold once it has been written, if that can be predicted.
    pub fn read(&self, inputs: &PredictionInputs, address: u64, bytes: u64) -> Option<u64> {
        self.stored(inputs, address, bytes, &mut { MAX_STEPS })
    }

    fn stored(
        &self,
        inputs: &PredictionInputs,
        address: u64,
        bytes: u64,
        steps: &mut u32,
    ) -> Option<u64> {
        let value = *self.0.get(&address)?;
        (inputs.kernel.function[value].ty.bytes() == bytes).then_some(())?;
        self.value(inputs, value, steps)
    }

    fn value(&self, inputs: &PredictionInputs, value: Value, steps: &mut u32) -> Option<u64> {
        *steps = steps.checked_sub(1)?;
        let function = &inputs.kernel.function;
        let inst = Some(&function[value]).filter(|inst| inst.ty != Type::Ptr)?;
        let mut operand = |index: usize| self.value(inputs, inst.args[index], steps);
        let operand_type = || function[inst.args[0]].ty;
        Some(match inst.op {
            Op::Const(bits) => bits,
            Op::Query(query) => (inputs.query)(query)?,
            Op::ArgumentField { index, offset } => {
                inputs.arguments[index as usize].field(offset, inst.ty.bytes())
            }
            Op::Binary(op) => op.apply(inst.ty, operand(0)?, operand(1)?),
            Op::Compare(test) => test.apply(operand_type(), operand(0)?, operand(1)?).into(),
            Op::Convert(how) => how.apply(operand_type(), inst.ty, operand(0)?),
            Op::Part(lane) if matches!(function[inst.args[0]].op, Op::Load(_)) => {
                let start = fixed_address(inputs.kernel, function[inst.args[0]].args[0])?;
                let bytes = inst.ty.bytes();
                self.stored(inputs, start.wrapping_add(u64::from(lane) * bytes), bytes, steps)?
            }
            _ => return None,
        })
    }
}
