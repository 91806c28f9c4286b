//! Going back: replay the past, remember the last event that qualifies, and replay up to it.

use clscope_engine::debug::Event;
use clscope_report::debug::{Cause, Message};

use crate::moment::{Moment, Spot};
use crate::running::Plan;
use crate::stops::{Lookout, Step};
use crate::tour::{Tour, Trip};
use crate::watch::Watch;
use crate::watches::Watcher;

/// Each look further back covers this many times the groups of the last.
const WIDENING: u32 = 16;

impl Tour<'_, '_> {
    /// The last probe, in the stretches from `start` on and before `end`, at which `test` gives something.
    fn search<T>(
        &mut self,
        (start, end): (u32, Moment),
        plan: Plan,
        test: &mut impl FnMut(&mut Self, Event) -> Option<T>,
    ) -> Trip<Option<(Spot, T)>> {
        self.rewind(start);
        self.target = Some(end);
        let mut last = None;
        let plan = |tour: &mut Tour, group: u32| plan(tour, group.max(start)).min(end.stretch);
        self.travel(&plan, |tour, event| {
            let is_over = tour.moment() >= end;
            if !is_over
                && tour.stretch >= start
                && let Some(result) = test(tour, event)
            {
                last = Some((tour.spot, result));
            }
            is_over.then_some(())
        })?;
        Ok(last)
    }

    pub fn search_stretch<T>(
        &mut self,
        end: Moment,
        mut test: impl FnMut(&mut Self, Event) -> Option<T>,
    ) -> Trip<Option<(Spot, T)>> {
        self.search((end.stretch, end), &|_, start| start, &mut test)
    }

    fn search_launch<T>(
        &mut self,
        mut end: Moment,
        plan: Plan,
        mut test: impl FnMut(&mut Self, Event) -> Option<T>,
    ) -> Trip<Option<(Spot, T)>> {
        let (mut start, mut span) = (end.stretch, 1u32);
        loop {
            let is_empty =
                end.tick == 0 && self.replay.can_skim() && plan(self, start) >= end.stretch;
            let found = if is_empty { None } else { self.search((start, end), plan, &mut test)? };
            if found.is_some() || start == 0 {
                return Ok(found);
            }
            end = Moment { stretch: start, tick: 0 };
            (start, span) = (start.saturating_sub(span), span.saturating_mul(WIDENING));
        }
    }

    pub fn step_back(&mut self, step: Step) -> Trip<Cause> {
        let now = self.spot.moment;
        self.replay.listen(|_| false, Some(step.who.item), false);
        let ends = |tour: &mut Self, event| step.ends_at(tour, event, false).then_some(());
        match self.explore(|tour| tour.search_stretch(now, ends))? {
            Some(Some((spot, ()))) => self.seek(spot.moment).map(|()| Cause::Step),
            Some(None) => self.seek(now).map(|()| Cause::Start),
            None => Ok(Cause::Pause),
        }
    }

    pub fn continue_back(&mut self) -> Trip<Cause> {
        let (now, mut lookout) = (self.spot.moment, Lookout::new(self, None, false));
        let plan = |tour: &mut Tour, start| tour.first_of_note(start);
        let sees = |tour: &mut Self, event| lookout.sees(tour, event);
        match self.explore(|tour| tour.search_launch(now, &plan, sees))? {
            Some(Some((spot, cause))) => self.seek(spot.moment).map(|()| cause),
            Some(None) => self.go_to_start().map(|()| Cause::Start),
            None => Ok(Cause::Pause),
        }
    }

    fn go_to_start(&mut self) -> Trip<()> {
        self.rewind(0);
        self.wants_next_probe = true;
        let is_first = |tour: &mut Self, event| {
            let Event::Probe { probe, .. } = event else { return None };
            (tour.kind(probe).starts_line() || !tour.has_source).then_some(())
        };
        self.travel(&|_, start| start, is_first).map(drop)
    }

    /// `skips_here` passes over a write that has only just been made.
    pub fn go_to_writer(&mut self, watch: Watch, skips_here: bool) -> Trip<Cause> {
        let now = self.spot.moment;
        let end = Moment { tick: now.tick + u64::from(!skips_here), ..now };
        let mut watcher = Watcher::new(watch.clone(), true);
        self.replay.listen(|_| false, None, true);
        let plan = |tour: &mut Tour, start| watch.first_writer(tour, start);
        let writes = |tour: &mut Self, event| watcher.follow(tour, event);
        match self.explore(|tour| tour.search_launch(end, &plan, writes))? {
            Some(Some((spot, (old, new)))) => {
                self.seek(spot.moment).map(|()| Cause::Write { number: None, old, new })
            }
            Some(None) => {
                let news = "No work-item of this launch wrote it before this point.";
                self.session.link.send(Message::Log(news.into()));
                self.seek(now).map(|()| Cause::Step)
            }
            None => Ok(Cause::Pause),
        }
    }
}
