//! The functions that a kernel calls, in an order for inlining.

use clscope_ir::{FunctionId, Module};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct CallGraph {
    /// Each function comes after those that it calls, except for calls that close a cycle. The
    /// kernel comes last.
    pub order: Vec<FunctionId>,
    /// The targets of the calls that close a cycle. Every cycle has one.
    pub cycle_heads: FxHashSet<FunctionId>,
    /// The number of calls of each function in the source.
    pub call_sites: FxHashMap<FunctionId, usize>,
    /// How many copies of each function the kernel would hold if all calls but those were inlined.
    pub copies: FxHashMap<FunctionId, usize>,
}

impl CallGraph {
    pub fn new(module: &Module, root: FunctionId) -> CallGraph {
        let callees = |id: FunctionId| module.functions[id].callees();
        let (mut order, mut cycle_heads) = (Vec::new(), FxHashSet::default());
        let mut finished = FxHashMap::from_iter([(root, false)]);
        let mut stack = vec![(root, callees(root))];
        while let Some((id, rest)) = stack.last_mut() {
            match rest.next().map(|callee| (callee, finished.get(&callee))) {
                Some((_, Some(true))) => {}
                Some((callee, Some(false))) => _ = cycle_heads.insert(callee),
                Some((callee, None)) => {
                    finished.insert(callee, false);
                    stack.push((callee, callees(callee)));
                }
                None => {
                    finished.insert(*id, true);
                    order.push(*id);
                    stack.pop();
                }
            }
        }
        let (mut call_sites, mut copies) = (FxHashMap::default(), FxHashMap::<_, usize>::default());
        for &id in order.iter().rev() {
            let own = if id == root || cycle_heads.contains(&id) { 1 } else { copies[&id] };
            copies.insert(id, own);
            for callee in callees(id) {
                *call_sites.entry(callee).or_default() += 1;
                if !cycle_heads.contains(&callee) {
                    let count = copies.entry(callee).or_default();
                    *count = count.saturating_add(own);
                }
            }
        }
        CallGraph { order, cycle_heads, call_sites, copies }
    }
}
