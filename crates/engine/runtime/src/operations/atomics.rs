//! Carries out atomic operations, with their release and acquire semantics.

use clscope_abi::Scalar;
use clscope_builtins::combine;
use clscope_ir::Space;
use clscope_ir::sync::{Atomic, AtomicOp};
use clscope_race::{AccessKind, AtomicStep, Releases, Scope, Semantics};

use crate::checker::{Checker, Extent, Position, ScalarAccess, mask};
use crate::operands::Operands;

/// Carries out an atomic operation, and returns the old value.
pub(crate) fn atomic(
    checker: &mut Checker,
    here: Position,
    atomic: Atomic,
    operands: &mut Operands,
) -> Scalar {
    let Atomic { op, ty, legacy } = atomic;
    let (pointer, bytes) = (operands.pointer(), ty.bytes());
    let (scope, semantics) =
        (Scope::from_spirv(operands.scalar().value), Semantics(operands.scalar().value as u32));
    let mut next =
        || if operands.rest().is_empty() { Scalar::default() } else { operands.scalar() };
    let (given, expected) = (next(), next());
    let kind = if op == AtomicOp::Load { AccessKind::AtomicRead } else { AccessKind::AtomicWrite };
    let checked_as = if op == AtomicOp::Store { AccessKind::Write } else { kind };
    let Some(place) = checker.locate(here, &pointer, Extent::new(bytes, bytes as u32), checked_as)
    else {
        // A dropped compare-and-swap appears to succeed, so that a loop around it ends.
        return Scalar::defined(expected.value);
    };

    let mut chains = checker.run.releases.as_ref().map(Releases::lock);
    let outcome = place.update(bytes, |old| match op {
        AtomicOp::Load => None,
        AtomicOp::Store | AtomicOp::Exchange => Some(given.value),
        AtomicOp::CompareExchange => (old == expected.value).then_some(given.value),
        AtomicOp::Sub => Some(old.wrapping_sub(given.value) & mask(bytes)),
        AtomicOp::Update(how) => Some(combine(how, ty, old, given.value)),
    });
    checker.memory.refresh_shadows();
    let (reads, wrote) = (op != AtomicOp::Store, outcome.is_ok());
    let step = AtomicStep {
        address: place.address(),
        site: here.site,
        scope,
        semantics,
        legacy,
        reads,
        wrote,
    };
    chains.iter().for_each(|chains| checker.races.clock.acquire(chains, here.item, &step));
    let race =
        checker.check_race(here, place, ScalarAccess { scope, ..ScalarAccess::plain(bytes, kind) });
    if let Some(chains) = &mut chains {
        checker.races.clock.release(chains, here.item, &step);
        checker.publish_clock();
    }

    let (Ok(old) | Err(old)) = outcome;
    let old = checker.with_definedness(here, place, bytes, old);
    let new = match op {
        AtomicOp::Load => return old,
        AtomicOp::Store | AtomicOp::Exchange => given,
        _ => Scalar::computed(0, &[old, given, expected]),
    };
    if let Some(race) = race.filter(|_| new.origin == 0) {
        checker.explain_early_read(here, place, race);
    }
    if new.origin != 0 && place.space == Space::Global {
        let stored = checker.report_undefined_store(here, place, new);
        checker.set_definedness(here, place, bytes, stored);
        return if stored.origin == 0 { Scalar::defined(old.value) } else { old };
    }
    checker.set_definedness(here, place, bytes, new);
    old
}
