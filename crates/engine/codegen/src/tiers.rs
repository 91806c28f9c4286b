//! Chooses a function's register allocator.
//!
//! Cranelift's backtracking allocator makes the faster code, but takes several times as long. So a
//! long function first gets *quick* code from the single-pass one, and is optimised once it is hot.

use std::time::Duration;

use clscope_base::{Error, without_panic};
use clscope_ir::Function;
use cranelift_codegen::ir;
use parking_lot::Mutex;

use crate::cache::{Entry, Key};
use crate::executable::Code;
use crate::relocatable::Relocatable;
use crate::{Form, Target, lower, target};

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

/// Makes Cranelift's input, which is needed only if the cache lacks the code.
type Lowering = Box<dyn FnOnce() -> Result<ir::Function, Error> + Send>;

/// The optimisation that a function has not had yet.
pub(crate) struct Deferred {
    /// None once it has been compiled, or if it never will be.
    function: Mutex<Option<(Lowering, Option<Entry>)>>,
    pub time: Duration,
}

/// Compiles a function of machine operations and arithmetic. The code takes the context's address.
pub fn compile(function: Function, form: Form, tier: Tier) -> Result<Code, Error> {
    let Target { isa, quick_isa, .. } = target()?;
    let key = Key::of(&function, form);
    let [entry, quick_entry] = [isa, quick_isa].map(|isa| key.map(|key| key.entry(&**isa)));
    if let Some(kept) = entry.as_ref().filter(|_| tier != Tier::Quick).and_then(Entry::load) {
        return kept.load();
    }
    let kept = quick_entry.as_ref().filter(|_| tier != Tier::Optimised).and_then(Entry::load);
    let (quick, lowering): (_, Lowering) = match kept {
        Some(kept) => (kept, Box::new(move || lower(function, form))),
        None => {
            let lowered = lower(function, form)?;
            let is_cheap = TIME_PER_INST * lowered.dfg.num_insts() as u32 <= MAX_WAIT;
            if tier == Tier::Optimised || tier == Tier::ByCost && is_cheap {
                return stored(Relocatable::compile(&**isa, lowered)?, entry).load();
            }
            let quick = Relocatable::compile(&**quick_isa, lowered.clone())?;
            (stored(quick, quick_entry), Box::new(move || Ok(lowered)))
        }
    };
    let function = (tier == Tier::ByCost).then_some((lowering, entry));
    let time = if function.is_some() { TIME_PER_INST * quick.insts } else { Duration::ZERO };
    Ok(quick.load()?.until(Deferred { function: Mutex::new(function), time }))
}

fn stored(code: Relocatable, entry: Option<Entry>) -> Relocatable {
    entry.iter().for_each(|entry| entry.store(&code));
    code
}

impl Deferred {
    pub fn compile(&self) -> Option<Code> {
        let (lowering, entry) = self.function.lock().take()?;
        let compile = || Relocatable::compile(&*target()?.isa, lowering()?);
        stored(without_panic(compile).ok()?, entry).load().ok()
    }
}
