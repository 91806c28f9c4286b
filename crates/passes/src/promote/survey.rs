//! Finds the variables whose every access is at a known, right place, and where to cut them.

use std::collections::{BTreeMap, BTreeSet};

use clscope_ir::{Access, Function, Inst, Op, Type, Value, VariableId};
use cranelift_entity::SecondaryMap;

use crate::Cfg;

/// A larger variable is an array that belongs in memory.
const MOST_BYTES: u64 = 4096;

#[derive(Clone, Copy)]
pub struct Place {
    pub variable: VariableId,
    pub offset: u64,
    /// The part of the variable that the pointer may reach.
    reach: (u64, u64),
}

#[derive(Clone, Default)]
pub struct Usage {
    pub stays_in_memory: bool,
    pub ends: bool,
    cuts: BTreeSet<u64>,
    /// The type with which each offset and size is accessed, or `Void` if with several.
    types: BTreeMap<(u64, u64), Type>,
}

pub struct Survey {
    pub places: SecondaryMap<Value, Option<Place>>,
    pub usage: SecondaryMap<VariableId, Usage>,
}

impl Survey {
    pub fn new(function: &Function) -> Survey {
        let mut survey = Survey { places: SecondaryMap::new(), usage: SecondaryMap::new() };
        for (id, variable) in &function.variables {
            survey.usage[id].stays_in_memory = variable.bytes > MOST_BYTES;
        }
        for block in Cfg::new(function).order {
            for &value in &function[block].insts {
                let inst = &function[value];
                let understood = survey.note(function, value, inst);
                inst.args[understood..].iter().for_each(|&arg| survey.pin(arg));
            }
            function[block].exit.operands().for_each(|operand| survey.pin(operand));
        }
        survey
    }

    /// Where a pointer leads, if into a variable that can leave memory.
    pub fn promoted(&self, pointer: Value) -> Option<Place> {
        self.places[pointer].filter(|place| !self.usage[place.variable].stays_in_memory)
    }

    fn pin(&mut self, pointer: Value) {
        if let Some(place) = self.places[pointer] {
            self.usage[place.variable].stays_in_memory = true;
        }
    }

    /// Returns how many of the leading operands it has accounted for.
    fn note(&mut self, function: &Function, value: Value, inst: &Inst) -> usize {
        use Op::*;
        let known = |index: usize| function.constant(inst.args[index]);
        match inst.op {
            Variable(variable) => {
                let reach = (0, function.variables[variable].bytes);
                self.places[value] = Some(Place { variable, offset: 0, reach });
            }
            End(variable) => self.usage[variable].ends = true,
            Offset => {
                let (Some(place), Some(bytes)) = (self.places[inst.args[0]], known(1)) else {
                    return 0;
                };
                self.places[value] =
                    Some(Place { offset: place.offset.wrapping_add(bytes), ..place });
                return 1;
            }
            Confine { bytes, .. } => {
                self.places[value] = self.places[inst.args[0]].map(|place| {
                    let (start, end) = (place.offset, place.offset.saturating_add(bytes));
                    Place { reach: (place.reach.0.max(start), place.reach.1.min(end)), ..place }
                });
                return 1;
            }
            Load(access) | Store(access) => {
                self.note_lanes(function, inst.args[0], access);
                return 1;
            }
            Copy { align } | Fill { align } => {
                let pointers = if matches!(inst.op, Copy { .. }) { 2 } else { 1 };
                let Some(bytes) = known(2).filter(|_| pointers == 2 || known(1).is_some()) else {
                    return 0;
                };
                for &pointer in &inst.args[..pointers] {
                    self.note_range(function, pointer, bytes, align, 0);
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

    fn note_lanes(&mut self, function: &Function, pointer: Value, access: Access) {
        self.note_range(function, pointer, access.bytes(), access.align, access.skew);
        let Some(place) = self.promoted(pointer) else { return };
        let (usage, size) = (&mut self.usage[place.variable], access.ty.bytes());
        for offset in (0..u64::from(access.lanes)).map(|lane| place.offset + lane * size) {
            usage.cuts.insert(offset);
            let ty = usage.types.entry((offset, size)).or_insert(access.ty);
            if *ty != access.ty && *ty != Type::Ptr {
                *ty = if access.ty == Type::Ptr { Type::Ptr } else { Type::Void };
            }
        }
    }

    /// A wrong access keeps its variable in memory, where it is checked and reported.
    fn note_range(
        &mut self,
        function: &Function,
        pointer: Value,
        bytes: u64,
        align: u32,
        skew: u32,
    ) {
        let Some(place) = self.promoted(pointer) else { return };
        let end = place.offset.saturating_add(bytes);
        let aligned = function.variables[place.variable].align >= align
            && place.offset.wrapping_sub(skew.into()).is_multiple_of(align.into());
        if aligned && place.reach.0 <= place.offset && end <= place.reach.1 {
            self.usage[place.variable].cuts.extend([place.offset, end]);
        } else {
            self.pin(pointer);
        }
    }
}

impl Usage {
    /// The scalars that the variable is cut into, by offset. No access covers part of one.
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
