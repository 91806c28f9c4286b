//! A module with its variables' memory and its kernels' machine code.

use std::sync::Arc;

use clscope_ir::Module;

use crate::{Allocation, Error};

pub struct Program {
    module: Module,
}

impl Program {
    pub fn new(module: Module) -> Result<Program, Error> {
        Ok(Program { module })
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The memory of the program-scope variable that has this symbol.
    pub fn variable(&self, _symbol: &str) -> Option<Arc<Allocation>> {
        None
    }

    /// The bytes of local memory that a kernel declares.
    pub fn local_bytes(&self, _kernel: usize) -> u64 {
        0
    }
}
