use clscope_builtins::image::{Coordinates, ImageLayout, Outside, supported_formats};
use clscope_ir::ImageShape;

fn row_of_four(channel_order: u32, channel_type: u32) -> ImageLayout {
    let (width, height, depth, layers, row_pitch, slice_pitch) = (4, 1, 1, 1, 64, 64);
    let shape = ImageShape::Line;
    ImageLayout {
        shape,
        channel_order,
        channel_type,
        width,
        height,
        depth,
        layers,
        row_pitch,
        slice_pitch,
    }
}

#[test]
fn what_was_read_is_written_back_unchanged() {
    let mut random = fastrand::Rng::with_seed(8);
    for (order, ty) in supported_formats().flat_map(|format| [format; 50]) {
        let layout = row_of_four(order, ty);
        let stored = layout.encode(layout.decode(random.u128(..)));
        assert_eq!(layout.encode(layout.decode(stored)), stored, "{order:#x} {ty:#x}");
        assert_eq!(stored.checked_shr(8 * layout.texel_bytes() as u32).unwrap_or(0), 0);
    }
}

#[test]
fn channels_follow_their_order() {
    let (bgra, rgb, unorm8, unorm565) = (0x10B6, 0x10B4, 0x10D2, 0x10D4);
    let decode = |layout: ImageLayout, bytes| layout.read(bytes).map(f32::from_bits);
    assert_eq!(decode(row_of_four(bgra, unorm8), &[255, 0, 51, 0]), [0.2, 0.0, 1.0, 0.0]);
    assert_eq!(decode(row_of_four(rgb, unorm565), &[0x00, 0xF8]), [1.0, 0.0, 0.0, 1.0]);
}

#[test]
fn samplers_address_and_filter() {
    let layout = row_of_four(0x10B0, 0x10DE);
    let red = |sampler, x| {
        let mut tens = |offset: u64| [(10.0 + offset as f32 * 2.5).to_bits(); 4];
        let texel = layout.sample(sampler, Coordinates::Float([x, 0.0, 0.0]), &mut tens);
        texel.map(|texel| f32::from_bits(texel[0]))
    };
    let (normalized, edge, border, repeat, mirror, linear) = (1, 2, 4, 6, 8, 0x20);
    assert_eq!(red(0, 2.9), Ok(30.0));
    assert_eq!(red(0, 4.0), Err(Outside([4, 0, 0])));
    assert_eq!(red(edge, 9.0), Ok(40.0));
    assert_eq!(red(border, -0.1), Ok(0.0));
    assert_eq!(red(border | linear, 0.0), Ok(5.0));
    assert_eq!(red(edge | linear, 1.75), Ok(22.5));
    assert_eq!(red(normalized | repeat, 1.3), Ok(20.0));
    assert_eq!(red(normalized | repeat | linear, 0.0), Ok(25.0));
    assert_eq!(red(normalized | mirror, 1.3), Ok(30.0));
}
