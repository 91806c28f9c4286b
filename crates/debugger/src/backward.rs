//! Reverse execution: replays the past, remembers the last event that qualifies, and replays up to
//! it.

use clscope_engine::debug::Event;
use clscope_report::debug::{Cause, Message};

use crate::driver::{Driver, Interruptible};
use crate::moment::{Moment, Point};
use crate::running::NextObserved;
use crate::stops::{Step, StopConditions};
use crate::watch::Watch;
use crate::watcher::Watcher;

/// Each search further back covers this many times as many groups as the one before.
const WIDENING: u32 = 16;

impl Driver<'_, '_> {
    /// The last probe at which `test` returns a value, in the batches from `start` on and before
    /// `end`.
    fn search<T>(
        &mut self,
        (start, end): (u32, Moment),
        next_observed: NextObserved,
        test: &mut impl FnMut(&mut Self, Event) -> Option<T>,
    ) -> Interruptible<Option<(Point, T)>> {
        self.rewind(start);
        self.target = Some(end);
        let mut last = None;
        let next_observed = |driver: &mut Driver, group: u32| {
            next_observed(driver, group.max(start)).min(end.batch)
        };
        self.run_until(&next_observed, |driver, event| {
            let is_over = driver.moment() >= end;
            if !is_over
                && driver.batch >= start
                && let Some(result) = test(driver, event)
            {
                last = Some((driver.point, result));
            }
            is_over.then_some(())
        })?;
        Ok(last)
    }

    /// Searches only the batch that contains `end`.
    pub fn search_batch<T>(
        &mut self,
        end: Moment,
        mut test: impl FnMut(&mut Self, Event) -> Option<T>,
    ) -> Interruptible<Option<(Point, T)>> {
        self.search((end.batch, end), &|_, start| start, &mut test)
    }

    /// Searches ever larger runs of groups before `end`, so that a recent match is found quickly.
    fn search_launch<T>(
        &mut self,
        mut end: Moment,
        next_observed: NextObserved,
        mut test: impl FnMut(&mut Self, Event) -> Option<T>,
    ) -> Interruptible<Option<(Point, T)>> {
        let (mut start, mut span) = (end.batch, 1u32);
        loop {
            let is_empty = end.tick == 0
                && self.replay.can_fast_forward()
                && next_observed(self, start) >= end.batch;
            let found =
                if is_empty { None } else { self.search((start, end), next_observed, &mut test)? };
            if found.is_some() || start == 0 {
                return Ok(found);
            }
            end = Moment { batch: start, tick: 0 };
            (start, span) = (start.saturating_sub(span), span.saturating_mul(WIDENING));
        }
    }

    pub fn step_back(&mut self, step: Step) -> Interruptible<Cause> {
        let now = self.point.moment;
        self.replay.listen(|_| false, Some(step.who.item), false);
        let ends = |driver: &mut Self, event| step.ends_at(driver, event, false).then_some(());
        match self.run_muted(|driver| driver.search_batch(now, ends))? {
            Some(Some((point, ()))) => self.seek(point.moment).map(|()| Cause::Step),
            Some(None) => self.seek(now).map(|()| Cause::Start),
            None => Ok(Cause::Pause),
        }
    }

    pub fn continue_back(&mut self) -> Interruptible<Cause> {
        let (now, mut conditions) = (self.point.moment, StopConditions::new(self, None, false));
        let next_observed = |driver: &mut Driver, start| driver.first_stopping_group(start);
        let check = |driver: &mut Self, event| conditions.check(driver, event);
        match self.run_muted(|driver| driver.search_launch(now, &next_observed, check))? {
            Some(Some((point, cause))) => self.seek(point.moment).map(|()| cause),
            Some(None) => self.go_to_start().map(|()| Cause::Start),
            None => Ok(Cause::Pause),
        }
    }

    fn go_to_start(&mut self) -> Interruptible<()> {
        self.rewind(0);
        self.wants_next_probe = true;
        let is_first = |driver: &mut Self, event| {
            let Event::Probe { probe, .. } = event else { return None };
            (driver.kind(probe).starts_line() || !driver.has_source).then_some(())
        };
        self.run_until(&|_, start| start, is_first).map(drop)
    }

    /// Goes back to the last write to the watched memory. `skips_here` ignores a write that has
    /// just been made.
    pub fn go_to_writer(&mut self, watch: Watch, skips_here: bool) -> Interruptible<Cause> {
        let now = self.point.moment;
        let end = Moment { tick: now.tick + u64::from(!skips_here), ..now };
        let mut watcher = Watcher::new(watch.clone(), true);
        self.replay.listen(|_| false, None, true);
        let next_observed = |driver: &mut Driver, start| watch.first_writer(driver, start);
        let writes = |driver: &mut Self, event| watcher.follow(driver, event);
        match self.run_muted(|driver| driver.search_launch(end, &next_observed, writes))? {
            Some(Some((point, (old, new)))) => {
                self.seek(point.moment).map(|()| Cause::Write { number: None, old, new })
            }
            Some(None) => {
                let message = "No work-item of this launch wrote it before this point.";
                self.session.link.send(Message::Log(message.into()));
                self.seek(now).map(|()| Cause::Step)
            }
            None => Ok(Cause::Pause),
        }
    }
}
