//! LLVM's types, operands and instructions as text.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};

use clscope_ir::Type;

/// A scalar if it has one lane, and else a vector. `Type::Ptr` is LLVM's `ptr`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Ty {
    pub element: Type,
    pub lanes: usize,
}

impl Ty {
    pub fn scalar(element: Type) -> Ty {
        Ty { element, lanes: 1 }
    }

    /// As many lanes of another type.
    pub fn of(self, element: Type) -> Ty {
        Ty { element, ..self }
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// The type as it appears in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let element = match self.element {
            Type::Ptr => "p0".into(),
            it => format!("{}{}", if it.is_float() { 'f' } else { 'i' }, it.bits()),
        };
        if self.is_vector() { format!("v{}{element}", self.lanes) } else { element }
    }

    /// The constant with these bits in each lane.
    pub fn constant(self, bits: impl Fn(usize) -> u64) -> Operand {
        let literal = |lane: usize| match (self.element, bits(lane) & self.element.mask()) {
            (Type::F32, bits) => format!("bitcast (i32 {bits} to float)"),
            (Type::F64, bits) => format!("0x{bits:016X}"),
            (_, bits) => bits.to_string(),
        };
        if !self.is_vector() {
            return Operand { ty: self, name: literal(0) };
        }
        let lanes =
            (0..self.lanes).map(|lane| format!("{} {}", Ty::scalar(self.element), literal(lane)));
        Operand { ty: self, name: format!("<{}>", lanes.collect::<Vec<_>>().join(", ")) }
    }

    pub fn splat(self, bits: u64) -> Operand {
        self.constant(|_| bits)
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.element {
            _ if self.is_vector() => write!(f, "<{} x {}>", self.lanes, Ty::scalar(self.element)),
            Type::Void => f.write_str("void"),
            Type::Ptr => f.write_str("ptr"),
            Type::F32 => f.write_str("float"),
            Type::F64 => f.write_str("double"),
            integer => write!(f, "i{}", integer.bits()),
        }
    }
}

/// A value or a constant. It is displayed with its type.
#[derive(Clone)]
pub(crate) struct Operand {
    pub ty: Ty,
    pub name: String,
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

/// The alignment operand of a masked access.
pub(crate) fn unaligned() -> Operand {
    Ty::scalar(Type::I32).splat(1)
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Label(usize);

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%b{}", self.0)
    }
}

