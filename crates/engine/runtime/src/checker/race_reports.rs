//! Turns a conflict in the race shadows into a bug, with its cause.

use clscope_abi::Repeat;
use clscope_base::ObjectId;
use clscope_findings::AttemptedAccess;
use clscope_findings::bugs::Race;
use clscope_ir::Loc;
use clscope_race::{AccessKind, Conflict, Order};

use super::Checker;
use super::place::{Place, Position};
use super::races::ScalarAccess;

/// What tells one race from another: its object, and its two locations in either order.
pub(super) type RaceKey = (ObjectId, [Loc; 2]);

pub(super) fn key_of(here: Position, place: Place, race: &Race) -> RaceKey {
    (place.object, [here.loc.min(race.other_loc), here.loc.max(race.other_loc)])
}

impl Checker<'_> {
    /// Checks an access for a race and reports it. Returns the race if it was reported as an error.
    pub fn check_race(
        &mut self,
        here: Position,
        place: Place,
        access: ScalarAccess,
    ) -> Option<Race> {
        let follows_used_loads =
            access.kind == AccessKind::Write && self.follows_used_loads(here, place);
        let access = ScalarAccess { follows_used_loads, ..access };
        let conflict = self.races.check(&self.memory, here, place, access)?;
        self.report_conflict(here, place, access, conflict)
    }

    pub(super) fn report_conflict(
        &mut self,
        here: Position,
        place: Place,
        ScalarAccess { bytes, kind, .. }: ScalarAccess,
        conflict: Conflict,
    ) -> Option<Race> {
        let mut race = Race {
            attempt: AttemptedAccess { kind, offset: place.offset, bytes },
            other: conflict.by,
            other_kind: conflict.earlier.kind(),
            other_loc: self.run.variant.tables.sites[usize::from(conflict.earlier.site())],
            memory: place.memory,
            order: conflict.order,
            is_benign: conflict.is_benign(kind),
            is_equal_store: conflict.is_equal_store,
            spans_groups: conflict.by.group != self.memory.group,
            lockstep: None,
            crossed: None,
        };
        let recorded_loc = race.other_loc;
        let is_ordered = self.is_ordered_by_lockstep(here, place, &mut race, conflict.keeps_value);
        let is_excused = is_ordered && self.run.job.settings.lockstep;
        if is_excused && race.is_benign
            || !race.spans_groups && self.diverged.explains_race([here.loc, race.other_loc])
        {
            return None;
        }
        race.crossed = self.crossed_barrier(place, &race).filter(|_| !is_excused);
        if is_ordered && !race.is_benign && race.crossed.is_none() {
            race.lockstep = Some(self.run.sub_group_size());
        }
        if race.is_benign && race.order == Order::Unordered {
            let read = if kind == AccessKind::Read { here.loc } else { race.other_loc };
            self.mixed_reads.insert((place.object, read));
        }
        // An excused race is logged too, so that its repeats can be counted. No report shows it.
        let is_countable = race.other_loc == recorded_loc && self.offer_repeat(here, place, &race);
        let repeat = is_countable.then_some(Repeat::Race);
        self.report_repeatable(here, place.object, race, repeat);
        Some(race).filter(|race| !race.is_benign && !is_excused)
    }

    /// Narrows the repeat key that generated code has offered, so that counting it can hide no race
    /// of a worse cause. Returns whether it may be counted.
    fn offer_repeat(&mut self, here: Position, place: Place, race: &Race) -> bool {
        let detail = self.context.offered_repeat as u32;
        if race.lockstep.is_some() {
            return self.offer_ordered_repeat(here);
        } else if race.is_benign || detail >= Repeat::MIXED {
            return race.is_benign && detail == Repeat::MIXED;
        }
        let key = key_of(here, place, race);
        self.spanning_races.extend(race.spans_groups.then_some(key));
        let is_compact = self.run.kernel.objects.all.is_valid(place.object)
            && self.run.plan.object(place.object).is_compact;
        if place.memory.spans_groups() && !is_compact {
            let within = u64::from(Repeat::WITHIN_GROUP);
            self.context.offered_repeat &= !within;
            self.context.offered_repeat |=
                if self.spanning_races.contains(&key) { 0 } else { within };
        }
        true
    }
}
