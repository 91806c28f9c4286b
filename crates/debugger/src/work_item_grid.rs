//! Takes one reading from each work-item in a window of the range, as if all ran in lock step.

use clscope_engine::debug::{Event, ProbeKind, WorkItem};
use clscope_expression::{Expression, Result, parse};
use clscope_ir::Loc;
use clscope_report::debug::{Cause, GridValue, Property, Window, WorkItemGrid};
use rustc_hash::FxHashMap;

use crate::code;
use crate::driver::{Driver, Interruptible};
use crate::moment::{Moment, Point};

/// Readings come with their text only in a window of at most this many cells.
const MAX_TEXTS: usize = 4096;
/// A group that gives no reading for this many ticks is taken to be stuck.
const MAX_IDLE_TICKS: u64 = 200_000_000;

/// What to read from each work-item, with how far the current work-item has got.
enum Measurement {
    Value {
        expression: Expression,
        frame: usize,
        visits: u32,
    },
    FinalValue(Expression),
    /// How often the current work-item has reached each probe.
    Line(Vec<u32>),
    /// How many barriers the current work-item has passed.
    Barrier(u32),
}

/// The progress of a work-item that has yet to give its reading.
#[derive(Default)]
struct Tracker {
    cell: usize,
    /// How often the work-item has reached the stop's probe, or how many barriers it has reached.
    visits: u32,
    visit_counts: FxHashMap<u32, u32>,
}

#[derive(Clone)]
enum Sample {
    Value(GridValue, String),
    Place(Loc, Moment),
}

