//! Image operations. For races, each texel counts as one address, whatever its format.

use clscope_ir::{ImageOp, ImageProperty, ImageShape, Value};

use super::state::Symbolic;
use super::{Executor, Result, SymbolKey};
use crate::objects::{Image, ObjectId};
use crate::term::{Arithmetic, Term, Varies};
use crate::trace::{AccessKind, BugKind};

/// The bits of a sampler that are all clear for `CLK_ADDRESS_NONE`.
const ADDRESS_MODE: u64 = 0xE;
/// How many bits of each coordinate go into a texel's address. If two texels share an address, a
/// proof may be lost, but no race is.
const COORDINATE_BITS: [u32; 3] = [32, 16, 16];

/// The number of coordinates of an image, with and without the index of an array's layer.
fn axes(shape: ImageShape) -> (usize, usize) {
    match shape {
        ImageShape::Line | ImageShape::LineBuffer => (1, 1),
        ImageShape::LineArray => (2, 1),
        ImageShape::Plane => (2, 2),
        ImageShape::PlaneArray => (3, 2),
        ImageShape::Volume => (3, 3),
    }
}

impl Executor<'_> {
    pub(super) fn image(&mut self, op: ImageOp, args: &[Value]) -> Result<Option<Symbolic>> {
        let pointer = self.pointer(args[0]);
        let id = self.terms.known(pointer.object).map(|id| id as ObjectId);
        let Some((id, image)) = id.and_then(|id| Some((id, self.objects[id].image?))) else {
            return Err(self.refuse("an image that is chosen as the kernel runs"));
        };
        let operands: Vec<Term> = args[1..].iter().map(|&arg| self.bits(arg)).collect();
        let (memory, (coordinates, dimensions)) = (self.objects[id].memory, axes(image.shape));
        let is_written = self.written.contains(&memory);
        let is_shared = self.terms.truth(is_written && self.objects.within(memory).count() > 1);
        self.unmodelled(is_shared, "writing memory that an image shares with another argument");
        match op {
            ImageOp::Query(property) => {
                return Ok(Some(Symbolic::Bits(self.image_property(id, image, property))));
            }
            ImageOp::Write(_) => {
                let stored = (!self.problem.uniform_writes).then(|| operands[3..].to_vec());
                self.access_texel(
                    id,
                    image,
                    &operands[..coordinates],
                    true,
                    AccessKind::Plain(stored),
                );
                return Ok(None);
            }
            ImageOp::Read(_) => {
                self.access_texel(
                    id,
                    image,
                    &operands[..coordinates],
                    false,
                    AccessKind::Plain(None),
                );
            }
            ImageOp::Sample { float_coordinates, .. } => {
                let is_written = self.terms.truth(is_written);
                self.unmodelled(is_written, "sampling an image that the kernel writes");
                let mode = self.terms.with(Arithmetic::And, operands[0], ADDRESS_MODE);
                let outside = match float_coordinates {
                    true => self.terms.truth(image.format.is_some()),
                    false => self.is_outside(image, &operands[1..=dimensions]),
                };
                let is_unaddressed = self.terms.is(mode, 0);
                let goes_outside = self.terms.and(is_unaddressed, outside);
                self.error_point(goes_outside, BugKind::Bounds(id));
                // A sampler that may have any value is taken to be one that suits the kernel.
                if !float_coordinates && self.terms.known(is_unaddressed) == Some(1) {
                    self.check_coordinates(id, image, &operands[1..=dimensions]);
                }
            }
        }
        let lane = |lane| {
            Symbolic::Bits(if is_written {
                self.arbitrary(32, Varies::ByItem)
            } else {
                let symbol = self.shared_symbol(SymbolKey::Texel(id, op, lane), 32, Varies::Never);
                self.terms.apply(symbol, &operands)
            })
        };
        Ok(Some(Symbolic::Parts((0..4).map(lane).collect())))
    }

    fn access_texel(
        &mut self,
        id: ObjectId,
        image: Image,
        at: &[Term],
        writes: bool,
        kind: AccessKind,
    ) {
        let outside = self.is_outside(image, at);
        self.error_point(outside, BugKind::Bounds(id));
        self.check_coordinates(id, image, at);
        let parts = at.iter().zip(COORDINATE_BITS);
        let parts: Vec<Term> = parts.map(|(&it, bits)| self.terms.resize(it, bits)).collect();
        let texel = self.terms.concat(&parts);
        let (place, always) =
            ([self.terms.resize(texel, 64), self.terms.word(1)], self.terms.truth(true));
        self.record(id, place, always, writes, kind);
    }

    /// Checks what can be checked of an image whose size is not given.
    fn check_coordinates(&mut self, id: ObjectId, image: Image, coordinates: &[Term]) {
        for (axis, &at) in coordinates.iter().enumerate().filter(|_| image.format.is_none()) {
            let (at, always) = (self.terms.sign_extend(at, 64), self.terms.truth(true));
            self.check_index(id, at, self.trace.image_sizes.get(&(id, axis)).copied(), always);
        }
    }

    /// Whether the coordinates are outside the image. This is false if its size is not given.
    fn is_outside(&mut self, image: Image, coordinates: &[Term]) -> Term {
        let sizes = image.format.into_iter().flat_map(|format| format.size);
        let each =
            coordinates.iter().zip(sizes).map(|(&at, size)| self.terms.at_most(at, size - 1));
        let each: Vec<Term> = each.collect();
        let inside = self.terms.all(&each);
        self.terms.not(inside)
    }

    fn image_property(&mut self, id: ObjectId, image: Image, property: ImageProperty) -> Term {
        let axis = match (property, image.format) {
            (ImageProperty::Width, _) => 0,
            (ImageProperty::Height, _) => 1,
            (ImageProperty::Depth, _) => 2,
            (ImageProperty::Layers, _) => axes(image.shape).0 - 1,
            (ImageProperty::ChannelOrder, Some(it)) => {
                return self.terms.word(it.channel_order.into());
            }
            (ImageProperty::ChannelType, Some(it)) => {
                return self.terms.word(it.channel_type.into());
            }
            (ImageProperty::ChannelOrder | ImageProperty::ChannelType, None) => {
                let symbol = self.shared_symbol(SymbolKey::Format(id, property), 64, Varies::Never);
                return self.terms.apply(symbol, &[]);
            }
        };
        if let Some(format) = image.format {
            return self.terms.word(format.size[axis]);
        }
        *self.trace.image_sizes.entry((id, axis)).or_insert_with(|| {
            let largest_index = self.terms.fresh(COORDINATE_BITS[axis].min(30), Varies::Never, &[]);
            let largest_index = self.terms.resize(largest_index, 64);
            self.terms.with(Arithmetic::Add, largest_index, 1)
        })
    }
}
