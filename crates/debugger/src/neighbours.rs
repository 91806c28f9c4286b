//! Shows other work-items as if all ran in lock step: at the same statement, in the same loop
//! iteration.

use clscope_engine::debug::{Event, ProbeKind, WorkItem};
use clscope_expression::{Expression, Result};
use clscope_report::debug::{Cause, Message, Row};

use crate::code;
use crate::driver::{Driver, Interruptible};
use crate::moment::Point;

impl Driver<'_, '_> {
    /// How often a point's work-item has reached that probe, including this time.
    fn count_visits(&mut self, here: Point) -> Interruptible<u64> {
        let mut visits = 1;
        self.replay.listen(|_| false, Some(here.who.item), false);
        self.search_batch(here.moment, |_, event| {
            visits += u64::from(event == Event::Probe { probe: here.probe, who: here.who });
            None::<()>
        })?;
        Ok(visits)
    }

    /// Goes to where another work-item reaches the current probe for the same time, or as near as
    /// it gets.
    pub fn switch(&mut self, other: WorkItem) -> Interruptible<Cause> {
        let here = self.point;
        let Some(mut visits) = self.run_muted(|driver| driver.count_visits(here))? else {
            return Ok(Cause::Pause);
        };
        self.point = here;
        self.run_up_to_group(other.group)?;
        let (mut same, mut last) = (None, None);
        let follow = |driver: &mut Self| {
            driver.rewind(other.group);
            driver.replay.listen(|_| false, Some(other.item), false);
            driver.run_until(&|_, _| other.group, |driver, event| {
                let Event::Probe { probe, who } = event else { return None };
                if who == other && probe == here.probe {
                    (same, visits) = (Some(driver.point), visits - 1);
                } else if who == other && driver.can_stop_at(probe) {
                    last = Some(driver.point);
                }
                (who == other && (visits == 0 || driver.kind(probe) == ProbeKind::End))
                    .then_some(())
            })
        };
        if self.run_muted(follow)?.is_none() {
            return Ok(Cause::Pause);
        }
        self.seek(same.or(last).unwrap_or(here).moment)?;
        let note = match same {
            _ if visits == 0 => return Ok(Cause::Switch),
            Some(_) => "[It comes to this line fewer times; this is the last]",
            None => "[It never comes to that line; this is where it ends]",
        };
        self.session.link.send(Message::Log(note.into()));
        Ok(Cause::Switch)
    }

    /// Evaluates an expression for every work-item of the current group.
    pub fn tabulate(
        &mut self,
        frame: usize,
        expression: &Expression,
        format: Option<char>,
    ) -> Interruptible<Result<Vec<Row>>> {
        let (here, grid, kernel) = (self.point, self.grid, self.kernel.clone());
        let row = |who: WorkItem| Row {
            local_id: grid.shown(who.local_id(&grid.range)),
            global_id: grid.shown(who.global_id(&grid.range)),
            value: None,
            is_here: false,
        };
        let mut rows: Vec<_> = grid.members(here.who.group).map(row).collect();
        let is_kernels_frame = code::frames(&kernel, here.probe).count() == frame + 1;
        let ends_kernel = |probe: u32| is_kernels_frame && code::ends_kernel(&kernel, probe);
        let fill_rows = |driver: &mut Self| {
            let (mut left, mut missing) =
                (vec![driver.count_visits(here)?; rows.len()], rows.len());
            driver.rewind(here.moment.batch);
            let is_wanted = |probe: u32| probe == here.probe || ends_kernel(probe);
            driver.replay.listen(|probe| is_wanted(probe as u32), None, false);
            driver.run_until(&|_, _| here.moment.batch, |driver, event| {
                if let Event::Probe { probe, who } = event
                    && who.group == here.who.group
                    && is_wanted(probe)
                    && left[usize::from(who.item)] > 0
                {
                    let left = &mut left[usize::from(who.item)];
                    *left -= u64::from(probe == here.probe);
                    let (row, is_here) = (&mut rows[usize::from(who.item)], *left == 0);
                    if is_here || probe != here.probe {
                        let value = driver.evaluate(if is_here { frame } else { 0 }, |evaluator| {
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
        Ok(self.run_and_return(fill_rows)?.map(|_| rows))
    }
}
