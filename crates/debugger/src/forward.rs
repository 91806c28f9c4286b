//! Continuing and stepping, and the launch's end.

use clscope_engine::Outcome;
use clscope_engine::debug::{Event, ProbeKind};
use clscope_report::debug::{Cause, Message, tuple};

use crate::findings::Sighting;
use crate::stops::{Lookout, Step};
use crate::tour::{Tour, Trip};

pub enum Arrival {
    Stop(Cause),
    End(Outcome),
}

enum Halt {
    Stop(Cause),
    Finding(Sighting),
    /// The work-item that was being stepped has finished.
    Finished,
}

impl Tour<'_, '_> {
    pub fn go_forward(&mut self, mut step: Option<Step>) -> Trip<Arrival> {
        // The next statement of any work-item ends the step.
        let mut is_orphaned = false;
        loop {
            let mut lookout = Lookout::new(self, step.as_ref().map(|step| step.who), true);
            let is_stepping = step.is_some() || is_orphaned;
            let plan = |tour: &mut Tour, start| match is_stepping {
                true => start,
                false => tour.first_expected(start).min(tour.first_of_note(start)),
            };
            (self.target, self.wants_next_probe) = (None, is_orphaned);
            let halt = self.travel(&plan, |tour, event| {
                let stop = lookout.sees(tour, event).map(Halt::Stop);
                tour.wants_next_probe |= is_orphaned;
                stop.or_else(|| tour.sight(event).map(Halt::Finding)).or_else(|| {
                    let Event::Probe { probe, who } = event else { return None };
                    match &step {
                        Some(step) if step.ends_at(tour, event, true) => {
                            Some(Halt::Stop(Cause::Step))
                        }
                        Some(step) if step.who == who => {
                            (tour.kind(probe) == ProbeKind::End).then_some(Halt::Finished)
                        }
                        _ => (is_orphaned && tour.kind(probe).starts_line())
                            .then_some(Halt::Stop(Cause::Switch)),
                    }
                })
            })?;
            match halt {
                Some(Halt::Stop(cause)) => return Ok(Arrival::Stop(cause)),
                Some(Halt::Finding(sighting)) => {
                    if let Some(cause) = self.go_to_finding(sighting)? {
                        return Ok(Arrival::Stop(cause));
                    }
                }
                Some(Halt::Finished) => {
                    let id = tuple(&self.grid.shown(self.spot.who.global_id(&self.grid.range)));
                    self.print_output();
                    self.session.link.send(Message::Log(format!("[Work-item {id} has finished]")));
                    (step, is_orphaned) = (None, true);
                }
                None => return self.conclude(),
            }
        }
    }

    /// A launch that ran in pieces runs once more in one go, since a race may span two pieces.
    fn conclude(&mut self) -> Trip<Arrival> {
        loop {
            if let Some(cause) = self.go_to_expected_line()? {
                return Ok(Arrival::Stop(cause));
            }
            let must_observe = !self.changes.is_empty() || !self.replay.can_skim();
            let verdict =
                self.replay.take_verdict().filter(|_| must_observe || self.has_skimmed_all);
            if let Some(outcome) = verdict {
                return Ok(Arrival::End(outcome));
            }
            self.rewind(0);
            let plan = |tour: &mut Tour, start| {
                if must_observe { start } else { tour.first_expected(start) }
            };
            loop {
                self.replay.listen(|_| false, None, false);
                let Some(sighting) = self.travel(&plan, |tour, event| tour.sight(event))? else {
                    break;
                };
                if let Some(cause) = self.go_to_finding(sighting)? {
                    return Ok(Arrival::Stop(cause));
                }
            }
        }
    }
}
