//! Which objects each pointer may have come from.

use clscope_ir::{Conversion, Function, GlobalId, Op, Type, Value, VariableId};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::Cfg;
use crate::params::incoming;

/// Where a pointer starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Root {
    Null,
    Argument(u32),
    /// A pointer inside a by-value argument.
    Field {
        index: u32,
        offset: u32,
    },
    Variable(VariableId),
    Global(GlobalId),
}

#[derive(Clone, Debug, Default)]
pub struct Targets {
    pub roots: SmallVec<[Root; 2]>,
    /// It may also have been loaded from memory or made from an integer.
    pub unknown: bool,
}

pub struct Pointers {
    pub targets: SecondaryMap<Value, Targets>,
    /// What an unknown pointer may have come from, besides shared memory.
    pub escaped: FxHashSet<Root>,
}

impl Root {
    pub fn of(op: &Op) -> Option<Root> {
        Some(match *op {
            Op::Const(_) | Op::Undef(_) => Root::Null,
            Op::Argument(index) => Root::Argument(index),
            Op::ArgumentField { index, offset } => Root::Field { index, offset },
            Op::Variable(id) => Root::Variable(id),
            Op::Global(id) => Root::Global(id),
            _ => return None,
        })
    }
}

impl Targets {
    pub fn only(&self) -> Option<Root> {
        match self.roots[..] {
            [root] if !self.unknown => Some(root),
            _ => None,
        }
    }

    fn absorb(&mut self, other: &Targets) -> bool {
        let before = (self.roots.len(), self.unknown);
        self.unknown |= other.unknown;
        for root in &other.roots {
            if !self.roots.contains(root) {
                self.roots.push(*root);
            }
        }
        before != (self.roots.len(), self.unknown)
    }
}

impl Pointers {
    pub fn new(function: &Function, cfg: &Cfg) -> Pointers {
        let incoming = incoming(function);
        let mut targets = SecondaryMap::<Value, Targets>::new();
        for (value, inst) in function.values.iter().filter(|(_, inst)| inst.ty == Type::Ptr) {
            targets[value].roots.extend(Root::of(&inst.op));
        }
        let blocks = cfg.order.iter().map(|&block| &function[block]);
        let values = blocks.flat_map(|block| block.params.iter().chain(&block.insts)).copied();
        let derived =
            |&value: &Value| function[value].ty == Type::Ptr && targets[value].roots.is_empty();
        let derived: Vec<Value> = values.filter(derived).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &value in &derived {
                let inst = &function[value];
                let sources = match inst.op {
                    Op::Offset | Op::Confine { .. } => &inst.args[..1],
                    Op::Select => &inst.args[1..],
                    Op::Param => &incoming[value][..],
                    _ => &[],
                };
                let mut found = Targets { unknown: sources.is_empty(), ..Targets::default() };
                sources.iter().for_each(|&source| _ = found.absorb(&targets[source]));
                changed |= targets[value].absorb(&found);
            }
        }
        let leaked = function.insts().flat_map(|(_, inst)| match inst.op {
            Op::Store(_) | Op::Atomic(_) => &inst.args[1..],
            Op::Convert(Conversion::PtrToInt) => &inst.args[..],
            _ => &[],
        });
        let returned = function.blocks.values().flat_map(|block| &block.exit.args);
        let escaped = leaked.chain(returned).flat_map(|&value| &targets[value].roots);
        Pointers { escaped: escaped.copied().collect(), targets }
    }
}
