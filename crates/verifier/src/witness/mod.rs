//! Turns the solver's model into arguments for a real launch.

mod preferences;

use std::collections::{BTreeMap, BTreeSet};

use clscope_ir::{ImageShape, Parameter, ParameterKind, Space};
use clscope_passes::Root;
use clscope_report::{ArgumentShape, BufferShape};

use crate::Problem;
use crate::objects::{Memory, Object, ObjectId, Objects};
use crate::obligations::Formula;
use crate::term::{Model, Term, Terms};
use crate::trace::Trace;

/// The largest sizes that are chosen for a buffer and a local argument of unknown size.
const LARGEST_BUFFER: u64 = 64 << 20;
const LARGEST_LOCAL: u64 = 32 << 10;
/// A chosen size is a multiple of the size of the largest type.
const ALIGN: u64 = 128;
/// With a counting background, a scalar that the model leaves open gets this value, so that loops
/// run.
const FREE_SCALAR: u64 = 16;

/// An input that may break the kernel.
#[derive(Clone, PartialEq)]
pub struct Witness {
    /// The argument for each parameter.
    pub inputs: Vec<Input>,
    /// The contents of each memory, by the number that the launch gives it.
    pub memories: BTreeMap<u32, Contents>,
}

#[derive(Clone, PartialEq)]
pub enum Input {
    Value(Vec<u8>),
    Local(u64),
    Null,
    Buffer(BufferShape),
    Image { size: [u64; 3], background: Background },
}

/// A buffer's contents, as unsigned integers of `unit` bytes. `cells` overrides the background.
#[derive(Clone, PartialEq)]
pub struct Contents {
    pub bytes: u64,
    pub unit: u64,
    pub background: Background,
    pub cells: BTreeMap<u64, u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Background {
    Every(u64),
    /// Elements count up from this value. That shows bugs which need unequal values that the model
    /// does not track.
    Counting(u64),
}

impl Background {
    fn at(self, index: u64) -> u64 {
        match self {
            Background::Every(value) => value,
            Background::Counting(from) => from + index,
        }
    }
}

impl Contents {
    pub fn to_bytes(&self) -> Vec<u8> {
        let cell = |index| self.cells.get(&index).copied().unwrap_or(self.background.at(index));
        let cells =
            (0..).map(|index| cell(index).to_le_bytes().into_iter().take(self.unit as usize));
        cells.flatten().take(self.bytes as usize).collect()
    }
}

pub struct WitnessBuilder<'a> {
    pub problem: &'a Problem<'a>,
    pub objects: &'a Objects,
    pub trace: &'a Trace,
}

/// Extracts the contents and sizes of memory from a solver's model.
struct ModelReader<'a> {
    builder: &'a WitnessBuilder<'a>,
    terms: &'a Terms,
    model: &'a Model,
    background: Background,
    /// The bytes that the kernel reads, by their offset in their memory.
    bytes: BTreeMap<Memory, BTreeMap<u64, u8>>,
    /// The end of the part of each memory that is accessed.
    ends: BTreeMap<Memory, u64>,
}

impl WitnessBuilder<'_> {
    fn capacity(&self, id: ObjectId) -> u64 {
        let object = &self.objects[id];
        let largest = if object.space == Space::Global { LARGEST_BUFFER } else { LARGEST_LOCAL };
        object.bytes.unwrap_or(largest)
    }

    /// The names of the free arguments on which a term depends.
    pub fn scalars_in(&self, terms: &Terms, term: Term) -> Vec<String> {
        let used = self.trace.scalars.iter().filter(|it| terms.mentions(term, it.2));
        let indices = BTreeSet::from_iter(used.map(|it| it.0));
        let name = |index| self.objects[self.objects.at(Root::Argument(index)).0].name.clone();
        indices.into_iter().map(name).collect()
    }

    pub fn witness(
        &self,
        terms: &Terms,
        formula: &Formula,
        model: &Model,
        background: Background,
    ) -> Witness {
        let (bytes, ends) = Default::default();
        let mut reader = ModelReader { builder: self, terms, model, background, bytes, ends };
        reader.gather(formula);
        let (mut inputs, mut memories) = (Vec::new(), BTreeMap::new());
        let parameters = self.problem.kernel.parameters.iter().zip(&self.problem.launch.arguments);
        for (index, (parameter, argument)) in (0..).zip(parameters) {
            inputs.push(reader.input(index, parameter, argument));
            for BufferShape { memory, .. } in argument.buffers() {
                memories.entry(memory).or_insert_with(|| reader.contents(memory, parameter));
            }
        }
        Witness { inputs, memories }
    }
}

