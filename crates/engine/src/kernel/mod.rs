//! What is known of a kernel before any launch, and what each launch adds to that.

mod affine;
mod binding;
mod gathers;
mod normalise;
mod objects;
mod plan;
mod probed;
mod sharing;
mod speculation;
mod variant;
mod waiting;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use clscope_ir::debug::Locations;
use clscope_ir::{Function, Module, Value};
use clscope_passes::{Cfg, Flat, Pointers, SourceVariables, flatten};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::Error;
pub(crate) use binding::Binding;
use gathers::Gather;
pub(crate) use normalise::{MOST_LANES, unit};
pub(crate) use objects::{ObjectId, Objects, local_stride};
pub(crate) use plan::{ObjectPlan, Plan};
pub(crate) use probed::{Givens, mark_statements};
pub use probed::{Home, Probe, ProbeKind, Probed};
pub(crate) use sharing::Sharing;
pub(crate) use variant::Variant;
pub(crate) use waiting::{Waiting, orders_memory};

pub(crate) struct Kernel {
    pub module: Arc<Module>,
    pub index: KernelIndex,
    pub role: Role,
    /// Each rendezvous is the last instruction of its block.
    pub function: Function,
    pub locations: Locations,
    pub cfg: Cfg,
    pub pointers: Pointers,
    pub objects: Objects,
    pub sharing: Sharing,
    pub gathers: FxHashMap<Value, Gather>,
    pub waiting: Waiting,
    pub launches: AtomicU64,
    variants: Mutex<FxHashMap<Plan, Arc<Variant>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum KernelIndex {
    Kernel(usize),
    Initializer(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Checked,
    /// Under a debugger: as `Checked`, but an interrupt ends every work-item that is in a loop.
    Skimmed,
    /// Under a debugger: with probes.
    Observed,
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

    fn flatten(module: &Module, index: KernelIndex, kept: SourceVariables) -> Result<Flat, Error> {
        let source = index.of(module);
        flatten(module, source, kept).map_err(|error| Error::Unsupported {
            kernel: source.display_name.clone(),
            what: error.to_string(),
        })
    }

    fn analyse(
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
        let mut function = normalise::normalise(flat.function, &module, &flat.locations);
        if module.optimised {
            function = speculation::defer_race_checks(function, &module);
        }
        let cfg = Cfg::new(&function);
        let pointers = Pointers::new(&function, &cfg);
        let objects = Objects::new(&module, source, &function).map_err(unsupported)?;
        Ok(Kernel {
            sharing: Sharing::new(&function, &cfg, &pointers, &objects),
            gathers: gathers::find(&function, &pointers, &objects),
            waiting: Waiting::new(&function, &cfg, module.language),
            locations: flat.locations,
            launches: AtomicU64::new(0),
            variants: Mutex::default(),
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

    pub fn unsupported(&self, what: impl Into<String>) -> Error {
        Error::Unsupported { kernel: self.source().display_name.clone(), what: what.into() }
    }

    pub fn variant(&self, plan: &Plan) -> Result<Arc<Variant>, Error> {
        let mut variants = self.variants.lock();
        if let Some(variant) = variants.get(plan) {
            return Ok(variant.clone());
        }
        let variant = Arc::new(Variant::new(self, plan)?);
        variants.insert(plan.clone(), variant.clone());
        Ok(variant)
    }
}
