//! Decides whether a work-item that reaches a breakpoint stops there.

use std::sync::Arc;

use clscope_expression::Evaluator;
use clscope_report::debug::{Breakpoint, Message, Trigger};

use crate::breakpoints::{BoundBreakpoints, Hits, ParsedBreakpoint, PlacedBreakpoint};
use crate::driver::Driver;
use crate::moment::Moment;
use crate::scope::{FutureWorkItem, WorkItemIds, common_variables};

impl Driver<'_, '_> {
    pub fn bind_breakpoints(&mut self) {
        let breakpoints = &self.session.breakpoints;
        if self.bound.version == Some(breakpoints.version) {
            return;
        }
        let (mut by_probe, mut all) = (vec![Vec::new(); self.kernel.probes.len()], Vec::new());
        for parsed in breakpoints.all.iter().filter(|_| self.is_selected) {
            let probes: Vec<u32> =
                (0..by_probe.len() as u32).filter(|&it| parsed.is_at(&self.kernel, it)).collect();
            probes.iter().for_each(|&probe| by_probe[probe as usize].push(parsed.clone()));
            if !probes.is_empty() {
                let variables = common_variables(&self.kernel, &probes);
                all.push(Arc::new(PlacedBreakpoint { parsed: parsed.clone(), variables }));
            }
        }
        self.bound = BoundBreakpoints { version: Some(breakpoints.version), by_probe, all };
    }

    /// A breakpoint on a launch stops once in each launch. This is the moment at which it did.
    fn launch_hit(&self, parsed: &ParsedBreakpoint) -> Option<Moment> {
        let hits = self.session.breakpoints.hits.get(&parsed.breakpoint.number)?;
        let is_once = matches!(parsed.breakpoint.trigger, Trigger::Launch(_));
        (is_once && hits.launch == self.session.launches).then_some(hits.first)
    }

    /// The first group from `start` to `end` in which a breakpoint may stop. A group is ruled out
    /// if its ids alone make every condition false.
    pub fn first_breaking_group(&mut self, start: u32, end: u32) -> u32 {
        self.bind_breakpoints();
        let mut live = self.bound.all.clone();
        live.retain(|it| self.launch_hit(&it.parsed).is_none_or(|hit| hit.batch >= start));
        let (grid, kernel) = (self.grid, self.kernel.clone());
        let replay = &*self.replay;
        let may_break = |who| {
            live.iter().any(|placed| {
                let mut target = FutureWorkItem {
                    ids: WorkItemIds(grid, who),
                    replay,
                    variables: &placed.variables,
                };
                let mut evaluator = Evaluator::new(&kernel.module().debug, &mut target);
                placed.parsed.condition.as_ref().is_none_or(|it| evaluator.may_hold(it))
            })
        };
        let stops_in = |&group: &u32| {
            self.session.poll_requests();
            let has_changed = Some(self.session.breakpoints.version) != self.bound.version;
            self.session.wants_pause || has_changed || grid.members(group).any(may_break)
        };
        if live.is_empty() { end } else { (start..end).find(stops_in).unwrap_or(end) }
    }

    /// Whether the current work-item stops for this breakpoint. `counts` is false when going
    /// backwards.
    pub fn hits(&mut self, parsed: &ParsedBreakpoint, counts: bool) -> bool {
        let (Breakpoint { number, hits: rule, .. }, moment) =
            (&parsed.breakpoint, self.point.moment);
        if self.launch_hit(parsed).is_some_and(|hit| hit != moment) {
            return false;
        }
        match parsed.condition.as_ref().map(|it| self.evaluate(0, |evaluator| evaluator.truth(it)))
        {
            Some(Ok(Some(false) | None)) => return false,
            Some(Err(error)) if counts => {
                let message = format!("The condition of breakpoint {number} failed: {error}.");
                self.session.link.send(Message::Log(message));
                return true;
            }
            _ => {}
        }
        let (launch, all) = (self.session.launches, &mut self.session.breakpoints.hits);
        let known = all.get(number).filter(|hits| hits.launch == launch);
        if !counts || known.is_some_and(|hits| moment <= hits.last) {
            let stopped = known.is_some_and(|hits| hits.stops.contains(&moment));
            return parsed.log.is_none() && (rule.is_none() || stopped);
        }
        let hits = all.entry(*number).or_default();
        if hits.launch != launch {
            *hits = Hits { count: hits.count, launch, first: moment, ..Hits::default() };
        }
        (hits.count, hits.last) = (hits.count + 1, moment);
        if rule.is_some_and(|rule| !rule.selects(hits.count)) {
            return false;
        }
        let Some(log) = &parsed.log else {
            hits.stops.push(moment);
            return true;
        };
        let message = self.evaluate(0, |evaluator| log.fill(evaluator));
        self.print_output();
        self.session.link.send(Message::Log(message));
        false
    }
}
