//! Reads and writes texels, as checked accesses to the image's memory.

use clscope_builtins::image::{Coordinates, ImageLayout, Outside};
use clscope_ir::{ImageOp, ImageProperty};

use super::access::{Extent, Place};
use super::group::{Group, Here};
use super::operands::{Operands, Pointer, Scalar};
use crate::abi::ImageTable;
use crate::findings::{Bug, Use};
use crate::kernel::unit;
use crate::race::AccessKind;

impl Group<'_> {
    pub(super) fn image(&mut self, here: Here, op: ImageOp, operands: &mut Operands) {
        let image = operands.pointer();
        let layout = self.object(image.object).1.subject.binding.image;
        let texel =
            layout.and_then(|layout| self.image_operation(here, op, &image, &layout, operands));
        (0..4).for_each(|lane| self.answer(lane, texel.unwrap_or_default()[lane]));
    }

    fn image_operation(
        &mut self,
        here: Here,
        op: ImageOp,
        image: &Pointer,
        layout: &ImageLayout,
        operands: &mut Operands,
    ) -> Option<[Scalar; 4]> {
        if let ImageOp::Query(property) = op {
            return Some([Scalar::defined(describe(layout, property)); 4]);
        }
        let sampler = matches!(op, ImageOp::Sample { .. }).then(|| operands.scalar().value as u32);
        let position = [(); 3].map(|()| operands.scalar());
        if let Some(undefined) = position.iter().find(|it| it.origin != 0) {
            self.report_undefined(here, undefined.origin, Use::Address);
            return None;
        }
        let whole = position.map(|it| it.value as i32);
        let mut origin = 0;
        let outcome = match (op, sampler) {
            (ImageOp::Sample { float_coordinates, .. }, Some(sampler)) => {
                let fractions =
                    Coordinates::Float(position.map(|it| f32::from_bits(it.value as u32)));
                let at = if float_coordinates { fractions } else { Coordinates::Integer(whole) };
                layout.sample(sampler, at, &mut |offset| {
                    self.read_texel(here, image, layout, offset, &mut origin)
                })
            }
            _ => layout.texel_offset(whole).ok_or(Outside(whole)).map(|offset| match op {
                ImageOp::Write(_) => {
                    self.write_texel(
                        here,
                        image,
                        layout,
                        offset,
                        [(); 4].map(|()| operands.scalar()),
                    );
                    [0; 4]
                }
                _ => self.read_texel(here, image, layout, offset, &mut origin),
            }),
        };
        let outside = |Outside(at)| {
            self.report(
                here,
                image.object,
                Bug::OutsideImage { at, writes: matches!(op, ImageOp::Write(_)) },
            );
            self.poison(here.item);
        };
        // A texel that is only passed on is a plain copy.
        let bits = if origin == 0 { 0 } else { u64::MAX };
        Some(outcome.map_err(outside).ok()?.map(|lane| Scalar { value: lane.into(), bits, origin }))
    }

    fn texel_parts(
        &mut self,
        here: Here,
        at: Pointer,
        bytes: u64,
        kind: AccessKind,
    ) -> (impl Iterator<Item = Place> + use<>, u64) {
        let (place, unit) =
            (self.locate(here, &at, Extent::new(bytes, 1), kind), unit(8, Some(bytes)));
        let parts = place
            .into_iter()
            .flat_map(move |place| (0..bytes).step_by(unit as usize).map(move |at| place.plus(at)));
        (parts, unit)
    }

    fn read_texel(
        &mut self,
        here: Here,
        image: &Pointer,
        layout: &ImageLayout,
        offset: u64,
        origin: &mut u32,
    ) -> [u32; 4] {
        let (parts, unit) =
            self.texel_parts(here, image.plus(offset), layout.texel_bytes(), AccessKind::Read);
        let mut stored = 0;
        for (index, place) in (0..).zip(parts) {
            let part = self.read(here, place, unit);
            stored |= u128::from(part.value) << (8 * unit * index);
            *origin = part.origin.max(*origin);
        }
        layout.decode(stored)
    }

    fn write_texel(
        &mut self,
        here: Here,
        image: &Pointer,
        layout: &ImageLayout,
        offset: u64,
        texel: [Scalar; 4],
    ) {
        // A lane that the format has no channel for may be undefined.
        let is_stored = |lane: usize| {
            layout.encode(std::array::from_fn(|it| if it == lane { 0x3f80_0001 } else { 0 })) != 0
        };
        let undefined = (0..4).find(|&lane| texel[lane].origin != 0 && is_stored(lane));
        let (origin, bits) = undefined.map_or((0, 0), |lane| (texel[lane].origin, u64::MAX));
        let encoded = layout.encode(texel.map(|lane| lane.value as u32));
        let (parts, unit) =
            self.texel_parts(here, image.plus(offset), layout.texel_bytes(), AccessKind::Write);
        for (index, place) in (0..).zip(parts) {
            let value = (encoded >> (8 * unit * index)) as u64;
            self.write(here, place, unit, Scalar { value, bits, origin }, false);
        }
    }
}

impl ImageTable {
    pub(super) fn new(layout: &ImageLayout) -> ImageTable {
        use ImageProperty::*;
        let (axes, properties) =
            (layout.axes().0, [Width, Height, Depth, Layers, ChannelOrder, ChannelType]);
        ImageTable {
            sizes: axes.map(|(size, _)| size),
            pitches: axes.map(|(_, pitch)| pitch),
            properties: properties.map(|property| describe(layout, property)),
        }
    }
}

pub(crate) fn describe(layout: &ImageLayout, property: ImageProperty) -> u64 {
    match property {
        ImageProperty::Width => layout.width,
        ImageProperty::Height => layout.height,
        ImageProperty::Depth => layout.depth,
        ImageProperty::Layers => layout.layers,
        ImageProperty::ChannelOrder => layout.channel_order.into(),
        ImageProperty::ChannelType => layout.channel_type.into(),
    }
}
