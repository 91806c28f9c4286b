//! Finds the variables that can be promoted, and how to split them into scalars. Every access to
//! such a variable is at a constant offset, aligned and in bounds.

use std::collections::{BTreeMap, BTreeSet};

use clscope_ir::{Access, Function, Inst, Op, Type, Value, VariableId};
use cranelift_entity::SecondaryMap;

use crate::Cfg;

/// A larger variable stays in memory, since it would become too many values.
const MAX_BYTES: u64 = 4096;

/// A pointer at a constant offset into a private variable.
#[derive(Clone, Copy)]
pub struct Address {
    pub variable: VariableId,
    pub offset: u64,
    /// The start and end of the part of the variable that the pointer may access.
    bounds: (u64, u64),
}

#[derive(Clone, Default)]
pub struct Usage {
    pub stays_in_memory: bool,
    /// The variable has an `End`, so an access may come after its lifetime.
    pub ends: bool,
    /// The offsets at which some access starts or ends.
    cuts: BTreeSet<u64>,
    /// The type with which each offset and size is accessed, or `Void` if with several.
    types: BTreeMap<(u64, u64), Type>,
}

pub struct Analysis {
    pub addresses: SecondaryMap<Value, Option<Address>>,
    pub usage: SecondaryMap<VariableId, Usage>,
}

impl Analysis {
    pub fn new(function: &Function) -> Analysis {
        let mut analysis = Analysis { addresses: SecondaryMap::new(), usage: SecondaryMap::new() };
        for (id, variable) in &function.variables {
            analysis.usage[id].stays_in_memory = variable.bytes > MAX_BYTES;
        }
        for block in Cfg::new(function).order {
            for &value in &function[block].insts {
                let inst = &function[value];
                let analysed = analysis.record(function, value, inst);
                inst.args[analysed..].iter().for_each(|&arg| analysis.keep_in_memory(arg));
            }
            function[block].exit.operands().for_each(|operand| analysis.keep_in_memory(operand));
        }
        analysis
    }

    /// Where a pointer points, if that is into a variable that can be promoted.
    pub fn promoted(&self, pointer: Value) -> Option<Address> {
        self.addresses[pointer].filter(|address| !self.usage[address.variable].stays_in_memory)
    }

    fn keep_in_memory(&mut self, pointer: Value) {
        if let Some(address) = self.addresses[pointer] {
            self.usage[address.variable].stays_in_memory = true;
        }
    }

    /// Records how an instruction uses variables. Returns how many of its leading operands were
    /// analysed; a variable that any other operand points into must stay in memory.
    fn record(&mut self, function: &Function, value: Value, inst: &Inst) -> usize {
        use Op::*;
        let known = |index: usize| function.constant(inst.args[index]);
        match inst.op {
            Variable(variable) => {
                let bounds = (0, function.variables[variable].bytes);
                self.addresses[value] = Some(Address { variable, offset: 0, bounds });
            }
            End(variable) => self.usage[variable].ends = true,
            Offset => {
                let (Some(address), Some(bytes)) = (self.addresses[inst.args[0]], known(1)) else {
                    return 0;
                };
                self.addresses[value] =
                    Some(Address { offset: address.offset.wrapping_add(bytes), ..address });
                return 1;
            }
            Confine { bytes, .. } => {
                self.addresses[value] = self.addresses[inst.args[0]].map(|address| {
                    let (start, end) = (address.offset, address.offset.saturating_add(bytes));
                    Address {
                        bounds: (address.bounds.0.max(start), address.bounds.1.min(end)),
                        ..address
                    }
                });
                return 1;
            }
            Load(access) | Store(access) => {
                self.record_lanes(function, inst.args[0], access);
                return 1;
            }
            Copy { align } | Fill { align } => {
                let pointers = if matches!(inst.op, Copy { .. }) { 2 } else { 1 };
                let Some(bytes) = known(2).filter(|_| pointers == 2 || known(1).is_some()) else {
                    return 0;
                };
                for &pointer in &inst.args[..pointers] {
                    self.record_range(function, pointer, bytes, align, 0);
                }
                return pointers;
            }
            SpaceOf => return 1,
            Const(_) | Undef(_) | Param | Part(_) | Unary(_) | Binary(_) | Compare(_)
            | Convert(_) | Select | Fma | Native(_) | Concat | Slice(_) | Query(_)
            | Argument(_) | Global(_) | Begin(_) | Atomic(_) | Fence | Barrier | Collective(_)
            | AsyncWait | Call(_) | External(_) | Printf(_) | Image(_) | Check(_)
            | AssertionFailed | Unsupported(_) | Declare(_) | Machine(_) => {}
            ArgumentField { .. } | AsyncCopy { .. } | Bind { .. } => {}
        }
        0
    }

    fn record_lanes(&mut self, function: &Function, pointer: Value, access: Access) {
        self.record_range(function, pointer, access.bytes(), access.align, access.skew);
        let Some(address) = self.promoted(pointer) else { return };
        let (usage, size) = (&mut self.usage[address.variable], access.ty.bytes());
        for offset in (0..u64::from(access.lanes)).map(|lane| address.offset + lane * size) {
            usage.cuts.insert(offset);
            let ty = usage.types.entry((offset, size)).or_insert(access.ty);
            if *ty != access.ty && *ty != Type::Ptr {
                *ty = if access.ty == Type::Ptr { Type::Ptr } else { Type::Void };
            }
        }
    }

    /// Records an access. One that is misaligned or out of bounds keeps its variable in memory,
    /// where the access is checked and reported.
    fn record_range(
        &mut self,
        function: &Function,
        pointer: Value,
        bytes: u64,
        align: u32,
        skew: u32,
    ) {
        let Some(address) = self.promoted(pointer) else { return };
        let end = address.offset.saturating_add(bytes);
        let aligned = function.variables[address.variable].align >= align
            && address.offset.wrapping_sub(skew.into()).is_multiple_of(align.into());
        if aligned && address.bounds.0 <= address.offset && end <= address.bounds.1 {
            self.usage[address.variable].cuts.extend([address.offset, end]);
        } else {
            self.keep_in_memory(pointer);
        }
    }
}

impl Usage {
    /// The offset and type of each scalar that the variable is split into. No access covers only
    /// part of a scalar.
    pub fn pieces(&self) -> Vec<(u64, Type)> {
        let mut pieces = Vec::new();
        for (&start, &end) in self.cuts.iter().zip(self.cuts.iter().skip(1)) {
            let mut offset = start;
            while offset < end {
                let whole = self.types.contains_key(&(offset, end - offset));
                let size = if whole { end - offset } else { natural_size(offset, end - offset) };
                let named = self.types.get(&(offset, size)).filter(|&&ty| ty != Type::Void);
                pieces.push((offset, named.copied().unwrap_or(integer(size))));
                offset += size;
            }
        }
        pieces
    }
}

/// The widest scalar that is aligned at `offset` and no longer than `bytes`.
pub fn natural_size(offset: u64, bytes: u64) -> u64 {
    1 << offset.trailing_zeros().min(bytes.ilog2()).min(3)
}

pub fn integer(bytes: u64) -> Type {
    Type::integer(bytes).expect("a scalar's size")
}
