//! The state of the race-freedom prover. The files beside this one add its methods.

use std::collections::BTreeMap;
use std::rc::Rc;

use clscope_analysis::Kernel;
use clscope_base::{Argument, Binding, NdRange};
use clscope_ir::{Block, Value};
use rustc_hash::FxHashMap;

use super::expression::{Affine, GLOBAL, LOOPS, Maxima};
use super::ids::{IdVariables, Split};

/// Budgets for one launch: the expressions that are computed, and the pairs of accesses that are
/// tested.
const MOST_EXPRS: u32 = 8000;
const MOST_PAIRS: u32 = 1000;

/// The known values of the variables of loops that have a group barrier in every iteration.
pub(super) type LoopConstants = Rc<BTreeMap<Value, i64>>;

pub(crate) struct Prover<'a> {
    pub(super) kernel: &'a Kernel,
    pub(super) range: &'a NdRange,
    pub(super) arguments: &'a [Argument],
    pub(super) bindings: &'a [Binding],
    pub(super) ids: IdVariables,
    /// The first split of an id that would have made some value affine.
    pub(super) wanted_split: Option<Split>,
    pub(super) constants: Option<LoopConstants>,
    pub(super) cache: Cache,
    pub(super) depth: u32,
    pub(super) exprs_left: u32,
    pub(super) pairs_left: u32,
}

#[derive(Clone, Default)]
pub(super) struct Cache {
    pub(super) exprs: FxHashMap<Value, Option<Affine>>,
    /// For each analysed loop header, the variable that numbers its iterations. None if the loop
    /// has no known bound.
    pub(super) loops: FxHashMap<Block, Option<usize>>,
    pub(super) maxima: Maxima,
    /// The number of variables in use.
    pub(super) vars_used: usize,
}

impl<'a> Prover<'a> {
    pub fn new(
        kernel: &'a Kernel,
        range: &'a NdRange,
        arguments: &'a [Argument],
        bindings: &'a [Binding],
    ) -> Prover<'a> {
        let mut prover = Prover {
            ids: IdVariables::local_and_group(range),
            wanted_split: None,
            constants: None,
            cache: Cache::default(),
            depth: 0,
            exprs_left: MOST_EXPRS,
            pairs_left: MOST_PAIRS,
            kernel,
            range,
            arguments,
            bindings,
        };
        prover.clear_cache();
        prover
    }

    pub(super) fn start_over(&mut self, ids: IdVariables) {
        (self.ids, self.wanted_split, self.constants) = (ids, None, None);
        self.clear_cache();
    }

    pub(super) fn clear_cache(&mut self) {
        self.cache.exprs.clear();
        self.cache.loops.clear();
        (self.cache.maxima, self.cache.vars_used) = (self.ids.maxima(), LOOPS);
        if self.ids.are_unsplit {
            let maxima = self.range.global.map(|size| size as i64 - 1);
            self.cache.maxima[GLOBAL..LOOPS].copy_from_slice(&maxima);
        }
    }
}
