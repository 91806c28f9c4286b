//! Copies and fills of any length.

use clscope_abi::Scalar;
use clscope_race::AccessKind;

use crate::checker::{Checker, Extent, Place, Position, Strided};
use crate::operands::{Operands, Pointer};

pub(crate) fn copy(
    checker: &mut Checker,
    here: Position,
    operands: &mut Operands,
    align: u32,
    unit: u64,
) {
    let (to, from) = (operands.pointer(), operands.pointer());
    if let Some(extent) = extent(checker, here, operands.scalar(), align) {
        transfer(checker, here, &to, &from, extent, unit);
    }
}

pub(crate) fn fill(
    checker: &mut Checker,
    here: Position,
    operands: &mut Operands,
    align: u32,
    unit: u64,
) {
    let (to, byte) = (operands.pointer(), operands.scalar());
    let Some(extent) = extent(checker, here, operands.scalar(), align) else { return };
    let Some(to) = checker.locate(here, &to, extent, AccessKind::Write) else { return };
    if byte.origin == 0 && checker.fill_in_bulk(here, to, byte.value as u8) {
        return;
    }
    let [value, bits] = [byte.value, byte.bits].map(|byte| (byte & 0xff) * 0x0101_0101_0101_0101);
    for at in (0..extent.bytes).step_by(unit as usize) {
        checker.write(here, to.plus(at), unit, Scalar { value, bits, ..byte }, true);
    }
}

fn extent(checker: &mut Checker, here: Position, bytes: Scalar, align: u32) -> Option<Extent> {
    let goes_ahead = checker.check_address(here, bytes.origin, false) && bytes.value != 0;
    goes_ahead.then_some(Extent::new(bytes.value, align))
}

/// Copies with every check. Returns the place written and the place read, each None if dropped.
pub(super) fn transfer(
    checker: &mut Checker,
    here: Position,
    to: &Pointer,
    from: &Pointer,
    extent: Extent,
    unit: u64,
) -> [Option<Place>; 2] {
    let from = checker.locate(here, from, extent, AccessKind::Read);
    let Some(to) = checker.locate(here, to, extent, AccessKind::Write) else {
        return [None, from];
    };
    let in_bulk = |from| checker.copy_in_bulk(here, Strided::whole(to), Strided::whole(from), unit);
    if from.is_some_and(in_bulk) {
        return [Some(to), from];
    }
    let backwards = from.is_some_and(|from| from.address() < to.address());
    for at in (0..extent.bytes).step_by(unit as usize) {
        let at = if backwards { extent.bytes - unit - at } else { at };
        let scalar = from.map(|from| checker.read(here, from.plus(at), unit));
        checker.write(here, to.plus(at), unit, scalar.unwrap_or_default(), true);
    }
    [Some(to), from]
}
