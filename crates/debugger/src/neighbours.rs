//! Other work-items, as if all ran in step: each at the same statement, for the same time round.

use clscope_engine::debug::{Event, ProbeKind, WorkItem};
use clscope_expression::{Expression, Result};
use clscope_report::debug::{Cause, Message, Row};

use crate::code;
use crate::moment::Spot;
use crate::tour::{Tour, Trip};

impl Tour<'_, '_> {
    /// How often the work-item has come to its probe, this time included.
    fn count_visits(&mut self, here: Spot) -> Trip<u64> {
        let mut visits = 1;
        self.replay.listen(|_| false, Some(here.who.item), false);
        self.search_stretch(here.moment, |_, event| {
            visits += u64::from(event == Event::Probe { probe: here.probe, who: here.who });
            None::<()>
        })?;
        Ok(visits)
    }

    pub fn switch(&mut self, other: WorkItem) -> Trip<Cause> {
        let here = self.spot;
        let Some(mut visits) = self.explore(|tour| tour.count_visits(here))? else {
            return Ok(Cause::Pause);
        };
        self.spot = here;
        self.approach(other.group)?;
        let (mut same, mut last) = (None, None);
        let follow = |tour: &mut Self| {
            tour.rewind(other.group);
            tour.replay.listen(|_| false, Some(other.item), false);
            tour.travel(&|_, _| other.group, |tour, event| {
                let Event::Probe { probe, who } = event else { return None };
                if who == other && probe == here.probe {
                    (same, visits) = (Some(tour.spot), visits - 1);
                } else if who == other && tour.can_stop_at(probe) {
                    last = Some(tour.spot);
                }
                (who == other && (visits == 0 || tour.kind(probe) == ProbeKind::End)).then_some(())
            })
        };
        if self.explore(follow)?.is_none() {
            return Ok(Cause::Pause);
        }
        self.seek(same.or(last).unwrap_or(here).moment)?;
        let news = match same {
            _ if visits == 0 => return Ok(Cause::Switch),
            Some(_) => "[It comes to this line fewer times; this is the last]",
            None => "[It never comes to that line; this is where it ends]",
        };
        self.session.link.send(Message::Log(news.into()));
        Ok(Cause::Switch)
    }

    pub fn tabulate(
        &mut self,
        frame: usize,
        expression: &Expression,
        format: Option<char>,
    ) -> Trip<Result<Vec<Row>>> {
        let (here, grid, kernel) = (self.spot, self.grid, self.kernel.clone());
        let row = |who: WorkItem| Row {
            local_id: grid.shown(who.local_id(&grid.range)),
            global_id: grid.shown(who.global_id(&grid.range)),
            value: None,
            is_here: false,
        };
        let mut rows: Vec<_> = grid.members(here.who.group).map(row).collect();
        let is_kernels_frame = code::frames(&kernel, here.probe).count() == frame + 1;
        let ends_kernel = |probe: u32| is_kernels_frame && code::ends_kernel(&kernel, probe);
        let survey = |tour: &mut Self| {
            let (mut left, mut missing) = (vec![tour.count_visits(here)?; rows.len()], rows.len());
            tour.rewind(here.moment.stretch);
            let is_wanted = |probe: u32| probe == here.probe || ends_kernel(probe);
            tour.replay.listen(|probe| is_wanted(probe as u32), None, false);
            tour.travel(&|_, _| here.moment.stretch, |tour, event| {
                if let Event::Probe { probe, who } = event
                    && who.group == here.who.group
                    && is_wanted(probe)
                    && left[usize::from(who.item)] > 0
                {
                    let left = &mut left[usize::from(who.item)];
                    *left -= u64::from(probe == here.probe);
                    let (row, is_here) = (&mut rows[usize::from(who.item)], *left == 0);
                    if is_here || probe != here.probe {
                        let value = tour.evaluate(if is_here { frame } else { 0 }, |evaluator| {
                            evaluator
                                .evaluate(expression)
                                .and_then(|it| evaluator.show(&it, format))
                        });
                        let value = if is_here {
                            Some(value.unwrap_or_else(|it| format!("<{it}>")))
                        } else {
                            value.ok()
                        };
                        (row.value, row.is_here) = (value, is_here);
                        missing -= usize::from(is_here);
                    }
                }
                (missing == 0 || event == Event::Finished(here.who.group)).then_some(())
            })
        };
        Ok(self.look_around(survey)?.map(|_| rows))
    }
}
