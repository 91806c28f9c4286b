//! The rules that tie functions to their module: calls, kernels, globals and debug information.

use cranelift_entity::EntityRef;

use super::types::list;
use super::{Checked, Invalid, debug_validate, require};
use crate::print::Printer;
use crate::{ExitKind, Function, Global, Inst, Kernel, Module, Op, Space};

impl Module {
    /// Checks every function, global and kernel.
    pub fn validate(&self) -> Result<(), Invalid> {
        self.functions.values().try_for_each(Function::validate)?;
        for function in self.functions.values() {
            for (value, inst) in function.insts() {
                self.check_references(function, inst).map_err(|problem| {
                    let text = Printer::new(function).inst(value);
                    function.invalid(&format!("`{text}`: {problem}"))
                })?;
            }
        }
        for (id, global) in &self.globals {
            self.check_global(global).map_err(|problem| Invalid(format!("{id}: {problem}")))?;
        }
        self.kernels.iter().chain(&self.initializers).try_for_each(|kernel| {
            let invalid = |problem| Invalid(format!("kernel `{}`: {problem}", kernel.name));
            self.check_kernel(kernel).map_err(invalid)
        })
    }

    /// Returns the module that a stage has produced, and validates it under debug assertions.
    ///
    /// # Panics
    /// If the module is invalid. The message names the stage.
    #[track_caller]
    pub fn validated(self, stage: &str) -> Module {
        debug_validate(stage, || self.validate());
        self
    }

    fn check_references(&self, function: &Function, inst: &Inst) -> Checked {
        let is_located = inst.loc.index() < self.debug.locations.count();
        require(is_located, || format!("{} does not exist", inst.loc))?;
        if let Op::Global(id) = inst.op {
            require(self.globals.is_valid(id), || format!("{id} does not exist"))?;
        }
        if let Op::Declare(id) | Op::Bind { variable: id, .. } = inst.op {
            require(self.debug.variables.is_valid(id), || format!("{id} does not exist"))?;
        }
        if let Op::Call(id) = inst.op {
            let callee = self.functions.get(id).ok_or_else(|| format!("{id} does not exist"))?;
            let params = callee.types(&callee[callee.entry()].params);
            let problem = || format!("`{}` takes {}", callee.name, list(&params));
            require(function.types(&inst.args) == params, problem)?;
        }
        if let Op::Part(index) = inst.op
            && let Op::Call(id) = function[inst.args[0]].op
            && let Some(callee) = self.functions.get(id)
            && let mut exits = callee.blocks.values().map(|block| &block.exit)
            && let Some(exit) = exits.find(|exit| exit.kind == ExitKind::Return)
        {
            let results = callee.types(&exit.args);
            let problem = || format!("`{}` returns {}", callee.name, list(&results));
            require(results.get(index as usize) == Some(&inst.ty), problem)?;
        }
        Ok(())
    }

    fn check_global(&self, global: &Global) -> Checked {
        require(global.space != Space::Private, || "a global cannot be private".to_owned())?;
        require(global.align.is_power_of_two(), || "the alignment is bad".to_owned())?;
        let ends = global.pointers.iter().map(|pointer| pointer.at.saturating_add(8));
        let fits = ends.chain([global.contents.len() as u64]).all(|end| end <= global.bytes);
        require(fits, || format!("the contents exceed {} bytes", global.bytes))?;
        global.pointers.iter().try_for_each(|pointer| {
            let target = pointer.global;
            require(self.globals.is_valid(target), || format!("{target} does not exist"))
        })
    }

    fn check_kernel(&self, kernel: &Kernel) -> Checked {
        let id = kernel.function;
        let function = self.functions.get(id).ok_or_else(|| format!("{id} does not exist"))?;
        let has_no_params = function[function.entry()].params.is_empty();
        require(has_no_params, || "its function has parameters".to_owned())?;
        function.insts().try_for_each(|(_, inst)| {
            let (Op::Argument(index) | Op::ArgumentField { index, .. }) = inst.op else {
                return Ok(());
            };
            let exists = (index as usize) < kernel.parameters.len();
            require(exists, || format!("parameter {index} does not exist"))
        })
    }
}
