//! Stops at each finding once, before the operation that is at fault.

use clscope_engine::debug::{Event, ProbeKind, WorkItem};
use clscope_report::debug::{Cause, finding_key};
use clscope_report::{Finding, Kind};

use crate::code;
use crate::moment::{Moment, Spot};
use crate::tour::{Tour, Trip};

/// How far to look for the race that would explain an undefined value.
const TICKS_AHEAD: u64 = 20_000_000;

pub struct Sighting {
    finding: Finding,
    who: WorkItem,
    moment: Moment,
}

impl Tour<'_, '_> {
    pub fn sight(&mut self, event: Event) -> Option<Sighting> {
        let Event::Finding { who } = event else { return None };
        let finding = self.replay.findings().into_iter().find(|finding| self.is_news(finding))?;
        Some(Sighting { finding, who, moment: self.moment() })
    }

    /// None if it is no finding after all; the tour is then just before it.
    pub fn go_to_finding(&mut self, sighting: Sighting) -> Trip<Option<Cause>> {
        let Sighting { finding, who, moment } = sighting;
        let (key, last_probe) =
            (finding_key(&finding), Moment { tick: moment.tick.max(1), ..moment });
        self.spot.moment = last_probe;
        if finding.kind == Kind::Uninitialized
            && self.explore(|tour| tour.outlasts(who, &key))? == Some(false)
        {
            self.dismissed.insert(key);
            return self.seek(last_probe).map(|()| None);
        }
        self.spot.moment = last_probe;
        let before = Moment { tick: moment.tick + 1, ..moment };
        let is_own = |tour: &mut Self, event| {
            matches!(event, Event::Probe { probe, who: at } if at == who && tour.can_stop_at(probe))
                .then_some(())
        };
        self.replay.listen(|_| false, Some(who.item), false);
        let found = self.explore(|tour| tour.search_stretch(before, is_own))?.flatten();
        self.seek(found.map_or(last_probe, |(spot, ())| spot.moment))?;
        Ok(Some(self.stop_for(finding)))
    }

    fn stop_for(&mut self, finding: Finding) -> Cause {
        self.session.seen.insert(finding_key(&finding));
        self.stops_at_findings.push((self.spot, finding.clone()));
        Cause::Finding(finding.into())
    }

    /// A read that came too early is reported as the race, which shows only at the write.
    fn outlasts(&mut self, who: WorkItem, key: &str) -> Trip<bool> {
        let horizon = self.replay.tick() + TICKS_AHEAD;
        let verdict = self.travel(&|_, start| start, |tour, event| {
            (event == Event::Finished(who.group) || tour.replay.tick() > horizon)
                .then(|| tour.replay.findings().iter().any(|finding| finding_key(finding) == key))
        })?;
        Ok(verdict.unwrap_or(true))
    }

    /// Code with probes misses a few findings. For one of those, goes to its work-item and line.
    pub fn go_to_expected_line(&mut self) -> Trip<Option<Cause>> {
        while let Some(finding) = self.expected.pop() {
            let Some(who) = self.culprits(&finding).next().filter(|_| self.is_news(&finding))
            else {
                self.dismissed.insert(finding_key(&finding));
                continue;
            };
            self.dismissed.insert(finding_key(&finding));
            self.rewind(who.group);
            self.replay.listen(|_| false, Some(who.item), false);
            let found = self.travel(&|_, _| who.group, |tour, event| {
                let Spot { probe, who: at, .. } = tour.spot;
                let place = code::place(&tour.kernel, tour.kernel.probes[probe as usize].loc);
                let is_line = place.is_some_and(|place| place.line == finding.sites[0].line);
                let is_there = is_line || tour.kind(probe) == ProbeKind::End;
                (matches!(event, Event::Probe { .. }) && at == who && is_there).then_some(())
            })?;
            if found.is_some() {
                return Ok(Some(self.stop_for(finding)));
            }
        }
        Ok(None)
    }
}
