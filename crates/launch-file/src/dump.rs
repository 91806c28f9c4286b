//! Prints buffers, in Oclgrind's formats.

use std::io::{self, Write};

use clscope_opencl_client::Class;

use crate::number::Notation;

pub fn argument(
    output: &mut impl Write,
    name: &str,
    notation: Notation,
    bytes: &[u8],
) -> io::Result<()> {
    writeln!(output, "\nArgument '{name}': {} bytes", bytes.len())?;
    for (index, bytes) in bytes.chunks_exact(notation.element.bytes()).enumerate() {
        writeln!(output, "  {name}[{index}] = {}", value(notation, bytes))?;
    }
    writeln!(output)
}

/// Prints every byte of every buffer. An address is the buffer's number above a 48-bit offset.
pub fn global_memory(output: &mut impl Write, buffers: &[Vec<u8>]) -> io::Result<()> {
    write!(output, "\nGlobal Memory:")?;
    for (bytes, number) in buffers.iter().zip(1u64..) {
        for (row, offset) in bytes.chunks(4).zip((0..).step_by(4)) {
            write!(output, "\n{:16X}:", number << 48 | offset)?;
            row.iter().try_for_each(|byte| write!(output, " {byte:02X}"))?;
        }
    }
    writeln!(output)
}

pub fn value(Notation { element, hex }: Notation, bytes: &[u8]) -> String {
    let (bits, signed) = (element.unsigned(bytes), element.signed(bytes));
    match (element.float(bytes), element.class()) {
        (Some(value), _) => general(value),
        (_, Class::Signed) if hex && element.bytes() == 1 => format!("0x{:02x}", signed as u32),
        _ if hex => format!("0x{bits:0width$x}", width = 2 * element.bytes()),
        (_, Class::Signed) => signed.to_string(),
        _ => bits.to_string(),
    }
}

/// Formats a number as C's `%g` does.
fn general(value: f64) -> String {
    let scientific = format!("{value:.5e}");
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        let sign = if value.is_sign_negative() { "-" } else { "" };
        return format!("{sign}{}", if value.is_nan() { "nan" } else { "inf" });
    };
    let trim = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    match exponent.parse::<i32>().unwrap_or_default() {
        5 => format!("{value:.0}"),
        exponent @ -4..5 => trim(&format!("{value:.*}", (5 - exponent) as usize)),
        exponent => format!("{}e{exponent:+03}", trim(mantissa)),
    }
}