/// The metadata for a branch whose first edge is nearly always taken, and for the opposite.
pub(crate) const LIKELY: &str = ", !prof !0";
pub(crate) const UNLIKELY: &str = ", !prof !1";
pub(crate) const METADATA: &str = "!0 = !{!\"branch_weights\", i32 2000, i32 1}
!1 = !{!\"branch_weights\", i32 1, i32 2000}";

/// The body of a function, and the declarations that it needs.
#[derive(Default)]
pub(crate) struct Text {
    /// Each block's phis and its other instructions.
    blocks: Vec<[String; 2]>,
    /// The block to which instructions are appended.
    pub block: Label,
    values: usize,
    pub declarations: BTreeSet<String>,
}

impl Text {
    pub fn new_block(&mut self) -> Label {
        self.blocks.push(Default::default());
        Label(self.blocks.len() - 1)
    }

    pub fn new_value(&mut self, ty: Ty) -> Operand {
        self.values += 1;
        Operand { ty, name: format!("%v{}", self.values) }
    }

    pub fn line(&mut self, text: impl Display) {
        _ = writeln!(self.blocks[self.block.0][1], "  {text}");
    }

    pub fn emit(&mut self, ty: Ty, instruction: impl Display) -> Operand {
        let result = self.new_value(ty);
        self.line(format_args!("{} = {instruction}", result.name));
        result
    }

    pub fn phi(&mut self, block: Label, result: &Operand, sources: &[(Operand, Label)]) {
        let sources: Vec<_> =
            sources.iter().map(|(it, from)| format!("[{}, {from}]", it.name)).collect();
        let phis = &mut self.blocks[block.0][0];
        _ = writeln!(phis, "  {} = phi {} {}", result.name, result.ty, sources.join(", "));
    }

    pub fn binary(&mut self, op: &str, a: &Operand, b: &Operand) -> Operand {
        self.emit(a.ty, format_args!("{op} {a}, {}", b.name))
    }

    pub fn binary_with(&mut self, op: &str, a: &Operand, bits: u64) -> Operand {
        self.binary(op, a, &a.ty.splat(bits))
    }

    /// `test` is an instruction and its predicate, such as `icmp eq`.
    pub fn compare(&mut self, test: &str, a: &Operand, b: &Operand) -> Operand {
        self.emit(a.ty.of(Type::Bool), format_args!("{test} {a}, {}", b.name))
    }

    pub fn select(&mut self, condition: &Operand, yes: &Operand, no: &Operand) -> Operand {
        self.emit(yes.ty, format_args!("select {condition}, {yes}, {no}"))
    }

    pub fn cast(&mut self, how: &str, a: &Operand, element: Type) -> Operand {
        let ty = a.ty.of(element);
        if ty == a.ty { a.clone() } else { self.emit(ty, format_args!("{how} {a} to {ty}")) }
    }

    /// Truncates an integer, or extends it with zeros.
    pub fn resize(&mut self, a: &Operand, to: Type) -> Operand {
        self.cast(if to.bits() < a.ty.element.bits() { "trunc" } else { "zext" }, a, to)
    }

    /// Picks lanes from `a`, and from `b` as if its lanes followed.
    pub fn shuffle(
        &mut self,
        a: &Operand,
        b: &Operand,
        lanes: usize,
        source: impl Fn(usize) -> usize,
    ) -> Operand {
        let sources = Ty { element: Type::I32, lanes }.constant(|lane| source(lane) as u64);
        self.emit(Ty { lanes, ..a.ty }, format_args!("shufflevector {a}, {b}, {sources}"))
    }

    /// A scalar in each of this many lanes. A vector stays as it is.
    pub fn broadcast(&mut self, a: &Operand, lanes: usize) -> Operand {
        if a.ty.lanes == lanes {
            return a.clone();
        }
        let ty = Ty { lanes, ..a.ty };
        let first = self.emit(ty, format_args!("insertelement {ty} poison, {a}, i32 0"));
        self.emit(
            ty,
            format_args!(
                "shufflevector {first}, {ty} poison, {} zeroinitializer",
                ty.of(Type::I32)
            ),
        )
    }

    pub fn lane(&mut self, a: &Operand, lane: usize) -> Operand {
        self.emit(Ty::scalar(a.ty.element), format_args!("extractelement {a}, i32 {lane}"))
    }

    /// An `i32` with a bit for each lane.
    pub fn ballot(&mut self, mask: &Operand) -> Operand {
        let (bits, lanes) = (self.new_value(mask.ty).name, mask.ty.lanes);
        self.line(format_args!("{bits} = bitcast {mask} to i{lanes}"));
        self.emit(Ty::scalar(Type::I32), format_args!("zext i{lanes} {bits} to i32"))
    }

    /// Whether every lane is true.
    pub fn all(&mut self, mask: &Operand) -> Operand {
        if !mask.ty.is_vector() {
            return mask.clone();
        }
        let name = format!("vector.reduce.and.{}", mask.ty.suffix());
        self.intrinsic(&name, Ty::scalar(Type::Bool), &[mask])
    }

    pub fn intrinsic(&mut self, name: &str, result: Ty, args: &[&Operand]) -> Operand {
        let list =
            |text: fn(&&Operand) -> String| args.iter().map(text).collect::<Vec<_>>().join(", ");
        self.declarations
            .insert(format!("declare {result} @llvm.{name}({})", list(|it| it.ty.to_string())));
        let call = format!("call {result} @llvm.{name}({})", list(|it| it.to_string()));
        if result.element != Type::Void {
            return self.emit(result, call);
        }
        self.line(call);
        Operand { ty: result, name: String::new() }
    }

    /// Calls an intrinsic that has one form for each type of its first operand.
    pub fn generic(&mut self, name: &str, args: &[&Operand]) -> Operand {
        self.intrinsic(&format!("{name}.{}", args[0].ty.suffix()), args[0].ty, args)
    }

    pub fn load(&mut self, ty: Ty, pointer: &Operand) -> Operand {
        self.emit(ty, format_args!("load {ty}, {pointer}, align 1"))
    }

    pub fn store(&mut self, value: &Operand, pointer: &Operand) {
        self.line(format_args!("store {value}, {pointer}, align 1"));
    }

    pub fn offset(&mut self, pointer: &Operand, bytes: i64) -> Operand {
        match bytes {
            0 => pointer.clone(),
            _ => self.emit(pointer.ty, format_args!("getelementptr i8, {pointer}, i64 {bytes}")),
        }
    }

    pub fn jump(&mut self, to: Label) {
        self.line(format_args!("br label {to}"));
    }

    pub fn branch(&mut self, condition: &Operand, yes: Label, no: Label, weights: &str) {
        self.line(format_args!("br {condition}, label {yes}, label {no}{weights}"));
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut blocks = self.blocks.iter().enumerate();
        blocks.try_for_each(|(number, [phis, rest])| write!(f, "b{number}:\n{phis}{rest}"))
    }
}
