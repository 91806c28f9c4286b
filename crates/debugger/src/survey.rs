//! One reading from each work-item in a window of the range, as if all ran in step.

use clscope_engine::debug::{Event, ProbeKind, WorkItem};
use clscope_expression::{Expression, Result, parse};
use clscope_ir::Loc;
use clscope_report::debug::{Aspect, Cause, Reading, Survey, Window};
use rustc_hash::FxHashMap;

use crate::code;
use crate::moment::{Moment, Spot};
use crate::tour::{Tour, Trip};

/// A larger window has no room for words.
const MOST_TEXTS: usize = 4096;
/// A group that gives no reading for this long may well never end.
const MOST_IDLE_TICKS: u64 = 200_000_000;

/// An aspect, with what the chosen work-item has done so far.
enum Gauge {
    Value {
        expression: Expression,
        frame: usize,
        visits: u32,
    },
    FinalValue(Expression),
    /// How often it has come to each probe.
    Line(Vec<u32>),
    /// How many barriers it has passed.
    Barrier(u32),
}

/// A work-item that has yet to give its reading.
#[derive(Default)]
struct Subject {
    cell: usize,
    /// Of the stop's probe, or of barriers.
    visits: u32,
    trail: FxHashMap<u32, u32>,
}

#[derive(Clone)]
enum Sample {
    Value(Reading, String),
    Place(Loc, Moment),
}

