//! Chooses a function's register allocator.
//!
//! Cranelift's backtracking allocator makes the faster code, but takes several times as long. So a
//! long function first gets *quick* code from the single-pass one, and is optimised once it is hot.

use std::time::Duration;

use clscope_base::{Error, without_panic};
use cranelift_codegen::ir;
use parking_lot::Mutex;

use crate::cache::{Entry, Key};
use crate::executable::Code;
use crate::relocatable::{Relocatable, import_callees};
use crate::{Target, long_lives, target};

/// A function that takes longer than this to optimise begins as quick code.
const MAX_WAIT: Duration = Duration::from_millis(100);
const TIME_PER_INST: Duration = Duration::from_micros(5);

/// Which code a function begins with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    Quick,
    Optimised,
    /// Optimised code if it is in the cache or cheap to make, and otherwise quick code.
    ByCost,
}

/// The optimisation that a function has not had yet.
pub(crate) struct Deferred {
    /// None once it has been compiled, or if it never will be.
    function: Mutex<Option<(ir::Function, Option<Entry>)>>,
    imports: Vec<u64>,
    pub time: Duration,
}

pub(crate) fn compile(mut function: ir::Function, tier: Tier) -> Result<Code, Error> {
    let Target { isa, quick_isa, .. } = target()?;
    let imports = import_callees(&mut function);
    long_lives::spill(&mut function);
    let key = Key::of(&function);
    let [entry, quick_entry] = [isa, quick_isa].map(|isa| key.map(|key| key.entry(&**isa)));
    if let Some(kept) = entry.as_ref().filter(|_| tier != Tier::Quick).and_then(Entry::load) {
        return kept.load(&imports);
    }
    let time = TIME_PER_INST * function.dfg.num_insts() as u32;
    if tier == Tier::Optimised || tier == Tier::ByCost && time <= MAX_WAIT {
        return stored(Relocatable::compile(&**isa, function)?, entry).load(&imports);
    }
    let quick = match quick_entry.as_ref().and_then(Entry::load) {
        Some(kept) => kept,
        None => stored(Relocatable::compile(&**quick_isa, function.clone())?, quick_entry),
    };
    let code = quick.load(&imports)?;
    let function = (tier == Tier::ByCost).then_some((function, entry));
    let time = if function.is_some() { time } else { Duration::ZERO };
    Ok(code.until(Deferred { function: Mutex::new(function), imports, time }))
}

fn stored(code: Relocatable, entry: Option<Entry>) -> Relocatable {
    entry.iter().for_each(|entry| entry.store(&code));
    code
}

impl Deferred {
    pub fn compile(&self) -> Option<Code> {
        let (function, entry) = self.function.lock().take()?;
        let compile = || Relocatable::compile(&*target()?.isa, function);
        stored(without_panic(compile).ok()?, entry).load(&self.imports).ok()
    }
}
