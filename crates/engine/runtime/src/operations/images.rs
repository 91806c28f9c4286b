//! Reads and writes texels, as checked accesses to the image's memory.

use clscope_abi::{Scalar, describe_image};
use clscope_analysis::copy_unit;
use clscope_builtins::image::{Coordinates, ImageLayout, Outside};
use clscope_findings::bugs::OutsideImage;
use clscope_ir::ImageOp;
use clscope_race::AccessKind;

use crate::checker::{Checker, Extent, Place, Position};
use crate::operands::{Operands, Pointer};

pub(crate) fn image(checker: &mut Checker, here: Position, op: ImageOp, operands: &mut Operands) {
    let image = operands.pointer();
    let layout = checker.memory.object(image.object).1.info.binding.image;
    let texel =
        layout.and_then(|layout| image_operation(checker, here, op, &image, &layout, operands));
    (0..4).for_each(|lane| checker.context.answer(lane, texel.unwrap_or_default()[lane]));
}

fn image_operation(
    checker: &mut Checker,
    here: Position,
    op: ImageOp,
    image: &Pointer,
    layout: &ImageLayout,
    operands: &mut Operands,
) -> Option<[Scalar; 4]> {
    if let ImageOp::Query(property) = op {
        return Some([Scalar::defined(describe_image(layout, property)); 4]);
    }
    let sampler = matches!(op, ImageOp::Sample { .. }).then(|| operands.scalar().value as u32);
    let position = [(); 3].map(|()| operands.scalar());
    let writes = matches!(op, ImageOp::Write(_));
    if let Some(undefined) = position.iter().find(|it| it.origin != 0) {
        checker.check_address(here, undefined.origin, !writes).then_some(())?;
    }
    let whole = position.map(|it| it.value as i32);
    let mut origin = 0;
    let outcome = match (op, sampler) {
        (ImageOp::Sample { float_coordinates, .. }, Some(sampler)) => {
            let fractions = Coordinates::Float(position.map(|it| f32::from_bits(it.value as u32)));
            let at = if float_coordinates { fractions } else { Coordinates::Integer(whole) };
            layout.sample(sampler, at, &mut |offset| {
                read_texel(checker, here, image, layout, offset, &mut origin)
            })
        }
        _ => layout.texel_offset(whole).ok_or(Outside(whole)).map(|offset| match op {
            ImageOp::Write(_) => {
                write_texel(
                    checker,
                    here,
                    image,
                    layout,
                    offset,
                    [(); 4].map(|()| operands.scalar()),
                );
                [0; 4]
            }
            _ => read_texel(checker, here, image, layout, offset, &mut origin),
        }),
    };
    let outside = |Outside(at)| {
        checker.report_dropped(here, image.object, OutsideImage { at, writes }, None, !writes);
    };
    // An undefined texel keeps its origin, so that writing it out unchanged counts as a plain copy.
    let bits = if origin == 0 { 0 } else { u64::MAX };
    Some(outcome.map_err(outside).ok()?.map(|lane| Scalar { value: lane.into(), bits, origin }))
}

fn texel_parts(
    checker: &mut Checker,
    here: Position,
    at: Pointer,
    bytes: u64,
    kind: AccessKind,
) -> (impl Iterator<Item = Place> + use<>, u64) {
    let (place, unit) =
        (checker.locate(here, &at, Extent::new(bytes, 1), kind), copy_unit(8, Some(bytes)));
    let parts = place
        .into_iter()
        .flat_map(move |place| (0..bytes).step_by(unit as usize).map(move |at| place.plus(at)));
    (parts, unit)
}

fn read_texel(
    checker: &mut Checker,
    here: Position,
    image: &Pointer,
    layout: &ImageLayout,
    offset: u64,
    origin: &mut u32,
) -> [u32; 4] {
    let (parts, unit) =
        texel_parts(checker, here, image.plus(offset), layout.texel_bytes(), AccessKind::Read);
    let mut stored = 0;
    for (index, place) in (0..).zip(parts) {
        let part = checker.read(here, place, unit);
        stored |= u128::from(part.value) << (8 * unit * index);
        *origin = part.origin.max(*origin);
    }
    layout.decode(stored)
}

fn write_texel(
    checker: &mut Checker,
    here: Position,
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
        texel_parts(checker, here, image.plus(offset), layout.texel_bytes(), AccessKind::Write);
    for (index, place) in (0..).zip(parts) {
        let value = (encoded >> (8 * unit * index)) as u64;
        checker.write(here, place, unit, Scalar { value, bits, origin }, false);
    }
}
