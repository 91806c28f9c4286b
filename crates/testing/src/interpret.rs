//! A small interpreter, against which tests check that a pass keeps a function's meaning.
//!
//! It runs arithmetic, control flow, private variables and one buffer, which is argument 0.
//! Undefined bits read as zero. A pointer is an index into one array that holds all the memory.

use std::collections::HashMap;

use clscope_ir::{ExitKind, Function, Inst, Op, Value};

pub(crate) const BUFFER_BYTES: usize = 32;
const MAX_BLOCKS_RUN: usize = 100_000;

/// Everything about a run that a pass must leave unchanged.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// Each load and store in the buffer, in order, as the operation, its offset and its lanes.
    pub accesses: Vec<(Op, u64, Vec<u64>)>,
    /// How many checks failed.
    pub faults: u32,
    pub results: Vec<u64>,
}

/// Runs a function on these bits for its parameters.
pub fn interpret(function: &Function, arguments: &[u64]) -> Trace {
    let mut memory: Vec<u8> = (1..=BUFFER_BYTES as u8).collect();
    let mut variables = Vec::new();
    for variable in function.variables.values() {
        let start = memory.len();
        memory.resize(start + variable.bytes as usize, 0);
        variables.push(start..memory.len());
    }
    let (values, trace) = Default::default();
    let mut run = Run { function, memory, variables, values, trace };
    let (mut block, mut passed) = (function.entry(), arguments.to_vec());
    for _ in 0..MAX_BLOCKS_RUN {
        let data = &function[block];
        for (&param, bits) in data.params.iter().zip(passed) {
            run.values.insert(param, vec![bits & function[param].ty.mask()]);
        }
        for &value in &data.insts {
            let results = run.inst(&function[value]);
            run.values.insert(value, results);
        }
        let args = run.operands(&data.exit.args);
        let edge = match data.exit.kind {
            ExitKind::Jump => &data.exit.edges[0],
            ExitKind::Branch | ExitKind::Switch(_) => data.exit.taken(args[0]).unwrap(),
            ExitKind::Return => return Trace { results: args, ..run.trace },
            ExitKind::Unreachable => panic!("{block} is reached"),
        };
        (block, passed) = (edge.block, run.operands(&edge.args));
    }
    panic!("the function does not end:\n{function}")
}

struct Run<'a> {
    function: &'a Function,
    /// The buffer, followed by the variables.
    memory: Vec<u8>,
    variables: Vec<std::ops::Range<usize>>,
    /// The results of each instruction that has run.
    values: HashMap<Value, Vec<u64>>,
    trace: Trace,
}

impl Run<'_> {
    fn operands(&self, values: &[Value]) -> Vec<u64> {
        let bits = |&value: &Value| match self.function[value].op {
            Op::Const(bits) => bits,
            Op::Undef(_) => 0,
            _ => self.values[&value][0],
        };
        values.iter().map(bits).collect()
    }

    fn inst(&mut self, inst: &Inst) -> Vec<u64> {
        let args = self.operands(&inst.args);
        let index = |operand: usize| args[operand] as usize;
        match inst.op {
            Op::Part(part) => return vec![self.values[&inst.args[0]][part as usize]],
            Op::Argument(0) => return vec![0],
            Op::Variable(id) => return vec![self.variables[id.as_u32() as usize].start as u64],
            Op::Offset => return vec![args[0].wrapping_add(args[1])],
            Op::Load(access) => {
                let bytes = &self.memory[index(0)..][..access.bytes() as usize];
                let lane =
                    |bytes: &[u8]| bytes.iter().rfold(0, |high, &it| high << 8 | u64::from(it));
                let lanes: Vec<_> = bytes.chunks(access.ty.bytes() as usize).map(lane).collect();
                self.record(&inst.op, args[0], &lanes);
                return lanes;
            }
            Op::Store(access) => {
                let size = access.ty.bytes() as usize;
                for (bytes, lane) in self.memory[index(0)..].chunks_mut(size).zip(&args[1..]) {
                    bytes.copy_from_slice(&lane.to_le_bytes()[..size]);
                }
                self.record(&inst.op, args[0], &args[1..]);
            }
            Op::Copy { .. } => self.memory.copy_within(index(1)..index(1) + index(2), index(0)),
            Op::Fill { .. } => self.memory[index(0)..][..index(2)].fill(args[1] as u8),
            Op::Begin(id) => self.memory[self.variables[id.as_u32() as usize].clone()].fill(0),
            Op::Check(_) => self.trace.faults += args[0] as u32,
            ref op => {
                let typed: Vec<_> = self.function.types(&inst.args).into_iter().zip(args).collect();
                let result = op.evaluate(&typed, inst.ty);
                return vec![result.unwrap_or_else(|| panic!("cannot interpret `{op}`"))];
            }
        }
        Vec::new()
    }

    fn record(&mut self, op: &Op, address: u64, lanes: &[u64]) {
        if address < BUFFER_BYTES as u64 {
            self.trace.accesses.push((op.clone(), address, lanes.to_vec()));
        }
    }
}
