//! Finds indirect accesses such as `x[column[i]]`. Their addresses can be prefetched by reading
//! ahead in the index array.

use clscope_base::ObjectId;
use clscope_ir::access::{Extent, MemoryAccess};
use clscope_ir::{BinaryOp, Conversion, Function, Op, Query, Space, Value};
use clscope_passes::{Pointers, incoming};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::objects::Objects;

/// The most operations that an address is traced back through.
const MOST_DEPTH: u32 = 6;

pub struct Gather {
    pub target: ObjectId,
    /// The load from the index array.
    pub index: Value,
    /// The values from the loaded index to the accessed pointer, each computed from the one before.
    pub chain: Vec<Value>,
}

struct Finder<'a> {
    function: &'a Function,
    pointers: &'a Pointers,
    objects: &'a Objects,
    incoming: SecondaryMap<Value, SmallVec<[Value; 2]>>,
}

/// The function's gathers, keyed by the instruction that makes the indirect access.
pub(crate) fn find(
    function: &Function,
    pointers: &Pointers,
    objects: &Objects,
) -> FxHashMap<Value, Gather> {
    let finder = Finder { function, pointers, objects, incoming: incoming(function) };
    let is_scalars = |access: &MemoryAccess| matches!(access.extent, Extent::Scalars(_));
    let accesses = function.insts().filter(|(_, inst)| inst.accesses().iter().any(is_scalars));
    accesses.filter_map(|(value, inst)| Some((value, finder.gather(inst.args[0])?))).collect()
}

fn moves_an_index(op: &Op) -> bool {
    use BinaryOp::{Add, And, LShr, Mul, Shl, Sub};
    use Conversion::{SignExtend, Truncate, ZeroExtend};
    matches!(
        op,
        Op::Offset
            | Op::Confine { .. }
            | Op::Binary(Add | Sub | Mul | Shl | LShr | And)
            | Op::Convert(SignExtend | ZeroExtend | Truncate)
    )
}

impl Finder<'_> {
    fn buffer(&self, pointer: Value) -> Option<ObjectId> {
        let id = self.objects.id(self.pointers.targets[pointer].only()?);
        (self.objects.all[id].space == Space::Global).then_some(id)
    }

    fn gather(&self, pointer: Value) -> Option<Gather> {
        let target = self.buffer(pointer).filter(|_| !self.advances(pointer, MOST_DEPTH))?;
        let chain = self.chain(pointer, MOST_DEPTH)?;
        Some(Gather { target, index: self.function[chain[0]].args[0], chain })
    }

    fn chain(&self, value: Value, depth: u32) -> Option<Vec<Value>> {
        let inst = &self.function[value];
        if inst.op == Op::Part(0) {
            let load = &self.function[inst.args[0]];
            let is_index = matches!(load.op, Op::Load(it) if it.ty == it.ty.as_integer())
                && self.buffer(load.args[0]).is_some()
                && self.advances(load.args[0], MOST_DEPTH);
            return is_index.then(|| vec![value]);
        }
        let depth = depth.checked_sub(1).filter(|_| moves_an_index(&inst.op))?;
        let mut chain = inst.args.iter().find_map(|&arg| self.chain(arg, depth))?;
        chain.push(value);
        Some(chain)
    }

    /// Whether a value appears to step from one work-item or loop iteration to the next.
    fn advances(&self, value: Value, depth: u32) -> bool {
        let inst = &self.function[value];
        match inst.op {
            Op::Query(Query::GlobalId(0) | Query::LocalId(0)) => true,
            Op::Param => {
                self.incoming[value].iter().map(|&next| &self.function[next]).any(|next| {
                    matches!(next.op, Op::Binary(BinaryOp::Add) | Op::Offset)
                        && next.args[0] == value
                })
            }
            _ => {
                depth > 0
                    && moves_an_index(&inst.op)
                    && inst.args.iter().any(|&arg| self.advances(arg, depth - 1))
            }
        }
    }
}
