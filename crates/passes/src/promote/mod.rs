//! Promotes private variables from memory to SSA values. A struct or an array is split into scalar
//! pieces, each promoted on its own.

mod analysis;

use clscope_ir::{Access, Fault, Function, Inst, Op, Space, Type, Value, VariableId};
use cranelift_entity::SecondaryMap;

use crate::{Editor, Slot, Slots};
use analysis::{Address, Analysis, integer, natural_size};

/// Returns whether any variable was promoted. That can make others promotable, whose addresses it
/// held.
pub fn promote(function: Function) -> (Function, bool) {
    let analysis = Analysis::new(&function);
    let is_promotable = |(_, inst): (Value, &Inst)| {
        matches!(inst.op, Op::Variable(id) | Op::Begin(id) | Op::End(id)
            if !analysis.usage[id].stays_in_memory)
    };
    if !function.insts().any(is_promotable) {
        return (function, false);
    }
    let mut promoter =
        Promoter { analysis, slots: Slots::default(), variables: SecondaryMap::new() };
    let function = Editor::rewrite(function, |editor, value, inst| {
        promoter.rewrite(editor, value, inst).is_some()
    });
    (promoter.slots.resolve(function).validated("promote"), true)
}

/// One scalar of a promoted variable.
#[derive(Clone, Copy)]
struct Piece {
    offset: u64,
    ty: Type,
    slot: Slot,
    undefined: Value,
}

#[derive(Clone)]
struct Promoted {
    pieces: Vec<Piece>,
    /// For a variable whose address may outlive its function: a slot that says whether the function
    /// has returned.
    dead: Option<Slot>,
}

struct Promoter {
    analysis: Analysis,
    slots: Slots,
    variables: SecondaryMap<VariableId, Option<Promoted>>,
}

impl Promoter {
    /// Replaces an instruction that accesses a promoted variable. None for any other instruction.
    fn rewrite(&mut self, editor: &mut Editor, value: Value, inst: &Inst) -> Option<()> {
        use Op::*;
        let address = |index: usize| self.analysis.promoted(inst.args[index]);
        match inst.op {
            Begin(id) | End(id) if !self.analysis.usage[id].stays_in_memory => {
                let ends = matches!(inst.op, End(_));
                let promoted = self.promoted_variable(editor, id).clone();
                for piece in promoted.pieces.iter().filter(|_| !ends) {
                    self.slots.set(editor, piece.slot, piece.undefined);
                }
                let ends = editor.boolean(ends);
                promoted.dead.into_iter().for_each(|dead| self.slots.set(editor, dead, ends));
            }
            SpaceOf => {
                address(0)?;
                let private = editor.constant(Type::I32, Space::Private as u64);
                editor.replace(value, private);
            }
            Load(access) => {
                let address = self.check_alive(editor, address(0)?);
                let offsets = (0..access.lanes).map(|lane| u64::from(lane) * access.ty.bytes());
                let lanes = offsets.map(|at| self.read(editor, address, at, access.ty)).collect();
                editor.replace_parts(value, lanes);
            }
            Store(access) => {
                let address = self.check_alive(editor, address(0)?);
                for (lane, &stored) in (0..).zip(&inst.args[1..]) {
                    self.write(editor, address, lane * access.ty.bytes(), stored);
                }
            }
            Fill { .. } => {
                let address = self.check_alive(editor, address(0)?);
                let pattern = editor.known(inst.args[1])? * 0x0101_0101_0101_0101;
                for piece in self.pieces(address, 0, editor.known(inst.args[2])?) {
                    let bits = editor.constant(integer(piece.ty.bytes()), pattern);
                    self.write(editor, address, piece.offset - address.offset, bits);
                }
            }
            Copy { align } => self.copy(editor, inst, align)?,
            Const(_) | Undef(_) | Param | Part(_) | Unary(_) | Binary(_) | Compare(_)
            | Convert(_) | Select | Fma | Native(_) | Concat | Slice(_) | Query(_)
            | Argument(_) | Variable(_) | Global(_) | Offset | Begin(_) | End(_) | Atomic(_)
            | Fence | Barrier | Collective(_) | AsyncWait | Call(_) | External(_) | Printf(_)
            | Image(_) | Check(_) | AssertionFailed | Unsupported(_) | Declare(_) | Machine(_) => {
                return None;
            }
            ArgumentField { .. } | Confine { .. } | AsyncCopy { .. } | Bind { .. } => return None,
        }
        Some(())
    }

