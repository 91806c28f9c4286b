//! The code of a kernel's routines, each compiled at its first call.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use clscope_abi::{Request, Step};
use clscope_analysis::Kernel;
use clscope_base::Error;
use clscope_codegen::{Code, Form};
use clscope_instrument::{Tables, instrument_routine};
use clscope_ir::FunctionId;
use clscope_plan::Plan;

use super::stopwatch::Stopwatch;
use super::variant::first_tier;

pub(crate) struct Routines {
    compiled: Box<[OnceLock<Result<Routine, Error>>]>,
    /// The table that generated code calls through.
    addresses: Box<[AtomicU64]>,
    /// The nanoseconds that it takes to optimise those which began as quick code.
    deferred_time: AtomicU64,
}

struct Routine {
    code: Code,
    requests: Vec<Step<Request>>,
}

impl Routines {
    pub fn new(kernel: &Kernel) -> Routines {
        let each = || kernel.function.routines.keys();
        Routines {
            compiled: each().map(|_| OnceLock::new()).collect(),
            addresses: each().map(|_| AtomicU64::new(0)).collect(),
            deferred_time: AtomicU64::new(0),
        }
    }

    /// The address of the table of code addresses. None if the kernel has no routines.
    pub fn table(&self) -> Option<u64> {
        (!self.addresses.is_empty()).then_some(self.addresses.as_ptr() as u64)
    }

    /// Waits if another thread is compiling the same routine.
    pub fn compile(
        &self,
        kernel: &Kernel,
        plan: &Plan,
        tables: &Tables,
        id: FunctionId,
    ) -> Result<(), Error> {
        let index = id.as_u32() as usize;
        let compile = || {
            let (function, requests) = instrument_routine(kernel, plan, tables, id)?;
            let code = clscope_codegen::compile(function, Form::Routine, first_tier(plan))?;
            self.deferred_time.fetch_add(code.deferred_time().as_nanos() as u64, Relaxed);
            Ok(Routine { code, requests })
        };
        let compiled = Stopwatch::paused(|| self.compiled[index].get_or_init(compile));
        self.addresses[index]
            .store(compiled.as_ref().map_err(Error::clone)?.code.address(), Release);
        Ok(())
    }

    pub fn deferred_time(&self) -> u64 {
        self.deferred_time.load(Relaxed)
    }

    /// Optimises the routines that have been called so far.
    pub fn optimise(&self) {
        for (compiled, address) in self.compiled.iter().zip(&self.addresses) {
            if let Some(Ok(Routine { code, .. })) = compiled.get() {
                code.optimise();
                address.store(code.address(), Release);
            }
        }
    }

    /// The requests of a routine that is running.
    pub fn requests(&self, id: FunctionId) -> &[Step<Request>] {
        let compiled = self.compiled[id.as_u32() as usize].get().and_then(|it| it.as_ref().ok());
        &compiled.expect("a routine that runs has been compiled").requests
    }
}
