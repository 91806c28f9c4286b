//! Finds where memory differs from what the real device left in it.

use clscope_opencl_client::Class;
use serde::{Deserialize, Serialize};

use crate::{Element, Memory, MemoryKind};

const MAX_EXAMPLES: usize = 5;

/// Floats agree within `absolute + relative * |real|`, and any two NaNs agree.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
    /// The type to assume for memory whose type the capture does not record.
    pub assumed: Option<Element>,
}

/// The result of comparing one launch's memory.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Comparison {
    pub differences: Vec<Difference>,
    /// Floats that differ by no more than the tolerance.
    pub tolerated: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Difference {
    pub memory: String,
    /// None if the type is unknown, so that bytes were compared.
    pub element: Option<Element>,
    pub elements: u64,
    pub differing: u64,
    /// The first few differences, each as an index such as `[3][1]`, the real device's value, and
    /// ours.
    pub examples: Vec<[String; 3]>,
    /// For floats, the largest difference, unless it is among the examples.
    pub worst: Option<[String; 3]>,
}

impl Comparison {
    pub(crate) fn add(&mut self, memory: &Memory, real: &[u8], ours: &[u8], limit: Tolerance) {
        let is_image = matches!(memory.kind, MemoryKind::Image(_));
        let assumed =
            limit.assumed.filter(|it| !is_image && memory.size.is_multiple_of(it.bytes()));
        let known = memory.element.or(assumed);
        let (element, shape) =
            (known.unwrap_or(Element::Uchar), Memory { element: known, ..memory.clone() }.shape());
        let pairs = real.chunks(element.bytes()).zip(ours.chunks(element.bytes()));
        let elements = pairs.len() as u64;
        let (mut differing, mut first, mut worst) = (0, Vec::new(), None::<(f64, usize)>);
        for (index, (real, ours)) in pairs.enumerate().filter(|(_, (real, ours))| real != ours) {
            if let Some((real, ours)) = element.float(real).zip(element.float(ours)) {
                let error = (real - ours).abs();
                let allowed = limit.absolute + limit.relative * real.abs();
                if real.is_nan() && ours.is_nan() || error.is_finite() && error <= allowed {
                    self.tolerated += 1;
                    continue;
                }
                if worst.is_none_or(|(largest, _)| error.total_cmp(&largest).is_gt()) {
                    worst = Some((error, index));
                }
            }
            differing += 1;
            first.extend((first.len() < MAX_EXAMPLES).then_some(index));
        }
        let example = |index: usize| {
            let show = |all: &[u8]| show(element, &all[index * element.bytes()..]);
            [subscripts(index, &shape), show(real), show(ours)]
        };
        if differing > 0 {
            self.differences.push(Difference {
                memory: memory.name.clone(),
                element: known,
                worst: worst.map(|it| it.1).filter(|index| !first.contains(index)).map(example),
                examples: first.into_iter().map(example).collect(),
                elements,
                differing,
            });
        }
    }
}

fn show(element: Element, bytes: &[u8]) -> String {
    match (element.float(bytes), element.class()) {
        (Some(value), _) if element == Element::Double => format!("{value:?}"),
        (Some(value), _) => format!("{:?}", value as f32),
        (None, Class::Signed) => element.signed(bytes).to_string(),
        (None, _) => element.unsigned(bytes).to_string(),
    }
}

fn subscripts(mut index: usize, shape: &[usize]) -> String {
    shape.iter().rev().fold(String::new(), |inner, &size| {
        let text = format!("[{}]{inner}", index % size);
        index /= size;
        text
    })
}
