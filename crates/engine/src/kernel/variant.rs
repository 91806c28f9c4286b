//! The code for one plan. That for packs is made only once the time spent shows it to be worth it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use super::{Kernel, Plan};
use crate::Error;
use crate::codegen::{self, Code};
use crate::instrument::{Tables, instrument, instrument_packs};

pub(crate) struct Variant {
    pub code: Code,
    pub tables: Tables,
    /// How long a work-item took in the last launch, in picoseconds, or 0.
    pub item_time: AtomicU64,
    /// How much longer it is to run without packs, in nanoseconds: at first, its time to compile.
    patience: AtomicU64,
    is_packing: AtomicBool,
    packs: OnceLock<Option<Code>>,
}

impl Variant {
    pub(super) fn new(kernel: &Kernel, plan: &Plan) -> Result<Variant, Error> {
        let began = Instant::now();
        let (function, tables) = instrument(kernel, plan)?;
        Ok(Variant {
            code: codegen::compile(&function)?,
            tables,
            item_time: AtomicU64::new(0),
            patience: AtomicU64::new(began.elapsed().as_nanos() as u64),
            is_packing: AtomicBool::new(false),
            packs: if plan.may_pack { OnceLock::new() } else { OnceLock::from(None) },
        })
    }

    /// None until it is known whether there is such code.
    pub fn packs(&self) -> Option<Option<&Code>> {
        self.packs.get().map(Option::as_ref)
    }

    pub fn is_due_for_packs(&self, running_for: Duration) -> bool {
        running_for.as_nanos() as u64 >= self.patience.load(Relaxed)
    }

    pub fn note_time(&self, spent: Duration) {
        let left = self.patience.load(Relaxed).saturating_sub(spent.as_nanos() as u64);
        self.patience.store(left, Relaxed);
    }

    /// Only the first caller does so. Other threads go on meanwhile.
    pub fn make_packs(&self, kernel: &Kernel, plan: &Plan) -> Result<(), Error> {
        if !self.is_packing.load(Relaxed) && !self.is_packing.swap(true, Relaxed) {
            let code = instrument_packs(kernel, plan).map(|it| codegen::compile_packs(&it));
            let code = code.transpose()?;
            self.packs.get_or_init(|| code);
        }
        Ok(())
    }
}
