//! Lists the buffers that a work-item can reach, with the element types that its variables give
//! them.

use clscope_engine::debug::{Extent, ImageLayout, PRIVATE};
use clscope_expression::{Evaluator, Layout, Ty, Value};
use clscope_ir::debug::SourceType;
use clscope_ir::{DebugInfo, Space};
use clscope_report::debug::{Buffer, Element, Field};

use crate::code;
use crate::driver::Driver;

/// How many levels of nested records are searched for pointers.
const MAX_DEPTH: u32 = 2;

impl Driver<'_, '_> {
    /// The outermost frame is searched first, so that a buffer gets the type that the kernel gives
    /// it.
    pub fn buffers(&mut self) -> Vec<Buffer> {
        let (kernel, mut all) = (self.kernel.clone(), Vec::<Buffer>::new());
        let debug = &kernel.module().debug;
        let mut add = |buffer: Buffer| {
            if buffer.bytes > 0 && all.iter().all(|known| known.address != buffer.address) {
                all.push(buffer);
            }
        };
        for frame in (0..code::frames(&kernel, self.point.probe).count()).rev() {
            let mut scope = self.scope(frame);
            let own = scope.variables().into_iter();
            let mut own: Vec<_> =
                own.filter_map(|it| Some((it.name.to_owned(), it.value.ok()?))).collect();
            let mut evaluator = Evaluator::new(debug, &mut scope);
            own.retain(|(name, _)| name != "this");
            own.extend(evaluator.captures());
            for (name, layout) in layouts(&mut evaluator, debug, own, MAX_DEPTH) {
                if let Some(object) = scope.view.object_at(layout.address) {
                    let name = object.name.clone().or(Some(name));
                    add(buffer(debug, Extent { name, ..object }, Some(layout)));
                }
            }
        }
        let objects = self.scope(0).view.objects().into_iter();
        // A nameless constant is one that the compiler made.
        let is_buffer = |object: &Extent| match object.space {
            Space::Constant => object.name.is_some() && object.address < PRIVATE,
            space => space != Space::Private,
        };
        for object in objects.filter(is_buffer) {
            let layout = self.parameter_layout(&object);
            add(buffer(debug, object, layout));
        }
        all
    }

    /// A buffer's layout from its parameter's type, which survives where optimisation has removed
    /// the variables.
    fn parameter_layout(&mut self, object: &Extent) -> Option<Layout> {
        let kernel = self.kernel.clone();
        let (debug, parameters) = (&kernel.module().debug, &kernel.source().parameters);
        let parameter = parameters.iter().find(|it| Some(&it.name) == object.name.as_ref())?;
        let element = match parameter.source_type.map(|ty| Ty::Source(ty).shape(debug)) {
            Some(Ty::Pointer(to)) => (*to).clone(),
            _ => Ty::builtin(parameter.type_name.strip_suffix('*')?)?,
        };
        let elements = Value::at(Ty::array(debug, element, 1), object.address);
        self.evaluate(0, |evaluator| evaluator.layout(elements))
    }
}

/// The named layouts of the memory that these variables point to. In private memory, only declared
/// arrays count.
fn layouts(
    evaluator: &mut Evaluator,
    debug: &DebugInfo,
    variables: Vec<(String, Value)>,
    depth: u32,
) -> Vec<(String, Layout)> {
    let mut found = Vec::new();
    for (name, value) in variables {
        let is_array = depth == MAX_DEPTH && matches!(value.ty.shape(debug), Ty::Array(..));
        if let Some(layout) = evaluator.layout(value.clone()) {
            let is_private = layout.address >> 48 == PRIVATE >> 48;
            found.extend((is_array || !is_private).then_some((name, layout)));
        } else if depth > 0 {
            let fields = evaluator.fields(&value).into_iter();
            let fields = fields.map(|(field, value)| (format!("{name}.{field}"), value));
            found.extend(layouts(evaluator, debug, fields.collect(), depth - 1));
        }
    }
    found
}

fn buffer(debug: &DebugInfo, object: Extent, layout: Option<Layout>) -> Buffer {
    let Extent { name, space, address, bytes, image } = object;
    let element = image.map_or_else(|| layout.map(|it| element(debug, it)), texel);
    let name = name.unwrap_or_else(|| format!("{address:#x}"));
    let space = format!("{space:?}").to_lowercase();
    Buffer { name, space, address, bytes, element }
}

fn element(debug: &DebugInfo, Layout { element, per_row, scalars, .. }: Layout) -> Element {
    let field =
        |(path, offset, scalar): (_, _, &str)| Field { path, offset, scalar: scalar.into() };
    let fields = scalars.into_iter().map(field).collect();
    // A SYCL alias's name tells the user nothing, so the record's name is preferred.
    let name = match element.source(debug) {
        Some(SourceType::Record { name, .. }) if !name.is_empty() => name.clone(),
        _ => element.shape(debug).name(debug),
    };
    Element { name, bytes: element.size(debug), fields, per_row }
}

/// The element type of an image. The numbers are those of `CL_SNORM_INT8`, `CL_BGRA` and so on.
fn texel(image: ImageLayout) -> Option<Element> {
    let (scalar, size) = match image.channel_type {
        0x10D0 | 0x10D7 => ("char", 1),
        0x10D1 | 0x10D8 => ("short", 2),
        0x10D9 => ("int", 4),
        0x10D2 | 0x10DA => ("uchar", 1),
        0x10D3 | 0x10DB => ("ushort", 2),
        0x10DC => ("uint", 4),
        0x10DD => ("half", 2),
        0x10DE => ("float", 4),
        _ => return None,
    };
    let order = match image.channel_order {
        0x10B6 => "bgra",
        0x10B7 => "argb",
        _ => "rgba",
    };
    let bytes = image.texel_bytes();
    let field =
        |(offset, channel)| Field { path: format!(".{channel}"), offset, scalar: scalar.into() };
    let fields = (0..bytes).step_by(size).zip(order.chars()).map(field).collect();
    Some(Element {
        name: "texel".into(),
        bytes,
        fields,
        per_row: image.row_pitch.checked_div(bytes),
    })
}
