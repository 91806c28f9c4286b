//! Turns the solver's model into arguments for a real launch.

use std::collections::BTreeMap;

use clscope_ir::{ParameterKind, Space};
use clscope_passes::Root;
use clscope_report::ArgumentShape;

use crate::Problem;
use crate::objects::{ObjectId, Objects};
use crate::questions::{Formula, Question};
use crate::term::{Arithmetic, Model, Term, Terms};
use crate::trace::{Concern, Trace};

/// The most bytes that a buffer of no given size is made to have.
const LARGEST_BUFFER: u64 = 64 << 20;
const LARGEST_LOCAL: u64 = 32 << 10;
/// Enough for what a loop does to memory, which the model forgets, to have happened.
const SEVERAL_PASSES: u64 = 4;
const SMALL_NUMBER: u64 = 1 << 10;

/// An input that may break the kernel, with a value for each parameter.
#[derive(Clone, PartialEq)]
pub struct Witness(pub Vec<Input>);

#[derive(Clone, PartialEq)]
pub enum Input {
    Value(Vec<u8>),
    Local(u64),
    Null,
    /// `cells` overrides the background, in unsigned integers of `unit` bytes.
    Buffer {
        bytes: u64,
        unit: u64,
        background: Background,
        cells: BTreeMap<u64, u64>,
    },
    /// The buffer of this earlier parameter.
    Same(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Background {
    Every(u64),
    /// Up from this, for a bug that needs values to differ in ways that the model can't see.
    Counting(u64),
}

pub struct Finder<'a> {
    pub problem: &'a Problem<'a>,
    pub objects: &'a Objects,
    pub trace: &'a Trace,
}

impl Finder<'_> {
    /// Why no launch file can hold an input for this launch, if none can.
    pub fn obstacle(&self) -> Option<&'static str> {
        let launch = self.problem.launch;
        let obstacle = |(index, argument): (usize, &ArgumentShape)| match argument {
            ArgumentShape::Other => Some("an image, a sampler or a stray pointer"),
            ArgumentShape::Value { pointers, .. } if !pointers.is_empty() => {
                Some("a pointer inside a struct")
            }
            ArgumentShape::Buffer(buffer) if buffer.offset != 0 => {
                Some("a pointer into the middle of an allocation")
            }
            ArgumentShape::Buffer(buffer) => {
                let overlaps = |other: &ArgumentShape| matches!(other, ArgumentShape::Buffer(other) if other.memory == buffer.memory && other != buffer);
                launch.arguments[..index]
                    .iter()
                    .any(overlaps)
                    .then_some("buffers that partly overlap")
            }
            _ => None,
        };
        match launch.arguments.iter().enumerate().find_map(obstacle) {
            None if launch.offset != [0; 3] => Some("a global offset"),
            found => found,
        }
    }

    /// The formula with extra wishes, most first. Early passes are modelled exactly, so a model
    /// that stays within them is the likeliest to be real, and small numbers are easiest to read.
    pub fn wishes(&self, terms: &mut Terms, question: Question, formula: &Formula) -> Vec<Term> {
        let term = formula.exact.unwrap_or(formula.term);
        let mut fitting = vec![term];
        for &(object, end) in &formula.reaches {
            let last = terms.with(Arithmetic::Sub, end, self.objects[object].start + 1);
            fitting.push(terms.at_most(last, self.room(object).saturating_sub(1)));
        }
        let mut alone = fitting.clone();
        if let Question::Hazard(index) = question {
            let earlier = self.trace.hazards[..index]
                .iter()
                .filter(|it| matches!(it.kind, Concern::Bounds(_)));
            alone.extend(earlier.map(|hazard| terms.not(hazard.at.guard)));
        }
        let (mut early, mut soon, mut small) = (Vec::new(), Vec::new(), Vec::new());
        let mut several = Vec::new();
        for part in terms.cone(&[term]) {
            let Some(unknown) = terms.unknown_of(part) else { continue };
            let is_pass = |it: &crate::trace::Loop| {
                it.last == unknown || terms.unknown_of(it.counter()) == Some(unknown)
            };
            if self.trace.loops.iter().any(is_pass) {
                early.push(terms.at_most(part, 1));
                soon.push(terms.at_most(part, SMALL_NUMBER));
                let few = terms.word(SEVERAL_PASSES);
                several.push(terms.ule(few, part));
            } else if let Some(&object) = self.trace.contents.get(&unknown) {
                let offset = *terms.node(part).args.last().expect("it is read at an offset");
                early.push(terms.at_most(offset, self.room(object).saturating_sub(1)));
                small.push(terms.at_most(part, SMALL_NUMBER << 10));
            } else if self.trace.scalars.iter().any(|scalar| scalar.2 == part) {
                small.push(terms.at_most(part, SMALL_NUMBER));
            }
        }
        let tiers: [&[&[Term]]; 6] = [
            &[&alone, &early, &small],
            &[&alone, &soon, &small, &several],
            &[&alone, &soon, &small],
            &[&alone, &early],
            &[&fitting, &soon],
            &[&fitting],
        ];
        let mut wishes: Vec<Term> = tiers.iter().map(|tier| terms.all(&tier.concat())).collect();
        let mut seen = rustc_hash::FxHashSet::default();
        wishes.retain(|&wish| seen.insert(wish));
        wishes
    }

    fn room(&self, id: ObjectId) -> u64 {
        let object = &self.objects[id];
        object.bytes.unwrap_or(if object.space == Space::Global {
            LARGEST_BUFFER
        } else {
            LARGEST_LOCAL
        })
    }

    pub fn witness(
        &self,
        terms: &mut Terms,
        formula: &Formula,
        model: &Model,
        background: Background,
    ) -> Witness {
        let (launch, mut inputs) = (self.problem.launch, Vec::new());
        let mut reads = BTreeMap::<ObjectId, BTreeMap<u64, u8>>::new();
        for (&term, &bits) in BTreeMap::from_iter(model) {
            let Some(&object) = terms.unknown_of(term).and_then(|it| self.trace.contents.get(&it))
            else {
                continue;
            };
            let offset = *terms.node(term).args.last().expect("it is read at an offset");
            let (offset, bytes) = (terms.evaluate(offset, model), terms.width(term) as usize / 8);
            if offset.saturating_add(bytes as u64) <= self.room(object) {
                reads
                    .entry(object)
                    .or_default()
                    .extend((offset..).zip(bits.to_le_bytes().into_iter().take(bytes)));
            }
        }
        let unsized_locals =
            launch.arguments.iter().filter(|&it| *it == ArgumentShape::Local(None)).count() as u64;
        for (index, (parameter, argument)) in
            (0..).zip(self.problem.kernel.parameters.iter().zip(&launch.arguments))
        {
            let (object, _) = self.objects.at(Root::Argument(index));
            let read = reads.remove(&object).unwrap_or_default();
            let ends = formula
                .reaches
                .iter()
                .filter(|it| it.0 == object)
                .map(|it| terms.evaluate(it.1, model));
            let needed = ends
                .chain(read.keys().map(|&at| at + 1))
                .fold(0, u64::max)
                .min(self.room(object))
                .next_multiple_of(128);
            let earlier =
                launch.arguments[..index as usize].iter().position(|other| other == argument);
            inputs.push(match (argument, parameter.kind) {
                (ArgumentShape::Value { bytes: Some(bytes), .. }, _) => Input::Value(bytes.clone()),
                (_, ParameterKind::Value { bytes }) => {
                    let mut value = vec![0; bytes as usize];
                    read.into_iter().for_each(|(at, byte)| value[at as usize] = byte);
                    for &(_, at, word) in self.trace.scalars.iter().filter(|it| it.0 == index) {
                        let bytes =
                            model.get(&word).into_iter().flat_map(|bits| bits.to_le_bytes());
                        value
                            .iter_mut()
                            .skip(at as usize)
                            .zip(bytes)
                            .for_each(|(old, new)| *old = new);
                    }
                    Input::Value(value)
                }
                (ArgumentShape::Local(bytes), _) => Input::Local(
                    bytes.unwrap_or(needed.max(LARGEST_LOCAL / unsized_locals.max(1) / 128 * 128)),
                ),
                (ArgumentShape::Buffer(_), _) if earlier.is_some() => {
                    Input::Same(earlier.unwrap_or_default())
                }
                (ArgumentShape::Buffer(buffer), ParameterKind::Pointer { element, .. }) => {
                    let ample =
                        launch.items().saturating_mul(2 * element).max(2 * needed).max(4096);
                    let bytes =
                        buffer.bytes.unwrap_or(ample.min(self.room(object)).next_multiple_of(8));
                    let (unit, background) = match self.trace.elements.get(&object) {
                        Some(&(element, _)) => (
                            u64::from(terms.width(element) / 8),
                            Background::Every(terms.evaluate(element, model)),
                        ),
                        None if bytes % 4 == 0 => match background {
                            Background::Counting(from) => {
                                (4, Background::Counting(from + u64::from(index)))
                            }
                            every => (4, every),
                        },
                        None => (1, Background::Every(0)),
                    };
                    Input::Buffer { bytes, unit, background, cells: cells(read, unit, background) }
                }
                _ => Input::Null,
            });
        }
        Witness(inputs)
    }
}

fn cells(bytes: BTreeMap<u64, u8>, unit: u64, background: Background) -> BTreeMap<u64, u64> {
    let usual = |index| match background {
        Background::Every(value) => value,
        Background::Counting(from) => from + index,
    };
    let mut cells = BTreeMap::new();
    for (at, byte) in bytes {
        let (cell, shift) = (cells.entry(at / unit).or_insert(usual(at / unit)), 8 * (at % unit));
        *cell = *cell & !(0xff << shift) | u64::from(byte) << shift;
    }
    cells.retain(|&index, &mut value| value != usual(index));
    cells
}