    fn promoted_variable(&mut self, editor: &mut Editor, id: VariableId) -> &Promoted {
        self.variables[id].get_or_insert_with(|| {
            let usage = &self.analysis.usage[id];
            let dead = usage.ends.then(|| self.slots.add(editor.boolean(false)));
            let piece = |(offset, ty)| {
                let undefined = editor.emit(Op::Undef(Some(id)), &[], ty);
                Piece { offset, ty, slot: self.slots.add(undefined), undefined }
            };
            Promoted { pieces: usage.pieces().into_iter().map(piece).collect(), dead }
        })
    }

    /// Emits the check that the variable is still alive, and passes the address through.
    fn check_alive(&mut self, editor: &mut Editor, address: Address) -> Address {
        if let Some(dead) = self.promoted_variable(editor, address.variable).dead {
            let dead = self.slots.get(editor, dead);
            editor.effect(Op::Check(Fault::DeadVariable(address.variable)), &[dead]);
        }
        address
    }

    /// The pieces that overlap `bytes` bytes, starting `at` bytes after `address`.
    fn pieces(&self, address: Address, at: u64, bytes: u64) -> Vec<Piece> {
        let start = address.offset + at;
        let all = self.variables[address.variable].as_ref().map_or(&[][..], |it| &it.pieces);
        let first = all.partition_point(|piece| piece.offset + piece.ty.bytes() <= start);
        all[first..].iter().take_while(|piece| piece.offset < start + bytes).copied().collect()
    }

    fn read(&mut self, editor: &mut Editor, address: Address, at: u64, ty: Type) -> Value {
        let (mut offset, end) = (address.offset + at, address.offset + at + ty.bytes());
        let mut parts = Vec::new();
        for piece in self.pieces(address, at, ty.bytes()) {
            let held = self.slots.get(editor, piece.slot);
            if piece.offset == address.offset + at && piece.ty == ty {
                return held;
            }
            let bits = editor.reinterpret(held, integer(piece.ty.bytes()));
            let piece_end = end.min(piece.offset + piece.ty.bytes());
            while offset < piece_end {
                let size = natural_size(0, piece_end - offset);
                let slice = Op::Slice((offset - piece.offset) as u8);
                parts.push(editor.emit(slice, &[bits], integer(size)));
                offset += size;
            }
        }
        let bits = editor.emit(Op::Concat, &parts, integer(ty.bytes()));
        editor.reinterpret(bits, ty)
    }

    fn write(&mut self, editor: &mut Editor, address: Address, at: u64, value: Value) {
        let bytes = editor.ty(value).bytes();
        for piece in self.pieces(address, at, bytes) {
            let mut part = value;
            if piece.ty.bytes() != bytes {
                let bits = editor.reinterpret(value, integer(bytes));
                let slice = Op::Slice((piece.offset - address.offset - at) as u8);
                part = editor.emit(slice, &[bits], integer(piece.ty.bytes()));
            }
            let part = editor.reinterpret(part, piece.ty);
            self.slots.set(editor, piece.slot, part);
        }
    }

    /// Replaces a copy to or from a promoted variable by one read and one write for each piece.
    fn copy(&mut self, editor: &mut Editor, inst: &Inst, align: u32) -> Option<()> {
        let [to, from] = [0, 1].map(|index| {
            self.analysis
                .promoted(inst.args[index])
                .map(|address| self.check_alive(editor, address))
        });
        let reference = to.or(from)?;
        let in_memory = |editor: &mut Editor, index: usize, at: u64, ty: Type| {
            let align = if at == 0 { align } else { align.min(1 << at.trailing_zeros()) };
            let access = Access { copying: true, ..Access::new(ty, 1, align) };
            (editor.offset_by(inst.args[index], at), access)
        };
        let mut moved = Vec::new();
        for piece in self.pieces(reference, 0, editor.known(inst.args[2])?) {
            let at = piece.offset - reference.offset;
            let value = match from {
                Some(from) => self.read(editor, from, at, piece.ty),
                None => {
                    let (pointer, access) = in_memory(editor, 1, at, piece.ty);
                    editor.load(pointer, access)[0]
                }
            };
            moved.push((at, value));
        }
        for (at, value) in moved {
            match to {
                Some(to) => self.write(editor, to, at, value),
                None => {
                    let ty = editor.ty(value);
                    let (pointer, access) = in_memory(editor, 0, at, ty);
                    editor.store(pointer, access, &[value]);
                }
            }
        }
        Some(())
    }
}
