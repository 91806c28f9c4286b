//! Writes an input as a launch file, which is the easiest form to read and to change.

use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use clscope_ir::{Kernel, ParameterKind};
use clscope_report::{BufferShape, LaunchShape};
use clscope_verifier::{Background, Contents, Input, Witness};

use crate::verify::premises::little_endian;

const TYPES: [&str; 4] = ["uchar", "ushort", "uint", "ulong"];
/// A counterexample is far smaller than this, so no more of a file is read.
const MOST_BYTES: u64 = 16 << 20;

/// The launch file after its first line, which names the program. None if the format can't express
/// the input.
pub fn text(kernel: &Kernel, launch: &LaunchShape, witness: &Witness) -> Option<String> {
    (launch.offset == [0; 3]).then_some(())?;
    let [global, local] = [launch.global, launch.local].map(|[x, y, z]| format!("{x} {y} {z}"));
    let dimensions = launch.dimensions;
    let mut text = format!("\"{}\"\n{global}\n{local}\ndimensions={dimensions}\n\n", kernel.name);
    for (index, (parameter, input)) in kernel.parameters.iter().zip(&witness.inputs).enumerate() {
        let argument = match input {
            Input::Image { .. } => return None,
            _ if parameter.kind == ParameterKind::Sampler => return None,
            Input::Value(_) if !launch.arguments[index].buffers().is_empty() => return None,
            Input::Value(bytes) => value(bytes),
            Input::Null => "<null>".into(),
            Input::Local(bytes) => format!("<size={bytes}>"),
            &Input::Buffer(BufferShape { memory, start, bytes, offset }) => {
                let contents = &witness.memories[&memory];
                let is_whole = start + offset == 0 && bytes.is_none_or(|it| it == contents.bytes);
                is_whole.then_some(())?;
                let earlier = witness.inputs[..index].iter().position(|other| other == input);
                earlier.map_or_else(|| buffer(contents), |earlier| format!("<same={earlier}>"))
            }
        };
        let _ = writeln!(text, "{argument}  # {}", parameter.name.escape_debug());
    }
    Some(text)
}

/// The program that a launch file names, if the file has exactly the layout of a counterexample.
/// A file that a person wrote does not, nor one that has been given a comment line or a `dump`.
pub fn generated_program(path: &Path) -> Option<String> {
    let mut text = String::new();
    File::open(path.is_file().then_some(path)?)
        .ok()?
        .take(MOST_BYTES)
        .read_to_string(&mut text)
        .ok()?;
    let unquote = |line: &str| Some(line.strip_prefix('"')?.strip_suffix('"')?.to_owned());
    let is_sizes = |line: &str| line.split(' ').all(|size| size.parse::<u64>().is_ok());
    let is_attribute = |word: &str| match word.split_once('=') {
        Some((name, _)) => ["size", "same", "fill", "range"].contains(&name),
        None => word == "null" || TYPES.contains(&word),
    };
    let is_argument = |line: &&str| {
        let parts = line.strip_prefix('<').and_then(|line| line.split_once('>'));
        parts.is_some_and(|(header, rest)| {
            let name = rest.split_once("  # ").map(|(_, name)| name);
            header.split(' ').all(is_attribute) && name.is_some_and(|name| !name.contains(' '))
        })
    };
    let lines: Vec<&str> = text.strip_suffix('\n')?.split('\n').collect();
    let [program, kernel, global, local, dimensions, "", ref arguments @ ..] = lines[..] else {
        return None;
    };
    let is_generated = unquote(kernel).is_some()
        && is_sizes(global)
        && is_sizes(local)
        && ["dimensions=1", "dimensions=2", "dimensions=3"].contains(&dimensions)
        && arguments.iter().all(is_argument);
    unquote(program).filter(|_| is_generated)
}

fn type_of(unit: u64) -> &'static str {
    TYPES[unit.trailing_zeros() as usize]
}

fn value(bytes: &[u8]) -> String {
    let unit = 1 << bytes.len().trailing_zeros().min(3);
    let numbers: String = bytes.chunks(unit).map(|it| format!(" {}", little_endian(it))).collect();
    format!("<size={} {}>{numbers}", bytes.len(), type_of(unit as u64))
}

fn buffer(&Contents { bytes, unit, background, ref cells }: &Contents) -> String {
    let background = match background {
        Background::Every(value) => format!("fill={value}"),
        Background::Counting(from) => {
            format!("range={from}:1:{}", (from + bytes / unit).saturating_sub(1))
        }
    };
    let cells: String = cells.iter().map(|(index, value)| format!(" {index}={value}")).collect();
    format!("<size={bytes} {} {background}>{cells}", type_of(unit))
}
