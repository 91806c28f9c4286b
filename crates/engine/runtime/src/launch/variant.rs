//! A kernel's machine code, with a variant for each plan. Pack code is compiled only once the
//! kernel has run for long enough to pay for that.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use clscope_abi::Repeat;
use clscope_analysis::Kernel;
use clscope_base::{Error, without_panic};
use clscope_codegen::Code;
use clscope_instrument::{Tables, instrument, instrument_packs};
use clscope_plan::Plan;
use clscope_vectorize::vectorize;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::routines::Routines;

/// How many versions of pack code a variant may have. The first counts no repeats, and each later
/// one counts those of more bugs.
const PACK_VERSIONS: usize = 5;

pub struct CompiledKernel {
    pub kernel: Arc<Kernel>,
    variants: Mutex<FxHashMap<Plan, Arc<Variant>>>,
}

impl CompiledKernel {
    pub fn new(kernel: Arc<Kernel>) -> CompiledKernel {
        CompiledKernel { kernel, variants: Mutex::default() }
    }

    pub(crate) fn variant(&self, plan: &Plan) -> Result<Arc<Variant>, Error> {
        let mut variants = self.variants.lock();
        if let Some(variant) = variants.get(plan) {
            return Ok(variant.clone());
        }
        let variant = Arc::new(Variant::new(&self.kernel, plan)?);
        variants.insert(plan.clone(), variant.clone());
        Ok(variant)
    }
}

pub(crate) struct Variant {
    pub code: Code,
    pub tables: Tables,
    pub routines: Routines,
    /// The time per work-item in the last launch, in picoseconds, or 0 before the first launch.
    pub item_time: AtomicU64,
    /// How many more nanoseconds the variant must run before its pack code is compiled. This starts
    /// as the time that the scalar code took to compile.
    time_until_packs: AtomicU64,
    packs: [OnceLock<Option<Code>>; PACK_VERSIONS],
    /// The sites whose repeats the latest pack code counts. The lock is held during compilation.
    counted: Mutex<BTreeSet<u64>>,
}

impl Variant {
    fn new(kernel: &Kernel, plan: &Plan) -> Result<Variant, Error> {
        let began = Instant::now();
        let (function, tables) = instrument(kernel, plan)?;
        Ok(Variant {
            code: clscope_codegen::compile(function)?,
            tables,
            routines: Routines::new(kernel),
            item_time: AtomicU64::new(0),
            time_until_packs: AtomicU64::new(began.elapsed().as_nanos() as u64),
            packs: Default::default(),
            counted: Mutex::default(),
        })
    }

    /// Whether pack code exists or is worth compiling, in a launch that started at `began`.
    pub fn is_due_for_packs(&self, began: Instant) -> bool {
        self.packs[0].get().is_some()
            || began.elapsed().as_nanos() as u64 >= self.time_until_packs.load(Relaxed)
    }

    pub fn note_time(&self, spent: Duration) {
        let left = self.time_until_packs.load(Relaxed).saturating_sub(spent.as_nanos() as u64);
        self.time_until_packs.store(left, Relaxed);
    }

    /// The pack code that counts the repeats at these sites, compiled if necessary.
    ///
    /// The outer None means that another thread is compiling, so the caller should ask again later.
    /// The inner None means that packs cannot run, which is also the case after an error.
    pub fn packs(
        &self,
        kernel: &Kernel,
        plan: &Plan,
        repeats: &BTreeSet<u64>,
    ) -> Result<Option<Option<&Code>>, Error> {
        if let Some(plain) = self.packs[0].get().filter(|_| repeats.is_empty()) {
            return Ok(Some(plain.as_ref()));
        }
        let Some(mut counted) = self.counted.try_lock() else { return Ok(None) };
        let made = self.packs[1..].iter().take_while(|it| it.get().is_some()).count();
        let is_new = made + 1 < PACK_VERSIONS && !repeats.is_subset(&counted);
        let version = if repeats.is_empty() { 0 } else { made + usize::from(is_new) };
        if self.packs[version].get().is_none() {
            counted.extend(repeats);
            let counted = if version == 0 { repeats } else { &counted };
            let may_race = counted.iter().any(|&place| Repeat::Race.is_kind_of(place));
            let made = without_panic(|| {
                let function = vectorize(instrument_packs(kernel, plan, counted), may_race);
                function.map(clscope_codegen::compile_packs).transpose()
            });
            let failure = made.as_ref().err().cloned();
            self.packs[version].get_or_init(|| made.unwrap_or_default());
            failure.map_or(Ok(()), Err)?;
        }
        Ok(self.packs[version].get().map(Option::as_ref))
    }
}
