//! NumPy's array files. The manifest repeats what a header says, so reading only skips it.

use clscope_opencl_client::{Class, Element};

const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
/// The magic and the header's length.
const PREFIX: usize = MAGIC.len() + 2;
const ALIGN: usize = 64;

pub fn header(element: Element, shape: &[usize]) -> Vec<u8> {
    let shape: String = shape.iter().map(|size| format!("{size},")).collect();
    let ty = match element.class() {
        Class::Signed => format!("<i{}", element.bytes()),
        Class::Unsigned => format!("<u{}", element.bytes()),
        Class::Float => format!("<f{}", element.bytes()),
    };
    let text = format!("{{'descr': '{ty}', 'fortran_order': False, 'shape': ({shape})}}");
    let width = (PREFIX + text.len() + 1).next_multiple_of(ALIGN) - PREFIX - 1;
    let text = format!("{text:width$}\n");
    [MAGIC, &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
}

/// The offset of the data in an array file. None if this is not an array file.
pub fn header_length(file: &[u8]) -> Option<usize> {
    let length = u16::from_le_bytes(*file.strip_prefix(MAGIC)?.first_chunk()?);
    Some(PREFIX + usize::from(length)).filter(|&length| length <= file.len())
}
