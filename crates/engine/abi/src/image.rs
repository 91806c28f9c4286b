//! The description of an image that generated code reads.

use clscope_builtins::image::ImageLayout;
use clscope_ir::ImageProperty;

#[repr(C)]
pub struct ImageTable {
    /// The size and the pitch in bytes along each coordinate.
    pub sizes: [u64; 3],
    pub pitches: [u64; 3],
    /// The answers to image queries, indexed by [`clscope_ir::ImageProperty`].
    pub properties: [u64; 6],
}

impl ImageTable {
    pub fn new(layout: &ImageLayout) -> ImageTable {
        use ImageProperty::*;
        let (axes, properties) =
            (layout.axes().0, [Width, Height, Depth, Layers, ChannelOrder, ChannelType]);
        ImageTable {
            sizes: axes.map(|(size, _)| size),
            pitches: axes.map(|(_, pitch)| pitch),
            properties: properties.map(|property| describe_image(layout, property)),
        }
    }
}

pub fn describe_image(layout: &ImageLayout, property: ImageProperty) -> u64 {
    match property {
        ImageProperty::Width => layout.width,
        ImageProperty::Height => layout.height,
        ImageProperty::Depth => layout.depth,
        ImageProperty::Layers => layout.layers,
        ImageProperty::ChannelOrder => layout.channel_order.into(),
        ImageProperty::ChannelType => layout.channel_type.into(),
    }
}
