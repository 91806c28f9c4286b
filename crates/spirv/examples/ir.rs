//! Prints the IR of SPIR-V files, linked together: `ir FILE.spv...`.

use clscope_spirv::{Options, read};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = std::env::args().skip(1).map(std::fs::read).collect::<Result<Vec<_>, _>>()?;
    let objects: Vec<&[u8]> = files.iter().map(Vec::as_slice).collect();
    let module = read(&objects, &Options { optimised: true, ..Options::default() })?;
    println!("{:?}, optimised: {}", module.language, module.optimised);
    module.kernels.iter().for_each(|kernel| println!("{kernel:?}"));
    module.globals.iter().for_each(|(id, global)| println!("{id}: {global:?}"));
    module.debug.files.values().for_each(|file| println!("{file:?}"));
    module.functions.iter().for_each(|(id, function)| println!("{id}: {function}"));
    Ok(())
}
