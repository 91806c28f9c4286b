//! What a barrier in a kernel may order, where its operands are not all constants.

use clscope_ir::sync::Collective;
use clscope_ir::{Block, Function, Inst, Language, Op};
use clscope_race::{Barrier, Memory, Scope, Semantics};

/// SYCL's group functions synchronise their work-items. OpenCL's promise no such thing.
pub fn is_barrier_too(collective: Collective, language: Language) -> bool {
    collective.uniform && language == Language::Sycl
}

/// Every barrier that an instruction may turn out to be. There are none if it is no barrier.
pub(crate) fn possible_barriers(
    function: &Function,
    language: Language,
    inst: &Inst,
) -> Vec<Barrier> {
    let known = |index: usize| function.constant(inst.args[index]);
    let executions = || match known(0) {
        Some(scope) => vec![Scope::of_execution(scope)],
        None => vec![Scope::Group, Scope::SubGroup],
    };
    if matches!(inst.op, Op::Collective(it) if is_barrier_too(it, language)) {
        return executions().into_iter().map(Barrier::full).collect();
    } else if inst.op != Op::Barrier {
        return Vec::new();
    }
    let visibilities = known(1).map_or(Scope::ALL.into(), |it| vec![Scope::from_spirv(it)]);
    let each_semantics =
        known(2).map_or([Semantics::NONE, Semantics::ALL], |it| [Semantics(it as u32); 2]);
    let mut all = Vec::new();
    for execution in executions() {
        for &visibility in &visibilities {
            all.extend(each_semantics.map(|semantics| Barrier {
                execution,
                visibility,
                semantics,
            }));
        }
    }
    all
}

/// Whether an instruction is a barrier that surely orders this memory for the whole group.
pub(crate) fn orders_group(function: &Function, inst: &Inst, memory: Memory) -> bool {
    // Only an explicit barrier is counted on, so the language makes no difference.
    let possible = possible_barriers(function, Language::OpenCl, inst);
    !possible.is_empty() && possible.iter().all(|barrier| barrier.orders(memory) == Scope::Group)
}

/// Whether a block ends a barrier interval of this memory.
pub fn ends_interval(function: &Function, block: Block, memory: Memory) -> bool {
    function[block]
        .insts
        .last()
        .is_some_and(|&last| orders_group(function, &function[last], memory))
}

/// The first barrier that looks as if it would order this memory for the group, but does not: its
/// memory scope is narrower, or it names only the other of buffers and images.
pub fn misleading_barrier(function: &Function, memory: Memory) -> Option<Barrier> {
    function.insts().find_map(|(_, inst)| {
        let possible = possible_barriers(function, Language::OpenCl, inst);
        let barrier = *possible.first().filter(|&first| possible.iter().all(|it| it == first))?;
        let names_alike = |it: &Memory| {
            it.spans_groups() == memory.spans_groups() && barrier.semantics.names(*it)
        };
        let misleads = barrier.execution == Scope::Group
            && Memory::ALL.iter().any(names_alike)
            && barrier.orders(memory) != Scope::Group;
        misleads.then_some(barrier)
    })
}
