//! Reading, writing, copying and filling images.

use clscope_builtins::image::ImageLayout;
use clscope_ir::ImageShape;

use super::copy::{Direction, Triple, offset_of, span};
use super::enqueue::{Enqueue, Events, NewEvent};
use super::image::{grid, host_pitches};
use super::memory::check_range;
use super::prelude::*;
use crate::core::transfer::{Action, Extent, Place};

/// A box of an image's texels.
pub struct Texels {
    pub layout: ImageLayout,
    pub place: Place,
    pub extent: Extent,
}

impl Texels {
    pub fn new(
        command: &Enqueue,
        image: Handle<Memory>,
        origin: Triple,
        region: Triple,
    ) -> Result<Texels> {
        let image = command.memory(image)?;
        let Some(layout) = image.image else {
            fail!(CL_INVALID_MEM_OBJECT, "a buffer is given for an image")
        };
        let (origin, region) = (origin.required("origin")?, region.required("region")?);
        let (sizes, pitches) = grid(&layout);
        let fits = |axis: usize| {
            region[axis] > 0 && origin[axis].saturating_add(region[axis]) <= sizes[axis]
        };
        ensure!(
            (0..3).all(fits),
            CL_INVALID_VALUE,
            "the region {region:?} at {origin:?} is empty, or leaves the image's {sizes:?}"
        );
        let in_bytes = |[x, y, z]: [u64; 3]| [x * layout.texel_bytes(), y, z];
        let place = image.place(offset_of(in_bytes(origin), pitches), pitches);
        Ok(Texels { layout, place, extent: in_bytes(region) })
    }

    /// The place in a buffer that holds these texels with no padding.
    fn packed_in(&self, buffer: &Arc<Memory>, offset: u64) -> Result<Place> {
        let image = self.place.owner.as_ref().and_then(|image| image.parent.as_ref());
        let is_own = image.is_some_and(|parent| Arc::ptr_eq(parent, buffer));
        ensure!(!is_own, CL_INVALID_MEM_OBJECT, "the image was made from this buffer");
        let pitches = [self.extent[0], self.extent[0] * self.extent[1]];
        check_range(buffer, offset, span(self.extent, pitches))?;
        Ok(buffer.place(offset, pitches))
    }
}

same_signature! {
    direction {
        clEnqueueReadImage => Direction::Read(CL_COMMAND_READ_IMAGE),
        clEnqueueWriteImage => Direction::Write(CL_COMMAND_WRITE_IMAGE),
    }
    fn(
        queue: Handle<Queue>,
        image: Handle<Memory>,
        blocking: cl_bool,
        origin: Triple,
        region: Triple,
        row: u64,
        slice: u64,
        host: Address,
        count: u32,
        events: Events,
        event: NewEvent,
    ) -> Result {
        let command = Enqueue::new(queue, count, events, event)?.blocking(blocking);
        let Texels { layout, place, extent } = Texels::new(&command, image, origin, region)?;
        let Some([row, slice]) = host_pitches(layout.shape, extent, [row, slice]) else {
            fail!(CL_INVALID_VALUE, "the pitches {row} and {slice} are too small for the region")
        };
        let row = if layout.shape == ImageShape::LineArray { slice } else { row };
        command.exchange(direction, place, (host, [row, slice]), extent)
    }
}

pub fn clEnqueueCopyImage(
    queue: Handle<Queue>,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_origin: Triple,
    to_origin: Triple,
    region: Triple,
    count: u32,
    events: Events,
    event: NewEvent,
) -> Result {
    let command = Enqueue::new(queue, count, events, event)?;
    let from = Texels::new(&command, from, from_origin, region)?;
    let to = Texels::new(&command, to, to_origin, region)?;
    let [one, other] = [from.layout, to.layout].map(|of| (of.channel_order, of.channel_type));
    ensure!(one == other, CL_IMAGE_FORMAT_MISMATCH, "the images' formats differ");
    command.copy(CL_COMMAND_COPY_IMAGE, from.place, to.place, from.extent)
}

pub fn clEnqueueCopyImageToBuffer(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    buffer: Handle<Memory>,
    origin: Triple,
    region: Triple,
    offset: u64,
    count: u32,
    events: Events,
    event: NewEvent,
) -> Result {
    let command = Enqueue::new(queue, count, events, event)?;
    let from = Texels::new(&command, image, origin, region)?;
    let to = from.packed_in(&command.buffer(buffer)?, offset)?;
    command.copy(CL_COMMAND_COPY_IMAGE_TO_BUFFER, from.place, to, from.extent)
}

pub fn clEnqueueCopyBufferToImage(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    image: Handle<Memory>,
    offset: u64,
    origin: Triple,
    region: Triple,
    count: u32,
    events: Events,
    event: NewEvent,
) -> Result {
    let command = Enqueue::new(queue, count, events, event)?;
    let to = Texels::new(&command, image, origin, region)?;
    let from = to.packed_in(&command.buffer(buffer)?, offset)?;
    command.copy(CL_COMMAND_COPY_BUFFER_TO_IMAGE, from, to.place, to.extent)
}

pub fn clEnqueueFillImage(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    colour: In<u32>,
    origin: Triple,
    region: Triple,
    count: u32,
    events: Events,
    event: NewEvent,
) -> Result {
    let command = Enqueue::new(queue, count, events, event)?;
    let Texels { layout, place: to, extent } = Texels::new(&command, image, origin, region)?;
    let texel = match layout.channel_order {
        CL_DEPTH => [colour.required("fill_color")?, 0, 0, 0],
        _ => colour.cast().required("fill_color")?,
    };
    let mut pattern = vec![0; layout.texel_bytes() as usize];
    layout.write(texel, &mut pattern);
    command.transfer(CL_COMMAND_FILL_IMAGE, Action::Fill { to, extent, pattern })
}
