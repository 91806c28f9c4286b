//! Takes a launch from its start to its end, serving the front end at each stop.

use clscope_engine::{Error, Outcome};
use clscope_report::debug::{Answer, Cause, Message, Motion, Order, Position, Stop, tuple};

use crate::code;
use crate::forward::Arrival;
use crate::stops::Step;
use crate::tour::{Interruption, Tour, Trip};
use crate::watches::Watch;

type Move<'t, 'a> = Box<dyn FnOnce(&mut Tour<'t, 'a>) -> Trip<Arrival>>;

impl<'t, 'a> Tour<'t, 'a> {
    pub fn conduct(&mut self) -> Result<Outcome, Error> {
        let mut arrival = self.go_forward(None);
        loop {
            arrival = match arrival {
                Ok(Arrival::End(outcome)) => return Ok(outcome),
                Ok(Arrival::Stop(cause)) => self.serve(cause),
                Err(Interruption::Paused) => self.serve(Cause::Pause),
                Err(Interruption::Failed(error)) => return Err(error),
            }
        }
    }

    fn serve(&mut self, cause: Cause) -> Trip<Arrival> {
        (self.session.wants_pause, self.wants_next_probe, self.target) = (false, false, None);
        self.pause_from = Default::default();
        self.print_output();
        let is_at_writer = matches!(cause, Cause::Write { number: None, .. });
        let stop = self.describe(cause);
        self.session.link.send(Message::Stopped(stop.into()));
        loop {
            let answer = match self.session.link.wait().unwrap_or(Order::Move(Motion::Continue)) {
                Order::Ask { frame, question } => self.answer(frame, question)?,
                Order::Move(motion) => match self.prepare(motion, is_at_writer) {
                    Ok(go) => {
                        self.session.link.send(Message::Answer(Ok(Answer::Done)));
                        return go(self);
                    }
                    Err(refusal) => Err(refusal),
                },
                Order::Breakpoints(all) => {
                    self.session.breakpoints.replace(all);
                    continue;
                }
                Order::Pause | Order::Proceed => continue,
            };
            self.session.link.send(Message::Answer(answer));
        }
    }

    fn prepare(&mut self, motion: Motion, is_at_writer: bool) -> Result<Move<'t, 'a>, String> {
        Ok(match motion {
            Motion::Continue => Box::new(|tour| tour.go_forward(None)),
            Motion::ReverseContinue => Box::new(|tour| tour.continue_back().map(Arrival::Stop)),
            Motion::Step(stride) => {
                let step = Step::new(self, stride)?;
                Box::new(|tour| tour.go_forward(Some(step)))
            }
            Motion::ReverseStep(stride) => {
                let step = Step::new(self, stride)?;
                Box::new(|tour| tour.step_back(step).map(Arrival::Stop))
            }
            Motion::WhoWrote { frame, expression } => {
                let watch = Watch::new(self, frame, &expression)?;
                Box::new(move |tour| tour.go_to_writer(watch, is_at_writer).map(Arrival::Stop))
            }
            Motion::Switch(ids) => {
                let (grid, range) = (self.grid, self.grid.range);
                let start = grid.in_users_order(range.offset);
                let id = std::array::from_fn(|axis| ids.get(axis).copied().unwrap_or(start[axis]));
                let who = grid.find(id).filter(|_| ids.len() <= 3).ok_or_else(|| {
                    let last =
                        std::array::from_fn(|axis| range.offset[axis] + range.global[axis] - 1);
                    let [first, last] = [range.offset, last].map(|id| tuple(&grid.shown(id)));
                    format!(
                        "there is no work-item {}; global ids run from {first} to {last}",
                        tuple(&ids)
                    )
                })?;
                Box::new(move |tour| tour.switch(who).map(Arrival::Stop))
            }
        })
    }

    fn describe(&mut self, cause: Cause) -> Stop {
        let (kernel, grid, who) = (self.kernel.clone(), self.grid, self.spot.who);
        let mut frames = Vec::new();
        for (index, loc) in code::frames(&kernel, self.spot.probe).enumerate() {
            let frame = code::frame(&kernel.module().debug, &kernel.locations()[loc]);
            frames.push((frame, self.arguments(index)));
        }
        let position = Position {
            kernel: kernel.source().display_name.clone(),
            launch: self.replay.number(),
            global_id: grid.shown(who.global_id(&grid.range)),
            local_id: grid.shown(who.local_id(&grid.range)),
            group_id: grid.shown(who.group_id(&grid.range)),
            global_size: grid.shown(grid.range.global),
            local_size: grid.shown(grid.range.local),
            global_offset: grid.shown(grid.range.offset),
        };
        Stop { cause, position, frames, hits: self.session.breakpoints.counts() }
    }
}
