//! Data races.

use clscope_analysis::misleading_barrier;
use clscope_base::WorkItem;
use clscope_ir::Loc;
use clscope_race::{AccessKind, Memory, Order};
use clscope_report::{Kind, Severity};

use crate::bug::{AttemptedAccess, Bug, Grouping, Occurrence, Wording, done_by, wording};

#[derive(Clone, Copy)]
pub struct Race {
    pub attempt: AttemptedAccess,
    pub other: WorkItem,
    pub other_kind: AccessKind,
    pub other_loc: Loc,
    pub memory: Memory,
    pub order: Order,
    pub is_benign: bool,
    /// See [`clscope_race::Conflict::is_equal_store`].
    pub is_equal_store: bool,
    /// The size of the sub-group, if running it in lock step orders the two accesses.
    pub lockstep: Option<u32>,
}

impl Bug for Race {
    fn kind(&self) -> Kind {
        Kind::DataRace
    }

    fn severity(&self) -> Severity {
        if self.is_benign { Severity::Warning } else { Severity::Error }
    }

    fn grouping(&self) -> Grouping {
        let Race { other_loc: other, is_equal_store, lockstep, .. } = *self;
        Grouping::Pair { other, is_equal_store, in_lockstep: lockstep.is_some() }
    }

    fn describe(&self, occurrence: &Occurrence) -> Wording {
        let (part, kind) = (occurrence.element_name(self.attempt), self.attempt.kind);
        let barrier = match self.memory {
            _ if occurrence.names.is_sycl() => "`sycl::group_barrier`",
            Memory::Local => "`barrier(CLK_LOCAL_MEM_FENCE)`",
            Memory::Global => "`barrier(CLK_GLOBAL_MEM_FENCE)`",
            Memory::Image => "`work_group_barrier(CLK_IMAGE_MEM_FENCE)`",
        };
        let (message, help) = if self.lockstep.is_some() {
            (
                format!(
                    "two work-items use {part} with no barrier between them, which works only in \
                     lock step"
                ),
                self.lockstep_help(occurrence, barrier),
            )
        } else if self.order == Order::Fenced {
            (
                format!("only `mem_fence` and an OpenCL 1.x atomic order two uses of {part}"),
                "today's GPUs allow this; to be sure, use atomics with release and acquire order"
                    .into(),
            )
        } else if self.is_benign {
            (
                format!("a plain read of {part} races with atomic changes"),
                "today's GPUs allow this; to be sure, read it with an atomic".into(),
            )
        } else if kind.is_atomic() && self.other_kind.is_atomic() {
            (
                format!("two atomics use {part} with a scope that doesn't hold both work-items"),
                "widen the scope of both, to the device if the groups differ".into(),
            )
        } else if [occurrence.who.item, self.other.item].contains(&WorkItem::COPIER)
            && occurrence.who.group == self.other.group
        {
            (
                format!("{part} is used while an asynchronous copy may be using it"),
                format!(
                    "put {barrier} before the copy, and `wait_group_events` before any use after it"
                ),
            )
        } else if occurrence.who.group != self.other.group {
            (
                format!("work-items of two groups use {part} with nothing to order them"),
                "no barrier orders two groups: use an atomic, release and acquire at device \
                 scope, or a second kernel"
                    .into(),
            )
        } else if !self.is_equal_store
            && occurrence.names.line(occurrence.loc) == occurrence.names.line(self.other_loc)
            && kind.writes() == self.other_kind.writes()
        {
            (
                format!("two work-items write {part} with no barrier between them"),
                "let only one work-item write it, or use an atomic".into(),
            )
        } else {
            (
                format!("two work-items use {part} with no barrier between them"),
                format!("put {barrier} between the two accesses"),
            )
        };
        let other_sites =
            vec![occurrence.names.site(self.other_loc, self.other, done_by(self.other_kind))];
        let lockstep_note = self.lockstep.map(|size| {
            format!(
                "the two are ordered only on a device that runs sub-groups of {size} in lock step, \
                 as this run did; `--lockstep` excuses such races"
            )
        });
        let note = lockstep_note.or_else(|| {
            let why =
                "the values are equal, but one of the work-items also reads it or stores another";
            self.is_equal_store.then(|| why.into())
        });
        let notes = note.into_iter().chain(self.barrier_note(occurrence)).collect();
        Wording {
            other_sites,
            notes,
            lockstep: self.lockstep,
            ..wording(message, done_by(kind), help)
        }
    }
}

impl Race {
    /// Says where a sub-group barrier goes. `group_barrier` is the barrier for the whole group.
    fn lockstep_help(&self, occurrence: &Occurrence, group_barrier: &str) -> String {
        let barrier = match self.memory {
            _ if occurrence.names.is_sycl() => "`sycl::group_barrier(item.get_sub_group())`",
            Memory::Local => "`sub_group_barrier(CLK_LOCAL_MEM_FENCE)`",
            Memory::Global => "`sub_group_barrier(CLK_GLOBAL_MEM_FENCE)`",
            Memory::Image => "`sub_group_barrier(CLK_IMAGE_MEM_FENCE)`",
        };
        let [first, second] = [self.other_kind, self.attempt.kind]
            .map(|it| if it.writes() { "write" } else { "read" });
        format!(
            "put {barrier} after the {first} and before the {second}, where the whole sub-group \
             passes it; for any size of sub-group, put {group_barrier} there"
        )
    }

    /// Says why a barrier that the user may be counting on does not order the two accesses.
    fn barrier_note(&self, occurrence: &Occurrence) -> Option<String> {
        (occurrence.who.group == self.other.group).then_some(())?;
        let barrier = misleading_barrier(&occurrence.names.kernel.function, self.memory)?;
        let why = match self.memory {
            _ if barrier.semantics.names(self.memory) => {
                "its memory scope is narrower than the group"
            }
            Memory::Image => "it lacks `CLK_IMAGE_MEM_FENCE`",
            Memory::Global | Memory::Local => "it fences images, but not buffers",
        };
        Some(format!("the kernel has a barrier that does not order this memory: {why}"))
    }
}
