//! Writes the SPIR-V of a kernel file to standard output: `spirv FILE.cl [BUILD OPTIONS]`.

use std::io::Write;

use clscope_compiler::{BuildOptions, compile};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let source = std::fs::read_to_string(args.next().ok_or("name a kernel file")?)?;
    let options = BuildOptions::parse(&args.collect::<Vec<_>>().join(" "))?;
    let compiled = compile(&source, &options, &[]).map_err(|error| error.to_string())?;
    eprint!("{}", compiled.log);
    Ok(std::io::stdout().write_all(&compiled.spirv)?)
}
