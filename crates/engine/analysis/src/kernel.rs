//! A kernel flattened into one function, with what the analyses have found out about it.

use std::sync::{Arc, OnceLock};

use clscope_base::Error;
use clscope_ir::debug::Locations;
use clscope_ir::{Function, Module, Value};
use clscope_passes::{Cfg, Flat, Pointers, SourceVariables, flatten};
use rustc_hash::FxHashMap;

use crate::clusters::SharedAccesses;
use crate::control::ControlFlow;
use crate::dependence::{Dependences, Slice};
use crate::gathers::{self, Gather};
use crate::objects::Objects;
use crate::synchronisation::Synchronisation;
use crate::{normalise, speculation};

pub struct Kernel {
    pub module: Arc<Module>,
    pub index: KernelIndex,
    pub role: Role,
    /// The kernel with every call inlined. Each rendezvous is the last instruction of its block.
    pub function: Function,
    pub locations: Locations,
    pub cfg: Cfg,
    pub pointers: Pointers,
    pub objects: Objects,
    pub accesses: SharedAccesses,
    pub gathers: FxHashMap<Value, Gather>,
    pub sync: Synchronisation,
    /// The def-use chains. They are built on first use, since only a kernel with findings needs
    /// them.
    dependences: OnceLock<Dependences>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum KernelIndex {
    Kernel(usize),
    Initializer(usize),
}

/// What a kernel is compiled for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// An ordinary checked launch.
    Checked,
    /// Running between a debugger's stops. As `Checked`, but an interrupt ends every work-item that
    /// is in a loop.
    Interruptible,
    /// Stepping under a debugger, with a probe at each place where it can stop.
    Probed,
}

impl KernelIndex {
    fn of(self, module: &Module) -> &clscope_ir::Kernel {
        match self {
            KernelIndex::Kernel(index) => &module.kernels[index],
            KernelIndex::Initializer(index) => &module.initializers[index],
        }
    }
}

impl Kernel {
    pub fn new(module: Arc<Module>, index: KernelIndex) -> Result<Kernel, Error> {
        let flat = Kernel::flatten(&module, index, SourceVariables::Drop)?;
        Kernel::analyse(module, index, flat, Role::Checked)
    }

    pub fn flatten(
        module: &Module,
        index: KernelIndex,
        kept: SourceVariables,
    ) -> Result<Flat, Error> {
        let source = index.of(module);
        flatten(module, source, kept).map_err(|error| Error::Unsupported {
            kernel: source.display_name.clone(),
            what: error.to_string(),
        })
    }

    pub fn analyse(
        module: Arc<Module>,
        index: KernelIndex,
        flat: Flat,
        role: Role,
    ) -> Result<Kernel, Error> {
        let source = index.of(&module);
        let unsupported = |what| Error::Unsupported { kernel: source.display_name.clone(), what };
        if let Some(size @ (0 | 129..)) = source.required_sub_group_size {
            return Err(unsupported(format!("sub-groups of {size} work-items")));
        }
        let mut function =
            normalise::normalise(flat.function, &module, &flat.locations).validated("normalise");
        if module.optimised {
            function =
                speculation::defer_race_checks(function, &module).validated("defer_race_checks");
        }
        let cfg = Cfg::new(&function);
        let pointers = Pointers::new(&function, &cfg);
        let objects = Objects::new(&module, source, &function).map_err(unsupported)?;
        Ok(Kernel {
            accesses: SharedAccesses::new(&function, &cfg, &pointers, &objects),
            gathers: gathers::find(&function, &pointers, &objects),
            sync: Synchronisation::new(&function, &cfg, module.language),
            locations: flat.locations,
            dependences: OnceLock::new(),
            module,
            index,
            role,
            function,
            cfg,
            pointers,
            objects,
        })
    }

    pub fn source(&self) -> &clscope_ir::Kernel {
        self.index.of(&self.module)
    }

    /// The forward slice of these instructions: everything that one work-item may compute or decide
    /// from what they read or write.
    pub fn slice(&self, sources: impl IntoIterator<Item = Value>) -> Slice {
        self.dependences().slice(&self.function, &self.pointers, sources.into_iter())
    }

    pub fn control_flow(&self) -> &ControlFlow {
        &self.dependences().control
    }

    fn dependences(&self) -> &Dependences {
        self.dependences.get_or_init(|| Dependences::new(&self.function, &self.cfg, &self.pointers))
    }

    pub fn unsupported(&self, what: impl Into<String>) -> Error {
        Error::Unsupported { kernel: self.source().display_name.clone(), what: what.into() }
    }
}
