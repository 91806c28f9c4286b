//! `sycl::stream` silently drops text that does not fit. This module recognises the comparisons in
//! its header that decide so, and adds a check to each.

use clscope_ir::debug::Scope;
use clscope_ir::{Comparison, Fault, Op, Value};

use super::Lower;

impl Lower<'_, '_> {
    /// The header compares `room < needed`, which an optimiser may invert to `needed <= room`.
    pub(super) fn check_stream(&mut self, comparison: Value) -> Option<()> {
        let inst = &self.b.function[comparison];
        let Op::Compare(test @ (Comparison::ULt | Comparison::ULe)) = inst.op else { return None };
        // With a constant operand, the two forms can't be told apart.
        if !self.has_own_line || inst.args.iter().any(|&arg| self.b.known(arg).is_some()) {
            return None;
        }
        let fault = self.stream_test()?;
        let is_lost = if test == Comparison::ULt { comparison } else { self.b.not(comparison) };
        self.b.effect(Op::Check(fault), &[is_lost]);
        Some(())
    }

    fn stream_test(&self) -> Option<Fault> {
        let debug = &self.linker.module.debug;
        let place = debug.locations[self.b.loc];
        let file = &debug.files[place.file?];
        if !file.is_library || !file.path.ends_with("/sycl/stream.hpp") {
            return None;
        }
        // The condition of an `if` lies one block inside its function, and that of a loop two.
        let Scope::Block { parent } = debug.scopes[place.scope?] else { return None };
        match (debug.function_name(parent), &debug.scopes[parent]) {
            ("write", Scope::Function { .. }) => Some(Fault::StatementTooLong),
            ("updateOffset", _) => Some(Fault::StreamFull),
            _ => None,
        }
    }
}
