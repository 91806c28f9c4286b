//! Finds the stores that a barrier separates from every earlier load in practice, even though it does
//! not order their memory. A device must finish a load before it can use the value.

use clscope_ir::sync::scope;
use clscope_ir::{Block, Op, Space, Value};
use clscope_passes::Root;

use crate::barriers::intervals;
use crate::{Kernel, Point, leads_to};

/// Whether each load of some memory that may come before a store in the block `store` has been used
/// before a group barrier that lies between them. `is_of_memory` says which objects that memory has.
pub fn loads_are_used_before(
    kernel: &Kernel,
    store: Block,
    is_of_memory: impl Fn(Root) -> bool,
) -> bool {
    let (function, cfg) = (&kernel.function, &kernel.cfg);
    let is_group_barrier = |&last: &Value| {
        let inst = &function[last];
        inst.op == Op::Barrier && function.constant(inst.args[0]) == Some(scope::GROUP.into())
    };
    let intervals = intervals(function, cfg, |block| {
        function[block].insts.last().is_some_and(is_group_barrier)
    });
    let is_apart = |block: Block| {
        function.routine_of(block).is_none()
            && !intervals[block].iter().any(|it| intervals[store].contains(it))
    };
    let points = || {
        let insts = |&block: &Block| {
            let values = function[block].insts.iter().copied().map(Some).chain([None]);
            values.map(move |value| Point { block, value })
        };
        cfg.order.iter().flat_map(insts)
    };
    let accesses = |point: Point, writes: bool, is_wanted: &dyn Fn(Root) -> bool| {
        let Some(inst) = point.value.map(|value| &function[value]) else { return false };
        let mut accesses = inst.accesses().into_iter().filter(|it| it.effect.writes() == writes);
        accesses.any(|access| {
            let targets = &kernel.pointers.targets[inst.args[access.pointer]];
            targets.unknown && !writes || targets.roots.iter().any(|&root| is_wanted(root))
        })
    };
    let is_shared = |root| kernel.objects.of(root).space != Space::Private;
    let is_use = |point: Point| point.value.is_none() || accesses(point, true, &is_shared);
    let is_used = |load: Point| {
        let (slice, is_in_order) = (kernel.slice(load.value), cfg.goes_back(store, load.block));
        let is_between = |block| {
            cfg.goes_back(block, load.block) && (!is_in_order || cfg.goes_back(store, block))
        };
        let mut uses = points().filter(|it| is_between(it.block) && is_apart(it.block));
        let is_asynchronous = load.value.is_some_and(|it| function[it].op.is_rendezvous());
        !is_asynchronous && uses.any(|point| is_use(point) && slice.reaches(function, point))
    };
    let mut loads = points().filter(|&point| accesses(point, false, &is_of_memory));
    function.routine_of(store).is_none()
        && loads.all(|load| {
            is_apart(load.block) && (!leads_to(function, load.block, store) || is_used(load))
        })
}

#[cfg(test)]
mod tests {
    use clscope_ir::access::Effect;

    use super::*;
    use crate::testing::{access, kernel};

    fn is_separated(body: &str) -> bool {
        let kernel = kernel(&body.replace("BARRIER", "barrier(CLK_LOCAL_MEM_FENCE)"));
        let store = access(&kernel, Effect::Write, 'a').block;
        loads_are_used_before(&kernel, store, |root| root == Root::Argument(0))
    }

    #[test]
    fn a_load_is_used_by_a_store_or_a_branch_before_the_barrier() {
        assert!(is_separated("b[0] = a[n] + 1; BARRIER; a[0] = 1;"));
        assert!(is_separated("if (a[n]) b[0] = 1; BARRIER; a[0] = 1;"));
        assert!(is_separated("int x = a[n]; BARRIER; b[0] = x; BARRIER; a[0] = x;"));
        assert!(!is_separated("int x = a[n]; BARRIER; a[0] = x;"));
        assert!(!is_separated("int x = a[n]; BARRIER; a[0] = 1; BARRIER; b[0] = x;"));
    }

    #[test]
    fn a_load_in_the_same_interval_as_the_store_is_not_separated() {
        assert!(!is_separated("b[0] = a[n]; BARRIER; c[0] = a[1]; a[0] = 1;"));
        assert!(!is_separated("b[0] = a[n]; if (n) BARRIER; a[0] = 1;"));
    }
}
