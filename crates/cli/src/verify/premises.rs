//! Describes in words the launch that a proof is about.

use clscope_ir::debug::{Encoding, SourceType};
use clscope_ir::{Language, Module, Parameter, Type};
use clscope_report::{ArgumentShape, LaunchShape};

use super::KernelLaunches;

pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// Sizes, in the order in which the kernel's language gives them.
pub(super) fn tuple(launched: &KernelLaunches, launch: &LaunchShape, sizes: [u64; 3]) -> String {
    let mut sizes: Vec<_> =
        sizes[..launch.dimensions as usize].iter().map(u64::to_string).collect();
    if launched.program.module.language == Language::Sycl {
        sizes.reverse();
    }
    format!("({})", sizes.join(", "))
}

pub(super) fn launch(launched: &KernelLaunches, launch: &LaunchShape) -> String {
    let (module, tuple) = (&launched.program.module, |sizes| tuple(launched, launch, sizes));
    let mut parts =
        vec![format!("global size {}, local size {}", tuple(launch.global), tuple(launch.local))];
    parts.extend((launch.offset != [0; 3]).then(|| format!("offset {}", tuple(launch.offset))));
    let (mut unchecked, mut free, mut memories, mut fixed) =
        (Vec::new(), Vec::new(), Vec::new(), 0);
    for (index, (parameter, argument)) in
        launched.kernel().parameters.iter().zip(&launch.arguments).enumerate()
    {
        let name = if parameter.name.is_empty() {
            format!("argument {index}")
        } else {
            format!("`{}`", parameter.name)
        };
        let bytes = match argument {
            ArgumentShape::Value { bytes: None, .. } => {
                free.push(name);
                continue;
            }
            ArgumentShape::Value { bytes: Some(bytes), .. } => {
                let number = number(module, parameter, bytes);
                fixed += usize::from(number.is_none());
                parts.extend(number.map(|number| format!("{name} = {number}")));
                continue;
            }
            ArgumentShape::Null | ArgumentShape::Stray => continue,
            ArgumentShape::Image(texels, format) => {
                memories.push(texels.memory);
                match format.map(|format| format.size) {
                    Some([x, y, z]) => parts.push(format!("{name} of {x}x{y}x{z} texels")),
                    None => unchecked.push(name),
                }
                continue;
            }
            ArgumentShape::Local(bytes) => bytes,
            ArgumentShape::Buffer(buffer) => {
                memories.push(buffer.memory);
                &buffer.bytes
            }
        };
        match bytes {
            Some(bytes) => parts.push(format!("{name} of {bytes} bytes")),
            None => unchecked.push(name),
        }
    }
    parts.extend((fixed > 0).then(|| "other arguments as in the run".to_owned()));
    parts.extend((!free.is_empty()).then(|| format!("any {}", free.join(", "))));
    let overlap = (1..memories.len()).any(|at| memories[..at].contains(&memories[at]));
    let buffers =
        if overlap { "buffers that overlap as in the run" } else { "buffers that don't overlap" };
    parts.extend((memories.len() > 1).then(|| buffers.to_owned()));
    parts.extend(
        (!unchecked.is_empty()).then(|| format!("no bounds checked on {}", unchecked.join(", "))),
    );
    parts.join("; ")
}

fn number(module: &Module, parameter: &Parameter, bytes: &[u8]) -> Option<String> {
    let SourceType::Scalar { encoding, .. } = module.debug.resolve(parameter.source_type?) else {
        return None;
    };
    let (ty, bits) = (Type::integer(bytes.len() as u64)?, little_endian(bytes));
    match (encoding, ty) {
        (Encoding::Float, Type::I32) => Some(f32::from_bits(bits as u32).to_string()),
        (Encoding::Float, Type::I64) => Some(f64::from_bits(bits).to_string()),
        (Encoding::Float, _) => None,
        (Encoding::Signed, _) => Some(ty.signed(bits).to_string()),
        (Encoding::Unsigned | Encoding::Bool, _) => Some(bits.to_string()),
    }
}
