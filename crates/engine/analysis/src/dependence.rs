//! Forward slices: everything that one work-item may compute or decide from an instruction's
//! result.
//!
//! A slice distinguishes a finding that is a consequence of an earlier bug from an independent one.

use clscope_ir::{Block, Function, Value};
use clscope_passes::{Cfg, Pointers, Root};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::control::ControlFlow;

/// A program point: an instruction of a block, or the block's exit if `value` is None.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Point {
    pub block: Block,
    pub value: Option<Value>,
}

/// The def-use chains of a function.
pub(crate) struct Dependences {
    pub control: ControlFlow,
    /// The instructions and block parameters that use each value.
    users: SecondaryMap<Value, SmallVec<[Value; 2]>>,
    /// The blocks whose exits test each value.
    tested_by: FxHashMap<Value, SmallVec<[Block; 1]>>,
    /// Each instruction's position in reverse postorder. An instruction can run after another only
    /// if its position is no lower, so all the instructions of an outermost loop share one
    /// position.
    positions: SecondaryMap<Value, u32>,
    /// The instructions that may read each object, sorted by position. The key None stands for
    /// pointers with unknown targets.
    readers: FxHashMap<Option<Root>, Vec<Value>>,
}

#[derive(Default)]
pub struct Slice {
    values: EntitySet<Value>,
    /// The blocks that are control-dependent on `values`.
    blocks: EntitySet<Block>,
}

fn objects(pointers: &Pointers, pointer: Value) -> impl Iterator<Item = Option<Root>> {
    let targets = &pointers.targets[pointer];
    targets.roots.iter().copied().map(Some).chain(targets.unknown.then_some(None))
}

impl Dependences {
    pub fn new(function: &Function, cfg: &Cfg, pointers: &Pointers) -> Dependences {
        let (users, tested_by, positions, readers) = Default::default();
        let control = ControlFlow::new(function, cfg);
        let mut all = Dependences { control, users, tested_by, positions, readers };
        let (mut next, mut loop_positions) = (0, FxHashMap::default());
        for &block in &cfg.order {
            let (data, header) = (&function[block], all.control.outermost_loop(block));
            let shared = header.map(|header| *loop_positions.entry(header).or_insert(next));
            for &value in &data.insts {
                let inst = &function[value];
                all.positions[value] = shared.unwrap_or(next);
                next += 1;
                inst.args.iter().for_each(|&arg| all.users[arg].push(value));
                for read in inst.accesses().iter().filter(|access| access.effect.reads()) {
                    let read_from = objects(pointers, inst.args[read.pointer]);
                    read_from.for_each(|object| all.readers.entry(object).or_default().push(value));
                }
            }
            for &tested in &data.exit.args {
                all.tested_by.entry(tested).or_default().push(block);
            }
            for edge in &data.exit.edges {
                let passed = edge.args.iter().zip(&function[edge.block].params);
                passed.for_each(|(&arg, &param)| all.users[arg].push(param));
            }
        }
        all.readers.values_mut().for_each(|it| it.sort_by_key(|&reader| all.positions[reader]));
        all
    }

    pub fn slice(
        &self,
        function: &Function,
        pointers: &Pointers,
        sources: impl Iterator<Item = Value>,
    ) -> Slice {
        let (slice, values, exits, passed, unread) = Default::default();
        let mut slicer =
            Slicer { graph: self, function, pointers, slice, values, exits, passed, unread };
        sources.for_each(|source| slicer.add_value(source));
        loop {
            if let Some(value) = slicer.values.pop() {
                slicer.follow_value(value);
            } else if let Some(block) = slicer.exits.pop() {
                slicer.follow_exit(block);
            } else {
                return slicer.slice;
            }
        }
    }
}

struct Slicer<'a> {
    graph: &'a Dependences,
    function: &'a Function,
    pointers: &'a Pointers,
    slice: Slice,
    /// The worklists of values and of block exits.
    values: Vec<Value>,
    exits: Vec<Block>,
    /// For each block parameter, the first value seen on an edge that depends on the slice.
    passed: FxHashMap<Value, Value>,
    /// For each object, the length of the prefix of its readers that is not yet in the slice.
    unread: FxHashMap<Option<Root>, usize>,
}