impl ModelReader<'_> {
    fn gather(&mut self, formula: &Formula) {
        let WitnessBuilder { objects, trace, .. } = *self.builder;
        for (&term, &bits) in BTreeMap::from_iter(self.model) {
            let Some(&id) = self.terms.symbol_of(term).and_then(|it| trace.contents.get(&it))
            else {
                continue;
            };
            let offset = *self.terms.node(term).args.last().expect("contents take an offset");
            let offset = self.terms.evaluate(offset, self.model);
            let count = u64::from(self.terms.width(term) / 8);
            if offset.saturating_add(count) <= self.builder.capacity(id) {
                let start = objects[id].start + offset;
                let known = self.bytes.entry(objects[id].memory).or_default();
                // The first read of an address is the likeliest to see the initial contents.
                for (at, byte) in (start..start + count).zip(bits.to_le_bytes()) {
                    known.entry(at).or_insert(byte);
                }
                self.reach(id, start + count);
            }
        }
        for &(id, end) in &formula.reaches {
            let end = self.terms.evaluate(end, self.model);
            self.reach(id, end);
        }
    }

    fn reach(&mut self, id: ObjectId, end: u64) {
        let known = self.ends.entry(self.builder.objects[id].memory).or_default();
        *known = end.min(self.builder.capacity(id)).next_multiple_of(ALIGN).max(*known);
    }

    fn input(&mut self, index: u32, parameter: &Parameter, argument: &ArgumentShape) -> Input {
        let (id, _) = self.builder.objects.at(Root::Argument(index));
        match (argument, parameter.kind) {
            (ArgumentShape::Value { bytes: Some(bytes), .. }, _) => Input::Value(bytes.clone()),
            (ArgumentShape::Value { .. }, _) => Input::Value(self.value(index, id)),
            (&ArgumentShape::Local(Some(bytes)), _) => Input::Local(bytes),
            (ArgumentShape::Local(None), _) => {
                let arguments = &self.builder.problem.launch.arguments;
                let unsized_locals =
                    arguments.iter().filter(|&other| other == argument).count() as u64;
                let needed = self.ends.get(&Memory::Own(id)).copied().unwrap_or(0);
                Input::Local(needed.max((LARGEST_LOCAL / unsized_locals).next_multiple_of(ALIGN)))
            }
            (&ArgumentShape::Buffer(buffer), _) => Input::Buffer(buffer),
            (ArgumentShape::Image(_, format), ParameterKind::Image { shape, .. }) => Input::Image {
                size: format.map_or_else(|| self.image_size(id, shape), |format| format.size),
                background: self.background,
            },
            (ArgumentShape::Null | ArgumentShape::Stray | ArgumentShape::Image(..), _) => {
                Input::Null
            }
        }
    }

    fn value(&mut self, index: u32, id: ObjectId) -> Vec<u8> {
        let mut value = vec![0; self.builder.capacity(id) as usize];
        for (at, byte) in self.bytes.remove(&Memory::Own(id)).unwrap_or_default() {
            value[at as usize] = byte;
        }
        for &(_, at, word) in self.builder.trace.scalars.iter().filter(|it| it.0 == index) {
            let usual = self.background.at(FREE_SCALAR);
            let bytes = self.model.get(&word).unwrap_or(&usual).to_le_bytes();
            value.iter_mut().skip(at as usize).zip(bytes).for_each(|(old, new)| *old = new);
        }
        value
    }

    /// The image's size in the model if the bug depends on it, or else a texel for each work-item.
    fn image_size(&self, id: ObjectId, shape: ImageShape) -> [u64; 3] {
        let largest = match shape {
            ImageShape::Line | ImageShape::LineBuffer => [16384, 1, 1],
            ImageShape::LineArray | ImageShape::Plane => [2048, 2048, 1],
            ImageShape::PlaneArray | ImageShape::Volume => [256, 256, 64],
        };
        std::array::from_fn(|axis| {
            let matters =
                |&&size: &&Term| self.model.keys().any(|&it| self.terms.mentions(size, it));
            let size = match self.builder.trace.image_sizes.get(&(id, axis)).filter(matters) {
                Some(&size) => self.terms.evaluate(size, self.model),
                None => self.builder.problem.launch.global[axis].max(64),
            };
            size.min(largest[axis])
        })
    }

    fn contents(&mut self, number: u32, parameter: &Parameter) -> Contents {
        let (WitnessBuilder { problem, objects, trace }, memory) =
            (self.builder, Memory::Host(number));
        let element = match parameter.kind {
            ParameterKind::Pointer { element, .. } => element,
            ParameterKind::Value { .. } | ParameterKind::Image { .. } | ParameterKind::Sampler => 1,
        };
        let needed = self.ends.get(&memory).copied().unwrap_or(0);
        let ample = problem.launch.items().saturating_mul(2 * element).max(2 * needed).max(4096);
        let end = |(id, object): (ObjectId, &Object)| {
            let made_up = ample.min(self.builder.capacity(id)).next_multiple_of(8);
            object.start + object.bytes.unwrap_or(made_up)
        };
        let bytes = objects.within(memory).map(end).max().unwrap_or(0);
        let assumed = objects.within(memory).find_map(|(id, _)| trace.elements.get(&id));
        let (unit, background) = match (assumed, self.background) {
            (Some(&(element, _)), _) => (
                u64::from(self.terms.width(element) / 8),
                Background::Every(self.terms.evaluate(element, self.model)),
            ),
            _ if bytes % 4 != 0 => (1, Background::Every(0)),
            (_, Background::Counting(from)) => (4, Background::Counting(from + u64::from(number))),
            (_, every) => (4, every),
        };
        let mut cells = BTreeMap::new();
        for (at, byte) in self.bytes.remove(&memory).unwrap_or_default() {
            let (index, shift) = (at / unit, 8 * (at % unit));
            let cell = cells.entry(index).or_insert(background.at(index));
            *cell = *cell & !(0xff << shift) | u64::from(byte) << shift;
        }
        cells.retain(|&index, &mut value| value != background.at(index));
        Contents { bytes, unit, background, cells }
    }
}
