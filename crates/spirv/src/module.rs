//! Builds the IR module: the kernels, then every function and variable that they reach.

use clscope_ir::{Language, Module, Op};
use rustc_hash::FxHashSet;

use crate::linker::Linker;
use crate::object::Object;
use crate::{Error, Options, Result, lower, sycl};

pub fn build<'a>(objects: &'a [Object<'a>], options: &Options) -> Result<Module> {
    let mut linker = Linker::new(objects, options)?;
    linker.add_host_variables()?;
    linker.add_kernels()?;
    while let Some((item, id)) = linker.pending_functions.pop() {
        linker.module.functions[id] = lower::function(&mut linker, item)?;
    }
    while let Some((item, id)) = linker.pending_globals.pop() {
        linker.initialise(item, id)?;
    }
    refuse_recursion(&linker.module)?;
    if linker.module.language == Language::Sycl {
        sycl::place_kernels(&mut linker.module);
    }
    Ok(linker.module.validated("the SPIR-V reader"))
}

fn refuse_recursion(module: &Module) -> Result<()> {
    let (mut open, mut done) = (FxHashSet::default(), FxHashSet::default());
    let mut stack: Vec<_> = module.functions.keys().map(|id| (id, false)).collect();
    while let Some((id, is_leaving)) = stack.pop() {
        if is_leaving {
            done.insert(id);
        } else if !done.contains(&id) {
            if !open.insert(id) {
                return Err(Error::Recursion(module.functions[id].name.clone()));
            }
            stack.push((id, true));
            for (_, inst) in module.functions[id].insts() {
                if let Op::Call(callee) = inst.op {
                    stack.push((callee, false));
                }
            }
        }
    }
    Ok(())
}