impl Slicer<'_> {
    fn add_value(&mut self, value: Value) {
        if self.slice.values.insert(value) {
            self.values.push(value);
        }
    }

    fn follow_value(&mut self, value: Value) {
        let graph = self.graph;
        graph.users[value].iter().for_each(|&user| self.add_value(user));
        self.exits.extend(graph.tested_by.get(&value).into_iter().flatten());
        self.follow_writes(value);
    }

    /// Adds every later read of an object that `writer` may write, since the read may get the
    /// written value.
    fn follow_writes(&mut self, writer: Value) {
        let (graph, inst) = (self.graph, &self.function[writer]);
        for write in inst.accesses().iter().filter(|access| access.effect.writes()) {
            for object in objects(self.pointers, inst.args[write.pointer]) {
                let readers = graph.readers.get(&object).map_or(&[][..], |readers| readers);
                let unread = self.unread.entry(object).or_insert(readers.len());
                let end = *unread;
                let start = readers[..end]
                    .partition_point(|&it| graph.positions[it] < graph.positions[writer]);
                *unread = start;
                readers[start..end].iter().for_each(|&reader| self.add_value(reader));
            }
        }
    }

    /// Follows control dependence from a block. The slice decides which edge the block leaves by,
    /// or whether the block runs at all.
    fn follow_exit(&mut self, block: Block) {
        let (graph, function) = (self.graph, self.function);
        for decided in graph.control.decided_by(function, block) {
            if self.slice.blocks.insert(decided) {
                self.exits.push(decided);
                function[decided].params.iter().for_each(|&param| self.add_value(param));
                function[decided].insts.iter().for_each(|&inst| self.follow_writes(inst));
            }
        }
        // Where the paths join, a parameter depends on the branch if they pass it different values.
        for edge in &function[block].exit.edges {
            for (&param, &arg) in function[edge.block].params.iter().zip(&edge.args) {
                if *self.passed.entry(param).or_insert(arg) != arg {
                    self.add_value(param);
                }
            }
        }
    }
}

impl Slice {
    /// Whether the slice may decide that a point runs, or any of its operands other than a value
    /// that it stores.
    pub fn decides(&self, function: &Function, point: Point) -> bool {
        let Some(value) = point.value else { return self.reaches(function, point) };
        let (inst, accesses) = (&function[value], function[value].accesses());
        let is_stored = |index: usize| accesses.iter().any(|access| access.stored.contains(&index));
        let mut operands = inst.args.iter().enumerate();
        self.blocks.contains(point.block)
            || operands.any(|(index, &arg)| self.values.contains(arg) && !is_stored(index))
    }

    /// Whether anything that a point does, including a value that it stores, may depend on the
    /// slice.
    pub fn reaches(&self, function: &Function, point: Point) -> bool {
        let values = point.value.as_slice().iter();
        let tested = function[point.block].exit.args.iter().filter(|_| point.value.is_none());
        self.blocks.contains(point.block)
            || values.chain(tested).any(|&it| self.values.contains(it))
    }
}

#[cfg(test)]
mod tests {
    use clscope_ir::access::Effect;

    use crate::testing::{access, kernel};

    /// Slices from the read of `a`. Of the stores through the parameters in `stores`, returns
    /// those that the slice reaches and those that it decides.
    fn slice(body: &str, stores: &str) -> [String; 2] {
        let kernel = kernel(body);
        let slice = kernel.slice(access(&kernel, Effect::Read, 'a').value);
        let store = |name| access(&kernel, Effect::Write, name);
        [
            stores.chars().filter(|&it| slice.reaches(&kernel.function, store(it))).collect(),
            stores.chars().filter(|&it| slice.decides(&kernel.function, store(it))).collect(),
        ]
    }

    #[test]
    fn an_address_decides_a_store_and_a_stored_value_only_reaches_it() {
        let body = "int x = a[0]; b[0] = x + 1; c[x] = 0; d[n] = n;";
        assert_eq!(slice(body, "bcd"), ["bc", "c"]);
    }

    #[test]
    fn a_branch_decides_its_arms_and_the_values_that_they_choose() {
        let body = "int y = 1; if (a[0]) { b[0] = 0; y = 2; } else { c[0] = 0; }
                    d[0] = 0; e[y] = 0;";
        assert_eq!(slice(body, "bcde"), ["bce", "bce"]);
    }

    #[test]
    fn an_early_return_decides_the_rest_of_the_kernel() {
        assert_eq!(slice("b[0] = 0; if (a[0]) return; c[0] = 0;", "bc"), ["c", "c"]);
    }

    #[test]
    fn a_loop_bound_decides_the_body_and_the_final_count() {
        let body = "int i = 0; for (int end = a[0]; i < end; i++) b[0] = 0; c[i] = 0; d[0] = 0;";
        assert_eq!(slice(body, "bcd"), ["bc", "bc"]);
    }

    #[test]
    fn a_value_flows_through_memory_only_to_later_reads() {
        let body = "c[b[n]] = 0; b[0] = a[0]; d[b[n]] = 0; e[f[n]] = 0;";
        assert_eq!(slice(body, "cde"), ["d", "d"]);
    }

    #[test]
    fn a_value_flows_through_memory_to_the_next_iteration() {
        let body = "for (int i = 0; i < n; i++) { c[b[i]] = 0; b[i + 1] = a[i]; d[i] = 0; }";
        assert_eq!(slice(body, "cd"), ["c", "c"]);
    }
}
