//! The reasons to stop that hold in both directions, and where a step ends.

use std::sync::Arc;

use clscope_engine::debug::{Event, WorkItem};
use clscope_ir::Loc;
use clscope_report::debug::{Cause, Stride, Trigger};

use crate::breakpoints::Armed;
use crate::code;
use crate::tour::Tour;
use crate::watch::Watch;
use crate::watches::Watcher;

/// Looks out for breakpoints, watchpoints and the findings that have been stopped at before.
pub struct Lookout {
    watchers: Vec<(Arc<Armed>, Watcher)>,
    /// Only this work-item stops at breakpoints.
    only: Option<WorkItem>,
    is_forward: bool,
    /// Of the breakpoints.
    version: u64,
}

pub struct Step {
    pub who: WorkItem,
    stride: Stride,
    /// Innermost first.
    frames: Vec<Loc>,
}

impl Tour<'_, '_> {
    fn watchpoints(&self) -> impl Iterator<Item = (&Arc<Armed>, &Watch)> {
        let all = self.session.breakpoints.all.iter().filter(|_| self.is_selected);
        all.filter_map(|armed| match armed.breakpoint.trigger {
            Trigger::Watch(id) => Some((armed, self.session.watches.get(id as usize)?)),
            _ => None,
        })
    }

    /// The first group, from `start` on, in which a lookout may see something.
    pub fn first_of_note(&mut self, start: u32) -> u32 {
        let written = self.watchpoints().map(|(_, watch)| watch.first_writer(self, start));
        let found = self.stops_at_findings.iter().map(|(spot, _)| spot.moment.stretch);
        let end =
            written.chain(found.filter(|&it| it >= start)).fold(self.replay.groups(), u32::min);
        self.first_breaking(start, end)
    }
}

impl Lookout {
    pub fn new(tour: &mut Tour, only: Option<WorkItem>, is_forward: bool) -> Lookout {
        tour.bind_breakpoints();
        let watcher = |(armed, watch): (&Arc<Armed>, &Watch)| {
            (armed.clone(), Watcher::new(watch.clone(), false))
        };
        let watchers: Vec<_> = tour.watchpoints().map(watcher).collect();
        let is_armed = |probe: usize| {
            !tour.bound.by_probe[probe].is_empty()
                || tour.stops_at_findings.iter().any(|(spot, _)| spot.probe as usize == probe)
        };
        tour.replay.listen(is_armed, only.map(|who| who.item), !watchers.is_empty());
        tour.wants_next_probe = false;
        Lookout { watchers, only, is_forward, version: tour.session.breakpoints.version }
    }

    pub fn sees(&mut self, tour: &mut Tour, event: Event) -> Option<Cause> {
        if self.version != tour.session.breakpoints.version {
            *self = Lookout::new(tour, self.only, self.is_forward);
        }
        let mut cause = None;
        for (armed, watcher) in &mut self.watchers {
            if let Some((old, new)) = watcher.follow(tour, event)
                && tour.hits(armed, self.is_forward)
            {
                cause.get_or_insert(Cause::Write {
                    number: Some(armed.breakpoint.number),
                    old,
                    new,
                });
            }
        }
        let Event::Probe { probe, who } = event else { return None };
        for index in 0..tour.bound.by_probe[probe as usize].len() {
            let armed = tour.bound.by_probe[probe as usize][index].clone();
            let applies =
                self.only.is_none_or(|only| only == who) || armed.breakpoint.log.is_some();
            if applies && tour.hits(&armed, self.is_forward) {
                cause.get_or_insert(Cause::Breakpoint(armed.breakpoint.number));
            }
        }
        let known = tour.stops_at_findings.iter().filter(|_| self.only.is_none());
        let finding = { known }.find(|(spot, _)| spot.moment == tour.spot.moment);
        finding.map(|(_, finding)| Cause::Finding(finding.clone().into())).or(cause)
    }
}

impl Step {
    pub fn new(tour: &Tour, stride: Stride) -> Result<Step, String> {
        let frames: Vec<_> = code::frames(&tour.kernel, tour.spot.probe).collect();
        match stride {
            _ if !tour.has_source => {
                Err("the kernel has no lines to step by; build it with -g".into())
            }
            Stride::Out(frame) if frame + 1 >= frames.len() => {
                Err("this is the kernel's own frame, which has no caller to return to".into())
            }
            _ => Ok(Step { who: tour.spot.who, stride, frames }),
        }
    }

    pub fn ends_at(&self, tour: &Tour, event: Event, is_forward: bool) -> bool {
        let Event::Probe { probe, who } = event else { return false };
        let is_return = is_forward && matches!(self.stride, Stride::Out(_));
        if who != self.who
            || !(tour.kind(probe).starts_line() || is_return && tour.can_stop_at(probe))
        {
            return false;
        }
        let callers: Vec<_> = code::frames(&tour.kernel, probe).skip(1).collect();
        let outside =
            |frame: usize| self.frames.get(frame + 1..).unwrap_or_default().ends_with(&callers);
        match self.stride {
            Stride::Into => true,
            Stride::Over => outside(0),
            Stride::Out(frame) => outside(frame + 1),
        }
    }
}