impl Tour<'_, '_> {
    pub fn survey(
        &mut self,
        frame: usize,
        aspect: &Aspect,
        window: Window,
    ) -> Trip<Result<Survey>> {
        if let Err(refusal) = window.check() {
            return Ok(Err(refusal));
        }
        let grid = self.grid;
        let subjects: Vec<_> = window.samples().map(|it| grid.numbered(it?)).collect();
        let samples = match self.samples(frame, aspect, &subjects)? {
            Ok(samples) => samples,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let (mut survey, kernel) = (Survey::default(), &self.kernel);
        for sample in samples {
            let (reading, text) = match sample {
                None => (Reading::Absent, String::new()),
                Some(Sample::Value(reading, text)) => (reading, text),
                Some(Sample::Place(loc, _)) => {
                    let place = code::place(kernel, loc).unwrap_or_default();
                    let known = survey.places.iter().position(|it| *it == place);
                    let index = known.unwrap_or(survey.places.len());
                    survey.places.extend(known.is_none().then_some(place));
                    (Reading::Number(index as f64), String::new())
                }
            };
            if reading == Reading::Failed {
                survey.error.get_or_insert_with(|| text.clone());
            }
            survey.cells.push(reading);
            survey.texts.extend((subjects.len() <= MOST_TEXTS).then_some(text));
        }
        Ok(Ok(survey))
    }

    /// Goes to the place that a survey gives for this work-item.
    pub fn join(&mut self, who: WorkItem, aspect: &Aspect) -> Trip<Cause> {
        match self.samples(0, aspect, &[Some(who)])?.as_deref() {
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
        aspect: &Aspect,
        subjects: &[Option<WorkItem>],
    ) -> Trip<Result<Vec<Option<Sample>>>> {
        let here = self.spot;
        let samples = self.look_around(|tour| match tour.gauge(frame, aspect, here)? {
            Ok(gauge) => tour.follow(&gauge, here, subjects).map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        });
        samples.map(Result::flatten)
    }

    fn gauge(&mut self, frame: usize, aspect: &Aspect, here: Spot) -> Trip<Result<Gauge>> {
        let (mut trail, mut barriers) = (vec![0u32; self.kernel.probes.len()], 0);
        trail[here.probe as usize] = 1;
        self.replay.listen(|_| false, Some(here.who.item), false);
        self.replay.listen_for_waits();
        self.search_stretch(here.moment, |_, event| {
            match event {
                Event::Probe { probe, who } if who == here.who => trail[probe as usize] += 1,
                Event::Wait { who, .. } if who == here.who => barriers += 1,
                _ => {}
            }
            None::<()>
        })?;
        let visits = trail[here.probe as usize];
        Ok(match aspect {
            Aspect::Value(text) => {
                parse(text).map(|expression| Gauge::Value { expression, frame, visits })
            }
            Aspect::FinalValue(text) => parse(text).map(Gauge::FinalValue),
            Aspect::Line => Ok(Gauge::Line(trail)),
            Aspect::Barrier => Ok(Gauge::Barrier(barriers)),
        })
    }

    fn follow(
        &mut self,
        gauge: &Gauge,
        here: Spot,
        subjects: &[Option<WorkItem>],
    ) -> Trip<Vec<Option<Sample>>> {
        let subject = |(cell, who): (usize, &Option<WorkItem>)| {
            Some(((*who)?, Subject { cell, ..Subject::default() }))
        };
        let mut open: FxHashMap<_, _> = subjects.iter().enumerate().filter_map(subject).collect();
        let mut samples = vec![None; subjects.len()];
        let groups = open.keys().map(|who| who.group).collect();
        let is_armed = |probe| match gauge {
            Gauge::Value { .. } => probe == here.probe,
            Gauge::FinalValue(_) => code::ends_kernel(&self.kernel, probe),
            Gauge::Line(_) => probe == here.probe || self.kind(probe).starts_line(),
            Gauge::Barrier(_) => false,
        };
        let ends = |probe| self.kind(probe) == ProbeKind::End;
        let armed: Vec<_> =
            (0..self.kernel.probes.len() as u32).map(|it| is_armed(it) || ends(it)).collect();
        self.replay.listen(|probe| armed[probe], None, false);
        if let Gauge::Barrier(_) = gauge {
            self.replay.listen_for_waits();
        }
        let wants_text = subjects.len() <= MOST_TEXTS;
        let mut last_news = Moment::default();
        let is_stuck = self.observe(groups, |tour, event| {
            let since = last_news.max(here.moment).max(Moment { tick: 0, ..tour.moment() });
            if since.stretch == tour.stretch && tour.replay.tick() > since.tick + MOST_IDLE_TICKS {
                return Some(true);
            }
            let who = match event {
                Event::Probe { probe, who } if armed[probe as usize] => who,
                Event::Wait { who, .. } => who,
                _ => return None,
            };
            let subject = open.get_mut(&who)?;
            let sample = &mut samples[subject.cell];
            if subject.sees(tour, gauge, (event, here.probe), sample, wants_text) {
                open.remove(&who);
                last_news = tour.moment();
            }
            open.is_empty().then_some(false)
        })?;
        for subject in open.values().filter(|_| is_stuck == Some(true)) {
            samples[subject.cell].get_or_insert(Sample::Value(Reading::Unknown, String::new()));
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
            Ok((None, text)) => Sample::Value(Reading::Undefined, text),
            Ok((Some(number), text)) if number.is_nan() => Sample::Value(Reading::Nan, text),
            Ok((Some(number), text)) if number.is_infinite() => {
                Sample::Value(Reading::Infinite, text)
            }
            Ok((Some(number), text)) => Sample::Value(Reading::Number(number), text),
            Err(error) => Sample::Value(Reading::Failed, error),
        }
    }
}

impl Subject {
    /// Takes one of its own events, beside the stop's probe. Returns whether its sample is final.
    fn sees(
        &mut self,
        tour: &mut Tour,
        gauge: &Gauge,
        (event, stop): (Event, u32),
        sample: &mut Option<Sample>,
        wants_text: bool,
    ) -> bool {
        match (gauge, event) {
            (Gauge::Value { expression, frame, visits }, Event::Probe { probe, .. })
                if probe == stop =>
            {
                self.visits += 1;
                let is_due = self.visits == *visits;
                *sample = is_due.then(|| tour.measure(*frame, expression, wants_text));
                is_due
            }
            (_, Event::Probe { probe, .. }) if tour.kind(probe) == ProbeKind::End => true,
            (Gauge::FinalValue(expression), _) => {
                *sample = Some(tour.measure(0, expression, wants_text));
                true
            }
            (Gauge::Line(trail), Event::Probe { probe, .. }) => {
                let visits = *self.trail.entry(probe).and_modify(|it| *it += 1).or_insert(1);
                let place = Sample::Place(tour.kernel.probes[probe as usize].loc, tour.moment());
                let is_due = probe == stop && visits == trail[probe as usize];
                *sample = match visits <= trail[probe as usize] {
                    true => is_due.then_some(place),
                    false => sample.take().or(Some(place)),
                };
                is_due
            }
            (&Gauge::Barrier(passed), Event::Wait { loc, .. }) => {
                self.visits += 1;
                let is_due = self.visits > passed;
                *sample = is_due.then(|| Sample::Place(loc, tour.moment()));
                is_due
            }
            _ => false,
        }
    }
}
