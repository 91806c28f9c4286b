//! What the program has done so far. Launches and findings outlast a run, so that the page can
//! run the program again up to one of them.

use std::collections::{HashMap, VecDeque};

use clscope_report::Severity;
use clscope_report::debug::Position;
use serde::Serialize;
use serde_json::{Value, json};

use crate::session::{Reported, report_key};
use crate::streams::OutputKind;

const MAX_OUTPUT_BYTES: usize = 256 << 10;
const MAX_LAUNCHES_PER_CALL: usize = 500;

#[derive(Default)]
pub struct RunHistory {
    pub runs: u64,
    /// The latest pieces, each with the name of its stream.
    output: VecDeque<(OutputKind, String)>,
    output_bytes: usize,
    /// How many pieces there have been, in all runs.
    pub printed: usize,
    /// Some of this run's have been dropped.
    is_output_cut: bool,
    /// There may be millions, but few shapes.
    pub launches: Vec<Launch>,
    shapes: Vec<Shape>,
    shape_numbers: HashMap<Shape, usize>,
    /// How many of the launches this run has made.
    pub reached: usize,
    pub findings: Vec<KnownFinding>,
}

#[derive(PartialEq)]
pub struct Launch {
    pub ordinal: u64,
    /// Among its kernel's.
    number: u64,
    shape: usize,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Shape {
    kernel: String,
    global_size: Vec<u64>,
    local_size: Vec<u64>,
}

pub struct KnownFinding {
    pub found: Reported,
    pub key: String,
    /// The first that had it.
    pub launch: Option<usize>,
}

impl RunHistory {
    pub fn begin_run(&mut self) {
        self.output.clear();
        (self.runs, self.reached) = (self.runs + 1, 0);
        (self.output_bytes, self.is_output_cut) = (0, false);
    }

    pub fn clear(&mut self) {
        self.launches.clear();
        self.findings.clear();
    }

    pub fn print(&mut self, stream: OutputKind, text: &str) {
        let start = text.floor_char_boundary(text.len().saturating_sub(MAX_OUTPUT_BYTES));
        let text = anstream::adapter::strip_str(&text[start..]).to_string();
        self.is_output_cut |= start > 0;
        (self.printed, self.output_bytes) = (self.printed + 1, self.output_bytes + text.len());
        self.output.push_back((stream, text));
        while self.output_bytes > MAX_OUTPUT_BYTES && self.output.len() > 1 {
            self.output_bytes -= self.output.pop_front().map_or(0, |(_, text)| text.len());
            self.is_output_cut = true;
        }
    }

    /// The pieces from this one on, as far as they are kept.
    pub fn output(&self, from: usize) -> Value {
        let first = self.printed - self.output.len();
        let pieces: Vec<_> = self.output.iter().skip(from.saturating_sub(first)).collect();
        json!({"first": first, "end": self.printed, "pieces": pieces, "is_cut": self.is_output_cut})
    }

    /// A run that goes another way than the last replaces the rest of it.
    pub fn add_launch(
        &mut self,
        Position { kernel, global_size, local_size, launch, ordinal, .. }: Position,
    ) {
        let shape = *self
            .shape_numbers
            .entry(Shape { kernel, global_size, local_size })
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

    pub fn launches_from(&self, start: usize, count: usize) -> Value {
        let all = self.launches.iter().skip(start).take(count.min(MAX_LAUNCHES_PER_CALL));
        all.map(|it| json!({"number": it.number, "shape": self.shapes[it.shape]})).collect()
    }

    /// Returns whether it is new.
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