impl Driver<'_, '_> {
    pub fn work_item_grid(
        &mut self,
        frame: usize,
        property: &Property,
        window: Window,
    ) -> Interruptible<Result<WorkItemGrid>> {
        if let Err(refusal) = window.check() {
            return Ok(Err(refusal));
        }
        let grid = self.grid;
        let work_items: Vec<_> = window.samples().map(|it| grid.numbered(it?)).collect();
        let samples = match self.samples(frame, property, &work_items)? {
            Ok(samples) => samples,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let (mut readings, kernel) = (WorkItemGrid::default(), &self.kernel);
        for sample in samples {
            let (reading, text) = match sample {
                None => (GridValue::Absent, String::new()),
                Some(Sample::Value(reading, text)) => (reading, text),
                Some(Sample::Place(loc, _)) => {
                    let place = code::place(kernel, loc).unwrap_or_default();
                    let known = readings.places.iter().position(|it| *it == place);
                    let index = known.unwrap_or(readings.places.len());
                    readings.places.extend(known.is_none().then_some(place));
                    (GridValue::Number(index as f64), String::new())
                }
            };
            if reading == GridValue::Failed {
                readings.error.get_or_insert_with(|| text.clone());
            }
            readings.cells.push(reading);
            readings.texts.extend((work_items.len() <= MAX_TEXTS).then_some(text));
        }
        Ok(Ok(readings))
    }

    /// Goes to the place that this work-item's reading of `property` names.
    pub fn join(&mut self, who: WorkItem, property: &Property) -> Interruptible<Cause> {
        match self.samples(0, property, &[Some(who)])?.as_deref() {
            Ok(&[Some(Sample::Place(_, moment))]) => {
                self.go_to_bookmark(moment.bookmark(who, false))
            }
            Ok(_) => self.switch(who),
            Err(_) => Ok(Cause::Pause),
        }
    }

    fn samples(
        &mut self,
        frame: usize,
        property: &Property,
        work_items: &[Option<WorkItem>],
    ) -> Interruptible<Result<Vec<Option<Sample>>>> {
        let here = self.point;
        let samples =
            self.run_and_return(|driver| match driver.measurement(frame, property, here)? {
                Ok(measurement) => driver.collect_samples(&measurement, here, work_items).map(Ok),
                Err(refusal) => Ok(Err(refusal)),
            });
        samples.map(Result::flatten)
    }

    fn measurement(
        &mut self,
        frame: usize,
        property: &Property,
        here: Point,
    ) -> Interruptible<Result<Measurement>> {
        let (mut visit_counts, mut barriers) = (vec![0u32; self.kernel.probes.len()], 0);
        visit_counts[here.probe as usize] = 1;
        self.replay.listen(|_| false, Some(here.who.item), false);
        self.replay.listen_for_waits();
        self.search_batch(here.moment, |_, event| {
            match event {
                Event::Probe { probe, who } if who == here.who => visit_counts[probe as usize] += 1,
                Event::Wait { who, .. } if who == here.who => barriers += 1,
                _ => {}
            }
            None::<()>
        })?;
        let visits = visit_counts[here.probe as usize];
        Ok(match property {
            Property::Value(text) => {
                parse(text).map(|expression| Measurement::Value { expression, frame, visits })
            }
            Property::FinalValue(text) => parse(text).map(Measurement::FinalValue),
            Property::Line => Ok(Measurement::Line(visit_counts)),
            Property::Barrier => Ok(Measurement::Barrier(barriers)),
        })
    }

    fn collect_samples(
        &mut self,
        measurement: &Measurement,
        here: Point,
        work_items: &[Option<WorkItem>],
    ) -> Interruptible<Vec<Option<Sample>>> {
        let tracker = |(cell, who): (usize, &Option<WorkItem>)| {
            Some(((*who)?, Tracker { cell, ..Tracker::default() }))
        };
        let mut trackers: FxHashMap<_, _> =
            work_items.iter().enumerate().filter_map(tracker).collect();
        let mut samples = vec![None; work_items.len()];
        let groups = trackers.keys().map(|who| who.group).collect();
        let is_enabled = |probe| match measurement {
            Measurement::Value { .. } => probe == here.probe,
            Measurement::FinalValue(_) => code::ends_kernel(&self.kernel, probe),
            Measurement::Line(_) => probe == here.probe || self.kind(probe).starts_line(),
            Measurement::Barrier(_) => false,
        };
        let ends = |probe| self.kind(probe) == ProbeKind::End;
        let enabled: Vec<_> =
            (0..self.kernel.probes.len() as u32).map(|it| is_enabled(it) || ends(it)).collect();
        self.replay.listen(|probe| enabled[probe], None, false);
        if let Measurement::Barrier(_) = measurement {
            self.replay.listen_for_waits();
        }
        let wants_text = work_items.len() <= MAX_TEXTS;
        let mut last_reading = Moment::default();
        let is_stuck = self.observe(groups, |driver, event| {
            let since = last_reading.max(here.moment).max(Moment { tick: 0, ..driver.moment() });
            if since.batch == driver.batch && driver.replay.tick() > since.tick + MAX_IDLE_TICKS {
                return Some(true);
            }
            let who = match event {
                Event::Probe { probe, who } if enabled[probe as usize] => who,
                Event::Wait { who, .. } => who,
                _ => return None,
            };
            let tracker = trackers.get_mut(&who)?;
            let sample = &mut samples[tracker.cell];
            if tracker.record(driver, measurement, (event, here.probe), sample, wants_text) {
                trackers.remove(&who);
                last_reading = driver.moment();
            }
            trackers.is_empty().then_some(false)
        })?;
        for tracker in trackers.values().filter(|_| is_stuck == Some(true)) {
            samples[tracker.cell].get_or_insert(Sample::Value(GridValue::Unknown, String::new()));
        }
        Ok(samples)
    }

    fn measure(&mut self, frame: usize, expression: &Expression, wants_text: bool) -> Sample {
        let measured = self.evaluate(frame, |evaluator| {
            let value = evaluator.evaluate(expression)?;
            let text = if wants_text { evaluator.show(&value, None)? } else { String::new() };
            Ok((evaluator.magnitude(value)?, text))
        });
        match measured {
            Ok((None, text)) => Sample::Value(GridValue::Undefined, text),
            Ok((Some(number), text)) if number.is_nan() => Sample::Value(GridValue::Nan, text),
            Ok((Some(number), text)) if number.is_infinite() => {
                Sample::Value(GridValue::Infinite, text)
            }
            Ok((Some(number), text)) => Sample::Value(GridValue::Number(number), text),
            Err(error) => Sample::Value(GridValue::Failed, error),
        }
    }
}

impl Tracker {
    /// Records one of this work-item's events. `stop` is the current probe. Returns whether the
    /// sample is final.
    fn record(
        &mut self,
        driver: &mut Driver,
        measurement: &Measurement,
        (event, stop): (Event, u32),
        sample: &mut Option<Sample>,
        wants_text: bool,
    ) -> bool {
        match (measurement, event) {
            (Measurement::Value { expression, frame, visits }, Event::Probe { probe, .. })
                if probe == stop =>
            {
                self.visits += 1;
                let is_due = self.visits == *visits;
                *sample = is_due.then(|| driver.measure(*frame, expression, wants_text));
                is_due
            }
            (_, Event::Probe { probe, .. }) if driver.kind(probe) == ProbeKind::End => true,
            (Measurement::FinalValue(expression), _) => {
                *sample = Some(driver.measure(0, expression, wants_text));
                true
            }
            (Measurement::Line(visit_counts), Event::Probe { probe, .. }) => {
                let visits = *self.visit_counts.entry(probe).and_modify(|it| *it += 1).or_insert(1);
                let place =
                    Sample::Place(driver.kernel.probes[probe as usize].loc, driver.moment());
                let is_due = probe == stop && visits == visit_counts[probe as usize];
                *sample = match visits <= visit_counts[probe as usize] {
                    true => is_due.then_some(place),
                    false => sample.take().or(Some(place)),
                };
                is_due
            }
            (&Measurement::Barrier(passed), Event::Wait { loc, .. }) => {
                self.visits += 1;
                let is_due = self.visits > passed;
                *sample = is_due.then(|| Sample::Place(loc, driver.moment()));
                is_due
            }
            _ => false,
        }
    }
}
