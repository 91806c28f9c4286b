//! Functions: blocks with parameters, holding instructions that each define one value.

use std::ops::{Index, IndexMut};

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;

use crate::access::MemoryAccess;
use crate::debug::SourceTypeId;
use crate::{BinaryOp, Conversion, FunctionId, Loc, Op, Type, handle};

handle!(
    /// An instruction, and the value that it defines.
    Value, "v"
);
handle!(Block, "block");
handle!(VariableId, "var");

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub values: PrimaryMap<Value, Inst>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub variables: PrimaryMap<VariableId, Variable>,
    /// In a linked kernel, the first block of each function that it really calls. Their blocks
    /// follow the kernel's own, in this order, and a `Call` names one of them.
    pub routines: PrimaryMap<FunctionId, Block>,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: SmallVec<[Value; 4]>,
    pub ty: Type,
    pub loc: Loc,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub exit: Exit,
    /// The block runs only on a slow path, so code for it is laid out of line.
    pub cold: bool,
}

/// The terminator of a block.
#[derive(Clone, Debug, Default)]
pub struct Exit {
    pub kind: ExitKind,
    pub args: SmallVec<[Value; 4]>,
    pub edges: Vec<Edge>,
    pub loc: Loc,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum ExitKind {
    Jump,
    /// (`Bool`): takes the first edge if the operand is true, and otherwise the second.
    Branch,
    /// (integer): takes the edge of the matching case. The last edge is the default.
    Switch(Vec<u64>),
    /// (results...)
    Return,
    #[default]
    Unreachable,
}

/// A jump to a block, with a value for each of the block's parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub block: Block,
    pub args: Vec<Value>,
}

/// A variable in private memory.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The name in the source, or an empty string for a temporary.
    pub name: String,
    pub bytes: u64,
    pub align: u32,
    /// In a recursive routine, `bytes` hold this many copies, one for each depth of call. Else 1.
    pub copies: u64,
    pub source_type: Option<SourceTypeId>,
    pub declared: Loc,
}

impl Inst {
    /// The operands without the mask, and the mask if there is one. See [`crate::Machine`].
    pub fn split_mask(&self) -> (&[Value], Option<Value>) {
        let position = if let Op::Machine(op) = self.op { op.mask_position() } else { None };
        let (operands, mask) = self.args.split_at(position.unwrap_or(self.args.len()));
        (operands, mask.first().copied())
    }

    pub fn accesses(&self) -> SmallVec<[MemoryAccess; 2]> {
        self.op.accesses(self.args.len())
    }
}

impl From<Block> for Edge {
    fn from(block: Block) -> Edge {
        Edge { block, args: Vec::new() }
    }
}

impl Exit {
    /// The edge that a branch or switch takes when its operand has these bits.
    pub fn taken(&self, bits: u64) -> Option<&Edge> {
        match &self.kind {
            ExitKind::Branch => Some(&self.edges[usize::from(bits == 0)]),
            ExitKind::Switch(cases) => Some(
                &self.edges[cases.iter().position(|&case| case == bits).unwrap_or(cases.len())],
            ),
            ExitKind::Jump | ExitKind::Return | ExitKind::Unreachable => None,
        }
    }

    /// The operands of the exit and of its edges.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.args.iter().chain(self.edges.iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.args.iter_mut().chain(self.edges.iter_mut().flat_map(|edge| &mut edge.args))
    }
}

impl Function {
    /// A function with an empty entry block, to which no edge may lead.
    pub fn new(name: impl Into<String>) -> Function {
        let (values, blocks, variables, routines) = Default::default();
        let mut function = Function { name: name.into(), values, blocks, variables, routines };
        function.blocks.push(BlockData::default());
        function
    }

    pub fn entry(&self) -> Block {
        Block::from_u32(0)
    }

    /// The bits of a value, if it is a constant.
    /// The routine that a block belongs to. None for a block of the function itself.
    pub fn routine_of(&self, block: Block) -> Option<FunctionId> {
        let later = self.routines.values().as_slice().partition_point(|&first| first <= block);
        later.checked_sub(1).map(|index| FunctionId::from_u32(index as u32))
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        if let Op::Const(bits) = self[value].op { Some(bits) } else { None }
    }

    /// How many low bits of a value are known to be zero, looking `depth` instructions back.
    pub fn zero_bits(&self, value: Value, depth: u32) -> u32 {
        let inst = &self[value];
        let of = |index: usize| {
            depth.checked_sub(1).map_or(0, |depth| self.zero_bits(inst.args[index], depth))
        };
        #[expect(clippy::wildcard_enum_match_arm, reason = "none is right for any operation")]
        match inst.op {
            Op::Const(bits) => bits.trailing_zeros(),
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Or) => of(0).min(of(1)),
            Op::Binary(BinaryOp::And) => of(0).max(of(1)),
            Op::Binary(BinaryOp::Mul) => of(0) + of(1),
            Op::Binary(BinaryOp::Shl) => {
                of(0) + self.constant(inst.args[1]).map_or(0, |count| count as u32 % inst.ty.bits())
            }
            Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend | Conversion::Truncate) => {
                of(0)
            }
            _ => 0,
        }
    }

    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self[value].ty).collect()
    }

    /// Creates a value without adding it to a block.
    pub fn create(&mut self, op: Op, args: &[Value], ty: Type, loc: Loc) -> Value {
        self.values.push(Inst { op, args: SmallVec::from_slice(args), ty, loc })
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.create(Op::Param, &[], ty, Loc::default());
        self[block].params.push(value);
        value
    }

    /// The instructions of all blocks, unreachable ones included.
    pub fn insts(&self) -> impl Iterator<Item = (Value, &Inst)> {
        self.blocks.values().flat_map(|block| &block.insts).map(|&value| (value, &self[value]))
    }

    /// The functions that this one calls, once for each call.
    pub fn callees(&self) -> impl Iterator<Item = FunctionId> {
        let callee = |op: &Op| if let Op::Call(callee) = *op { Some(callee) } else { None };
        self.insts().filter_map(move |(_, inst)| callee(&inst.op))
    }

    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self[block].exit.edges.iter().map(|edge| edge.block)
    }
}

impl Index<Value> for Function {
    type Output = Inst;
    fn index(&self, value: Value) -> &Inst {
        &self.values[value]
    }
}

impl IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.values[value]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Function {
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}
