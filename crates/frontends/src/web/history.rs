//! The program's launches and findings so far. They are kept when the program is run again, so that
//! the page can go back to one of them.

use std::collections::HashMap;

use clscope_report::Severity;
use clscope_report::debug::Position;

use super::protocol::{self, LaunchShape};
use crate::session::{Reported, report_key};

const MAX_LAUNCHES_PER_CALL: usize = 500;

#[derive(Default)]
pub struct RunHistory {
    pub runs: u64,
    /// A run may have millions of launches but has few shapes, so each shape is stored once.
    pub launches: Vec<Launch>,
    shapes: Vec<LaunchShape>,
    shape_numbers: HashMap<LaunchShape, usize>,
    /// How many of the known launches the current run has made.
    pub reached: usize,
    pub findings: Vec<KnownFinding>,
}

#[derive(PartialEq)]
pub struct Launch {
    pub ordinal: u64,
    /// The launch's number among those of its kernel, from 1.
    number: u64,
    shape: usize,
}

pub struct KnownFinding {
    pub found: Reported,
    pub key: String,
    /// The index of the first launch that had the finding.
    pub launch: Option<usize>,
}

impl RunHistory {
    pub fn begin_run(&mut self) {
        (self.runs, self.reached) = (self.runs + 1, 0);
    }

    pub fn clear(&mut self) {
        self.launches.clear();
        self.findings.clear();
    }

    /// If this run's launch differs from the earlier run's, the earlier run's remaining launches
    /// are dropped.
    pub fn add_launch(
        &mut self,
        Position { kernel, global_size, local_size, launch, ordinal, .. }: Position,
    ) {
        let shape = *self
            .shape_numbers
            .entry(LaunchShape { kernel, global_size, local_size })
            .or_insert_with_key(|shape| {
                self.shapes.push(shape.clone());
                self.shapes.len() - 1
            });
        let launch = Launch { ordinal, number: launch, shape };
        if self.launches.get(self.reached) != Some(&launch) {
            self.launches.truncate(self.reached);
            self.launches.push(launch);
            for finding in &mut self.findings {
                finding.launch.take_if(|index| *index >= self.reached);
            }
        }
        self.reached += 1;
    }

    pub fn index_of(&self, position: &Position) -> Option<usize> {
        self.latest(position.ordinal, &position.kernel)
    }

    fn latest(&self, ordinal: u64, kernel: &str) -> Option<usize> {
        let is_it = |it: &Launch| it.ordinal == ordinal && self.shapes[it.shape].kernel == kernel;
        self.launches[..self.reached].iter().rposition(is_it)
    }

    pub fn launches_from(&self, start: usize, count: usize) -> Vec<protocol::Launch> {
        let all = self.launches.iter().skip(start).take(count.min(MAX_LAUNCHES_PER_CALL));
        all.map(|it| protocol::Launch { number: it.number, shape: self.shapes[it.shape].clone() })
            .collect()
    }

    /// Returns whether the finding is new.
    pub fn add_finding(&mut self, found: Reported) -> bool {
        let (key, kernel) = (report_key(&found.raw), found.raw.kernel.as_deref());
        let launch = kernel.and_then(|kernel| self.latest(found.ordinal, kernel));
        let known = self.findings.iter_mut().find(|it| it.key == key);
        match known {
            Some(known) if known.launch.is_none() => (known.found, known.launch) = (found, launch),
            Some(_) => {}
            None => {
                self.findings.push(KnownFinding { found, key, launch });
                return true;
            }
        }
        false
    }

    pub fn has_error(&self) -> bool {
        self.findings.iter().any(|it| it.found.raw.severity == Severity::Error)
    }
}
