//! Data races.

use clscope_base::WorkItem;
use clscope_race::{Memory, Order};

use super::{Case, Text, done_by, text};
use crate::Race;

impl Case<'_> {
    pub(super) fn race(&self, race: Race) -> Text {
        let (part, kind) = (self.part(race.attempt), race.attempt.kind);
        let barrier = match race.memory {
            _ if self.names.is_sycl() => "`sycl::group_barrier`",
            Memory::Local => "`barrier(CLK_LOCAL_MEM_FENCE)`",
            Memory::Global => "`barrier(CLK_GLOBAL_MEM_FENCE)`",
            Memory::Image => "`work_group_barrier(CLK_IMAGE_MEM_FENCE)`",
        };
        let (message, help) = if race.order == Order::Fenced {
            (
                format!("only `mem_fence` and an OpenCL 1.x atomic order two uses of {part}"),
                "today's GPUs allow this; to be sure, use atomics with release and acquire order"
                    .into(),
            )
        } else if race.is_benign {
            (
                format!("a plain read of {part} races with atomic changes"),
                "today's GPUs allow this; to be sure, read it with an atomic".into(),
            )
        } else if kind.is_atomic() && race.other_kind.is_atomic() {
            (
                format!("two atomics use {part} with a scope that doesn't hold both work-items"),
                "widen the scope of both, to the device if the groups differ".into(),
            )
        } else if [self.who.item, race.other.item].contains(&WorkItem::COPIER)
            && self.who.group == race.other.group
        {
            (
                format!("{part} is used while an asynchronous copy may be using it"),
                format!(
                    "put {barrier} before the copy, and `wait_group_events` before any use after it"
                ),
            )
        } else if self.who.group != race.other.group {
            (
                format!("work-items of two groups use {part} with nothing to order them"),
                "no barrier orders two groups: use an atomic, release and acquire at device \
                 scope, or a second kernel"
                    .into(),
            )
        } else if !race.is_equal_store
            && self.names.line(self.loc) == self.names.line(race.other_loc)
            && kind.writes() == race.other_kind.writes()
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
            vec![self.names.site(race.other_loc, race.other, done_by(race.other_kind))];
        let note = race.is_equal_store.then(|| {
            "the values are equal, but one of the work-items also reads it or stores another".into()
        });
        Text { other_sites, note, ..text(message, done_by(kind), help) }
    }
}
