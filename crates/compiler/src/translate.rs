//! Turns LLVM's textual IR into SPIR-V, with an assembler and llvm-spirv.

use std::process::Command;

use crate::error::{Error, tool_error};
use crate::job::Job;
use crate::process;

const TRANSLATOR_FLAGS: &[&str] = &[
    "--spirv-allow-unknown-intrinsics=llvm.",
    "--preserve-ocl-kernel-arg-type-metadata-through-string",
    "-o",
    "-",
];

const SPIRV_EXTENSIONS: &str = "+SPV_KHR_no_integer_wrap_decoration,+SPV_KHR_linkonce_odr,\
                                +SPV_EXT_shader_atomic_float_add,\
                                +SPV_EXT_shader_atomic_float_min_max";

pub fn to_spirv(job: &Job, module: &str) -> Result<Vec<u8>, Error> {
    let mut translator = Command::new(&job.tools.translator);
    let long =
        if job.tools.version()? < 20 { "long_constant_composite" } else { "long_composites" };
    translator.arg(format!("--spirv-ext={SPIRV_EXTENSIONS},+SPV_INTEL_{long}"));
    let tools = &mut [&mut job.tools.assembler(), translator.args(TRANSLATOR_FLAGS)];
    let back = process::run_piped(tools, module.as_bytes())?;
    if back.output.is_empty() {
        return Err(tool_error(&job.tools.translator, &back.log));
    }
    Ok(back.output)
}
