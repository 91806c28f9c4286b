//! Accesses outside an object, an array or an image.

use clscope_ir::Space;
use clscope_passes::Root;
use clscope_race::AccessKind;
use clscope_report::Kind;

use crate::bug::{Attempt, Bug, Case, Text, counted, deed, done_by, text};
use crate::names::Shape;

pub struct OutOfBounds(pub Attempt);

impl Bug for OutOfBounds {
    fn kind(&self) -> Kind {
        Kind::OutOfBounds
    }

    fn describe(&self, case: &Case) -> Text {
        let attempt = self.0;
        let (subject, lead, deed) = (case.subject, done_by(attempt.kind), deed(attempt.kind));
        let (whole, size) = (case.whole(subject), subject.binding.bytes);
        let is_pointer =
            matches!(subject.root, Some(Root::Null | Root::Argument(_) | Root::Field { .. }));
        if is_pointer
            && size == 0
            && subject.binding.region.is_none()
            && subject.space != Space::Local
        {
            let name = case.names.name(subject).map(|name| format!("`{name}`, "));
            let address = if subject.root == Some(Root::Null) {
                attempt.offset
            } else {
                subject.binding.start
            };
            let (what, help) = match address as i64 {
                -0xffff..=0xffff => {
                    ("a null pointer", "give the pointer some memory, or test it first")
                }
                _ => (
                    "a pointer to no memory that the device has",
                    "a kernel can reach only buffers and shared allocations, not the \
                     host's own memory",
                ),
            };
            return text(format!("{deed} {}{what}", name.unwrap_or_default()), lead, help);
        }
        let is_before = (attempt.offset as i64) < 0;
        let extent = match case.names.shape(subject, attempt.bytes) {
            Shape::Elements(element, _) if size.is_multiple_of(element) => {
                counted(size / element, "element")
            }
            _ => counted(size, "byte"),
        };
        let side = if is_before { "before the start" } else { "past the end" };
        let owner = if case.names.name(subject).is_some() {
            whole
        } else {
            format!("the {}", subject.noun())
        };
        let (first, last) =
            (attempt.offset as i64, attempt.offset.wrapping_add(attempt.bytes - 1) as i64);
        let mut note = format!("the access covers bytes {first} to {last}, and there are {size}");
        if subject.binding.start != 0 {
            note += &format!("; the kernel's pointer starts at byte {}", subject.binding.start);
        }
        Text {
            note: Some(note),
            ..text(
                format!("{deed} {}, {side} of {owner}, which has {extent}", case.part(attempt)),
                lead,
                if is_before {
                    "keep the index from going below 0"
                } else {
                    "test the index first, or make more room"
                },
            )
        }
    }
}

/// An access inside its object, but outside the array that the pointer was confined to.
pub struct PastArray {
    pub attempt: Attempt,
    /// The array's offset in the object, its size, and the size of its elements or 0.
    pub start: u64,
    pub bytes: u64,
    pub element: u64,
}

impl Bug for PastArray {
    fn kind(&self) -> Kind {
        Kind::OutOfBounds
    }

    fn describe(&self, case: &Case) -> Text {
        let PastArray { attempt, start, bytes, element } = *self;
        let element = if element == 0 { attempt.bytes } else { element };
        let index = (attempt.offset.wrapping_sub(start) as i64).div_euclid(element as i64);
        let array = case
            .names
            .element(case.subject, start, bytes)
            .map_or("an array".into(), |it| format!("`{it}`"));
        Text {
            note: Some(format!("the access lands on {}", case.part(attempt))),
            ..text(
                format!(
                    "{} element {index} of {array}, which has {}",
                    deed(attempt.kind),
                    counted(bytes / element, "element")
                ),
                done_by(attempt.kind),
                "keep the index inside its own array",
            )
        }
    }
}

pub struct OutsideImage {
    pub at: [i32; 3],
    pub writes: bool,
}

impl Bug for OutsideImage {
    fn kind(&self) -> Kind {
        Kind::OutOfBounds
    }

    fn describe(&self, case: &Case) -> Text {
        let OutsideImage { at: [x, y, z], writes } = *self;
        let kind = if writes { AccessKind::Write } else { AccessKind::Read };
        let size = case
            .subject
            .binding
            .image
            .map(|it| format!("{} x {} x {}", it.width, it.height, it.depth.max(it.layers)));
        text(
            format!(
                "{} texel ({x}, {y}, {z}) of {}, which is {}",
                deed(kind),
                case.whole(case.subject),
                size.unwrap_or_default()
            ),
            done_by(kind),
            if writes {
                "test the coordinates first"
            } else {
                "test the coordinates first, or use a sampler that clamps"
            },
        )
    }
}
