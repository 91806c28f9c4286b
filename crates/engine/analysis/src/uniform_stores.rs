//! Finds the stores that every work-item of a group makes alike, as when each fills
//! a whole tile.

use clscope_ir::{Inst, Op, Query, Space, Type, Value};
use rustc_hash::FxHashSet;

use crate::{Kernel, Point};

/// The stores that all the work-items of a group make equally often, with the same addresses and
/// values. This holds for a launch in which no two arguments share memory.
pub(crate) fn find(kernel: &Kernel) -> FxHashSet<Value> {
    let function = &kernel.function;
    if !kernel.accesses.unknown.is_empty() || !function.routines.is_empty() {
        return FxHashSet::default();
    }
    let clusters = kernel.accesses.clusters.iter();
    let written: FxHashSet<_> =
        clusters.filter(|it| it.usage.modifies()).map(|it| it.object).collect();
    let may_change = |root| {
        let id = kernel.objects.id(root);
        kernel.objects.all[id].space != Space::Private && written.contains(&id)
    };
    let varies = |inst: &Inst| {
        use Query::{GlobalId, LocalId, LocalLinearId};
        let reads = inst.accesses().into_iter().filter(|it| it.effect.reads());
        let mut roots = reads.flat_map(|it| &kernel.pointers.targets[inst.args[it.pointer]].roots);
        matches!(inst.op, Op::Query(GlobalId(_) | LocalId(_) | LocalLinearId) | Op::Collective(_))
            // Each work-item has its private variables at another address.
            || inst.args.iter().any(|&it| exposes_address(kernel, inst, it))
            || roots.any(|&root| may_change(root))
    };
    let varying = kernel.slice(function.insts().filter(|(_, inst)| varies(inst)).map(|it| it.0));
    let stores = kernel.cfg.order.iter().flat_map(|&block| {
        let stores =
            function[block].insts.iter().filter(|&&it| matches!(function[it].op, Op::Store(_)));
        stores.map(move |&store| Point { block, value: Some(store) })
    });
    stores.filter(|&store| !varying.reaches(function, store)).filter_map(|it| it.value).collect()
}

/// Whether an operand is a pointer whose address the instruction stores or turns into a number.
fn exposes_address(kernel: &Kernel, inst: &Inst, operand: Value) -> bool {
    let is_stored = matches!(inst.op, Op::Store(_)) && inst.args[1..].contains(&operand);
    kernel.function[operand].ty == Type::Ptr && (is_stored || matches!(inst.op, Op::Convert(_)))
}

#[cfg(test)]
mod tests {
    use clscope_ir::access::Effect;

    use crate::testing::{access, kernel};

    #[test]
    fn a_store_is_uniform_unless_an_id_or_changing_memory_reaches_it() {
        let kernel = kernel(
            "int me = get_local_id(0);
             for (int i = 0; i < n; i++) b[i] = a[get_group_id(0) + i];
             c[0] = a[me];
             if (me) d[0] = 1;
             e[0] = b[0];
             for (int i = 0; i < me; i++) f[i] = i;",
        );
        let is_uniform = |&name: &char| {
            kernel.is_uniform_store(access(&kernel, Effect::Write, name).value.unwrap())
        };
        assert_eq!("bcdef".chars().filter(is_uniform).collect::<String>(), "b");
    }
}
