//! Points-to analysis: which objects each pointer may point into.

use clscope_ir::{Function, GlobalId, Op, Type, Value, VariableId};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::Cfg;
use crate::params::incoming;

/// The origin of a pointer, from which other pointers are derived by offsets.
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
    /// The pointer may also have been loaded from memory or made from an integer.
    pub unknown: bool,
}

pub struct Pointers {
    pub targets: SecondaryMap<Value, Targets>,
    /// The roots whose address is stored, returned or made an integer. An unknown pointer may point
    /// into any of these, as well as into shared memory.
    pub escaped: FxHashSet<Root>,
    /// An unknown pointer, such as a parameter, may be stored, returned or made an integer.
    pub leaks_unknown: bool,
}

/// What an operation does with pointers.
#[derive(Clone, Copy)]
enum Flow {
    /// The result, if it is a pointer, starts here.
    Starts(Root),
    /// The result points into the same object as the first operand.
    Moves,
    /// The result is the second or the third operand.
    Selects,
    /// The result is what one of the block's edges passes, or what a routine returns.
    Merges,
    /// The operands from this index on may later come back as unknown pointers.
    LeaksFrom(usize),
    /// No operand escapes, and a pointer that results is unknown.
    Opaque,
}

impl Flow {
    fn of(op: &Op) -> Flow {
        use Op::*;
        match *op {
            Const(_) | Undef(_) => Flow::Starts(Root::Null),
            Argument(index) => Flow::Starts(Root::Argument(index)),
            ArgumentField { index, offset } => Flow::Starts(Root::Field { index, offset }),
            Variable(id) => Flow::Starts(Root::Variable(id)),
            Global(id) => Flow::Starts(Root::Global(id)),
            Offset | Confine { .. } => Flow::Moves,
            Select => Flow::Selects,
            Param | Part(_) => Flow::Merges,
            Store(_) | Atomic(_) => Flow::LeaksFrom(1),
            Convert(_) | External(_) => Flow::LeaksFrom(0),
            Call(_) | Unary(_) | Binary(_) | Compare(_) | Fma | Native(_) | Concat | Slice(_)
            | Query(_) | SpaceOf | Load(_) | Begin(_) | End(_) | Fence | Barrier
            | Collective(_) | AsyncWait | Printf(_) | Image(_) | Check(_) | AssertionFailed
            | Unsupported(_) | Declare(_) | Machine(_) => Flow::Opaque,
            Copy { .. } | Fill { .. } | AsyncCopy { .. } | Bind { .. } => Flow::Opaque,
        }
    }
}

impl Root {
    /// The root of an operation's result, if that is a pointer which is not derived from another.
    pub fn of(op: &Op) -> Option<Root> {
        if let Flow::Starts(root) = Flow::of(op) { Some(root) } else { None }
    }
}

impl Targets {
    /// The root, if there is exactly one possible.
    pub fn only(&self) -> Option<Root> {
        match self.roots[..] {
            [root] if !self.unknown => Some(root),
            _ => None,
        }
    }

    /// Adds another pointer's targets. Returns whether anything was new.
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
                let sources = match Flow::of(&inst.op) {
                    Flow::Moves => &inst.args[..1],
                    Flow::Selects => &inst.args[1..],
                    Flow::Merges => &incoming[value][..],
                    Flow::Starts(_) | Flow::LeaksFrom(_) | Flow::Opaque => &[],
                };
                let mut found = Targets { unknown: sources.is_empty(), ..Targets::default() };
                sources.iter().for_each(|&source| _ = found.absorb(&targets[source]));
                changed |= targets[value].absorb(&found);
            }
        }
        let leaked = function.insts().flat_map(|(_, inst)| match Flow::of(&inst.op) {
            Flow::LeaksFrom(first) => &inst.args[first..],
            Flow::Starts(_) | Flow::Moves | Flow::Selects | Flow::Merges | Flow::Opaque => &[],
        });
        let returned = function.blocks.values().flat_map(|block| &block.exit.args);
        let leaked: Vec<&Targets> = leaked.chain(returned).map(|&value| &targets[value]).collect();
        let escaped = leaked.iter().flat_map(|it| &it.roots).copied().collect();
        Pointers { leaks_unknown: leaked.iter().any(|it| it.unknown), escaped, targets }
    }
}
