//! The reasons to stop that apply both forwards and backwards, and where a step ends.

use std::sync::Arc;

use clscope_engine::debug::{Event, WorkItem};
use clscope_ir::Loc;
use clscope_report::debug::{Cause, StepKind, Trigger};

use crate::breakpoints::ParsedBreakpoint;
use crate::code;
use crate::driver::Driver;
use crate::watch::Watch;
use crate::watcher::Watcher;

/// Checks events against breakpoints, watchpoints and the findings that have been stopped at
/// before.
pub struct StopConditions {
    watchers: Vec<(Arc<ParsedBreakpoint>, Watcher)>,
    /// If set, only this work-item stops at breakpoints.
    only: Option<WorkItem>,
    is_forward: bool,
    /// The version of the breakpoints that this was made from.
    version: u64,
}

pub struct Step {
    pub who: WorkItem,
    kind: StepKind,
    /// The call stack where the step began, innermost first.
    frames: Vec<Loc>,
}

impl Driver<'_, '_> {
    fn watchpoints(&self) -> impl Iterator<Item = (&Arc<ParsedBreakpoint>, &Watch)> {
        let all = self.session.breakpoints.all.iter().filter(|_| self.is_selected);
        all.filter_map(|parsed| match parsed.breakpoint.trigger {
            Trigger::Watch(id) => Some((parsed, self.session.watches.get(id as usize)?)),
            _ => None,
        })
    }

    /// The first group, from `start` on, in which a stop condition may hold.
    pub fn first_stopping_group(&mut self, start: u32) -> u32 {
        let written = self.watchpoints().map(|(_, watch)| watch.first_writer(self, start));
        let found = self.stops_at_findings.iter().map(|(point, _)| point.moment.batch);
        let end =
            written.chain(found.filter(|&it| it >= start)).fold(self.replay.groups(), u32::min);
        self.first_breaking_group(start, end)
    }
}

impl StopConditions {
    pub fn new(driver: &mut Driver, only: Option<WorkItem>, is_forward: bool) -> StopConditions {
        driver.bind_breakpoints();
        let watcher = |(parsed, watch): (&Arc<ParsedBreakpoint>, &Watch)| {
            (parsed.clone(), Watcher::new(watch.clone(), false))
        };
        let watchers: Vec<_> = driver.watchpoints().map(watcher).collect();
        let is_enabled = |probe: usize| {
            !driver.bound.by_probe[probe].is_empty()
                || driver.stops_at_findings.iter().any(|(point, _)| point.probe as usize == probe)
        };
        driver.replay.listen(is_enabled, only.map(|who| who.item), !watchers.is_empty());
        driver.wants_next_probe = false;
        StopConditions { watchers, only, is_forward, version: driver.session.breakpoints.version }
    }

    pub fn check(&mut self, driver: &mut Driver, event: Event) -> Option<Cause> {
        if self.version != driver.session.breakpoints.version {
            *self = StopConditions::new(driver, self.only, self.is_forward);
        }
        let mut cause = None;
        for (parsed, watcher) in &mut self.watchers {
            if let Some((old, new)) = watcher.follow(driver, event)
                && driver.hits(parsed, self.is_forward)
            {
                cause.get_or_insert(Cause::Write {
                    number: Some(parsed.breakpoint.number),
                    old,
                    new,
                });
            }
        }
        let Event::Probe { probe, who } = event else { return None };
        for index in 0..driver.bound.by_probe[probe as usize].len() {
            let parsed = driver.bound.by_probe[probe as usize][index].clone();
            let applies =
                self.only.is_none_or(|only| only == who) || parsed.breakpoint.log.is_some();
            if applies && driver.hits(&parsed, self.is_forward) {
                cause.get_or_insert(Cause::Breakpoint(parsed.breakpoint.number));
            }
        }
        let known = driver.stops_at_findings.iter().filter(|_| self.only.is_none());
        let finding = { known }.find(|(point, _)| point.moment == driver.point.moment);
        finding.map(|(_, finding)| Cause::Finding(finding.clone().into())).or(cause)
    }
}

impl Step {
    pub fn new(driver: &Driver, kind: StepKind) -> Result<Step, String> {
        let frames: Vec<_> = code::frames(&driver.kernel, driver.point.probe).collect();
        match kind {
            _ if !driver.has_source => {
                Err("the kernel has no lines to step by; build it with -g".into())
            }
            StepKind::Out(frame) if frame + 1 >= frames.len() => {
                Err("this is the kernel's own frame, which has no caller to return to".into())
            }
            _ => Ok(Step { who: driver.point.who, kind, frames }),
        }
    }

    pub fn ends_at(&self, driver: &Driver, event: Event, is_forward: bool) -> bool {
        let Event::Probe { probe, who } = event else { return false };
        let is_return = is_forward && matches!(self.kind, StepKind::Out(_));
        if who != self.who
            || !(driver.kind(probe).starts_line() || is_return && driver.can_stop_at(probe))
        {
            return false;
        }
        let callers: Vec<_> = code::frames(&driver.kernel, probe).skip(1).collect();
        let outside =
            |frame: usize| self.frames.get(frame + 1..).unwrap_or_default().ends_with(&callers);
        match self.kind {
            StepKind::Into => true,
            StepKind::Over => outside(0),
            StepKind::Out(frame) => outside(frame + 1),
        }
    }
}
