//! A module with the memory of its variables, and its kernels once they have been analysed.

use std::sync::{Arc, OnceLock};

use clscope_base::{Allocation, Error, Region, without_panic};
use clscope_ir::{GlobalId, Module, Space};
use clscope_passes::Inlining;
use cranelift_entity::SecondaryMap;

use crate::kernel::{Kernel, KernelIndex};

pub struct Program {
    module: Arc<Module>,
    /// The memory of each program-scope variable. None for variables in local memory.
    globals: SecondaryMap<GlobalId, Option<Arc<Allocation>>>,
    kernels: Vec<OnceLock<Result<Arc<Kernel>, Error>>>,
}

impl Program {
    pub fn new(module: Module) -> Result<Program, Error> {
        let mut globals = SecondaryMap::<GlobalId, Option<Arc<Allocation>>>::new();
        for (id, global) in module.globals.iter().filter(|(_, it)| it.space != Space::Local) {
            globals[id] = Some(Allocation::host_visible(global.bytes).ok_or(Error::OutOfMemory)?);
        }
        for (id, global) in &module.globals {
            let Some(storage) = globals[id].as_ref().and_then(|it| it.storage()) else { continue };
            storage.write_all(0, &global.contents);
            for pointer in &global.pointers {
                let base = globals[pointer.global].as_ref().map_or(0, |target| target.address());
                storage.write(pointer.at, 8, base.wrapping_add_signed(pointer.offset));
            }
        }
        let kernels = module.kernels.iter().map(|_| OnceLock::new()).collect();
        Ok(Program { module: Arc::new(module), globals, kernels })
    }

    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    /// The memory of the program-scope variable that has this symbol.
    pub fn variable(&self, symbol: &str) -> Option<Arc<Allocation>> {
        let (id, _) =
            self.module.globals.iter().find(|(_, it)| it.symbol.as_deref() == Some(symbol))?;
        self.globals[id].clone()
    }

    /// The bytes of local memory that a kernel declares.
    pub fn local_bytes(&self, kernel: usize) -> u64 {
        let Ok(kernel) = self.kernel(KernelIndex::Kernel(kernel)) else { return 0 };
        let locals = kernel.objects.all.values().filter(|object| object.space == Space::Local);
        locals.filter_map(|object| object.bytes).sum()
    }

    pub fn kernel(&self, index: KernelIndex) -> Result<Arc<Kernel>, Error> {
        let prepare = || {
            without_panic(|| {
                Kernel::new(self.module.clone(), index, Inlining::WhereItPays).map(Arc::new)
            })
        };
        match index {
            KernelIndex::Kernel(index) => self.kernels[index].get_or_init(prepare).clone(),
            KernelIndex::Initializer(_) => prepare(),
        }
    }

    pub fn region(&self, id: GlobalId) -> Option<Region> {
        let (global, allocation) = (&self.module.globals[id], self.globals[id].clone()?);
        Some(Region {
            allocation,
            offset: 0,
            bytes: global.bytes,
            readable: true,
            writable: global.space != Space::Constant,
            freed: false,
            noun: "variable",
            host_sites: None,
        })
    }

    /// The program-scope variable that contains an address or ends just before it.
    pub fn global_at(&self, address: u64) -> Option<GlobalId> {
        let holds = |it: &Arc<Allocation>| address.wrapping_sub(it.address()) <= it.bytes();
        self.module.globals.keys().find(|&id| self.globals[id].as_ref().is_some_and(holds))
    }
}
